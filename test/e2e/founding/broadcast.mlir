// C to the power of NCHW, and C greater than NCHW.
// RUN: %compare_with_numpy %s

// NUMPY: c, x = np.array([-2, 0.5, 3]), np.rint(3 * x)
// NUMPY: expected = [c[:, None, None] ** x, c[:, None, None] > x]

!nchw = tensor<2x3x4x5xf32>

func.func @main(%c: tensor<3xf32>, %x: tensor<2x3x4x5xf32>) -> (!nchw, tensor<2x3x4x5xi1>) {
  %chw = nn.reshape %c shape = [3, 1, 1] : (tensor<3xf32>) -> tensor<3x1x1xf32>
  %power = nn.pow %chw, %x : (tensor<3x1x1xf32>, !nchw) -> !nchw
  %greater = nn.greater %chw, %x : (tensor<3x1x1xf32>, !nchw) -> tensor<2x3x4x5xi1>
  return %power, %greater : !nchw, tensor<2x3x4x5xi1>
}
