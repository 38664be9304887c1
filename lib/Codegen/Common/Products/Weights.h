// The right operand of a contraction, and its packing.

#ifndef NN_LIB_CODEGEN_COMMON_PRODUCTS_WEIGHTS_H
#define NN_LIB_CODEGEN_COMMON_PRODUCTS_WEIGHTS_H

#include "nn/Codegen/Common/Index.h"
#include "nn/Target/Target.h"

namespace mlir::nn::kernel {

/// A tensor seen along the axes that a contraction needs. Work on a constant
/// happens at compile time; on anything else it becomes a kernel.
struct Weights {
  Value source;
  SmallVector<Index> leading;
  int64_t sums = 1;
  Index columns;
  SmallVector<Index> window;
  Index depth;
  /// One index into `source` for each of its axes, made of the expressions
  /// below and of `symbols`.
  SmallVector<AffineExpr> indices;
  SmallVector<Index> symbols;

  AffineExpr leadingAxis(unsigned i) const { return axis(i); }
  AffineExpr sumAxis() const { return axis(leading.size()); }
  AffineExpr columnAxis() const { return axis(leading.size() + 1); }
  AffineExpr windowAxis(unsigned i) const {
    return axis(leading.size() + 2 + i);
  }
  AffineExpr depthAxis() const { return windowAxis(window.size()); }

  /// The layout that `nnk.contract` describes, with elements of `element`.
  Value pack(ImplicitLocOpBuilder &b, Type element, int64_t panel,
             int64_t group) const;
  /// For i8 weights, the i32 sums over window and depth: [leading..., sum,
  /// column].
  Value sumColumns(ImplicitLocOpBuilder &b) const;

private:
  AffineExpr axis(unsigned i) const {
    return getAffineDimExpr(i, source.getContext());
  }
};

/// Looks through the transpositions that produce `tensor`, and permutes
/// `indices`, one for each of its axes, to match.
Value skipTransposes(Value tensor, SmallVector<AffineExpr> &indices);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_COMMON_PRODUCTS_WEIGHTS_H
