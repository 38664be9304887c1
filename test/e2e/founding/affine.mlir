// Scalar and axiswise affine ops in three orders, with constant and run-time operands.
// RUN: %compare_with_numpy %s

// NUMPY: c = np.array([2, -3, 0.5])
// NUMPY: expected = [nhwc * 4 + 5, nhwc * v + c, hwnc * c + v]
// NUMPY: c, v3 = c[:, None, None, None], v[:, None, None, None]
// NUMPY: expected += [cnhw * v3 + c, cnhw * c + v3, nhwc * c.ravel() + v, hwnc * v + c.ravel()]

!nhwc = tensor<?x4x5x3xf32>
!hwnc = tensor<4x5x2x3xf32>
!cnhw = tensor<3x2x4x5xf32>
!c = tensor<3xf32>

func.func @main(%nhwc: tensor<?x4x5x3xf32>, %hwnc: tensor<4x5x2x3xf32>,
                %cnhw: tensor<3x2x4x5xf32>, %v: tensor<3xf32>)
    -> (!nhwc, !nhwc, !hwnc, !cnhw, !cnhw, !nhwc, !hwnc) {
  %c = arith.constant dense<[2.0, -3.0, 0.5]> : !c
  %affine = nn.scalar_affine %nhwc scale = 4.0 bias = 5.0 : !nhwc

  %0 = nn.axiswise_scale %nhwc, %v order = NHWC axis = C : (!nhwc, !c) -> !nhwc
  %1 = nn.axiswise_bias %0, %c order = NHWC axis = C : (!nhwc, !c) -> !nhwc
  %2 = nn.axiswise_scale %hwnc, %c order = HWNC axis = C : (!hwnc, !c) -> !hwnc
  %3 = nn.axiswise_bias %2, %v order = HWNC axis = C : (!hwnc, !c) -> !hwnc
  %4 = nn.axiswise_scale %cnhw, %v order = CNHW axis = C : (!cnhw, !c) -> !cnhw
  %5 = nn.axiswise_bias %4, %c order = CNHW axis = C : (!cnhw, !c) -> !cnhw
  %6 = nn.axiswise_scale %cnhw, %c order = CNHW axis = C : (!cnhw, !c) -> !cnhw
  %7 = nn.axiswise_bias %6, %v order = CNHW axis = C : (!cnhw, !c) -> !cnhw
  %8 = nn.axiswise_scale %nhwc, %c order = NHWC axis = C : (!nhwc, !c) -> !nhwc
  %9 = nn.axiswise_bias %8, %v order = NHWC axis = C : (!nhwc, !c) -> !nhwc
  %10 = nn.axiswise_scale %hwnc, %v order = HWNC axis = C : (!hwnc, !c) -> !hwnc
  %11 = nn.axiswise_bias %10, %c order = HWNC axis = C : (!hwnc, !c) -> !hwnc
  return %affine, %1, %3, %5, %7, %9, %11 : !nhwc, !nhwc, !hwnc, !cnhw, !cnhw, !nhwc, !hwnc
}
