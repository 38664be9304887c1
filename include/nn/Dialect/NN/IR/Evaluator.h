//===- Evaluator.h - Runs nn ops on constants -----------------------------===//

#ifndef NN_DIALECT_NN_IR_EVALUATOR_H
#define NN_DIALECT_NN_IR_EVALUATOR_H

#include "mlir/IR/Operation.h"
#include "nn/Support/Constants.h"

namespace mlir::nn {

/// Evaluates a data movement, cast, elementwise op or plain reduction, given a
/// constant for each operand.
///
/// Fails for other ops, for results with dynamic extents, for data that the op
/// rejects at run time, and if it would have to store more than `maxElements`.
FailureOr<SmallVector<TypedAttr>>
evaluate(Operation *op, ArrayRef<Attribute> operands, int64_t maxElements);

} // namespace mlir::nn

#endif // NN_DIALECT_NN_IR_EVALUATOR_H
