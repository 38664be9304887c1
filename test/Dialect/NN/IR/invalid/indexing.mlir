// Invalid indexing.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @iota() {
  // expected-error @below {{axis must be in [0, 1), got 1}}
  %y = nn.iota shape = [2] axis = 1 : tensor<2xi32>
  return
}

// -----

func.func @gather(%x: tensor<2x3xf32>, %i: tensor<1xi32>) {
  // expected-error @below {{axis must be in [0, 2), got 2}}
  %y = nn.gather %x, %i axis = 2 : (tensor<2x3xf32>, tensor<1xi32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @gather(%x: tensor<0xf32>, %i: tensor<1xi32>) {
  // expected-error @below {{the indexed extent must be at least 1, got 0}}
  %y = nn.gather %x, %i axis = 0 : (tensor<0xf32>, tensor<1xi32>) -> tensor<1xf32>
  return
}

// -----

func.func @gather_elements(%x: tensor<2x3xf32>, %i: tensor<1x4xi32>) {
  // expected-error @below {{extent 1 of the input must be at least 4, got 3}}
  %y = nn.gather_elements %x, %i axis = 0 : (tensor<2x3xf32>, tensor<1x4xi32>) -> tensor<1x4xf32>
  return
}

// -----

func.func @embedding(%i: tensor<2xi32>, %t: tensor<2x3xf32>) {
  // expected-error @below {{order must be a permutation of CN, got NT}}
  %y = nn.embedding %i, %t order = NT : (tensor<2xi32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @embedding(%i: tensor<2xf32>, %t: tensor<2x3xf32>) {
  // expected-error @below {{must be ranked tensor of integers, but got 'tensor<2xf32>'}}
  %y = nn.embedding %i, %t order = CN : (tensor<2xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @scatter(%x: tensor<2x3xf32>, %i: tensor<4xi32>, %u: tensor<5x3xf32>) {
  // expected-error @below {{extent 0 of updates must be 4, got 5}}
  %y = nn.scatter %x, %i, %u : (tensor<2x3xf32>, tensor<4xi32>, tensor<5x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @scatter(%x: tensor<f32>, %i: tensor<1xi32>, %u: tensor<1xf32>) {
  // expected-error @below {{the input must have rows, got tensor<f32>}}
  %y = nn.scatter %x, %i, %u : (tensor<f32>, tensor<1xi32>, tensor<1xf32>) -> tensor<f32>
  return
}

// -----

func.func @check(%x: tensor<2xi8>) {
  // expected-error @below {{must be ranked tensor of i1, but got 'tensor<2xi8>'}}
  nn.check %x, "message" : tensor<2xi8>
  return
}

// -----

func.func @roi_align(%x: tensor<1x4x4x2xf32>, %b: tensor<3x5xf32>, %i: tensor<3xi64>) {
  // expected-error @below {{extent 1 of boxes must be 4}}
  %y = nn.roi_align %x, %b, %i size = [2, 2] samples = 0
      : (tensor<1x4x4x2xf32>, tensor<3x5xf32>, tensor<3xi64>) -> tensor<3x2x2x2xf32>
  return
}

// -----

func.func @random_bits(%key: tensor<i64>, %c: tensor<3xi32>) {
  // expected-error @below {{counters must have}}
  %y = nn.random_bits %key, %c : (tensor<i64>, tensor<3xi32>) -> tensor<3xi64>
  return
}

// -----

func.func @resizable(%x: tensor<?xf32>) {
  // expected-error @below {{axes must be in [0, 1)}}
  nn.resizable %x axes = [1] : tensor<?xf32>
  return
}
