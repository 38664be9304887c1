// Three ids in a table of five words.
// RUN: %compare_with_numpy %s

// NUMPY: ids, table = [[2, 4, 3]], np.arange(15).reshape(5, 3)
// NUMPY: expected = [[[[6, 7, 8], [12, 13, 14], [9, 10, 11]]]]

func.func @main(%ids: tensor<1x3xi32>, %table: tensor<5x3xf32>) -> tensor<1x3x3xf32> {
  %y = nn.embedding %ids, %table order = CN : (tensor<1x3xi32>, tensor<5x3xf32>) -> tensor<1x3x3xf32>
  return %y : tensor<1x3x3xf32>
}
