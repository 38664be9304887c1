// What must be exact is done on integers, which no driver rounds or reorders.

#include "ExactMath.h"
#include "IntegerBits.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn::kernel {

namespace {
/// |x| = mantissa * 2^(exponent - 150)
struct FloatParts {
  FloatParts(Kit &b, Scalar x) {
    Scalar bits = b.scalar(arith::BitcastOp::create(b, b.getI32Type(), x));
    isNegative = bits < 0;
    magnitude = bits & bits.like(INT32_MAX);
    exponent = (magnitude >> 23).max(1);
    mantissa = magnitude - ((exponent - 1) << 23);
  }

  Scalar isFinite() const { return exponent < 255; }
  Scalar isNaN() const { return magnitude > 0x7f800000; }

  Scalar isNegative, magnitude, exponent, mantissa;
};
} // namespace

/// Payne and Hanek's reduction: |x| / pi modulo 2, for |x| from 1/2 on, in 64
/// bits of which the first is the units. Returns the high word and the low.
static std::pair<Scalar, Scalar> countHalfTurns(Kit &b, const FloatParts &x) {
  // 1 / pi, from 32 bits before the point on.
  static constexpr uint32_t inversePi[] = {0,          0x517cc1b7, 0x27220a94,
                                           0xfe13abe8, 0xfa9a6ee0, 0x6db14acc,
                                           0x9e21c820, 0xff28b1d5};
  // Earlier bits give whole turns, and later ones nothing that counts.
  Scalar start = (x.exponent - 119).max(0), shift = start & start.like(31);
  Scalar word = start >> 5;
  Scalars words;
  for (int k = 0; k < 4; ++k) {
    words.push_back(start.like(int32_t(inversePi[k])));
    for (int i = 1; i <= 4; ++i)
      words[k] = (word == i).select(int32_t(inversePi[i + k]), words[k]);
  }
  auto multiply = [&](int k) {
    Scalar below = words[k + 1] >> 1;
    below = below >> (shift.like(31) - shift);
    return arith::MulUIExtendedOp::create(b, x.mantissa,
                                          (words[k] << shift) | below);
  };
  auto first = multiply(0), second = multiply(1), third = multiply(2);
  Scalar low = b.scalar(second.getLow()) + b.scalar(third.getHigh());
  Scalar high = b.scalar(first.getLow()) + b.scalar(second.getHigh());
  return {(low.asUnsigned() < b.scalar(third.getHigh())).select(high + 1, high),
          low};
}

static Scalar emitWave(Kit &b, Scalar x, bool isCosine) {
  constexpr int32_t half = 1 << 30;
  FloatParts parts(b, x);
  auto [high, low] = countHalfTurns(b, parts);
  high = isCosine ? high + half : high;
  // The distance to the nearest whole number, with both words signed.
  Scalar rest = (high << 1).apply<arith::ShRSIOp>(high.like(1));
  rest = (rest + (low >> 31)).to(x.getType());
  Scalar r =
      (rest + low.to(x.getType()) * 0x1p-32) * (llvm::numbers::pi * 0x1p-31);
  Scalar isSmall = parts.exponent < 126, a = x.apply<math::AbsFOp>();
  r = isSmall.select(isCosine ? a.like(llvm::numbers::pi / 2) - a : a, r);

  Scalar square = r * r, sine = x.like(0);
  for (double coefficient :
       {2.60667622e-06, -0.000198100785, 0.00833307405, -0.166666599, 1.0})
    sine = sine * square + coefficient;
  sine = (sine * r).clamp(-1, 1);
  Scalar flips = high + half < 0;
  flips = flips & !isSmall;
  if (!isCosine)
    flips = flips.apply<arith::XOrIOp>(parts.isNegative);
  return parts.isFinite().select(flips.select(-sine, sine), NAN);
}

/// Long division of the mantissas, eight bits at a time.
static Scalar emitRemainder(Kit &b, Scalar x, Scalar y) {
  FloatParts dividend(b, x), divisor(b, y);
  Scalar modulus = divisor.mantissa.max(1).asUnsigned();
  Scalar gap = (dividend.exponent - divisor.exponent).max(0);
  Extent steps = b.extent(Value(((gap + 7) / 8).to(b.getIndexType())));
  Scalar rest = b.accumulate(steps, dividend.mantissa.asUnsigned() % modulus,
                             [&](ArrayRef<Scalar> step, Scalar now) {
                               Scalar bits =
                                   (gap - step[0].to(gap.getType()) * 8).min(8);
                               return (now << bits).asUnsigned() % modulus;
                             });
  // The rest has at most 24 bits, so only its exponent is left to set.
  FloatParts whole(b, rest.to(x.getType()));
  Scalar change = divisor.exponent - 150,
         vanishes = whole.exponent + change < 1;
  vanishes = vanishes | (rest == 0);
  Scalar bits = vanishes.select(0, whole.magnitude + (change << 23));
  Scalar result = b.scalar(arith::BitcastOp::create(b, x.getType(), bits))
                      .apply<math::CopySignOp>(x);
  result = (dividend.magnitude < divisor.magnitude).select(x, result);
  Scalar isDefined = dividend.isFinite();
  isDefined = isDefined & !divisor.isNaN();
  return (isDefined & (divisor.magnitude > 0)).select(result, NAN);
}

/// A device's own is defined only for a finite base above 0.
static Scalar emitPower(Kit &b, Scalar x, Scalar y) {
  constexpr int32_t one = 0x3f800000;
  FloatParts base(b, x), power(b, y);
  Scalar result = x.apply<math::AbsFOp>().apply<math::PowFOp>(y);
  Scalar isExtreme = base.magnitude == 0;
  isExtreme = isExtreme | !base.isFinite();
  isExtreme = isExtreme | !power.isFinite();
  Scalar grows = (base.magnitude > one).apply<arith::XOrIOp>(power.isNegative);
  result = isExtreme.select(grows.select(INFINITY, x.like(0)), result);
  result = (base.magnitude == one).select(1, result);

  Scalar halved = y * 0.5, isWhole = y.apply<math::FloorOp>() == y;
  Scalar isOdd = isWhole & (halved.apply<math::FloorOp>() != halved);
  isOdd = isOdd & power.isFinite();
  result = (isOdd & base.isNegative).select(-result, result);
  Scalar isUndefined = base.isNegative & !isWhole;
  isUndefined = isUndefined & !isExtreme;
  isUndefined = isUndefined | base.isNaN();
  result = (isUndefined | power.isNaN()).select(NAN, result);
  Scalar isOne = base.magnitude == one;
  isOne = isOne & !base.isNegative;
  return (isOne | (power.magnitude == 0)).select(1, result);
}

/// Mesa 22.3 takes any product with a constant 0 for 0.
static void multiplyByZero(arith::MulFOp op) {
  Kit b(op.getLoc(), op);
  Scalar isFinite = FloatParts(b, b.scalar(op.getLhs())).isFinite();
  IRRewriter(b).replaceOp(op,
                          Value(isFinite.select(b.scalar(op.getRhs()), NAN)));
}

void guardLimits(Operation *op) {
  if (!isa<math::ExpOp, math::LogOp, math::Log2Op, math::Log10Op, math::TanhOp>(
          op) ||
      !op->getResult(0).getType().isF32())
    return;
  Kit b(op->getLoc(), op);
  Scalar x = b.scalar(op->getOperand(0)),
         y = b.scalar(b.clone(*op)->getResult(0));
  FloatParts parts(b, x);
  if (isa<math::TanhOp>(op)) {
    y = (x > 9).select(1, (x < -9).select(-1, y));
  } else if (!isa<math::ExpOp>(op)) {
    y = parts.isNegative.select(NAN, parts.isFinite().select(y, x));
    y = (parts.magnitude == 0).select(-INFINITY, y);
  }
  IRRewriter(b).replaceOp(op, Value(parts.isNaN().select(x, y)));
}

void makeExact(Operation *op) {
  if (auto product = dyn_cast<arith::MulFOp>(op);
      product && product.getType().isF32() &&
      matchPattern(product.getRhs(), m_AnyZeroFloat()))
    return multiplyByZero(product);
  if (!isa<math::SinOp, math::CosOp, math::TanOp, math::PowFOp, arith::RemFOp>(
          op) ||
      !op->getResult(0).getType().isF32())
    return;
  Kit b(op->getLoc(), op);
  Scalar x = b.scalar(op->getOperand(0)),
         y = b.scalar(op->getOperands().back());
  Scalar result =
      TypeSwitch<Operation *, Scalar>(op)
          .Case([&](math::PowFOp) { return emitPower(b, x, y); })
          .Case([&](arith::RemFOp) { return emitRemainder(b, x, y); })
          .Default([&](Operation *) {
            return emitWave(b, x, isa<math::CosOp>(op));
          });
  if (isa<math::TanOp>(op))
    result = result / emitWave(b, x, /*isCosine=*/true);
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

} // namespace mlir::nn::kernel
