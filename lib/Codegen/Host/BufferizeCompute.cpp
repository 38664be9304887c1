// Bufferization of the ops that compute: the same op, on views.

#include "Bufferizer.h"

#include "nn/Dialect/Kernel/IR/Rows.h"

namespace mlir::nn::kernel {

std::optional<Stored> Bufferizer::findDeadInput(DestinationStyleOpInterface op,
                                                OpOperand &init) {
  Stored result = tensors.lookup(init.get());
  // Only a result whose old contents do not matter can take over a buffer.
  if (!inPlace || result.buffer || result.fill || op.getNumDpsInits() != 1)
    return std::nullopt;
  SmallVector<AffineMap> maps;
  MutableArrayRef<OpOperand> inputs;
  if (auto generic = dyn_cast<linalg::GenericOp>(*op)) {
    if (generic.getNumReductionLoops() != 0)
      return std::nullopt;
    maps = generic.getIndexingMapsArray();
    inputs = generic.getInputsMutable();
  } else if (auto tail = dyn_cast<TailOpInterface>(*op)) {
    maps = tail.getTailMapsArray();
    inputs = tail.getTailInputsMutable();
  }
  // With equal maps, each element is read just before it is overwritten.
  for (auto [input, map] : llvm::zip(inputs, maps)) {
    Stored stored = tensors.lookup(input.get());
    if (canOverwrite(stored, input) && map == maps.back() &&
        stored.element == result.element &&
        llvm::equal(stored.dims, result.dims,
                    [](Extent x, Extent y) { return x.isSameAs(y); }))
      return stored;
  }
  return std::nullopt;
}

/// Gives each loop one extent in all operands, which lets later passes see that
/// their strides agree. Checks have established that the extents are equal.
static void unifyLoopSizes(linalg::GenericOp op,
                           MutableArrayRef<Stored> operands) {
  SmallVector<std::optional<Extent>> sizes(op.getNumLoops());
  for (bool assign : {false, true})
    for (auto [map, stored] :
         llvm::zip_equal(op.getIndexingMapsArray(), operands))
      for (auto [expr, dim] : llvm::zip(map.getResults(), stored.dims)) {
        auto loop = dyn_cast<AffineDimExpr>(expr);
        if (!loop)
          continue;
        std::optional<Extent> &size = sizes[loop.getPosition()];
        if (assign)
          dim = *size;
        else if (!size || dim.isStatic())
          size = dim;
      }
}

LogicalResult Bufferizer::convertCompute(DestinationStyleOpInterface op) {
  if (!op.hasPureTensorSemantics())
    return refuse(op);
  // Tensors that the body reads directly.
  DenseMap<Value, Value> captured;
  WalkResult walk = op->walk([&](Operation *inner) {
    if (auto extract = dyn_cast<tensor::ExtractOp>(inner)) {
      if (Value &memref = captured[extract.getTensor()]; !memref) {
        Stored stored = read(extract.getTensor());
        memref = view(stored);
        if (kernel)
          readAcrossRows.insert(stored.buffer);
      }
    } else if (inner != op && !isa<tensor::DimOp>(inner) &&
               (llvm::any_of(inner->getOperandTypes(), isTensorType) ||
                llvm::any_of(inner->getResultTypes(), isTensorType))) {
      return WalkResult(refuse(inner));
    }
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();

  // Inputs come first, so their reads are known when an output looks for room.
  SmallVector<Stored> operands(op->getNumOperands());
  for (OpOperand &operand : op->getOpOperands()) {
    Stored &stored = operands[operand.getOperandNumber()];
    if (!isTensorType(operand.get().getType()))
      continue;
    if (!op.isDpsInit(&operand)) {
      stored = read(operand.get());
      if (std::optional<unsigned> rank = getRowRank(op);
          rank && !isAlignedWithRows(operand, *rank))
        readAcrossRows.insert(stored.buffer);
      continue;
    }
    if (isa<scf::ForallOp>(op->getParentOp())) {
      FailureOr<Stored> own = writeInTile(operand);
      if (failed(own))
        return failure();
      stored = *own;
    } else {
      std::optional<Stored> dead = findDeadInput(op, operand);
      stored = dead ? *dead : write(operand);
    }
    tensors[op.getTiedOpResult(&operand)] = stored;
  }
  if (auto generic = dyn_cast<linalg::GenericOp>(*op))
    unifyLoopSizes(generic, operands);

  OperationState state(op->getLoc(), op->getName());
  for (auto [operand, stored] : llvm::zip_equal(op->getOperands(), operands))
    state.addOperands(stored.buffer ? view(stored) : scalars.lookup(operand));
  state.addAttributes(op->getAttrDictionary().getValue());
  for (Region &region : op->getRegions())
    region.cloneInto(state.addRegion(), scalars);
  Operation *converted = b.create(state);

  // The copied body still names tensors, which become their views and extents.
  OpBuilder::InsertionGuard guard(b);
  converted->walk([&](Operation *inner) {
    Value replacement;
    b.setInsertionPoint(inner);
    if (auto extract = dyn_cast<tensor::ExtractOp>(inner))
      replacement = memref::LoadOp::create(
          b, captured.lookup(extract.getTensor()), extract.getIndices());
    else if (auto dim = dyn_cast<tensor::DimOp>(inner);
             dim && dim.getConstantIndex())
      replacement =
          tensors.lookup(dim.getSource()).dims[*dim.getConstantIndex()].get(b);
    if (replacement) {
      inner->getResult(0).replaceAllUsesWith(replacement);
      inner->erase();
    }
  });
  return success();
}

} // namespace mlir::nn::kernel
