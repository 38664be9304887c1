//===- Movement.cpp - The TOSA of the ops that move data ------------------===//

#include "TosaKit.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

static Value getIndices(TosaKit &b, int64_t count,
                        function_ref<int64_t(int64_t)> getIndex) {
  SmallVector<int32_t> indices;
  for (int64_t i = 0; i < count; ++i)
    indices.push_back(int32_t(getIndex(i)));
  return b.constant(b.getI32TensorAttr(indices));
}

/// `nn.gather`, with indices that are i32 and not negative.
static Value gatherAlong(TosaKit &b, Value input, int64_t axis, Value indices) {
  int64_t rank = getRank(input), count = getRank(indices);
  // The indices' loops come after the input's.
  LoopGroup others = llvm::to_vector<4>(llvm::seq(rank));
  LoopGroup taken = llvm::to_vector<4>(llvm::seq(rank, rank + count)),
            loops = others;
  llvm::erase(others, axis);
  loops.insert(loops.erase(loops.begin() + axis), taken.begin(), taken.end());
  Shape shape = b.getShape(input), counts = b.getShape(indices);
  shape.insert(shape.erase(shape.begin() + axis), counts.begin(), counts.end());

  Value rows = b.arrange(input, {LoopGroup(), LoopGroup{axis}, others});
  indices = b.arrange({indices, taken}, {LoopGroup(), taken});
  Type type = getResizedType(rows, 1, getTensorType(indices).getDimSize(1));
  return b.unarrange(tosa::GatherOp::create(b, type, rows, indices),
                     {LoopGroup(), taken, others}, loops, shape);
}

/// Counts negative indices from the end.
template <typename OpT>
static Value resolveIndices(TosaKit &b, OpT op) {
  TosaTensor indices = b.operand(1).to(b.getI32Type());
  int64_t length = b.require(op.getInput().getType().getDimSize(op.getAxis()));
  return (indices < 0).select(indices + double(length), indices);
}

static Value convertGatherElements(TosaKit &b, GatherElementsOp op) {
  Value input = op.getInput(), indices = resolveIndices(b, op);
  Shape shape = b.getShape(indices);
  LoopGroup loops = llvm::to_vector<4>(llvm::seq(getRank(input))),
            others = loops;
  llvm::erase(others, op.getAxis());
  for (int64_t axis : others)
    input = b.sliceAlong(input, axis, 0, b.require(shape[axis]));
  SmallVector<LoopGroup> groups = {others, {op.getAxis()}, {}};
  Value rows = b.arrange(input, groups);
  indices = b.arrange(indices, ArrayRef(groups).drop_back());
  Type type = getResizedType(rows, 1, getTensorType(indices).getDimSize(1));
  return b.unarrange(tosa::GatherOp::create(b, type, rows, indices), groups,
                     loops, shape);
}

static Value repeat(TosaKit &b, Value tensor, ArrayRef<int64_t> counts) {
  if (llvm::all_of(counts, [](int64_t count) { return count == 1; }))
    return tensor;
  return tosa::TileOp::create(b,
                              b.getResultType().clone(getElementType(tensor)),
                              tensor, b.getShapeConstant(counts));
}

/// Stretches the axes of extent 1 to the result's.
static Value stretch(TosaKit &b, Value tensor) {
  Shape shape = b.getShape(tensor);
  ArrayRef<int64_t> wanted = b.getResultType().getShape();
  shape.insert(shape.begin(), wanted.size() - shape.size(), 1);
  Numbers counts;
  for (auto [extent, length] : llvm::zip_equal(shape, wanted))
    counts.push_back(b.require(length) / b.require(extent));
  return repeat(b, b.reshape(tensor, shape), counts);
}

static Value convertSlice(TosaKit &b, SliceOp op) {
  Value x = op.getInput();
  Shape offsets = op.getOffsets(b);
  for (auto [axis, step] : llvm::zip_equal(op.getAxes(), op.getSteps())) {
    int64_t first = b.require(offsets[axis]);
    int64_t size = b.require(op.getType().getDimSize(axis));
    if (step == 1 || size == 1) {
      x = b.sliceAlong(x, axis, first, size);
    } else if (step == -1) {
      x = b.sliceAlong(x, axis, first - size + 1, size);
      x = tosa::ReverseOp::create(b, x.getType(), x, axis);
    } else {
      x = gatherAlong(b, x, axis,
                      getIndices(b, size, [&, step = step](int64_t i) {
                        return first + i * step;
                      }));
    }
  }
  return x;
}

static Value convertPad(TosaKit &b, PadOp op) {
  Value x = op.getInput();
  Numbers low = b.require(Shape(op.getStaticLow()));
  Numbers high = b.require(Shape(op.getStaticHigh()));
  if (op.getMode() == PadMode::Constant)
    return b.pad(x, low, high,
                 op.getValue() ? op.getValue() : b.getZeroPoint(x));
  for (int64_t axis : llvm::seq(getRank(x))) {
    if (!low[axis] && !high[axis])
      continue;
    int64_t length = b.require(getTensorType(x).getDimSize(axis));
    int64_t period = std::max<int64_t>(2 * (length - 1), 1);
    auto getSource = [&](int64_t position) {
      position -= low[axis];
      if (op.getMode() == PadMode::Edge)
        return std::clamp<int64_t>(position, 0, length - 1);
      if (op.getMode() == PadMode::Wrap)
        return llvm::mod(position, length);
      return std::min(llvm::mod(position, period),
                      llvm::mod(-position, period));
    };
    x = gatherAlong(b, x, axis,
                    getIndices(b, length + low[axis] + high[axis], getSource));
  }
  return x;
}

/// Both directions pass through the axes N, H, h, W, w and C, where h and w run
/// within a block.
template <typename OpT>
static Value moveBlocks(TosaKit &b, OpT op) {
  constexpr bool toDepth = std::is_same_v<OpT, Space2DepthOp>;
  OrderAttr order = op.getOrder();
  SmallVector<LoopGroup> space, depth;
  LoopGroup loops;
  Shape shape, spread = Shape(toDepth ? op.getInput().getType().getShape()
                                      : op.getType().getShape());
  for (auto [name, extent] : llvm::zip_equal(order.getAxes(), spread)) {
    bool isSplit = name == 'H' || name == 'W';
    space.push_back(isSplit ? LoopGroup{name, llvm::toLower(name)}
                            : LoopGroup{name});
    depth.push_back(name == 'C' ? LoopGroup{'h', 'w', 'C'} : LoopGroup{name});
    loops.append(space.back());
    shape.append(isSplit ? Shape{floorDiv(extent, op.getBlock()), op.getBlock()}
                         : Shape{extent});
  }
  Value split =
      b.unarrange(op.getInput(), toDepth ? space : depth, loops, shape);
  return b.arrange({split, loops}, toDepth ? depth : space);
}

Values nn::convertMovementToTosa(TosaKit &b, Operation *op) {
  if (auto split = dyn_cast<SplitOp>(op)) {
    Values pieces;
    int64_t start = 0;
    for (int64_t size : b.require(Shape(split.getStaticSizes())))
      pieces.push_back(b.sliceAlong(split.getInput(), split.getAxis(),
                                    std::exchange(start, start + size), size));
    return pieces;
  }
  Value result =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](ReinterpretOp op) { return op.getInput(); })
          .Case([&](TransposeOp op) {
            return b.transpose(op.getInput(), op.getPermutation());
          })
          .Case([&](ReshapeOp op) {
            return b.reshape(op.getInput(), Shape(op.getType().getShape()));
          })
          .Case([&](BroadcastOp op) { return stretch(b, op.getInput()); })
          .Case([&](TileOp op) {
            return repeat(b, op.getInput(),
                          b.require(Shape(op.getStaticRepeats())));
          })
          .Case([&](SliceOp op) { return convertSlice(b, op); })
          .Case([&](PadOp op) { return convertPad(b, op); })
          .Case([&](ConcatOp op) {
            return b.concat(op.getInputs(), op.getAxis());
          })
          .Case<Depth2SpaceOp, Space2DepthOp>(
              [&](auto op) { return moveBlocks(b, op); })
          .Case([&](IotaOp op) {
            Shape shape(getRank(op), 1);
            int64_t length = b.require(op.getType().getDimSize(op.getAxis()));
            shape[op.getAxis()] = length;
            Value line = b.reshape(
                getIndices(b, length, [](int64_t i) { return i; }), shape);
            return stretch(b, b.tensor(line).to(op.getElementType()));
          })
          .Case([&](GatherOp op) {
            return gatherAlong(b, op.getInput(), op.getAxis(),
                               resolveIndices(b, op));
          })
          .Case(
              [&](GatherElementsOp op) { return convertGatherElements(b, op); })
          .Case([&](EmbeddingOp op) {
            OrderAttr order = op.getOrder();
            Value table = b.transpose(op.getTable(),
                                      {order.indexOf('C'), order.indexOf('N')});
            return gatherAlong(b, table, 0, b.operand(0).to(b.getI32Type()));
          })
          .Case([&](ScatterOp) {
            return b.refuse("its scatter takes no index twice");
          })
          .Default({});
  return result ? Values{result} : Values();
}
