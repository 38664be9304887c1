//===- Lowering.h - What the lowering of every op shares ------------------===//

#ifndef NN_LIB_CONVERSION_NNTOLINALG_LOWERING_H
#define NN_LIB_CONVERSION_NNTOLINALG_LOWERING_H

#include "mlir/IR/PatternMatch.h"
#include "nn/Conversion/NNToLinalg/Activation.h"
#include "nn/Dialect/NN/IR/ContractionOps.h"
#include "nn/Dialect/NN/IR/WindowOps.h"
#include "nn/Support/Sums.h"

namespace mlir::nn {

/// Builds the replacement of one op, whose result shapes it knows.
class Lowering : public Kit {
public:
  Lowering(RewriterBase &rewriter, Operation *op, bool named);

  const Shape &getResultShape(unsigned index = 0) const {
    return resultShapes[index];
  }

  Value reshape(Value tensor, ArrayRef<Extent> shape) override;

  using Kit::map;
  /// `map` for the op's first result.
  Value map(ArrayRef<Indexed> inputs, Body body);
  /// The op's first result, from a `body` that takes the element's indices.
  Value generate(Body body);

  /// The element type of the op's first result, and the type it is computed in.
  Type elementType, computeType;
  /// Whether to use upstream's named ops.
  bool named;
  /// The op that does the main work, if that is not the last one to compute.
  Operation *mainOp = nullptr;

protected:
  Extent emit(Extent::Operator kind, Extent lhs, Extent rhs) override;

private:
  SmallVector<Shape, 1> resultShapes;
};

/// Whether adding `count` values of `type` in a row could lose too many digits.
inline bool mayRoundTooOften(Type type, Extent count) {
  return isa<FloatType>(type) &&
         (!count.isStatic() || count.getStatic() > kLongestSerialSum);
}

/// Sums the products of `lhs` and `rhs`, converted to `type`, into `shape`. The
/// loops past its rank are the contracted ones.
Value contract(Lowering &l, ArrayRef<Extent> shape, Type type,
               const Indexed &lhs, const Indexed &rhs, bool lhsUnsigned = false,
               bool rhsUnsigned = false);

/// A convolution or a pool on named ops. Null if upstream has none for it.
Value lowerToNamedOp(Lowering &l, ConvOp op);
Value lowerToNamedOp(Lowering &l, MaxPoolOp op);
/// The sum of each window.
Value lowerToNamedOp(Lowering &l, AveragePoolOp op);

/// A `tensor.pad`, or `tensor` if there is nothing to add.
Value pad(Lowering &l, Value tensor, ArrayRef<Extent> low,
          ArrayRef<Extent> high, Value element);

struct LoweringSet {
  RewritePatternSet &patterns;
  bool named;
};

using LoweringFunction = std::function<Values(Lowering &, Operation *)>;
void addLoweringPattern(LoweringSet patterns, StringRef opName,
                        LoweringFunction lower);

/// Adds a pattern for each of `OpTs` that calls `lower(Lowering &, OpT)`, which
/// returns the replacement value or values.
template <typename... OpTs, typename Function>
void addLowerings(LoweringSet patterns, Function lower) {
  (addLoweringPattern(patterns, OpTs::getOperationName(),
                      [=](Lowering &l, Operation *op) {
                        return Values{lower(l, cast<OpTs>(op))};
                      }),
   ...);
}

void populateAttentionLowerings(LoweringSet patterns);
void populateContractionLowerings(LoweringSet patterns);
void populateElementwiseLowerings(LoweringSet patterns);
void populateIndexingLowerings(LoweringSet patterns);
void populateMovementLowerings(LoweringSet patterns);
void populateQuantizationLowerings(LoweringSet patterns);
void populateRecurrentLowerings(LoweringSet patterns);
void populateReductionLowerings(LoweringSet patterns);
void populateRoiAlignLowering(LoweringSet patterns);
void populateSelectionLowerings(LoweringSet patterns);
void populateWindowLowerings(LoweringSet patterns);

} // namespace mlir::nn

#endif // NN_LIB_CONVERSION_NNTOLINALG_LOWERING_H
