// RUN: nn-opt %s --split-input-file --verify-diagnostics --nn-to-tosa | FileCheck %s

// Weights stay constants, and the last window ends with the padding.
// CHECK-LABEL: func @convolution
// CHECK: %[[X:.*]] = tosa.transpose %arg0 {perms = array<i32: 0, 2, 3, 1>}
// CHECK: %[[W:.*]] = "tosa.const"() {{.*}} -> tensor<4x3x3x2xf32>
// CHECK: tosa.conv2d %[[X]], %[[W]], {{.*}} pad = array<i64: 1, 0, 1, 0>, stride = array<i64: 2, 2>
// CHECK: tosa.transpose
// CHECK: tosa.clamp
func.func @convolution(%x: tensor<?x2x8x8xf32>) -> tensor<?x4x4x4xf32> {
  %w = arith.constant dense<0.5> : tensor<4x2x3x3xf32>
  %y = nn.conv %x, %w order = NCHW weight_order = NCHW strides = [2, 2] pads_begin = [1, 1] pads_end = [1, 1]
      : (tensor<?x2x8x8xf32>, tensor<4x2x3x3xf32>) -> tensor<?x4x4x4xf32>
  %z = nn.relu %y : tensor<?x4x4x4xf32>
  return %z : tensor<?x4x4x4xf32>
}

// -----

func.func @every_refusal_is_named(%x: tensor<1x8x?xf32>) -> (tensor<1x6x?xf32>, tensor<1x6x?xf32>) {
  // expected-error @below {{'nn.cumsum' op cannot become TOSA: it has no such op}}
  %sums = nn.cumsum %x axis = 1 : tensor<1x8x?xf32>
  // expected-error @below {{'nn.max_pool' op cannot become TOSA: its pools have two spatial axes, and no dilation}}
  %y = nn.max_pool %sums order = NWC kernel = [2] dilations = [2] : (tensor<1x8x?xf32>) -> tensor<1x6x?xf32>
  // expected-error @below {{pin them with nn-translate --input-shape}}
  %z = nn.layer_norm %y axis = 2 epsilon = 0.1 : tensor<1x6x?xf32>
  return %y, %z : tensor<1x6x?xf32>, tensor<1x6x?xf32>
}
