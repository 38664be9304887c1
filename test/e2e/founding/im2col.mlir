// 3x3 columns with padding 1 and dilations 1 and 2, to NHWC and to CNHW.
// RUN: %compare_with_numpy %s

// NUMPY: padded, expected = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), []
// NUMPY: for d, h, w in [(1, 5, 6), (2, 3, 4)]:
// NUMPY:     taps = [padded[:, i * d:, j * d:][:, :h, :w] for i in range(3) for j in range(3)]
// NUMPY:     expected += [np.concatenate(taps, 3), np.concatenate(taps, 3).transpose(3, 0, 1, 2)]

!x = tensor<1x5x6x2xf32>

func.func @main(%x: tensor<1x5x6x2xf32>)
    -> (tensor<1x5x6x18xf32>, tensor<18x1x5x6xf32>, tensor<1x3x4x18xf32>, tensor<18x1x3x4xf32>) {
  %0 = nn.im2col %x order = NHWC result_order = NHWC kernel = [3, 3]
      pads_begin = [1, 1] pads_end = [1, 1] : (!x) -> tensor<1x5x6x18xf32>
  %1 = nn.im2col %x order = NHWC result_order = CNHW kernel = [3, 3]
      pads_begin = [1, 1] pads_end = [1, 1] : (!x) -> tensor<18x1x5x6xf32>
  %2 = nn.im2col %x order = NHWC result_order = NHWC kernel = [3, 3] dilations = [2, 2]
      pads_begin = [1, 1] pads_end = [1, 1] : (!x) -> tensor<1x3x4x18xf32>
  %3 = nn.im2col %x order = NHWC result_order = CNHW kernel = [3, 3] dilations = [2, 2]
      pads_begin = [1, 1] pads_end = [1, 1] : (!x) -> tensor<18x1x3x4xf32>
  return %0, %1, %2, %3
      : tensor<1x5x6x18xf32>, tensor<18x1x5x6xf32>, tensor<1x3x4x18xf32>, tensor<18x1x3x4xf32>
}
