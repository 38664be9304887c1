// 16-bit floats, on targets that can only store them.

#ifndef NN_SUPPORT_HALVES_H
#define NN_SUPPORT_HALVES_H

#include "nn/Support/Kit.h"

namespace mlir::nn {

/// If `op` computes on 16-bit floats or converts them, makes it go through f32.
void widenHalves(Operation *op);

/// The f32 that the low 16 bits of each i32 in `bits` stand for as a `half`,
/// which is f16 or bf16. It is exact, also where denormals count as zero.
Scalar widenBits(Kit &b, Scalar bits, Type half);

/// Makes every bf16 inside `root` the i16 of the same bits. Nothing but moves
/// may remain of the ops on them.
void retypeBFloats(Operation *root);

} // namespace mlir::nn

#endif // NN_SUPPORT_HALVES_H
