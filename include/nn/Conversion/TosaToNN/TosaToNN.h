//===- TosaToNN.h - Conversion of TOSA to nn ------------------------------===//

#ifndef NN_CONVERSION_TOSATONN_TOSATONN_H
#define NN_CONVERSION_TOSATONN_TOSATONN_H

#include "mlir/Pass/Pass.h"

namespace mlir::nn {

#define GEN_PASS_DECL
#include "nn/Conversion/TosaToNN/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "nn/Conversion/TosaToNN/Passes.h.inc"

} // namespace mlir::nn

#endif // NN_CONVERSION_TOSATONN_TOSATONN_H
