// 16-bit floats, on targets that can only store them.

#ifndef NN_CODEGEN_COMMON_HALVES_H
#define NN_CODEGEN_COMMON_HALVES_H

#include "mlir/IR/Operation.h"

namespace mlir::nn::kernel {

/// If `op` computes on 16-bit floats or converts them, makes it go through f32.
void widenHalves(Operation *op);

/// Makes every bf16 inside `root` the i16 of the same bits. Nothing but moves
/// may remain of the ops on them.
void retypeBFloats(Operation *root);

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_COMMON_HALVES_H
