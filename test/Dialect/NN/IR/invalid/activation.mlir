// Invalid activations, scales and biases.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @sigmoid(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.sigmoid %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @softsign(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.softsign %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @leaky_relu(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.leaky_relu %x slope = 0.1 : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @clipped_relu(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.clipped_relu %x cap = 6.0 : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @threshold_relu(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.threshold_relu %x threshold = 1.0 : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @elu(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.elu %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @hard_sigmoid(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.hard_sigmoid %x slope = 0.2 offset = 0.5 : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @softplus(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.softplus %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @gelu(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.gelu %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @scalar_affine(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.scalar_affine %x scale = 2.0 : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @relu(%x: tensor<2xi1>) {
  // expected-error @below {{but got 'tensor<2xi1>'}}
  %y = nn.relu %x : (tensor<2xi1>) -> tensor<2xi1>
  return
}

// -----

func.func @relu_grad(%dy: tensor<2xf32>, %x: tensor<3xf32>) {
  // expected-error @below {{extent 0 of operand 1 must be 2, got 3}}
  %y = nn.relu_grad %dy, %x : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @axiswise_scale(%x: tensor<2x3xf32>, %v: tensor<3xf32>) {
  // expected-error @below {{axis T is not in order NC}}
  %y = nn.axiswise_scale %x, %v order = NC axis = T
      : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @axiswise_scale(%x: tensor<2x3xf32>, %v: tensor<3xf32>) {
  // expected-error @below {{order NHWC does not match the rank of tensor<2x3xf32>}}
  %y = nn.axiswise_scale %x, %v order = NHWC axis = C
      : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @axiswise_bias(%x: tensor<2x3xf32>, %v: tensor<3xf32>) {
  // expected-error @below {{extent 0 of the values must be 2, got 3}}
  %y = nn.axiswise_bias %x, %v order = CN axis = C
      : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @axiswise_bias(%x: tensor<2x3xf32>, %v: tensor<1x3xf32>) {
  // expected-error @below {{the values must have rank 1, got tensor<1x3xf32>}}
  %y = nn.axiswise_bias %x, %v order = NC axis = C
      : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @axiswise_bias(%x: tensor<2x3xf32>, %v: tensor<3xf32>) {
  // expected-error @below {{axis C appears twice in CC}}
  %y = nn.axiswise_bias %x, %v order = CC axis = C
      : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @axiswise_bias(%x: tensor<2x3xf32>, %v: tensor<2xf32>) {
  // expected-error @below {{an axis is a capital letter or '_', got 'c' in Nc}}
  %y = nn.axiswise_bias %x, %v order = Nc axis = N
      : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return
}
