// Long sums of floats, added in blocks.
//
// Adding n like terms one after another can lose n / 4 units in the last place,
// because every addition rounds the same way. Blocks that start from zero bring
// that down to about the length of a block.

#ifndef NN_SUPPORT_SUMS_H
#define NN_SUPPORT_SUMS_H

#include "nn/Support/Kit.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nn {

/// The most terms that are added one after another.
constexpr int64_t kLongestSerialSum = 2048;

/// If all that `loop` carries are sums of floats, and these may be longer than
/// `kLongestSerialSum`, has it add them in blocks. Loops inside it must have
/// had their turn. Returns the values that now stand for its results.
Values addInBlocks(scf::ForOp loop);

/// `emitFor`, then `addInBlocks`.
Values emitSum(Kit &b, Extent begin, Extent end, int64_t step,
               ValueRange initial, function_ref<Values(Extent, Values)> body);

} // namespace mlir::nn

#endif // NN_SUPPORT_SUMS_H
