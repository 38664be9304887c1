// RUN: nn-opt %s --nn-decompose-deconv | FileCheck %s --check-prefixes=CHECK,PLAIN
// RUN: nn-opt %s --nn-decompose-deconv=phases | FileCheck %s --check-prefixes=CHECK,PHASES

// CHECK-LABEL: func @overlapping
// PLAIN: nn.tensordot
// PLAIN: nn.col2im {{.*}} kernel = [4] strides = [2]
// PHASES: nn.conv {{.*}} tensor<10x2x3xf32>) -> tensor<1x21x10xf32>
// PHASES: nn.col2im {{.*}} kernel = [2] strides = [2]
func.func @overlapping(%x: tensor<1x20x3xf32>) -> tensor<1x42x5xf32> {
  %w = arith.constant dense<0.5> : tensor<4x3x5xf32>
  %y = nn.deconv %x, %w order = NWC weight_order = WCN strides = [2]
      : (tensor<1x20x3xf32>, tensor<4x3x5xf32>) -> tensor<1x42x5xf32>
  return %y : tensor<1x42x5xf32>
}

// A convolution would mostly multiply its padding.
// CHECK-LABEL: func @one_pixel
// CHECK: nn.tensordot
func.func @one_pixel(%x: tensor<1x1x3xf32>) -> tensor<1x4x5xf32> {
  %w = arith.constant dense<0.5> : tensor<4x3x5xf32>
  %y = nn.deconv %x, %w order = NWC weight_order = WCN
      : (tensor<1x1x3xf32>, tensor<4x3x5xf32>) -> tensor<1x4x5xf32>
  return %y : tensor<1x4x5xf32>
}
