#include "nn/Codegen/Common/Halves.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::nn::kernel {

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

} // namespace mlir::nn::kernel
