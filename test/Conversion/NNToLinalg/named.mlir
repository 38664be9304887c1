// The forms that other compilers look for. test/Conversion checks the values.
// RUN: nn-opt %s --nn-to-linalg=checks=false | FileCheck %s
// RUN: nn-opt %s --nn-to-linalg | mlir-opt --one-shot-bufferize=bufferize-function-boundaries
// RUN: nn-opt %s --nn-to-linalg | mlir-opt --one-shot-bufferize

// CHECK-LABEL: func @products
// CHECK: tensor.collapse_shape
// CHECK: linalg.matmul {my.tag = 1 : i64} ins
// CHECK: tensor.expand_shape
// CHECK: linalg.transpose {{.*}} {my.tag = 2 : i64}
// CHECK: linalg.batch_matmul
// CHECK: linalg.softmax {my.tag = 3 : i64} dimension(2)
// CHECK: linalg.reduce
// CHECK: linalg.broadcast
func.func @products(%x: tensor<?x5x3xf32>, %w: tensor<3x4xf32>) -> tensor<2x?x5xf32> {
  %y = nn.matmul %x, %w {my.tag = 1} : (tensor<?x5x3xf32>, tensor<3x4xf32>) -> tensor<?x5x4xf32>
  %t = nn.transpose %y permutation = [0, 2, 1] {my.tag = 2} : (tensor<?x5x4xf32>) -> tensor<?x4x5xf32>
  %s = nn.matmul %y, %t : (tensor<?x5x4xf32>, tensor<?x4x5xf32>) -> tensor<?x5x5xf32>
  %p = nn.softmax %s axis = 2 {my.tag = 3} : tensor<?x5x5xf32>
  %m = nn.max %p axes = [1] : (tensor<?x5x5xf32>) -> tensor<?x5xf32>
  %c0 = arith.constant 0 : index
  %n = tensor.dim %m, %c0 : tensor<?x5xf32>
  %b = nn.broadcast %m shape = [2, %n, 5] : (tensor<?x5xf32>) -> tensor<2x?x5xf32>
  return %b : tensor<2x?x5xf32>
}

// CHECK-LABEL: func @windows
// CHECK: tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1]
// CHECK: linalg.conv_2d_nchw_fchw {{.*}}my.tag
// CHECK: linalg.depthwise_conv_2d_nchw_chw
// CHECK: linalg.conv_2d_ngchw_gfchw
// CHECK: linalg.pooling_nchw_max
// CHECK: linalg.pooling_nchw_sum {{.*}}my.tag
// CHECK: linalg.generic {{.*}}my.tag
// CHECK-NOT: tensor.extract
func.func @windows(%x: tensor<1x3x8x8xf32>, %w: tensor<4x3x3x3xf32>, %d: tensor<4x1x2x2xf32>,
                   %g: tensor<4x2x2x2xf32>) -> tensor<1x4x2x2xf32> {
  %0 = nn.conv %x, %w order = NCHW weight_order = NCHW pads_begin = [1, 1] pads_end = [1, 1] {my.tag}
      : (tensor<1x3x8x8xf32>, tensor<4x3x3x3xf32>) -> tensor<1x4x8x8xf32>
  %1 = nn.conv %0, %d order = NCHW weight_order = NCHW groups = 4
      : (tensor<1x4x8x8xf32>, tensor<4x1x2x2xf32>) -> tensor<1x4x7x7xf32>
  %2 = nn.conv %1, %g order = NCHW weight_order = NCHW groups = 2
      : (tensor<1x4x7x7xf32>, tensor<4x2x2x2xf32>) -> tensor<1x4x6x6xf32>
  %3 = nn.max_pool %2 order = NCHW kernel = [2, 2] strides = [2, 2] : (tensor<1x4x6x6xf32>) -> tensor<1x4x3x3xf32>
  %4 = nn.average_pool %3 order = NCHW kernel = [2, 2] {my.tag} : (tensor<1x4x3x3xf32>) -> tensor<1x4x2x2xf32>
  %5 = nn.relu %4 {my.tag} : tensor<1x4x2x2xf32>
  return %5 : tensor<1x4x2x2xf32>
}

// Each tensor ends a step in the buffer that it started in, even if two trade places.
// CHECK-LABEL: func @loops
// CHECK-COUNT-5: linalg.copy
func.func @loops(%x: tensor<4xf32>, %y: tensor<4xf32>, %n: index) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:3 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %y, %c = %x)
      -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
    %sum = nn.add %c, %a : tensor<4xf32>
    scf.yield %b, %a, %sum : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
  }
  return %r#0, %r#1, %r#2 : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}
