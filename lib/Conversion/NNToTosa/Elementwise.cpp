//===- Elementwise.cpp - The TOSA of elementwise ops ----------------------===//

#include "TosaKit.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

using T = TosaTensor;

static T isOdd(T integral) {
  return integral - (integral * 0.5).apply<tosa::FloorOp>() * 2 == 1;
}

static T roundToEven(T x) {
  T below = x.apply<tosa::FloorOp>(), rest = x - below;
  T isTie = rest == 0.5;
  T roundsUp = isTie & isOdd(below);
  roundsUp = roundsUp | (rest > 0.5);
  return roundsUp.select(below + 1, below);
}

static T gelu(T x, bool isApproximate) {
  T step = isApproximate
               ? ((x * x * 0.044715 + 1) * x * std::sqrt(2 / llvm::numbers::pi))
                     .apply<tosa::TanhOp>()
               : (x * llvm::numbers::inv_sqrt2).apply<tosa::ErfOp>();
  return (step + 1) * 0.5 * x;
}

static T softplus(T x) {
  T rest =
      ((-x.apply<tosa::AbsOp>()).apply<tosa::ExpOp>() + 1).apply<tosa::LogOp>();
  return x.clamp(0, INFINITY) + rest;
}

/// TOSA's power takes no negative base.
static T power(T x, T y) {
  std::optional<ConstantData> exponent = ConstantData::get(Value(y));
  if (exponent && exponent->getNumElements() == 1 && getRank(y) <= getRank(x)) {
    if (exponent->isAll(2))
      return x * x;
    if (exponent->isAll(3))
      return x * x * x;
  }
  T magnitude = x.apply<tosa::AbsOp>().apply<tosa::PowOp>(y);
  T negative = -magnitude;
  negative = isOdd(y).select(negative, magnitude);
  negative = (y.apply<tosa::FloorOp>() == y).select(negative, NAN);
  return (x < 0).select(negative, magnitude);
}

/// TOSA leaves the lowest integer over -1 undefined, where nn wraps around.
static T divide(T x, T y, unsigned width) {
  std::optional<ConstantData> divisor = ConstantData::get(Value(y));
  bool isSafeNumber = divisor && divisor->isSplat() && !divisor->isAll(-1);
  if (x.isFloat() || width < 32 || isSafeNumber)
    return x / y;
  T negates = y == -1;
  T quotient = x / negates.select(y.like(1), y);
  return negates.select(-x, quotient);
}

static T remainder(T x, T y, unsigned width, bool followsDivisor) {
  T rest = x - divide(x, y, width) * y;
  if (!followsDivisor)
    return rest;
  T signsDiffer = rest.apply<tosa::BitwiseXorOp>(y) < 0;
  T isInexact = !(rest == 0);
  T wrapped = rest + y;
  return (signsDiffer & isInexact).select(wrapped, rest);
}

/// TOSA shifts by less than the width.
template <typename ShiftOp>
static T shift(T x, T amount, unsigned width) {
  T isNegative = amount < 0;
  T isTooFar = isNegative | (amount >= width);
  T shifted = x.apply<ShiftOp>(isTooFar.select(amount.like(width - 1), amount));
  if (std::is_same_v<ShiftOp, tosa::ArithmeticRightShiftOp>)
    return shifted;
  return isTooFar.select(x.like(0), shifted);
}

/// The ops that take floats only. Those of several steps compute in f32.
static Value convertFloatOp(TosaKit &b, Operation *op) {
  T x = b.operand(0);
  auto is = [&](auto kind) {
    return [&](Operation *) { return x.apply<decltype(kind)>(); };
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case<CeilOp>(is(tosa::CeilOp()))
      .Case<CosOp>(is(tosa::CosOp()))
      .Case<ErfOp>(is(tosa::ErfOp()))
      .Case<ExpOp>(is(tosa::ExpOp()))
      .Case<FloorOp>(is(tosa::FloorOp()))
      .Case<LogOp>(is(tosa::LogOp()))
      .Case<RsqrtOp>(is(tosa::RsqrtOp()))
      .Case<SigmoidOp>(is(tosa::SigmoidOp()))
      .Case<SinOp>(is(tosa::SinOp()))
      .Case<TanhOp>(is(tosa::TanhOp()))
      .Case([&](ReluOp) { return x.clamp(0, INFINITY); })
      .Case([&](ClippedReluOp op) {
        return x.clamp(std::min(op.getCap(), 0.0), op.getCap());
      })
      .Case([&](ReluGradOp) { return (b.operand(1) > 0).select(x, 0); })
      .Default([&](Operation *) {
        x = x.widenFloat();
        return TypeSwitch<Operation *, Value>(op)
            .Case([&](SqrtOp) { return x.sqrt(); })
            .Case([&](RoundOp) { return roundToEven(x); })
            .Case([&](TanOp) {
              T sine = x.apply<tosa::SinOp>();
              return sine / x.apply<tosa::CosOp>();
            })
            .Case([&](SoftsignOp) { return x / (x.apply<tosa::AbsOp>() + 1); })
            .Case([&](ThresholdReluOp op) {
              return (x > op.getThreshold()).select(x, 0);
            })
            .Case([&](LeakyReluOp op) {
              return (x < 0).select(x * op.getSlope(), x);
            })
            .Case([&](EluOp op) {
              return (x < 0).select(
                  (x.apply<tosa::ExpOp>() - 1) * op.getAlpha(), x);
            })
            .Case([&](HardSigmoidOp op) {
              return (x * op.getSlope() + op.getOffset()).clamp(0, 1);
            })
            .Case([&](SoftplusOp op) {
              return softplus(x * op.getBeta()) * (1 / op.getBeta());
            })
            .Case([&](GeluOp op) { return gelu(x, op.getApproximate()); })
            .Case([&](ScalarAffineOp op) {
              T scaled = op.getScale() == 1 ? x : x * op.getScale();
              return op.getBias() == 0 ? scaled : scaled + op.getBias();
            })
            .Case([&](PowOp) { return power(x, b.operand(1).widenFloat()); })
            .Case([&](DivOp) { return x / b.operand(1).widenFloat(); })
            .Case<ModOp, RemOp>([&](Operation *) {
              return b.refuse("it has no remainder of floats");
            })
            .Default({});
      });
}

/// The ops that take numbers, which are floats or at least 32 bits wide here.
static Value convertNumberOp(TosaKit &b, Operation *op, T x, T y) {
  unsigned width = getElementType(op->getOperand(0)).getIntOrFloatBitWidth();
  auto alongAxis = [&](auto op) {
    Shape shape(getRank(x), 1);
    shape[op.getAxisPosition()] = b.getShape(y)[0];
    return b.tensor(b.reshape(y, shape));
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](AbsOp) { return x.apply<tosa::AbsOp>(); })
      .Case([&](NegOp) { return -x; })
      .Case([&](SignOp) {
        T notPositive = (x < 0).select(x.like(-1), x);
        return (x > 0).select(x.like(1), notPositive);
      })
      .Case([&](ReluOp) { return x.apply<tosa::MaximumOp>(0); })
      .Case([&](AddOp) { return x + y; })
      .Case([&](SubOp) { return x - y; })
      .Case([&](MulOp) { return x * y; })
      .Case([&](DivOp) { return divide(x, y, width); })
      .Case([&](RemOp) {
        return remainder(x, y, width, /*followsDivisor=*/false);
      })
      .Case([&](ModOp) {
        return remainder(x, y, width, /*followsDivisor=*/true);
      })
      .Case([&](PowOp) { return b.refuse("it has no power of integers"); })
      .Case([&](MaximumOp) { return x.apply<tosa::MaximumOp>(y); })
      .Case([&](MinimumOp) { return x.apply<tosa::MinimumOp>(y); })
      .Case([&](AxiswiseBiasOp op) { return x + alongAxis(op); })
      .Case([&](AxiswiseScaleOp op) { return x * alongAxis(op); })
      .Case([&](EqualOp) { return x == y; })
      .Case([&](NotEqualOp) { return !(x == y); })
      .Case([&](GreaterOp) { return x > y; })
      .Case([&](GreaterEqualOp) { return x >= y; })
      .Case([&](LessOp) { return y > x; })
      .Case([&](LessEqualOp) { return y >= x; })
      .Case([&](ShiftLeftOp) {
        return shift<tosa::LogicalLeftShiftOp>(x, y, width);
      })
      .Case([&](ShiftRightOp op) {
        return op.getIsUnsigned()
                   ? shift<tosa::LogicalRightShiftOp>(x, y, width)
                   : shift<tosa::ArithmeticRightShiftOp>(x, y, width);
      })
      .Default({});
}

/// The ops that take their operands at any width.
static Value convertBitsOp(TosaKit &b, Operation *op) {
  T x = b.operand(0), y = b.operand(op->getNumOperands() - 1);
  bool isBool = isBoolTensor(Value(x).getType());
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](CastOp op) {
        return x.to(op.getElementType(), op.getFromUnsigned(),
                    op.getToUnsigned());
      })
      .Case([&](SelectOp) { return x.select(b.operand(1), y); })
      .Case([&](NotOp) { return isBool ? !x : x.apply<tosa::BitwiseNotOp>(); })
      .Case([&](AndOp) {
        return isBool ? x & y : x.apply<tosa::BitwiseAndOp>(y);
      })
      .Case(
          [&](OrOp) { return isBool ? x | y : x.apply<tosa::BitwiseOrOp>(y); })
      .Case([&](XorOp) {
        return isBool ? x.apply<tosa::LogicalXorOp>(y)
                      : x.apply<tosa::BitwiseXorOp>(y);
      })
      .Case<EqualOp, NotEqualOp>([&](Operation *) -> Value {
        if (!isBool)
          return {};
        T differ = x.apply<tosa::LogicalXorOp>(y);
        return isa<EqualOp>(op) ? !differ : differ;
      })
      .Default({});
}

Values nn::convertElementwiseToTosa(TosaKit &b, Operation *op) {
  if (!op->hasTrait<Elementwise>() && !isa<AxiswiseBiasOp, AxiswiseScaleOp>(op))
    return {};
  Value result = convertBitsOp(b, op);
  if (!result && b.operand(0).isFloat())
    result = convertFloatOp(b, op);
  if (!result) {
    bool isUnsigned = op->hasAttr("is_unsigned");
    T x = b.operand(0).widenInteger(isUnsigned);
    T y = op->getNumOperands() == 1 ? x : b.operand(1).widenInteger(isUnsigned);
    result = convertNumberOp(b, op, x, y);
  }
  if (!result)
    return {};
  return {b.tensor(result).to(b.getResultType().getElementType())};
}
