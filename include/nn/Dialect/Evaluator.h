//===- Evaluator.h - Runs nn ops on constants -----------------------------===//

#ifndef NN_DIALECT_EVALUATOR_H
#define NN_DIALECT_EVALUATOR_H

#include "mlir/IR/Operation.h"

namespace mlir::nn {

/// Folding evaluates ops with results up to this many elements, and splats.
constexpr int64_t kSmallConstantElements = 1024;

/// Evaluates a data movement, cast, elementwise op or plain reduction, given a
/// constant for each operand.
///
/// Fails for other ops, for results with dynamic extents, for data that the op
/// rejects at run time, and if it would have to store more than `maxElements`.
FailureOr<SmallVector<TypedAttr>>
evaluate(Operation *op, ArrayRef<Attribute> operands, int64_t maxElements);

} // namespace mlir::nn

#endif // NN_DIALECT_EVALUATOR_H
