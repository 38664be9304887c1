module attributes {transform.with_named_sequence} {
  func.func @main(%x: tensor<2x9x9x3xf32>, %filters: tensor<3x3x3x8xf32>, %w: tensor<9x9x8x10xf32>)
      -> tensor<2x10xf32> {
    %image = nn.conv %x, %filters order = NHWC weight_order = HWCN pads_begin = [1, 1] pads_end = [1, 1]
        : (tensor<2x9x9x3xf32>, tensor<3x3x3x8xf32>) -> tensor<2x9x9x8xf32>
    %active = nn.relu %image : tensor<2x9x9x8xf32>
    %y = nn.linear %active, %w order = NHWC weight_order = HWCN
        : (tensor<2x9x9x8xf32>, tensor<9x9x8x10xf32>) -> tensor<2x10xf32>
    return %y : tensor<2x10xf32>
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    // Four rows and four features at a time, with the convolution in the rectifier's loops.
    %relu = transform.structured.match ops{["nn.relu"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.fuse %relu tile_sizes [0, 4, 0, 4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %linear = transform.structured.match ops{["nn.linear"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.tile_using_for %linear tile_sizes [1, 4]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
