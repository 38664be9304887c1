// Fusion on tensors: elementwise ops with each other, into the tail of a
// contraction, and transpositions into the way it reads its left operand.

#include "nn/Dialect/Kernel/IR/PassDialects.h"
#include "nn/Dialect/Kernel/Transforms/Passes.h"
#include "nn/Support/Kit.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_FUSEPASS
#include "nn/Dialect/Kernel/Transforms/Passes.h.inc"

// Bounds the work of fusing a long chain, and the registers that a body needs.
constexpr size_t maxBodyOps = 96;
constexpr unsigned maxOperands = 12;

static bool onlyMovesData(linalg::GenericOp op) {
  return op.getBody()->getOperations().size() == 1;
}

/// Whether repeating `op` for each use costs no more than reading its result.
static bool isFreeToRepeat(linalg::GenericOp op) {
  return llvm::all_of(op.getBody()->without_terminator(),
                      llvm::IsaPred<arith::ExtFOp>);
}

static bool isOnlyUser(Operation *user, Operation *producer) {
  return llvm::all_of(producer->getUsers(),
                      [&](Operation *other) { return other == user; });
}

/// Whether `map` reaches a different element at every point of its loops.
static bool visitsOnce(AffineMap map, ArrayRef<int64_t> loopSizes) {
  for (auto [loop, size] : llvm::enumerate(loopSizes))
    if (size != 1 && !map.isFunctionOfDim(loop))
      return false;
  return true;
}

/// Whether `map` would have vectors run across the runs of memory that a large
/// `producer` reads by computed indices. A transposition of its own is faster.
static bool turnsReads(linalg::GenericOp producer, AffineMap map,
                       ArrayRef<int64_t> loopSizes) {
  auto findLast = [](ArrayRef<int64_t> sizes) {
    return llvm::find_if(llvm::reverse(sizes), [](int64_t n) { return n != 1; })
               .base() -
           sizes.begin() - 1;
  };
  RankedTensorType type = getTensorType(producer.getResult(0));
  int64_t axis = findLast(type.getShape()), loop = findLast(loopSizes);
  return producer.hasIndexSemantics() && axis >= 0 && loop >= 0 &&
         Extent(type.getDimSize(axis)).getStaticOr(8) >= 8 &&
         (Extent(loopSizes[loop]).getStaticOr(8) >= 8 ||
          !producer.getBody()->getOps<scf::ForOp>().empty()) &&
         product(Shape(type.getShape())).getStaticOr(INT_MAX) >= 4096 &&
         axis < map.getNumResults() &&
         !map.getResult(axis).isFunctionOfDim(loop);
}

/// Fuses when nothing is then computed twice.
static bool shouldFuseElementwise(OpOperand *operand) {
  auto producer = operand->get().getDefiningOp<linalg::GenericOp>();
  auto consumer = dyn_cast<linalg::GenericOp>(operand->getOwner());
  if (!producer || !consumer || producer->getBlock() != consumer->getBlock())
    return false;
  if (producer.getBody()->getOperations().size() +
              consumer.getBody()->getOperations().size() >
          maxBodyOps ||
      producer->getNumOperands() + consumer->getNumOperands() > maxOperands)
    return false;
  if (!isOnlyUser(consumer, producer))
    return false;
  // A reduction's vectors run along its own operands' memory.
  if (consumer.getNumReductionLoops() != 0 &&
      (!producer.getBody()->getOps<scf::ForOp>().empty() ||
       producer.hasIndexSemantics()))
    return false;
  AffineMap map = consumer.getMatchingIndexingMap(operand);
  SmallVector<int64_t> sizes = consumer.getStaticLoopRanges();
  return isFreeToRepeat(producer) ||
         (visitsOnce(map, sizes) && !turnsReads(producer, map, sizes));
}

static bool fitsInTail(linalg::GenericOp op) {
  return op.getNumResults() == 1 && op.getNumReductionLoops() == 0 &&
         op.getRegionOutputArgs()[0].use_empty() &&
         op.getMatchingIndexingMap(op.getDpsInitOperand(0)).isPermutation() &&
         llvm::all_of(op.getBody()->without_terminator(),
                      [](Operation &scalar) {
                        return scalar.hasTrait<OpTrait::Elementwise>() ||
                               scalar.hasTrait<OpTrait::ConstantLike>() ||
                               (isa<tensor::ExtractOp>(scalar) &&
                                scalar.getNumOperands() == 1);
                      });
}

/// Whether `op` takes a product's sums to small integers. It should then join
/// that product before any reader, so that the sums are never stored.
static bool narrowsProduct(Operation *op) {
  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  return generic && fitsInTail(generic) &&
         getElementType(generic.getResult(0)).isInteger(8) &&
         llvm::any_of(generic.getInputs(), [](Value input) {
           return input.getDefiningOp<TailOpInterface>();
         });
}

/// Skips a truncation that is known to lose nothing, where `op` widens again.
/// LLVM would do the arithmetic around it on bytes, and shuffle them twice.
template <typename ExtOp, arith::IntegerOverflowFlags Lossless>
static LogicalResult skipTruncation(ExtOp op, PatternRewriter &rewriter) {
  auto narrow = op.getIn().template getDefiningOp<arith::TruncIOp>();
  if (!narrow || !bitEnumContainsAll(narrow.getOverflowFlags(), Lossless) ||
      !narrow.getIn().getType().isInteger(32) ||
      op.getType().getIntOrFloatBitWidth() > 32)
    return failure();
  Kit b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, Value(b.scalar(narrow.getIn()).to(op.getType())));
  return success();
}

/// Whether an elementwise op that reads a reshaped product should move above
/// the reshape, to reach the product's tail.
static bool shouldPassReshape(OpOperand *operand) {
  auto consumer = dyn_cast<linalg::GenericOp>(operand->getOwner());
  if (!consumer || !fitsInTail(consumer) ||
      !consumer.getMatchingIndexingMap(operand).isIdentity())
    return false;
  Operation *user = consumer, *source = operand->get().getDefiningOp();
  while (
      isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(source) &&
      isOnlyUser(user, source)) {
    // These reshapes are about to cancel. Passing one would undo the last move.
    if (source->getOperand(0).getType() == operand->get().getType())
      return false;
    user = std::exchange(source, source->getOperand(0).getDefiningOp());
  }
  return isa_and_present<TailOpInterface>(source) && isOnlyUser(user, source) &&
         source->getBlock() == consumer->getBlock();
}

/// The map from an operand's axes to the loops that read it once each through
/// `map`; null if there is none.
static AffineMap invertAccess(AffineMap map, ArrayRef<int64_t> loopSizes) {
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      !visitsOnce(map, loopSizes))
    return {};
  return inverseAndBroadcastProjectedPermutation(map);
}

/// Whether the column loop, the last, is contiguous in an operand or absent.
static bool followsColumns(AffineMap map) {
  unsigned column = map.getNumDims() - 1;
  return map.getNumResults() == 0 ||
         llvm::none_of(map.getResults().drop_back(), [&](AffineExpr expr) {
           return expr.isFunctionOfDim(column);
         });
}

/// Appends the body of `consumer` to the tail of `producer`. The consumer's
/// other operands become tail inputs, and its result the output.
static LogicalResult fuseTail(TailOpInterface producer,
                              linalg::GenericOp consumer,
                              PatternRewriter &rewriter) {
  if (producer->getNumResults() != 1 || !isOnlyUser(consumer, producer) ||
      producer->getBlock() != consumer->getBlock() ||
      !producer.getSymbols().empty() ||
      !producer.getOutputs()[0].getDefiningOp<tensor::EmptyOp>())
    return failure();
  Value result = producer->getResult(0);
  // The consumer must read each sum once, and always through the same map.
  AffineMap resultMap;
  for (OpOperand &use : result.getUses()) {
    AffineMap map = consumer.getMatchingIndexingMap(&use);
    if (consumer.isDpsInit(&use) || (resultMap && map != resultMap))
      return failure();
    resultMap = map;
  }
  for (auto [expr, size] :
       llvm::zip_equal(resultMap.getResults(),
                       cast<ShapedType>(result.getType()).getShape()))
    if (!isa<AffineDimExpr>(expr) && size != 1)
      return failure();
  AffineMap toLoops = invertAccess(resultMap, consumer.getStaticLoopRanges());
  if (!toLoops)
    return rewriter.notifyMatchFailure(consumer, "broadcasts the result");

  // From here `toLoops` leads from the producer's loops to the consumer's.
  SmallVector<AffineMap> maps = producer.getTailMapsArray();
  toLoops = toLoops.compose(maps.pop_back_val());
  Values inputs = producer.getTailInputs();
  SmallVector<OpOperand *> added;
  for (OpOperand &operand : consumer->getOpOperands()) {
    if (operand.get() == result)
      continue;
    AffineMap map = consumer.getMatchingIndexingMap(&operand);
    if (!isa<TensorType>(operand.get().getType()) ||
        !map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return failure();
    maps.push_back(map.compose(toLoops));
    if (!followsColumns(maps.back()))
      return rewriter.notifyMatchFailure(consumer, "would need gathers");
    if (consumer.isDpsInput(&operand)) {
      inputs.push_back(operand.get());
      added.push_back(&operand);
    }
  }

  // The fused op stands where the consumer did, after all its operands.
  auto fused = cast<TailOpInterface>(rewriter.clone(*producer));
  fused.getTailInputsMutable().assign(inputs);
  fused.getOutputsMutable().assign(consumer.getOutputs());
  fused.setTailMapsAttr(rewriter.getAffineMapArrayAttr(maps));
  fused->getResult(0).setType(consumer.getResult(0).getType());

  Block &tail = fused.getTail().front();
  Operation *yield = tail.getTerminator();
  IRMapping mapping;
  for (OpOperand &use : result.getUses())
    mapping.map(consumer.getMatchingBlockArgument(&use), yield->getOperand(0));
  for (OpOperand *operand : added) {
    BlockArgument old = consumer.getMatchingBlockArgument(operand);
    mapping.map(old, tail.addArgument(old.getType(), old.getLoc()));
  }
  rewriter.setInsertionPoint(yield);
  for (Operation &op : consumer.getBody()->without_terminator())
    rewriter.clone(op, mapping);
  yield->setOperand(
      0, mapping.lookupOrDefault(consumer.getBody()->back().getOperand(0)));
  rewriter.replaceOp(consumer, fused);
  rewriter.eraseOp(producer);
  return success();
}

static LogicalResult fuseIntoProducer(linalg::GenericOp op,
                                      PatternRewriter &rewriter) {
  if (!fitsInTail(op))
    return failure();
  // Of several producers the last is best: the others' results exist by then.
  SmallVector<TailOpInterface> producers;
  for (Value input : op.getInputs())
    if (auto producer = input.getDefiningOp<TailOpInterface>())
      producers.push_back(producer);
  for (TailOpInterface producer : llvm::reverse(producers))
    if (succeeded(fuseTail(producer, op, rewriter)))
      return success();
  return failure();
}

/// Reads the left operand through a transposition that keeps its last axis.
static LogicalResult absorbTranspose(ContractOp op, PatternRewriter &rewriter) {
  auto move = op.getLhs().getDefiningOp<linalg::GenericOp>();
  if (!move || !onlyMovesData(move) || move.getNumDpsInputs() != 1 ||
      move.getNumResults() != 1 || move.getNumReductionLoops() != 0 ||
      move.getBody()->back().getOperand(0) != move.getBody()->getArgument(0))
    return failure();
  SmallVector<AffineMap> maps = move.getIndexingMapsArray();
  if (!maps[0].isPermutation() || !maps[1].isPermutation() ||
      maps[0].isEmpty() ||
      maps[0].getResults().back() != maps[1].getResults().back())
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    op.getLhsMutable().assign(move.getInputs()[0]);
    op.setLhsMap(
        maps[0].compose(inversePermutation(maps[1])).compose(op.getLhsMap()));
  });
  return success();
}

namespace {
struct FusePass : impl::FusePassBase<FusePass> {
  void runOnOperation() override {
    if (failed(requireNoKernels(getOperation())))
      return signalPassFailure();
    // Elementwise ops merge first, so that a tail arrives in one piece.
    for (bool tails : {false, true}) {
      RewritePatternSet patterns(&getContext());
      linalg::populateElementwiseOpsFusionPatterns(
          patterns, [&](OpOperand *operand) {
            return shouldFuseElementwise(operand) &&
                   (tails || !narrowsProduct(operand->get().getDefiningOp()));
          });
      memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
      tensor::DimOp::getCanonicalizationPatterns(patterns, &getContext());
      if (tails) {
        using Flags = arith::IntegerOverflowFlags;
        patterns.add(fuseIntoProducer)
            .add(absorbTranspose)
            .add(skipTruncation<arith::ExtSIOp, Flags::nsw>)
            .add(skipTruncation<arith::ExtUIOp, Flags::nuw>);
        linalg::populateFoldReshapeOpsByCollapsingPatterns(patterns,
                                                           shouldPassReshape);
        linalg::populateFoldReshapeOpsByExpansionPatterns(patterns,
                                                          shouldPassReshape);
      }
      // Top down, each op joins a producer that is already complete.
      (void)applyPatternsGreedily(
          getOperation(), std::move(patterns),
          GreedyRewriteConfig().setUseTopDownTraversal());
    }
  }
};
} // namespace

} // namespace mlir::nn::kernel
