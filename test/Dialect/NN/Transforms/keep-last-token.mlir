// RUN: nn-opt %s --split-input-file --verify-diagnostics --nn-keep-last-token --canonicalize \
// RUN:   | FileCheck %s

!x = tensor<2x5x4xf32>

// The running sum needs every token, and what follows only the last.
// CHECK-LABEL: func @head
// CHECK: %[[ALL:.*]] = nn.cumsum
// CHECK: nn.slice %[[ALL]] axes = [1] starts = [-1]
// CHECK: nn.rms_norm {{.*}} : tensor<2x1x4xf32>
// CHECK: nn.matmul {{.*}} -> tensor<2x1x9xf32>
func.func @head(%x: !x, %w: tensor<4x9xf32>) -> tensor<2x5x9xf32> {
  %mixed = nn.cumsum %x axis = 1 : !x
  %normal = nn.rms_norm %mixed axis = 2 epsilon = 1.0e-5 : !x
  %y = nn.matmul %normal, %w : (!x, tensor<4x9xf32>) -> tensor<2x5x9xf32>
  return %y : tensor<2x5x9xf32>
}

// -----

// expected-error @below {{--last-token needs an output of [batch, tokens, features]}}
func.func @flat(%x: tensor<5xf32>) -> tensor<5xf32> {
  return %x : tensor<5xf32>
}
