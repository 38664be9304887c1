//===- Selection.cpp - Shape rules of the ops that choose by value --------===//

#include "Rules/Support.h"
#include "nn/Dialect/NN/IR/SelectionOps.h"

using namespace mlir;
using namespace mlir::nn;

static Type getPositionType(Value tensor) {
  return IntegerType::get(tensor.getContext(), 64);
}

LogicalResult nn::sortRule(ShapeContext &context, Value input, int64_t axis,
                           Extent k) {
  if (failed(checkAxes(context, input, axis)))
    return failure();
  Shape shape = context.getShape(input);
  context.requireAtLeast(shape[axis], k, "the sorted extent");
  shape[axis] = k;
  context.addResult(shape, getElementType(input));
  return context.finish(shape, getPositionType(input));
}

LogicalResult PartialSortOp::shapeRule(ShapeContext &context, Adaptor op) {
  Extent k = context.getExtent(op.getK());
  context.requireAtLeast(k, 0, "k");
  return sortRule(context, op.getInput(), op.getAxis(), k);
}

LogicalResult CompactOp::shapeRule(ShapeContext &context, Adaptor op) {
  Value mask = op.getMask();
  if (failed(checkRank(context, mask, 1, "the mask")))
    return failure();
  context.addResult(context.getShape(mask), getPositionType(mask));
  return context.finish({}, getPositionType(mask));
}

LogicalResult SuppressOp::shapeRule(ShapeContext &context, Adaptor op) {
  if (failed(checkRank(context, op.getScores(), 3, "scores")))
    return failure();
  Shape scores = context.getShape(op.getScores());
  Type element = getElementType(op.getScores());
  if (failed(checkOperand(context, op.getBoxes(), {scores[0], scores[2], 4},
                          element, "boxes")) ||
      failed(checkOperand(context, op.getOverlap(), {}, element, "overlap")) ||
      failed(checkOperand(context, op.getAbove(), {}, element, "above")))
    return failure();
  Extent limit = context.getExtent(op.getLimit());
  context.requireAtLeast(limit, 0, "limit");
  return context.finish({scores[0], scores[1], limit},
                        getPositionType(op.getScores()));
}
