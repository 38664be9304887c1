//===- RaiseIdioms.cpp - Ops that exporters spell out ---------------------===//
//
// The walk meets an op after its operands, so a larger idiom sees the smaller
// ones inside it already raised.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/Iterators.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Support/Constants.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace mlir::nn {
#define GEN_PASS_DEF_RAISEIDIOMSPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

template <typename OpT>
static OpT getOp(Value value) {
  return value ? value.getDefiningOp<OpT>() : nullptr;
}

/// The number that fills a constant of floats.
static std::optional<double> getNumber(Value value) {
  std::optional<ConstantData> data = ConstantData::get(value);
  if (!data || !data->isSplat() || !isFloatTensor(value.getType()))
    return std::nullopt;
  return data->getDouble(0);
}

/// Whether `value` is `number`, to within the rounding of an f32.
static bool isScalar(Value value, double number) {
  std::optional<double> scalar = getNumber(value);
  return scalar && std::abs(*scalar - number) <= 2e-7 * std::abs(number);
}

/// Returns the other operand of a commutative `OpT` of `number`.
template <typename OpT>
static Value matchWith(Value value, double number) {
  auto op = getOp<OpT>(value);
  if (!op)
    return {};
  return isScalar(op.getRhs(), number)   ? op.getLhs()
         : isScalar(op.getLhs(), number) ? op.getRhs()
                                         : Value();
}

/// Returns x if `value` is x / `divisor`, or x times its reciprocal.
static Value matchDividedBy(Value value, double divisor) {
  if (auto div = getOp<DivOp>(value))
    return isScalar(div.getRhs(), divisor) ? div.getLhs() : Value();
  return matchWith<MulOp>(value, 1 / divisor);
}

/// Returns a and b if `op` is a / b or a * (1 / b).
static std::pair<Value, Value> matchQuotient(Operation *op) {
  if (auto div = dyn_cast<DivOp>(op))
    return {div.getLhs(), div.getRhs()};
  for (unsigned side : {0, 1})
    if (auto inverse = getOp<DivOp>(op->getOperand(side));
        inverse && isScalar(inverse.getLhs(), 1))
      return {op->getOperand(1 - side), inverse.getRhs()};
  return {};
}

/// Returns x if `value` is x to the power `exponent`, which is 2 or 3.
static Value matchPower(Value value, double exponent) {
  if (auto pow = getOp<PowOp>(value))
    return isScalar(pow.getRhs(), exponent) ? pow.getLhs() : Value();
  auto mul = getOp<MulOp>(value);
  if (!mul)
    return {};
  for (unsigned side : {0, 1}) {
    Value rest = mul->getOperand(1 - side);
    if (mul->getOperand(side) == (exponent == 2 ? rest : matchPower(rest, 2)))
      return mul->getOperand(side);
  }
  return {};
}

/// Returns x if `value` is a float x that is widened to f64.
static Value matchWidened(Value value) {
  auto cast = getOp<CastOp>(value);
  return cast && getElementType(value).isF64() &&
                 isFloatTensor(cast.getInput().getType())
             ? cast.getInput()
             : Value();
}

//===----------------------------------------------------------------------===//
// Normalizations
//===----------------------------------------------------------------------===//

/// Returns x and the first axis, if `value` is the mean of x over all axes from
/// there on, and keeps them.
static std::pair<Value, int64_t> matchTrailingMean(Value value) {
  Value x;
  SmallVector<int64_t> axes;
  if (auto mean = getOp<MeanOp>(value); mean && mean.getKeepDims()) {
    x = mean.getInput();
    axes.assign(mean.getAxes());
  } else if (getOp<DivOp>(value) || getOp<MulOp>(value)) {
    Operation *scaling = value.getDefiningOp();
    Value total = x = scaling->getOperand(
        getNumber(scaling->getOperand(0)).has_value() ? 1 : 0);
    // TOSA sums one axis at a time.
    for (SumOp sum; (sum = getOp<SumOp>(x)) && sum.getKeepDims();
         x = sum.getInput())
      llvm::append_range(axes, sum.getAxes());
    Extent count = product(llvm::map_to_vector(axes, [&](int64_t axis) {
      return Extent(getTensorType(x).getDimSize(axis));
    }));
    if (!count.isStatic() ||
        matchDividedBy(value, double(count.getStatic())) != total)
      return {};
  }
  llvm::sort(axes);
  if (axes.empty() || !llvm::equal(axes, llvm::seq(axes.front(), getRank(x))))
    return {};
  return {x, axes.front()};
}

/// Returns what `matchTrailingMean` does, if `value` is x - mean(x).
static std::pair<Value, int64_t> matchCentered(Value value) {
  auto sub = getOp<SubOp>(value);
  if (!sub)
    return {};
  auto mean = matchTrailingMean(sub.getRhs());
  return mean.first == sub.getLhs() ? mean : decltype(mean)();
}

/// Returns a and b if `op` is a / sqrt(b), in any spelling.
static std::pair<Value, Value> matchDividedByRoot(Operation *op) {
  auto [dividend, divisor] = matchQuotient(op);
  if (auto root = getOp<SqrtOp>(divisor))
    return {dividend, root.getInput()};
  if (isa<MulOp>(op))
    for (unsigned side : {0, 1})
      if (auto root = getOp<RsqrtOp>(op->getOperand(side)))
        return {op->getOperand(1 - side), root.getInput()};
  return {};
}

/// (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon), over trailing axes.
static Value raiseLayerNorm(OpBuilder &builder, Operation *op) {
  auto [centered, radicand] = matchDividedByRoot(op);
  auto [x, axis] = matchCentered(centered);
  auto sum = getOp<AddOp>(radicand);
  if (!x || !sum)
    return {};
  unsigned side = getNumber(sum.getLhs()).has_value();
  Value variance = sum->getOperand(side);
  std::optional<double> epsilon = getNumber(sum->getOperand(1 - side));
  // PyTorch computes the variance in f64.
  if (auto narrowing = getOp<CastOp>(variance))
    variance = narrowing.getInput();
  auto [squares, squaresAxis] = matchTrailingMean(variance);
  auto [again, againAxis] = matchCentered(matchPower(squares, 2));
  if (!epsilon || !(*epsilon >= 0) || squaresAxis != axis ||
      againAxis != axis || (again != x && matchWidened(again) != x))
    return {};
  return LayerNormOp::create(builder, op->getLoc(), x, axis, *epsilon);
}

/// x / sqrt(mean(x^2) + epsilon), over trailing axes.
static Value raiseRmsNorm(OpBuilder &builder, Operation *op) {
  auto [x, radicand] = matchDividedByRoot(op);
  auto sum = getOp<AddOp>(radicand);
  // A layer norm that was not raised is better left to show what it is.
  if (!sum || matchCentered(x).first)
    return {};
  unsigned side = getNumber(sum.getLhs()).has_value();
  std::optional<double> epsilon = getNumber(sum->getOperand(1 - side));
  auto [squares, axis] = matchTrailingMean(sum->getOperand(side));
  if (!epsilon || !(*epsilon >= 0) || matchPower(squares, 2) != x)
    return {};
  return RmsNormOp::create(builder, op->getLoc(), x, axis, *epsilon);
}

/// Returns the maximum if `shifted` is x - max(x) along one axis, and `total`
/// is the sum of exp(`shifted`) along it.
static MaxOp matchSumOfPowers(Value shifted, Value total) {
  auto sub = getOp<SubOp>(shifted);
  auto sum = getOp<SumOp>(total);
  if (!sub || !sum)
    return {};
  auto exp = getOp<ExpOp>(sum.getInput());
  auto max = getOp<MaxOp>(sub.getRhs());
  bool matches = exp && max && exp.getInput() == shifted &&
                 max.getInput() == sub.getLhs() && max.getKeepDims() &&
                 sum.getKeepDims() && max.getAxes() == sum.getAxes() &&
                 max.getAxes().size() == 1;
  return matches ? max : nullptr;
}

static Value raiseSoftmax(OpBuilder &builder, Operation *op) {
  auto [powers, total] = matchQuotient(op);
  auto exp = getOp<ExpOp>(powers);
  MaxOp max = exp ? matchSumOfPowers(exp.getInput(), total) : nullptr;
  if (!max)
    return {};
  return SoftmaxOp::create(builder, op->getLoc(), max.getInput(),
                           max.getAxes().front());
}

static Value raiseLogSoftmax(OpBuilder &builder, SubOp op) {
  auto log = getOp<LogOp>(op.getRhs());
  MaxOp max = log ? matchSumOfPowers(op.getLhs(), log.getInput()) : nullptr;
  if (!max)
    return {};
  return LogSoftmaxOp::create(builder, op.getLoc(), max.getInput(),
                              max.getAxes().front());
}

/// A sum over each window, which is a depthwise convolution with ones, divided
/// by the window's size.
static Value raiseAveragePool(OpBuilder &builder, Operation *op) {
  auto conv = getOp<ConvOp>(op->getOperand(0));
  if (!conv || getNumber(conv.getWeights()) != 1)
    return {};
  ArrayRef<int64_t> shape = conv.getWeights().getType().getShape();
  OrderAttr order = conv.getWeightOrder();
  int64_t cells =
      conv.getWeights().getType().getNumElements() / conv.getGroups();
  if (shape[order.indexOf('C')] != 1 ||
      shape[order.indexOf('N')] != conv.getGroups() ||
      matchDividedBy(op->getResult(0), double(cells)) != conv.getResult())
    return {};
  return AveragePoolOp::create(builder, op->getLoc(), conv.getInput(),
                               conv.getOrder(), conv.getWindow(),
                               Rounding::Floor, Divisor::Window);
}

//===----------------------------------------------------------------------===//
// Activations
//===----------------------------------------------------------------------===//

/// Whether `value` is 1 + erf(x / sqrt(2)).
static bool isErfTerm(Value value, Value x) {
  auto erf = getOp<ErfOp>(matchWith<AddOp>(value, 1));
  return erf && matchDividedBy(erf.getInput(), llvm::numbers::sqrt2) == x;
}

/// Whether `value` is 1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)).
static bool isTanhTerm(Value value, Value x) {
  auto tanh = getOp<TanhOp>(matchWith<AddOp>(value, 1));
  if (!tanh)
    return false;
  auto sum = getOp<AddOp>(
      matchWith<MulOp>(tanh.getInput(), std::sqrt(2 / llvm::numbers::pi)));
  return sum && sum.getLhs() == x &&
         matchPower(matchWith<MulOp>(sum.getRhs(), 0.044715), 3) == x;
}

/// The product of 0.5, x and one of the terms above, in any order.
static Value raiseGelu(OpBuilder &builder, MulOp outer) {
  for (unsigned side : {0, 1}) {
    auto inner = outer->getOperand(side).getDefiningOp<MulOp>();
    if (!inner)
      continue;
    SmallVector<Value, 3> factors{inner.getLhs(), inner.getRhs(),
                                  outer->getOperand(1 - side)};
    llvm::erase_if(factors, [](Value factor) { return isScalar(factor, 0.5); });
    if (factors.size() != 2)
      continue;
    for (unsigned position : {0, 1}) {
      Value x = factors[position], term = factors[1 - position];
      bool approximate = isTanhTerm(term, x);
      if (approximate || isErfTerm(term, x))
        return GeluOp::create(builder, outer.getLoc(), x, approximate);
    }
  }
  return {};
}

/// The larger or smaller of `x` and `bound`, as a rectifier if it is one.
static Value raiseRectifier(OpBuilder &builder, Location loc, bool isMax,
                            Value x, Value bound) {
  std::optional<double> number = getNumber(bound);
  if (isMax && number == 0)
    return ReluOp::create(builder, loc, x);
  if (auto relu = getOp<ReluOp>(x);
      relu && !isMax && number > 0 && std::isfinite(*number))
    return ClippedReluOp::create(builder, loc, relu.getInput(), *number);
  return {};
}

/// A choice between x and a number, by comparing the two.
static Value raiseChoice(OpBuilder &builder, SelectOp op) {
  Operation *test = op.getCondition().getDefiningOp();
  if (!isa_and_present<GreaterEqualOp, GreaterOp, LessEqualOp, LessOp>(test))
    return {};
  Value x = test->getOperand(0), bound = test->getOperand(1);
  bool isAbove = isa<GreaterEqualOp, GreaterOp>(test);
  if (!getNumber(bound)) {
    std::swap(x, bound);
    isAbove = !isAbove;
  }
  std::optional<double> number = getNumber(bound);
  if (!number || !std::isfinite(*number))
    return {};
  Location loc = op.getLoc();
  // A NaN fails the test, so the two forms differ in what becomes of it.
  if (op.getOnTrue() == x && getNumber(op.getOnFalse()) == 0 && isAbove &&
      (isa<GreaterOp, LessOp>(test) || *number == 0))
    return ThresholdReluOp::create(builder, loc, x, *number);
  if (op.getOnFalse() != x || getNumber(op.getOnTrue()) != number)
    return {};
  if (Value rectifier = raiseRectifier(builder, loc, !isAbove, x, bound))
    return rectifier;
  if (isAbove)
    return MinimumOp::create(builder, loc, x, bound);
  return MaximumOp::create(builder, loc, x, bound);
}

/// PyTorch compares with a Python number in f64, which few GPUs have.
static void narrowComparison(OpBuilder &builder, Operation *op) {
  Value x = matchWidened(op->getOperand(0));
  std::optional<double> number = getNumber(op->getOperand(1));
  if (!x || !number)
    return;
  Value bound = createSplat(builder, op->getLoc(), getElementType(x), *number,
                            getTensorType(op->getOperand(1)).getShape());
  if (getNumber(bound) == number &&
      x.getType() == getTensorType(op->getOperand(0)).clone(getElementType(x)))
    op->setOperands({x, bound});
}

//===----------------------------------------------------------------------===//
// Rotary embedding
//===----------------------------------------------------------------------===//

/// Returns x if `value` is the first or the second half of its last axis.
static Value matchHalf(Value value, bool isSecond) {
  auto slice = getOp<SliceOp>(value);
  if (!slice || slice.getAxes() != ArrayRef(getRank(value) - 1) ||
      slice.getSteps()[0] != 1)
    return {};
  int64_t half = slice.getType().getShape().back();
  bool matches = half > 0 &&
                 slice.getInput().getType().getShape().back() == 2 * half &&
                 slice.getStaticStarts()[0] == (isSecond ? half : 0);
  return matches ? slice.getInput() : Value();
}

/// Returns x if `value` is its second half, negated, and then its first.
static Value matchTurned(Value value) {
  auto concat = getOp<ConcatOp>(value);
  if (!concat || concat->getNumOperands() != 2 ||
      concat.getAxis() != getRank(value) - 1)
    return {};
  auto negated = getOp<NegOp>(concat->getOperand(0));
  Value x = matchHalf(concat->getOperand(1), /*isSecond=*/false);
  return negated && matchHalf(negated.getInput(), /*isSecond=*/true) == x
             ? x
             : Value();
}

/// Whether `factor` broadcasts to `x` without enlarging it.
static bool spreadsOver(Value factor, Value x) {
  return getRank(factor) <= getRank(x) &&
         llvm::all_of(llvm::zip(llvm::reverse(getTensorType(factor).getShape()),
                                llvm::reverse(getTensorType(x).getShape())),
                      [](auto pair) {
                        return std::get<0>(pair) == 1 || std::get<1>(pair) != 1;
                      });
}

/// x * cos + turned(x) * sin, in any order.
static Value raiseRotary(OpBuilder &builder, AddOp op) {
  for (unsigned order : llvm::seq(8)) {
    auto kept = getOp<MulOp>(op->getOperand(order & 1));
    auto turned = getOp<MulOp>(op->getOperand(~order & 1));
    if (!kept || !turned || !isFloatTensor(op.getType()))
      return {};
    Value x = kept->getOperand(order >> 1 & 1),
          cos = kept->getOperand(~order >> 1 & 1);
    Value sin = turned->getOperand(~order >> 2 & 1);
    if (matchTurned(turned->getOperand(order >> 2 & 1)) == x &&
        spreadsOver(cos, x) && spreadsOver(sin, x))
      return RotaryOp::create(builder, op.getLoc(), x, cos, sin);
  }
  return {};
}

static Value raiseIdiom(Operation *op) {
  OpBuilder builder(op);
  return TypeSwitch<Operation *, Value>(op)
      .Case<DivOp, MulOp>([&](Operation *) -> Value {
        for (auto *raise :
             {raiseLayerNorm, raiseRmsNorm, raiseSoftmax, raiseAveragePool})
          if (Value raised = raise(builder, op))
            return raised;
        auto mul = dyn_cast<MulOp>(op);
        return mul ? raiseGelu(builder, mul) : Value();
      })
      .Case([&](AddOp add) { return raiseRotary(builder, add); })
      .Case([&](SubOp sub) { return raiseLogSoftmax(builder, sub); })
      .Case([&](SelectOp select) { return raiseChoice(builder, select); })
      .Case<MaximumOp, MinimumOp>([&](auto pair) {
        return raiseRectifier(builder, op->getLoc(), isa<MaximumOp>(op),
                              pair.getLhs(), pair.getRhs());
      })
      .Case<EqualOp, GreaterEqualOp, GreaterOp, LessEqualOp, LessOp,
            NotEqualOp>([&](Operation *) {
        narrowComparison(builder, op);
        return Value();
      })
      .Default({});
}

void nn::raiseIdioms(Operation *root) {
  root->walk([](Operation *op) {
    // Another type means that one of the constants enlarges the result.
    Value raised = raiseIdiom(op);
    if (raised && raised.getType() == op->getResult(0).getType())
      op->getResult(0).replaceAllUsesWith(raised);
  });
  eraseDeadOps(root);
}

void nn::eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && isOpTriviallyDead(op))
      op->erase();
  });
}

namespace {
struct RaiseIdioms : nn::impl::RaiseIdiomsPassBase<RaiseIdioms> {
  void runOnOperation() override { raiseIdioms(getOperation()); }
};
} // namespace
