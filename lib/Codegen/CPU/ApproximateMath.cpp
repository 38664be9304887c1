// Faster floating point that rounds differently: polynomials in place of calls
// to libm, and fused multiply-adds. NaN and infinity still propagate.

#include "PassDetail.h"

#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_APPROXIMATEMATHPASS
#include "nn/Codegen/CPU/Passes.h.inc"

namespace {
/// Emits arithmetic on an f32, or a vector of them. The coefficients below are
/// minimax fits of the relative error, lowest power first.
class Approximation {
public:
  Approximation(Operation *op, PatternRewriter &rewriter)
      : b(op->getLoc(), rewriter), type(op->getResult(0).getType()) {}

  /// exp(x) = 2^n * exp(r), with n = round(x / ln 2) and |r| <= ln 2 / 2.
  Value exp(Value x) {
    constexpr double ln2High = 0.693359375;
    x = b.scalar(x).clamp(-87.3, 89);
    Value shifted = multiplyAdd(x, number(llvm::numbers::log2e), number(magic));
    Value n = arith::SubFOp::create(b, shifted, number(magic));
    Value r = multiplyAdd(n, number(-ln2High), x);
    r = multiplyAdd(n, number(ln2High - llvm::numbers::ln2), r);
    return scale(r, /*base=*/1, shifted);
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
    Value magnitude = math::AbsFOp::create(b, x);
    // In powers of two, the reduction is one exact subtraction.
    SmallVector<double> slope = {-1.12842464,    -0.636098087,   -0.10475038,
                                 0.0226691291,   -0.00325420336, 0.000262809859,
                                 -8.59497322e-06};
    for (double &coefficient : slope)
      coefficient *= llvm::numbers::log2e;
    Scalar power =
        (b.scalar(magnitude) * b.scalar(polynomial(magnitude, slope)))
            .atLeast(-126);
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
  /// sin(x + shift * pi) = (-1)^n * sin(r), with r = x - (n - shift) * pi in
  /// [-pi/2, pi/2]. `Exact` takes the lanes that are too large for that.
  template <typename Exact>
  Value wave(Value x, double shift) {
    auto vector = cast<VectorType>(type);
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
    auto bits = [&](Value value, Type element) {
      return b.scalar(
          arith::BitcastOp::create(b, vector.clone(element), value));
    };
    Scalar parity = bits(shifted, b.getI64Type()).to(b.getI32Type());
    Scalar sign = parity.apply<arith::ShLIOp>(parity.like(31));
    Scalar result =
        bits(arith::XOrIOp::create(b, bits(sine, b.getI32Type()), sign),
             b.getF32Type())
            .clamp(-1, 1);

    Scalar isLarge = b.scalar(x).apply<math::AbsFOp>() > largest;
    return b.emitIfValue(
        vector::ReductionOp::create(b, vector::CombiningKind::OR, isLarge),
        [&] { return isLarge.select(b.scalar(Exact::create(b, x)), result); },
        [&] { return result; });
  }

  /// Adding this rounds to an integer n, and leaves n + 126 in the low bits.
  static constexpr double magic = 0x1.8p23 + 126;

  /// 2^n * exp(r * base), where |r * base| <= ln 2 / 2 and n + magic is
  /// `shifted`.
  Value scale(Value r, double base, Value shifted) {
    // 2^(n - 1) is finite even for the largest x, and zero for the smallest.
    Type bits = b.getI32Type();
    if (auto vector = dyn_cast<VectorType>(type))
      bits = vector.clone(bits);
    Value exponent = arith::BitcastOp::create(b, bits, shifted);
    exponent = arith::ShLIOp::create(b, exponent, b.constant(bits, 23));
    SmallVector<double> twice = {1,           0.999999702,  0.499991506,
                                 0.166676372, 0.0418979675, 0.00829030853};
    for (auto [power, coefficient] : llvm::enumerate(twice))
      coefficient *= 2 * std::pow(base, power);
    Value fraction = polynomial(r, twice);
    return arith::MulFOp::create(b, fraction,
                                 arith::BitcastOp::create(b, type, exponent));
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
    Value sum = number(coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = multiplyAdd(sum, x, number(coefficient));
    return sum;
  }

  Value multiplyAdd(Value x, Value y, Value z) {
    return LLVM::FMulAddOp::create(b, x, y, z);
  }
  Value number(double value) { return b.constant(type, value); }

  Kit b;
  Type type;
};
} // namespace

template <typename Op, Value (Approximation::*function)(Value)>
static LogicalResult approximate(Op op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32())
    return failure();
  rewriter.replaceOp(op,
                     (Approximation(op, rewriter).*function)(op.getOperand()));
  return success();
}

/// For a single number, libm is as fast.
template <typename Op, Value (Approximation::*function)(Value)>
static LogicalResult approximateVector(Op op, PatternRewriter &rewriter) {
  return isa<VectorType>(op.getType()) ? approximate<Op, function>(op, rewriter)
                                       : failure();
}

/// A true fma would be a library call on targets without the instruction.
static LogicalResult relaxFma(math::FmaOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<LLVM::FMulAddOp>(op, op.getA(), op.getB(),
                                               op.getC());
  return success();
}

/// Subtractions stay unfused, so that a * a - a * a is exactly zero.
static LogicalResult formFma(arith::AddFOp op, PatternRewriter &rewriter) {
  if (!isa<VectorType>(op.getType()))
    return failure();
  for (unsigned i : {0, 1}) {
    auto product = op->getOperand(i).getDefiningOp<arith::MulFOp>();
    if (!product || !product->hasOneUse())
      continue;
    rewriter.replaceOpWithNewOp<vector::FMAOp>(
        op, product.getLhs(), product.getRhs(), op->getOperand(1 - i));
    return success();
  }
  return failure();
}

static LogicalResult multiplySmallPower(math::PowFOp op,
                                        PatternRewriter &rewriter) {
  APFloat exponent(0.0);
  if (!matchPattern(op.getRhs(), m_ConstantFloat(&exponent)))
    return failure();
  for (int count : {2, 3, 4}) {
    if (!exponent.isExactlyValue(count))
      continue;
    Value power = op.getLhs();
    for (int i = 1; i < count; ++i)
      power = arith::MulFOp::create(rewriter, op.getLoc(), power, op.getLhs());
    rewriter.replaceOp(op, power);
    return success();
  }
  return failure();
}

/// Telling -0 from 0 would double the cost of a maximum on x86.
template <typename Op>
static LogicalResult ignoreSignOfZero(Op op, PatternRewriter &rewriter) {
  if (op.getFastmath() != arith::FastMathFlags::none)
    return failure();
  rewriter.modifyOpInPlace(op,
                           [&] { op.setFastmath(arith::FastMathFlags::nsz); });
  return success();
}

namespace {
struct ApproximateMathPass
    : impl::ApproximateMathPassBase<ApproximateMathPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    // Upstream's versions of these take half as many instructions again.
    patterns.add(approximate<math::ExpOp, &Approximation::exp>)
        .add(approximate<math::TanhOp, &Approximation::tanh>)
        .add(approximate<math::ErfOp, &Approximation::erf>)
        .add(approximate<math::ErfcOp, &Approximation::erfc>)
        .add(approximateVector<math::SinOp, &Approximation::sin>)
        .add(approximateVector<math::CosOp, &Approximation::cos>)
        .add(relaxFma)
        .add(formFma)
        .add(multiplySmallPower)
        .add(ignoreSignOfZero<arith::MaximumFOp>)
        .add(ignoreSignOfZero<arith::MinimumFOp>);
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      name.consume_front("math.");
      return llvm::is_contained<StringRef>({"expm1", "log", "log1p"}, name);
    });
    FrozenRewritePatternSet frozen(std::move(patterns));
    for (FuncOp kernel : getOperation().getOps<FuncOp>())
      (void)applyPatternsGreedily(kernel, frozen);
  }
};
} // namespace

} // namespace mlir::nn::kernel
