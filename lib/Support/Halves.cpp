#include "nn/Support/Halves.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::nn {

static bool isHalf(Value value) {
  return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(value));
}

static Type withSingles(Type type) {
  Type single = Float32Type::get(type.getContext());
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(single) : single;
}

void widenHalves(Operation *op) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(op))
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value result = op->getResult(0);
  Type type = result.getType(), singles = withSingles(type);
  if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
      (op->getOperand(0).getType() == singles || type == singles))
    return;
  for (OpOperand &operand : op->getOpOperands())
    if (isHalf(operand.get()))
      operand.set(arith::ExtFOp::create(b, singles, operand.get()));
  if (isHalf(result)) {
    result.setType(singles);
    b.setInsertionPointAfter(op);
    auto narrowed = arith::TruncFOp::create(b, type, result);
    result.replaceAllUsesExcept(narrowed, narrowed);
  }
}

Scalar widenBits(Kit &b, Scalar bits, Type half) {
  auto shift = [](Scalar x, int by) {
    return x.apply<arith::ShLIOp>(x.like(by));
  };
  auto asType = [&](Scalar x, Type type) {
    return b.scalar(arith::BitcastOp::create(b, type, x));
  };
  Type singles = withSingles(bits.getType());
  if (half.isBF16())
    return asType(shift(bits, 16), singles);
  Scalar magnitude = shift(bits & bits.like(0x7fff), 13);
  Scalar normal = asType(magnitude + ((127 - 15) << 23), singles);
  // Only for a denormal is this the smaller one.
  Scalar denormal = normal + normal - 0x1p-14;
  Scalar finite = (denormal < normal).select(denormal, normal);
  Scalar isFinite = magnitude < (0x7c00 << 13);
  Scalar exponent = isFinite.select(bits.like(0), 0x7f800000);
  Scalar sign = shift(bits & bits.like(0x8000), 16);
  return asType(asType(finite, bits.getType()) | exponent | sign, singles);
}

void retypeBFloats(Operation *root) {
  Type bits = IntegerType::get(root->getContext(), 16);
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](BFloat16Type) { return bits; });
  replacer.addReplacement([&](FloatAttr number) -> Attribute {
    if (!number.getType().isBF16())
      return number;
    return IntegerAttr::get(bits, number.getValue().bitcastToAPInt());
  });
  replacer.addReplacement([&](DenseElementsAttr numbers) -> Attribute {
    return numbers.getElementType().isBF16() ? numbers.bitcast(bits) : numbers;
  });
  for (Operation &op : root->getRegion(0).getOps())
    replacer.recursivelyReplaceElementsIn(&op, /*replaceAttrs=*/true,
                                          /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
}

} // namespace mlir::nn
