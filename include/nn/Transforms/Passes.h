//===- Passes.h - Passes from nn to nn ------------------------------------===//

#ifndef NN_TRANSFORMS_PASSES_H
#define NN_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::nn {

#define GEN_PASS_DECL
#include "nn/Transforms/Passes.h.inc"

/// Does what `--nn-fold-constants` does, to the ops within `root`.
void foldConstants(Operation *root);

/// Registers the passes above and `--nn-optimize`.
void registerTransformPasses();

} // namespace mlir::nn

#endif // NN_TRANSFORMS_PASSES_H
