//===- Movement.cpp - Lowers the ops that rearrange elements --------------===//

#include "Lowering.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nn/Dialect/NN/IR/MovementOps.h"

using namespace mlir;
using namespace mlir::nn;

static Scalar first(ArrayRef<Scalar> elements) { return elements[0]; }

static Value lower(Lowering &l, TransposeOp op) {
  if (l.named && !op.getPermutation().empty())
    return l.transpose(op.getInput(), op.getPermutation());
  Indexed input(op.getInput());
  for (auto [loop, axis] : llvm::enumerate(op.getPermutation()))
    input.loops[axis] = loop;
  return l.map(input, first);
}

static Value lower(Lowering &, ReinterpretOp op) { return op.getInput(); }

static Value lower(Lowering &l, ReshapeOp op) {
  return l.reshape(op.getInput(), l.getResultShape());
}

/// `linalg.broadcast` adds axes, so those that stretch are dropped first.
static Value broadcastByAddingAxes(Lowering &l, Value input) {
  const Shape &shape = l.getResultShape();
  Indexed source = Indexed::broadcast(input, shape.size());
  SmallVector<LoopGroup> kept;
  SmallVector<int64_t> added;
  for (int64_t axis : llvm::seq<int64_t>(shape.size())) {
    if (llvm::is_contained(source.loops, axis))
      kept.push_back({axis});
    else
      added.push_back(axis);
  }
  if (added.empty())
    return input;
  Value values = l.arrange(source, kept), init = l.empty(shape, l.elementType);
  // The op wants an extent to be static on both sides, or on neither.
  values = l.castTo(values,
                    getTensorType(values).clone(
                        llvm::map_to_vector(kept, [&](const LoopGroup &axis) {
                          return getTensorType(init).getDimSize(axis[0]);
                        })));
  return linalg::BroadcastOp::create(l, values, init, added)->getResult(0);
}

static Value lower(Lowering &l, BroadcastOp op) {
  Shape input = l.getShape(op.getInput());
  size_t rank = l.getResultShape().size(), added = rank - input.size();
  auto isKnown = [&](size_t axis) {
    return input[axis].isStatic() ||
           areKnownEqual(input[axis], l.getResultShape()[added + axis]);
  };
  if (llvm::all_of(llvm::seq(input.size()), isKnown))
    return l.named ? broadcastByAddingAxes(l, op.getInput())
                   : l.map(Indexed::broadcast(op.getInput(), rank), first);

  return l.generate([&](ArrayRef<Scalar> at) {
    Scalars source(at.drop_front(added));
    for (auto [axis, index] : llvm::enumerate(source)) {
      if (input[axis].is(1))
        index = l.index(0);
      else if (!isKnown(axis))
        index = index * l.index(min(input[axis] - 1, 1));
    }
    return l.extract(op.getInput(), source);
  });
}

static Value lower(Lowering &l, TileOp op) {
  Shape input = l.getShape(op.getInput());
  // With an axis of its own for each count, this is a broadcast.
  if (!l.named && op.getType().hasStaticShape() &&
      op.getInput().getType().hasStaticShape()) {
    Shape shape;
    Indexed source(op.getInput());
    for (auto [axis, extent] : llvm::enumerate(input)) {
      if (Extent count = l.getResultShape()[axis] / extent; !count.is(1))
        shape.push_back(count);
      source.loops[axis] = shape.size();
      shape.push_back(extent);
    }
    return l.reshape(l.map(shape, l.elementType, source, first),
                     l.getResultShape());
  }
  return l.generate([&](ArrayRef<Scalar> at) {
    Scalars source(at);
    for (auto [index, extent, count] :
         llvm::zip(source, input, op.getStaticRepeats()))
      if (count != 1)
        index = index % l.index(max(extent, 1));
    return l.extract(op.getInput(), source);
  });
}

static Value lower(Lowering &l, SliceOp op) {
  const Shape &sizes = l.getResultShape();
  Shape offsets = op.getOffsets(l), steps;
  for (auto [step, size] : llvm::zip(op.getAllSteps(), sizes))
    steps.push_back(size.is(1) ? 1 : step);
  for (auto [offset, extent] : llvm::zip(offsets, l.getShape(op.getInput())))
    if (extent.is(0) || (extent.isStatic() && offset.isSameAs(extent)))
      return l.empty(sizes, l.elementType);
  if (llvm::all_of(steps, [](Extent step) { return step.getStatic() > 0; }))
    return tensor::ExtractSliceOp::create(l, op.getInput(), l.getMixed(offsets),
                                          l.getMixed(sizes), l.getMixed(steps));

  return l.generate([&](ArrayRef<Scalar> at) {
    Scalars source(at);
    for (auto [index, offset, step] : llvm::zip(source, offsets, steps)) {
      index = index * l.index(step);
      index = index + l.index(offset);
    }
    return l.extract(op.getInput(), source);
  });
}

static Scalar floorMod(Scalar index, Scalar period) {
  Scalar rest = index % period;
  return (rest < 0).select(rest + period, rest);
}

/// Where a padded element comes from, given its distance from the first.
/// `reflectsOnce` if neither pad is as long as the axis.
static Scalar getPadSource(PadMode mode, Scalar index, Scalar extent,
                           bool reflectsOnce) {
  if (mode == PadMode::Wrap)
    return floorMod(index, extent.max(1));
  if (mode != PadMode::Reflect)
    return index.clampIndex(extent);
  Scalar period = ((extent - 1) * 2).max(1), phase = index.max(-index);
  if (!reflectsOnce)
    phase = phase % period;
  return phase.min(period - phase);
}

Value nn::pad(Lowering &l, Value tensor, ArrayRef<Extent> low,
              ArrayRef<Extent> high, Value element) {
  if (llvm::all_of(llvm::concat<const Extent>(low, high),
                   [](Extent amount) { return amount.is(0); }))
    return tensor;
  return tensor::PadOp::create(l, Type(), tensor, l.getMixed(low),
                               l.getMixed(high), element);
}

/// Pads by copying, which unlike a clamped read allows an empty input.
static Value padByInsertion(Lowering &l, PadOp op, const Shape &lows,
                            Scalar value) {
  Shape from, to, sizes, rest;
  Shape highs = *l.getList(op.getStaticHigh(), op.getHigh());
  bool crops = false;
  for (auto [low, high, input, result] :
       llvm::zip(lows, highs, l.getShape(op.getInput()), l.getResultShape())) {
    bool grows = low.getStatic() >= 0 && high.getStatic() >= 0;
    crops |= !grows;
    to.push_back(grows ? low : min(max(low, 0), result));
    from.push_back(grows ? 0 : min(max(0 - low, 0), input));
    sizes.push_back(grows ? input
                          : min(input - from.back(), result - to.back()));
    rest.push_back(grows ? high : result - to.back() - sizes.back());
  }
  Value kept = crops ? l.slice(op.getInput(), from, sizes) : op.getInput();
  value = value.to(l.elementType);
  if (l.named)
    return pad(l, kept, to, rest, value);
  return l.insertSlice(kept, l.fill(l.getResultShape(), value), to, sizes);
}

static Value lower(Lowering &l, PadOp op) {
  Shape input = l.getShape(op.getInput());
  Shape lows = *l.getList(op.getStaticLow(), op.getLow());
  auto grows = [&](size_t axis) {
    auto mayBePositive = [](int64_t n) {
      return n > 0 || ShapedType::isDynamic(n);
    };
    return mayBePositive(op.getStaticLow()[axis]) ||
           mayBePositive(op.getStaticHigh()[axis]);
  };
  auto getValue = [&] {
    return op.getValue() ? l.extract(op.getValue(), {})
                         : l.constant(l.computeType, 0);
  };
  bool isConstant = op.getMode() == PadMode::Constant;
  for (auto [axis, extent] : llvm::enumerate(input))
    if (isConstant && (l.named || (grows(axis) && extent.getStatic() < 1)))
      return padByInsertion(l, op, lows, getValue());

  return l.generate([&](ArrayRef<Scalar> at) {
    Scalars source(at);
    Scalar inside = l.constant(l.getI1Type(), 1);
    for (auto [axis, index] : llvm::enumerate(source)) {
      index = index - l.index(lows[axis]);
      if (!grows(axis))
        continue;
      Scalar extent = l.index(input[axis]);
      if (isConstant)
        inside = inside & index.isWithin(extent);
      int64_t size = input[axis].getStaticOr(0);
      auto isShort = [&](int64_t amount) {
        return Extent(amount).getStaticOr(INT64_MAX) < size;
      };
      index = getPadSource(op.getMode(), index, extent,
                           isShort(op.getStaticLow()[axis]) &&
                               isShort(op.getStaticHigh()[axis]));
    }
    Scalar element = l.extract(op.getInput(), source);
    return isConstant ? inside.select(element, getValue()) : element;
  });
}

static Value lower(Lowering &l, ConcatOp op) {
  Values inputs = llvm::filter_to_vector<6>(op.getInputs(), [&](Value input) {
    return getTensorType(input).getDimSize(op.getAxis()) != 0;
  });
  if (inputs.size() == 1)
    return inputs.front();
  return tensor::ConcatOp::create(l, op.getAxis(), inputs);
}

static Values lower(Lowering &l, SplitOp op) {
  Values pieces;
  Shape offsets(getRank(op.getInput()), 0);
  for (unsigned i = 0; i < op.getNumResults(); ++i) {
    const Shape &sizes = l.getResultShape(i);
    pieces.push_back(l.slice(op.getInput(), offsets, sizes));
    offsets[op.getAxis()] = offsets[op.getAxis()] + sizes[op.getAxis()];
  }
  return pieces;
}

static Value lower(Lowering &l, Space2DepthOp op) {
  OrderAttr order = op.getOrder();
  Extent channels = l.getShape(op.getInput())[order.indexOf('C')];
  return l.generate([&](ArrayRef<Scalar> at) {
    Scalars source(at);
    Scalar &h = source[order.indexOf('H')], &w = source[order.indexOf('W')];
    Scalar &c = source[order.indexOf('C')];
    Scalar count = l.index(max(channels, 1)), cell = c / count;
    h = h * op.getBlock() + cell / op.getBlock();
    w = w * op.getBlock() + cell % op.getBlock();
    c = c % count;
    return l.extract(op.getInput(), source);
  });
}

static Value lower(Lowering &l, Depth2SpaceOp op) {
  OrderAttr order = op.getOrder();
  return l.generate([&](ArrayRef<Scalar> at) {
    Scalars source(at);
    Scalar &h = source[order.indexOf('H')], &w = source[order.indexOf('W')];
    Scalar &c = source[order.indexOf('C')];
    Scalar cell = h % op.getBlock() * op.getBlock() + w % op.getBlock();
    c = c + cell * l.index(l.getResultShape()[order.indexOf('C')]);
    h = h / op.getBlock();
    w = w / op.getBlock();
    return l.extract(op.getInput(), source);
  });
}

void nn::populateMovementLowerings(LoweringSet patterns) {
  addLowerings<BroadcastOp, ConcatOp, Depth2SpaceOp, PadOp, ReinterpretOp,
               ReshapeOp, SliceOp, Space2DepthOp, SplitOp, TileOp, TransposeOp>(
      patterns, [](Lowering &l, auto op) { return lower(l, op); });
}
