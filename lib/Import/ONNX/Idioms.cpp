//===- Idioms.cpp - Ops that exporters spell out --------------------------===//

#include "Idioms.h"

#include "nn/Dialect/NN/IR/ActivationOps.h"
#include "nn/Dialect/NN/IR/BinaryOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"
#include "nn/Support/Constants.h"

#include <cmath>

namespace mlir::nn::importer {

/// Returns a float constant of rank 0.
static std::optional<double> getScalar(Value value) {
  std::optional<ConstantData> data = ConstantData::get(value);
  if (!data || getRank(value) != 0 || !isFloatTensor(value.getType()))
    return std::nullopt;
  return data->getDouble(0);
}

/// Whether `value` is the scalar `number`, to within the rounding of an f32.
static bool isScalar(Value value, double number) {
  std::optional<double> scalar = getScalar(value);
  return scalar && std::abs(*scalar - number) <= 2e-7 * std::abs(number);
}

/// Returns the other operand of a commutative `OpT` of the scalar `number`.
template <typename OpT>
static Value matchWith(Value value, double number) {
  auto op = value ? value.getDefiningOp<OpT>() : nullptr;
  if (!op)
    return {};
  return isScalar(op.getRhs(), number)   ? op.getLhs()
         : isScalar(op.getLhs(), number) ? op.getRhs()
                                         : Value();
}

/// Returns x if `value` is x to the power `exponent`.
static Value matchPower(Value value, double exponent) {
  if (auto pow = value ? value.getDefiningOp<PowOp>() : nullptr)
    return isScalar(pow.getRhs(), exponent) ? pow.getLhs() : Value();
  auto mul = value ? value.getDefiningOp<MulOp>() : nullptr;
  return mul && exponent == 2 && mul.getLhs() == mul.getRhs() ? mul.getLhs()
                                                              : Value();
}

/// (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon), over trailing axes.
static Value raiseLayerNorm(OpBuilder &builder, DivOp div) {
  auto centered = div.getLhs().getDefiningOp<SubOp>();
  auto root = div.getRhs().getDefiningOp<SqrtOp>();
  auto sum = root ? root.getInput().getDefiningOp<AddOp>() : nullptr;
  if (!centered || !sum)
    return {};
  Value x = centered.getLhs();
  auto mean = centered.getRhs().getDefiningOp<MeanOp>();
  auto variance = sum.getLhs().getDefiningOp<MeanOp>();
  std::optional<double> epsilon = getScalar(sum.getRhs());
  if (!mean || !variance || !epsilon || !(*epsilon >= 0) ||
      mean.getInput() != x || !mean.getKeepDims() || !variance.getKeepDims() ||
      mean.getAxes() != variance.getAxes() ||
      matchPower(variance.getInput(), 2) != centered.getResult())
    return {};
  int64_t axis = getRank(x) - static_cast<int64_t>(mean.getAxes().size());
  if (*llvm::min_element(mean.getAxes()) != axis)
    return {};
  return LayerNormOp::create(builder, div.getLoc(), x, axis, *epsilon);
}

/// d - log(sum(exp(d))), where d is x - max(x), along one axis.
static Value raiseLogSoftmax(OpBuilder &builder, SubOp outer) {
  auto shifted = outer.getLhs().getDefiningOp<SubOp>();
  auto log = outer.getRhs().getDefiningOp<LogOp>();
  auto sum = log ? log.getInput().getDefiningOp<SumOp>() : nullptr;
  if (!shifted || !sum)
    return {};
  auto exp = sum.getInput().getDefiningOp<ExpOp>();
  auto max = shifted.getRhs().getDefiningOp<MaxOp>();
  if (!exp || !max || exp.getInput() != shifted.getResult() ||
      max.getInput() != shifted.getLhs() || !max.getKeepDims() ||
      !sum.getKeepDims() || max.getAxes() != sum.getAxes() ||
      max.getAxes().size() != 1)
    return {};
  return LogSoftmaxOp::create(builder, outer.getLoc(), max.getInput(),
                              max.getAxes().front());
}

/// Whether `value` is 1 + erf(x / sqrt(2)).
static bool isErfTerm(Value value, Value x) {
  Value term = matchWith<AddOp>(value, 1);
  auto erf = term ? term.getDefiningOp<ErfOp>() : nullptr;
  if (!erf)
    return false;
  if (auto div = erf.getInput().getDefiningOp<DivOp>())
    return div.getLhs() == x && isScalar(div.getRhs(), llvm::numbers::sqrt2);
  return matchWith<MulOp>(erf.getInput(), llvm::numbers::inv_sqrt2) == x;
}

/// Whether `value` is 1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)).
static bool isTanhTerm(Value value, Value x) {
  Value term = matchWith<AddOp>(value, 1);
  auto tanh = term ? term.getDefiningOp<TanhOp>() : nullptr;
  Value inner =
      tanh ? matchWith<MulOp>(tanh.getInput(), std::sqrt(2 / llvm::numbers::pi))
           : Value();
  auto sum = inner ? inner.getDefiningOp<AddOp>() : nullptr;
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

void raiseIdioms(Operation *root) {
  root->walk([](Operation *op) {
    OpBuilder builder(op);
    Value raised;
    if (auto div = dyn_cast<DivOp>(op))
      raised = raiseLayerNorm(builder, div);
    else if (auto mul = dyn_cast<MulOp>(op))
      raised = raiseGelu(builder, mul);
    else if (auto sub = dyn_cast<SubOp>(op))
      raised = raiseLogSoftmax(builder, sub);
    if (raised)
      op->getResult(0).replaceAllUsesWith(raised);
  });
}

} // namespace mlir::nn::importer
