//===- Movement.cpp - Shape rules of the ops that rearrange elements ------===//

#include "Rules/Support.h"
#include "nn/Dialect/NN/IR/MovementOps.h"

using namespace mlir;
using namespace mlir::nn;

LogicalResult TransposeOp::shapeRule(ShapeContext &context, Adaptor op) {
  Value input = op.getInput();
  ArrayRef<int64_t> permutation = op.getPermutation();
  if (failed(
          checkLength(context, permutation, getRank(input), "permutation")) ||
      failed(checkAxes(context, input, permutation, "permutation")))
    return failure();
  Shape shape = context.getShape(input), result;
  for (int64_t axis : permutation)
    result.push_back(shape[axis]);
  return context.finish(result, getElementType(input));
}

LogicalResult ReinterpretOp::shapeRule(ShapeContext &context, Adaptor op) {
  Value input = op.getInput();
  if (failed(checkOrder(context, input, op.getOrder())) ||
      failed(checkOrder(context, input, op.getResultOrder(), "result_order")))
    return failure();
  return context.finish(context.getShape(input), getElementType(input));
}

static void requireNonNegative(ShapeContext &context, ArrayRef<Extent> list,
                               StringRef what) {
  for (auto [index, extent] : llvm::enumerate(list))
    context.requireAtLeast(extent, 0, "entry " + Twine(index) + " of " + what);
}

LogicalResult ReshapeOp::shapeRule(ShapeContext &context, Adaptor op) {
  ArrayRef<int64_t> numbers = op.getStaticShape();
  FailureOr<Shape> shape = context.getList(numbers, op.getShape());
  if (failed(shape))
    return failure();
  if (llvm::count(numbers, -1) > 1)
    return context.fail("shape may have one -1, got ", numbers);

  Extent count = product(context.getShape(op.getInput()));
  size_t inferred = llvm::find(numbers, -1) - numbers.begin();
  if (inferred < numbers.size())
    (*shape)[inferred] = 1;
  requireNonNegative(context, *shape, "shape");
  Extent listed = product(*shape);
  if (inferred < numbers.size()) {
    context.requireAtLeast(listed, 1, "the product of the extents beside -1");
    (*shape)[inferred] =
        context.requireMultiple(count, listed, "the number of elements");
  } else {
    context.requireEqual(listed, count, "the product of shape");
  }
  return context.finish(*shape, getElementType(op.getInput()));
}

LogicalResult BroadcastOp::shapeRule(ShapeContext &context, Adaptor op) {
  FailureOr<Shape> shape = context.getList(op.getStaticShape(), op.getShape());
  if (failed(shape))
    return failure();
  Shape input = context.getShape(op.getInput());
  if (shape->size() < input.size())
    return context.fail("shape ", op.getStaticShape(), " has fewer axes than ",
                        op.getInput().getType());
  requireNonNegative(context, *shape, "shape");
  for (auto [axis, extent] : llvm::enumerate(input))
    context.requireEqualOrOne(extent,
                              (*shape)[shape->size() - input.size() + axis],
                              "extent " + Twine(axis) + " of the input");
  return context.finish(*shape, getElementType(op.getInput()));
}

LogicalResult TileOp::shapeRule(ShapeContext &context, Adaptor op) {
  Shape shape = context.getShape(op.getInput());
  FailureOr<Shape> repeats =
      context.getList(op.getStaticRepeats(), op.getRepeats());
  if (failed(repeats) || failed(checkLength(context, op.getStaticRepeats(),
                                            shape.size(), "repeats")))
    return failure();
  requireNonNegative(context, *repeats, "repeats");
  for (auto [extent, count] : llvm::zip(shape, *repeats))
    extent = extent * count;
  return context.finish(shape, getElementType(op.getInput()));
}

/// Counts a negative `bound` from `extent`, and clamps it to
/// `[low, extent + slack]`.
static Extent clampBound(Extent bound, Extent extent, int64_t low,
                         int64_t slack) {
  // Exporters write "to the end" as a huge number, which needs no arithmetic.
  constexpr int64_t kBeyond = int64_t(1) << 56;
  Extent high = extent + slack;
  if (bound.isStatic() && bound.getStatic() >= kBeyond)
    return high;
  if (bound.isStatic() && bound.getStatic() <= -kBeyond)
    bound = low;
  else if (!bound.isStatic())
    bound = max(selectNegative(bound, bound + extent, bound), low);
  else if (bound.getStatic() < 0)
    bound = max(bound + extent, low);
  if (bound.isStatic() && bound.getStatic() <= slack)
    return bound;
  return min(bound, high);
}

static Extent clampStart(Extent start, Extent extent, int64_t step) {
  return clampBound(start, extent, 0, step > 0 ? 0 : -1);
}

LogicalResult SliceOp::shapeRule(ShapeContext &context, Adaptor op) {
  ArrayRef<int64_t> axes = op.getAxes(), steps = op.getSteps();
  FailureOr<Shape> starts =
      context.getList(op.getStaticStarts(), op.getStarts());
  FailureOr<Shape> ends = context.getList(op.getStaticEnds(), op.getEnds());
  if (failed(starts) || failed(ends) ||
      failed(checkAxes(context, op.getInput(), axes, "axes")) ||
      failed(
          checkLength(context, op.getStaticStarts(), axes.size(), "starts")) ||
      failed(checkLength(context, op.getStaticEnds(), axes.size(), "ends")) ||
      failed(checkLength(context, steps, axes.size(), "steps")))
    return failure();

  Shape shape = context.getShape(op.getInput());
  for (auto [axis, start, end, step] : llvm::zip(axes, *starts, *ends, steps)) {
    if (step == 0 || ShapedType::isDynamic(step))
      return context.fail("steps must be static and not 0, got ", steps);
    Extent first = clampStart(start, shape[axis], step);
    Extent distance = step > 0 ? clampBound(end, shape[axis], 0, 0) - first
                               : first - clampBound(end, shape[axis], -1, -1);
    int64_t stride = std::min(std::abs(step), int64_t(1) << 56);
    shape[axis] = floorDiv(max(distance, 0) + (stride - 1), stride);
  }
  return context.finish(shape, getElementType(op.getInput()));
}

Shape SliceOp::getOffsets(ShapeContext &context) {
  Shape shape = context.getShape(getInput()), offsets(shape.size(), 0);
  Shape starts = *context.getList(getStaticStarts(), getStarts());
  for (auto [axis, start, step] : llvm::zip(getAxes(), starts, getSteps()))
    offsets[axis] = clampStart(start, shape[axis], step);
  return offsets;
}

SmallVector<int64_t> SliceOp::getAllSteps() {
  SmallVector<int64_t> all(getRank(getInput()), 1);
  for (auto [axis, step] : llvm::zip(getAxes(), getSteps()))
    all[axis] = step;
  return all;
}

LogicalResult PadOp::shapeRule(ShapeContext &context, Adaptor op) {
  Shape shape = context.getShape(op.getInput());
  Type element = getElementType(op.getInput());
  FailureOr<Shape> lows = context.getList(op.getStaticLow(), op.getLow());
  FailureOr<Shape> highs = context.getList(op.getStaticHigh(), op.getHigh());
  if (failed(lows) || failed(highs) ||
      failed(checkLength(context, op.getStaticLow(), shape.size(), "low")) ||
      failed(checkLength(context, op.getStaticHigh(), shape.size(), "high")) ||
      failed(checkOperand(context, op.getValue(), {}, element, "the value")))
    return failure();
  bool isConstant = op.getMode() == PadMode::Constant;
  if (op.getValue() && !isConstant)
    return context.fail("a value needs mode constant, got ",
                        stringifyPadMode(op.getMode()));

  for (auto [axis, extent, low, high] : llvm::enumerate(shape, *lows, *highs)) {
    if (!isConstant && !(low.is(0) && high.is(0)))
      context.requireAtLeast(extent, 1,
                             "extent " + Twine(axis) + " of the input");
    extent = extent + (low + high);
    context.requireAtLeast(extent, 0,
                           "extent " + Twine(axis) + " of the result");
  }
  return context.finish(shape, element);
}

LogicalResult ConcatOp::shapeRule(ShapeContext &context, Adaptor op) {
  if (op.getInputs().empty())
    return context.fail("needs at least 1 input, got 0");
  Value first = op.getInputs().front();
  int64_t axis = op.getAxis();
  if (failed(checkAxes(context, first, axis)))
    return failure();

  Shape result = context.getShape(first);
  for (auto [index, input] :
       llvm::drop_begin(llvm::enumerate(op.getInputs()))) {
    std::string what = "input " + std::to_string(index);
    if (failed(checkRank(context, input, result.size(), what)) ||
        failed(checkElementType(context, input, getElementType(first), what)))
      return failure();
    for (auto [i, extent] : llvm::enumerate(context.getShape(input)))
      result[i] =
          static_cast<int64_t>(i) == axis
              ? result[i] + extent
              : context.requireEqual(extent, result[i],
                                     "extent " + Twine(i) + " of " + what);
  }
  return context.finish(result, getElementType(first));
}

void SplitOp::build(OpBuilder &builder, OperationState &state, Value input,
                    int64_t axis, ArrayRef<OpFoldResult> sizes) {
  auto [numbers, values] = detail::splitMixed(sizes);
  build(builder, state, TypeRange(), input, values, axis, numbers);
  (void)inferReturnTypes(builder.getContext(), state.location, state.operands,
                         {}, state.getRawProperties(), {}, state.types);
}

LogicalResult SplitOp::shapeRule(ShapeContext &context, Adaptor op) {
  FailureOr<Shape> sizes = context.getList(op.getStaticSizes(), op.getSizes());
  if (failed(sizes) || failed(checkAxes(context, op.getInput(), op.getAxis())))
    return failure();
  if (sizes->empty())
    return context.fail("needs at least 1 size, got 0");
  requireNonNegative(context, *sizes, "sizes");
  Shape shape = context.getShape(op.getInput());
  Extent whole = shape[op.getAxis()], total = 0;
  for (Extent size : *sizes) {
    total = total + size;
    shape[op.getAxis()] = size;
    context.addResult(shape, getElementType(op.getInput()));
  }
  context.requireEqual(total, whole, "the sum of sizes");
  return success(context.getError().empty());
}

template <typename Adaptor>
static LogicalResult blockRule(ShapeContext &context, Adaptor op,
                               bool toDepth) {
  OrderAttr order = op.getOrder();
  Extent block = op.getBlock();
  if (failed(checkAxisNames(context, order, "NHWC")) ||
      failed(checkOrder(context, op.getInput(), order)))
    return failure();
  if (op.getBlock() < 1)
    return context.fail("block must be at least 1, got ", op.getBlock());
  Shape shape = context.getShape(op.getInput());
  for (char name : {'H', 'W', 'C'}) {
    Extent &extent = shape[order.indexOf(name)];
    Extent factor = name == 'C' ? block * block : block;
    extent = toDepth == (name == 'C')
                 ? extent * factor
                 : context.requireMultiple(extent, factor,
                                           "the input's " + Twine(name));
  }
  return context.finish(shape, getElementType(op.getInput()));
}

LogicalResult Space2DepthOp::shapeRule(ShapeContext &context, Adaptor op) {
  return blockRule(context, op, /*toDepth=*/true);
}

LogicalResult Depth2SpaceOp::shapeRule(ShapeContext &context, Adaptor op) {
  return blockRule(context, op, /*toDepth=*/false);
}
