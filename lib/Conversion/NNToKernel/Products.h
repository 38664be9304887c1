// The lowerings that lead to the contraction engine. Each returns the op's new
// results, or nothing where the plain lowering serves as well.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_PRODUCTS_H
#define NN_LIB_CONVERSION_NNTOKERNEL_PRODUCTS_H

#include "Contraction.h"

#include "nn/Dialect/NN/IR/NNOps.h"

namespace mlir::nn::kernel {

/// Whether `lowerAttention` takes `op`.
bool isFusible(AttentionOp op);
Values lowerAttention(Kit &b, TargetAttr target, AttentionOp op);
Values lowerMatmul(Kit &b, TargetAttr target, MatmulOp op);
Values lowerTensordot(Kit &b, TargetAttr target, Value lhs, Value rhs,
                      ArrayRef<int64_t> lhsAxes, ArrayRef<int64_t> rhsAxes);
Values lowerConv(Kit &b, TargetAttr target, ConvOp op);
Values lowerConvAlongPixels(Kit &b, TargetAttr target, ConvOp op);
/// With `compact`, each call transforms the weights, as it does narrow ones.
Values lowerConvToWinograd(Kit &b, TargetAttr target, ConvOp op, bool compact);
/// Takes an op with a `RecurrentOpInterface`, or `nn.quantized_lstm`.
Values lowerRecurrent(Kit &b, TargetAttr target, Operation *op);

/// Sorts, scans and scatters as a few parallel ops, for a GPU.
Values lowerToParallelSteps(Kit &b, Operation *op);

/// Has the lookups within `root` read the tables that are blocks, or that a
/// contraction holds too, where they are packed.
void lowerTables(Operation *root, TargetAttr target);

/// The extents of a convolution's result along its spatial axes.
Shape getSpatialResultDims(Kit &b, ConvOp op);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_PRODUCTS_H
