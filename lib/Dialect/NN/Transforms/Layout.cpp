//===- Layout.cpp - Chooses orders and cancels transposes -----------------===//

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn {
#define GEN_PASS_DEF_CHANNELSLASTPASS
#define GEN_PASS_DEF_SINKTRANSPOSESPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

using Permutation = SmallVector<int64_t>;

/// Transposes `value`, composing with the transpose that made it.
static Value transpose(ImplicitLocOpBuilder &b, Value value,
                       Permutation permutation) {
  if (auto previous = value.getDefiningOp<TransposeOp>()) {
    permutation = applyPermutation(previous.getPermutation(), permutation);
    value = previous.getInput();
  }
  if (isIdentityPermutation(permutation))
    return value;
  return TransposeOp::create(b, value, permutation);
}

/// Declares that the results of `op` now are what they were, transposed by
/// `permutation`, and transposes them back for their users.
static void restoreResults(Operation *op, const Permutation &permutation) {
  if (isIdentityPermutation(permutation))
    return;
  OpBuilder builder(op->getContext());
  builder.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    RankedTensorType type = getTensorType(result);
    result.setType(type.clone(applyPermutation(type.getShape(), permutation)));
    auto restored = TransposeOp::create(builder, op->getLoc(), type, result,
                                        invertPermutationVector(permutation));
    result.replaceAllUsesExcept(restored, restored);
  }
}

/// Whether transposing `value` costs nothing at run time, or replaces a
/// transpose that is there already.
static bool isFreeToTranspose(Value value, ArrayRef<int64_t> permutation) {
  ArrayRef<int64_t> shape = getTensorType(value).getShape();
  if (value.getDefiningOp<TransposeOp>() || matchPattern(value, m_Constant()))
    return true;
  auto isLong = [](int64_t extent) { return extent != 1; };
  int64_t missing = permutation.size() - shape.size();
  auto moving = llvm::filter_to_vector(permutation, [&](int64_t axis) {
    return axis >= missing && isLong(shape[axis - missing]);
  });
  // The gate of a squeeze-and-excitation block is `[N, C, 1, 1]`.
  return llvm::is_sorted(moving) ||
         (shape.size() > 2 && llvm::none_of(shape.drop_front(2), isLong));
}

namespace {
/// Moves one op above the transpose of an operand.
struct Sinker {
  Sinker(Operation *op, TransposeOp source)
      : b(op->getLoc(), op), op(op), forward(source.getPermutation()),
        inverse(invertPermutationVector(forward)) {}

  /// Undoes the transpose on the first `count` operands, and on the results.
  void sink(unsigned count = 1) {
    for (OpOperand &operand : op->getOpOperands().take_front(count))
      operand.set(untranspose(operand.get()));
    restoreResults(op, inverse);
  }

  Value untranspose(Value value) {
    RankedTensorType type = getTensorType(value);
    if (llvm::all_of(type.getShape(), [](int64_t n) { return n == 1; }) &&
        !value.getDefiningOp<TransposeOp>())
      return value;
    if (size_t missing = forward.size() - type.getRank()) {
      SmallVector<OpFoldResult> shape(missing, b.getIndexAttr(1));
      llvm::append_range(shape, tensor::getMixedSizes(b, b.getLoc(), value));
      value = ReshapeOp::create(b, value, shape);
    }
    return transpose(b, value, inverse);
  }

  Permutation mapAxes(ArrayRef<int64_t> axes) const {
    return llvm::map_to_vector<6>(axes, [&](int64_t i) { return forward[i]; });
  }

  template <typename OpT>
  void sinkReduction(OpT reduction) {
    Permutation axes = mapAxes(reduction.getAxes()), kept;
    llvm::sort(axes);
    reduction.setAxes(axes);
    if (reduction.getKeepDims())
      return sink();
    for (int64_t axis : forward)
      if (!llvm::is_contained(axes, axis))
        kept.push_back(axis - llvm::count_if(axes, [&](int64_t reduced) {
                         return reduced < axis;
                       }));
    op->setOperand(0, untranspose(op->getOperand(0)));
    restoreResults(op, invertPermutationVector(kept));
  }

  void sinkPad(PadOp pad) {
    auto [low, lowValues] =
        nn::detail::splitMixed(applyPermutation(pad.getMixedLow(), inverse));
    auto [high, highValues] =
        nn::detail::splitMixed(applyPermutation(pad.getMixedHigh(), inverse));
    // Constant amounts wait for canonicalization, which validates them.
    if (lowValues.size() != pad.getLow().size() ||
        highValues.size() != pad.getHigh().size())
      return;
    pad.setStaticLow(low);
    pad.setStaticHigh(high);
    pad.getLowMutable().assign(lowValues);
    pad.getHighMutable().assign(highValues);
    sink();
  }

  bool areFree(ValueRange operands) const {
    return llvm::all_of(operands, [&](Value operand) {
      return isFreeToTranspose(operand, inverse);
    });
  }

  /// The loops stay as they are, so the body may read their indices.
  void sinkGeneric(linalg::GenericOp generic) {
    SmallVector<AffineMap> maps = generic.getIndexingMapsArray();
    AffineMap whole = maps.back();
    for (auto [input, map] : llvm::zip(generic.getInputs(), maps))
      if (map == whole && !areFree(input))
        return;
    for (auto [operand, map] : llvm::zip(generic->getOpOperands(), maps)) {
      if (map != whole)
        continue;
      map = AffineMap::getPermutationMap(inverse, b.getContext()).compose(map);
      if (generic.isDpsInput(&operand)) {
        operand.set(transpose(b, operand.get(), inverse));
        continue;
      }
      auto sizes = tensor::getMixedSizes(b, b.getLoc(), operand.get());
      RankedTensorType type = getTensorType(operand.get());
      operand.set(b.createOrFold<tensor::CastOp>(
          type.clone(applyPermutation(type.getShape(), inverse)),
          tensor::EmptyOp::create(b, applyPermutation(sizes, inverse),
                                  type.getElementType())));
    }
    generic.setIndexingMapsAttr(b.getAffineMapArrayAttr(maps));
    restoreResults(op, inverse);
  }

  void run() {
    if (op->hasTrait<Elementwise>())
      return areFree(op->getOperands()) ? sink(op->getNumOperands()) : void();
    if (auto concat = dyn_cast<ConcatOp>(op);
        concat && areFree(op->getOperands())) {
      concat.setAxis(forward[concat.getAxis()]);
      return sink(op->getNumOperands());
    }
    TypeSwitch<Operation *>(op)
        .Case<AxiswiseBiasOp, AxiswiseScaleOp, Depth2SpaceOp, Space2DepthOp>(
            [&](auto op) {
              op.setOrderAttr(op.getOrder().permute(inverse));
              sink();
            })
        .Case<CumsumOp, GatherOp, LogSoftmaxOp, LrnOp, NormalizeOp, SoftmaxOp,
              SplitOp>([&](auto op) {
          op.setAxis(forward[op.getAxis()]);
          sink();
        })
        .Case([&](SliceOp slice) {
          slice.setAxes(mapAxes(slice.getAxes()));
          sink();
        })
        .Case<MaxOp, MeanOp, MinOp, ProdOp, SumOp>(
            [&](auto op) { sinkReduction(op); })
        .Case([&](PadOp pad) { sinkPad(pad); })
        .Case([&](linalg::GenericOp generic) { sinkGeneric(generic); });
  }

  ImplicitLocOpBuilder b;
  Operation *op;
  Permutation forward, inverse;
};
} // namespace

/// The transpose of an input that an elementwise `op` reads as it writes.
static TransposeOp findSource(linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (op.getNumResults() != 1 || !maps.back().isPermutation() ||
      !op.getRegionOutputArgs()[0].use_empty() ||
      !llvm::all_of(op->getOperandTypes(), isTensor))
    return nullptr;
  for (auto [input, map] : llvm::zip(op.getInputs(), maps))
    if (auto source = input.getDefiningOp<TransposeOp>();
        source && map == maps.back())
      return source;
  return nullptr;
}

/// The transpose that `op` should move above, if any.
static TransposeOp findSource(Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return findSource(generic);
  if (!op->hasTrait<Elementwise>() && !isa<ConcatOp>(op))
    return op->getNumOperands() ? op->getOperand(0).getDefiningOp<TransposeOp>()
                                : nullptr;
  for (Value operand : op->getOperands())
    if (auto source = operand.getDefiningOp<TransposeOp>())
      if (getRank(operand) == getRank(op->getResult(0)) &&
          !matchPattern(source.getInput(), m_Constant()))
        return source;
  return nullptr;
}

/// Calls `visit` if `op` is a convolution or a pool.
template <typename Visitor>
static void visitWindowOp(Operation *op, Visitor visit) {
  TypeSwitch<Operation *>(op)
      .Case<AveragePoolOp, ConvOp, DeconvOp, MaxPoolOp, UnpoolOp>(visit);
}

static Permutation getChannelsLastPermutation(OrderAttr order) {
  Permutation permutation = order.getSpatialAxes();
  permutation.insert(permutation.begin(), order.indexOf('N'));
  permutation.push_back(order.indexOf('C'));
  return permutation;
}

template <typename OpT>
static void makeChannelsLast(OpT op) {
  OrderAttr order = op.getOrder();
  Permutation permutation = getChannelsLastPermutation(order);
  if (isIdentityPermutation(permutation))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.getInputMutable().assign(transpose(b, op.getInput(), permutation));
  op.setOrderAttr(order.permute(permutation));
  restoreResults(op, permutation);
}

/// For values that lead to a convolution or a pool, the transpose that it will
/// ask of them.
static DenseMap<Value, Permutation>
findWantedTransposes(ArrayRef<Operation *> ops) {
  DenseMap<Value, Permutation> wanted;
  for (Operation *op : llvm::reverse(ops)) {
    visitWindowOp(op, [&](auto op) {
      wanted[op.getInput()] = getChannelsLastPermutation(op.getOrder());
    });
    if (!op->hasTrait<Elementwise>() &&
        !isa<AxiswiseBiasOp, AxiswiseScaleOp, ConcatOp, GatherOp, PadOp,
             SliceOp>(op))
      continue;
    Permutation permutation = wanted.lookup(op->getResult(0));
    if (permutation.empty())
      continue;
    for (Value operand : op->getOperands())
      if (!operand.getType().isIndex() &&
          getRank(operand) == getRank(op->getResult(0)))
        wanted.try_emplace(operand, permutation);
  }
  return wanted;
}

/// Whether `op` is a pool between two tensors that have their channels first,
/// with rows long enough for vectors. Transposing them would cost more than it
/// does.
template <typename OpT>
static bool isLonePool(OpT op, ArrayRef<int64_t> wanted) {
  return isa<AveragePoolOp, MaxPoolOp>(op) && wanted.empty() &&
         op.getOrder().getAxes().starts_with("NC") &&
         !op.getInput().template getDefiningOp<TransposeOp>() &&
         op.getType().getShape().back() >= 48 &&
         op.getWindow().strides.back() <= 2;
}

/// A gather often enlarges an image, and so the transpose that passes it. That
/// pays only if the transpose then cancels, and the gather copies whole pixels.
static bool paysToSink(GatherOp gather, TransposeOp source,
                       ArrayRef<int64_t> wanted) {
  return getRank(gather.getIndices()) == 1 &&
         llvm::equal(invertPermutationVector(source.getPermutation()),
                     wanted) &&
         gather.getAxis() != wanted.back();
}

/// Composes `op`, a transpose or reshape, with the transposes above it.
static void foldUpward(Operation *op) {
  SmallVector<OpFoldResult> results;
  while (succeeded(op->fold(results)) && results.empty())
    continue;
  if (!results.empty() && isa<Value>(results[0]))
    op->getResult(0).replaceAllUsesWith(cast<Value>(results[0]));
}

// Users come after their operands, so one sweep carries each transpose as far
// as it goes.
static void sweep(Operation *root, bool channelsLast) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa<ShapeRuleOpInterface, linalg::GenericOp>(op))
      ops.push_back(op);
  });
  DenseMap<Value, Permutation> wanted;
  if (channelsLast)
    wanted = findWantedTransposes(ops);
  for (Operation *op : ops) {
    if (channelsLast)
      visitWindowOp(op, [&](auto op) {
        if (!isLonePool(op, wanted.lookup(op)))
          makeChannelsLast(op);
      });
    TransposeOp source = findSource(op);
    if (!source)
      continue;
    auto gather = dyn_cast<GatherOp>(op);
    if (isa<ReshapeOp, TransposeOp>(op))
      foldUpward(op);
    else if (!gather || paysToSink(gather, source, wanted.lookup(gather)))
      Sinker(op, source).run();
  }

  SmallVector<TransposeOp> transposes;
  root->walk([&](TransposeOp op) { transposes.push_back(op); });
  for (TransposeOp op : llvm::reverse(transposes))
    if (op->use_empty())
      op.erase();
}

namespace {
struct SinkTransposes : nn::impl::SinkTransposesPassBase<SinkTransposes> {
  void runOnOperation() override { sweep(getOperation(), false); }
};

struct ChannelsLast : nn::impl::ChannelsLastPassBase<ChannelsLast> {
  void runOnOperation() override { sweep(getOperation(), true); }
};
} // namespace
