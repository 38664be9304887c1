// The gradient passes where x is positive.
// RUN: %compare_with_numpy %s

// NUMPY: x = [[-1, 1, 1], [1, -1, 1], [1, 1, -1]]
// NUMPY: dy = [[1, 0, 1], [0, 1, 0], [1, 1, 1]]
// NUMPY: expected = [[[0, 0, 1], [0, 0, 0], [1, 1, 0]]]

func.func @main(%dy: tensor<3x3xf32>, %x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %dx = nn.relu_grad %dy, %x : tensor<3x3xf32>
  return %dx : tensor<3x3xf32>
}
