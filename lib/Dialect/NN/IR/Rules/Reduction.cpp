//===- Reduction.cpp - Shape rules of reductions and normalizations -------===//

#include "Rules/Support.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"

using namespace mlir;
using namespace mlir::nn;

static Shape reduceShape(const Shape &shape, ArrayRef<int64_t> axes,
                         bool keepDims) {
  Shape result;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (!llvm::is_contained(axes, static_cast<int64_t>(axis)))
      result.push_back(extent);
    else if (keepDims)
      result.push_back(1);
  }
  return result;
}

LogicalResult nn::detail::reductionRule(ShapeContext &context, Value input,
                                        ArrayRef<int64_t> axes, bool keepDims) {
  if (failed(checkAxes(context, input, axes, "axes")))
    return failure();
  return context.finish(reduceShape(context.getShape(input), axes, keepDims),
                        getElementType(input));
}

template <typename Adaptor>
static LogicalResult argRule(ShapeContext &context, Adaptor op) {
  if (failed(checkAxes(context, op.getInput(), op.getAxis())))
    return failure();
  Shape shape = context.getShape(op.getInput());
  context.requireAtLeast(shape[op.getAxis()], 1, "the reduced extent");
  return context.finish(reduceShape(shape, op.getAxis(), op.getKeepDims()),
                        IntegerType::get(op.getInput().getContext(), 64));
}

LogicalResult ArgmaxOp::shapeRule(ShapeContext &context, Adaptor op) {
  return argRule(context, op);
}

LogicalResult ArgminOp::shapeRule(ShapeContext &context, Adaptor op) {
  return argRule(context, op);
}

LogicalResult TopKOp::shapeRule(ShapeContext &context, Adaptor op) {
  if (op.getK() < 0)
    return context.fail("k must be at least 0, got ", op.getK());
  return sortRule(context, op.getInput(), op.getAxis(), op.getK());
}

template <typename Adaptor>
static LogicalResult alongAxisRule(ShapeContext &context, Adaptor op) {
  if (failed(checkAxes(context, op.getInput(), op.getAxis())))
    return failure();
  return context.finish(context.getShape(op.getInput()),
                        getElementType(op.getInput()));
}

LogicalResult SoftmaxOp::shapeRule(ShapeContext &context, Adaptor op) {
  return alongAxisRule(context, op);
}

LogicalResult LogSoftmaxOp::shapeRule(ShapeContext &context, Adaptor op) {
  return alongAxisRule(context, op);
}

LogicalResult LayerNormOp::shapeRule(ShapeContext &context, Adaptor op) {
  return alongAxisRule(context, op);
}

LogicalResult RmsNormOp::shapeRule(ShapeContext &context, Adaptor op) {
  return alongAxisRule(context, op);
}

LogicalResult NormalizeOp::shapeRule(ShapeContext &context, Adaptor op) {
  return alongAxisRule(context, op);
}

LogicalResult CumsumOp::shapeRule(ShapeContext &context, Adaptor op) {
  return alongAxisRule(context, op);
}

LogicalResult LrnOp::shapeRule(ShapeContext &context, Adaptor op) {
  if (op.getSize() < 1 || !llvm::isUInt<30>(op.getSize()))
    return context.fail("size must be in [1, 2^30), got ", op.getSize());
  return alongAxisRule(context, op);
}
