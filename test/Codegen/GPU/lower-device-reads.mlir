// RUN: nn-opt %s --split-input-file --nnk-set-target=target=vulkan --nnk-lower-device-reads \
// RUN:   --canonicalize --verify-diagnostics | FileCheck %s

// A check is deferred until after the run.

// CHECK-LABEL: nnk.host run
// CHECK: %[[PASSES:.*]] = func.call @nnrt_check
// CHECK: %[[OK:.*]] = arith.cmpi eq, %[[PASSES]], %c1_i32
// CHECK: cf.assert %[[OK]], "in range"
nnk.host run @nn_model_run {
  %buffer = nnk.base input
  %view = nnk.view %buffer[] : memref<i1>
  %ok = memref.load %view[] : memref<i1>
  cf.assert %ok, "in range"
  nnk.return
}

// -----

// A branch on data waits for the device, and then so does every check.

// CHECK-LABEL: nnk.host run
// CHECK: call @nnrt_read
// CHECK: call @nnrt_is_healthy
// CHECK: scf.if
// CHECK: call @nnrt_read
// CHECK-NOT: nnrt_check
nnk.host run @nn_model_run {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %buffer = nnk.base input
  %view = nnk.view %buffer[] : memref<2xi1>
  %taken = memref.load %view[%c0] : memref<2xi1>
  scf.if %taken {
    %ok = memref.load %view[%c1] : memref<2xi1>
    cf.assert %ok, "in range"
  }
  nnk.return
}

// -----

// The loads of a part would otherwise stay, and read the device's addresses.

nnk.host run @part part {
  %buffer = nnk.base input
  %view = nnk.view %buffer[] : memref<i1>
  %ok = memref.load %view[] : memref<i1>
  cf.assert %ok, "in range"
  nnk.return
}

// expected-error @below {{is in parts already}}
nnk.host run @nn_model_run {
  nnk.call @part
  nnk.return
}
