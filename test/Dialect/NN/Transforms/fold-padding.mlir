// RUN: nn-opt %s --nn-fold-padding | FileCheck %s

!x = tensor<1x8x3xf32>
!y = tensor<1x?x3xf32>
!w = tensor<3x3x3xf32>

// CHECK-LABEL: func @joins
// CHECK-NEXT: nn.conv %arg0, {{.*}} pads_begin = [2] pads_end = [2]
// CHECK-NEXT: nn.average_pool %arg0 {{.*}} pads_begin = [1] pads_end = [2] divisor = padded
// CHECK-NEXT: return
func.func @joins(%x: !x, %w: !w) -> (!y, !y) {
  %0 = nn.pad %x low = [0, 1, 0] high = [0, 2, 0] : (!x) -> !y
  %1 = nn.conv %0, %w order = NWC weight_order = WCN pads_begin = [1] : (!y, !w) -> !y
  %2 = nn.average_pool %0 order = NWC kernel = [3] : (!y) -> !y
  return %1, %2 : !y, !y
}

// CHECK-LABEL: func @pools_that_would_ignore_it
// CHECK-NEXT: %[[PADDED:.*]] = nn.pad
// CHECK-NEXT: nn.max_pool %[[PADDED]]
// CHECK-NEXT: nn.average_pool %[[PADDED]]
// CHECK-NEXT: nn.average_pool %[[PADDED]]
func.func @pools_that_would_ignore_it(%x: !x) -> (!y, !y, !y) {
  %0 = nn.pad %x low = [0, 1, 0] high = [0, 2, 0] : (!x) -> !y
  %1 = nn.max_pool %0 order = NWC kernel = [3] : (!y) -> !y
  %2 = nn.average_pool %0 order = NWC kernel = [3] pads_end = [1] : (!y) -> !y
  %3 = nn.average_pool %0 order = NWC kernel = [3] strides = [2] rounding = ceil : (!y) -> !y
  return %1, %2, %3 : !y, !y, !y
}

// CHECK-LABEL: func @other_padding
// CHECK-COUNT-4: nn.pad
func.func @other_padding(%x: !x, %narrow: tensor<1x8x2xf32>, %w: !w) -> (!y, !y, !y, !y) {
  %one = arith.constant dense<1.0> : tensor<f32>
  %0 = nn.pad %x low = [0, 1, 0] high = [0, 1, 0] mode = edge : (!x) -> !y
  %1 = nn.pad %x value = %one low = [0, 1, 0] high = [0, 1, 0] : (!x, tensor<f32>) -> !y
  %2 = nn.pad %x low = [0, -1, 0] high = [0, 1, 0] : (!x) -> !y
  %3 = nn.pad %narrow low = [0, 1, 1] high = [0, 1, 0] : (tensor<1x8x2xf32>) -> !y
  %4 = nn.conv %0, %w order = NWC weight_order = WCN : (!y, !w) -> !y
  %5 = nn.conv %1, %w order = NWC weight_order = WCN : (!y, !w) -> !y
  %6 = nn.conv %2, %w order = NWC weight_order = WCN : (!y, !w) -> !y
  %7 = nn.conv %3, %w order = NWC weight_order = WCN : (!y, !w) -> !y
  return %4, %5, %6, %7 : !y, !y, !y, !y
}

// CHECK-LABEL: func @lowest_values_and_casts
// CHECK: nn.max_pool %arg0 order = NWC kernel = [2] pads_begin = [1] pads_end = [0]
// CHECK: %[[WIDE:.*]] = nn.cast %arg0
// CHECK: nn.conv %[[WIDE]], %arg1 order = NWC weight_order = WCN pads_begin = [1] pads_end = [0]
func.func @lowest_values_and_casts(%x: tensor<1x4x3xi8>, %w: tensor<2x3x3xi32>) -> (tensor<1x4x3xi8>, tensor<1x4x3xi32>) {
  %lowest = arith.constant dense<-128> : tensor<i8>
  %0 = nn.pad %x value = %lowest low = [0, 1, 0] high = [0, 0, 0] : (tensor<1x4x3xi8>, tensor<i8>) -> tensor<1x5x3xi8>
  %1 = nn.max_pool %0 order = NWC kernel = [2] : (tensor<1x5x3xi8>) -> tensor<1x4x3xi8>
  %2 = nn.pad %x low = [0, 1, 0] high = [0, 0, 0] : (tensor<1x4x3xi8>) -> tensor<1x5x3xi8>
  %3 = nn.cast %2 : (tensor<1x5x3xi8>) -> tensor<1x5x3xi32>
  %4 = nn.conv %3, %w order = NWC weight_order = WCN : (tensor<1x5x3xi32>, tensor<2x3x3xi32>) -> tensor<1x4x3xi32>
  return %1, %4 : tensor<1x4x3xi8>, tensor<1x4x3xi32>
}

// Only the middle tap ever lies in the image. An infinity times zero is NaN.
// CHECK-LABEL: func @idle_taps
// CHECK: nn.conv {{.*}} pads_begin = [0] pads_end = [0] : (tensor<1x8x3xf32>, tensor<1x3x3xf32>)
// CHECK: nn.conv {{.*}} pads_begin = [9] pads_end = [9]
func.func @idle_taps(%x: !x) -> (!x, !x) {
  %finite = arith.constant dense<2.0> : !w
  %infinite = arith.constant dense<0x7F800000> : !w
  %0 = nn.conv %x, %finite order = NWC weight_order = WCN dilations = [9]
      pads_begin = [9] pads_end = [9] : (!x, !w) -> !x
  %1 = nn.conv %x, %infinite order = NWC weight_order = WCN dilations = [9]
      pads_begin = [9] pads_end = [9] : (!x, !w) -> !x
  return %0, %1 : !x, !x
}
