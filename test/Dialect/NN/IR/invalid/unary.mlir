// Invalid elementwise math.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @floor(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.floor %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @ceil(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.ceil %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @round(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.round %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @exp(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.exp %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @log(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.log %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @sqrt(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.sqrt %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @rsqrt(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.rsqrt %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @erf(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.erf %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @sin(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.sin %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @cos(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.cos %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @tan(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.tan %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @asin(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.asin %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @acos(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.acos %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @atan(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.atan %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @sinh(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.sinh %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @cosh(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.cosh %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @tanh(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.tanh %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @asinh(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.asinh %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @acosh(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.acosh %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @atanh(%x: tensor<2xi32>) {
  // expected-error @below {{must be ranked tensor of floats, but got 'tensor<2xi32>'}}
  %y = nn.atanh %x : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @abs(%x: tensor<2xf32>) {
  // expected-error @below {{result 0 must be 'tensor<2xf32>', got 'tensor<3xf32>'}}
  %y = nn.abs %x : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @neg(%x: tensor<2xf32>) {
  // expected-error @below {{result 0 must be 'tensor<2xf32>', got 'tensor<2xf16>'}}
  %y = nn.neg %x : (tensor<2xf32>) -> tensor<2xf16>
  return
}

// -----

func.func @sign(%x: tensor<*xf32>) {
  // expected-error @below {{does not take 'tensor<*xf32>'; give it a rank}}
  %y = nn.sign %x : (tensor<*xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @not(%x: tensor<2xf32>) {
  // expected-error @below {{must be ranked tensor of integers or i1, but got 'tensor<2xf32>'}}
  %y = nn.not %x : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @cast(%x: tensor<2xui8>) {
  // expected-error @below {{does not take 'tensor<2xui8>'; write i8, with the flag `unsigned` or `from_unsigned`}}
  %y = nn.cast %x : (tensor<2xui8>) -> tensor<2xf32>
  return
}

// -----

func.func @cast(%x: tensor<2xf32>) {
  // expected-error @below {{from_unsigned needs integers, got f32}}
  %y = nn.cast %x from_unsigned : (tensor<2xf32>) -> tensor<2xi8>
  return
}

// -----

func.func @cast(%x: tensor<2xi8>) {
  // expected-error @below {{to_unsigned needs integers, got f32}}
  %y = nn.cast %x to_unsigned : (tensor<2xi8>) -> tensor<2xf32>
  return
}
