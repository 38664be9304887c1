// RUN: nn-opt %s --nnk-split-tasks | FileCheck %s

// CHECK-LABEL: nnk.func @short
// CHECK-NOT: nnrt
// CHECK: call @short_range(%arg0, %arg1, %c0, %arg1)
nnk.func @short(%buffer: !nnk.buffer {nnk.written}, %n: index) {
  %cycles = arith.constant 100 : index
  %view = nnk.view %buffer[%n] : memref<?xindex>
  nnk.parallel %n cycles %cycles {
  ^bb0(%begin: index, %end: index):
    memref.store %end, %view[%begin] : memref<?xindex>
  }
  nnk.return
}

// CHECK-LABEL: nnk.func @long
// CHECK: nnk.base context
// CHECK: llvm.call @nnrt_threads
// CHECK: scf.if
// CHECK: llvm.call @nnrt_balanced_for
// CHECK: else
// CHECK: call @long_range
nnk.func @long(%buffer: !nnk.buffer {nnk.written}, %n: index) {
  %cycles = arith.constant 1000000 : index
  %view = nnk.view %buffer[%n] : memref<?xindex>
  nnk.parallel %n cycles %cycles {
  ^bb0(%begin: index, %end: index):
    memref.store %end, %view[%begin] : memref<?xindex>
  }
  nnk.return
}

// CHECK: func.func private @short_range
// CHECK-NEXT: nnk.view
// CHECK: llvm.func internal @long_range_entry
