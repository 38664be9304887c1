//===- Quantize.cpp - Runs layers and matrix products in int8 -------------===//

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nn/Dialect/Constants.h"
#include "nn/Dialect/NNOps.h"
#include "nn/Dialect/Rewriting.h"
#include "nn/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn {
#define GEN_PASS_DEF_QUANTIZEPASS
#include "nn/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

/// Longer sums could overflow an i32.
static constexpr int64_t kMaxTerms = INT32_MAX / (127 * 127);

namespace {
/// `values` in [-127, 127] times `scales` approximates a tensor.
struct Quantized {
  Value values, scales;
};
} // namespace

/// Quantizes each line of `tensor` along `axis`, which the scales keep as 1.
/// NaN and infinity end up in the scale, and so in everything computed from the
/// line.
static Quantized quantize(ImplicitLocOpBuilder &b, Value tensor, int64_t axis) {
  Value zero = createSplat(b, b.getLoc(), b.getF32Type(), 0);
  Value limit = createSplat(b, b.getLoc(), b.getF32Type(), 127);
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
  std::optional<ConstantData> data = ConstantData::get(weights);
  if (!data || !getElementType(weights).isF32() || data->getNumElements() == 0)
    return false;
  int64_t terms = 1;
  for (int64_t axis : axes)
    terms *= data->getType().getDimSize(axis);
  return terms <= kMaxTerms;
}

template <typename OpT>
static void quantizeLayer(OpT op) {
  if (!isQuantizable(op.getWeights(), 2) ||
      !isQuantizable(op.getRecurrentWeights(), 2))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto replace = [&](OpOperand &weights, MutableOperandRange scales) {
    Quantized result = quantize(b, weights.get(), 2);
    weights.set(result.values);
    scales.assign(ReshapeOp::create(
        b, result.scales, getTensorType(result.scales).getShape().drop_back()));
  };
  replace(op.getWeightsMutable(), op.getWeightScalesMutable());
  replace(op.getRecurrentWeightsMutable(), op.getRecurrentScalesMutable());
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
static void quantizeProduct(Operation *op, ArrayRef<int64_t> inputAxes,
                            ArrayRef<int64_t> weightAxes) {
  Value input = op->getOperand(0), weights = op->getOperand(1);
  int64_t contracted = inputAxes.size();
  if (contracted == 0 || getRank(input) == contracted ||
      getRank(weights) != contracted + 1 || !isQuantizable(weights, weightAxes))
    return;
  int64_t count = 1;
  for (int64_t axis : weightAxes)
    count *= getTensorType(weights).getDimSize(axis);

  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value matrix = b.createOrFold<TransposeOp>(
      flattenToEnd(b, weights, weightAxes, count), ArrayRef<int64_t>{1, 0});
  Quantized w = quantize(b, matrix, 0);
  Value rows = flattenToEnd(b, input, inputAxes, count);
  Quantized x = quantize(b, rows, getRank(rows) - 1);
  Value sums = CastOp::create(b, MatmulOp::create(b, x.values, w.values),
                              b.getF32Type());
  Value result = MulOp::create(b, MulOp::create(b, sums, w.scales), x.scales);
  IRRewriter rewriter(b);
  replaceWithCasts(rewriter, op, result);
}

namespace {
struct Quantize : nn::impl::QuantizePassBase<Quantize> {
  void runOnOperation() override {
    foldConstants(getOperation());
    getOperation()->walk([](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<GruOp, LstmOp, RnnOp>([](auto op) { quantizeLayer(op); })
          .Case([](MatmulOp op) {
            quantizeProduct(op, getRank(op.getLhs()) - 1, int64_t(0));
          })
          .Case([](TensordotOp op) {
            quantizeProduct(op, op.getLhsAxes(), op.getRhsAxes());
          })
          .Case([](LinearOp op) {
            auto [inputAxes, weightAxes] = op.getContractedAxes();
            quantizeProduct(op, inputAxes, weightAxes);
          });
    });
    foldConstants(getOperation());
  }
};
} // namespace
