//===- Quantization.cpp - Shape rules and definitions of quantization -----===//

#include "Rules/Support.h"
#include "nn/Dialect/NN/IR/OpKit.h"

using namespace mlir;
using namespace mlir::nn;

LogicalResult QuantizeOp::shapeRule(ShapeContext &context, Adaptor op) {
  Type integer = getElementType(op.getZeroPoint());
  if (integer.getIntOrFloatBitWidth() > 16)
    return context.fail("the zero point must be i8 or i16, got ", integer);
  if (failed(checkElementType(context, op.getScale(),
                              getElementType(op.getInput()), "the scale")))
    return failure();
  return context.finish(broadcastShapes(context, op.getOperands()), integer);
}

template <typename Adaptor>
static LogicalResult checkIntegers(ShapeContext &context, Adaptor op) {
  Type integer = getElementType(op.getInput());
  if (integer.getIntOrFloatBitWidth() > 32)
    return context.fail("the input must have 32 bits at most, got ", integer);
  return checkElementType(context, op.getZeroPoint(), integer,
                          "the zero point");
}

LogicalResult DequantizeOp::shapeRule(ShapeContext &context, Adaptor op) {
  if (failed(checkIntegers(context, op)))
    return failure();
  return context.finish(broadcastShapes(context, op.getOperands()),
                        getElementType(op.getScale()));
}

LogicalResult DequantizeBlocksOp::shapeRule(ShapeContext &context, Adaptor op) {
  if (failed(checkIntegers(context, op)) ||
      failed(checkAxes(context, op.getInput(), op.getAxis())))
    return failure();
  if (op.getBlock() < 1 || !llvm::isUInt<40>(op.getBlock()))
    return context.fail("block must be in [1, 2^40), got ", op.getBlock());
  Shape shape = context.getShape(op.getInput()), blocks = shape;
  blocks[op.getAxis()] = ceilDiv(shape[op.getAxis()], op.getBlock());
  Type real = getElementType(op.getScale());
  if (failed(checkOperand(context, op.getScale(), blocks, real, "the scale")) ||
      failed(checkOperand(context, op.getZeroPoint(), blocks,
                          getElementType(op.getInput()), "the zero point")))
    return failure();
  return context.finish(shape, real);
}

static Value widenFloats(OpKit &b, Value x) {
  return b.castElements(x, Scalar::getComputeType(getElementType(x)));
}

Value QuantizeOp::decompose(OpBuilder &builder) {
  OpKit b(getLoc(), builder);
  Value x = widenFloats(b, getInput());
  x = b.build<RoundOp>(b.build<DivOp>(x, widenFloats(b, getScale())));
  x = b.build<AddOp>(
      x, b.build<CastOp>(getZeroPoint(), getElementType(x), getIsUnsigned()));
  // A cast saturates too, but takes NaN to 0.
  Type integer = getType().getElementType();
  Value lowest = b.number(
      x, getIsUnsigned() ? 0 : llvm::minIntN(integer.getIntOrFloatBitWidth()));
  x = b.build<SelectOp>(b.build<GreaterOp>(x, lowest), x, lowest);
  return b.build<CastOp>(x, integer, false, getIsUnsigned());
}

static Value buildReals(OpKit &b, Value integers, Value scale, Value zeroPoint,
                        bool isUnsigned) {
  auto widen = [&](Value x) {
    return b.build<CastOp>(x, b.getI32Type(), isUnsigned);
  };
  Value wide = widenFloats(b, scale), steps = widen(integers);
  steps = b.build<SubOp>(steps, widen(zeroPoint));
  return b.castElements(
      b.build<MulOp>(b.build<CastOp>(steps, getElementType(wide)), wide),
      getElementType(scale));
}

Value DequantizeOp::decompose(OpBuilder &builder) {
  OpKit b(getLoc(), builder);
  return buildReals(b, getInput(), getScale(), getZeroPoint(), getIsUnsigned());
}

Value DequantizeBlocksOp::decompose(OpBuilder &builder) {
  OpKit b(getLoc(), builder);
  int64_t axis = getAxis();
  Shape shape = b.getShape(getInput()), blocks = b.getShape(getScale());
  Extent length = shape[axis], block = min(length, getBlock());
  auto extend = [&](Value x, Extent by) {
    Shape low(shape.size(), 0), high = low;
    high[axis] = by;
    return by.is(0) ? x : b.build<PadOp>(x, b.getMixed(low), b.getMixed(high));
  };
  auto split = [&](Value x, Extent inner) {
    Shape dims = blocks;
    dims.insert(dims.begin() + axis + 1, inner);
    return b.reshape(x, dims);
  };
  shape[axis] = blocks[axis] * block;
  Value values = split(extend(getInput(), shape[axis] - length), block);
  Value scale = split(getScale(), 1);
  Value reals =
      buildReals(b, values, scale, split(getZeroPoint(), 1), getIsUnsigned());
  return extend(b.reshape(reals, shape), length - shape[axis]);
}
