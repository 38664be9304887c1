// RUN: nn-opt %s --nnk-add-shader-forms | FileCheck %s

!bytes = memref<?xi8, #spirv.storage_class<StorageBuffer>>
!longs = memref<?xi64, #spirv.storage_class<StorageBuffer>>

// CHECK: nn.shaders = [{bindings = 5 : i64, fallback = 1 : i64, name = "add",
// CHECK-SAME: {bindings = 5 : i64, fallback = 2 : i64, name = "add_words", optional,
// CHECK-SAME: {bindings = 3 : i64, name = "add_words_pooled", optional, pooled,

// CHECK-LABEL: gpu.module @add_words {
// CHECK-NOT: {{i8|i64}}
// CHECK: arith.addui_extended
// CHECK-NOT: {{i8|i64}}
// CHECK: memref.atomic_rmw andi
// CHECK: memref.atomic_rmw ori

// CHECK-LABEL: gpu.module @add_words_pooled {
// CHECK: memref.load %arg0
// CHECK: scf.if
// CHECK: memref.load %arg2
// CHECK: else
// CHECK: memref.load %arg1
module attributes {gpu.container_module,
    nn.shaders = [{name = "add", bindings = 5, push_words = 0, shared_bytes = 0}]} {
  gpu.module @add {
    gpu.func @main(%a: !longs, %b: !longs, %c: !longs, %x: !bytes, %y: !bytes) kernel {
      %i = gpu.thread_id x
      %0 = memref.load %a[%i] : !longs
      %1 = memref.load %b[%i] : !longs
      %2 = arith.addi %0, %1 : i64
      memref.store %2, %c[%i] : !longs
      %3 = memref.load %x[%i] : !bytes
      memref.store %3, %y[%i] : !bytes
      gpu.return
    }
  }
}
