// Clip applies before tanh and before sigmoid.
// RUN: %compare_with_numpy %s

// NUMPY: expected = []
// NUMPY: for f in [np.tanh, lambda z: 1 / (1 + np.exp(-z))]:
// NUMPY:     steps = [np.zeros((2, 5))]
// NUMPY:     for row in x:
// NUMPY:         steps.append(f(np.clip(row @ w[0].T + steps[-1] @ r[0].T, -0.5, 0.5)))
// NUMPY:     expected.append(steps[1:])

!x = tensor<?x2x4xf32>
!w = tensor<1x5x4xf32>
!r = tensor<1x5x5xf32>
!y = tensor<?x2x5xf32>

func.func @main(%x: tensor<?x2x4xf32>, %w: tensor<1x5x4xf32>, %r: tensor<1x5x5xf32>) -> (!y, !y) {
  %a:2 = nn.rnn %x, %w, %r order = TNC clip = 0.5 : (!x, !w, !r) -> (!y, tensor<1x2x5xf32>)
  %b:2 = nn.rnn %x, %w, %r order = TNC clip = 0.5 activations = [sigmoid]
      : (!x, !w, !r) -> (!y, tensor<1x2x5xf32>)
  return %a#0, %b#0 : !y, !y
}
