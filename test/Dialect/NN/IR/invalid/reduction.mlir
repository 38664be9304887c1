// Invalid reductions and normalizations.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @sum(%x: tensor<2x3xf32>) {
  // expected-error @below {{axes must be in [0, 2), got 2}}
  %y = nn.sum %x axes = [2] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @prod(%x: tensor<2x3xf32>) {
  // expected-error @below {{axes must be in [0, 2), got 2}}
  %y = nn.prod %x axes = [2] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @mean(%x: tensor<2x3xf32>) {
  // expected-error @below {{axes must be in [0, 2), got 2}}
  %y = nn.mean %x axes = [2] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @max(%x: tensor<2x3xf32>) {
  // expected-error @below {{axes must not repeat an axis, got [0, 0]}}
  %y = nn.max %x axes = [0, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @min(%x: tensor<2x3xf32>) {
  // expected-error @below {{axes must not repeat an axis, got [0, 0]}}
  %y = nn.min %x axes = [0, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @argmax(%x: tensor<0xf32>) {
  // expected-error @below {{the reduced extent must be at least 1, got 0}}
  %y = nn.argmax %x axis = 0 : (tensor<0xf32>) -> tensor<i64>
  return
}

// -----

func.func @argmin(%x: tensor<0xf32>) {
  // expected-error @below {{the reduced extent must be at least 1, got 0}}
  %y = nn.argmin %x axis = 0 : (tensor<0xf32>) -> tensor<i64>
  return
}

// -----

func.func @top_k(%x: tensor<2x3xf32>) {
  // expected-error @below {{the sorted extent must be at least 4, got 3}}
  %y:2 = nn.top_k %x axis = 1 k = 4 : (tensor<2x3xf32>) -> (tensor<2x4xf32>, tensor<2x4xi64>)
  return
}

// -----

func.func @top_k(%x: tensor<2x3xf32>) {
  // expected-error @below {{k must be at least 0, got -1}}
  %y:2 = nn.top_k %x axis = 1 k = -1 : (tensor<2x3xf32>) -> (tensor<2x4xf32>, tensor<2x4xi64>)
  return
}

// -----

func.func @softmax(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis must be in [0, 2), got -1}}
  %y = nn.softmax %x axis = -1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @log_softmax(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis must be in [0, 2), got -1}}
  %y = nn.log_softmax %x axis = -1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @layer_norm(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis must be in [0, 2), got -1}}
  %y = nn.layer_norm %x axis = -1 epsilon = 0.0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @normalize(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis must be in [0, 2), got -1}}
  %y = nn.normalize %x axis = -1 epsilon = 0.0 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @cumsum(%x: tensor<2x3xf32>) {
  // expected-error @below {{axis must be in [0, 2), got -1}}
  %y = nn.cumsum %x axis = -1 : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @lrn(%x: tensor<2x3xf32>) {
  // expected-error @below {{size must be in [1, 2^30), got 0}}
  %y = nn.lrn %x axis = 1 size = 0 bias = 1.0 alpha = 1.0 beta = 1.0
      : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}
