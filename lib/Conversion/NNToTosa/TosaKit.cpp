//===- TosaKit.cpp - Builds the TOSA for one nn op ------------------------===//

#include "TosaKit.h"

#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "mlir/Dialect/Traits.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nn/Dialect/NN/IR/Evaluator.h"

using namespace mlir;
using namespace mlir::nn;

//===----------------------------------------------------------------------===//
// TosaTensor
//===----------------------------------------------------------------------===//

TosaTensor TosaTensor::like(double number) const {
  return kit->tensor(
      kit->splat(getElementType(value), number, Numbers(getRank(value), 1)));
}

TosaTensor TosaTensor::emit(StringRef name, Values operands) const {
  Numbers shape;
  for (Value operand : operands)
    OpTrait::util::getBroadcastedShape(
        Numbers(shape), getTensorType(operand).getShape(), shape);
  // TOSA broadcasts only between equal ranks.
  for (Value &operand : operands)
    if (size_t missing = shape.size() - getRank(operand)) {
      Shape extents(missing, 1);
      extents.append(kit->getShape(operand));
      operand = kit->reshape(operand, extents);
    }
  Type element = getElementType(operands.back());
  if (llvm::is_contained({tosa::EqualOp::getOperationName(),
                          tosa::GreaterOp::getOperationName(),
                          tosa::GreaterEqualOp::getOperationName()},
                         name))
    element = kit->getI1Type();
  OperationState state(kit->getLoc(), name, operands,
                       RankedTensorType::get(shape, element));
  if (name == tosa::MulOp::getOperationName())
    state.addOperands(kit->splat(kit->getI8Type(), 0, 1));
  if (name == tosa::ArithmeticRightShiftOp::getOperationName())
    state.addAttribute("round", kit->getBoolAttr(false));
  return kit->tensor(kit->create(state)->getResult(0));
}

TosaTensor TosaTensor::reduce(StringRef name, ArrayRef<int64_t> axes) const {
  Value result = value;
  for (int64_t axis : axes) {
    Type type = getResizedType(result, axis, 1);
    OperationState state(kit->getLoc(), name, result, type);
    state.addAttribute("axis", kit->getI32IntegerAttr(int32_t(axis)));
    result = kit->create(state)->getResult(0);
  }
  return kit->tensor(result);
}

TosaTensor TosaTensor::clamp(double low, double high) const {
  Type element = getElementType(value);
  return kit->tensor(tosa::ClampOp::create(*kit, value.getType(), value,
                                           kit->getFloatAttr(element, low),
                                           kit->getFloatAttr(element, high)));
}

TosaTensor TosaTensor::widenFloat() const {
  return to(Scalar::getComputeType(getElementType(value)));
}

TosaTensor TosaTensor::widenInteger(bool isUnsigned) const {
  Type element = getElementType(value);
  if (element.isInteger(8) || element.isInteger(16))
    return to(kit->getI32Type(), isUnsigned);
  if (isUnsigned)
    kit->refuse("it has no unsigned integers of 32 or 64 bits");
  return *this;
}

TosaTensor TosaTensor::to(Type type, bool fromUnsigned, bool toUnsigned) const {
  Type from = getElementType(value), i32 = kit->getI32Type();
  if (from == type)
    return *this;
  auto cast = [&](Value tensor, Type element) {
    return kit->tensor(
        getElementType(tensor) == element
            ? tensor
            : tosa::CastOp::create(*kit, getTensorType(tensor).clone(element),
                                   tensor));
  };
  unsigned width = from.getIntOrFloatBitWidth();
  unsigned newWidth = type.getIntOrFloatBitWidth();
  if (type.isInteger(1))
    return !(widenInteger() == 0);
  if (from.isInteger(1))
    return cast(isa<FloatType>(type) ? Value(cast(value, i32)) : value, type);
  if (isFloat() && isa<FloatType>(type))
    return cast(width == newWidth ? Value(widenFloat()) : value, type);
  if (isFloat()) {
    // TOSA rounds to nearest, and leaves NaN undefined.
    TosaTensor x =
        (*this < 0).select(apply<tosa::CeilOp>(), apply<tosa::FloorOp>());
    x = (*this == *this).select(x, 0);
    if (!toUnsigned)
      return cast(x, type);
    if (newWidth >= 32)
      kit->refuse("it has no unsigned integers of 32 or 64 bits");
    return cast(
        cast(x.widenFloat().clamp(0, std::ldexp(1.0, newWidth) - 1), i32),
        type);
  }
  if (!fromUnsigned || (isa<IntegerType>(type) && newWidth < width))
    return cast(value, type);
  if (width == 64)
    kit->refuse("it has no unsigned integers of 64 bits");
  TosaTensor wide = cast(value, width < 32 ? i32 : kit->getI64Type());
  return cast(
      wide.apply<tosa::BitwiseAndOp>(std::ldexp(1.0, std::min(width, 32U)) - 1),
      type);
}

//===----------------------------------------------------------------------===//
// TosaKit
//===----------------------------------------------------------------------===//

Value TosaKit::refuse(const Twine &why) {
  if (refusal.empty())
    refusal = why.str();
  return {};
}

int64_t TosaKit::require(Extent extent) {
  if (!extent.isStatic())
    refuse("it needs this op's extents to be static; pin them with "
           "nn-translate --input-shape");
  return extent.getStaticOr(1);
}

Numbers TosaKit::require(ArrayRef<Extent> extents) {
  return llvm::map_to_vector(extents, [&](Extent n) { return require(n); });
}

Value TosaKit::constant(TypedAttr values) {
  return tosa::ConstOp::create(*this, values.getType(),
                               cast<ElementsAttr>(values));
}

Value TosaKit::splat(Type elementType, double number, ArrayRef<int64_t> shape) {
  return createSplat(*this, getLoc(), elementType, number, shape);
}

Value TosaKit::getShapeConstant(ArrayRef<int64_t> numbers) {
  return tosa::getTosaConstShape(*this, numbers);
}

template <typename OpT>
Value TosaKit::foldMovement(Value tensor, ArrayRef<int64_t> numbers) {
  Attribute values;
  if (!matchPattern(tensor, m_Constant(&values)) || !refusal.empty())
    return {};
  auto movement = OpT::create(*this, tensor, numbers);
  FailureOr<SmallVector<TypedAttr>> moved =
      evaluate(movement, values, std::numeric_limits<int64_t>::max());
  movement.erase();
  return succeeded(moved) ? constant(moved->front()) : Value();
}

Value TosaKit::reshape(Value tensor, ArrayRef<Extent> shape) {
  RankedTensorType type =
      Result{Shape(shape), nn::getElementType(tensor)}.getType();
  // One extent can be left to be inferred.
  if (type.getNumDynamicDims() > 1)
    require(shape);
  if (type == tensor.getType())
    return tensor;
  if (Value folded = type.hasStaticShape()
                         ? foldMovement<ReshapeOp>(tensor, type.getShape())
                         : Value())
    return folded;
  return tosa::ReshapeOp::create(
      *this, type, tensor,
      getShapeConstant(tosa::convertFromMlirShape(type.getShape())));
}

Value TosaKit::transpose(Value tensor, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return tensor;
  if (Value folded = foldMovement<TransposeOp>(tensor, permutation))
    return folded;
  RankedTensorType type = getTensorType(tensor);
  return tosa::TransposeOp::create(
      *this, type.clone(applyPermutation(type.getShape(), permutation)), tensor,
      llvm::to_vector_of<int32_t>(permutation));
}

Value TosaKit::sliceAlong(Value tensor, int64_t axis, int64_t start,
                          int64_t size) {
  RankedTensorType type = getTensorType(tensor);
  if (start == 0 && size == type.getDimSize(axis))
    return tensor;
  type = getResizedType(tensor, axis, size);
  Numbers starts(type.getRank(), 0);
  starts[axis] = start;
  Value first = getShapeConstant(starts);
  return tosa::SliceOp::create(
      *this, type, tensor, first,
      getShapeConstant(tosa::convertFromMlirShape(type.getShape())));
}

Value TosaKit::pad(Value tensor, ArrayRef<int64_t> low, ArrayRef<int64_t> high,
                   Value element) {
  Numbers amounts, shape(getTensorType(tensor).getShape());
  for (auto [length, before, after] : llvm::zip_equal(shape, low, high)) {
    amounts.append({std::max<int64_t>(before, 0), std::max<int64_t>(after, 0)});
    if (ShapedType::isStatic(length))
      length += amounts.end()[-2] + amounts.back();
  }
  if (llvm::any_of(amounts, [](int64_t amount) { return amount != 0; })) {
    Value padding = getShapeConstant(amounts);
    tensor = tosa::PadOp::create(*this, getTensorType(tensor).clone(shape),
                                 tensor, padding, reshape(element, Extent(1)));
  }
  for (auto [axis, before, after] : llvm::enumerate(low, high))
    if (int64_t start = std::max<int64_t>(-before, 0); start || after < 0)
      tensor = sliceAlong(tensor, axis, start,
                          require(shape[axis]) - start +
                              std::min<int64_t>(after, 0));
  return tensor;
}

Value TosaKit::concat(ValueRange pieces, int64_t axis) {
  if (pieces.size() == 1)
    return pieces[0];
  return tosa::ConcatOp::create(*this, pieces, int32_t(axis));
}
