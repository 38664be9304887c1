func.func @main(%x: tensor<?x48xf32> {nn.name = "x"}) -> tensor<?x32xf32> {
  %w = arith.constant dense<0.5> : tensor<48x96xf32>
  %v = arith.constant dense<0.25> : tensor<96x32xf32>
  %0 = nn.matmul %x, %w : (tensor<?x48xf32>, tensor<48x96xf32>) -> tensor<?x96xf32>
  %1 = nn.relu %0 : tensor<?x96xf32>
  %2 = nn.matmul %1, %v : (tensor<?x96xf32>, tensor<96x32xf32>) -> tensor<?x32xf32>
  %3 = nn.softmax %2 axis = 1 : tensor<?x32xf32>
  return %3 : tensor<?x32xf32>
}
