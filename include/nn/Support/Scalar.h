//===- Scalar.h - Scalar arithmetic that emits IR -------------------------===//

#ifndef NN_SUPPORT_SCALAR_H
#define NN_SUPPORT_SCALAR_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::nn {

/// A float, integer or index value, or a vector of such, whose operators emit
/// arith ops wherever its builder points. A plain number takes the type of the
/// other operand.
class Scalar {
public:
  Scalar() = default;
  Scalar(ImplicitLocOpBuilder &builder, Value value, bool isUnsigned = false)
      : builder(&builder), value(value), isUnsigned(isUnsigned) {}

  operator Value() const { return value; }
  explicit operator bool() const { return value != nullptr; }
  Type getType() const { return value.getType(); }
  bool isFloat() const { return isa<FloatType>(getElementTypeOrSelf(value)); }
  /// The same bits, which division, comparison and casts read as unsigned.
  Scalar asUnsigned(bool enable = true) const {
    return {*builder, value, enable};
  }

  /// A number, or a vector that repeats it.
  static Scalar constant(ImplicitLocOpBuilder &builder, Type type,
                         double number);
  /// A constant of this scalar's type.
  Scalar like(double number) const {
    return constant(*builder, getType(), number).asUnsigned(isUnsigned);
  }
  Scalar like(Scalar other) const { return other; }
  /// The lowest or highest value of this scalar's type.
  Scalar limit(bool highest) const;

  template <typename OpT, typename... Args>
  Scalar apply(Args... args) const {
    return {*builder, builder->createOrFold<OpT>(value, args...), isUnsigned};
  }

  /// Converts to the element type `type`, as `nn.cast` does. A vector of floats
  /// converts only to floats.
  Scalar to(Type type, bool toUnsigned = false) const;
  /// Converts f16 and bf16 to f32.
  Scalar widen() const {
    return to(getComputeType(getElementTypeOrSelf(value)));
  }
  static Type getComputeType(Type type);

  /// For an i1: `a` where it is true, and `b` elsewhere.
  Scalar select(Scalar a, Scalar b) const;
  Scalar select(Scalar a, double b) const { return select(a, a.like(b)); }
  Scalar select(double a, Scalar b) const { return select(b.like(a), b); }

  Scalar operator-() const;
  Scalar operator!() const { return apply<arith::XOrIOp>(like(-1)); }
  Scalar operator&(Scalar other) const { return apply<arith::AndIOp>(other); }
  Scalar operator|(Scalar other) const { return apply<arith::OrIOp>(other); }

#define NN_SCALAR_OPERATOR(name, ...)                                          \
  template <typename T>                                                        \
  Scalar name(T other) const {                                                 \
    return __VA_ARGS__(like(other));                                           \
  }
  // clang-format off
  NN_SCALAR_OPERATOR(operator+, choose<arith::AddFOp, arith::AddIOp>)
  NN_SCALAR_OPERATOR(operator-, choose<arith::SubFOp, arith::SubIOp>)
  NN_SCALAR_OPERATOR(operator*, choose<arith::MulFOp, arith::MulIOp>)
  NN_SCALAR_OPERATOR(operator/, choose<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>)
  NN_SCALAR_OPERATOR(operator%, choose<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>)
  NN_SCALAR_OPERATOR(min, choose<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>)
  NN_SCALAR_OPERATOR(max, choose<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>)
  NN_SCALAR_OPERATOR(operator==, compare<F::OEQ, I::eq, I::eq>)
  NN_SCALAR_OPERATOR(operator!=, compare<F::UNE, I::ne, I::ne>)
  NN_SCALAR_OPERATOR(operator<, compare<F::OLT, I::slt, I::ult>)
  NN_SCALAR_OPERATOR(operator<=, compare<F::OLE, I::sle, I::ule>)
  NN_SCALAR_OPERATOR(operator>, compare<F::OGT, I::sgt, I::ugt>)
  NN_SCALAR_OPERATOR(operator>=, compare<F::OGE, I::sge, I::uge>)
  // clang-format on
#undef NN_SCALAR_OPERATOR

  /// False for every integer.
  Scalar isNaN() const { return compare<F::UNO, I::ne, I::ne>(*this); }
  /// Clamps through selects, which keep NaN and are cheaper than `max`.
  Scalar clamp(double low, double high) const {
    return atLeast(low).atMost(high);
  }
  Scalar atLeast(double low) const { return (*this < low).select(low, *this); }
  Scalar atMost(double high) const {
    return (*this > high).select(high, *this);
  }
  /// Clamps an index to `[0, extent)`.
  Scalar clampIndex(Scalar extent) const { return min(extent - 1).max(0); }
  /// Whether an index lies in `[0, extent)`.
  Scalar isWithin(Scalar extent) const {
    return (*this >= 0) & (*this < extent);
  }

private:
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;

  bool readsUnsigned() const {
    return isUnsigned || getElementTypeOrSelf(value).isInteger(1);
  }
  Scalar saturateTo(IntegerType type, bool toUnsigned) const;

  template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
  Scalar choose(Value other) const {
    return isFloat()         ? apply<FloatOp>(other)
           : readsUnsigned() ? apply<UnsignedOp>(other)
                             : apply<SignedOp>(other);
  }

  template <F ForFloat, I ForSigned, I ForUnsigned>
  Scalar compare(Value other) const {
    if (isFloat())
      return {*builder,
              builder->createOrFold<arith::CmpFOp>(ForFloat, value, other)};
    return {*builder,
            builder->createOrFold<arith::CmpIOp>(
                readsUnsigned() ? ForUnsigned : ForSigned, value, other)};
  }

  ImplicitLocOpBuilder *builder = nullptr;
  Value value;
  bool isUnsigned = false;
};

/// A float sum that carries its rounding error into the next addition, for
/// terms that cannot be added in blocks.
struct CompensatedSum {
  Scalar sum, excess;

  CompensatedSum operator+(Scalar term) const;
};

} // namespace mlir::nn

#endif // NN_SUPPORT_SCALAR_H
