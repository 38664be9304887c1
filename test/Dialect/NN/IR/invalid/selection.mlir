// Invalid selections.
// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @compact(%m: tensor<2x3xi1>) {
  // expected-error @below {{the mask must have rank 1}}
  %p, %n = nn.compact %m : (tensor<2x3xi1>) -> (tensor<6xi64>, tensor<i64>)
  return
}

// -----

func.func @partial_sort(%x: tensor<3xf32>, %k: index) {
  // expected-error @below {{axis must be in [0, 1)}}
  %v, %i = nn.partial_sort %x axis = 1 k = %k : (tensor<3xf32>) -> (tensor<?xf32>, tensor<?xi64>)
  return
}

// -----

func.func @suppress(%b: tensor<1x5x4xf32>, %s: tensor<1x2x6xf32>, %o: tensor<f32>, %n: index) {
  // expected-error @below {{extent 1 of boxes must be 6}}
  %y = nn.suppress %b, %s, %o limit = %n
      : (tensor<1x5x4xf32>, tensor<1x2x6xf32>, tensor<f32>, index) -> tensor<1x2x?xi64>
  return
}
