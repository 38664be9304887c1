//===- Scalar.cpp - Scalar arithmetic that emits IR -----------------------===//

#include "nn/Support/Scalar.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nn;

Scalar Scalar::constant(ImplicitLocOpBuilder &builder, Type type,
                        double number) {
  Type element = getElementTypeOrSelf(type);
  TypedAttr attribute;
  if (isa<FloatType>(element))
    attribute = builder.getFloatAttr(element, number);
  else
    attribute = builder.getIntegerAttr(element, static_cast<int64_t>(number));
  if (auto vector = dyn_cast<VectorType>(type))
    attribute = DenseElementsAttr::get(vector, attribute);
  return {builder, arith::ConstantOp::create(builder, attribute)};
}

Scalar Scalar::limit(bool highest) const {
  if (isFloat())
    return like(highest ? INFINITY : -INFINITY);
  unsigned width = getType().getIntOrFloatBitWidth();
  APInt bits = readsUnsigned() ? APInt::getMaxValue(width)
                               : APInt::getSignedMaxValue(width);
  return {
      *builder,
      arith::ConstantOp::create(
          *builder, builder->getIntegerAttr(getType(), highest ? bits : ~bits)),
      isUnsigned};
}

Scalar Scalar::select(Scalar a, Scalar b) const {
  return apply<arith::SelectOp>(a, b).asUnsigned(a.isUnsigned);
}

Scalar Scalar::operator-() const {
  return isFloat() ? apply<arith::NegFOp>() : like(0) - *this;
}

Type Scalar::getComputeType(Type type) {
  return type.isF16() || type.isBF16() ? Float32Type::get(type.getContext())
                                       : type;
}

Scalar Scalar::saturateTo(IntegerType type, bool toUnsigned) const {
  double bound = std::ldexp(1.0, type.getWidth() - !toUnsigned);
  double below = getType().isF64() ? std::nextafter(bound, 0.0)
                                   : std::nextafter(float(bound), 0.0f);
  Scalar safe = isNaN().select(0, clamp(toUnsigned ? 0 : -bound, below));
  Scalar result(*builder,
                toUnsigned ? builder->createOrFold<arith::FPToUIOp>(type, safe)
                           : builder->createOrFold<arith::FPToSIOp>(type, safe),
                toUnsigned);
  // The float below the bound may fall short of the highest integer.
  if (bound - below <= 1)
    return result;
  return (*this >= bound).select(result.limit(/*highest=*/true), result);
}

Scalar Scalar::to(Type type, bool toUnsigned) const {
  Type from = getElementTypeOrSelf(value);
  if (from == type)
    return asUnsigned(toUnsigned);
  auto convert = [&](auto op, Type target) {
    if (auto vector = dyn_cast<VectorType>(getType()))
      target = vector.clone(target);
    return Scalar(*builder, builder->createOrFold<decltype(op)>(target, value),
                  toUnsigned);
  };
  // Every 16-bit float goes through f32.
  if (getComputeType(from) != from)
    return convert(arith::ExtFOp(), getComputeType(from)).to(type, toUnsigned);
  if (getComputeType(type) != type && !from.isF32())
    return to(getComputeType(type)).to(type);

  if (from.isIndex() && isa<FloatType>(type))
    return to(builder->getI64Type()).to(type);
  if (from.isIndex() || type.isIndex())
    return convert(arith::IndexCastOp(), type);
  if (type.isInteger(1))
    return *this != 0;

  bool widens = from.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth();
  if (isFloat() && isa<FloatType>(type))
    return widens ? convert(arith::ExtFOp(), type)
                  : convert(arith::TruncFOp(), type);
  if (isFloat())
    return saturateTo(cast<IntegerType>(type), toUnsigned);
  if (isa<FloatType>(type))
    return readsUnsigned() ? convert(arith::UIToFPOp(), type)
                           : convert(arith::SIToFPOp(), type);
  if (!widens)
    return convert(arith::TruncIOp(), type);
  return readsUnsigned() ? convert(arith::ExtUIOp(), type)
                         : convert(arith::ExtSIOp(), type);
}

CompensatedSum CompensatedSum::operator+(Scalar term) const {
  Scalar wanted = term - excess, next = sum + wanted;
  Scalar error = next - sum - wanted;
  // An infinite sum has no error to carry.
  return {next, (error.apply<math::AbsFOp>() < INFINITY).select(error, 0)};
}
