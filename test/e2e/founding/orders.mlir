// A transpose, a maximum over C, and activations from NHWC to NCHW.
// RUN: %compare_with_numpy %s

// NUMPY: t = np.einsum("nhwc->nchw", x)
// NUMPY: expected = [t, x.max(3), t / (1 + abs(t)), t * (t > 0.25)]

!nhwc = tensor<2x3x4x5xf32>
!nchw = tensor<2x5x3x4xf32>

func.func @main(%x: tensor<2x3x4x5xf32>) -> (!nchw, tensor<2x3x4xf32>, !nchw, !nchw) {
  %t = nn.transpose %x permutation = [0, 3, 1, 2] : (!nhwc) -> !nchw
  %max = nn.max %x axes = [3] : (!nhwc) -> tensor<2x3x4xf32>
  %0 = nn.softsign %x : !nhwc
  %softsign = nn.transpose %0 permutation = [0, 3, 1, 2] : (!nhwc) -> !nchw
  %threshold = nn.threshold_relu %t threshold = 0.25 : !nchw
  return %t, %max, %softsign, %threshold : !nchw, tensor<2x3x4xf32>, !nchw, !nchw
}
