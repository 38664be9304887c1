func.func @main(%readings: tensor<?x3xi16>) -> tensor<?x2xf32> {
  %volts = "sensor.to_volts"(%readings) {per_count = 0.25} : (tensor<?x3xi16>) -> tensor<?x3xf32>
  %w = arith.constant dense<[[1.0, -1.0], [2.0, 0.0], [0.0, 3.0]]> : tensor<3x2xf32>
  %sums = nn.linear %volts, %w order = NC weight_order = CN
      : (tensor<?x3xf32>, tensor<3x2xf32>) -> tensor<?x2xf32>
  %y = nn.relu %sums : tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
