// Linear of rank 2 and 4, and tensordot over three axes.
// RUN: %compare_with_numpy %s

// NUMPY: expected = [nc @ cn, np.einsum("nhwc,hwcf->nf", nhwc, hwcn), np.tensordot(nhwc, hwcn, 3)]

!y = tensor<2x6xf32>

func.func @main(%nc: tensor<2x5xf32>, %cn: tensor<5x6xf32>,
                %nhwc: tensor<2x3x4x5xf32>, %hwcn: tensor<3x4x5x6xf32>) -> (!y, !y, !y) {
  %0 = nn.linear %nc, %cn order = NC weight_order = CN : (tensor<2x5xf32>, tensor<5x6xf32>) -> !y
  %1 = nn.linear %nhwc, %hwcn order = NHWC weight_order = HWCN
      : (tensor<2x3x4x5xf32>, tensor<3x4x5x6xf32>) -> !y
  %2 = nn.tensordot %nhwc, %hwcn lhs_axes = [1, 2, 3] rhs_axes = [0, 1, 2]
      : (tensor<2x3x4x5xf32>, tensor<3x4x5x6xf32>) -> !y
  return %0, %1, %2 : !y, !y, !y
}
