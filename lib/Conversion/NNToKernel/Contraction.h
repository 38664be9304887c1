// Builds an nnk.contract from its parts.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_CONTRACTION_H
#define NN_LIB_CONVERSION_NNTOKERNEL_CONTRACTION_H

#include "PackedWeights.h"

namespace mlir::nn::kernel {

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
  /// Makes the left operand, whose last index is the depth, integers in blocks
  /// with these scales. The blocks are an axis of their own.
  void setLhsBlocks(Value integers, Value scales);
  /// The weights' leading axes are the batch loops.
  void setRhs(const PackedWeights &packed);
  void setRhs(Value packed, int64_t panel);
  /// Reads the weights where they are; their last axis must be the columns.
  void setUnpackedRhs(const Weights &weights);
  void setSkipsPadding(bool skips) { skipsPadding = skips; }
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

  void splitDepth();

  Kit &b;
  unsigned batchRank, rowRank;
  int64_t sums;
  Shape sizes;
  Value lhs, rhs, backwards;
  Indices lhsIndices, rhsIndices;
  IntegerAttr panel, run;
  Value excess;
  std::optional<PackedBlocks> blocks;
  Values lhsBlocks;
  bool isPadded = false, skipsPadding = false, mayRound = false;
  Values symbols, inputs, outputs;
  SmallVector<Indices> inputIndices, outputIndices;
  Region body;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_CONTRACTION_H
