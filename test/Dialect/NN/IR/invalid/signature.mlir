// Invalid attributes on a function's arguments and results.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{'nn.name' must be a string, got 1 : i64 on 'tensor<2xf32>'}}
func.func private @name(tensor<2xf32> {nn.name = 1})

// -----

// expected-error @below {{'nn.unsigned' must be a unit attribute on integers, got unit on 'tensor<2xf32>'}}
func.func private @unsigned() -> (tensor<2xf32> {nn.unsigned})

// -----

// expected-error @below {{'nn.dim_names' must be an array with a string per axis, got ["batch"] on 'tensor<?x2xf32>'}}
func.func private @dim_names(tensor<?x2xf32> {nn.dim_names = ["batch"]})

// -----

// expected-error @below {{'nn.state' must be an integer that is not negative, got -1 : i64}}
func.func private @state(tensor<2xf32> {nn.state = -1})

// -----

// expected-error @below {{unknown attribute 'nn.nmae' on an argument or result}}
func.func private @misspelled(tensor<2xf32> {nn.nmae = "x"})

// -----

// expected-error @below {{'nn.unsigned' belongs on a function's argument or result}}
func.func private @misplaced() attributes {nn.unsigned}

// -----

// expected-error @below {{'nn.seed' must be a unit attribute on tensor<i64>}}
func.func @seed(%x: tensor<2xi64> {nn.seed}) {
  return
}
