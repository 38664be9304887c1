// RUN: nn-opt %s --nnk-plan-memory --canonicalize -o %t
// RUN: FileCheck %s < %t
// RUN: not nn-opt %t --nnk-plan-memory 2>&1 | FileCheck %s --check-prefix=AGAIN

// AGAIN: error: expected one nnk.shapes that has no workspace yet

nnk.func @k(%from: !nnk.buffer, %to: !nnk.buffer) {
  nnk.return
}

// The third temporary takes the place of the first.
// CHECK: nnk.weights dense_resource<weights> : tensor<64xi8>
// CHECK: %[[WEIGHTS:.*]] = nnk.base weights
// CHECK: %[[FIRST:.*]] = nnk.base workspace
// CHECK: %[[SECOND:.*]] = nnk.offset %[[FIRST]], %c448
// CHECK: nnk.dispatch @k(%[[WEIGHTS]], %[[FIRST]])
// CHECK: nnk.dispatch @k(%[[FIRST]], %[[SECOND]])
// CHECK: nnk.dispatch @k(%[[SECOND]], %[[FIRST]])
// CHECK: nnk.shapes[] workspace %c896
nnk.host run @nn_model_run {
  %n = arith.constant 100 : index
  %w = nnk.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %a = nnk.alloc[%n] x 4
  %b = nnk.alloc[%n] x 4
  %c = nnk.alloc[%n] x 4
  nnk.dispatch @k(%w, %a) flops %n : !nnk.buffer, !nnk.buffer
  nnk.dispatch @k(%a, %b) flops %n : !nnk.buffer, !nnk.buffer
  nnk.dispatch @k(%b, %c) flops %n : !nnk.buffer, !nnk.buffer
  nnk.shapes[]
  nnk.return
}
