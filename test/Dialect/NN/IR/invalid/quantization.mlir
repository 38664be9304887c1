// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @wide(%x: tensor<4xf32>, %s: tensor<f32>, %z: tensor<i32>) {
  // expected-error @below {{the zero point must be i8 or i16, got i32}}
  %q = nn.quantize %x, %s, %z : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> tensor<4xi32>
  return
}

// -----

func.func @zero_point(%q: tensor<4xi8>, %s: tensor<f32>, %z: tensor<i16>) {
  // expected-error @below {{the zero point}}
  %y = nn.dequantize %q, %s, %z : (tensor<4xi8>, tensor<f32>, tensor<i16>) -> tensor<4xf32>
  return
}

// -----

func.func @blocks(%q: tensor<70xi8>, %s: tensor<2xf32>, %z: tensor<2xi8>) {
  // expected-error @below {{of the scale must be 3}}
  %y = nn.dequantize_blocks %q, %s, %z axis = 0 block = 32 : (tensor<70xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<70xf32>
  return
}

// -----

func.func @no_block(%q: tensor<70xi8>, %s: tensor<2xf32>, %z: tensor<2xi8>) {
  // expected-error @below {{block must be in [1, 2^40), got 0}}
  %y = nn.dequantize_blocks %q, %s, %z axis = 0 block = 0 : (tensor<70xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<70xf32>
  return
}
