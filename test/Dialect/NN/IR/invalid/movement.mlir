// Invalid data movement.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @transpose(%x: tensor<2x3xf32>) {
  // expected-error @below {{permutation must have 2 entries, got [0]}}
  %y = nn.transpose %x permutation = [0] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @transpose(%x: tensor<2x3xf32>) {
  // expected-error @below {{permutation must not repeat an axis, got [1, 1]}}
  %y = nn.transpose %x permutation = [1, 1] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @transpose(%x: tensor<2x3xf32>) {
  // expected-error @below {{permutation must be in [0, 2), got -1}}
  %y = nn.transpose %x permutation = [-1, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @reinterpret(%x: tensor<2x3xf32>) {
  // expected-error @below {{result_order NTC does not match the rank of tensor<2x3xf32>}}
  %y = nn.reinterpret %x order = NC result_order = NTC : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @reshape(%x: tensor<2x3xf32>) {
  // expected-error @below {{the product of shape must be 6, got 7}}
  %y = nn.reshape %x shape = [7] : (tensor<2x3xf32>) -> tensor<7xf32>
  return
}

// -----

func.func @reshape(%x: tensor<2x3xf32>) {
  // expected-error @below {{shape may have one -1, got [-1, -1]}}
  %y = nn.reshape %x shape = [-1, -1] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @reshape(%x: tensor<2x3xf32>) {
  // expected-error @below {{the number of elements must be a multiple of 4, got 6}}
  %y = nn.reshape %x shape = [4, -1] : (tensor<2x3xf32>) -> tensor<4x?xf32>
  return
}

// -----

func.func @reshape(%x: tensor<0x3xf32>) {
  // expected-error @below {{the product of the extents beside -1 must be at least 1, got 0}}
  %y = nn.reshape %x shape = [0, -1] : (tensor<0x3xf32>) -> tensor<0x?xf32>
  return
}

// -----

func.func @reshape(%x: tensor<2x3xf32>) {
  // expected-error @below {{entry 0 of shape must be at least 0, got -2}}
  %y = nn.reshape %x shape = [-2, -3] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @broadcast(%x: tensor<2x3xf32>) {
  // expected-error @below {{shape [3] has fewer axes than tensor<2x3xf32>}}
  %y = nn.broadcast %x shape = [3] : (tensor<2x3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @broadcast(%x: tensor<2x3xf32>) {
  // expected-error @below {{extent 0 of the input must be 1 or 4, got 2}}
  %y = nn.broadcast %x shape = [4, 3] : (tensor<2x3xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @tile(%x: tensor<2x3xf32>) {
  // expected-error @below {{repeats must have 2 entries, got [2]}}
  %y = nn.tile %x repeats = [2] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @tile(%x: tensor<2x3xf32>) {
  // expected-error @below {{the result is too large: [8589934592, 12884901888]}}
  %y = nn.tile %x repeats = [4294967296, 4294967296] : (tensor<2x3xf32>) -> tensor<?x?xf32>
  return
}

// -----

func.func @slice(%x: tensor<2x3xf32>) {
  // expected-error @below {{steps must be static and not 0, got [0]}}
  %y = nn.slice %x axes = [1] starts = [0] ends = [2] steps = [0]
      : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @slice(%x: tensor<2x3xf32>) {
  // expected-error @below {{starts must have 1 entries, got [0, 0]}}
  %y = nn.slice %x axes = [1] starts = [0, 0] ends = [2] steps = [1]
      : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @pad(%x: tensor<2x3xf32>) {
  // expected-error @below {{extent 1 of the result must be at least 0, got -1}}
  %y = nn.pad %x low = [0, -2] high = [0, -2] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @pad(%x: tensor<0xf32>) {
  // expected-error @below {{extent 0 of the input must be at least 1, got 0}}
  %y = nn.pad %x low = [1] high = [0] mode = edge : (tensor<0xf32>) -> tensor<1xf32>
  return
}

// -----

func.func @pad(%x: tensor<1xf32>, %v: tensor<f32>) {
  // expected-error @below {{a value needs mode constant, got wrap}}
  %y = nn.pad %x value = %v low = [1] high = [0] mode = wrap
      : (tensor<1xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @concat(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @below {{extent 1 of input 1 must be 3, got 4}}
  %y = nn.concat %a, %b axis = 0 : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @concat(%a: tensor<2x3xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{input 1 must have rank 2, got tensor<2xf32>}}
  %y = nn.concat %a, %b axis = 0 : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @split(%x: tensor<2x3xf32>) {
  // expected-error @below {{the sum of sizes must be 3, got 2}}
  %y:2 = nn.split %x axis = 1 sizes = [1, 1]
      : (tensor<2x3xf32>) -> (tensor<2x1xf32>, tensor<2x1xf32>)
  return
}

// -----

func.func @split(%x: tensor<2x3xf32>) {
  // expected-error @below {{expected 2 results, got 1}}
  %y = nn.split %x axis = 1 sizes = [1, 2] : (tensor<2x3xf32>) -> tensor<2x1xf32>
  return
}

// -----

func.func @space2depth(%x: tensor<1x4x5x3xf32>) {
  // expected-error @below {{the input's W must be a multiple of 2, got 5}}
  %y = nn.space2depth %x order = NHWC block = 2 : (tensor<1x4x5x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @space2depth(%x: tensor<1x4x4x3xf32>) {
  // expected-error @below {{order must be a permutation of NHWC, got NTWC}}
  %y = nn.space2depth %x order = NTWC block = 2 : (tensor<1x4x4x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @depth2space(%x: tensor<1x4x5x6xf32>) {
  // expected-error @below {{the input's C must be a multiple of 4, got 6}}
  %y = nn.depth2space %x order = NHWC block = 2 : (tensor<1x4x5x6xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @depth2space(%x: tensor<1x4x5x6xf32>) {
  // expected-error @below {{block must be at least 1, got 0}}
  %y = nn.depth2space %x order = NHWC block = 0 : (tensor<1x4x5x6xf32>) -> tensor<2x3xf32>
  return
}
