//===- Elementwise.cpp - Lowers the elementwise ops -----------------------===//

#include "Lowering.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "nn/Dialect/NN/IR/ActivationOps.h"
#include "nn/Dialect/NN/IR/BinaryOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"
#include "nn/Support/Constants.h"

using namespace mlir;
using namespace mlir::nn;

using Operands = ArrayRef<Scalar>;

static Value lowerElementwise(Lowering &l, Operation *op, Lowering::Body body) {
  SmallVector<Indexed> inputs;
  for (Value operand : op->getOperands())
    inputs.push_back(Indexed::broadcast(operand, l.getResultShape().size()));
  bool isUnsigned = op->hasAttr("is_unsigned");
  return l.map(inputs, [&](Operands elements) {
    return body(llvm::map_to_vector(
        elements, [&](Scalar x) { return x.asUnsigned(isUnsigned); }));
  });
}

/// Registers `compute`, which takes the op if it wants, then a scalar per
/// operand.
template <typename OpT, typename Function>
static void add(LoweringSet patterns, Function compute) {
  addLowerings<OpT>(patterns, [=](Lowering &l, OpT op) {
    return lowerElementwise(l, op, [&](Operands x) -> Scalar {
      if constexpr (OpT::template hasTrait<OpTrait::OneOperand>()) {
        if constexpr (std::is_invocable_v<Function, Scalar>)
          return compute(x[0]);
        else
          return compute(op, x[0]);
      } else if constexpr (std::is_invocable_v<Function, Scalar, Scalar>) {
        return compute(x[0], x[1]);
      } else {
        return compute(op, x[0], x[1]);
      }
    });
  });
}

template <typename OpT, typename MathOp>
static void addMath(LoweringSet patterns) {
  add<OpT>(patterns, [](Scalar x) { return x.apply<MathOp>(); });
}

static void populateUnary(LoweringSet p) {
  addMath<AcosOp, math::AcosOp>(p);
  addMath<AcoshOp, math::AcoshOp>(p);
  addMath<AsinOp, math::AsinOp>(p);
  addMath<AsinhOp, math::AsinhOp>(p);
  addMath<AtanOp, math::AtanOp>(p);
  addMath<AtanhOp, math::AtanhOp>(p);
  addMath<CeilOp, math::CeilOp>(p);
  addMath<CosOp, math::CosOp>(p);
  addMath<CoshOp, math::CoshOp>(p);
  addMath<ErfOp, math::ErfOp>(p);
  addMath<ExpOp, math::ExpOp>(p);
  addMath<FloorOp, math::FloorOp>(p);
  addMath<LogOp, math::LogOp>(p);
  addMath<RoundOp, math::RoundEvenOp>(p);
  addMath<SinOp, math::SinOp>(p);
  addMath<SinhOp, math::SinhOp>(p);
  addMath<SqrtOp, math::SqrtOp>(p);
  addMath<TanOp, math::TanOp>(p);
  addMath<TanhOp, math::TanhOp>(p);
  add<RsqrtOp>(p, [](Scalar x) { return x.like(1) / x.apply<math::SqrtOp>(); });
  add<NegOp>(p, [](Scalar x) { return -x; });
  add<NotOp>(p, [](Scalar x) { return !x; });
  add<AbsOp>(p, [](Scalar x) {
    return x.isFloat() ? x.apply<math::AbsFOp>() : x.max(-x);
  });
  add<SignOp>(p, [](Scalar x) {
    Scalar notPositive = (x < 0).select(-1, x);
    return (x > 0).select(1, notPositive);
  });
  add<CastOp>(p, [](CastOp op, Scalar x) {
    return x.asUnsigned(op.getFromUnsigned())
        .to(op.getElementType(), op.getToUnsigned());
  });
}

/// Neither form adds 1 to a value near -1, which would lose the negative tail.
static Scalar gelu(GeluOp op, Scalar x) {
  if (!op.getApproximate())
    return x * 0.5 * (x * -llvm::numbers::inv_sqrt2).apply<math::ErfcOp>();
  constexpr double slope = -2 * 0.7978845608028654;
  Scalar exponent = (x * x * (0.044715 * slope) + slope) * x;
  return x / (exponent.apply<math::ExpOp>() + 1);
}

static void populateActivations(LoweringSet p) {
  using Kind = ActivationKind;
  add<SigmoidOp>(p, [](Scalar x) { return activate(Kind::Sigmoid, x); });
  add<SoftsignOp>(p, [](Scalar x) { return activate(Kind::Softsign, x); });
  add<ReluOp>(p, [](Scalar x) { return activate(Kind::Relu, x); });
  add<LeakyReluOp>(p, [](LeakyReluOp op, Scalar x) {
    return activate(Kind::LeakyRelu, x, op.getSlope());
  });
  add<ClippedReluOp>(
      p, [](ClippedReluOp op, Scalar x) { return x.clamp(0, op.getCap()); });
  add<ThresholdReluOp>(p, [](ThresholdReluOp op, Scalar x) {
    return activate(Kind::ThresholdRelu, x, op.getThreshold());
  });
  add<EluOp>(p, [](EluOp op, Scalar x) {
    return activate(Kind::Elu, x, op.getAlpha());
  });
  add<HardSigmoidOp>(p, [](HardSigmoidOp op, Scalar x) {
    return activate(Kind::HardSigmoid, x, op.getSlope(), op.getOffset());
  });
  add<SoftplusOp>(p, [](SoftplusOp op, Scalar x) {
    return activate(Kind::Softplus, x * op.getBeta()) / op.getBeta();
  });
  add<ScalarAffineOp>(p, [](ScalarAffineOp op, Scalar x) {
    return activate(Kind::Affine, x, op.getScale(), op.getBias());
  });
  add<GeluOp>(p, [named = p.named](GeluOp op, Scalar x) {
    // Other compilers know GELU by its erf, and not all of them have erfc.
    if (named && !op.getApproximate())
      return x *
             (((x * llvm::numbers::inv_sqrt2).apply<math::ErfOp>() + 1) * 0.5);
    return gelu(op, x);
  });
  add<ReluGradOp>(p, [](Scalar dy, Scalar x) { return (x > 0).select(dy, 0); });

  addLowerings<AxiswiseScaleOp, AxiswiseBiasOp>(p, [](Lowering &l, auto op) {
    return l.map({{op.getInput()}, {op.getValues(), op.getAxisPosition()}},
                 [&](Operands x) {
                   return isa<AxiswiseScaleOp>(op) ? x[0] * x[1] : x[0] + x[1];
                 });
  });
}

/// Replaces the integer divisors that could trap, 0 and a signed -1, by 1.
static Scalar guardDivisor(Scalar divisor, bool isUnsigned) {
  if (divisor.isFloat())
    return divisor;
  Scalar traps = divisor == 0;
  if (!isUnsigned)
    traps = traps | (divisor == -1);
  return traps.select(1, divisor);
}

static Scalar divide(DivOp op, Scalar a, Scalar b) {
  Scalar quotient = a / guardDivisor(b, op.getIsUnsigned());
  if (a.isFloat() || op.getIsUnsigned())
    return quotient;
  return (b == -1).select(-a, quotient);
}

static Scalar modulo(ModOp op, Scalar a, Scalar b) {
  Scalar rest = a % guardDivisor(b, op.getIsUnsigned());
  Scalar signsDiffer = (rest < 0) != (b < 0);
  return (signsDiffer & (rest != 0)).select(rest + b, rest);
}

static Value lowerPow(Lowering &l, PowOp op) {
  std::optional<ConstantData> exponent = ConstantData::get(op.getRhs());
  return lowerElementwise(l, op, [&](Operands x) {
    if (exponent && exponent->isAll(2))
      return x[0] * x[0];
    if (exponent && exponent->isAll(3))
      return x[0] * x[0] * x[0];
    return x[0].isFloat() ? x[0].apply<math::PowFOp>(x[1])
                          : l.integerPower(x[0], x[1]);
  });
}

/// Shifts by any amount. `ShiftOp` itself takes less than the width.
template <typename ShiftOp>
static Scalar shift(Scalar a, Scalar amount) {
  unsigned most = a.getType().getIntOrFloatBitWidth() - 1;
  Scalar shifted = a.apply<ShiftOp>(amount.asUnsigned().min(most));
  if (std::is_same_v<ShiftOp, arith::ShRSIOp>)
    return shifted;
  return (amount.asUnsigned() > most).select(0, shifted);
}

/// Whether `tensor` is one float that is not NaN. A select, which is cheaper
/// than `maximumf`, then keeps the other operand's NaN as well.
static bool isFloatBound(Value tensor) {
  std::optional<ConstantData> data = ConstantData::get(tensor);
  return data && data->isSplat() && isFloatTensor(tensor.getType()) &&
         !std::isnan(data->getDouble(0));
}

static void populateBinary(LoweringSet p) {
  add<AddOp>(p, std::plus<Scalar>());
  add<SubOp>(p, std::minus<Scalar>());
  add<MulOp>(p, std::multiplies<Scalar>());
  add<DivOp>(p, divide);
  add<ModOp>(p, modulo);
  add<RemOp>(p, [](RemOp op, Scalar a, Scalar b) {
    return a % guardDivisor(b, op.getIsUnsigned());
  });
  addLowerings<PowOp>(p, lowerPow);
  add<MaximumOp>(p, [](MaximumOp op, Scalar a, Scalar b) {
    return isFloatBound(op.getRhs()) ? (a < b).select(b, a) : a.max(b);
  });
  add<MinimumOp>(p, [](MinimumOp op, Scalar a, Scalar b) {
    return isFloatBound(op.getRhs()) ? (a > b).select(b, a) : a.min(b);
  });

  add<AndOp>(p, std::bit_and<Scalar>());
  add<OrOp>(p, std::bit_or<Scalar>());
  add<XorOp>(p, [](Scalar a, Scalar b) { return a.apply<arith::XOrIOp>(b); });
  add<ShiftLeftOp>(p, shift<arith::ShLIOp>);
  add<ShiftRightOp>(p, [](ShiftRightOp op, Scalar a, Scalar b) {
    return op.getIsUnsigned() ? shift<arith::ShRUIOp>(a, b)
                              : shift<arith::ShRSIOp>(a, b);
  });

  add<EqualOp>(p, [](Scalar a, Scalar b) { return a == b; });
  add<NotEqualOp>(p, [](Scalar a, Scalar b) { return a != b; });
  add<GreaterOp>(p, [](Scalar a, Scalar b) { return a > b; });
  add<GreaterEqualOp>(p, [](Scalar a, Scalar b) { return a >= b; });
  add<LessOp>(p, [](Scalar a, Scalar b) { return a < b; });
  add<LessEqualOp>(p, [](Scalar a, Scalar b) { return a <= b; });
  addLowerings<SelectOp>(p, [](Lowering &l, SelectOp op) {
    return lowerElementwise(l, op,
                            [](Operands x) { return x[0].select(x[1], x[2]); });
  });
}

void nn::populateElementwiseLowerings(LoweringSet patterns) {
  populateUnary(patterns);
  populateActivations(patterns);
  populateBinary(patterns);
}
