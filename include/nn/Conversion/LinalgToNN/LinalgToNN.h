//===- LinalgToNN.h - Raising of linalg to nn -----------------------------===//

#ifndef NN_CONVERSION_LINALGTONN_LINALGTONN_H
#define NN_CONVERSION_LINALGTONN_LINALGTONN_H

#include "mlir/Pass/Pass.h"

namespace mlir::nn {

#define GEN_PASS_DECL
#include "nn/Conversion/LinalgToNN/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "nn/Conversion/LinalgToNN/Passes.h.inc"

} // namespace mlir::nn

#endif // NN_CONVERSION_LINALGTONN_LINALGTONN_H
