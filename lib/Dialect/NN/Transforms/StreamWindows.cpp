//===- StreamWindows.cpp - States for convolutions and pools over time ----===//
//
// A causal window is padded only before the first step. Its state takes the
// padding's place, and holds the last steps of the chunk before.
//
//===----------------------------------------------------------------------===//

#include "States.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "nn/Dialect/NN/IR/ExtentResolver.h"
#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
/// One spatial axis of a convolution or a pool, with the ops that pad and crop
/// it.
struct WindowAxis {
  Operation *op;
  Window window;
  /// In the window, and in the tensor.
  size_t index;
  int64_t axis;
  PadOp pad = {};
  SliceOp crop = {};
  /// The padding that is left, of both kinds.
  int64_t before = 0, after = 0;

  int64_t getSpan() const { return window.getSpan(index); }
  int64_t getStride() const { return window.strides[index]; }
  /// Whether each `stride` new steps complete exactly one window.
  bool isCausal() const {
    return after == 0 && before < getSpan() &&
           before >= std::max<int64_t>(getSpan() - getStride(), 0);
  }
  bool mixesSteps() const {
    return getSpan() > 1 || getStride() > 1 || before != 0 || after != 0;
  }
};
} // namespace

static WindowAxis describeAxis(Operation *op, const Window &window,
                               size_t index, int64_t axis) {
  WindowAxis found{op, window, index, axis};
  found.before = window.padsBegin[index];
  found.after = window.padsEnd[index];
  if (auto pad = op->getOperand(0).getDefiningOp<PadOp>();
      pad && found.before == 0 && pad.getStaticLow()[axis] > 0 &&
      pad.getStaticHigh()[axis] >= 0) {
    found.pad = pad;
    found.before = pad.getStaticLow()[axis];
    found.after += pad.getStaticHigh()[axis];
  }
  // Some models pad both ends, and then drop the steps that saw the far one.
  Operation *last = op;
  while (last->hasOneUse() && isa<AxiswiseBiasOp>(*last->user_begin()))
    last = *last->user_begin();
  auto crop =
      last->hasOneUse() ? dyn_cast<SliceOp>(*last->user_begin()) : nullptr;
  if (crop && found.after > 0 && found.getStride() == 1 &&
      crop.getAxes() == ArrayRef(axis) && crop.getStaticStarts()[0] == 0 &&
      crop.getSteps()[0] == 1 && crop.getStaticEnds()[0] == -found.after) {
    found.crop = crop;
    found.after = 0;
  }
  return found;
}

static SmallVector<WindowAxis, 2> getWindowAxes(Operation *operation) {
  SmallVector<WindowAxis, 2> axes;
  TypeSwitch<Operation *>(operation).Case<AveragePoolOp, ConvOp, MaxPoolOp>(
      [&](auto op) {
        for (auto [index, axis] :
             llvm::enumerate(op.getOrder().getSpatialAxes()))
          axes.push_back(describeAxis(op, op.getWindow(), index, axis));
      });
  return axes;
}

/// The axes along which any other op mixes elements.
static SmallVector<int64_t> getMixedAxes(Operation *operation, bool hasCaches) {
  using Axes = SmallVector<int64_t>;
  if (hasCaches && isa<AttentionOp, SoftmaxOp>(operation))
    return {};
  return TypeSwitch<Operation *, Axes>(operation)
      .Case([](AttentionOp) { return Axes{2}; })
      .Case<MaxOp, MeanOp, MinOp, ProdOp, SumOp>(
          [](auto op) { return Axes(op.getAxes()); })
      .Case<CumsumOp, LogSoftmaxOp, NormalizeOp, SoftmaxOp>(
          [](auto op) { return Axes{op.getAxis()}; })
      .Case<LayerNormOp, RmsNormOp>([](auto op) {
        return llvm::to_vector(llvm::seq(op.getAxis(), getRank(op)));
      })
      .Case<DeconvOp, Im2ColOp>([](auto op) {
        Axes axes;
        for (auto [index, axis] :
             llvm::enumerate(op.getOrder().getSpatialAxes()))
          if (op.getWindow().getSpan(index) > op.getWindow().strides[index])
            axes.push_back(axis);
        return axes;
      })
      .Default({});
}

namespace {
/// Tells which axes run over time: those whose extents come from the same ones
/// of the arguments as a recurrent layer's steps, or else a causal window's.
class TimeAxes {
public:
  explicit TimeAxes(func::FuncOp function)
      : builder(function), resolver(builder, function.front()) {
    function.walk([&](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<RecurrentOpInterface, QuantizedLstmOp>([&](auto layer) {
            add(layer.getLayer().input, layer.getLayer().batchMajor);
          })
          .Case([&](LinearAttentionOp layer) { add(layer.getQuery(), 1); });
    });
    if (!time.empty())
      return;
    function.walk([&](Operation *op) {
      for (const WindowAxis &each : getWindowAxes(op))
        if (each.isCausal() && each.before > 0)
          add(op->getOperand(0), each.axis);
    });
  }
  TimeAxes(const TimeAxes &) = delete;
  ~TimeAxes() { resolver.eraseUnused(); }

  bool contains(Value tensor, int64_t axis) {
    return llvm::any_of(findSources(tensor, axis),
                        [&](Value each) { return time.contains(each); });
  }

  /// The axes of a window that run over time, or with chunks of a static size
  /// may do so.
  SmallVector<WindowAxis, 2> select(Operation *op) {
    SmallVector<WindowAxis, 2> axes = getWindowAxes(op);
    auto looksCausal = [](const WindowAxis &each) {
      return each.isCausal() && each.before > 0;
    };
    bool hasCausal = llvm::any_of(axes, looksCausal);
    llvm::erase_if(axes, [&](const WindowAxis &each) {
      return !each.mixesSteps() ||
             (time.empty() ? hasCausal && !looksCausal(each)
                           : !contains(op->getOperand(0), each.axis));
    });
    return axes;
  }

private:
  void add(Value tensor, int64_t axis) {
    time.insert_range(findSources(tensor, axis));
  }

  /// The values that an extent is arithmetic on.
  SmallVector<Value> findSources(Value tensor, int64_t axis) {
    SetVector<Value> seen;
    SmallVector<Value> sources;
    if (Value extent = resolver.getShape(tensor)[axis].getValue())
      seen.insert(extent);
    for (size_t i = 0; i < seen.size(); ++i)
      if (Operation *op = seen[i].getDefiningOp();
          op && isa<arith::ArithDialect>(op->getDialect()))
        seen.insert_range(op->getOperands());
      else
        sources.push_back(seen[i]);
    return sources;
  }

  OpBuilder builder;
  ExtentResolver resolver;
  DenseSet<Value> time;
};
} // namespace

/// Why `each` can have no state. Empty if it can.
static StringRef findObstacle(const WindowAxis &each) {
  Operation *op = each.op;
  if (!isa<func::FuncOp>(op->getParentOp()))
    return "it is inside control flow";
  if (!each.isCausal())
    return "its padding is not that of a causal window";
  if (PadOp pad = each.pad; pad && pad.getMode() != PadMode::Constant &&
                            pad.getMode() != PadMode::Edge)
    return "its padding repeats later steps";
  auto average = dyn_cast<AveragePoolOp>(op);
  auto largest = dyn_cast<MaxPoolOp>(op);
  if (each.getStride() > 1 &&
      ((average && average.getRounding() != Rounding::Floor) ||
       (largest && largest.getRounding() != Rounding::Floor)))
    return "it rounds its windows up";
  if (each.before > 0 && !each.pad &&
      ((average && average.getDivisor() == Divisor::Real) ||
       (largest && !isFloatTensor(largest.getType()))))
    return "it leaves its padding out";
  RankedTensorType type = getTensorType(op->getOperand(0));
  if (type.getNumDynamicDims() - type.isDynamicDim(each.axis) > 1)
    return "it has a dynamic extent beside the batch and time";
  return {};
}

/// What stands before the first chunk `x`. Null for zeros.
static Value getPadding(OpKit &b, const WindowAxis &each, Value x) {
  PadOp pad = each.pad;
  if (!pad)
    return isa<MaxPoolOp>(each.op) ? b.number(x, -HUGE_VAL) : Value();
  if (pad.getMode() == PadMode::Edge) {
    SmallVector<int64_t> shape(getTensorType(x).getShape());
    shape[each.axis] = 1;
    return b.castTo(b.build<SliceOp>(x, each.axis, 0, 1),
                    getTensorType(x).clone(shape));
  }
  std::optional<ConstantData> data =
      pad.getValue() ? ConstantData::get(pad.getValue()) : std::nullopt;
  return data && data->isAll(0) ? Value() : pad.getValue();
}

static LogicalResult addWindowState(WindowAxis each, Signature &signature,
                                    unsigned number) {
  Operation *op = each.op;
  OpKit b(op->getLoc(), op);
  Value x = op->getOperand(0);
  if (PadOp pad = each.pad) {
    SmallVector<OpFoldResult> low = pad.getMixedLow(),
                              high = pad.getMixedHigh();
    low[each.axis] = high[each.axis] = b.getIndexAttr(0);
    x = b.createOrFold<PadOp>(pad.getInput(), low, high, pad.getMode(),
                              pad.getValue());
  }
  Extent surplus = b.getShape(x)[each.axis] % each.getStride();
  std::string rule = describeOp(op) +
                     ": the steps of a chunk that reach it must be a multiple "
                     "of its stride, " +
                     std::to_string(each.getStride());
  if (surplus.getStaticOr(0) != 0)
    return emitError(op->getLoc(), rule);
  if (!surplus.isStatic())
    cf::AssertOp::create(b, b.isEqual(surplus, 0), rule);
  if (each.before == 0)
    return success();

  SmallVector<int64_t> shape(getTensorType(x).getShape());
  shape[each.axis] = each.before;
  BlockArgument state = signature.addState(getTensorType(x).clone(shape),
                                           "window" + Twine(number));
  Value history = state;
  // States start at zero, so another says whether this one holds steps yet.
  if (Value padding = getPadding(b, each, x)) {
    BlockArgument started = signature.addState(
        RankedTensorType::get({}, b.getI1Type()), "started" + Twine(number));
    signature.setNext(started, createSplat(b, b.getLoc(), b.getI1Type(), 1));
    history = b.build<SelectOp>(started, state, padding);
  }
  Value joined = b.build<ConcatOp>(ValueRange{history, x}, each.axis);
  signature.setNext(state, b.castTo(b.build<SliceOp>(joined, each.axis,
                                                     -each.before, INT64_MAX),
                                    state.getType()));
  op->setOperand(0, joined);
  each.window.padsBegin[each.index] = each.window.padsEnd[each.index] = 0;
  op->setAttr("pads_begin", b.getDenseI64ArrayAttr(each.window.padsBegin));
  op->setAttr("pads_end", b.getDenseI64ArrayAttr(each.window.padsEnd));
  if (SliceOp crop = each.crop) {
    for (Operation *step = op; step != crop; step = *step->user_begin())
      step->getResult(0).setType(crop.getType());
    crop.setStaticEnds(INT64_MAX);
  }
  return success();
}

LogicalResult nn::streamWindows(func::FuncOp function, Signature &signature,
                                bool addsStates, bool hasCaches) {
  SmallVector<WindowAxis, 0> causal;
  {
    TimeAxes time(function);
    function.walk([&](ShapeRuleOpInterface op) {
      SmallVector<WindowAxis, 2> axes = time.select(op);
      // A decoder's convolutions belong to its encoder, unless they are causal.
      if (hasCaches && llvm::none_of(axes, [](const WindowAxis &each) {
            return each.isCausal() && each.before > 0;
          }))
        axes.clear();
      StringRef obstacle = axes.empty()      ? ""
                           : axes.size() > 1 ? "any of several axes may be time"
                                             : findObstacle(axes[0]);
      if (!axes.empty() && obstacle.empty() && !addsStates)
        obstacle =
            axes[0].before > 0
                ? "--streaming=all would give it a state"
                : "--streaming=all would check that chunks fit its stride";
      for (int64_t axis : getMixedAxes(op, hasCaches))
        if (time.contains(op->getOperand(isa<AttentionOp>(*op)), axis))
          obstacle = "it has no state";
      if (!obstacle.empty())
        emitWarning(op->getLoc())
            << describeOp(op)
            << " sees only the chunk, not the steps before it: " << obstacle;
      else if (!axes.empty())
        causal.push_back(axes[0]);
    });
  }
  for (auto [number, each] : llvm::enumerate(causal))
    if (failed(addWindowState(each, signature, number)))
      return failure();
  return success();
}
