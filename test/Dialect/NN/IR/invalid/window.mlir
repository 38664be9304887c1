// Invalid pools and columns.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @max_pool(%x: tensor<2x3xf32>) {
  // expected-error @below {{order must name N, C and one to three spatial axes, got NC}}
  %y = nn.max_pool %x order = NC kernel = [] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @max_pool(%x: tensor<1x5x5x4xf32>) {
  // expected-error @below {{kernel must have 2 entries, got [2]}}
  %y = nn.max_pool %x order = NHWC kernel = [2] : (tensor<1x5x5x4xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @average_pool(%x: tensor<1x5x5x4xf32>) {
  // expected-error @below {{strides must be static and in [1, 2^30], got [0, 1]}}
  %y = nn.average_pool %x order = NHWC kernel = [2, 2] strides = [0, 1]
      : (tensor<1x5x5x4xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @unpool(%x: tensor<1x5x5x4xf32>) {
  // expected-error @below {{pads_begin must be static and in [0, 2^30], got [-1, 0]}}
  %y = nn.unpool %x order = NHWC kernel = [2, 2] pads_begin = [-1, 0]
      : (tensor<1x5x5x4xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @im2col(%x: tensor<1x5x5x4xf32>) {
  // expected-error @below {{result_order must be a permutation of NHWC, got NWC}}
  %y = nn.im2col %x order = NHWC result_order = NWC kernel = [2, 2]
      : (tensor<1x5x5x4xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @col2im(%x: tensor<1x5x5x4xf32>) {
  // expected-error @below {{the input's channels must be a multiple of 3, got 4}}
  %y = nn.col2im %x order = NHWC result_order = NHWC kernel = [3, 1]
      : (tensor<1x5x5x4xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @col2im(%x: tensor<1x5x5x4xf32>) {
  // expected-error @below {{spatial extent 1 of the columns must be 6, got 5}}
  %y = nn.col2im %x order = NHWC result_order = NHWC kernel = [2, 2] size = [6, 7]
      : (tensor<1x5x5x4xf32>) -> tensor<1x5x5x4xf32>
  return
}
