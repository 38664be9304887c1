// Invalid contractions and transforms.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{has only 3 loops}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 2, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> (k, n)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{needs linear maps from 3 loops}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m floordiv 2, k)>, rhs_map = affine_map<(m, n, k) -> (k, n)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{has maps that do not fit}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (k)>, rhs_map = affine_map<(m, n, k) -> (k, n)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{indexes its right operand by a row loop}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> (m + k, n)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xi8>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{cannot sum products of}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xi8> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> (k, n)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{must be packed, unless}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> (n, k)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{is depthwise, so it needs}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m, n)>, rhs_map = affine_map<(m, n, k) -> (k, n)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<2x8x1x8x1xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{needs packed weights that end in 1 sums by a panel of 16}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<2x8x1x8x1xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> ()>, panel = 16} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<1x2x1x16x4xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{in groups of 4 along this depth}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<1x2x1x16x4xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> ()>, panel = 16} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{has 0 tail maps for 1 tail operands}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> (k, n)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{cannot index}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m)>],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> (k, n)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{needs tail maps from 2 loops}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n, k) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> (k, n)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf64>, %n: index) {
  // expected-error @below {{has a tail on}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf64>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> (k, n)>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf64>
  return
}

// -----

func.func @f(%a: tensor<4x8xf32>, %b: tensor<8x16xf32>, %c: tensor<4x16xf32>, %n: index) {
  // expected-error @below {{cannot take the schedule #nnk.pixel_run<pixels = 2>}}
  %0 = nnk.contract[%n, %n, %n] %a, %b : tensor<4x8xf32>, tensor<8x16xf32> outs(%c : tensor<4x16xf32>)
      attributes {batch_rank = 0, row_rank = 1, tail_maps = [affine_map<(m, n) -> (m, n)>],
        lhs_map = affine_map<(m, n, k) -> (m, k)>, rhs_map = affine_map<(m, n, k) -> (k, n)>,
        nnk.schedule = #nnk.pixel_run<pixels = 2>} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  } -> tensor<4x16xf32>
  return
}

// -----

// expected-error @below {{taps}}
#points = #nnk.winograd<outputs = 6, taps = 4>

// -----

func.func @f(%x: memref<1x4x4x8xi16>, %y: memref<1x1x1x25x8xi16>) {
  // expected-error @below {{can transform integers only for 3x3 taps, in tiles of 2 or 4}}
  nnk.winograd_input %x : memref<1x4x4x8xi16> outs(%y : memref<1x1x1x25x8xi16>)
      {axes = [#nnk.winograd<outputs = 3, taps = 3>, #nnk.winograd<outputs = 3, taps = 3>]}
  return
}

// -----

func.func @f(%x: memref<1x4x4x7xf32>, %y: memref<1x1x1x16x8xf32>) {
  // expected-error @below {{needs an image with the type and channels of}}
  nnk.winograd_input %x : memref<1x4x4x7xf32> outs(%y : memref<1x1x1x16x8xf32>)
      {axes = [#nnk.winograd<outputs = 2, taps = 3>, #nnk.winograd<outputs = 2, taps = 3>]}
  return
}

// -----

func.func @f(%x: memref<1x1x1x16x8xf32>, %y: memref<1x4x4x8xf32>, %n: index) {
  // expected-error @below {{needs 36 f32 or i32 points for each tile}}
  nnk.winograd_output[%n, %n, %n, %n] %x : memref<1x1x1x16x8xf32> outs(%y : memref<1x4x4x8xf32>)
      attributes {axes = [#nnk.winograd<outputs = 4, taps = 3>, #nnk.winograd<outputs = 4, taps = 3>],
                  tail_maps = [affine_map<(n, h, w, c) -> (n, h, w, c)>]} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  }
  return
}

// -----

func.func @f(%w: memref<3x3x64xi8>, %y: memref<36x64xf32>) {
  // expected-error @below {{cannot transform}}
  nnk.winograd_weights %w : memref<3x3x64xi8> outs(%y : memref<36x64xf32>)
      {axes = [#nnk.winograd<outputs = 4, taps = 3>, #nnk.winograd<outputs = 4, taps = 3>]}
  return
}

// -----

func.func @f(%x: memref<32xf32>, %w: memref<1x1x40xi32>, %y: memref<8xf32>) {
  %one = arith.constant 1 : index
  %n = arith.constant 8 : index
  %k = arith.constant 32 : index
  // expected-error @below {{cannot read 'memref<1x1x40xi32>' as}}
  nnk.contract[%n, %one, %k] %x, %w : memref<32xf32>, memref<1x1x40xi32> outs(%y : memref<8xf32>)
      attributes {batch_rank = 0, row_rank = 0, panel = 8,
                  blocks = #nnk.blocks<bits = 4, group = 4, scale = f16, zero_point = 8>,
                  lhs_map = affine_map<(n, b, k) -> (b * 32 + k)>, rhs_map = affine_map<(n, b, k) -> ()>,
                  tail_maps = [affine_map<(n) -> (n)>]} {
  ^bb0(%sum: f32):
    nnk.yield %sum : f32
  }
  return
}

// -----

func.func @f(%q: tensor<1x?x2x8xf32>, %n: index) {
  // expected-error @below {{needs static heads and features}}
  %0 = nnk.attend[%n] %q, %q, %q : tensor<1x?x2x8xf32>, tensor<1x?x2x8xf32>, tensor<1x?x2x8xf32>
      outs(%q : tensor<1x?x2x8xf32>) {scale = 1.0, soft_cap = 0.0, fill = 0.0} -> tensor<1x?x2x8xf32>
  return
}
