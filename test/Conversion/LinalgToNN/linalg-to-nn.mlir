// RUN: nn-opt %s --convert-linalg-to-nn --canonicalize --nn-fold-padding | FileCheck %s

#id = affine_map<(n, c, h, w) -> (n, c, h, w)>
!x = tensor<1x4x8x8xf32>

// CHECK-LABEL: func @padded_convolution_with_bias
// CHECK: %[[BIAS:.*]] = nn.reshape %arg2 shape = [1, 4, 1, 1]
// CHECK: %[[SUMS:.*]] = nn.conv %arg0, %arg1 order = NCHW weight_order = NCHW pads_begin = [1, 1] pads_end = [1, 1]
// CHECK: %[[Y:.*]] = nn.add %[[SUMS]], %[[BIAS]]
// CHECK: return %[[Y]]
func.func @padded_convolution_with_bias(%x: !x, %w: tensor<4x4x3x3xf32>, %bias: tensor<4xf32>) -> !x {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %i: index, %j: index):
    tensor.yield %zero : f32
  } : !x to tensor<1x4x10x10xf32>
  %empty = tensor.empty() : !x
  %start = linalg.broadcast ins(%bias : tensor<4xf32>) outs(%empty : !x) dimensions = [0, 2, 3]
  %y = linalg.conv_2d_nchw_fchw ins(%padded, %w : tensor<1x4x10x10xf32>, tensor<4x4x3x3xf32>) outs(%start : !x) -> !x
  return %y : !x
}

// Weights that are repeated for each batch are one matrix.
// CHECK-LABEL: func @shared_weights
// CHECK-NEXT: nn.matmul %arg0, %arg1 : (tensor<2x5x3xi8>, tensor<3x4xi8>) -> tensor<2x5x4xi32>
func.func @shared_weights(%x: tensor<2x5x3xi8>, %w: tensor<3x4xi8>) -> tensor<2x5x4xi32> {
  %empty = tensor.empty() : tensor<2x3x4xi8>
  %all = linalg.broadcast ins(%w : tensor<3x4xi8>) outs(%empty : tensor<2x3x4xi8>) dimensions = [0]
  %zeros = arith.constant dense<0> : tensor<2x5x4xi32>
  %y = linalg.batch_matmul ins(%x, %all : tensor<2x5x3xi8>, tensor<2x3x4xi8>) outs(%zeros : tensor<2x5x4xi32>)
      -> tensor<2x5x4xi32>
  return %y : tensor<2x5x4xi32>
}

// CHECK-LABEL: func @a_body_that_nn_lacks
// CHECK-NOT: nn.
// CHECK: linalg.generic
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: math.cbrt
func.func @a_body_that_nn_lacks(%x: !x) -> !x {
  %y = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%x : !x) outs(%x : !x) {
  ^bb0(%a: f32, %old: f32):
    %square = arith.mulf %a, %a : f32
    %root = math.cbrt %square : f32
    linalg.yield %root : f32
  } -> !x
  return %y : !x
}
