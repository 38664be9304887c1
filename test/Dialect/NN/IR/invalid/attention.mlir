// Invalid attention.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @f(%q: tensor<1x3x5x8xf32>, %k: tensor<1x2x5x8xf32>) {
  // expected-error @below {{the query's heads must be a multiple of 2}}
  %y = nn.attention %q, %k, %k scale = 1.0
      : (tensor<1x3x5x8xf32>, tensor<1x2x5x8xf32>, tensor<1x2x5x8xf32>) -> tensor<1x3x5x8xf32>
  return
}

// -----

func.func @f(%q: tensor<1x3x5x8xf32>, %m: tensor<5x4xi1>) {
  // expected-error @below {{extent 1 of the mask must be 5}}
  %y = nn.attention %q, %q, %q mask = %m scale = 1.0
      : (tensor<1x3x5x8xf32>, tensor<1x3x5x8xf32>, tensor<1x3x5x8xf32>, tensor<5x4xi1>) -> tensor<1x3x5x8xf32>
  return
}

// -----

func.func @f(%q: tensor<1x3x5x8xf32>) {
  // expected-error @below {{soft_cap must be positive}}
  %y = nn.attention %q, %q, %q scale = 1.0 soft_cap = 0.0
      : (tensor<1x3x5x8xf32>, tensor<1x3x5x8xf32>, tensor<1x3x5x8xf32>) -> tensor<1x3x5x8xf32>
  return
}

// -----

func.func @f(%q: tensor<1x3x5x8xf32>) {
  // expected-error @below {{the initial state}}
  %y, %s = nn.linear_attention %q, %q, %q initial = %q scale = 1.0
      : (tensor<1x3x5x8xf32>, tensor<1x3x5x8xf32>, tensor<1x3x5x8xf32>, tensor<1x3x5x8xf32>)
      -> (tensor<1x3x5x8xf32>, tensor<1x5x8x8xf32>)
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error @below {{the input's last extent must be a multiple of 2}}
  %y = nn.rotary %x, %x, %x : (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<3xf32>) {
  // expected-error @below {{axis}}
  %y = nn.rms_norm %x axis = 1 epsilon = 1.0 : tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<4x3xf32>, %p: tensor<1x2xf32>, %n: index) {
  // expected-error @below {{the part}}
  %y = nn.overwrite %x, %p axis = 0 offset = %n
      : (tensor<4x3xf32>, tensor<1x2xf32>, index) -> tensor<4x3xf32>
  return
}
