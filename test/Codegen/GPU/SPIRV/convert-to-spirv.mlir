// RUN: nn-opt %s --nnk-convert-to-spirv | FileCheck %s

!buffer = memref<8xf32, #spirv.storage_class<StorageBuffer>>

// CHECK: spirv.module @shader Logical GLSL450
// CHECK-DAG: @main_arg_0 bind(0, 0) {non_writable}
// CHECK-DAG: @main_arg_1 bind(0, 1) {coherent}
// CHECK: spirv.FAdd {{.*}} {no_contraction}
// CHECK: spirv.ControlBarrier {{.*}}UniformMemory
// CHECK: "LocalSize", 8, 1, 1
gpu.module @shader {
  gpu.func @main(%x: !buffer, %y: !buffer) kernel
      attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [8, 1, 1]>} {
    %i = gpu.thread_id x
    %0 = memref.load %x[%i] : !buffer
    %1 = arith.addf %0, %0 : f32
    memref.store %1, %y[%i] : !buffer
    nnk.barrier
    gpu.return
  }
}
