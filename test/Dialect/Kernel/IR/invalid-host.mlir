// Invalid host programs.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{must be named @nn_model_run unless it is a part}}
nnk.host run @main {
  nnk.return
}

// -----

nnk.host run @nn_model_run {
  // expected-error @below {{must go from an entry point to a part of its kind}}
  nnk.call @other
  nnk.return
}
nnk.host shapes @other part {
  nnk.return
}

// -----

nnk.host run @nn_model_run {
  %n = arith.constant 0 : index
  // expected-error @below {{finds no kernel @k that takes its arguments}}
  nnk.dispatch @k() flops %n
  nnk.return
}
nnk.func @k(%n: index) {
  nnk.return
}

// -----

nnk.host shapes @nn_model_shapes {
  %n = arith.constant 0 : index
  // expected-error @below {{must be in an 'nnk.host run'}}
  nnk.dispatch @k() flops %n
  nnk.return
}

// -----

nnk.host shapes @nn_model_shapes {
  // expected-error @below {{must be in an 'nnk.host run', unless}}
  %0 = nnk.base input
  nnk.return
}

// -----

module attributes {nn.inputs = [{name = "x", type = tensor<?xf32>}],
                   nn.outputs = [{name = "y", type = tensor<?xf32>}]} {
  nnk.host run @nn_model_run {
    // expected-error @below {{has the position 1 among 1}}
    %0 = nnk.base output 1
    nnk.return
  }
}

// -----

module attributes {nn.inputs = [{name = "x", type = tensor<?xf32>}],
                   nn.outputs = [{name = "y", type = tensor<?xf32>}]} {
  nnk.host run @nn_model_run {
    // expected-error @below {{has the position 1 among 1}}
    %0 = nnk.input_dim 1
    nnk.return
  }
}

// -----

nnk.func @k() {
  // expected-error @below {{must be in an nnk.host}}
  %0 = nnk.input_dim 0
  nnk.return
}

// -----

module attributes {nn.inputs = [{name = "x", type = tensor<?xf32>}],
                   nn.outputs = [{name = "y", type = tensor<?xf32>}]} {
  nnk.host run @nn_model_run {
    // expected-error @below {{reports 0 extents, and the outputs have 1}}
    nnk.shapes[]
    nnk.return
  }
}

// -----

nnk.func @k() {
  // expected-error @below {{must be at the top of an nnk.host}}
  nnk.shapes[]
  nnk.return
}

// -----

nnk.host run @nn_model_run {
  // expected-error @below {{whose value is positive}}
  %0 = nnk.alloc[] x 0
  nnk.return
}

// -----

nnk.func @k() {
  // expected-error @below {{expects parent op 'nnk.host'}}
  %0 = nnk.constant dense<1> : tensor<2xi8>
  nnk.return
}

// -----

// expected-error @below {{needs a vector of bytes}}
nnk.weights dense<1.0> : tensor<2xf32>

// -----

// expected-error @below {{must be the only one in its module}}
nnk.weights dense<1> : tensor<2xi8>
nnk.weights dense<2> : tensor<2xi8>

// -----

nnk.func @k(%n: index) {
  // expected-error @below {{operand #0 must be}}
  %0 = "nnk.offset"(%n, %n) : (index, index) -> !nnk.buffer
  nnk.return
}

// -----

nnk.func @k(%buffer: !nnk.buffer) {
  // expected-error @below {{from 0 sizes}}
  %0 = nnk.view %buffer[] : memref<?x4xf32>
  nnk.return
}

// -----

nnk.host shapes @nn_model_shapes {
  %n = nnk.input_dim 0
  // expected-error @below {{must be in an 'nnk.host run', and in no kernel}}
  %0 = nnk.reserve 0, %n
  nnk.return
}

// -----

nnk.host shapes @nn_model_shapes {
  // expected-error @below {{must be in an 'nnk.host run', and in no kernel}}
  nnk.release 0
  nnk.return
}

// -----

nnk.host shapes @nn_model_shapes {
  // expected-error @below {{must be in an 'nnk.host run', and in no kernel}}
  %0 = nnk.seed
  nnk.return
}

// -----

module attributes {nn.outputs = [{name = "y", type = tensor<?xf32>}]} {
  nnk.host run @nn_model_run {
    // expected-error @below {{finds no output 0 of rank 0}}
    nnk.report 0 []
    nnk.return
  }
}

// -----

func.func @f(%n: index) {
  // expected-error @below {{operand #0 must be}}
  %0 = "nnk.differ"(%n, %n) : (index, index) -> i1
  return
}
