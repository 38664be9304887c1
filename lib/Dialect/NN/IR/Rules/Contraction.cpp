//===- Contraction.cpp - Shape rules of products and convolutions ---------===//

#include "Rules/Support.h"
#include "nn/Dialect/NN/IR/ContractionOps.h"

using namespace mlir;
using namespace mlir::nn;

LogicalResult MatmulOp::shapeRule(ShapeContext &context, Adaptor op) {
  Value lhs = op.getLhs(), rhs = op.getRhs();
  Type element = getElementType(lhs);
  if (getRank(lhs) < 2 || getRank(rhs) < 2)
    return context.fail("operands must have rank 2 or more, got ",
                        lhs.getType(), " and ", rhs.getType());
  if (failed(checkElementType(context, rhs, element, "the right operand")))
    return failure();
  if (element.isInteger(8))
    element = IntegerType::get(element.getContext(), 32);
  else if (op.getLhsUnsigned() || op.getRhsUnsigned())
    return context.fail("only i8 operands can be unsigned, got ", element);

  Shape a = context.getShape(lhs), b = context.getShape(rhs);
  context.requireEqual(b.end()[-2], a.back(),
                       "the right operand's contracted extent");
  Shape shape = broadcastShapes(context, {lhs, rhs}, /*dropped=*/2);
  shape.append({a.end()[-2], b.back()});
  return context.finish(shape, element);
}

static LogicalResult contract(ShapeContext &context, Value lhs, Value rhs,
                              ArrayRef<int64_t> lhsAxes,
                              ArrayRef<int64_t> rhsAxes, StringRef rhsName) {
  if (failed(checkElementType(context, rhs, getElementType(lhs), rhsName)))
    return failure();
  Shape a = context.getShape(lhs), b = context.getShape(rhs), shape;
  for (auto [i, j] : llvm::zip(lhsAxes, rhsAxes))
    context.requireEqual(b[j], a[i], "extent " + Twine(j) + " of " + rhsName);
  for (auto [operand, axes] : {std::pair(a, lhsAxes), std::pair(b, rhsAxes)})
    for (auto [axis, extent] : llvm::enumerate(operand))
      if (!llvm::is_contained(axes, static_cast<int64_t>(axis)))
        shape.push_back(extent);
  return context.finish(shape, getElementType(lhs));
}

LogicalResult TensordotOp::shapeRule(ShapeContext &context, Adaptor op) {
  ArrayRef<int64_t> lhsAxes = op.getLhsAxes(), rhsAxes = op.getRhsAxes();
  if (failed(checkAxes(context, op.getLhs(), lhsAxes, "lhs_axes")) ||
      failed(checkAxes(context, op.getRhs(), rhsAxes, "rhs_axes")) ||
      failed(checkLength(context, rhsAxes, lhsAxes.size(), "rhs_axes")))
    return failure();
  return contract(context, op.getLhs(), op.getRhs(), lhsAxes, rhsAxes,
                  "the right operand");
}

static std::pair<SmallVector<int64_t>, SmallVector<int64_t>>
pairAxesByName(OrderAttr order, OrderAttr weightOrder) {
  SmallVector<int64_t> inputAxes, weightAxes;
  for (auto [axis, name] : llvm::enumerate(order.getAxes())) {
    if (name == 'N')
      continue;
    inputAxes.push_back(axis);
    weightAxes.push_back(weightOrder.indexOf(name));
  }
  return {inputAxes, weightAxes};
}

std::pair<SmallVector<int64_t>, SmallVector<int64_t>>
LinearOp::getContractedAxes() {
  return pairAxesByName(getOrder(), getWeightOrder());
}

template <typename Adaptor>
static LogicalResult checkWeightOrder(ShapeContext &context, Adaptor op) {
  OrderAttr order = op.getWeightOrder();
  return success(
      succeeded(checkAxisNames(context, order, op.getOrder().getAxes(),
                               "weight_order")) &&
      succeeded(checkOrder(context, op.getWeights(), order, "weight_order")));
}

LogicalResult LinearOp::shapeRule(ShapeContext &context, Adaptor op) {
  OrderAttr order = op.getOrder();
  if (!order.contains('N') || order.contains('_'))
    return context.fail("order must name every axis and have N, got ",
                        order.getAxes());
  if (failed(checkOrder(context, op.getInput(), order)) ||
      failed(checkWeightOrder(context, op)))
    return failure();
  auto [inputAxes, weightAxes] = pairAxesByName(order, op.getWeightOrder());
  return contract(context, op.getInput(), op.getWeights(), inputAxes,
                  weightAxes, "the weights");
}

template <typename OpOrAdaptor>
static Window getConvolutionWindow(OpOrAdaptor op) {
  SmallVector<int64_t> kernel;
  for (int64_t axis : op.getWeightOrder().getSpatialAxes())
    kernel.push_back(getTensorType(op.getWeights()).getDimSize(axis));
  return nn::detail::getWindow(op, kernel);
}

Window ConvOp::getWindow() { return getConvolutionWindow(*this); }
Window DeconvOp::getWindow() { return getConvolutionWindow(*this); }

template <typename Adaptor>
static FailureOr<Window> checkConvolution(ShapeContext &context, Adaptor op) {
  if (failed(checkImageOrder(context, op.getInput(), op.getOrder())) ||
      failed(checkWeightOrder(context, op)) ||
      failed(checkElementType(context, op.getWeights(),
                              getElementType(op.getInput()), "the weights")))
    return failure();
  if (op.getGroups() < 1)
    return context.fail("groups must be at least 1, got ", op.getGroups());
  Window window = getConvolutionWindow(op);
  if (failed(checkWindow(context, window, window.getRank())))
    return failure();
  return window;
}

LogicalResult ConvOp::shapeRule(ShapeContext &context, Adaptor op) {
  FailureOr<Window> window = checkConvolution(context, op);
  if (failed(window))
    return failure();
  Shape shape = context.getShape(op.getInput());
  Shape weights = context.getShape(op.getWeights());
  Extent &channels = shape[op.getOrder().indexOf('C')];
  context.requireEqual(
      channels, weights[op.getWeightOrder().indexOf('C')] * op.getGroups(),
      "the input's channels");
  channels = weights[op.getWeightOrder().indexOf('N')];
  context.requireMultiple(channels, op.getGroups(), "the weights' N");
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes()))
    shape[axis] = countWindows(context, *window, i, shape[axis]);
  return context.finish(shape, getElementType(op.getInput()));
}

LogicalResult DeconvOp::shapeRule(ShapeContext &context, Adaptor op) {
  FailureOr<Window> window = checkConvolution(context, op);
  if (failed(window))
    return failure();
  SmallVector<int64_t> zeros(window->getRank(), 0);
  ArrayRef<int64_t> extra = op.getOutputPadding().value_or(zeros);
  if (failed(checkLength(context, extra, zeros.size(), "output_padding")))
    return failure();
  if (!llvm::all_of(extra, llvm::isUInt<30>))
    return context.fail("output_padding must be in [0, 2^30), got ", extra);

  Shape shape = context.getShape(op.getInput());
  Shape weights = context.getShape(op.getWeights());
  Extent &channels = shape[op.getOrder().indexOf('C')];
  channels =
      context.requireEqual(channels, weights[op.getWeightOrder().indexOf('C')],
                           "the input's channels");
  context.requireMultiple(channels, op.getGroups(), "the input's channels");
  channels = weights[op.getWeightOrder().indexOf('N')] * op.getGroups();
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes()))
    shape[axis] = coverWindows(context, *window, i, shape[axis], extra[i]);
  return context.finish(shape, getElementType(op.getInput()));
}
