// Reduces computation on tensors to the few forms that the later passes take.
//
// Afterwards all that computes is a generic with its parallel loops first, or a
// fill. A slice is a generic that reads with computed indices, so it fuses:
//
//   extract_slice %x[1] [4] [2]  ->  generic { tensor.extract %x[2 * i + 1] }

#include "nn/Dialect/Kernel/IR/PassDialects.h"
#include "nn/Dialect/Kernel/IR/Rows.h"
#include "nn/Dialect/Kernel/Transforms/Passes.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Support/Kit.h"
#include "nn/Support/Sums.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_NORMALIZEPASS
#include "nn/Dialect/Kernel/Transforms/Passes.h.inc"

static LogicalResult sliceToGeneric(tensor::ExtractSliceOp op,
                                    PatternRewriter &rewriter) {
  Kit b(op.getLoc(), rewriter);
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Shape dims;
  for (auto [axis, size] : llvm::enumerate(op.getMixedSizes()))
    if (!dropped[axis])
      dims.push_back(b.extent(size));
  auto read = [&](ArrayRef<Extent> position) {
    Shape indices;
    const Extent *next = position.begin();
    for (auto [axis, offset] : llvm::enumerate(op.getMixedOffsets())) {
      Extent step = dropped[axis] ? 0 : *next++;
      indices.push_back(step * b.extent(op.getMixedStrides()[axis]) +
                        b.extent(offset));
    }
    return b.read(op.getSource(), indices);
  };
  replaceWithCasts(rewriter, op,
                   b.tabulate(dims, op.getType().getElementType(), read));
  return success();
}

static LogicalResult elementsToGeneric(tensor::FromElementsOp op,
                                       PatternRewriter &rewriter) {
  Kit b(op.getLoc(), rewriter);
  Shape dims(op.getType().getShape());
  Type element = op.getType().getElementType();
  if (op.getElements().empty()) {
    rewriter.replaceOp(op, b.empty(dims, element));
    return success();
  }
  auto choose = [&](ArrayRef<Extent> position) {
    Extent linear = 0;
    for (auto [index, dim] : llvm::zip_equal(position, dims))
      linear = linear * dim + index;
    Value chosen = op.getElements().front();
    for (auto [i, value] : llvm::drop_begin(llvm::enumerate(op.getElements())))
      chosen = arith::SelectOp::create(b, b.isEqual(linear, i), value, chosen);
    return b.scalar(chosen);
  };
  rewriter.replaceOp(op, b.tabulate(dims, element, choose));
  return success();
}

static LogicalResult splatToGeneric(tensor::SplatOp op,
                                    PatternRewriter &rewriter) {
  Value empty =
      tensor::EmptyOp::create(rewriter, op.getLoc(), op.getType().getShape(),
                              op.getInput().getType(), op.getDynamicSizes());
  rewriter.replaceOpWithNewOp<linalg::FillOp>(op, op.getInput(), empty);
  return success();
}

/// Spells out the math ops of other compilers' bodies that some target lacks.
template <typename OpT>
static LogicalResult expandMath(OpT op, PatternRewriter &rewriter) {
  if (!op.getType().isIntOrFloat())
    return failure();
  Kit b(op.getLoc(), rewriter);
  Scalar x = b.scalar(op->getOperand(0)),
         y = b.scalar(op->getOperands().back());
  auto getMagnitude = [&] { return x.apply<math::AbsFOp>(); };
  Scalar result =
      TypeSwitch<Operation *, Scalar>(op)
          .Case([&](math::IPowIOp) { return b.integerPower(x, y); })
          .Case([&](math::FPowIOp) {
            Scalar base = x.widen();
            return base.apply<math::PowFOp>(y.to(base.getType()))
                .to(x.getType());
          })
          .Case([&](math::ClampFOp clamp) {
            return x.max(b.scalar(clamp.getMin())).min(y);
          })
          .Case([&](math::IsFiniteOp) { return getMagnitude() < INFINITY; })
          .Case([&](math::IsInfOp) { return getMagnitude() == INFINITY; })
          .Case([&](math::IsNormalOp) {
            double least = APFloat::getSmallestNormalized(
                               cast<FloatType>(x.getType()).getFloatSemantics())
                               .convertToDouble();
            Scalar isFinite = getMagnitude() < INFINITY;
            return isFinite & (getMagnitude() >= least);
          });
  rewriter.replaceOp(op, Value(result));
  return success();
}

/// Reads a scalar where it is used, and not on the host.
static LogicalResult sinkExtract(tensor::ExtractOp op,
                                 PatternRewriter &rewriter) {
  if (op->getParentOfType<linalg::GenericOp>())
    return failure();
  for (OpOperand &use : op->getUses()) {
    if (!use.getOwner()->getParentOfType<linalg::GenericOp>())
      continue;
    rewriter.setInsertionPoint(use.getOwner());
    Value copy = rewriter.clone(*op)->getResult(0);
    rewriter.modifyOpInPlace(use.getOwner(), [&] { use.set(copy); });
    return success();
  }
  return failure();
}

static LogicalResult generalize(linalg::LinalgOp op,
                                PatternRewriter &rewriter) {
  // A fill stays recognizable as the start of a reduction.
  if (isa<linalg::FillOp>(op))
    return failure();
  return linalg::generalizeNamedOp(rewriter, op);
}

/// Orders the loops as the first result's axes, with reductions last.
static LogicalResult orderLoops(linalg::GenericOp op,
                                PatternRewriter &rewriter) {
  SmallVector<unsigned> order;
  auto take = [&](unsigned loop) {
    if (!llvm::is_contained(order, loop))
      order.push_back(loop);
  };
  if (op.getNumDpsInits() == 0)
    return failure();
  for (AffineExpr expr :
       op.getMatchingIndexingMap(op.getDpsInitOperand(0)).getResults())
    if (auto dim = dyn_cast<AffineDimExpr>(expr))
      take(dim.getPosition());
  for (unsigned loop = 0; loop < op.getNumLoops(); ++loop)
    take(loop);
  if (llvm::is_sorted(order))
    return failure();
  return linalg::interchangeGenericOp(rewriter, op, order);
}

/// Whether vectors along the last loop, a reduction, read whole runs of memory.
static bool reducesAlongMemory(linalg::GenericOp op) {
  constexpr int64_t shortestRow = 8;
  unsigned last = op.getNumLoops() - 1;
  int64_t length = op.getStaticLoopRanges()[last];
  if (!getCombiner(op) || (length >= 0 && length < shortestRow))
    return false;
  return llvm::all_of(op.getDpsInputOperands(), [&](OpOperand *input) {
    AffineMap map = op.getMatchingIndexingMap(input);
    if (!map.isFunctionOfDim(last))
      return true;
    ArrayRef<int64_t> shape = op.getShape(input);
    while (shape.size() > 1 && shape.back() == 1)
      shape = shape.drop_back();
    return map.getResult(shape.size() - 1) ==
           getAffineDimExpr(last, op.getContext());
  });
}

/// Has a reduction across many long rows first join each few neighbouring rows,
/// so that it reads memory nearly in order.
static LogicalResult splitAcrossRows(linalg::GenericOp op,
                                     PatternRewriter &rewriter) {
  constexpr int64_t longRow = 256, manyElements = 1 << 18;
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  if (op.getNumReductionLoops() != 1 || sizes.size() < 2 ||
      op.hasDynamicShape() || op.hasIndexSemantics() || !getCombiner(op) ||
      sizes.back() < 64 || sizes[sizes.size() - 2] < longRow ||
      computeProduct(sizes) <= manyElements ||
      !llvm::all_of(
          op.getIndexingMapsArray(),
          [](AffineMap map) { return map.isProjectedPermutation(); }))
    return failure();
  for (int64_t rows = 8; rows >= 4; --rows)
    if (sizes.back() % rows == 0)
      return linalg::splitReduction(rewriter, op, [&](linalg::LinalgOp) {
        return linalg::SplitReductionOptions{sizes.back() / rows, 0, false};
      });
  return failure();
}

/// Moves the reduction loops of `op` into its body.
static LogicalResult serializeReduction(linalg::GenericOp op,
                                        PatternRewriter &rewriter) {
  unsigned rank = op.getNumParallelLoops();
  if (rank == op.getNumLoops() || !op.hasPureTensorSemantics())
    return failure();
  auto resultMap =
      AffineMap::getMultiDimIdentityMap(op.getNumLoops(), op.getContext())
          .getMajorSubMap(rank);
  if (rank == 0)
    resultMap = AffineMap::get(op.getNumLoops(), 0, op.getContext());
  for (OpOperand &init : op.getDpsInitsMutable())
    if (op.getMatchingIndexingMap(&init) != resultMap)
      return rewriter.notifyMatchFailure(op, "results are not in loop order");

  Kit b(op.getLoc(), rewriter);
  SmallVector<Range> ranges =
      cast<linalg::LinalgOp>(*op).createLoopRanges(b, b.getLoc());
  // The old starting values become inputs, and the results new tensors.
  Values outputs =
      llvm::map_to_vector(op.getOutputs(), [&](Value init) -> Value {
        return tensor::EmptyOp::create(
                   b, tensor::getMixedSizes(b, b.getLoc(), init),
                   getElementTypeOrSelf(init))
            .getResult();
      });
  auto parallel = linalg::GenericOp::create(
      b, op.getResultTypes(), op.getOutputs(), outputs,
      SmallVector<AffineMap>(2 * outputs.size(),
                             b.getMultiDimIdentityMap(rank)),
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel));
  Block *body = b.createBlock(&parallel.getRegion());
  for (Value operand : parallel->getOperands())
    body->addArgument(getElementTypeOrSelf(operand), b.getLoc());

  Values position;
  for (unsigned loop = 0; loop < rank; ++loop)
    position.push_back(linalg::IndexOp::create(b, loop));
  // The old body, at `position`, with its operands read by hand.
  auto step = [&](const Values &sums) {
    IRMapping mapping;
    mapping.map(op.getRegionOutputArgs(), sums);
    for (OpOperand *input : op.getDpsInputOperands()) {
      Value element = input->get();
      if (isa<TensorType>(element.getType()))
        element = tensor::ExtractOp::create(
            b, element,
            *affine::expandAffineMap(
                b, b.getLoc(), op.getMatchingIndexingMap(input), position));
      mapping.map(op.getMatchingBlockArgument(input), element);
    }
    Values next;
    Operation *last = nullptr;
    for (Operation &scalar : *op.getBody()) {
      last = b.clone(scalar, mapping);
      last->walk([&](linalg::IndexOp index) {
        index.replaceAllUsesWith(position[index.getDim()]);
        if (index == last)
          mapping.map(scalar.getResult(0), position[index.getDim()]);
        rewriter.eraseOp(index);
      });
    }
    next = last->getOperands();
    rewriter.eraseOp(last);
    return next;
  };
  std::function<Values(Values)> nest = [&](const Values &sums) {
    if (position.size() == ranges.size())
      return step(sums);
    return b.emitFor(0, b.extent(ranges[position.size()].size), 1, sums,
                     [&](Extent i, const Values &carried) {
                       position.push_back(i.get(b));
                       Values next = nest(carried);
                       position.pop_back();
                       return next;
                     });
  };
  linalg::YieldOp::create(
      b, nest(ValueRange(body->getArguments()).take_front(outputs.size())));
  rewriter.replaceOp(op, parallel);
  return success();
}

namespace {
struct Generalize : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;
  LogicalResult matchAndRewrite(linalg::LinalgOp op,
                                PatternRewriter &rewriter) const override {
    return generalize(op, rewriter);
  }
};

struct SerializeReduction : OpRewritePattern<linalg::GenericOp> {
  SerializeReduction(MLIRContext *context, bool keepRows)
      : OpRewritePattern(context), keepRows(keepRows) {}

  LogicalResult matchAndRewrite(linalg::GenericOp op,
                                PatternRewriter &rewriter) const override {
    if (keepRows && op.getNumReductionLoops() != 0 && reducesAlongMemory(op))
      return rewriter.notifyMatchFailure(op, "has kernels of its own");
    auto target = op->getParentOfType<ModuleOp>()->getAttrOfType<TargetAttr>(
        TargetAttr::kName);
    if (keepRows && target && target.getCpu() &&
        succeeded(splitAcrossRows(op, rewriter)))
      return success();
    return serializeReduction(op, rewriter);
  }

  bool keepRows;
};

struct NormalizePass : impl::NormalizePassBase<NormalizePass> {
  using Base::Base;

  void runOnOperation() override {
    MLIRContext *context = &getContext();
    RewritePatternSet patterns(context);
    patterns.add(sliceToGeneric)
        .add(elementsToGeneric)
        .add(splatToGeneric)
        .add(sinkExtract)
        .add(orderLoops, /*benefit=*/2)
        .add<Generalize>(context);
    patterns.add(expandMath<math::ClampFOp>)
        .add(expandMath<math::FPowIOp>)
        .add(expandMath<math::IPowIOp>)
        .add(expandMath<math::IsFiniteOp>)
        .add(expandMath<math::IsInfOp>)
        .add(expandMath<math::IsNormalOp>);
    patterns.add<SerializeReduction>(context, keepRows);
    linalg::populateElementwiseToLinalgConversionPatterns(patterns);
    linalg::populateDecomposePadPatterns(patterns);
    tensor::populateDecomposeTensorConcatPatterns(patterns);
    memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
    tensor::DimOp::getCanonicalizationPatterns(patterns, context);
    if (failed(requireNoKernels(getOperation())) ||
        failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      return signalPassFailure();
    // Inner loops come first, as `addInBlocks` needs.
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      if (loop->getParentOfType<linalg::GenericOp>())
        loops.push_back(loop);
    });
    llvm::for_each(loops, addInBlocks);
  }
};
} // namespace

} // namespace mlir::nn::kernel
