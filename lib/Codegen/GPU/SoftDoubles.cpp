// All numbers here are i64. A mantissa that has lost bits has its lowest bit
// set, which is all that rounding needs to know of them.

#include "SoftDoubles.h"
#include "IntegerBits.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::nn::kernel {

static Scalar operator^(Scalar x, Scalar y) {
  return x.apply<arith::XOrIOp>(y);
}

static Scalar keepLow(Scalar x, int bits) { return x ^ (x >> bits << bits); }
static Scalar markInexact(Scalar x, Scalar isInexact) {
  return isInexact.select(x | x.like(1), x);
}
static Scalar shiftInexactly(Scalar x, Scalar bits) {
  bits = bits.min(63);
  return markInexact(x >> bits, (x >> bits << bits) != x);
}

namespace {
struct FloatFormat {
  explicit FloatFormat(Type type)
      : width(static_cast<int>(type.getIntOrFloatBitWidth())),
        fraction(static_cast<int>(cast<FloatType>(type).getFPMantissaWidth()) -
                 1),
        bias((1 << (width - fraction - 2)) - 1),
        infinity(std::ldexp(2 * bias + 1, fraction)),
        nan(infinity + std::ldexp(1, fraction - 1)) {}

  int width, fraction, bias;
  /// Their bits.
  double infinity, nan;
};

/// mantissa * 2^exponent, with a mantissa below 2^63.
struct SoftNumber {
  Scalar isNegative, mantissa, exponent, isInfinite, isNaN;
  Scalar isZero() const { return mantissa == 0; }
};

class SoftMath {
public:
  explicit SoftMath(Operation *op)
      : b(op->getLoc(), op), i64(b.getI64Type()), f64(b.getF64Type()) {}

  /// The bits of the result of `op`, whose doubles are i64 already. `from` and
  /// `to` were the types of its first operand and its result.
  Value emit(Operation *op, Type from, Type to) {
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      return arith::ConstantOp::create(
          b, b.getIntegerAttr(i64, cast<FloatAttr>(constant.getValue())
                                       .getValue()
                                       .bitcastToAPInt()));
    Scalar x = b.scalar(op->getOperand(0)),
           y = b.scalar(op->getOperands().back());
    if (isa<arith::BitcastOp>(op))
      return x;
    if (isa<CastOpInterface>(op))
      return convert(op, x, from, to);
    if (auto comparison = dyn_cast<arith::CmpFOp>(op))
      return compare(comparison.getPredicate(), x, y);
    auto choose = [&](bool isLeast, bool keepsNaN) {
      // As integers, these put -0 before 0.
      auto order = [](Scalar z) { return (z < 0).select(!keepLow(z, 63), z); };
      Scalar best =
          (isLeast ? order(x) < order(y) : order(x) > order(y)).select(x, y);
      return read(x).isNaN.select(keepsNaN ? x : y,
                                  read(y).isNaN.select(keepsNaN ? y : x, best));
    };
    Scalar sign = x.like(1) << 63;
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](arith::NegFOp) { return x ^ sign; })
        .Case([&](math::AbsFOp) { return keepLow(x, 63); })
        .Case([&](math::CopySignOp) { return keepLow(x, 63) | (y & sign); })
        .Case([&](arith::AddFOp) { return add(x, y); })
        .Case([&](arith::SubFOp) { return add(x, y ^ sign); })
        .Case([&](arith::MulFOp) { return multiply(x, y); })
        .Case([&](arith::DivFOp) { return divide(x, y); })
        .Case([&](math::SqrtOp) { return takeRoot(x); })
        .Case([&](math::RsqrtOp) {
          return divide(x.like(0x3ffp52), takeRoot(x));
        })
        .Case([&](arith::MinimumFOp) { return choose(true, true); })
        .Case([&](arith::MaximumFOp) { return choose(false, true); })
        .Case([&](arith::MinNumFOp) { return choose(true, false); })
        .Case([&](arith::MaxNumFOp) { return choose(false, false); })
        .Case([&](math::IsNaNOp) { return read(x).isNaN; })
        .Case([&](math::IsInfOp) { return read(x).isInfinite; })
        .Case([&](math::IsFiniteOp) { return keepLow(x, 63) < f64.infinity; })
        .Case<math::CeilOp, math::FloorOp, math::RoundEvenOp, math::RoundOp>(
            [&](Operation *) { return roundToWhole(op, x); })
        .Default([](Operation *) { return Value(); });
  }

private:
  SoftNumber read(Scalar bits) { return read(bits, f64); }
  static SoftNumber read(Scalar bits, const FloatFormat &format) {
    Scalar magnitude = keepLow(bits, format.width - 1);
    Scalar field = (magnitude >> format.fraction).max(1);
    return {magnitude != bits, magnitude - ((field - 1) << format.fraction),
            field - (format.bias + format.fraction),
            magnitude == format.infinity, magnitude > format.infinity};
  }

  /// Moves the mantissa's highest bit up to `top`.
  SoftNumber normalize(SoftNumber x, int top) {
    auto countZeros = [&](Scalar word) {
      return word.to(b.getI32Type()).apply<math::CountLeadingZerosOp>().to(i64);
    };
    Scalar high = x.mantissa >> 32;
    Scalar shift =
        (high == 0).select(countZeros(x.mantissa) + 32, countZeros(high)) -
        (63 - top);
    x.mantissa = x.mantissa << shift;
    x.exponent = x.exponent - shift;
    return x;
  }

  Scalar write(const SoftNumber &x) { return write(x, f64); }
  Scalar write(SoftNumber x, const FloatFormat &format) {
    x = normalize(x, 62);
    Scalar field = x.exponent + (62 + format.bias), normal = field.max(1);
    Scalar dropped = normal - field + (62 - format.fraction);
    Scalar kept = x.mantissa >> dropped.min(63);
    Scalar rest = x.mantissa << (field.like(64) - dropped.min(63));
    Scalar isPastHalf =
        (rest | keepLow(kept, 1)).asUnsigned() > (rest.like(1) << 63);
    Scalar bits =
        ((normal - 1) << format.fraction) + isPastHalf.select(kept + 1, kept);
    bits = (field > 2 * format.bias).select(format.infinity, bits);
    bits = (x.isZero() | (dropped > 63)).select(0, bits);
    bits =
        x.isNaN.select(format.nan, x.isInfinite.select(format.infinity, bits));
    return x.isNegative.select(bits | (bits.like(1) << (format.width - 1)),
                               bits);
  }

  Scalar add(Scalar left, Scalar right) {
    Scalar swaps = keepLow(left, 63) < keepLow(right, 63);
    SoftNumber x = read(swaps.select(right, left)),
               y = read(swaps.select(left, right));
    Scalar differ = x.isNegative ^ y.isNegative;
    x.mantissa = (x.mantissa << 9) +
                 negateIf(differ, shiftInexactly(y.mantissa << 9,
                                                 x.exponent - y.exponent));
    x.exponent = x.exponent - 9;
    x.isNegative = x.isNegative & !(differ & x.isZero());
    x.isNaN = x.isNaN | (y.isInfinite & differ);
    return write(x);
  }

  Scalar multiply(Scalar left, Scalar right) {
    SoftNumber x = normalize(read(left), 52), y = normalize(read(right), 52);
    Scalar x0 = keepLow(x.mantissa, 27), x1 = x.mantissa >> 27;
    Scalar y0 = keepLow(y.mantissa, 27), y1 = y.mantissa >> 27;
    Scalar low = x0 * y0, middle = x1 * y0 + x0 * y1 + (low >> 27);
    return write({x.isNegative ^ y.isNegative,
                  markInexact(((x1 * y1) << 10) + (middle >> 17),
                              (keepLow(middle, 17) | keepLow(low, 27)) != 0),
                  x.exponent + y.exponent + 44, x.isInfinite | y.isInfinite,
                  x.isNaN | y.isNaN | (x.isInfinite & y.isZero()) |
                      (y.isInfinite & x.isZero())});
  }

  Scalar divide(Scalar left, Scalar right) {
    SoftNumber x = normalize(read(left), 52), y = normalize(read(right), 52);
    Values end = b.emitFor(
        0, 58, 1, {left.like(0), x.mantissa}, [&](Extent, Values now) {
          Scalar bits = b.scalar(now[0]) << 1, rest = b.scalar(now[1]);
          Scalar fits = rest >= y.mantissa;
          return Values{fits.select(bits + 1, bits),
                        fits.select(rest - y.mantissa, rest) << 1};
        });
    Scalar quotient = markInexact(b.scalar(end[0]), b.scalar(end[1]) != 0);
    return write({x.isNegative ^ y.isNegative, y.isInfinite.select(0, quotient),
                  x.exponent - y.exponent - 57, x.isInfinite | y.isZero(),
                  x.isNaN | y.isNaN | (x.isInfinite & y.isInfinite) |
                      (x.isZero() & y.isZero())});
  }

  /// A bit of the root for each two of the mantissa, and then for zeros.
  Scalar takeRoot(Scalar bits) {
    SoftNumber x = normalize(read(bits), 52);
    Scalar isOdd = keepLow(x.exponent, 1), zero = bits.like(0);
    Values end =
        b.emitFor(0, 57, 1, {zero, zero, x.mantissa << (isOdd + 10)},
                  [&](Extent, Values now) {
                    Scalar root = b.scalar(now[0]) << 1,
                           digits = b.scalar(now[2]);
                    Scalar rest = (b.scalar(now[1]) << 2) | (digits >> 62),
                           trial = (root << 1) + 1;
                    Scalar fits = rest >= trial;
                    return Values{fits.select(root + 1, root),
                                  fits.select(rest - trial, rest), digits << 2};
                  });
    x.isNaN = x.isNaN | (x.isNegative & !x.isZero());
    x.mantissa = markInexact(b.scalar(end[0]), b.scalar(end[1]) != 0);
    x.exponent = x.exponent.apply<arith::ShRSIOp>(zero.like(1)) - 30;
    return write(x);
  }

  Scalar roundToWhole(Operation *op, Scalar bits) {
    SoftNumber x = read(bits);
    Scalar zero = bits.like(0), isWhole = x.exponent >= 0;
    Scalar quarters =
        shiftInexactly(x.mantissa << 2, (zero - x.exponent).max(0));
    Scalar away = zero.like(3), bump = zero.like(2);
    if (isa<math::RoundEvenOp>(op))
      bump = keepLow(quarters >> 2, 1) + 1;
    else if (!isa<math::RoundOp>(op))
      bump = (isa<math::FloorOp>(op) ? x.isNegative : !x.isNegative)
                 .select(away, zero);
    x.mantissa = (quarters + bump) >> 2;
    x.exponent = zero;
    return isWhole.select(bits, write(x));
  }

  Scalar compare(arith::CmpFPredicate predicate, Scalar left, Scalar right) {
    Scalar x = negateIf(left < 0, keepLow(left, 63)),
           y = negateIf(right < 0, keepLow(right, 63));
    // What the predicate says of one pair of each kind, it says of all.
    auto answer = [&](double number) {
      return b.constant(
          b.getI1Type(),
          arith::applyCmpPredicate(predicate, APFloat(number), APFloat(0.0)));
    };
    return (read(left).isNaN | read(right).isNaN)
        .select(
            answer(NAN),
            (x < y).select(answer(-1), (x > y).select(answer(1), answer(0))));
  }

  Value convert(Operation *op, Scalar x, Type from, Type to) {
    Scalar no = b.constant(b.getI1Type(), 0), zero = b.constant(i64, 0);
    if (isa<arith::SIToFPOp, arith::UIToFPOp>(op)) {
      bool isSigned = isa<arith::SIToFPOp>(op);
      if (from != i64)
        x = isSigned ? b.scalar(arith::ExtSIOp::create(b, i64, x))
                     : b.scalar(arith::ExtUIOp::create(b, i64, x));
      Scalar isNegative = isSigned ? x < 0 : no,
             magnitude = negateIf(isNegative, x);
      Scalar shift = magnitude >> 63;
      return write(
          {isNegative, shiftInexactly(magnitude, shift), shift, no, no});
    }
    if (!from.isF64()) {
      FloatFormat format(from);
      Value bits =
          arith::BitcastOp::create(b, b.getIntegerType(format.width), x);
      return write(
          read(b.scalar(arith::ExtUIOp::create(b, i64, bits)), format));
    }
    SoftNumber number = read(x);
    Type bits = b.getIntegerType(to.getIntOrFloatBitWidth());
    if (isa<FloatType>(to))
      return arith::BitcastOp::create(b, to,
                                      write(number, FloatFormat(to)).to(bits));
    Scalar whole = number.mantissa << number.exponent.max(0).min(63) >>
                   (zero - number.exponent).max(0).min(63);
    whole = negateIf(number.isNegative, whole);
    return to == i64 ? Value(whole) : arith::TruncIOp::create(b, to, whole);
  }

  Kit b;
  Type i64;
  FloatFormat f64;
};
} // namespace

LogicalResult emulateDoubles(gpu::GPUFuncOp shader) {
  SmallVector<std::tuple<Operation *, Type, Type>> ops;
  Values values;
  shader.walk([&](Operation *op) {
    llvm::append_range(values, op->getResults());
    for (Region &region : op->getRegions())
      if (!region.empty())
        llvm::append_range(values, region.getArguments());
    if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
        isa<arith::SelectOp>(op))
      return;
    Type to = op->getResult(0).getType();
    Type from = op->getNumOperands() ? op->getOperand(0).getType() : to;
    if (from.isF64() || to.isF64())
      ops.emplace_back(op, from, to);
  });
  Type i64 = IntegerType::get(shader.getContext(), 64);
  for (Value value : values)
    if (getElementTypeOrSelf(value).isF64()) {
      auto shaped = dyn_cast<ShapedType>(value.getType());
      value.setType(shaped ? shaped.clone(i64) : i64);
    }
  shader.setType(FunctionType::get(shader.getContext(),
                                   shader.front().getArgumentTypes(), {}));
  // Definitions first, so that nothing folds with an op that is still broken.
  for (auto [op, from, to] : ops) {
    Value bits = SoftMath(op).emit(op, from, to);
    if (!bits)
      return emitError(op->getLoc(), "WebGPU has no float64 '")
             << op->getName().stripDialect()
             << "'; use float32, or a CPU target";
    IRRewriter(op).replaceOp(op, bits);
  }
  return success();
}

} // namespace mlir::nn::kernel
