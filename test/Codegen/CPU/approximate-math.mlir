// RUN: nn-opt %s --nnk-approximate-math | FileCheck %s

// CHECK-LABEL: nnk.func @singles
// CHECK-NOT: math.
// CHECK: llvm.intr.fmuladd
// CHECK-NOT: math.
nnk.func @singles(%buffer: !nnk.buffer {nnk.written}, %x: f32) {
  %view = nnk.view %buffer[] : memref<f32>
  %0 = math.exp %x : f32
  %1 = math.tanh %0 : f32
  memref.store %1, %view[] : memref<f32>
  nnk.return
}

// CHECK-LABEL: nnk.func @doubles
// CHECK: math.exp
nnk.func @doubles(%buffer: !nnk.buffer {nnk.written}, %x: f64) {
  %view = nnk.view %buffer[] : memref<f64>
  %0 = math.exp %x : f64
  memref.store %0, %view[] : memref<f64>
  nnk.return
}
