//===- Kernels.h - The parts of the constant evaluator --------------------===//

#ifndef NN_LIB_DIALECT_NN_IR_EVALUATOR_KERNELS_H
#define NN_LIB_DIALECT_NN_IR_EVALUATOR_KERNELS_H

#include "nn/Support/Constants.h"

namespace mlir::nn {

/// Walks a shape in row-major order with several strided views in step. Axes
/// that every view crosses contiguously are merged, to make the rows long.
class RowWalker {
public:
  /// `strides` has a list per view, with an entry per axis of `shape`.
  RowWalker(ArrayRef<int64_t> shape, ArrayRef<SmallVector<int64_t>> strides);

  int64_t getRowLength() const { return shape.back(); }
  /// The distance between the elements of a row in view number `view`.
  int64_t getRowStride(size_t view) const { return strides[view].back(); }
  /// Calls `visit` with the offset of each row in each view.
  void forEachRow(function_ref<void(ArrayRef<int64_t>)> visit) const;

private:
  SmallVector<int64_t> shape;
  SmallVector<SmallVector<int64_t>> strides;
};

/// The strides with which `data` is read as if broadcast to `rank` axes.
SmallVector<int64_t> getBroadcastStrides(const ConstantData &data, size_t rank);

// These fill `result`, and fail for an op that they do not know or data that it
// rejects. `operands` are the op's tensor operands.

/// `shape` is the result's, or has no axes if every operand is a splat.
LogicalResult evaluateElementwise(Operation *op,
                                  ArrayRef<ConstantData> operands,
                                  ArrayRef<int64_t> shape, char *result);
LogicalResult evaluateReduction(Operation *op, const ConstantData &input,
                                char *result);
LogicalResult evaluateMatmul(Operation *op, ArrayRef<ConstantData> operands,
                             char *result);
LogicalResult evaluateCumsum(Operation *op, const ConstantData &input,
                             char *result);
LogicalResult evaluateIota(Operation *op, char *result);
LogicalResult evaluateMovement(OpResult value, ArrayRef<ConstantData> operands,
                               char *result);

} // namespace mlir::nn

#endif // NN_LIB_DIALECT_NN_IR_EVALUATOR_KERNELS_H
