// Polynomials for the functions of libm. NaN and infinity propagate.

#ifndef NN_LIB_CODEGEN_CPU_APPROXIMATION_H
#define NN_LIB_CODEGEN_CPU_APPROXIMATION_H

#include "PassDetail.h"

#include <cfloat>

namespace mlir::nn::kernel {

/// Emits arithmetic on an f32, or a vector of them. Coefficients come lowest
/// power first. Those in decimals are minimax fits of the relative error.
class Approximation {
public:
  Approximation(Operation *op, PatternRewriter &rewriter)
      : b(op->getLoc(), rewriter), type(op->getResult(0).getType()) {}

  /// exp(x) = 2^n * exp(r), with n = round(x / ln 2) and |r| <= ln 2 / 2.
  Value exp(Value x) {
    auto [r, shifted] = reduce(b.scalar(x).clamp(-87.3, 89));
    return scale(r, /*base=*/1, shifted);
  }

  /// The same, with exp(r) - 1 by Taylor's series.
  Value expm1(Value x) {
    auto [r, shifted] = reduce(b.scalar(x).clamp(-20, 89));
    Value rest =
        polynomial(r, {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040});
    rest = multiplyAdd(b.scalar(r) * b.scalar(r), rest, r);
    Scalar half = getHalfPower(shifted);
    Scalar result = b.scalar(multiplyAdd(half, rest, half - 0.5)) * 2;
    // Halved, the smallest numbers would be lost.
    return (magnitude(x) < 1e-20).select(b.scalar(x), result);
  }

  /// Beyond tan(pi / 8), the argument is first turned by pi / 4 or pi / 2.
  Value atan(Value x) {
    Scalar a = magnitude(x);
    Scalar isFar = a > 1 + llvm::numbers::sqrt2,
           isNear = a < llvm::numbers::sqrt2 - 1;
    Scalar above = isFar.select(-1, isNear.select(a, a - 1));
    Scalar t = above / isFar.select(a, isNear.select(1, a + 1));
    Scalar angle = isFar.select(
        llvm::numbers::pi / 2, isNear.select(0, a.like(llvm::numbers::pi / 4)));
    return withSign(b.scalar(oddSeries(t, {-0.333329491, 0.199777103,
                                           -0.138776816, 0.0805373257})) +
                        angle,
                    x);
  }
  Value asin(Value x) {
    auto [isLarge, angle] = reduceArc(x);
    Scalar far = angle.like(llvm::numbers::pi / 2) - angle * 2;
    return withSign(isLarge.select(far, angle), x);
  }
  Value acos(Value x) {
    auto [isLarge, reduced] = reduceArc(x);
    Scalar angle = withSign(reduced, x);
    Scalar start = (b.scalar(x) < 0).select(llvm::numbers::pi, angle.like(0));
    Scalar far = start + angle * 2;
    return isLarge.select(far, angle.like(llvm::numbers::pi / 2) - angle);
  }
  Value tan(Value x) {
    Scalar sine = b.scalar(sin(x));
    return sine / b.scalar(cos(x));
  }

  /// 2^(y log2 x), in f64 so that exact results stay exact.
  Value pow(Value base, Value exponent) {
    constexpr double rounder = 0x1.8p52;
    Scalar x = b.scalar(base), y = b.scalar(exponent);
    // x = 2^e * m, with m from the root of 1/2 to that of 2.
    Scalar offset = reinterpret(x, b.getI32Type()) - 0x3f3504f3;
    Scalar e = offset.apply<arith::ShRSIOp>(offset.like(23));
    Scalar m = reinterpret((offset & offset.like(0x7fffff)) + 0x3f3504f3,
                           b.getF32Type())
                   .to(b.getF64Type());
    Scalar below = m - 1, s = below / (m + 1);
    Scalar logarithm = b.scalar(multiplyAdd(
        oddSeries(s, {1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13}),
        s.like(2 * llvm::numbers::log2e),
        arith::SIToFPOp::create(b, s.getType(), e)));
    Scalar power = (logarithm * y.to(b.getF64Type())).clamp(-200, 200);
    Scalar shifted = power + (rounder + 1023);
    Scalar r = (power - (shifted - (rounder + 1023))) * llvm::numbers::ln2;
    Scalar bits = reinterpret(shifted, b.getI64Type());
    Scalar fraction =
        b.scalar(polynomial(r, {1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120,
                                1. / 720, 1. / 5040, 1. / 40320}));
    Scalar result =
        fraction *
        reinterpret(bits.apply<arith::ShLIOp>(bits.like(52)), b.getF64Type());

    Scalar isZero = reinterpret(x, b.getI32Type()) == 0;
    isZero = isZero & (y > 0);
    Scalar isUsual = x >= FLT_MIN;
    isUsual = isUsual & (x <= FLT_MAX);
    isUsual = isUsual & (magnitude(y) <= FLT_MAX);
    return unlessAny<LLVM::PowOp>(!(isUsual | isZero), {x, y},
                                  isZero.select(0, result.to(b.getF32Type())));
  }

  /// In f64, the quotient's whole part and the remainder are exact.
  Value remainder(Value dividend, Value divisor) {
    Scalar x = b.scalar(dividend).to(b.getF64Type()),
           y = b.scalar(divisor).to(b.getF64Type());
    Scalar quotient = (x / y).apply<math::TruncOp>();
    Scalar rest = (x - quotient * y).to(b.getF32Type());
    Scalar isUsual = magnitude(quotient) < 0x1p24;
    isUsual = isUsual & (magnitude(divisor) <= FLT_MAX);
    return unlessAny<LLVM::FRemOp>(!isUsual, {dividend, divisor},
                                   withSign(rest, dividend));
  }

  Value tanh(Value x) {
    return saturating(
        x, 8, {1, 0.134467945, 0.00357431266, 2.19391131e-05, 1.52924446e-08},
        {1, 0.467801243, 0.0261748005, 0.000341571751, 8.54768814e-07});
  }

  Value erf(Value x) {
    return saturating(
        x, 3.875,
        {1.12837923, 0.300441533, 0.0654691681, 0.00794288423, 0.000285064132},
        {1, 0.599587679, 0.157913908, 0.0234631673, 0.00199738936,
         1.68052939e-05});
  }

  /// The polynomial is the logarithm, so small results keep their digits: the
  /// error is 1.1e-6 at most, and 1e-3 of any result above 1e-8.
  Value erfc(Value x) {
    Scalar a = magnitude(x);
    // In powers of two, the reduction is one exact subtraction.
    SmallVector<double> slope = {-1.12842464,    -0.636098087,   -0.10475038,
                                 0.0226691291,   -0.00325420336, 0.000262809859,
                                 -8.59497322e-06};
    for (double &coefficient : slope)
      coefficient *= llvm::numbers::log2e;
    Scalar power = (a * b.scalar(polynomial(a, slope))).atLeast(-126);
    Scalar shifted = power + magic;
    Value tail = scale(power - (shifted - magic), llvm::numbers::ln2, shifted);
    Value isNegative =
        arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, x, number(0));
    return arith::SelectOp::create(
        b, isNegative, arith::SubFOp::create(b, number(2), tail), tail);
  }

  Value sin(Value x) { return wave<LLVM::SinOp>(x, 0); }
  Value cos(Value x) { return wave<LLVM::CosOp>(x, 0.5); }

private:
  Scalar magnitude(Value x) { return b.scalar(x).apply<math::AbsFOp>(); }
  Scalar withSign(Scalar x, Value sign) {
    return x.apply<math::CopySignOp>(sign);
  }
  Scalar reinterpret(Value x, Type element) {
    auto vector = dyn_cast<VectorType>(type);
    return b.scalar(arith::BitcastOp::create(
        b, vector ? vector.clone(element) : element, x));
  }

  /// `result`, but libm's for the lanes that are `unusual`.
  template <typename Exact>
  Value unlessAny(Scalar unusual, ValueRange operands, Scalar result) {
    return b.emitIfValue(
        vector::ReductionOp::create(b, vector::CombiningKind::OR, unusual),
        [&] {
          return unusual.select(b.scalar(Exact::create(b, type, operands)),
                                result);
        },
        [&] { return result; });
  }

  /// Whether |x| is over 1/2, and asin |x| or else half of acos |x|.
  std::pair<Scalar, Scalar> reduceArc(Value x) {
    Scalar a = magnitude(x), isLarge = a > 0.5;
    Scalar t = isLarge.select(((a.like(1) - a) * 0.5).apply<math::SqrtOp>(), a);
    return {isLarge,
            b.scalar(oddSeries(t, {0.166667525, 0.0749529772, 0.0454703651,
                                   0.0241795725, 0.0421662034}))};
  }

  /// x + x^3 * p(x^2)
  Value oddSeries(Scalar x, ArrayRef<double> p) {
    Scalar square = x * x;
    Value rest = polynomial(square, p);
    return multiplyAdd(x * square, rest, x);
  }

  /// The r of `exp`, and n + `magic`.
  std::pair<Value, Value> reduce(Value x) {
    constexpr double ln2High = 0.693359375;
    Value shifted = multiplyAdd(x, number(llvm::numbers::log2e), number(magic));
    Value n = arith::SubFOp::create(b, shifted, number(magic));
    Value r = multiplyAdd(n, number(-ln2High), x);
    return {multiplyAdd(n, number(ln2High - llvm::numbers::ln2), r), shifted};
  }

  /// 2^(n - 1), which is finite even for the largest x, and zero for the
  /// smallest.
  Scalar getHalfPower(Value shifted) {
    Scalar bits = reinterpret(shifted, b.getI32Type());
    return reinterpret(bits.apply<arith::ShLIOp>(bits.like(23)),
                       b.getF32Type());
  }

  /// sin(x + shift * pi) = (-1)^n * sin(r), with r = x - (n - shift) * pi in
  /// [-pi/2, pi/2]. `Exact` takes the lanes that are too large for that.
  template <typename Exact>
  Value wave(Value x, double shift) {
    // Its products with any n that occurs are exact, in f64.
    constexpr double piHigh = 0x1.921fb544p1, piLow = 0x1.0b4611a626331p-33;
    constexpr double rounder = 0x1.8p52, largest = 1e6;
    Scalar wide = b.scalar(x).to(b.getF64Type());
    Scalar turns = wide * llvm::numbers::inv_pi;
    Scalar shifted = (shift ? turns + shift : turns) + rounder;
    Scalar n = shifted - rounder - shift;
    Scalar r = wide - n * piHigh;
    r = (r - n * piLow).to(b.getF32Type());
    Scalar sine =
        r * b.scalar(polynomial(r * r, {1, -0.166666599, 0.00833307405,
                                        -0.000198100785, 2.60667622e-06}));
    Scalar parity = reinterpret(shifted, b.getI64Type()).to(b.getI32Type());
    Scalar sign = parity.apply<arith::ShLIOp>(parity.like(31));
    Scalar result = reinterpret(arith::XOrIOp::create(
                                    b, reinterpret(sine, b.getI32Type()), sign),
                                b.getF32Type())
                        .clamp(-1, 1);

    return unlessAny<Exact>(magnitude(x) > largest, x, result);
  }

  /// Adding this rounds to an integer n, and leaves n + 126 in the low bits.
  static constexpr double magic = 0x1.8p23 + 126;

  /// 2^n * exp(r * base), where |r * base| <= ln 2 / 2 and n + magic is
  /// `shifted`.
  Value scale(Value r, double base, Value shifted) {
    SmallVector<double> twice = {1,           0.999999702,  0.499991506,
                                 0.166676372, 0.0418979675, 0.00829030853};
    for (auto [power, coefficient] : llvm::enumerate(twice))
      coefficient *= 2 * std::pow(base, power);
    Value fraction = polynomial(r, twice);
    return b.scalar(fraction) * getHalfPower(shifted);
  }

  /// x * p(x^2) / q(x^2), which reaches 1 at `end` and stays there.
  Value saturating(Value x, double end, ArrayRef<double> p,
                   ArrayRef<double> q) {
    Value square = b.scalar(arith::MulFOp::create(b, x, x)).atMost(end * end);
    Value y = arith::MulFOp::create(b, x, polynomial(square, p));
    y = arith::DivFOp::create(b, y, polynomial(square, q));
    return b.scalar(y).clamp(-1, 1);
  }

  Value polynomial(Value x, ArrayRef<double> coefficients) {
    Value sum = b.scalar(x).like(coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = multiplyAdd(sum, x, b.scalar(x).like(coefficient));
    return sum;
  }

  Value multiplyAdd(Value x, Value y, Value z) {
    return LLVM::FMulAddOp::create(b, x, y, z);
  }
  Value number(double value) { return b.constant(type, value); }

  Kit b;
  Type type;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_APPROXIMATION_H
