// Long sums of floats, added in blocks.
//
// Adding n like terms one after another can lose n / 4 units in the last place,
// because every addition rounds the same way. Blocks that start from zero bring
// that down to about the length of a block.

#ifndef NN_CODEGEN_COMMON_SUMS_H
#define NN_CODEGEN_COMMON_SUMS_H

#include "nn/Codegen/Common/Index.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::nn::kernel {

/// The most terms that are added one after another.
constexpr int64_t longestSerialSum = 2048;

/// If all that `loop` carries are sums of floats, and these may be longer than
/// `longestSerialSum`, has it add them in blocks. Loops inside it must have had
/// their turn. Returns the values that now stand for its results.
Values addInBlocks(scf::ForOp loop);

/// `emitFor`, then `addInBlocks`.
Values emitSum(ImplicitLocOpBuilder &b, Index begin, Index end, int64_t step,
               ValueRange initial, function_ref<Values(Index, Values)> body);

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_COMMON_SUMS_H
