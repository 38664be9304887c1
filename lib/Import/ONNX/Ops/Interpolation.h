//===- Interpolation.h - Weights of neighbouring samples --------*- C++ -*-===//

#ifndef NN_LIB_IMPORT_ONNX_OPS_INTERPOLATION_H
#define NN_LIB_IMPORT_ONNX_OPS_INTERPOLATION_H

#include "Formulas.h"

namespace mlir::nn::importer {

inline Tensor getLinearWeight(const Tensor &distance) {
  return maximum(1.0 - abs(distance), 0);
}

/// Keys' kernel, with the coefficient `a`.
inline Tensor getCubicWeight(const Tensor &distance, double a) {
  Tensor x = abs(distance);
  Tensor near = ((a + 2) * x - (a + 3)) * x * x + 1;
  Tensor far = ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
  return where(lessEqual(x, 1), near, where(less(x, 2), far, 0));
}

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_OPS_INTERPOLATION_H
