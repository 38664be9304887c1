// TilingInterface for nnk.contract. A tile is the same op on slices:
//
//   contract [6, 64, 9] %a, %w outs(%y)
//     -> contract [2, 64, 9] %a[%i : 2], %w outs(%y[%i : 2])
//
// Its loops count from 0 again, so each map loses what the slice's start took
// over. Only the axes that a tiled loop indexes are sliced.

#include "nn/Dialect/Kernel/IR/Access.h"
#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::nn::kernel {

using Mixed = SmallVector<OpFoldResult>;

bool isMultiple(OpFoldResult offset, int64_t factor) {
  if (std::optional<int64_t> number = getConstantIntValue(offset))
    return *number % factor == 0;
  auto index = dyn_cast<BlockArgument>(cast<Value>(offset));
  auto loop =
      index ? dyn_cast<LoopLikeOpInterface>(index.getOwner()->getParentOp())
            : nullptr;
  if (!loop || !loop.getLoopInductionVars())
    return false;
  for (auto [variable, begin, step] :
       llvm::zip(*loop.getLoopInductionVars(), *loop.getLoopLowerBounds(),
                 *loop.getLoopSteps()))
    if (variable == index)
      return isMultiple(begin, factor) && isMultiple(step, factor);
  return false;
}

namespace {
/// One tile of an op's loops. Its arithmetic is affine, so that upstream can
/// bound the size of each slice.
class Tile {
public:
  Tile(OpBuilder &builder, ContractOp op, ArrayRef<OpFoldResult> tileOffsets,
       ArrayRef<OpFoldResult> tileSizes)
      : b(op.getLoc(), builder), op(op), offsets(tileOffsets), sizes(tileSizes),
        symbols(op.getSymbols()) {
    for (Value size : llvm::drop_begin(op.getSizes(), sizes.size())) {
      offsets.push_back(b.getIndexAttr(0));
      sizes.push_back(getAsOpFoldResult(size));
    }
  }

  bool isTiled(unsigned loop) {
    return !isZeroInteger(offsets[loop]) ||
           !isEqualConstantIntOrValue(sizes[loop], op.getSizes()[loop]);
  }

  struct Slice {
    Mixed offsets, sizes;
    AffineMap map;
  };

  /// The part of `operand` that the tile reaches through `map`, which may leave
  /// out trailing axes. If `isPadded`, indices may fall outside the operand.
  Slice locate(Value operand, AffineMap map, bool isPadded = false) {
    Slice slice{Mixed(getRank(operand), b.getIndexAttr(0)),
                tensor::getMixedSizes(b, b.getLoc(), operand),
                {}};
    unsigned loops = map.getNumDims();
    SmallVector<AffineExpr> indices(map.getResults());
    for (auto [axis, index] : llvm::enumerate(indices)) {
      if (llvm::none_of(llvm::seq(loops), [&, index = index](unsigned loop) {
            return index.isFunctionOfDim(loop) && isTiled(loop);
          }))
        continue;
      AffineExpr steps = b.getAffineConstantExpr(0),
                 span = b.getAffineConstantExpr(1);
      LinearForm form = *LinearForm::of(index, loops);
      for (auto [loop, coefficient] : llvm::enumerate(form.coefficients)) {
        steps = steps + b.getAffineDimExpr(loop) * coefficient;
        span = span + (b.getAffineDimExpr(loop) - 1) * coefficient;
      }
      OpFoldResult start = apply(index, loops, offsets),
                   extent = slice.sizes[axis];
      slice.offsets[axis] = start;
      slice.sizes[axis] = apply(span, loops, sizes);
      index = steps;
      // The column loop never leaves the operand.
      if (isPadded && !steps.isFunctionOfDim(op.getColumnLoop()))
        index = index + clamp(slice.offsets[axis], slice.sizes[axis], extent);
    }
    slice.map = AffineMap::get(loops, symbols.size(), indices, b.getContext());
    return slice;
  }

  /// The same for `rhs`, whose panels are whole if it is packed.
  Slice locateRhs() {
    Slice slice = locate(op.getRhs(), op.getRhsMap());
    unsigned column = op.getColumnLoop(), axis = op.getRhsMap().getNumResults();
    if (op.getPanel() && isTiled(column)) {
      AffineExpr loop = b.getAffineDimExpr(column);
      slice.offsets[axis] =
          apply(loop.floorDiv(*op.getPanel()), column + 1, offsets);
      slice.sizes[axis] =
          apply(loop.ceilDiv(*op.getPanel()), column + 1, sizes);
    }
    return slice;
  }

  ImplicitLocOpBuilder b;
  ContractOp op;
  /// Of all loops, the summed ones included.
  Mixed offsets, sizes;
  Values symbols;

private:
  OpFoldResult apply(AffineExpr expr, unsigned loops,
                     ArrayRef<OpFoldResult> position) {
    Mixed operands(position.take_front(loops));
    llvm::append_range(operands, symbols);
    return affine::makeComposedFoldedAffineApply(
        b, b.getLoc(), AffineMap::get(loops, symbols.size(), expr), operands);
  }

  /// Keeps a slice within `extent`. Returns where it was to start, counted from
  /// where it does, as a new symbol.
  AffineExpr clamp(OpFoldResult &start, OpFoldResult &size,
                   OpFoldResult extent) {
    AffineExpr x, y, z;
    bindDims(b.getContext(), x, y, z);
    auto getMap = [&](ArrayRef<AffineExpr> results) {
      return AffineMap::get(3, 0, results, b.getContext());
    };
    OpFoldResult wanted = start;
    start = affine::makeComposedFoldedAffineMax(
        b, b.getLoc(), getMap({x, b.getAffineConstantExpr(0)}),
        {start, size, extent});
    start = affine::makeComposedFoldedAffineMin(b, b.getLoc(), getMap({x, z}),
                                                {start, size, extent});
    size = affine::makeComposedFoldedAffineMin(
        b, b.getLoc(), getMap({y, z - x}), {start, size, extent});
    symbols.push_back(getValueOrCreateConstantIndexOp(
        b, b.getLoc(),
        affine::makeComposedFoldedAffineApply(b, b.getLoc(), x - y,
                                              {wanted, start})));
    return b.getAffineSymbolExpr(symbols.size() - 1);
  }
};
} // namespace

/// Fails if a slice could not stand for the tile.
static LogicalResult checkTile(ContractOp op, Tile &tile) {
  unsigned column = op.getColumnLoop();
  if (!op.hasPureTensorSemantics())
    return op.emitOpError("can be tiled only on tensors");
  if (op.getPanel() && !isMultiple(tile.offsets[column], *op.getPanel()))
    return op.emitOpError("needs tiles of whole panels, of ")
           << *op.getPanel() << " columns each";
  if (op.getExcess() &&
      (tile.isTiled(column) ||
       llvm::any_of(llvm::seq<unsigned>(op.getBatchRank()),
                    [&](unsigned loop) { return tile.isTiled(loop); })))
    return op.emitOpError("has excess weights, so only its rows can be tiled");
  SmallVector<AffineMap> maps = cast<TailOpInterface>(*op).getTailMapsArray();
  size_t firstOutput = op.getTailInputs().size(), end = maps.size();
  maps.append({op.getLhsMap(), op.getRhsMap()});
  for (auto [position, map] : llvm::enumerate(maps))
    for (AffineExpr index : map.getResults()) {
      SmallVector<int64_t> steps =
          LinearForm::of(index, map.getNumDims())->coefficients;
      bool isSliced = llvm::any_of(llvm::seq(column + 1), [&](unsigned loop) {
        return steps[loop] && tile.isTiled(loop);
      });
      // Each tile must write all of its slice, which runs forwards.
      bool hasGaps =
          position >= firstOutput && position < end && llvm::sum_of(steps) != 1;
      if (isSliced && (hasGaps || *llvm::min_element(steps) < 0))
        return op.emitOpError("cannot be tiled along the loops of ")
               << AffineMapAttr::get(AffineMap::get(
                      map.getNumDims(), map.getNumSymbols(), index));
    }
  return success();
}

SmallVector<utils::IteratorType> ContractOp::getLoopIteratorTypes() {
  return SmallVector<utils::IteratorType>(getColumnLoop() + 1,
                                          utils::IteratorType::parallel);
}

SmallVector<Range> ContractOp::getIterationDomain(OpBuilder &b) {
  return llvm::map_to_vector(
      getSizes().take_front(getColumnLoop() + 1), [&](Value size) {
        return Range{b.getIndexAttr(0), getAsOpFoldResult(size),
                     b.getIndexAttr(1)};
      });
}

FailureOr<TilingResult>
ContractOp::getTiledImplementation(OpBuilder &builder,
                                   ArrayRef<OpFoldResult> offsets,
                                   ArrayRef<OpFoldResult> sizes) {
  Tile tile(builder, *this, offsets, sizes);
  if (failed(checkTile(*this, tile)))
    return failure();
  ImplicitLocOpBuilder &b = tile.b;
  TilingResult result;
  SmallVector<AffineMap> maps;
  auto extract = [&](Value operand, const Tile::Slice &slice) {
    maps.push_back(slice.map);
    result.generatedSlices.push_back(tensor::ExtractSliceOp::create(
        b, operand, slice.offsets, slice.sizes,
        Mixed(slice.sizes.size(), b.getIndexAttr(1))));
    return result.generatedSlices.back()->getResult(0);
  };
  Value lhs =
      extract(getLhs(), tile.locate(getLhs(), getLhsMap(), getPadded()));
  Value rhs = extract(getRhs(), tile.locateRhs());
  Values lhsBlocks = getLhsBlocks();
  for (Value &operand : lhsBlocks) {
    operand =
        extract(operand,
                tile.locate(operand, getLhsMap().dropResult(getRank(operand))));
    maps.pop_back();
  }
  Values tailOperands = getTailInputs();
  llvm::append_range(tailOperands, getOutputs());
  for (auto [operand, map] : llvm::zip_equal(
           tailOperands, cast<TailOpInterface>(**this).getTailMapsArray()))
    operand = extract(operand, tile.locate(operand, map));

  ValueRange outputs = ValueRange(tailOperands).take_back(getOutputs().size());
  auto tiled = ContractOp::create(
      b, outputs.getTypes(), lhs, rhs,
      getValueOrCreateConstantIndexOp(b, getLoc(), tile.sizes), getBackwards(),
      getExcess(), lhsBlocks, tile.symbols,
      ValueRange(tailOperands).drop_back(outputs.size()), outputs,
      getBatchRank(), getRowRank(), maps[0], maps[1],
      b.getAffineMapArrayAttr(ArrayRef(maps).drop_front(2)), getPanelAttr(),
      getPadded(), getRunAttr(), getBlocksAttr(), getSkipsPadding());
  tiled->setDiscardableAttrs((*this)->getDiscardableAttrDictionary());
  b.cloneRegionBefore(getTail(), tiled.getTail(), tiled.getTail().end());
  result.tiledOps = {tiled};
  result.tiledValues = tiled.getResults();
  return result;
}

static AffineMap getOutputMap(ContractOp op, unsigned result) {
  return cast<TailOpInterface>(*op)
      .getTailMapsArray()[op.getTailInputs().size() + result];
}

LogicalResult ContractOp::getResultTilePosition(
    OpBuilder &builder, unsigned result, ArrayRef<OpFoldResult> offsets,
    ArrayRef<OpFoldResult> sizes, Mixed &resultOffsets, Mixed &resultSizes) {
  Tile::Slice slice =
      Tile(builder, *this, offsets, sizes)
          .locate(getOutputs()[result], getOutputMap(*this, result));
  resultOffsets = slice.offsets;
  resultSizes = slice.sizes;
  return success();
}

FailureOr<TilingResult>
ContractOp::generateResultTileValue(OpBuilder &builder, unsigned result,
                                    ArrayRef<OpFoldResult> offsets,
                                    ArrayRef<OpFoldResult> sizes) {
  Mixed loopOffsets, loopSizes;
  for (Range range : getIterationDomain(builder)) {
    loopOffsets.push_back(range.offset);
    loopSizes.push_back(range.size);
  }
  AffineMap map = getOutputMap(*this, result);
  ArrayRef<int64_t> shape = getTensorType(getOutputs()[result]).getShape();
  for (auto [axis, index] : llvm::enumerate(map.getResults())) {
    // An axis that is wanted whole leaves its loops as they are.
    if (isZeroInteger(offsets[axis]) &&
        isConstantIntValue(sizes[axis], shape[axis]))
      continue;
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop)
      return failure();
    loopOffsets[loop.getPosition()] = offsets[axis];
    loopSizes[loop.getPosition()] = sizes[axis];
  }
  FailureOr<TilingResult> tile =
      getTiledImplementation(builder, loopOffsets, loopSizes);
  if (succeeded(tile))
    tile->tiledValues = {tile->tiledValues[result]};
  return tile;
}

} // namespace mlir::nn::kernel
