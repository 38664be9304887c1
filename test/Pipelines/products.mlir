// RUN: nn-opt %s --split-input-file --nn-prepare --nn-to-kernels=target=x86-64-v3 \
// RUN:   --mlir-print-local-scope --mlir-elide-elementsattrs-if-larger=8 \
// RUN:   | FileCheck %s --implicit-check-not=linalg.generic
// RUN: nn-opt %s --split-input-file --nn-prepare --nn-to-kernels=winograd=false \
// RUN:   | FileCheck %s --check-prefix=DIRECT

// DIRECT-NOT: nnk.winograd

// Weights are packed in panels of two vectors, and the whole tail is fused.
// CHECK-LABEL: @dense
// CHECK: nnk.contract{{.*}} tensor<?x24xf32>, tensor<2x24x1x16x1xf32> ins(%arg1, %arg2 :
// CHECK-SAME: panel = 16
// CHECK: arith.addf
// CHECK: arith.addf
// CHECK: math.tanh
// CHECK: nnk.yield
func.func @dense(%x: tensor<?x24xf32>, %bias: tensor<30xf32>, %residual: tensor<?x30xf32>)
    -> tensor<?x30xf32> {
  %w = arith.constant dense<0.5> : tensor<24x30xf32>
  %0 = nn.matmul %x, %w : (tensor<?x24xf32>, tensor<24x30xf32>) -> tensor<?x30xf32>
  %1 = nn.add %0, %bias : (tensor<?x30xf32>, tensor<30xf32>) -> tensor<?x30xf32>
  %2 = nn.add %1, %residual : tensor<?x30xf32>
  %3 = nn.tanh %2 : tensor<?x30xf32>
  return %3 : tensor<?x30xf32>
}

// -----

// Transpositions that keep the last axis become indexing.
// CHECK-LABEL: @heads
// CHECK: nnk.contract{{.*}} %arg0, %arg1
// CHECK-SAME: lhs_map = affine_map<(d0, d1, d2, d3) -> (d1, d0, d3)>
// CHECK-SAME: rhs_map = affine_map<(d0, d1, d2, d3) -> (d3, d0, d2)>
// CHECK-SAME: tail_maps = [affine_map<(d0, d1, d2) -> (d1, d0, d2)>]
func.func @heads(%p: tensor<9x4x9xf32>, %v: tensor<9x4x16xf32>) -> tensor<9x4x16xf32> {
  %0 = nn.transpose %p permutation = [1, 0, 2] : (tensor<9x4x9xf32>) -> tensor<4x9x9xf32>
  %1 = nn.transpose %v permutation = [1, 0, 2] : (tensor<9x4x16xf32>) -> tensor<4x9x16xf32>
  %2 = nn.matmul %0, %1 : (tensor<4x9x9xf32>, tensor<4x9x16xf32>) -> tensor<4x9x16xf32>
  %3 = nn.transpose %2 permutation = [1, 0, 2] : (tensor<4x9x16xf32>) -> tensor<9x4x16xf32>
  return %3 : tensor<9x4x16xf32>
}

// -----

// CHECK-LABEL: @strided
// CHECK: nnk.contract{{.*}} %arg0,
// CHECK-SAME: (d1, d2 * 2 + d5 - 1, d3 * 2 + d6 - 1, d7)>, {{.*}} padded
func.func @strided(%x: tensor<1x8x8x32xf32>) -> tensor<1x4x4x16xf32> {
  %w = arith.constant dense<0.5> : tensor<3x3x32x16xf32>
  %y = nn.conv %x, %w order = NHWC weight_order = HWCN strides = [2, 2]
      pads_begin = [1, 1] pads_end = [1, 1]
      : (tensor<1x8x8x32xf32>, tensor<3x3x32x16xf32>) -> tensor<1x4x4x16xf32>
  return %y : tensor<1x4x4x16xf32>
}

// -----

// CHECK-LABEL: @winograd
// CHECK: nnk.winograd_input %arg0 {{.*}} tensor<1x10x6x35x64xf32>)
// CHECK-SAME: axes = [#nnk.winograd<outputs = 3, taps = 3>, #nnk.winograd<outputs = 5, taps = 3>]
// CHECK: nnk.contract
// CHECK: nnk.winograd_output
// CHECK: arith.select
// DIRECT-LABEL: @winograd
// DIRECT-NOT: nnk.winograd
func.func @winograd(%x: tensor<1x32x32x64xf32>) -> tensor<1x30x30x64xf32> {
  %w = arith.constant dense<0.5> : tensor<3x3x64x64xf32>
  %0 = nn.conv %x, %w order = NHWC weight_order = HWCN
      : (tensor<1x32x32x64xf32>, tensor<3x3x64x64xf32>) -> tensor<1x30x30x64xf32>
  %1 = nn.relu %0 : tensor<1x30x30x64xf32>
  return %1 : tensor<1x30x30x64xf32>
}
