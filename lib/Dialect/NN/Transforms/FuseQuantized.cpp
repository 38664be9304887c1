//===- FuseQuantized.cpp - Computes on quantized tensors as they are ------===//
//
//   x = dequantize(q, sx, zx)            s = conv(i32(q) - zx, i32(w) - zw)
//   y = conv(x, dequantize(w, sw, zw))   y = f32(s) * (sx * sw / sy)
//   r = quantize(y, sy, zy)              r = quantize(y, 1, zy)
//
// The back end finds the bytes behind the i32 operands on the right, and the
// rest becomes the product's tail.
//
//===----------------------------------------------------------------------===//

#include "IntegerProducts.h"
#include "nn/Dialect/NN/IR/Evaluator.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

namespace mlir::nn {
#define GEN_PASS_DEF_FUSEQUANTIZEDPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

/// The one scale of a quantization op, if it is a constant of ordinary size.
static std::optional<double> getPositiveScale(Operation *op) {
  std::optional<ConstantData> scale = ConstantData::get(op->getOperand(1));
  if (!scale || !isPerTensor(op) || !(scale->getDouble(0) > 1e-18) ||
      scale->getDouble(0) > 1e18)
    return std::nullopt;
  return scale->getDouble(0);
}

static void setElementType(Value tensor, Type element) {
  tensor.setType(getTensorType(tensor).clone(element));
}

//===----------------------------------------------------------------------===//
// Moving bytes
//===----------------------------------------------------------------------===//

/// Whether every window of `op` holds a cell of the input.
static bool hasNoEmptyWindow(MaxPoolOp op) {
  Window window = op.getWindow();
  return op.getRounding() != Rounding::CoverAll &&
         llvm::all_of(llvm::seq(window.getRank()), [&](size_t i) {
           return window.dilations[i] == 1 &&
                  std::max(window.padsBegin[i], window.padsEnd[i]) <
                      window.kernel[i];
         });
}

/// Whether `op` may work on the integers of `source`, its first operand.
static bool commutesWithScaling(Operation *op, DequantizeOp source) {
  if (isa<TransposeOp>(op))
    return source.getType().getShape() ==
           getTensorType(source.getInput()).getShape();
  if (!isPerTensor(source))
    return false;
  if (auto pool = dyn_cast<MaxPoolOp>(op))
    return getPositiveScale(source) && hasNoEmptyWindow(pool);
  if (auto pad = dyn_cast<PadOp>(op)) {
    std::optional<ConstantData> value = ConstantData::get(pad.getValue());
    return !pad.getValue() || (value && value->isAll(0));
  }
  return isa<Depth2SpaceOp, GatherOp, ReshapeOp, SliceOp, Space2DepthOp, TileOp,
             tensor::CastOp>(op) &&
         isTensor(op->getResult(0).getType());
}

/// op(dequantize(q)) -> dequantize(op(q))
static void sinkDequantize(Operation *op) {
  auto source = op->getNumOperands()
                    ? op->getOperand(0).getDefiningOp<DequantizeOp>()
                    : nullptr;
  if (!source || !commutesWithScaling(op, source))
    return;
  OpKit b(op->getLoc(), op);
  auto follow = [&](Value parameter) {
    if (isPerTensor(source))
      return b.reshape(parameter, {});
    return b.transpose(withRank(b, parameter, getRank(source)),
                       cast<TransposeOp>(op).getPermutation());
  };
  Value scale = follow(source.getScale()), zero = follow(source.getZeroPoint());
  op->setOperand(0, source.getInput());
  if (auto pool = dyn_cast<MaxPoolOp>(op))
    pool.setIsUnsigned(source.getIsUnsigned());
  if (auto pad = dyn_cast<PadOp>(op); pad && pad.getMode() == PadMode::Constant)
    pad.getValueMutable().assign(zero);

  Value result = op->getResult(0);
  Type type = result.getType();
  setElementType(result, getElementType(zero));
  b.setInsertionPointAfter(op);
  auto reals = DequantizeOp::create(b, type, result, scale, zero,
                                    source.getIsUnsigned());
  result.replaceAllUsesExcept(reals, reals);
}

static bool undoes(QuantizeOp op, DequantizeOp source) {
  std::optional<ConstantData> own = ConstantData::get(op.getZeroPoint()),
                              other = ConstantData::get(source.getZeroPoint());
  return own && other && getPositiveScale(op) == getPositiveScale(source) &&
         own->getBytes() == other->getBytes() &&
         op.getIsUnsigned() == source.getIsUnsigned();
}

/// Whether `tensor` is made of integers and finite constants, by nearby ops
/// that give NaN only after an overflow.
static bool hasNoNaN(Value tensor) {
  constexpr size_t mostVisited = 256;
  SetVector<Value> visited;
  visited.insert(tensor);
  for (size_t i = 0; i < visited.size(); ++i) {
    Value value = visited[i];
    if (!isFloatTensor(value.getType()) || isFiniteConstant(value))
      continue;
    Operation *op = value.getDefiningOp();
    if (i >= mostVisited ||
        !isa_and_present<AddOp, AxiswiseBiasOp, AxiswiseScaleOp, ClippedReluOp,
                         ConcatOp, ConvOp, DequantizeOp, EluOp, GeluOp,
                         HardSigmoidOp, LeakyReluOp, LinearOp, MatmulOp,
                         MaximumOp, MaxPoolOp, MinimumOp, MulOp, PadOp, ReluOp,
                         ReshapeOp, ScalarAffineOp, SelectOp, SigmoidOp,
                         SliceOp, SubOp, TanhOp, TransposeOp>(op))
      return false;
    visited.insert_range(op->getOperands());
  }
  return true;
}

/// quantize(op(x)) -> op(quantize(x)), until it cancels or meets arithmetic.
static void hoistQuantize(QuantizeOp first) {
  SmallVector<QuantizeOp> pending = {first};
  while (!pending.empty()) {
    QuantizeOp op = pending.pop_back_val();
    Operation *source = op.getInput().getDefiningOp();
    if (!source || !getPositiveScale(op) ||
        !ConstantData::get(op.getZeroPoint()))
      continue;
    IRRewriter rewriter(op);
    if (auto reals = dyn_cast<DequantizeOp>(source);
        reals && undoes(op, reals)) {
      replaceWithCasts(rewriter, op, reals.getInput());
      continue;
    }
    if (!isa<ConcatOp, MaxPoolOp, ReshapeOp>(source) || !source->hasOneUse())
      continue;
    // NaN wins a maximum, and its byte, the lowest, would lose.
    if (isa<MaxPoolOp>(source) && !hasNoNaN(source->getOperand(0)))
      continue;

    OpKit b(op.getLoc(), source);
    auto copy = [&](Value constant) {
      return b.reshape(b.clone(*constant.getDefiningOp())->getResult(0), {});
    };
    Value scale = copy(op.getScale()), zero = copy(op.getZeroPoint());
    for (OpOperand &operand : source->getOpOperands()) {
      if (!isTensor(operand.get().getType()))
        continue;
      pending.push_back(QuantizeOp::create(b, operand.get(), scale, zero,
                                           op.getIsUnsigned()));
      operand.set(pending.back());
    }
    if (auto pool = dyn_cast<MaxPoolOp>(source))
      pool.setIsUnsigned(op.getIsUnsigned());
    setElementType(op.getInput(), getElementType(zero));
    replaceWithCasts(rewriter, op, op.getInput());
  }
}

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

/// A constant repeated to `shape`, however much larger that makes it.
static Value repeatConstant(OpKit &b, Value constant, ArrayRef<int64_t> shape) {
  Attribute value;
  matchPattern(constant, m_Constant(&value));
  auto repeated = BroadcastOp::create(b, constant, b.getMixed(Shape(shape)));
  return arith::ConstantOp::create(
      b, evaluate(repeated, value, INT64_MAX)->front());
}

/// Bytes whose scale is the same along a layer's sums are one long block.
static void keepWeightsNarrow(DequantizeOp op) {
  constexpr int64_t shortestBlock = 16;
  RankedTensorType type = getTensorType(op.getInput());
  if (!type.getElementType().isInteger(8) ||
      op.getType() != type.clone(Float32Type::get(op.getContext())) ||
      type.getNumElements() <= kSmallConstantElements)
    return;
  for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
    std::optional<WeightsUse> weights = WeightsUse::of(use);
    if (!weights)
      continue;
    int64_t axis = weights->depthAxis, depth = type.getDimSize(axis);
    auto isEven = [&](Value parameter) {
      int64_t own = axis - (type.getRank() - getRank(parameter));
      return own < 0 || getTensorType(parameter).getDimSize(own) == 1;
    };
    if (depth < shortestBlock || !isEven(op.getScale()) ||
        !isEven(op.getZeroPoint()))
      continue;
    OpKit b(op.getLoc(), op);
    SmallVector<int64_t> blocks(type.getShape());
    blocks[axis] = 1;
    Value scale = repeatConstant(b, op.getScale(), blocks);
    use.set(b.build<DequantizeBlocksOp>(
        op.getInput(), scale, repeatConstant(b, op.getZeroPoint(), blocks),
        axis, depth, op.getIsUnsigned()));
  }
}

static void resolveConstant(DequantizeOp op) {
  if (!llvm::all_of(op->getOperands(), [](Value x) {
        return ConstantData::get(x) || getNarrowConstant(x);
      }))
    return;
  if (!getNarrowConstant(op.getScale()))
    keepWeightsNarrow(op);
  if (!op->use_empty())
    decomposeAndFold(op);
}

//===----------------------------------------------------------------------===//
// Merging scales
//===----------------------------------------------------------------------===//

constexpr int kLongestScaledChain = 8;

/// The operands of the op that makes `tensor` whose scaling scales it, if
/// nothing else reads it.
static MutableArrayRef<OpOperand> getScaledOperands(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (!op || !tensor.hasOneUse())
    return {};
  if (isa<AddOp, AxiswiseBiasOp, ClippedReluOp, LeakyReluOp, MaximumOp,
          MinimumOp, ReluOp, SubOp>(op))
    return op->getOpOperands();
  if (isa<AxiswiseScaleOp, MulOp>(op) && ConstantData::get(op->getOperand(1)))
    return op->getOpOperands().take_back();
  return {};
}

/// Whether `tensor` is scaled integers, through ops that scaling passes.
static bool comesFromIntegers(Value tensor, int depth = 0) {
  if (auto cast = tensor.getDefiningOp<CastOp>())
    return depth > 0 && isIntegerTensor(cast.getInput().getType());
  if (tensor.getDefiningOp<DequantizeOp>())
    return true;
  return depth < kLongestScaledChain && !getScaledOperands(tensor).empty() &&
         llvm::any_of(
             tensor.getDefiningOp()->getOperands(),
             [&](Value x) { return comesFromIntegers(x, depth + 1); });
}

/// Divides what `use` reads by `divisor`, in the constants where it can.
static void divideOperand(OpOperand &use, double divisor, int depth = 0) {
  OpKit b(use.getOwner()->getLoc(), use.getOwner());
  Value x = use.get();
  if (auto reals = x.getDefiningOp<DequantizeOp>()) {
    auto own = cast<DequantizeOp>(b.clone(*reals));
    use.set(own);
    return divideOperand(own.getScaleMutable(), divisor);
  }
  if (ConstantData::get(x))
    return use.set(b.build<DivOp>(x, b.number(x, divisor)));
  MutableArrayRef<OpOperand> operands = getScaledOperands(x);
  if (operands.empty() || depth == kLongestScaledChain)
    return use.set(b.build<MulOp>(x, b.number(x, 1 / divisor)));
  if (auto clip = x.getDefiningOp<ClippedReluOp>())
    clip.setCapAttr(b.getF64FloatAttr(clip.getCap() / divisor));
  for (OpOperand &operand : operands)
    divideOperand(operand, divisor, depth + 1);
}

/// Skips the rectifier before `op`, if saturation does the same.
static void dropRectifier(QuantizeOp op, double scale) {
  std::optional<ConstantData> zero = ConstantData::get(op.getZeroPoint());
  Operation *source = op.getInput().getDefiningOp();
  auto clip = dyn_cast_if_present<ClippedReluOp>(source);
  if (zero && zero->isAll(op.getIsUnsigned() ? 0 : INT8_MIN) &&
      (clip ? clip.getCap() / scale > UINT8_MAX - 0.25
            : isa_and_present<ReluOp>(source))) {
    op.getInputMutable().assign(source->getOperand(0));
    if (source->use_empty())
      source->erase();
  }
}

static void mergeScale(QuantizeOp op) {
  std::optional<double> scale = getPositiveScale(op);
  if (!scale)
    return;
  dropRectifier(op, *scale);
  if (*scale == 1 || !comesFromIntegers(op.getInput()))
    return;
  divideOperand(op.getInputMutable(), *scale);
  OpKit b(op.getLoc(), op);
  op.getScaleMutable().assign(b.number(op.getInput(), 1));
}

void nn::fuseQuantized(Operation *root) {
  // Each step counts uses and reads constants.
  auto step = [&](auto rewrite) {
    root->walk(rewrite);
    eraseDeadOps(root);
    foldConstants(root);
  };
  auto findBytes = [](Operation *op) {
    return isa<CastOp, DequantizeOp, QuantizeOp>(op) &&
                   (!isa<CastOp>(op) || CenteredBytes::find(op->getResult(0)))
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  if (!root->walk(findBytes).wasInterrupted())
    return;
  step(sinkDequantize);
  step(hoistQuantize);
  step(sumIntegers);
  step(resolveConstant);
  step(narrowIntegerWeights);
  step(mergeScale);
}

namespace {
struct FuseQuantized : nn::impl::FuseQuantizedPassBase<FuseQuantized> {
  void runOnOperation() override { fuseQuantized(getOperation()); }
};
} // namespace
