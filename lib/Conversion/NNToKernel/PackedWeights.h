// The form in which a target multiplies by some weights.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_PACKEDWEIGHTS_H
#define NN_LIB_CONVERSION_NNTOKERNEL_PACKEDWEIGHTS_H

#include "Blocks.h"
#include "ShortSums.h"

namespace mlir::nn::kernel {

struct PackedWeights {
  /// An i8 `weights.source` is multiplied with the target's integer dot product
  /// if `sumType` is i32. Constant 16-bit floats and blocks stay narrow.
  PackedWeights(Kit &b, TargetAttr target, Weights weights, Type sumType,
                LhsForm lhs = {});

  /// Converts the elements of a left operand to what these weights are
  /// multiplied with.
  Value convertLhs(Kit &b, Value lhs, bool isUnsigned) const;
  /// What `convertLhs` adds to every element.
  int64_t getLhsOffset(bool isUnsigned) const;
  /// How far past the depth the left operand is read.
  Extent getSurplusDepth() const;
  /// `convertLhs`, and padding for that, on an operand that ends in the depth.
  Value prepareLhs(Kit &b, Value lhs, bool isUnsigned) const;

  Weights weights;
  Type sumType, lhsType;
  int64_t panel, group = 1;
  /// Whether a GPU may round the operands to f16.
  bool mayRound;
  Value tensor;
  std::optional<PackedBlocks> blocks;
  std::optional<ShortSums> shortSums;

private:
  void packBytes(Kit &b, CpuAttr cpu);

  bool takesUnsigned = false;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_PACKEDWEIGHTS_H
