// Builds an nnk.contract from its parts.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_CONTRACTION_H
#define NN_LIB_CONVERSION_NNTOKERNEL_CONTRACTION_H

#include "Weights.h"

namespace mlir::nn::kernel {

/// Weights in the form in which a target multiplies by them.
struct PackedWeights {
  /// An i8 `weights.source` is multiplied with the target's integer dot product
  /// if `sumType` is i32. Constant 16-bit floats stay narrow.
  PackedWeights(Kit &b, TargetAttr target, Weights weights, Type sumType);

  /// Converts a left operand, whose last axis is the depth, to what these
  /// weights are multiplied with.
  Value prepareLhs(Kit &b, Value lhs, bool isUnsigned) const;
  /// What `prepareLhs` adds to every element.
  int64_t getLhsOffset(bool isUnsigned) const;

  Weights weights;
  Type sumType, lhsType;
  IntegerDot dot = IntegerDot::None;
  int64_t panel, group = 1;
  Value tensor;
};

class Contraction {
public:
  Contraction(Kit &b, ArrayRef<Extent> batch, ArrayRef<Extent> rows,
              const Weights &weights);

  AffineExpr batchLoop(unsigned i) const { return b.getAffineDimExpr(i); }
  AffineExpr rowLoop(unsigned i) const { return batchLoop(batchRank + i); }
  AffineExpr columnLoop() const { return rowLoop(rowRank); }
  AffineExpr windowLoop(unsigned i) const { return rowLoop(rowRank + 1 + i); }
  AffineExpr depthLoop() const { return batchLoop(sizes.size() - 1); }
  /// Makes a value available to the indices.
  AffineExpr symbol(Extent value);

  void setLhs(Value tensor, ArrayRef<AffineExpr> indices, bool padded = false);
  /// The weights' leading axes are the batch loops.
  void setRhs(const PackedWeights &packed);
  /// Reads the weights where they are; their last axis must be the columns.
  void setUnpackedRhs(const Weights &weights);
  void setBackwards(Value condition) { backwards = condition; }
  void addOutput(Value tensor, ArrayRef<AffineExpr> indices);

  /// Within the tail, an element of `tensor`.
  Scalar read(Value tensor, ArrayRef<AffineExpr> indices);

  /// Creates the op. `tail` takes the sums to one value for each output, which
  /// is converted to that output's type. By default those are the sums.
  Values create(Type sumType,
                function_ref<Scalars(ArrayRef<Scalar>)> tail = {});

private:
  using Indices = SmallVector<AffineExpr>;

  Kit &b;
  unsigned batchRank, rowRank;
  int64_t sums;
  Shape sizes;
  Value lhs, rhs, backwards;
  Indices lhsIndices, rhsIndices;
  IntegerAttr panel;
  bool isPadded = false;
  Values symbols, inputs, outputs;
  SmallVector<Indices> inputIndices, outputIndices;
  Region body;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_CONTRACTION_H
