// Invalid broadcasting ops.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @add(%a: tensor<2x3xi32>, %b: tensor<2xi32>) {
  // expected-error @below {{extent 0 of operand 1 must be 3, got 2}}
  %y = nn.add %a, %b : (tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  return
}

// -----

func.func @sub(%a: tensor<2x3xi32>, %b: tensor<2xi32>) {
  // expected-error @below {{extent 0 of operand 1 must be 3, got 2}}
  %y = nn.sub %a, %b : (tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  return
}

// -----

func.func @mul(%a: tensor<2x3xi32>, %b: tensor<2xi32>) {
  // expected-error @below {{extent 0 of operand 1 must be 3, got 2}}
  %y = nn.mul %a, %b : (tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  return
}

// -----

func.func @div(%a: tensor<2x3xi32>, %b: tensor<2xi32>) {
  // expected-error @below {{extent 0 of operand 1 must be 3, got 2}}
  %y = nn.div %a, %b : (tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  return
}

// -----

func.func @pow(%a: tensor<2x3xi32>, %b: tensor<2xi32>) {
  // expected-error @below {{extent 0 of operand 1 must be 3, got 2}}
  %y = nn.pow %a, %b : (tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  return
}

// -----

func.func @rem(%a: tensor<2x3xi32>, %b: tensor<2xi32>) {
  // expected-error @below {{extent 0 of operand 1 must be 3, got 2}}
  %y = nn.rem %a, %b : (tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  return
}

// -----

func.func @mod(%a: tensor<2x3xi32>, %b: tensor<2xi32>) {
  // expected-error @below {{extent 0 of operand 1 must be 3, got 2}}
  %y = nn.mod %a, %b : (tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  return
}

// -----

func.func @maximum(%a: tensor<2x3xi32>, %b: tensor<2xi32>) {
  // expected-error @below {{extent 0 of operand 1 must be 3, got 2}}
  %y = nn.maximum %a, %b : (tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  return
}

// -----

func.func @minimum(%a: tensor<2x3xi32>, %b: tensor<2xi32>) {
  // expected-error @below {{extent 0 of operand 1 must be 3, got 2}}
  %y = nn.minimum %a, %b : (tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  return
}

// -----

func.func @add(%a: tensor<2xf32>, %b: tensor<2xf16>) {
  // expected-error @below {{operands must have the same element type, got f32 and f16}}
  %y = nn.add %a, %b : (tensor<2xf32>, tensor<2xf16>) -> tensor<2xf32>
  return
}

// -----

func.func @and(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{but got 'tensor<2xf32>'}}
  %y = nn.and %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @or(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{but got 'tensor<2xf32>'}}
  %y = nn.or %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @xor(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{but got 'tensor<2xf32>'}}
  %y = nn.xor %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @shift_left(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{but got 'tensor<2xf32>'}}
  %y = nn.shift_left %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @shift_right(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{but got 'tensor<2xf32>'}}
  %y = nn.shift_right %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @equal(%a: tensor<2xf32>, %b: tensor<f32>) {
  // expected-error @below {{result 0 must be 'tensor<2xi1>', got 'tensor<2xf32>'}}
  %y = nn.equal %a, %b : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @not_equal(%a: tensor<2xf32>, %b: tensor<f32>) {
  // expected-error @below {{result 0 must be 'tensor<2xi1>', got 'tensor<2xf32>'}}
  %y = nn.not_equal %a, %b : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @greater(%a: tensor<2xf32>, %b: tensor<f32>) {
  // expected-error @below {{result 0 must be 'tensor<2xi1>', got 'tensor<2xf32>'}}
  %y = nn.greater %a, %b : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @greater_equal(%a: tensor<2xf32>, %b: tensor<f32>) {
  // expected-error @below {{result 0 must be 'tensor<2xi1>', got 'tensor<2xf32>'}}
  %y = nn.greater_equal %a, %b : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @less(%a: tensor<2xf32>, %b: tensor<f32>) {
  // expected-error @below {{result 0 must be 'tensor<2xi1>', got 'tensor<2xf32>'}}
  %y = nn.less %a, %b : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @less_equal(%a: tensor<2xf32>, %b: tensor<f32>) {
  // expected-error @below {{result 0 must be 'tensor<2xi1>', got 'tensor<2xf32>'}}
  %y = nn.less_equal %a, %b : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @div(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{unsigned needs integers, got 'f32'}}
  %y = nn.div %a, %b unsigned : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @add(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{has no attribute "axis"}}
  %y = nn.add %a, %b {axis = 0} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @select(%c: tensor<2xi1>, %a: tensor<2xf32>, %b: tensor<2xi32>) {
  // expected-error @below {{operands must have the same element type, got f32 and i32}}
  %y = nn.select %c, %a, %b : (tensor<2xi1>, tensor<2xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}
