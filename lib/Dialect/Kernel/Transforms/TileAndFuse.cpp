// Applies `#nnk.tiling` with upstream's driver. With `<[4], fuse = 1>`:
//
//   %h = nnk.kernel { first(%x) }        %y = nnk.kernel {
//   %y = nnk.kernel { second(%h) }  ->     scf.forall %i step 4 {
//                                            second(first(%x[%i : 4]))
//                                        } }

#include "nn/Dialect/Kernel/IR/PassDialects.h"
#include "nn/Dialect/Kernel/Transforms/Passes.h"
#include "nn/Support/Kit.h"

#include "mlir/Dialect/Affine/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/Transforms/TilingInterfaceImpl.h"
#include "mlir/Dialect/SCF/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"
#include "mlir/Dialect/Tensor/IR/ValueBoundsOpInterfaceImpl.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_TILEANDFUSEPASS
#include "nn/Dialect/Kernel/Transforms/Passes.h.inc"

/// Whether `use` is an input that a tile within `kernel` would take a slice of.
static bool isInputWithin(OpOperand &use, KernelOp kernel) {
  auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
  return user && user->getParentOp() == kernel && user.isDpsInput(&use);
}

/// Whether `producer` is one op that makes a new tensor for `kernel` alone.
static bool canJoin(KernelOp producer, KernelOp kernel) {
  auto op = dyn_cast<DestinationStyleOpInterface>(producer.getBody()->front());
  return op && isa<TilingInterface>(*op) && isa<YieldOp>(op->getNextNode()) &&
         op->getNumResults() == 1 && !producer.getTiling() &&
         producer->getBlock() == kernel->getBlock() &&
         isa_and_present<tensor::EmptyOp, linalg::FillOp>(
             op.getDpsInits()[0].getDefiningOp()) &&
         llvm::all_of(producer->getUses(), [&](OpOperand &use) {
           return isInputWithin(use, kernel);
         });
}

/// Moves one more level of producers into `kernel`. Returns whether it had any.
static bool joinProducers(KernelOp kernel) {
  SetVector<KernelOp> producers;
  for (Operation &op : *kernel.getBody())
    for (Value operand : op.getOperands())
      if (auto producer = operand.getDefiningOp<KernelOp>();
          producer && canJoin(producer, kernel))
        producers.insert(producer);
  Kit b(kernel.getLoc(), kernel);
  for (KernelOp producer : producers) {
    kernel.getFlopsMutable().assign(
        (b.extent(kernel.getFlops()) + b.extent(producer.getFlops())).get(b));
    producer->replaceAllUsesWith(producer.getBody()->back().getOperands());
    producer.getBody()->front().moveBefore(&kernel.getBody()->front());
    producer.erase();
  }
  return !producers.empty();
}

/// Has a fused producer write to a tensor of the size of the largest tile, and
/// not to its place in the whole one.
static LogicalResult shrinkResult(DestinationStyleOpInterface op) {
  auto slice = op.getDpsInits()[0].getDefiningOp<tensor::ExtractSliceOp>();
  if (!slice)
    return op->emitOpError(
        "cannot join tiles that each read all of its result");
  Shape bounds;
  for (OpFoldResult size : slice.getMixedSizes()) {
    FailureOr<int64_t> bound = ValueBoundsConstraintSet::computeConstantBound(
        presburger::BoundType::UB, size, nullptr, /*closedUB=*/true);
    if (failed(bound))
      return op->emitOpError("cannot join a tile: axis ")
             << bounds.size() << " of its result has no static bound";
    bounds.push_back(*bound);
  }
  Kit b(op.getLoc(), op);
  auto fill = slice.getSource().getDefiningOp<linalg::FillOp>();
  Value whole = fill ? b.fill(bounds, b.scalar(fill.getInputs()[0]))
                     : b.empty(bounds, getElementType(slice));
  op.setDpsInitOperand(0, tensor::ExtractSliceOp::create(
                              b, slice.getType(), whole,
                              b.getMixed(Shape(bounds.size(), 0)),
                              slice.getMixedSizes(), slice.getMixedStrides()));
  return success();
}

static LogicalResult tileAndFuse(KernelOp kernel, TilingAttr tiling) {
  auto root = dyn_cast_or_null<TilingInterface>(kernel.getRoot());
  if (!root || root->getNumResults() == 0)
    return kernel.emitOpError(
        "needs a contraction or a generic, on tensors, to tile");
  SmallVector<utils::IteratorType> loops = root.getLoopIteratorTypes();
  for (auto [loop, size] : llvm::enumerate(tiling.getSizes()))
    if (loop >= loops.size() ||
        (size != 0 && loops[loop] != utils::IteratorType::parallel))
      return kernel.emitOpError("has no parallel loop ") << loop << " to tile";
  for (int64_t level = 0; level < tiling.getFuse(); ++level)
    if (!joinProducers(kernel))
      return kernel.emitOpError("has ")
             << level
             << " levels of producers that it alone reads, and cannot fuse "
             << tiling.getFuse();

  IRRewriter rewriter(root);
  scf::SCFTileAndFuseOptions options;
  options.tilingOptions.setLoopType(scf::SCFTilingOptions::LoopType::ForallOp)
      .setTileSizes(
          getAsIndexOpFoldResult(kernel.getContext(), tiling.getSizes()));
  options.setFusionControlFn([&](tensor::ExtractSliceOp, OpResult producer,
                                 bool isDestination) {
    using Choice = std::optional<scf::SCFTileAndFuseOptions::ControlFnResult>;
    return !isDestination && producer.getOwner()->getParentOp() == kernel
               ? Choice(std::in_place)
               : std::nullopt;
  });
  FailureOr<scf::SCFTileAndFuseResult> result =
      scf::tileConsumerAndFuseProducersUsingSCF(rewriter, root, options);
  if (failed(result))
    return kernel.emitOpError("cannot be tiled as ") << tiling;
  for (Value whole : root->getResults())
    whole.replaceAllUsesWith(result->replacements.lookup(whole));
  for (Operation *op : llvm::drop_begin(result->tiledAndFusedOps))
    if (failed(shrinkResult(cast<DestinationStyleOpInterface>(op))))
      return failure();

  // The untiled ops are dead now, once nothing asks them for their extents.
  kernel.walk([](tensor::DimOp op) {
    if (auto owner =
            op.getSource().getDefiningOp<DestinationStyleOpInterface>())
      op.getSourceMutable().assign(
          owner.getTiedOpOperand(cast<OpResult>(op.getSource()))->get());
  });
  (void)runRegionDCE(rewriter, kernel->getRegions());
  if (Operation *left = kernel.getRoot())
    return left->emitOpError("cannot join the tiles of ")
           << tiling << ", which must each read a slice of its result";
  // Slices of equal place are then seen to be so.
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
  kernel.removeTilingAttr();
  return success();
}

namespace {
struct TileAndFusePass : impl::TileAndFusePassBase<TileAndFusePass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    linalg::registerTilingInterfaceExternalModels(registry);
    affine::registerValueBoundsOpInterfaceExternalModels(registry);
    arith::registerValueBoundsOpInterfaceExternalModels(registry);
    linalg::registerValueBoundsOpInterfaceExternalModels(registry);
    scf::registerValueBoundsOpInterfaceExternalModels(registry);
    tensor::registerValueBoundsOpInterfaceExternalModels(registry);
  }

  void runOnOperation() override {
    SmallVector<KernelOp> kernels;
    getOperation().walk([&](KernelOp kernel) {
      if (kernel.getTiling())
        kernels.push_back(kernel);
    });
    for (KernelOp kernel : kernels)
      if (!TargetAttr::requireCpu(getOperation()) ||
          failed(tileAndFuse(kernel, *kernel.getTiling())))
        return signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
