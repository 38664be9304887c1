// RUN: nn-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{needs 'leading_rank' sizes and three more}}
%0 = nnk.packed [dense<1.0> : tensor<2x3xf32>] {element = f32, leading_rank = 1, panel = 2,
    sizes = array<i64: 1, 3, 2>, strides = [array<i64: 0, 0, 1, 3>]} : !nnk.buffer

// -----

// expected-error @below {{needs a panel from 1 to 256, and a group of 1, 2, 4 or 8}}
%0 = nnk.packed [dense<1.0> : tensor<2x3xf32>] {element = f32, group = 3, leading_rank = 0,
    panel = 2, sizes = array<i64: 1, 3, 2>, strides = [array<i64: 0, 0, 1, 3>]} : !nnk.buffer

// -----

// expected-error @below {{cannot read the elements of a source}}
%0 = nnk.packed [dense_resource<__elided__> : tensor<2x3xf32>] {element = f32, leading_rank = 0,
    panel = 2, sizes = array<i64: 1, 3, 2>, strides = [array<i64: 0, 0, 1, 3>]} : !nnk.buffer

// -----

// expected-error @below {{has sources or attributes that give no packed 'i8'}}
%0 = nnk.packed [dense<1.0> : tensor<2x3xf32>] {element = i8, leading_rank = 0, panel = 2,
    sizes = array<i64: 1, 3, 2>, strides = [array<i64: 0, 0, 1, 3>]} : !nnk.buffer

// -----

// expected-error @below {{has sources or attributes that give no packed 'f32'}}
%0 = nnk.packed [dense<1.0> : tensor<3x3x3xf32>] {element = f32, leading_rank = 0, panel = 8,
    sizes = array<i64: 1, 1, 3, 3, 3, 1>, strides = [array<i64: 0, 0, 0, 9, 3, 1, 0>],
    winograd = [#nnk.winograd<outputs = 4, taps = 3>, #nnk.winograd<outputs = 4, taps = 3>,
                #nnk.winograd<outputs = 4, taps = 3>]} : !nnk.buffer

// -----

// expected-error @below {{needs, for each source, a start and strides that stay within it}}
%0 = nnk.packed [dense<1.0> : tensor<2x3xf32>] {element = f32, leading_rank = 0, panel = 2,
    sizes = array<i64: 1, 3, 2>, strides = [array<i64: 1, 0, 1, 3>]} : !nnk.buffer

// -----

// expected-error @below {{gives the elements of 'tensor<2x2x1x2x1xf32>'}}
%0 = nnk.packed [dense<1.0> : tensor<2x3xf32>] {element = f32, leading_rank = 0, panel = 2,
    sizes = array<i64: 1, 3, 2>, strides = [array<i64: 0, 0, 1, 3>]} : tensor<6xf32>
