// Invalid recurrent layers.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @rnn(%x: tensor<5x2x3xf32>, %w: tensor<1x4x3xf32>, %r: tensor<1x4x4xf32>) {
  // expected-error @below {{order must be TNC or NTC, got CNT}}
  %y:2 = nn.rnn %x, %w, %r order = CNT
      : (tensor<5x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @rnn(%x: tensor<5x2x3xf32>, %w: tensor<1x4x3xf32>, %r: tensor<1x4x4xf32>) {
  // expected-error @below {{clip must be positive, got 0.0}}
  %y:2 = nn.rnn %x, %w, %r order = TNC clip = 0.0
      : (tensor<5x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @rnn(%x: tensor<5x2x3xf32>, %w: tensor<1x4x3xf32>, %r: tensor<1x4x4xf32>) {
  // expected-error @below {{expected 1 activations, got 2}}
  %y:2 = nn.rnn %x, %w, %r order = TNC activations = [tanh, relu]
      : (tensor<5x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @rnn(%x: tensor<5x2x3xf32>, %w: tensor<1x4x3xf32>, %r: tensor<1x4x4xf32>) {
  // expected-error @below {{unknown activation 'swish'}}
  %y:2 = nn.rnn %x, %w, %r order = TNC activations = [swish]
      : (tensor<5x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @rnn(%x: tensor<5x2x3xf32>, %w: tensor<1x4x3xf32>, %r: tensor<1x4x4xf32>) {
  // expected-error @below {{'elu' takes 1 parameters, got 0}}
  %y:2 = nn.rnn %x, %w, %r order = TNC activations = [elu]
      : (tensor<5x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @rnn(%x: tensor<5x2x3xf32>, %w: tensor<1x4x3xf32>, %r: tensor<1x4x4xf32>) {
  // expected-error @below {{extent 0 of recurrent_weights must be 2, got 1}}
  %y:2 = nn.rnn %x, %w, %r order = TNC direction = bidirectional
      : (tensor<5x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @rnn(%x: tensor<5x2x3xf32>, %w: tensor<1x4x3xf32>, %r: tensor<1x4x4xf32>, %l: tensor<2xi32>, %m: tensor<2x5xi1>) {
  // expected-error @below {{takes lengths or a mask, got both}}
  %y:2 = nn.rnn %x, %w, %r lengths = %l mask = %m order = TNC
      : (tensor<5x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>, tensor<2xi32>, tensor<2x5xi1>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @rnn(%x: tensor<5x2x3xf32>, %w: tensor<1x4x3xf32>, %r: tensor<1x4x4xf32>, %m: tensor<5x2xi1>) {
  // expected-error @below {{extent 0 of mask must be 2, got 5}}
  %y:2 = nn.rnn %x, %w, %r mask = %m order = TNC
      : (tensor<5x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>, tensor<5x2xi1>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @rnn(%x: tensor<5x2x3xf32>, %w: tensor<1x4x3xf32>, %r: tensor<1x4x4xf32>, %s: tensor<1x4xf32>) {
  // expected-error @below {{weight_scales and recurrent_scales go together, got only the first}}
  %y:2 = nn.rnn %x, %w, %r weight_scales = %s order = TNC
      : (tensor<5x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>, tensor<1x4xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @gru(%x: tensor<5x2x3xf32>, %w: tensor<1x4x3xf32>, %r: tensor<1x4x4xf32>) {
  // expected-error @below {{extent 1 of recurrent_weights must be 12, got 4}}
  %y:2 = nn.gru %x, %w, %r order = TNC
      : (tensor<5x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @gru(%x: tensor<5x2x3xf32>, %w: tensor<1x12x3xf32>, %r: tensor<1x12x4xf32>, %b: tensor<1x12xf32>) {
  // expected-error @below {{extent 1 of recurrent_bias must be 4, got 12}}
  %y:2 = nn.gru %x, %w, %r recurrent_bias = %b order = TNC
      : (tensor<5x2x3xf32>, tensor<1x12x3xf32>, tensor<1x12x4xf32>, tensor<1x12xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @lstm(%x: tensor<5x2x3xf32>, %w: tensor<1x16x3xf32>, %r: tensor<1x16x4xf32>, %c: tensor<1x2x4xf32>) {
  // expected-error @below {{extent 1 of initial_c must be 5, got 2}}
  %y:3 = nn.lstm %x, %w, %r initial_c = %c order = NTC
      : (tensor<5x2x3xf32>, tensor<1x16x3xf32>, tensor<1x16x4xf32>, tensor<1x2x4xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @lstm(%x: tensor<5x2x3xf32>, %w: tensor<1x16x3xf32>, %r: tensor<1x16x4xf32>, %p: tensor<1x16xf32>) {
  // expected-error @below {{extent 1 of peephole must be 12, got 16}}
  %y:3 = nn.lstm %x, %w, %r peephole = %p order = TNC
      : (tensor<5x2x3xf32>, tensor<1x16x3xf32>, tensor<1x16x4xf32>, tensor<1x16xf32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @quantized_lstm(%x: tensor<5x2x3xi8>, %w: tensor<1x16x3xi8>, %r: tensor<1x16x4xi8>, %s: tensor<16xf32>, %a: tensor<1xf32>, %b: tensor<f32>, %c: tensor<f32>, %d: tensor<f32>) {
  // expected-error @below {{input_scale must have rank 0, got tensor<1xf32>}}
  %y:3 = nn.quantized_lstm %x, %w, %r scales = %s input_scale = %a input_shift = %b
      hidden_scale = %c hidden_shift = %d order = TNC
      : (tensor<5x2x3xi8>, tensor<1x16x3xi8>, tensor<1x16x4xi8>, tensor<16xf32>, tensor<1xf32>, tensor<f32>, tensor<f32>, tensor<f32>) -> (tensor<5x2x4xf32>, tensor<1x2x4xf32>, tensor<1x2x4xf32>)
  return
}

// -----

func.func @quantize_lstm_weights(%w: tensor<1x16x3xf32>, %r: tensor<1x8x2xf32>) {
  // expected-error @below {{extent 1 of operand 1 must be 16, got 8}}
  %y:3 = nn.quantize_lstm_weights %w, %r
      : (tensor<1x16x3xf32>, tensor<1x8x2xf32>) -> (tensor<16xf32>, tensor<1x16x3xi8>, tensor<1x8x2xi8>)
  return
}
