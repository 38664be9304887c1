//===- Window.cpp - Raises convolutions and pools -------------------------===//
//
// An index such as `2 * oh + kh` marks a spatial axis of the image. The other
// loops have their roles from the tensors that follow them:
//
//   image, result           the batch        weights, result   output features
//   image, weights, result  the group        image, weights    input channels
//
//===----------------------------------------------------------------------===//

#include "Raiser.h"

#include "mlir/IR/AffineExprVisitor.h"
#include "nn/Dialect/NN/IR/Rewriting.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
/// The loops of an op that slides a window, by their roles.
class WindowLoops {
public:
  /// Null `weights` mean a pool.
  WindowLoops(Raiser &r, Indexed image, const Indexed *weights)
      : r(r), image(std::move(image)), weights(weights) {}

  /// `map` indexes the image.
  LogicalResult classify(AffineMap map);
  Value raise();

private:
  LogicalResult addSpatialAxis(int64_t axis, AffineExpr index);
  bool isInResult(int64_t loop) const {
    return llvm::is_contained(r.output.loops, loop);
  }
  bool isInWeights(int64_t loop) const {
    return weights && llvm::is_contained(weights->loops, loop);
  }
  Extent count(ArrayRef<int64_t> loops) const {
    return product(llvm::map_to_vector(
        loops, [&](int64_t loop) { return Extent(r.ranges[loop]); }));
  }
  Value raisePool(Value input, OrderAttr order);
  Value dropUnusedWindows(Value result, OrderAttr order);

  Raiser &r;
  Indexed image;
  const Indexed *weights;
  LoopGroup batch, groups, channels, features;
  /// For each spatial axis: its number in `image`, and the two loops along it.
  SmallVector<LoopGroup> axes, pixels, taps;
  Window window;
};
} // namespace

/// `index` is a pixel times a stride, plus perhaps a tap times a dilation.
LogicalResult WindowLoops::addSpatialAxis(int64_t axis, AffineExpr index) {
  size_t numLoops = r.ranges.size();
  SimpleAffineExprFlattener flattener(numLoops, /*numSymbols=*/0);
  if (failed(flattener.walkPostOrder(index)) || flattener.numLocals != 0 ||
      flattener.operandExprStack.back().back() != 0)
    return failure();
  LoopGroup pixel, tap;
  int64_t stride = 1, dilation = 1;
  for (int64_t loop : llvm::seq<int64_t>(numLoops))
    if (int64_t factor = flattener.operandExprStack.back()[loop]) {
      (isInResult(loop) ? pixel : tap).push_back(loop);
      (isInResult(loop) ? stride : dilation) = factor;
    }
  if (pixel.size() > 1 || tap.size() > 1 || stride < 1 || dilation < 1 ||
      !count(tap).isStatic() ||
      llvm::any_of(
          pixel, [&](int64_t loop) { return isInWeights(loop); }) ||
      llvm::any_of(
          tap, [&](int64_t loop) { return weights && !isInWeights(loop); }))
    return failure();
  axes.push_back({image.loops[axis]});
  pixels.push_back(pixel);
  taps.push_back(tap);
  window.kernel.push_back(count(tap).getStatic());
  window.strides.push_back(stride);
  window.dilations.push_back(dilation);
  return success();
}

LogicalResult WindowLoops::classify(AffineMap map) {
  for (auto [axis, loop] : llvm::enumerate(image.loops)) {
    if (loop == Indexed::kBroadcast)
      continue;
    if (loop >= int64_t(r.ranges.size())) {
      if (failed(addSpatialAxis(axis, map.getResult(axis))))
        return failure();
    } else if (!weights) {
      if (!isInResult(loop))
        return failure();
      (batch.empty() ? batch : groups).push_back(loop);
    } else if (isInResult(loop)) {
      (isInWeights(loop) ? groups : batch).push_back(loop);
    } else if (isInWeights(loop)) {
      channels.push_back(loop);
    }
  }
  for (int64_t loop : r.output.loops)
    if (loop != Indexed::kBroadcast && isInWeights(loop) &&
        !llvm::is_contained(groups, loop))
      features.push_back(loop);

  // Each loop has one role, or no extent to speak of.
  LoopGroup all = llvm::to_vector<4>(
      llvm::concat<int64_t>(batch, groups, channels, features));
  for (const LoopGroup &loops : llvm::concat<LoopGroup>(pixels, taps))
    llvm::append_range(all, loops);
  for (int64_t loop : llvm::seq<int64_t>(r.ranges.size()))
    if (auto roles = llvm::count(all, loop);
        roles > 1 || (roles == 0 && !r.isUnit(loop)))
      return failure();
  return success(!axes.empty() && axes.size() <= 3 &&
                 (!weights || count(groups).isStatic()));
}

/// The groups of loops along the axes of `order`.
static SmallVector<LoopGroup> getGroupsIn(OrderAttr order, const LoopGroup &n,
                                          const LoopGroup &c,
                                          ArrayRef<LoopGroup> spatial) {
  SmallVector<LoopGroup> groups(order.getRank());
  groups[order.indexOf('N')] = n;
  groups[order.indexOf('C')] = c;
  for (auto [axis, loops] : llvm::zip_equal(order.getSpatialAxes(), spatial))
    groups[axis] = loops;
  return groups;
}

static LoopGroup join(const LoopGroup &slow, const LoopGroup &fast) {
  return llvm::to_vector<4>(llvm::concat<const int64_t>(slow, fast));
}

/// The order that leaves the axes of `access` where they are, if it has them.
static OrderAttr chooseOrder(MLIRContext *context, const Indexed &access,
                             const LoopGroup &n, const LoopGroup &c,
                             ArrayRef<LoopGroup> spatial) {
  OrderAttr order = OrderAttr::getChannelsLast(context, spatial.size());
  SmallVector<LoopGroup> groups = getGroupsIn(order, n, c, spatial);
  auto getPlace = [&](int64_t axis) -> int64_t {
    if (groups[axis].empty())
      return axis == 0 ? -1 : access.loops.size();
    return llvm::find(access.loops, groups[axis][0]) - access.loops.begin();
  };
  auto permutation = llvm::to_vector(llvm::seq(order.getRank()));
  llvm::stable_sort(permutation, [&](int64_t a, int64_t b) {
    return getPlace(a) < getPlace(b);
  });
  return order.permute(permutation);
}

Value WindowLoops::raisePool(Value input, OrderAttr order) {
  if (isBoolTensor(input.getType()))
    return {};
  if (isa<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(r.combiner))
    return r.build<MaxPoolOp>(input, order, window, Rounding::Floor,
                              isa<arith::MaxUIOp>(r.combiner));
  Extent numChannels = count(groups);
  if (!isa<arith::AddFOp, arith::AddIOp>(r.combiner) || !numChannels.isStatic())
    return {};
  SmallVector<int64_t> shape = {numChannels.getStatic(), 1};
  shape.append(window.kernel);
  Value ones = createSplat(r, r.getLoc(), getElementType(input), 1, shape);
  return r.build<ConvOp>(
      input, ones, order,
      OrderAttr::getChannelsFirst(r.getContext(), window.getRank()), window,
      numChannels.getStatic());
}

/// The result of a structured op may have fewer pixels than the image allows.
Value WindowLoops::dropUnusedWindows(Value result, OrderAttr order) {
  Shape wanted = r.getShape(r.init.get());
  SmallVector<int64_t> cut;
  Shape ends;
  for (auto [axis, pixel] : llvm::zip_equal(order.getSpatialAxes(), pixels)) {
    Extent end = pixel.empty() ? 1
                               : wanted[llvm::find(r.output.loops, pixel[0]) -
                                        r.output.loops.begin()];
    if (!end.isSameAs(getTensorType(result).getDimSize(axis))) {
      cut.push_back(axis);
      ends.push_back(end);
    }
  }
  if (cut.empty())
    return result;
  return r.build<SliceOp>(result, cut, r.getMixed(Shape(cut.size(), 0)),
                          r.getMixed(ends),
                          SmallVector<int64_t>(cut.size(), 1));
}

Value WindowLoops::raise() {
  LoopGroup inputs = join(groups, channels), outputs = join(groups, features);
  OrderAttr order = chooseOrder(r.getContext(), image, batch, inputs, axes);
  Value input = r.arrange(image, getGroupsIn(order, batch, inputs, axes));
  Value result;
  if (weights) {
    OrderAttr weightOrder =
        chooseOrder(r.getContext(), *weights, outputs, channels, taps);
    Value filter =
        r.arrange(*weights, getGroupsIn(weightOrder, outputs, channels, taps));
    for (int64_t axis : weightOrder.getSpatialAxes())
      if (getTensorType(filter).isDynamicDim(axis))
        return {};
    result = r.build<ConvOp>(input, filter, order, weightOrder, window,
                             count(groups).getStatic());
  } else {
    result = raisePool(input, order);
  }
  if (!result || !obeysShapeRule(result.getDefiningOp()))
    return {};
  return r.finish(dropUnusedWindows(result, order),
                  getGroupsIn(order, batch, outputs, pixels));
}

static Value raiseWindowOver(Raiser &r, Value pixel, const Indexed *weights) {
  OpOperand *main = nullptr;
  std::optional<Indexed> image = r.raiseTerm(pixel, main);
  if (!image)
    return {};
  WindowLoops loops(r, *image, weights);
  return succeeded(loops.classify(r.op.getMatchingIndexingMap(main)))
             ? loops.raise()
             : Value();
}

Value nn::raiseWindow(Raiser &r) {
  Operation *product = r.term.getDefiningOp();
  if (isa<arith::AddFOp, arith::AddIOp>(r.combiner) &&
      isa_and_present<arith::MulFOp, arith::MulIOp>(product) &&
      !r.term.getType().isInteger(1))
    for (unsigned side : {0, 1}) {
      OpOperand *main = nullptr;
      std::optional<Indexed> weights =
          r.raiseTerm(product->getOperand(1 - side), main);
      if (weights && r.isPlain(*weights))
        if (Value result =
                raiseWindowOver(r, product->getOperand(side), &*weights))
          return result;
    }
  return raiseWindowOver(r, r.term, /*weights=*/nullptr);
}
