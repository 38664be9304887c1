// When several generics can go through their rows together.
//
// A row is one iteration of an op's first `rowRank` loops. If every tensor that
// passes between the ops gives each row a block of its own, no row waits for
// another, and one row's values are still in cache when the next op wants them.

#ifndef NN_DIALECT_KERNEL_IR_ROWS_H
#define NN_DIALECT_KERNEL_IR_ROWS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::nn::kernel {

/// Whether `op` has such loops, reduces over all others or none, and writes
/// only within each row.
bool hasRows(linalg::GenericOp op, unsigned rowRank);
/// Whether the types allow that two such ops have the same rows.
bool haveSameRows(linalg::GenericOp a, linalg::GenericOp b, unsigned rowRank);

/// That of the kernel at whose top `op` is, if it goes row by row.
std::optional<unsigned> getRowRank(Operation *op);

/// Whether `use` is by a generic whose rows index the operand's leading axes,
/// in order. Axes and loops of extent 1 do not count.
bool isAlignedWithRows(OpOperand &use, unsigned rowRank);

/// The tensor that `op` gives another type, if it only adds or drops axes of
/// extent 1 or says more of the extents. Otherwise null.
Value getRestatedTensor(Operation *op);

/// Whether all that reads `tensor` within `scope` is aligned with rows.
bool staysInRows(Value tensor, Operation *scope, unsigned rowRank);

/// The op that joins each term of a reduction to its one result, if it is
/// associative and commutative up to rounding; otherwise null.
Operation *getCombiner(linalg::GenericOp op);

} // namespace mlir::nn::kernel

#endif // NN_DIALECT_KERNEL_IR_ROWS_H
