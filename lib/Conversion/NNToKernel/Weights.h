// The right operand of a contraction, and its packing.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_WEIGHTS_H
#define NN_LIB_CONVERSION_NNTOKERNEL_WEIGHTS_H

#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Support/Constants.h"
#include "nn/Support/Kit.h"

namespace mlir::nn::kernel {

/// A tensor seen along the axes that a contraction needs. Work on a constant
/// happens at compile time; on anything else it becomes a kernel.
struct Weights {
  Value source;
  Shape leading;
  int64_t sums = 1;
  Extent columns;
  Shape window;
  Extent depth;
  /// One index into `source` for each of its axes, made of the expressions
  /// below and of `symbols`.
  SmallVector<AffineExpr> indices;
  Shape symbols;

  AffineExpr leadingAxis(unsigned i) const { return axis(i); }
  AffineExpr sumAxis() const { return axis(leading.size()); }
  AffineExpr columnAxis() const { return axis(leading.size() + 1); }
  AffineExpr windowAxis(unsigned i) const {
    return axis(leading.size() + 2 + i);
  }
  AffineExpr depthAxis() const { return windowAxis(window.size()); }

  /// The layout that `nnk.contract` describes, with elements of `element`.
  Value pack(Kit &b, Type element, int64_t panel, int64_t group) const;
  /// For i8 weights, the i32 sums over window and depth: [leading..., sum,
  /// column].
  Value sumColumns(Kit &b) const;

  /// Those of [leading..., sum, column, window..., depth].
  SmallVector<int64_t> getStaticSizes() const;
  /// Within a `constant` that `indices` apply to: the first element, and the
  /// stride of each of those axes.
  SmallVector<int64_t> findStrides(Value constant) const;

private:
  AffineExpr axis(unsigned i) const {
    return getAffineDimExpr(i, source.getContext());
  }
};

/// Whether `tensor` is a constant, or `nn.dequantize_blocks` of constants.
bool isKnown(Value tensor);

/// A constant for `result`, of an nn op, if its operands are. Else `result`.
Value evaluateIfKnown(Value result);

/// A constant converted to `element`.
Value convertConstant(Kit &b, Value constant, Type element);

/// Looks through the transpositions that produce `tensor`, and through the
/// widening of a constant. Permutes `indices`, one for each axis, to match.
Value findStored(Value tensor, SmallVector<AffineExpr> &indices);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_WEIGHTS_H
