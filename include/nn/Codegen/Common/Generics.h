// Building and inspecting linalg.generic ops.

#ifndef NN_CODEGEN_COMMON_GENERICS_H
#define NN_CODEGEN_COMMON_GENERICS_H

#include "nn/Codegen/Common/Index.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::nn::kernel {

/// A tensor whose element at each position is what `body` computes.
Value emitTensor(ImplicitLocOpBuilder &b, ArrayRef<Index> dims, Type element,
                 function_ref<Value(ArrayRef<Index>)> body);

/// Applies `body` to the elements of `inputs`. The first gives the shape, and
/// the others may lack trailing axes.
Value emitElementwise(ImplicitLocOpBuilder &b, ValueRange inputs, Type element,
                      function_ref<Value(ValueRange)> body);

Value convertScalar(ImplicitLocOpBuilder &b, Value scalar, Type type,
                    bool isUnsigned = false);
Value convertTensor(ImplicitLocOpBuilder &b, Value tensor, Type element,
                    bool isUnsigned = false);

/// A constant scalar, or a vector that repeats it.
Value emitNumber(ImplicitLocOpBuilder &b, Type type, double number);

/// x + y, on floats or integers.
Value emitAdd(ImplicitLocOpBuilder &b, Value x, Value y);

/// `bound` where `x` compares as `beyond` it, and otherwise `x`.
Value emitLimit(ImplicitLocOpBuilder &b, Value x, arith::CmpFPredicate beyond,
                double bound);

/// Replaces `op` by tensors whose types may be more or less static.
void replaceWithCast(RewriterBase &rewriter, Operation *op, ValueRange values);

/// The op that joins each term of a reduction to its one result, if it is
/// associative and commutative up to rounding; otherwise null.
Operation *getCombiner(linalg::GenericOp op);

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_COMMON_GENERICS_H
