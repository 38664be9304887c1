//===- Quantize.cpp - Runs layers and matrix products in int8 -------------===//

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"
#include "nn/Support/Constants.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn {
#define GEN_PASS_DEF_QUANTIZEPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

/// Longer sums could overflow an i32.
static constexpr int64_t kMaxTerms = INT32_MAX / (127 * 127);

QuantizedLines nn::quantizeLines(ImplicitLocOpBuilder &b, Value tensor,
                                 int64_t axis) {
  Value zero = createSplat(b, b.getLoc(), getElementType(tensor), 0);
  Value limit = createSplat(b, b.getLoc(), getElementType(tensor), 127);
  Value largest =
      MaxOp::create(b, AbsOp::create(b, tensor), axis, /*keep_dims=*/true);
  Value isZero = EqualOp::create(b, largest, zero);
  Value inverse =
      SelectOp::create(b, isZero, zero, DivOp::create(b, limit, largest));
  Value rounded = RoundOp::create(b, MulOp::create(b, tensor, inverse));
  return {CastOp::create(b, rounded, b.getI8Type()),
          DivOp::create(b, largest, limit)};
}

/// Whether `weights` is an f32 constant whose `axes` can be summed in i32.
static bool isQuantizable(Value weights, ArrayRef<int64_t> axes) {
  std::optional<ConstantData> data = getFloatConstant(weights);
  if (!data || data->getNumElements() == 0)
    return false;
  int64_t terms = 1;
  for (int64_t axis : axes)
    terms *= data->getType().getDimSize(axis);
  return terms <= kMaxTerms;
}

namespace {
/// The largest magnitude among the weights of each input feature.
struct FeatureSizes {
  /// `axes` of `weights` run over the features, the first slowest.
  FeatureSizes(Value weights, ArrayRef<int64_t> axes);

  bool hasAbove(float ratio) const {
    return *llvm::max_element(sizes) > ratio * median;
  }
  bool hasBelow(float ratio) const {
    return *llvm::min_element(sizes) * ratio < median;
  }

  SmallVector<float> sizes;
  /// Of the sizes that are not 0.
  float median = 0;
};
} // namespace

FeatureSizes::FeatureSizes(Value weights, ArrayRef<int64_t> axes) {
  ConstantData data = readFloats(weights);
  ArrayRef<int64_t> shape = data.getType().getShape();
  SmallVector<int64_t> strides(shape.size()), position(shape.size());
  int64_t count = 1, feature = 0;
  for (int64_t axis : llvm::reverse(axes))
    strides[axis] = std::exchange(count, count * shape[axis]);
  sizes.resize(count);
  for (float weight : data.getValues<float>()) {
    sizes[feature] = std::max(sizes[feature], std::abs(weight));
    for (size_t axis = shape.size(); axis-- > 0;) {
      feature += strides[axis];
      if (++position[axis] < shape[axis])
        break;
      feature -= strides[axis] * std::exchange(position[axis], 0);
    }
  }
  SmallVector<float> sorted =
      llvm::filter_to_vector(sizes, [](float size) { return size != 0; });
  llvm::sort(sorted);
  median = sorted.empty() ? 0 : sorted[sorted.size() / 2];
}

/// One feature on another scale would leave the rest of its row no levels, and
/// its own weights none. If there is one, this moves the features' `sizes` from
/// the last axis of `weights` to that of `data`.
static void balance(ImplicitLocOpBuilder &b, const FeatureSizes &features,
                    Value &data, Value &weights) {
  constexpr float widestRatio = 8;
  if (!features.hasAbove(widestRatio) && !features.hasBelow(widestRatio))
    return;
  auto toConstant = [&](ArrayRef<float> values) {
    return createConstant(b, b.getLoc(),
                          RankedTensorType::get(values.size(), b.getF32Type()),
                          {reinterpret_cast<const char *>(values.data()),
                           values.size() * sizeof(float)});
  };
  SmallVector<float> divisors = features.sizes;
  llvm::replace(divisors, 0.0F, 1.0F);
  data = AxiswiseScaleOp::create(b, data, toConstant(features.sizes),
                                 getRank(data) - 1);
  weights = DivOp::create(b, weights, toConstant(divisors));
}

template <typename OpT>
static bool quantizeLayer(OpT op) {
  if (!isQuantizable(op.getWeights(), 2) ||
      !isQuantizable(op.getRecurrentWeights(), 2))
    return false;
  // The state never leaves the op, so it cannot be balanced.
  constexpr float widestRatio = 16;
  if (FeatureSizes(op.getRecurrentWeights(), 2).hasAbove(widestRatio)) {
    emitWarning(op.getLoc(), "this layer stays in f32: the recurrent weights "
                             "of one unit dwarf those of the others");
    return false;
  }
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value input = op.getInput(), inputWeights = op.getWeights();
  balance(b, FeatureSizes(inputWeights, 2), input, inputWeights);
  op.getInputMutable().assign(input);
  op.getWeightsMutable().assign(inputWeights);
  auto replace = [&](OpOperand &weights, MutableOperandRange scales) {
    QuantizedLines result = quantizeLines(b, weights.get(), 2);
    weights.set(result.values);
    scales.assign(ReshapeOp::create(
        b, result.scales, getTensorType(result.scales).getShape().drop_back()));
  };
  replace(op.getWeightsMutable(), op.getWeightScalesMutable());
  replace(op.getRecurrentWeightsMutable(), op.getRecurrentScalesMutable());
  return true;
}

/// Moves `axes` of `tensor`, which hold `count` elements, into one last axis.
static Value flattenToEnd(ImplicitLocOpBuilder &b, Value tensor,
                          ArrayRef<int64_t> axes, int64_t count) {
  SmallVector<int64_t> permutation;
  for (int64_t axis : llvm::seq(getRank(tensor)))
    if (!llvm::is_contained(axes, axis))
      permutation.push_back(axis);
  llvm::append_range(permutation, axes);
  Value moved = b.createOrFold<TransposeOp>(tensor, permutation);
  if (axes.size() == 1)
    return moved;
  SmallVector<OpFoldResult> shape = tensor::getMixedSizes(b, b.getLoc(), moved);
  shape.pop_back_n(axes.size());
  shape.push_back(b.getIndexAttr(count));
  return ReshapeOp::create(b, moved, shape);
}

/// Rewrites a contraction of operand 0 with the weights in operand 1.
static bool quantizeProduct(Operation *op, ArrayRef<int64_t> inputAxes,
                            ArrayRef<int64_t> weightAxes) {
  Value input = op->getOperand(0), weights = op->getOperand(1);
  int64_t contracted = inputAxes.size();
  if (contracted == 0 || getRank(input) == contracted ||
      getRank(weights) != contracted + 1 || !isQuantizable(weights, weightAxes))
    return false;
  int64_t count = 1;
  for (int64_t axis : weightAxes)
    count *= getTensorType(weights).getDimSize(axis);

  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value columns = flattenToEnd(b, weights, weightAxes, count);
  Value rows = flattenToEnd(b, input, inputAxes, count);
  balance(b, FeatureSizes(weights, weightAxes), rows, columns);
  QuantizedLines w = quantizeLines(
      b, b.createOrFold<TransposeOp>(columns, ArrayRef<int64_t>{1, 0}), 0);
  QuantizedLines x = quantizeLines(b, rows, getRank(rows) - 1);
  Value sums = CastOp::create(b, MatmulOp::create(b, x.values, w.values),
                              b.getF32Type());
  Value result = MulOp::create(b, MulOp::create(b, sums, w.scales), x.scales);
  IRRewriter rewriter(b);
  replaceWithCasts(rewriter, op, result);
  return true;
}

/// Gives the data of a product by blocks of integers such blocks too.
static bool quantizeBlocks(Operation *op) {
  constexpr int64_t usualBlock = 32;
  DequantizeBlocksOp weights = getConstantBlocks(op->getOperand(1));
  Value data = op->getOperand(0);
  if (!weights || data.getDefiningOp<DequantizeBlocksOp>())
    return bool(weights);
  int64_t depth = weights.getType().getDimSize(weights.getAxis());
  int64_t block = weights.getBlock() < depth ? weights.getBlock() : usualBlock;
  if (weights.getAxis() != WeightsUse::of(op->getOpOperand(1))->depthAxis ||
      depth % block != 0)
    return false;

  OpKit b(op->getLoc(), op);
  Shape shape = b.getShape(data), blocks = shape;
  shape.back() = depth;
  blocks.back() = depth / block;
  Shape split = blocks;
  split.push_back(block);
  QuantizedLines lines = quantizeLines(b, b.reshape(data, split), shape.size());
  Value zeros =
      b.broadcast(createSplat(b, b.getLoc(), b.getI8Type(), 0), blocks);
  Value values = b.reshape(lines.values, shape);
  op->setOperand(
      0, b.build<DequantizeBlocksOp>(values, b.reshape(lines.scales, blocks),
                                     zeros, shape.size() - 1, block));
  return true;
}

namespace {
struct Quantize : nn::impl::QuantizePassBase<Quantize> {
  void runOnOperation() override {
    foldConstants(getOperation());
    bool changed = false;
    getOperation()->walk([&](Operation *op) {
      changed |= isa<QuantizeOp>(op);
      if (!isNarrowableLayer(op))
        return;
      if (multipliesByMatrix(op) && quantizeBlocks(op)) {
        changed = true;
        return;
      }
      changed |=
          TypeSwitch<Operation *, bool>(op)
              .Case<GruOp, LstmOp, RnnOp>(
                  [](auto op) { return quantizeLayer(op); })
              .Case([](MatmulOp op) {
                return quantizeProduct(op, getRank(op.getLhs()) - 1,
                                       int64_t(0));
              })
              .Case([](TensordotOp op) {
                return quantizeProduct(op, op.getLhsAxes(), op.getRhsAxes());
              })
              .Case([](LinearOp op) {
                auto [inputAxes, weightAxes] = op.getContractedAxes();
                return quantizeProduct(op, inputAxes, weightAxes);
              })
              .Default(false);
    });
    if (!changed)
      emitWarning(getOperation()->getLoc(),
                  "nothing was quantized: int8 applies to recurrent layers and "
                  "matrix products whose weights are f32 constants");
    foldConstants(getOperation());
  }
};
} // namespace
