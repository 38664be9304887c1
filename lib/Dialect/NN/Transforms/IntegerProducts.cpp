//===- IntegerProducts.cpp - Layers on dequantized bytes ------------------===//

#include "IntegerProducts.h"

#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

using namespace mlir;
using namespace mlir::nn;

bool nn::isPerTensor(Operation *op) {
  int64_t rank = getRank(op->getOperand(0));
  return getElementType(op->getOperand(2)).isInteger(8) &&
         getElementType(op->getOperand(1)).isF32() &&
         llvm::all_of(op->getOperands().drop_front(), [&](Value parameter) {
           RankedTensorType type = getTensorType(parameter);
           return type.getRank() <= rank && type.hasStaticShape() &&
                  type.getNumElements() == 1;
         });
}

Value nn::withRank(OpKit &b, Value tensor, int64_t rank) {
  Shape shape = b.getShape(tensor);
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return b.reshape(tensor, shape);
}

/// The axis of a layer's result along which its features lie.
static int64_t getResultFeatureAxis(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  return conv ? conv.getOrder().indexOf('C') : getRank(op->getResult(0)) - 1;
}

/// Shapes one number, or one for each feature, to broadcast against a result.
static Value alongFeatures(OpKit &b, Operation *op, Value numbers) {
  Shape shape(getRank(op->getResult(0)), 1);
  shape[getResultFeatureAxis(op)] = getTensorType(numbers).getNumElements();
  return b.reshape(numbers, shape);
}

static Value buildSteps(OpKit &b, DequantizeOp op) {
  auto widen = [&](Value x) {
    return b.createOrFold<CastOp>(x, b.getI32Type(), op.getIsUnsigned());
  };
  Value values = widen(op.getInput());
  return b.createOrFold<SubOp>(values, widen(op.getZeroPoint()));
}

/// Whether these are constant bytes with parameters per feature at most, and
/// few enough for an i32 to hold their sums.
static bool areIntegerWeights(DequantizeOp weights, int64_t featureAxis) {
  RankedTensorType type = getTensorType(weights.getInput());
  auto isPerFeature = [&](Value parameter) {
    ArrayRef<int64_t> shape = getTensorType(parameter).getShape();
    int64_t axis = featureAxis - (type.getRank() - shape.size());
    return ConstantData::get(parameter) &&
           computeProduct(shape) == (axis < 0 ? 1 : shape[axis]);
  };
  return ConstantData::get(weights.getInput()) &&
         type.getElementType().isInteger(8) && type.getNumElements() != 0 &&
         type.getShape() == weights.getType().getShape() &&
         isPerFeature(weights.getScale()) &&
         isPerFeature(weights.getZeroPoint()) &&
         type.getNumElements() / type.getDimSize(featureAxis) <=
             INT32_MAX / (255 * 255);
}

/// A small pool with one divisor is a depthwise convolution with ones.
static Value sumWindows(OpKit &b, AveragePoolOp op, DequantizeOp data) {
  constexpr int64_t mostTaps = 25;
  Window window = op.getWindow();
  OrderAttr order = op.getOrder();
  int64_t taps = computeProduct(window.kernel),
          channels = op.getType().getDimSize(order.indexOf('C'));
  bool isPadded = llvm::sum_of(window.padsBegin) + llvm::sum_of(window.padsEnd);
  if (taps > mostTaps || channels < 2 || op.getRounding() != Rounding::Floor ||
      (isPadded && op.getDivisor() == Divisor::Real))
    return {};
  SmallVector<int64_t> shape(order.getRank(), 1);
  shape[order.indexOf('N')] = channels;
  for (auto [axis, size] : llvm::zip(order.getSpatialAxes(), window.kernel))
    shape[axis] = size;
  Value ones = createSplat(b, b.getLoc(), b.getI32Type(), 1, shape);
  Value sums = b.build<ConvOp>(buildSteps(b, data), ones, order, order, window,
                               channels);
  Value scale = b.build<DivOp>(data.getScale(), b.number(op, taps));
  return b.build<MulOp>(b.castElements(sums, b.getF32Type()), scale);
}

static Value sumProducts(OpKit &b, Operation *op, DequantizeOp data) {
  auto weights = op->getOperand(1).getDefiningOp<DequantizeOp>();
  if (!weights ||
      !areIntegerWeights(weights,
                         WeightsUse::of(op->getOpOperand(1))->featureAxis))
    return {};
  Values operands = {buildSteps(b, data), buildSteps(b, weights)};
  Operation *product = b.clone(*op);
  product->setOperands(operands);
  Value sums = product->getResult(0);
  sums.setType(getTensorType(sums).clone(b.getI32Type()));
  Value scale =
      b.build<MulOp>(alongFeatures(b, op, weights.getScale()), data.getScale());
  return b.build<MulOp>(b.castElements(sums, b.getF32Type()), scale);
}

void nn::sumIntegers(Operation *op) {
  if (!isa<AveragePoolOp, ConvOp>(op) && !multipliesByMatrix(op))
    return;
  auto data = op->getOperand(0).getDefiningOp<DequantizeOp>();
  if (!data || !isPerTensor(data))
    return;
  OpKit b(op->getLoc(), op);
  auto pool = dyn_cast<AveragePoolOp>(op);
  if (Value result =
          pool ? sumWindows(b, pool, data) : sumProducts(b, op, data)) {
    IRRewriter rewriter(b);
    replaceWithCasts(rewriter, op, result);
  }
}

namespace {
/// i32 weights as signed bytes, plus a number for each feature.
struct ShiftedWeights {
  /// Nothing if the weights of a feature span more than a byte does.
  static std::optional<ShiftedWeights> of(const ConstantData &weights,
                                          int64_t featureAxis);
  bool isShifted() const {
    return llvm::any_of(shifts, [](int32_t shift) { return shift != 0; });
  }

  SmallVector<char, 0> bytes;
  /// For each feature: its shift, and the sum of its bytes.
  SmallVector<int32_t> shifts, sums;
};
} // namespace

std::optional<ShiftedWeights> ShiftedWeights::of(const ConstantData &weights,
                                                 int64_t featureAxis) {
  ArrayRef<int64_t> shape = weights.getType().getShape();
  ArrayRef<int32_t> values = weights.getValues<int32_t>();
  int64_t features = shape[featureAxis],
          inner = computeProduct(shape.drop_front(featureAxis + 1));
  auto forEach = [&](auto visit) {
    for (size_t i = 0; i < values.size();)
      for (int64_t feature = 0; feature < features; ++feature)
        for (int64_t j = 0; j < inner; ++j, ++i)
          visit(feature, values[i]);
  };
  SmallVector<int64_t> low(features, INT32_MAX), high(features, INT32_MIN);
  forEach([&](int64_t feature, int64_t value) {
    low[feature] = std::min(low[feature], value);
    high[feature] = std::max(high[feature], value);
  });
  ShiftedWeights result;
  for (auto [least, most] : llvm::zip(low, high)) {
    if (most - least > UINT8_MAX)
      return std::nullopt;
    result.shifts.push_back(
        std::clamp<int64_t>(0, most - INT8_MAX, least - INT8_MIN));
  }
  result.sums.resize(features);
  result.bytes.reserve(values.size());
  forEach([&](int64_t feature, int32_t value) {
    result.bytes.push_back(value - result.shifts[feature]);
    result.sums[feature] += value - result.shifts[feature];
  });
  return result;
}

static Value createIntegers(OpKit &b, Operation *op, ArrayRef<int32_t> list) {
  auto type = RankedTensorType::get(list.size(), b.getI32Type());
  return alongFeatures(
      b, op,
      createConstant(b, b.getLoc(), type,
                     {reinterpret_cast<const char *>(list.data()),
                      list.size() * sizeof(int32_t)}));
}

void nn::narrowIntegerWeights(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  if (conv ? conv.getGroups() != 1 : !multipliesByMatrix(op))
    return;
  Value data = op->getOperand(0);
  std::optional<CenteredBytes> bytes = CenteredBytes::find(data);
  std::optional<ConstantData> weights = ConstantData::get(op->getOperand(1));
  if (!bytes || !weights || weights->getNumElements() == 0)
    return;
  int64_t featureAxis = WeightsUse::of(op->getOpOperand(1))->featureAxis;
  std::optional<ShiftedWeights> split =
      ShiftedWeights::of(weights->expand(), featureAxis);
  if (!split || (conv && !split->isShifted()))
    return;

  OpKit b(op->getLoc(), op);
  Value narrow = createConstant(
      b, b.getLoc(), weights->getType().clone(b.getI8Type()), split->bytes);
  auto convolve = [&](Value x, Value kernels) {
    return b.build<ConvOp>(x, kernels, conv.getOrder(), conv.getWeightOrder(),
                           conv.getWindow());
  };
  Value sums;
  if (conv) {
    sums = convolve(data, b.castElements(narrow, b.getI32Type()));
  } else {
    if (featureAxis == 0)
      narrow = b.transpose(narrow, {1, 0});
    sums = b.build<MatmulOp>(bytes->getValues(b), narrow, bytes->isUnsigned);
    if (bytes->zeroPoint)
      sums = b.build<SubOp>(
          sums,
          b.build<MulOp>(createIntegers(b, op, split->sums), bytes->zeroPoint));
  }
  // Each shift was multiplied by all the data of its sum.
  if (split->isShifted()) {
    Value totals =
        b.build<SumOp>(data, getResultFeatureAxis(op), /*keep_dims=*/true);
    if (conv) {
      SmallVector<int64_t> kernel(weights->getType().getShape());
      kernel[featureAxis] = kernel[conv.getWeightOrder().indexOf('C')] = 1;
      totals = convolve(totals,
                        createSplat(b, b.getLoc(), b.getI32Type(), 1, kernel));
    }
    sums = b.build<AddOp>(
        sums, b.build<MulOp>(totals, createIntegers(b, op, split->shifts)));
  }
  IRRewriter rewriter(b);
  replaceWithCasts(rewriter, op, sums);
}
