// Invalid products and convolutions.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @matmul(%a: tensor<2x3xf32>, %b: tensor<4x5xf32>) {
  // expected-error @below {{the right operand's contracted extent must be 3, got 4}}
  %y = nn.matmul %a, %b : (tensor<2x3xf32>, tensor<4x5xf32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @matmul(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{operands must have rank 2 or more, got tensor<2x3xf32> and tensor<3xf32>}}
  %y = nn.matmul %a, %b : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @matmul(%a: tensor<2x3xi8>, %b: tensor<3x2xi8>) {
  // expected-error @below {{result 0 must be 'tensor<2x2xi32>', got 'tensor<2x2xi8>'}}
  %y = nn.matmul %a, %b : (tensor<2x3xi8>, tensor<3x2xi8>) -> tensor<2x2xi8>
  return
}

// -----

func.func @matmul(%a: tensor<2x3xi32>, %b: tensor<3x2xi32>) {
  // expected-error @below {{only i8 operands can be unsigned, got i32}}
  %y = nn.matmul %a, %b lhs_unsigned : (tensor<2x3xi32>, tensor<3x2xi32>) -> tensor<2x2xi32>
  return
}

// -----

func.func @tensordot(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // expected-error @below {{extent 0 of the right operand must be 3, got 2}}
  %y = nn.tensordot %a, %b lhs_axes = [1] rhs_axes = [0]
      : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @tensordot(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // expected-error @below {{rhs_axes must have 1 entries, got []}}
  %y = nn.tensordot %a, %b lhs_axes = [1] rhs_axes = []
      : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @linear(%x: tensor<2x3xf32>, %w: tensor<2x3xf32>) {
  // expected-error @below {{extent 0 of the weights must be 3, got 2}}
  %y = nn.linear %x, %w order = NC weight_order = CN
      : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @linear(%x: tensor<2x3xf32>, %w: tensor<2x3xf32>) {
  // expected-error @below {{weight_order must be a permutation of NC, got NT}}
  %y = nn.linear %x, %w order = NC weight_order = NT
      : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @linear(%x: tensor<2x3xf32>, %w: tensor<2x3xf32>) {
  // expected-error @below {{order must name every axis and have N, got TC}}
  %y = nn.linear %x, %w order = TC weight_order = TC
      : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @conv(%x: tensor<1x5x5x4xf32>, %w: tensor<3x3x2x8xf32>) {
  // expected-error @below {{the input's channels must be 2, got 4}}
  %y = nn.conv %x, %w order = NHWC weight_order = HWCN
      : (tensor<1x5x5x4xf32>, tensor<3x3x2x8xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @conv(%x: tensor<1x5x5x4xf32>, %w: tensor<3x3x2x7xf32>) {
  // expected-error @below {{the weights' N must be a multiple of 2, got 7}}
  %y = nn.conv %x, %w order = NHWC weight_order = HWCN groups = 2
      : (tensor<1x5x5x4xf32>, tensor<3x3x2x7xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @conv(%x: tensor<1x5x5x4xf32>, %w: tensor<3x3x4x8xf32>) {
  // expected-error @below {{groups must be at least 1, got 0}}
  %y = nn.conv %x, %w order = NHWC weight_order = HWCN groups = 0
      : (tensor<1x5x5x4xf32>, tensor<3x3x4x8xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @conv(%x: tensor<1x5x5x4xf32>, %w: tensor<3x3x4x8xf32>) {
  // expected-error @below {{spatial extent 0 of the input must be at least 7, got 5}}
  %y = nn.conv %x, %w order = NHWC weight_order = HWCN dilations = [3, 1]
      : (tensor<1x5x5x4xf32>, tensor<3x3x4x8xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @conv(%x: tensor<1x5x5x4xf32>, %w: tensor<?x3x4x8xf32>) {
  // expected-error @below {{kernel must be static and in [1, 2^30], got [?, 3]}}
  %y = nn.conv %x, %w order = NHWC weight_order = HWCN
      : (tensor<1x5x5x4xf32>, tensor<?x3x4x8xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @conv(%x: tensor<1x5x5x4xf32>, %w: tensor<3x3x4x8xf16>) {
  // expected-error @below {{the weights must have element type f32, got f16}}
  %y = nn.conv %x, %w order = NHWC weight_order = HWCN
      : (tensor<1x5x5x4xf32>, tensor<3x3x4x8xf16>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @deconv(%x: tensor<1x5x5x4xf32>, %w: tensor<3x3x4x8xf32>) {
  // expected-error @below {{output_padding must be in [0, 2^30), got [-1, 0]}}
  %y = nn.deconv %x, %w order = NHWC weight_order = HWCN output_padding = [-1, 0]
      : (tensor<1x5x5x4xf32>, tensor<3x3x4x8xf32>) -> tensor<1x5x5x4xf32>
  return
}

// -----

func.func @deconv(%x: tensor<1x5x5x4xf32>, %w: tensor<3x3x4x8xf32>) {
  // expected-error @below {{spatial extent 1 of the result must be at least 0, got -1}}
  %y = nn.deconv %x, %w order = NHWC weight_order = HWCN pads_end = [0, 8]
      : (tensor<1x5x5x4xf32>, tensor<3x3x4x8xf32>) -> tensor<1x5x5x4xf32>
  return
}
