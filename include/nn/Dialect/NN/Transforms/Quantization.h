//===- Quantization.h - What the passes on low precision share ------------===//

#ifndef NN_DIALECT_NN_TRANSFORMS_QUANTIZATION_H
#define NN_DIALECT_NN_TRANSFORMS_QUANTIZATION_H

#include "mlir/IR/Builders.h"
#include "nn/Dialect/NN/IR/QuantizationOps.h"
#include "nn/Support/Constants.h"

namespace mlir::nn {

/// `values` in [-127, 127] times `scales` approximates a tensor.
struct QuantizedLines {
  Value values, scales;
};

/// Quantizes each line of `tensor` along `axis`, which the scales keep as 1,
/// with nn ops. NaN and infinity end up in the scale, and so in everything
/// computed from the line.
QuantizedLines quantizeLines(ImplicitLocOpBuilder &b, Value tensor,
                             int64_t axis);

/// An operand that holds a layer's weights, or a table.
struct WeightsUse {
  /// Nothing for any other operand.
  static std::optional<WeightsUse> of(OpOperand &use);

  /// The summed axis that a kernel walks innermost, or a table's row.
  int64_t depthAxis;
  /// The axis along which the results, or a table's rows, differ.
  int64_t featureAxis;
};

/// Whether `op` is a product of its last axis and a matrix.
bool multipliesByMatrix(Operation *op);

/// The f32 constant that `tensor` is, or the narrower one that it widens.
std::optional<ConstantData> getFloatConstant(Value tensor);

/// Every element of such a tensor, in f32.
ConstantData readFloats(Value weights);

/// Whether `op` has such weights or blocks, and no `nn.keep_float`.
bool isNarrowableLayer(Operation *op);

/// The op that makes `tensor`, if it makes f32 of constant bytes.
DequantizeBlocksOp getConstantBlocks(Value tensor);

/// An i32 tensor that is bytes, less one number that is a byte too.
struct CenteredBytes {
  /// `tensor` may be transposed.
  static std::optional<CenteredBytes> find(Value tensor);

  /// The bytes, in the order of `tensor`.
  Value getValues(ImplicitLocOpBuilder &b) const;

  Value stored;
  bool isUnsigned = false;
  /// An i32 tensor of one element. Null for 0.
  Value zeroPoint;
  /// Empty, or what takes `stored` to the order of the tensor.
  SmallVector<int64_t> permutation;
};

} // namespace mlir::nn

#endif // NN_DIALECT_NN_TRANSFORMS_QUANTIZATION_H
