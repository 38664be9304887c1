// Bufferization of kernels and their tiles.
//
// A kernel stays one launch, so a copy that it needs goes before it, where
// --nnk-form-kernels finds it. A loop over tiles becomes an nnk.parallel, whose
// ops write to subviews of the result or to scratch memory.

#include "Bufferizer.h"

#include "nn/Dialect/Kernel/IR/Rows.h"

#include "llvm/Support/SaveAndRestore.h"

namespace mlir::nn::kernel {

bool isAllowedInKernel(Operation *op) {
  if (isCompute(op) || isa<tensor::DimOp, tensor::EmptyOp, linalg::FillOp>(op))
    return true;
  bool isInTile = isa<scf::ForallOp>(op->getParentOp());
  if (isa<tensor::ExtractSliceOp>(op))
    return isInTile;
  if (isa<scf::ForallOp>(op))
    return !isInTile && !cast<KernelOp>(op->getParentOp()).getRoot();
  if (getAliasedTensor(op))
    return !isInTile;
  return isShapeArithmetic(op);
}

void Bufferizer::beforeKernel(function_ref<void()> emit) {
  OpBuilder::InsertionGuard guard(b);
  if (kernel)
    b.setInsertionPoint(kernel);
  else if (serial)
    b.setInsertionPoint(serial);
  emit();
}

bool Bufferizer::isFilledByRow(OpOperand &init) const {
  std::optional<unsigned> rank = getRowRank(init.getOwner());
  auto op = dyn_cast<linalg::GenericOp>(init.getOwner());
  if (!rank || !op || !tensors.lookup(init.get()).fill)
    return false;
  // The fill's own loops must start with the rows.
  AffineMap map = op.getMatchingIndexingMap(&init);
  return map.getNumResults() >= *rank &&
         llvm::all_of(llvm::seq(*rank), [&](unsigned loop) {
           return map.getResult(loop) ==
                  getAffineDimExpr(loop, op.getContext());
         });
}

LogicalResult Bufferizer::convertKernel(KernelOp op) {
  if (op.getTiling())
    return op.emitOpError(
        "has a tiling that --nnk-tile-and-fuse must apply first");
  auto converted =
      KernelOp::create(b, TypeRange(), scalars.lookup(op.getFlops()),
                       op.getRowRankAttr(), TilingAttr());
  {
    llvm::SaveAndRestore current(kernel, converted);
    b.createBlock(&kernel.getRegion());
    if (failed(convertBlock(*op.getBody())))
      return failure();
    YieldOp::create(b);
  }
  readAcrossRows.clear();
  b.setInsertionPointAfter(converted);
  for (auto [inner, outer] :
       llvm::zip_equal(op.getBody()->back().getOperands(), op.getResults())) {
    if (!isTensorType(inner.getType()))
      return op.emitOpError("can yield only tensors");
    Stored stored = tensors.lookup(inner);
    tensors[outer] = stored;
  }
  return success();
}

LogicalResult Bufferizer::convertSerial(scf::ExecuteRegionOp op) {
  WalkResult walk = op.getRegion().walk([](Operation *inner) {
    return WalkResult(success(
        isShapeArithmetic(inner) ||
        isa<scf::ConditionOp, scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp,
            tensor::CastOp, tensor::DimOp, tensor::ExtractOp, tensor::InsertOp>(
            inner)));
  });
  if (walk.wasInterrupted() || !op.getRegion().hasOneBlock() ||
      !llvm::all_of(op.getResultTypes(), isTensorType))
    return refuse(op);
  Block &body = op.getRegion().front();
  llvm::SaveAndRestore current(
      serial, scf::ExecuteRegionOp::create(b, TypeRange(), /*no_inline=*/true));
  b.createBlock(&serial.getRegion());
  if (failed(convertBlock(body)))
    return failure();
  scf::YieldOp::create(b);
  b.setInsertionPointAfter(serial);
  for (auto [inner, outer] :
       llvm::zip_equal(body.back().getOperands(), op.getResults())) {
    Stored stored = tensors.lookup(inner);
    tensors[outer] = stored;
  }
  return success();
}

LogicalResult Bufferizer::convertTiles(scf::ForallOp op) {
  for (auto [init, shared, result] : llvm::zip_equal(
           op.getOutputsMutable(), op.getRegionOutArgs(), op.getResults())) {
    Stored stored = write(init);
    tensors[shared] = stored;
    tensors[result] = stored;
  }
  Shape begins = mapIndices(op.getMixedLowerBound()),
        steps = mapIndices(op.getMixedStep()), counts;
  for (auto [begin, end, step] :
       llvm::zip_equal(begins, mapIndices(op.getMixedUpperBound()), steps))
    counts.push_back(ceilDiv(max(end - begin, 0), step));
  // A core does some 32 flops in a cycle, and writes about one element.
  Extent cycles = b.extent(kernel.getFlops()) / 32;
  for (Value result : op.getResults())
    cycles = cycles + product(tensors.lookup(result).dims);

  LogicalResult converted = success();
  emitParallel(b, product(counts), cycles, [&](Extent first, Extent end) {
    b.emitFor(first, end, 1, [&](Extent tile) {
      Shape offsets = delinearize(tile, counts);
      for (auto [offset, begin, step] : llvm::zip_equal(offsets, begins, steps))
        offset = begin + offset * step;
      converted = convertTile(op, offsets);
    });
  });
  return converted;
}

LogicalResult Bufferizer::convertTile(scf::ForallOp op,
                                      ArrayRef<Extent> offsets) {
  scalars.map(op.getInductionVars(), b.materialize(offsets));
  if (failed(convertBlock(*op.getBody())))
    return failure();
  // Each part of the result has been written where it belongs.
  for (Operation &yielding : op.getTerminator().getYieldingOps()) {
    auto insert = dyn_cast<tensor::ParallelInsertSliceOp>(yielding);
    auto part = insert ? dyn_cast<OpResult>(insert.getSource()) : OpResult();
    auto writer =
        part ? dyn_cast<DestinationStyleOpInterface>(part.getOwner()) : nullptr;
    auto slice = writer ? writer.getTiedOpOperand(part)
                              ->get()
                              .getDefiningOp<tensor::ExtractSliceOp>()
                        : nullptr;
    if (!slice || slice.getSource() != insert.getDest() ||
        !llvm::hasNItems(insert.getDest().getUses(), 2) ||
        !slice.isSameAs(insert, isEqualConstantIntOrValue))
      return yielding.emitOpError(
          "must insert what was computed in the same slice of the same tensor");
  }
  return success();
}

LogicalResult Bufferizer::convertExtractSlice(tensor::ExtractSliceOp op) {
  if (!kernel || op.getDroppedDims().any() || !op.hasUnitStride())
    return refuse(op);
  Stored stored = tensors.lookup(op.getSource());
  Shape sizes = mapIndices(op.getMixedSizes());
  bool isWritten = llvm::any_of(op->getUses(), [](OpOperand &use) {
    auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
    return user && user.isDpsInit(&use);
  });
  if (!stored.buffer && isWritten) {
    // All of an empty or filled tensor is alike, so any part of it will do.
    if (!product(stored.dims).isStatic())
      return op.emitOpError("needs a static source to be a tile's temporary");
    stored.capacity = product(stored.dims).getStatic();
  } else {
    stored = read(op.getSource());
    stored.slice = memref::SubViewOp::create(
        b, view(stored), b.getMixed(mapIndices(op.getMixedOffsets())),
        b.getMixed(sizes), op.getMixedStrides());
  }
  stored.dims = sizes;
  stored.owned = false;
  tensors[op] = stored;
  return success();
}

FailureOr<Stored> Bufferizer::writeInTile(OpOperand &init) {
  Stored stored = tensors.lookup(init.get());
  if (stored.capacity)
    return duplicate(stored);
  auto slice = init.get().getDefiningOp<tensor::ExtractSliceOp>();
  auto shared =
      slice ? dyn_cast<BlockArgument>(slice.getSource()) : BlockArgument();
  if (!shared || shared.getOwner() != slice->getBlock() || !slice->hasOneUse())
    return init.getOwner()->emitOpError(
        "must write to a slice of an empty tensor, or to its own slice of the "
        "loop's result");
  return stored;
}

} // namespace mlir::nn::kernel
