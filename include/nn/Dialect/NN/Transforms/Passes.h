//===- Passes.h - Passes from nn to nn ------------------------------------===//

#ifndef NN_DIALECT_NN_TRANSFORMS_PASSES_H
#define NN_DIALECT_NN_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::nn {

#define GEN_PASS_DECL
#include "nn/Dialect/NN/Transforms/Passes.h.inc"

/// The most tokens that `--nn-expose-caches` makes room for.
constexpr int64_t kLongestContext = 1 << 24;

/// Does what `--nn-fold-constants` does, to the ops within `root`.
void foldConstants(Operation *root);
/// Without `keepHalves`, it also widens large constants of 16-bit floats.
void foldConstants(Operation *root, bool keepHalves);

/// If `tensor` is such a constant, widened by an `nn.cast` that folding leaves,
/// the constant. Otherwise null.
Value getNarrowConstant(Value tensor);

/// Whether `tensor` is a constant of floats, perhaps such a one, without an
/// infinity or a NaN.
bool isFiniteConstant(Value tensor);

/// Replaces an op that has a `decompose` by its parts, and folds those that
/// have constant operands.
void decomposeAndFold(Operation *op);

/// Does what `--nn-fuse-quantized` does, to the ops within `root`.
void fuseQuantized(Operation *root);

/// Does what `--nn-raise-idioms` does, to the ops within `root`.
void raiseIdioms(Operation *root);

/// Names `op` for a run-time message, as in "nn.add at model.mlir:3:8" or
/// "nn.conv 'stem'".
std::string describeOp(Operation *op);

/// Erases the ops within `root` that have no effect and no users.
void eraseDeadOps(Operation *root);

/// Registers the passes above and `--nn-optimize`.
void registerTransformPasses();

} // namespace mlir::nn

#endif // NN_DIALECT_NN_TRANSFORMS_PASSES_H
