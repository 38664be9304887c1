// RUN: nn-opt %s --split-input-file --nnk-convert-to-llvm --verify-diagnostics | FileCheck %s

// CHECK: llvm.mlir.global internal @nn_zeros{{.*}} !llvm.array<128 x i8>
// CHECK: llvm.func @buffers(%arg0: !llvm.ptr, %arg1: i64)
// CHECK: llvm.alloca %{{.*}} x i8 {alignment = 64 : i64}
// CHECK: llvm.mlir.addressof @nn_zeros
// CHECK: llvm.getelementptr %arg0[%arg1] : (!llvm.ptr, i64) -> !llvm.ptr, i8
// CHECK: llvm.call @erff
module attributes {nn.messages = []} {
  func.func @buffers(%buffer: !nnk.buffer, %bytes: index) {
    %scratch = nnk.scratch 256
    %zeros = nnk.zeros 128
    %moved = nnk.offset %buffer, %bytes
    %view = nnk.view %moved[] : memref<f32>
    %x = memref.load %view[] : memref<f32>
    %y = math.erf %x : f32
    memref.store %y, %view[] : memref<f32>
    return
  }
}

// -----

// expected-error @below {{this pass must come after --nnk-lower-host}}
module {}
