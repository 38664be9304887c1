//===- Elementwise.cpp - Shape rules of the elementwise ops ---------------===//

#include "Rules/Support.h"
#include "nn/Dialect/NN/IR/ActivationOps.h"
#include "nn/Dialect/NN/IR/BinaryOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"

using namespace mlir;
using namespace mlir::nn;

static LogicalResult checkSameElementType(ShapeContext &context,
                                          ValueRange operands) {
  for (Value operand : operands)
    if (getElementType(operand) != getElementType(operands.front()))
      return context.fail("operands must have the same element type, got ",
                          getElementType(operands.front()), " and ",
                          getElementType(operand));
  return success();
}

LogicalResult nn::detail::elementwiseRule(ShapeContext &context,
                                          ValueRange operands) {
  if (failed(checkSameElementType(context, operands)))
    return failure();
  return context.finish(broadcastShapes(context, operands),
                        getElementType(operands.front()));
}

LogicalResult nn::detail::comparisonRule(ShapeContext &context,
                                         ValueRange operands) {
  if (failed(checkSameElementType(context, operands)))
    return failure();
  return context.finish(broadcastShapes(context, operands),
                        IntegerType::get(operands.front().getContext(), 1));
}

LogicalResult SelectOp::shapeRule(ShapeContext &context, Adaptor op) {
  if (failed(checkSameElementType(context, op.getOperands().drop_front())))
    return failure();
  return context.finish(broadcastShapes(context, op.getOperands()),
                        getElementType(op.getOnTrue()));
}

LogicalResult CastOp::shapeRule(ShapeContext &context, Adaptor op) {
  Type from = nn::getElementType(op.getInput()), to = op.getElementType();
  if (!to.isIntOrFloat() || !isTensor(RankedTensorType::get({}, to)))
    return context.fail("cannot cast to ", to);
  if (op.getFromUnsigned() && !isa<IntegerType>(from))
    return context.fail("from_unsigned needs integers, got ", from);
  if (op.getToUnsigned() && !isa<IntegerType>(to))
    return context.fail("to_unsigned needs integers, got ", to);
  return context.finish(context.getShape(op.getInput()), to);
}

template <typename Adaptor>
static LogicalResult axiswiseRule(ShapeContext &context, Adaptor op) {
  OrderAttr order = op.getOrder();
  StringRef axis = op.getAxis();
  if (failed(checkOrder(context, op.getInput(), order)))
    return failure();
  if (axis.size() != 1 || axis == "_" || !order.contains(axis.front()))
    return context.fail("axis ", axis, " is not in order ", order.getAxes());
  Shape shape = context.getShape(op.getInput());
  Type element = getElementType(op.getInput());
  if (failed(checkOperand(context, op.getValues(),
                          shape[order.indexOf(axis.front())], element,
                          "the values")))
    return failure();
  return context.finish(shape, element);
}

LogicalResult AxiswiseScaleOp::shapeRule(ShapeContext &context, Adaptor op) {
  return axiswiseRule(context, op);
}

LogicalResult AxiswiseBiasOp::shapeRule(ShapeContext &context, Adaptor op) {
  return axiswiseRule(context, op);
}
