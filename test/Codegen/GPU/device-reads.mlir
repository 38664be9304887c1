// RUN: nn-opt %s --split-input-file --nnk-lower-device-reads --canonicalize | FileCheck %s

// A check is deferred until after the run.

// CHECK-LABEL: func @nn_model_run
// CHECK: %[[PASSES:.*]] = call @nnrt_check
// CHECK: %[[OK:.*]] = arith.cmpi eq, %[[PASSES]], %c1_i32
// CHECK: cf.assert %[[OK]], "in range"
func.func @nn_model_run() {
  %buffer = nnk.base input
  %view = nnk.view %buffer[] : memref<i1>
  %ok = memref.load %view[] : memref<i1>
  cf.assert %ok, "in range"
  return
}

// -----

// A branch on data waits for the device, and then so does every check.

// CHECK-LABEL: func @nn_model_run
// CHECK: call @nnrt_read
// CHECK: call @nnrt_is_healthy
// CHECK: scf.if
// CHECK: call @nnrt_read
// CHECK-NOT: nnrt_check
func.func @nn_model_run() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %buffer = nnk.base input
  %view = nnk.view %buffer[] : memref<2xi1>
  %taken = memref.load %view[%c0] : memref<2xi1>
  scf.if %taken {
    %ok = memref.load %view[%c1] : memref<2xi1>
    cf.assert %ok, "in range"
  }
  return
}
