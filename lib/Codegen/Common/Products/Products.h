// The lowerings that lead to the contraction engine. Each returns the op's new
// results, or nothing where the plain lowering serves as well.

#ifndef NN_LIB_CODEGEN_COMMON_PRODUCTS_PRODUCTS_H
#define NN_LIB_CODEGEN_COMMON_PRODUCTS_PRODUCTS_H

#include "Contraction.h"

#include "nn/Dialect/ContractionOps.h"
#include "nn/Dialect/RecurrentOps.h"

namespace mlir::nn::kernel {

Values lowerMatmul(ImplicitLocOpBuilder &b, const Target &target, MatmulOp op);
Values lowerTensordot(ImplicitLocOpBuilder &b, const Target &target, Value lhs,
                      Value rhs, ArrayRef<int64_t> lhsAxes,
                      ArrayRef<int64_t> rhsAxes);
Values lowerConv(ImplicitLocOpBuilder &b, const Target &target, ConvOp op);
Values lowerConvAlongPixels(ImplicitLocOpBuilder &b, const Target &target,
                            ConvOp op);
Values lowerConvToWinograd(ImplicitLocOpBuilder &b, const Target &target,
                           ConvOp op);
/// Takes an op with a `RecurrentOpInterface`, or `nn.quantized_lstm`.
Values lowerRecurrent(ImplicitLocOpBuilder &b, const Target &target,
                      Operation *op);

/// The extents of a convolution's result along its spatial axes.
SmallVector<Index> getSpatialResultDims(ImplicitLocOpBuilder &b, ConvOp op);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_COMMON_PRODUCTS_PRODUCTS_H
