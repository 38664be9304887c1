// TilingInterface for Winograd's transforms. With the product between them, a
// tile of the result then keeps its points in cache.

#include "nn/Dialect/Kernel/IR/Winograd.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

namespace mlir::nn::kernel {

static Value takeSlice(OpBuilder &b, Value tensor,
                       ArrayRef<OpFoldResult> offsets,
                       ArrayRef<OpFoldResult> sizes, TilingResult &result) {
  result.generatedSlices.push_back(tensor::ExtractSliceOp::create(
      b, tensor.getLoc(), tensor, offsets, sizes,
      SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(1))));
  return result.generatedSlices.back()->getResult(0);
}

FailureOr<TilingResult>
WinogradInputOp::generateResultTileValue(OpBuilder &b, unsigned,
                                         ArrayRef<OpFoldResult> offsets,
                                         ArrayRef<OpFoldResult> sizes) {
  ArrayRef<int64_t> inner = getOutput().getType().getShape().take_back(2);
  if (!getFirst().empty() ||
      !llvm::equal(sizes.take_back(2), inner, isConstantIntValue))
    return failure();
  TilingResult result;
  Value part = takeSlice(b, getOutput(), offsets, sizes, result);
  auto tiled = WinogradInputOp::create(
      b, getLoc(), part.getType(), getImage(),
      getValueOrCreateConstantIndexOp(b, getLoc(), offsets.drop_back(2)), part,
      getAxes());
  result.tiledOps = {tiled};
  result.tiledValues = tiled.getResults();
  return result;
}

SmallVector<utils::IteratorType> WinogradOutputOp::getLoopIteratorTypes() {
  return SmallVector<utils::IteratorType>(getSizes().size(),
                                          utils::IteratorType::parallel);
}

SmallVector<Range> WinogradOutputOp::getIterationDomain(OpBuilder &b) {
  return llvm::map_to_vector(getSizes(), [&](Value size) {
    return Range{b.getIndexAttr(0), getAsOpFoldResult(size), b.getIndexAttr(1)};
  });
}

/// Where a tile of the loops lies in a tail's operand. `map` is a permutation.
static void locateInOperand(OpBuilder &b, AffineMap map,
                            ArrayRef<OpFoldResult> offsets,
                            ArrayRef<OpFoldResult> sizes,
                            SmallVector<OpFoldResult> &ownOffsets,
                            SmallVector<OpFoldResult> &ownSizes) {
  for (AffineExpr index : map.getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    ownOffsets.push_back(loop ? offsets[loop.getPosition()]
                              : b.getIndexAttr(0));
    ownSizes.push_back(loop ? sizes[loop.getPosition()] : b.getIndexAttr(1));
  }
}

FailureOr<TilingResult>
WinogradOutputOp::getTiledImplementation(OpBuilder &b,
                                         ArrayRef<OpFoldResult> offsets,
                                         ArrayRef<OpFoldResult> sizes) {
  SmallVector<AffineMap> maps =
      cast<TailOpInterface>(**this).getTailMapsArray();
  if (!hasPureTensorSemantics() || !llvm::all_of(maps, [](AffineMap map) {
        return map.isProjectedPermutation(/*allowZeroInResults=*/true);
      }))
    return emitOpError(
        "can be tiled only on tensors that its tail indexes by loops");
  if (!isEqualConstantIntOrValue(sizes.back(), getSizes().back()))
    return emitOpError("cannot be tiled along its channels");
  SmallVector<WinogradAxisAttr> axes = getWinogradAxes(getAxes());
  SmallVector<OpFoldResult> firsts = {offsets[0]}, counts = {sizes[0]};
  AffineExpr x = b.getAffineDimExpr(0);
  for (auto [i, axis] : llvm::enumerate(axes)) {
    int64_t group = axis.getOutputs() * axis.getDilation();
    if (!isMultiple(offsets[i + 1], group))
      return emitOpError("needs tiles of a multiple of ")
             << group << " along loop " << i + 1;
    firsts.push_back(affine::makeComposedFoldedAffineApply(
        b, getLoc(), x.floorDiv(axis.getOutputs()), offsets[i + 1]));
    // Stated outright, the bound is exact, and so is the room for the points.
    SmallVector<AffineExpr> least = {x.ceilDiv(group) * axis.getDilation()};
    if (FailureOr<int64_t> most =
            ValueBoundsConstraintSet::computeConstantBound(
                presburger::BoundType::UB, sizes[i + 1], nullptr,
                /*closedUB=*/true);
        succeeded(most))
      least.push_back(least[0].replace(x, b.getAffineConstantExpr(*most)));
    counts.push_back(affine::makeComposedFoldedAffineMin(
        b, getLoc(), AffineMap::get(1, 0, least, getContext()), sizes[i + 1]));
  }
  firsts.append(2, b.getIndexAttr(0));
  counts.append({b.getIndexAttr(countPoints(axes)), sizes.back()});

  TilingResult result;
  Value products = takeSlice(b, getProducts(), firsts, counts, result);
  Values operands = getTailInputs();
  llvm::append_range(operands, getOutputs());
  for (auto [operand, map] : llvm::zip_equal(operands, maps)) {
    SmallVector<OpFoldResult> ownOffsets, ownSizes;
    locateInOperand(b, map, offsets, sizes, ownOffsets, ownSizes);
    operand = takeSlice(b, operand, ownOffsets, ownSizes, result);
  }
  ValueRange outputs = ValueRange(operands).take_back(getOutputs().size());
  auto tiled = WinogradOutputOp::create(
      b, getLoc(), outputs.getTypes(), products,
      getValueOrCreateConstantIndexOp(b, getLoc(), sizes), getSymbols(),
      ValueRange(operands).drop_back(outputs.size()), outputs, getAxes(),
      getTailMaps());
  b.cloneRegionBefore(getTail(), tiled.getTail(), tiled.getTail().end());
  result.tiledOps = {tiled};
  result.tiledValues = tiled.getResults();
  return result;
}

LogicalResult WinogradOutputOp::getResultTilePosition(
    OpBuilder &b, unsigned result, ArrayRef<OpFoldResult> offsets,
    ArrayRef<OpFoldResult> sizes, SmallVector<OpFoldResult> &resultOffsets,
    SmallVector<OpFoldResult> &resultSizes) {
  AffineMap map = cast<TailOpInterface>(**this)
                      .getTailMapsArray()[getTailInputs().size() + result];
  locateInOperand(b, map, offsets, sizes, resultOffsets, resultSizes);
  return success();
}

} // namespace mlir::nn::kernel
