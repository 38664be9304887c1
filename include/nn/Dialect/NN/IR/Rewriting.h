//===- Rewriting.h - Helpers for patterns on nn ops -----------------------===//

#ifndef NN_DIALECT_NN_IR_REWRITING_H
#define NN_DIALECT_NN_IR_REWRITING_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::nn {

/// Replaces `op` by `values`, through a `tensor.cast` where their types are
/// more or less static than those of its results.
void replaceWithCasts(RewriterBase &rewriter, Operation *op, ValueRange values);

/// Gives `result` the compatible type `type`. Its users see a `tensor.cast`.
void setTypeWithCast(RewriterBase &rewriter, OpResult result, Type type);

/// Whether the nn op `op` passes its verifier. Reports nothing.
bool obeysShapeRule(Operation *op);

} // namespace mlir::nn

#endif // NN_DIALECT_NN_IR_REWRITING_H
