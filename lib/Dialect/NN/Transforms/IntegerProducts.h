//===- IntegerProducts.h - Layers on dequantized bytes --------------------===//

#ifndef NN_LIB_DIALECT_NN_TRANSFORMS_INTEGERPRODUCTS_H
#define NN_LIB_DIALECT_NN_TRANSFORMS_INTEGERPRODUCTS_H

#include "nn/Dialect/NN/IR/OpKit.h"

namespace mlir::nn {

/// Whether a quantization op has bytes, and one scale and zero point for all.
bool isPerTensor(Operation *op);

/// `tensor` with leading axes of extent 1, up to `rank`.
Value withRank(OpKit &b, Value tensor, int64_t rank);

/// If `op` is a layer on dequantized bytes, has it sum their differences from
/// the zero points in i32, and scales the sums.
void sumIntegers(Operation *op);

/// If `op` multiplies such differences by i32 constants, restates it with
/// weights that fit in bytes.
void narrowIntegerWeights(Operation *op);

} // namespace mlir::nn

#endif // NN_LIB_DIALECT_NN_TRANSFORMS_INTEGERPRODUCTS_H
