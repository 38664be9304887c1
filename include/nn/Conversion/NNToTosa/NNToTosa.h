//===- NNToTosa.h - Conversion of nn to TOSA ------------------------------===//

#ifndef NN_CONVERSION_NNTOTOSA_NNTOTOSA_H
#define NN_CONVERSION_NNTOTOSA_NNTOTOSA_H

#include "mlir/Pass/Pass.h"

namespace mlir::nn {

#define GEN_PASS_DECL
#include "nn/Conversion/NNToTosa/Passes.h.inc"

/// `--nn-to-tosa`: refines shapes, folds constants, and converts.
void buildToTosaPipeline(OpPassManager &pm);

/// Registers `--convert-nn-to-tosa` and `--nn-to-tosa`.
void registerNNToTosaPasses();

} // namespace mlir::nn

#endif // NN_CONVERSION_NNTOTOSA_NNTOTOSA_H
