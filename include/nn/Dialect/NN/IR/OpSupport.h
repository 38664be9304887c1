//===- OpSupport.h - What the generated op classes build on ---------------===//

#ifndef NN_DIALECT_NN_IR_OPSUPPORT_H
#define NN_DIALECT_NN_IR_OPSUPPORT_H

#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "nn/Dialect/NN/IR/NNDialect.h"
#include "nn/Support/Shapes.h"

#include <cmath>

namespace mlir::nn {

/// Marks an op whose result at each position depends only on its broadcast
/// operands at that position.
template <typename ConcreteType>
class Elementwise : public OpTrait::TraitBase<ConcreteType, Elementwise> {};

namespace detail {
LogicalResult verifyTensorTypes(Operation *op);
} // namespace detail

/// Refuses a tensor that nn does not work on, and says what to write instead.
template <typename ConcreteType>
struct ExplainsTypes : OpTrait::TraitBase<ConcreteType, ExplainsTypes> {
  static LogicalResult verifyTrait(Operation *op) {
    return detail::verifyTensorTypes(op);
  }
};

/// A sliding window, with an entry per spatial axis in alphabetical order.
/// Builders take an empty list for the default.
struct Window {
  SmallVector<int64_t> kernel, strides, dilations, padsBegin, padsEnd;

  size_t getRank() const { return kernel.size(); }
  /// The number of input cells from the first tap to the last.
  int64_t getSpan(size_t axis) const {
    return (kernel[axis] - 1) * dilations[axis] + 1;
  }
};

/// The attributes of `nn.attention`.
struct Scoring {
  double scale = 1;
  /// 0 for none.
  double softCap = 0;
  double fill = -HUGE_VAL;
  bool replace = false, zeroBlind = false, zeroNaN = false;

  /// Whether a hidden key has no weight beside one that is seen.
  bool hidesWholly() const { return fill <= -1e9; }
};

/// The operands and attributes of a recurrent op. Absent operands are null. A
/// builder ignores the fields that belong to another kind of cell.
struct RecurrentLayer {
  Value input, weights, recurrentWeights;
  Value weightScales, recurrentScales;
  Value bias, initialH, lengths, mask;
  /// NTC rather than TNC.
  bool batchMajor = false;
  Direction direction = Direction::Forward;
  std::optional<double> clip;
  /// Those of each direction in turn. Builders take none for the defaults.
  SmallVector<ActivationAttr> activations;
  bool repeatMasked = false;

  // LSTM only.
  Value initialC, peephole;
  bool inputForget = false;

  // GRU only.
  Value recurrentBias;
  bool linearBeforeReset = false;

  unsigned getNumDirections() const {
    return direction == Direction::Bidirectional ? 2 : 1;
  }
  /// Whether pass number `index` walks time backwards.
  bool isReversed(unsigned index) const {
    return direction == Direction::Reverse || index == 1;
  }
  /// The activations of pass number `index`.
  ArrayRef<ActivationAttr> getActivations(unsigned index) const {
    size_t count = activations.size() / getNumDirections();
    return ArrayRef(activations).slice(index * count, count);
  }
};

namespace detail {

using ShapeRule = function_ref<LogicalResult(ShapeContext &)>;

/// Generated builders abort when inference fails. So if `rule` fails, this
/// gives `count` placeholder types, and the verifier reports the cause.
void inferTypes(MLIRContext *context, ValueRange operands, unsigned count,
                SmallVectorImpl<Type> &types, ShapeRule rule);
/// Checks `types` against `rule`, and adds the static extents that it finds.
LogicalResult refineTypes(StringRef opName, std::optional<Location> location,
                          ValueRange operands, SmallVectorImpl<Type> &types,
                          ShapeRule rule);
LogicalResult verifyOp(Operation *op);
LogicalResult reifyShapes(Operation *op, OpBuilder &builder,
                          ReifiedRankedShapedTypeDims &shapes);

LogicalResult elementwiseRule(ShapeContext &context, ValueRange operands);
LogicalResult comparisonRule(ShapeContext &context, ValueRange operands);
LogicalResult reductionRule(ShapeContext &context, Value input,
                            ArrayRef<int64_t> axes, bool keepDims);

/// Splits a mixed list for storage in an op. Constant values become numbers.
std::pair<SmallVector<int64_t>, SmallVector<Value>>
splitMixed(ArrayRef<OpFoldResult> list);
OrderAttr getOrderWithChannelsAt(Value tensor, int64_t position);
/// Null if every entry is `omitted`.
DenseI64ArrayAttr getListUnlessAll(Builder &builder, ArrayRef<int64_t> list,
                                   int64_t omitted);

struct WindowAttrs {
  WindowAttrs(Builder &builder, const Window &window);
  DenseI64ArrayAttr strides, dilations, padsBegin, padsEnd;
};

template <typename OpOrAdaptor>
Window getWindow(OpOrAdaptor op, ArrayRef<int64_t> kernel) {
  auto get = [&](std::optional<ArrayRef<int64_t>> list, int64_t omitted) {
    return list ? SmallVector<int64_t>(*list)
                : SmallVector<int64_t>(kernel.size(), omitted);
  };
  return {SmallVector<int64_t>(kernel), get(op.getStrides(), 1),
          get(op.getDilations(), 1), get(op.getPadsBegin(), 0),
          get(op.getPadsEnd(), 0)};
}

} // namespace detail
} // namespace mlir::nn

#include "nn/Dialect/NN/IR/NNInterfaces.h.inc"

#endif // NN_DIALECT_NN_IR_OPSUPPORT_H
