//===- TosaKit.h - Builds the TOSA for one nn op --------------------------===//

#ifndef NN_LIB_CONVERSION_NNTOTOSA_TOSAKIT_H
#define NN_LIB_CONVERSION_NNTOTOSA_TOSAKIT_H

#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Support/Constants.h"
#include "nn/Support/Kit.h"

namespace mlir::nn {

class TosaKit;
using Numbers = SmallVector<int64_t>;

/// The type of `tensor`, with `length` along `axis`.
inline RankedTensorType getResizedType(Value tensor, int64_t axis,
                                       int64_t length) {
  Numbers shape(getTensorType(tensor).getShape());
  shape[axis] = length;
  return getTensorType(tensor).clone(shape);
}

/// A tensor whose operators emit TOSA ops, and broadcast as NumPy does. A plain
/// number takes the element type of the other operand.
class TosaTensor {
public:
  TosaTensor(TosaKit &kit, Value value) : kit(&kit), value(value) {}
  operator Value() const { return value; }

  bool isFloat() const { return isFloatTensor(value.getType()); }
  TosaTensor like(double number) const;
  TosaTensor like(TosaTensor other) const { return other; }

  /// An elementwise op on this and `others`.
  template <typename OpT, typename... Others>
  TosaTensor apply(Others... others) const {
    return emit(OpT::getOperationName(), {value, like(others)...});
  }
  /// Converts as `nn.cast` does.
  TosaTensor to(Type type, bool fromUnsigned = false,
                bool toUnsigned = false) const;
  /// TOSA computes integers in at least 32 bits.
  TosaTensor widenInteger(bool isUnsigned = false) const;
  TosaTensor widenFloat() const;
  /// Reduces along each of `axes`, and keeps them.
  template <typename OpT>
  TosaTensor reduce(ArrayRef<int64_t> axes) const {
    return reduce(OpT::getOperationName(), axes);
  }

  // clang-format off
  template <typename T> TosaTensor operator+(T y) const { return apply<tosa::AddOp>(y); }
  template <typename T> TosaTensor operator-(T y) const { return apply<tosa::SubOp>(y); }
  template <typename T> TosaTensor operator*(T y) const { return apply<tosa::MulOp>(y); }
  template <typename T> TosaTensor operator==(T y) const { return apply<tosa::EqualOp>(y); }
  template <typename T> TosaTensor operator>(T y) const { return apply<tosa::GreaterOp>(y); }
  template <typename T> TosaTensor operator>=(T y) const { return apply<tosa::GreaterEqualOp>(y); }
  template <typename T> TosaTensor operator<(T y) const { return like(y) > *this; }
  // clang-format on
  TosaTensor operator/(TosaTensor y) const {
    return isFloat() ? *this * y.apply<tosa::ReciprocalOp>()
                     : apply<tosa::IntDivOp>(y);
  }
  TosaTensor operator-() const { return *this * -1; }
  TosaTensor operator!() const { return apply<tosa::LogicalNotOp>(); }
  TosaTensor operator&(TosaTensor y) const {
    return apply<tosa::LogicalAndOp>(y);
  }
  TosaTensor operator|(TosaTensor y) const {
    return apply<tosa::LogicalOrOp>(y);
  }
  template <typename T>
  TosaTensor select(TosaTensor a, T b) const {
    return apply<tosa::SelectOp>(a, a.like(b));
  }
  TosaTensor clamp(double low, double high) const;
  /// TOSA has only the reciprocal root.
  TosaTensor sqrt() const {
    return apply<tosa::RsqrtOp>().apply<tosa::ReciprocalOp>();
  }

private:
  TosaTensor emit(StringRef name, Values operands) const;
  TosaTensor reduce(StringRef name, ArrayRef<int64_t> axes) const;

  TosaKit *kit;
  Value value;
};

/// A `Kit` that moves data with TOSA's ops. After `refuse` it goes on with
/// made-up extents, and what it builds is thrown away.
class TosaKit : public Kit {
public:
  explicit TosaKit(Operation *op) : Kit(op->getLoc(), op), op(op) {}

  /// Records the first reason why the op has no TOSA form. Returns null.
  Value refuse(const Twine &why);
  StringRef getRefusal() const { return refusal; }

  TosaTensor tensor(Value value) { return {*this, value}; }
  TosaTensor operand(unsigned number) { return tensor(op->getOperand(number)); }
  RankedTensorType getResultType() const {
    return getTensorType(op->getResult(0));
  }
  /// Refuses an extent that is dynamic.
  int64_t require(Extent extent);
  Numbers require(ArrayRef<Extent> extents);

  Value constant(TypedAttr values);
  Value splat(Type elementType, double number, ArrayRef<int64_t> shape);
  /// The zero point of a tensor that is not quantized.
  Value getZeroPoint(Value of) { return splat(nn::getElementType(of), 0, 1); }
  Value getShapeConstant(ArrayRef<int64_t> numbers);

  Value reshape(Value tensor, ArrayRef<Extent> shape) override;
  Value transpose(Value tensor, ArrayRef<int64_t> permutation) override;
  /// Pads with `element`, which has one element, or crops where negative.
  Value pad(Value tensor, ArrayRef<int64_t> low, ArrayRef<int64_t> high,
            Value element);
  Value sliceAlong(Value tensor, int64_t axis, int64_t start, int64_t size);
  Value concat(ValueRange pieces, int64_t axis);

private:
  /// Evaluates `OpT` if `tensor` is a constant: weights must stay constants.
  template <typename OpT>
  Value foldMovement(Value tensor, ArrayRef<int64_t> numbers);

  Operation *op;
  std::string refusal;
};

// These give the op's results, or nothing if it is not of their family.
Values convertElementwiseToTosa(TosaKit &b, Operation *op);
Values convertMovementToTosa(TosaKit &b, Operation *op);
Values convertReductionToTosa(TosaKit &b, Operation *op);
Values convertWindowToTosa(TosaKit &b, Operation *op);

} // namespace mlir::nn

#endif // NN_LIB_CONVERSION_NNTOTOSA_TOSAKIT_H
