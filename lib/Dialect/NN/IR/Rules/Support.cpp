//===- Support.cpp - Requirements that many shape rules share -------------===//

#include "Rules/Support.h"

using namespace mlir;
using namespace mlir::nn;

/// Bounds a window's attributes, so that their products cannot overflow.
static constexpr int64_t kMaxWindowEntry = int64_t(1) << 30;

LogicalResult nn::checkRank(ShapeContext &context, Value tensor, int64_t rank,
                            const Twine &what) {
  if (getRank(tensor) == rank)
    return success();
  return context.fail(what, " must have rank ", rank, ", got ",
                      tensor.getType());
}

LogicalResult nn::checkElementType(ShapeContext &context, Value tensor,
                                   Type expected, const Twine &what) {
  if (getElementType(tensor) == expected)
    return success();
  return context.fail(what, " must have element type ", expected, ", got ",
                      getElementType(tensor));
}

LogicalResult nn::checkAxes(ShapeContext &context, Value tensor,
                            ArrayRef<int64_t> axes, const Twine &what) {
  for (int64_t axis : axes) {
    if (axis < 0 || axis >= getRank(tensor))
      return context.fail(what, " must be in [0, ", getRank(tensor), "), got ",
                          axis);
    if (llvm::count(axes, axis) > 1)
      return context.fail(what, " must not repeat an axis, got ", axes);
  }
  return success();
}

LogicalResult nn::checkOrder(ShapeContext &context, Value tensor,
                             OrderAttr order, const Twine &what) {
  if (order.getRank() == getRank(tensor))
    return success();
  return context.fail(what, " ", order.getAxes(),
                      " does not match the rank of ", tensor.getType());
}

LogicalResult nn::checkAxisNames(ShapeContext &context, OrderAttr order,
                                 StringRef names, const Twine &what) {
  if (order.isPermutationOf(OrderAttr::get(order.getContext(), names)))
    return success();
  return context.fail(what, " must be a permutation of ", names, ", got ",
                      order.getAxes());
}

LogicalResult nn::checkLength(ShapeContext &context, ArrayRef<int64_t> list,
                              size_t length, const Twine &what) {
  if (list.size() == length)
    return success();
  return context.fail(what, " must have ", length, " entries, got ", list);
}

LogicalResult nn::checkOperand(ShapeContext &context, Value tensor,
                               ArrayRef<Extent> shape, Type elementType,
                               const Twine &what) {
  if (!tensor)
    return success();
  if (failed(checkRank(context, tensor, shape.size(), what)) ||
      failed(checkElementType(context, tensor, elementType, what)))
    return failure();
  for (auto [axis, extent] : llvm::enumerate(context.getShape(tensor)))
    context.requireEqual(extent, shape[axis],
                         "extent " + Twine(axis) + " of " + what);
  return success();
}

Shape nn::broadcastShapes(ShapeContext &context, ValueRange tensors,
                          unsigned dropped) {
  int64_t rank = 0;
  for (Value tensor : tensors)
    rank = std::max(rank, getRank(tensor) - dropped);
  Shape result(rank, 1);
  SmallVector<bool> isSet(rank, false);
  for (auto [index, tensor] : llvm::enumerate(tensors)) {
    Shape shape = context.getShape(tensor);
    int64_t count = getRank(tensor) - dropped;
    for (int64_t axis = 0; axis < count; ++axis) {
      // The type decides, even where the context knows that a `?` is 1.
      if (getTensorType(tensor).getDimSize(axis) == 1)
        continue;
      int64_t position = rank - count + axis;
      result[position] =
          isSet[position]
              ? context.requireEqual(shape[axis], result[position],
                                     "extent " + Twine(axis) + " of operand " +
                                         Twine(index))
              : shape[axis];
      isSet[position] = true;
    }
  }
  return result;
}

LogicalResult nn::checkImageOrder(ShapeContext &context, Value image,
                                  OrderAttr order) {
  if (!order.contains('N') || !order.contains('C') || order.contains('_') ||
      order.getRank() < 3 || order.getRank() > 5)
    return context.fail(
        "order must name N, C and one to three spatial axes, got ",
        order.getAxes());
  return checkOrder(context, image, order);
}

LogicalResult nn::checkWindow(ShapeContext &context, const Window &window,
                              size_t spatialRank) {
  auto check = [&](ArrayRef<int64_t> list, int64_t least, StringRef what) {
    if (failed(checkLength(context, list, spatialRank, what)))
      return false;
    for (int64_t entry : list)
      if (entry < least || entry > kMaxWindowEntry)
        return succeeded(context.fail(what, " must be static and in [", least,
                                      ", 2^30], got ", list));
    return true;
  };
  return success(check(window.kernel, 1, "kernel") &&
                 check(window.strides, 1, "strides") &&
                 check(window.dilations, 1, "dilations") &&
                 check(window.padsBegin, 0, "pads_begin") &&
                 check(window.padsEnd, 0, "pads_end"));
}

Extent nn::countWindows(ShapeContext &context, const Window &window,
                        size_t axis, Extent input, Rounding rounding) {
  int64_t stride = window.strides[axis], begin = window.padsBegin[axis];
  int64_t overhang = rounding == Rounding::Floor ? 0 : stride - 1;
  int64_t least =
      window.getSpan(axis) - begin - window.padsEnd[axis] - overhang;
  // Kernels clamp their reads, which takes a cell to clamp to.
  context.requireAtLeast(input, std::max<int64_t>(least, 1),
                         "spatial extent " + Twine(axis) + " of the input");
  Extent count = floorDiv(input + (stride - least), stride);
  if (rounding != Rounding::Ceil)
    return count;
  // Only the last window is dropped for starting past the input.
  Extent starts = floorDiv(input + (begin + stride - 1), stride);
  return max(min(count, starts), count - 1);
}

Extent nn::coverWindows(ShapeContext &context, const Window &window,
                        size_t axis, Extent count, int64_t extra) {
  int64_t stride = window.strides[axis];
  context.requireAtLeast(count, 1,
                         "spatial extent " + Twine(axis) + " of the input");
  Extent covered =
      count * stride + (window.getSpan(axis) - stride + extra -
                        window.padsBegin[axis] - window.padsEnd[axis]);
  context.requireAtLeast(covered, 0,
                         "spatial extent " + Twine(axis) + " of the result");
  return covered;
}
