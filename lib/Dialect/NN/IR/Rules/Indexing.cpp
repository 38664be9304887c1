//===- Indexing.cpp - Shape rules of the ops that make or use indices -----===//

#include "Rules/Support.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"

using namespace mlir;
using namespace mlir::nn;

/// No index is valid for an empty axis, and clamping would not help.
static void requireIndexable(ShapeContext &context, Extent extent,
                             ArrayRef<Extent> indices) {
  if (extent.isStatic() && extent.getStatic() > 0)
    return;
  context.requireAtLeast(extent, min(product(indices), 1),
                         "the indexed extent");
}

LogicalResult IotaOp::shapeRule(ShapeContext &context, Adaptor op) {
  FailureOr<Shape> shape = context.getList(op.getStaticShape(), op.getShape());
  if (failed(shape))
    return failure();
  int64_t rank = shape->size();
  if (op.getAxis() < 0 || op.getAxis() >= rank)
    return context.fail("axis must be in [0, ", rank, "), got ", op.getAxis());
  if (!op.getElementType().isIntOrFloat())
    return context.fail("cannot count in ", op.getElementType());
  for (auto [axis, extent] : llvm::enumerate(*shape))
    context.requireAtLeast(extent, 0, "entry " + Twine(axis) + " of shape");
  return context.finish(*shape, op.getElementType());
}

LogicalResult GatherOp::shapeRule(ShapeContext &context, Adaptor op) {
  if (failed(checkAxes(context, op.getInput(), op.getAxis())))
    return failure();
  Shape shape = context.getShape(op.getInput());
  Shape indices = context.getShape(op.getIndices());
  requireIndexable(context, shape[op.getAxis()], indices);
  shape.insert(shape.erase(shape.begin() + op.getAxis()), indices.begin(),
               indices.end());
  return context.finish(shape, getElementType(op.getInput()));
}

LogicalResult GatherElementsOp::shapeRule(ShapeContext &context, Adaptor op) {
  Value input = op.getInput();
  if (failed(checkAxes(context, input, op.getAxis())) ||
      failed(checkRank(context, op.getIndices(), getRank(input), "indices")))
    return failure();
  Shape indices = context.getShape(op.getIndices());
  for (auto [axis, extent] : llvm::enumerate(context.getShape(input))) {
    if (static_cast<int64_t>(axis) == op.getAxis())
      requireIndexable(context, extent, indices);
    else
      context.requireAtLeast(extent, indices[axis],
                             "extent " + Twine(axis) + " of the input");
  }
  return context.finish(indices, getElementType(input));
}

LogicalResult EmbeddingOp::shapeRule(ShapeContext &context, Adaptor op) {
  OrderAttr order = op.getOrder();
  if (failed(checkAxisNames(context, order, "CN")) ||
      failed(checkOrder(context, op.getTable(), order)))
    return failure();
  Shape table = context.getShape(op.getTable());
  Shape shape = context.getShape(op.getIds());
  requireIndexable(context, table[order.indexOf('C')], shape);
  shape.push_back(table[order.indexOf('N')]);
  return context.finish(shape, getElementType(op.getTable()));
}

LogicalResult ScatterOp::shapeRule(ShapeContext &context, Adaptor op) {
  Value input = op.getInput();
  if (getRank(input) < 1)
    return context.fail("the input must have rows, got ", input.getType());
  if (failed(checkRank(context, op.getIndices(), 1, "indices")))
    return failure();
  Shape shape = context.getShape(input), updates = shape;
  updates[0] = context.getShape(op.getIndices())[0];
  requireIndexable(context, shape[0], updates[0]);
  if (failed(checkOperand(context, op.getUpdates(), updates,
                          getElementType(input), "updates")))
    return failure();
  return context.finish(shape, getElementType(input));
}

LogicalResult RoiAlignOp::shapeRule(ShapeContext &context, Adaptor op) {
  Value input = op.getInput();
  ArrayRef<int64_t> size = op.getSize();
  if (failed(checkRank(context, input, 4, "the input")) ||
      failed(checkRank(context, op.getImages(), 1, "images")) ||
      failed(checkLength(context, size, 2, "size")))
    return failure();
  if (size[0] < 1 || size[1] < 1)
    return context.fail("size must be positive, got ", size);
  if (op.getSamples() < 0 || op.getSamples() > kMaxSamples)
    return context.fail("samples must be in [0, ", kMaxSamples, "], got ",
                        op.getSamples());
  Shape shape = context.getShape(input);
  Extent count = context.getShape(op.getImages())[0];
  for (Extent extent : ArrayRef(shape).drop_back())
    requireIndexable(context, extent, count);
  if (failed(checkOperand(context, op.getBoxes(), {count, 4},
                          getElementType(input), "boxes")))
    return failure();
  return context.finish({count, size[0], size[1], shape[3]},
                        getElementType(input));
}

LogicalResult RandomBitsOp::shapeRule(ShapeContext &context, Adaptor op) {
  Type i64 = IntegerType::get(op.getKey().getContext(), 64);
  if (failed(checkOperand(context, op.getKey(), {}, i64, "the key")) ||
      failed(checkElementType(context, op.getCounters(), i64, "counters")))
    return failure();
  return context.finish(context.getShape(op.getCounters()), i64);
}

LogicalResult ResizableOp::verify() {
  ShapeContext context;
  if (failed(checkAxes(context, getInput(), getAxes(), "axes")))
    return emitOpError(context.getError());
  return success();
}
