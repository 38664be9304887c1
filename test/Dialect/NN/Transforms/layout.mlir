// RUN: nn-opt %s --nn-channels-last --canonicalize | FileCheck %s --check-prefixes=CHECK,LAST
// RUN: nn-opt %s --nn-sink-transposes --canonicalize | FileCheck %s --check-prefixes=CHECK,SINK

!image = tensor<?x4x5x6xf32>

// CHECK-LABEL: func @cancel
// CHECK-NOT: nn.transpose
// CHECK: nn.softmax %{{.*}} axis = 0
// CHECK-NEXT: return
func.func @cancel(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %v = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %0 = nn.transpose %a permutation = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = nn.transpose %b permutation = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %2 = nn.add %0, %1 : tensor<3x2xf32>
  %3 = nn.mul %2, %v : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3x2xf32>
  %4 = nn.softmax %3 axis = 1 : tensor<3x2xf32>
  %5 = nn.transpose %4 permutation = [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
  return %5 : tensor<2x3xf32>
}

// Sinking would turn one transpose into two.
// CHECK-LABEL: func @stays
// CHECK-NEXT: nn.transpose
// CHECK-NEXT: nn.add
// CHECK-NEXT: return
func.func @stays(%a: tensor<2x3xf32>, %b: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = nn.transpose %a permutation = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = nn.add %0, %b : tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}

// CHECK-LABEL: func @residual_block
// SINK-NOT: nn.transpose
// LAST-NEXT: nn.transpose %arg0 permutation = [0, 2, 3, 1]
// LAST-NEXT: nn.conv {{.*}} order = NHWC weight_order = NCHW
// LAST-NEXT: nn.axiswise_bias {{.*}} order = NHWC axis = C
// LAST-NEXT: nn.max_pool {{.*}} order = NHWC
// LAST-NEXT: nn.add
// LAST-NEXT: nn.mean %{{.*}} axes = [1, 2] keep_dims
// LAST-NEXT: nn.reshape
// LAST-NEXT: return
func.func @residual_block(%x: !image, %w: tensor<4x4x1x1xf32>, %b: tensor<4xf32>) -> tensor<?x4xf32> {
  %0 = nn.conv %x, %w order = NCHW weight_order = NCHW : (!image, tensor<4x4x1x1xf32>) -> !image
  %1 = nn.axiswise_bias %0, %b order = NCHW axis = C : (!image, tensor<4xf32>) -> !image
  %2 = nn.max_pool %1 order = NCHW kernel = [2, 2] pads_end = [1, 1] : (!image) -> !image
  %3 = nn.add %1, %2 : !image
  %4 = nn.mean %3 axes = [2, 3] keep_dims : (!image) -> tensor<?x4x1x1xf32>
  %5 = nn.reshape %4 shape = [-1, 4] : (tensor<?x4x1x1xf32>) -> tensor<?x4xf32>
  return %5 : tensor<?x4xf32>
}

!small = tensor<1x4x5x6xf32>
!large = tensor<1x4x10x6xf32>

// CHECK-LABEL: func @upsample_between_pools
// SINK-NOT: nn.transpose
// LAST-NEXT: nn.transpose %arg0 permutation = [0, 2, 3, 1]
// LAST-NEXT: nn.max_pool
// LAST-NEXT: nn.gather {{.*}} axis = 1
// LAST-NEXT: nn.relu
// LAST-NEXT: nn.max_pool
// LAST-NEXT: nn.transpose
// LAST-NEXT: return
func.func @upsample_between_pools(%x: !small, %rows: tensor<10xi32>) -> !large {
  %0 = nn.max_pool %x order = NCHW kernel = [2, 2] pads_end = [1, 1] : (!small) -> !small
  %1 = nn.gather %0, %rows axis = 2 : (!small, tensor<10xi32>) -> !large
  %2 = nn.relu %1 : !large
  %3 = nn.max_pool %2 order = NCHW kernel = [2, 2] pads_end = [1, 1] : (!large) -> !large
  return %3 : !large
}

// Nothing would cancel the transpose, so it stays on the smaller image.
// CHECK-LABEL: func @upsample_at_the_end
// LAST: nn.max_pool
// LAST-NEXT: nn.transpose
// LAST-NEXT: nn.gather {{.*}} axis = 2
// LAST-NEXT: return
func.func @upsample_at_the_end(%x: !small, %rows: tensor<10xi32>) -> !large {
  %0 = nn.max_pool %x order = NCHW kernel = [2, 2] pads_end = [1, 1] : (!small) -> !small
  %1 = nn.gather %0, %rows axis = 2 : (!small, tensor<10xi32>) -> !large
  return %1 : !large
}
