//===- Window.cpp - Shape rules of pooling, im2col and col2im -------------===//

#include "Rules/Support.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nn/Dialect/NN/IR/WindowOps.h"

using namespace mlir;
using namespace mlir::nn;

template <typename Adaptor>
static FailureOr<Window> checkWindowOp(ShapeContext &context, Adaptor op) {
  Window window = nn::detail::getWindow(op, op.getKernel());
  if (failed(checkImageOrder(context, op.getInput(), op.getOrder())) ||
      failed(checkWindow(context, window, op.getOrder().getRank() - 2)))
    return failure();
  return window;
}

template <typename Adaptor>
static LogicalResult poolRule(ShapeContext &context, Adaptor op) {
  FailureOr<Window> window = checkWindowOp(context, op);
  if (failed(window))
    return failure();
  Shape shape = context.getShape(op.getInput());
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes()))
    shape[axis] =
        countWindows(context, *window, i, shape[axis], op.getRounding());
  return context.finish(shape, getElementType(op.getInput()));
}

LogicalResult MaxPoolOp::shapeRule(ShapeContext &context, Adaptor op) {
  return poolRule(context, op);
}

LogicalResult AveragePoolOp::shapeRule(ShapeContext &context, Adaptor op) {
  return poolRule(context, op);
}

LogicalResult UnpoolOp::shapeRule(ShapeContext &context, Adaptor op) {
  FailureOr<Window> window = checkWindowOp(context, op);
  if (failed(window))
    return failure();
  Shape shape = context.getShape(op.getInput());
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes()))
    shape[axis] = coverWindows(context, *window, i, shape[axis]);
  return context.finish(shape, getElementType(op.getInput()));
}

static Extent countTaps(const Window &window) {
  return product(Shape(window.kernel.begin(), window.kernel.end()));
}

/// Finishes with `shape`, which is in the input's order.
template <typename Adaptor>
static LogicalResult finishInResultOrder(ShapeContext &context, Adaptor op,
                                         const Shape &shape) {
  OrderAttr order = op.getOrder(), resultOrder = op.getResultOrder();
  if (failed(checkAxisNames(context, resultOrder, order.getAxes(),
                            "result_order")))
    return failure();
  return context.finish(
      applyPermutation(shape, order.getPermutationTo(resultOrder)),
      getElementType(op.getInput()));
}

LogicalResult Im2ColOp::shapeRule(ShapeContext &context, Adaptor op) {
  FailureOr<Window> window = checkWindowOp(context, op);
  if (failed(window))
    return failure();
  Shape shape = context.getShape(op.getInput());
  Extent &channels = shape[op.getOrder().indexOf('C')];
  channels = channels * countTaps(*window);
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes()))
    shape[axis] = countWindows(context, *window, i, shape[axis]);
  return finishInResultOrder(context, op, shape);
}

LogicalResult Col2ImOp::shapeRule(ShapeContext &context, Adaptor op) {
  FailureOr<Window> window = checkWindowOp(context, op);
  std::optional<ArrayRef<int64_t>> numbers = op.getStaticSize();
  FailureOr<Shape> size =
      context.getList(numbers.value_or(ArrayRef<int64_t>()), op.getSize());
  if (failed(window) || failed(size) ||
      (numbers &&
       failed(checkLength(context, *numbers, window->getRank(), "size"))))
    return failure();

  Shape shape = context.getShape(op.getInput());
  Extent &channels = shape[op.getOrder().indexOf('C')];
  channels = context.requireMultiple(channels, countTaps(*window),
                                     "the input's channels");
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes())) {
    if (!numbers) {
      shape[axis] = coverWindows(context, *window, i, shape[axis]);
      continue;
    }
    context.requireEqual(shape[axis],
                         countWindows(context, *window, i, (*size)[i]),
                         "spatial extent " + Twine(i) + " of the columns");
    shape[axis] = (*size)[i];
  }
  return finishInResultOrder(context, op, shape);
}
