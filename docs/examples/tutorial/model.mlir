!image = tensor<?x2x6x6xf32>

func.func @main(%x: !image {nn.name = "image"}) -> (tensor<?x2xf32> {nn.name = "scores"}) {
  %w = arith.constant dense<0.5> : tensor<2x2x3x3xf32>
  %mean = arith.constant dense<[[[1.0]], [[3.0]]]> : tensor<2x1x1xf32>
  %scale = arith.constant dense<[2.0, 0.5]> : tensor<2xf32>

  %padded = nn.pad %x low = [0, 0, 1, 1] high = [0, 0, 1, 1] : (!image) -> tensor<?x2x8x8xf32>
  %0 = nn.conv %padded, %w order = NCHW weight_order = NCHW
      : (tensor<?x2x8x8xf32>, tensor<2x2x3x3xf32>) -> !image
  %1 = nn.sub %0, %mean : (!image, tensor<2x1x1xf32>) -> !image
  %2 = nn.axiswise_scale %1, %scale order = NCHW axis = C : (!image, tensor<2xf32>) -> !image
  %3 = nn.relu %2 : !image
  %scores = nn.max %3 axes = [2, 3] : (!image) -> tensor<?x2xf32>
  return %scores : tensor<?x2xf32>
}
