// RUN: nn-opt %s --nnk-split-host=part-size=2 | FileCheck %s

nnk.func @k(%from: !nnk.buffer, %to: !nnk.buffer) {
  nnk.return
}

nnk.host shapes @nn_model_shapes {
  %n = nnk.input_dim 0
  nnk.shapes[%n] workspace %n
  nnk.return
}

// Each part computes for itself what it needs.
// CHECK-LABEL: nnk.host run @nn_model_run_0 part
// CHECK: nnk.base input
// CHECK-COUNT-2: nnk.dispatch
// CHECK-LABEL: nnk.host run @nn_model_run_1 part
// CHECK: nnk.base input
// CHECK: nnk.dispatch
// CHECK-LABEL: nnk.host run @nn_model_run {
// CHECK-NEXT: nnk.call @nn_model_run_0
// CHECK-NEXT: nnk.call @nn_model_run_1
nnk.host run @nn_model_run {
  %n = nnk.input_dim 0
  %x = nnk.base input
  %y = nnk.base output
  nnk.dispatch @k(%x, %y) flops %n : !nnk.buffer, !nnk.buffer
  nnk.dispatch @k(%x, %y) flops %n : !nnk.buffer, !nnk.buffer
  nnk.dispatch @k(%x, %y) flops %n : !nnk.buffer, !nnk.buffer
  nnk.return
}
