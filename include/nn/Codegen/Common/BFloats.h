// bf16 for targets that lack the type.

#ifndef NN_CODEGEN_COMMON_BFLOATS_H
#define NN_CODEGEN_COMMON_BFLOATS_H

#include "mlir/IR/Operation.h"

namespace mlir::nn::kernel {

/// Makes every bf16 inside `root` the i16 of the same bits. Nothing but moves
/// may remain of the ops on them.
void retypeBFloats(Operation *root);

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_COMMON_BFLOATS_H
