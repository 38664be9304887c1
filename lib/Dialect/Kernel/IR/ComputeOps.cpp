// The effects and verifiers of the ops that compute.

#include "nn/Dialect/Kernel/IR/Access.h"
#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Dialect/Kernel/IR/Winograd.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::nn::kernel {

bool isCompute(Operation *op) {
  return isa<linalg::GenericOp, AttendOp, ContractOp, WinogradInputOp,
             WinogradOutputOp, WinogradWeightsOp>(op);
}

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static void getMemRefEffects(DestinationStyleOpInterface op, Effects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

void AttendOp::getEffects(Effects &effects) {
  getMemRefEffects(*this, effects);
}
void ContractOp::getEffects(Effects &effects) {
  getMemRefEffects(*this, effects);
}
void WinogradInputOp::getEffects(Effects &effects) {
  getMemRefEffects(*this, effects);
}
void WinogradOutputOp::getEffects(Effects &effects) {
  getMemRefEffects(*this, effects);
}

void WinogradWeightsOp::getEffects(Effects &effects) {
  getMemRefEffects(*this, effects);
}

LogicalResult verifyTail(Operation *operation) {
  auto op = cast<TailOpInterface>(operation);
  Values operands = op.getTailInputs();
  llvm::append_range(operands, op.getOutputs());
  SmallVector<AffineMap> maps = op.getTailMapsArray();
  if (op.getOutputs().empty() || !llvm::all_of(operands, [](Value operand) {
        return cast<ShapedType>(operand.getType()).hasRank();
      }))
    return op.emitOpError("needs an output, and tail operands of known rank");
  if (maps.size() != operands.size())
    return op.emitOpError("has ") << maps.size() << " tail maps for "
                                  << operands.size() << " tail operands";
  for (auto [map, operand] : llvm::zip_equal(maps, operands))
    if (map.getNumResults() != cast<ShapedType>(operand.getType()).getRank() ||
        map.getNumSymbols() > op.getSymbols().size() || !isLinear(map))
      return op.emitOpError("cannot index ")
             << operand.getType() << " with " << AffineMapAttr::get(map);

  Block &tail = op.getTail().front();
  if (tail.getNumArguments() <= op.getTailInputs().size() || tail.empty() ||
      !isa<YieldOp>(tail.back()))
    return op.emitOpError(
        "needs a tail that takes at least one sum, and yields");
  if (!llvm::all_equal(ValueRange(tail.getArguments())
                           .take_front(op.getNumSums())
                           .getTypes()))
    return op.emitOpError("has sums of different types");
  SmallVector<Type> types(
      ValueRange(tail.getArguments()).drop_front(op.getNumSums()).getTypes());
  llvm::append_range(types, tail.back().getOperandTypes());
  auto elements = llvm::map_to_vector(operands, [](Value operand) {
    return cast<ShapedType>(operand.getType()).getElementType();
  });
  if (types != elements)
    return op.emitOpError("has a tail on ")
           << types << " for operands of " << elements;
  return success();
}

static LogicalResult verifyTailLoops(TailOpInterface op, unsigned loops) {
  for (AffineMap map : op.getTailMapsArray())
    if (map.getNumDims() != loops)
      return op.emitOpError("needs tail maps from ")
             << loops << " loops, got " << AffineMapAttr::get(map);
  return success();
}

//===----------------------------------------------------------------------===//
// ContractOp
//===----------------------------------------------------------------------===//

Shape ContractOp::getKnownSizes() {
  return llvm::map_to_vector<4>(getSizes(), [](Value size) {
    return Extent(getConstantIntValue(size).value_or(ShapedType::kDynamic));
  });
}

ContractLoops::ContractLoops(ContractOp op, ArrayRef<Extent> sizes)
    : batch(sizes.take_front(op.getBatchRank())),
      rowSizes(sizes.slice(op.getBatchRank(), op.getRowRank())),
      window(sizes.drop_front(op.getColumnLoop() + 1).drop_back()),
      rows(product(rowSizes)), columns(sizes[op.getColumnLoop()]),
      depth(sizes.back()), group(op.getGroup()) {}

/// Whether a tile can widen elements of `stored` to `sum`.
static bool widensTo(Type stored, Type sum) {
  return stored == sum ||
         (sum.isF32() &&
          (stored.isF16() || stored.isBF16() || stored.isInteger(16))) ||
         (sum.isInteger(32) && (stored.isInteger(8) || stored.isInteger(16)));
}

/// Whether `loop` steps along the last axis of what `map` indexes, and no
/// other.
static bool walksLastAxis(AffineMap map, unsigned loop) {
  for (auto [axis, index] : llvm::enumerate(map.getResults()))
    if (LinearForm::of(index, map.getNumDims())->coefficients[loop] !=
        (axis + 1 == map.getNumResults()))
      return false;
  return map.getNumResults() != 0;
}

/// Whether some target has a dot product of `group` such elements.
static bool formsGroups(Type lhs, Type rhs, Type sum, int64_t group) {
  if (lhs.isBF16())
    return rhs.isBF16() && group <= 4;
  return sum.isInteger(32) && lhs.isInteger(group == 2 ? 16 : 8) &&
         (rhs == lhs || rhs.isInteger(8));
}

static LogicalResult verifyBlocks(ContractOp op, int64_t columns) {
  BlocksAttr format = op.getBlocksAttr();
  Extent depth = op.getKnownSizes().back();
  ShapedType lhs = op.getLhs().getType(), rhs = op.getRhs().getType();
  if (op.isDepthwise() || !op.getSumType().isF32() || columns % 4 != 0 ||
      !(depth % format.getDepthsPerWord()).is(0) ||
      !rhs.getElementType().isInteger(32) ||
      rhs.getShape().back() != format.getWords(columns, depth.getStatic()))
    return op.emitOpError("cannot read ") << rhs << " as " << format;
  if (op.getLhsBlocks().empty())
    return lhs.getElementType().isF32()
               ? success()
               : op.emitOpError("needs f32 or scaled integers for its blocks");
  auto fits = [&](Type type) {
    auto shaped = cast<ShapedType>(type);
    return shaped.hasRank() && shaped.getRank() == lhs.getRank() - 1 &&
           shaped.getElementType().isF32();
  };
  if (op.getLhsBlocks().size() != 2 || op.getPadded() || op.getGroup() == 1 ||
      !llvm::all_of(op.getLhsBlocks().getTypes(), fits) ||
      !lhs.getElementType().isInteger(32 / op.getGroup()) ||
      !walksLastAxis(op.getLhsMap(), op.getDepthLoop()))
    return op.emitOpError("cannot scale the blocks of ") << lhs;
  return success();
}

static LogicalResult verifyShortSums(ContractOp op) {
  if (!op.getRun() && !op.getExcess())
    return success();
  ShapedType excess = op.getExcess() ? op.getExcess().getType() : nullptr;
  if (!llvm::is_contained({1U, 2U, 4U}, op.getRun().value_or(0)) ||
      op.getBlocks() || op.getGroup() != 4 || !op.getSumType().isInteger(32) ||
      (excess && (!excess.hasRank() || excess.getRank() != 1 ||
                  !excess.getElementType().isInteger(32))))
    return op.emitOpError("needs bytes in groups of 4 for a run, which is 1, 2 "
                          "or 4, and a run for a list of i32 in excess");
  return success();
}

static LogicalResult verifyPacking(ContractOp op) {
  int64_t sums = cast<TailOpInterface>(*op).getNumSums();
  Type lhs = op.getLhs().getType().getElementType(),
       rhs = op.getRhs().getType().getElementType();
  if (!op.getPanel()) {
    if (sums != 1 || op.isDepthwise() || op.getBlocks() ||
        !walksLastAxis(op.getRhsMap(), op.getColumnLoop()))
      return op.emitOpError(
                 "must be packed, unless it has one sum, is not depthwise, and "
                 "has its columns along the last axis of ")
             << op.getRhs().getType();
    return success();
  }
  for (unsigned loop = op.getBatchRank(); loop <= op.getDepthLoop(); ++loop)
    if (op.getRhsMap().isFunctionOfDim(loop))
      return op.emitOpError("can index packed weights only by batch loops");
  auto panel = static_cast<int64_t>(*op.getPanel());
  if (op.getBlocks())
    return verifyBlocks(op, sums * std::clamp<int64_t>(panel, 1, 257));
  ArrayRef<int64_t> inner = op.getRhs().getType().getShape().take_back(3);
  if (panel < 1 || panel > 256 || inner[0] != sums || inner[1] != panel ||
      !llvm::is_contained({1, 2, 4, 8}, inner[2]))
    return op.emitOpError("needs packed weights that end in ")
           << sums << " sums by a panel of " << panel
           << " by a group of 1, 2, 4 or 8, got " << op.getRhs().getType();
  if (inner[2] > 1 &&
      (!formsGroups(lhs, rhs, op.getSumType(), inner[2]) || op.isDepthwise() ||
       !walksLastAxis(op.getLhsMap(), op.getDepthLoop())))
    return op.emitOpError("cannot multiply ")
           << lhs << " by " << rhs << " in groups of " << inner[2]
           << " along this depth";
  return success();
}

LogicalResult ContractOp::verify() {
  size_t loops = getSizes().size();
  if (getBatchRank() > loops || getRowRank() > loops ||
      loops < getColumnLoop() + 2)
    return emitOpError("has only ") << loops << " loops";
  for (AffineMap map : {getLhsMap(), getRhsMap()})
    if (map.getNumDims() != loops ||
        map.getNumSymbols() > getSymbols().size() || !isLinear(map))
      return emitOpError("needs linear maps from ")
             << loops << " loops, got " << AffineMapAttr::get(map);
  int64_t packedAxes =
      getPanel() ? loops - getColumnLoop() + (getBlocks() ? 0 : 3) : 0;
  if (!getLhs().getType().hasRank() || !getRhs().getType().hasRank() ||
      getLhsMap().getNumResults() != getLhs().getType().getRank() ||
      getRhsMap().getNumResults() + packedAxes != getRhs().getType().getRank())
    return emitOpError("has maps that do not fit ")
           << getLhs().getType() << " and " << getRhs().getType();
  for (unsigned loop = getBatchRank(); loop < getColumnLoop(); ++loop)
    if (getRhsMap().isFunctionOfDim(loop))
      return emitOpError("indexes its right operand by a row loop");

  Type sum = getSumType();
  if (!sum.isIntOrFloat() ||
      !llvm::is_contained({32u, 64u}, sum.getIntOrFloatBitWidth()) ||
      (!getBlocks() && (!getLhsBlocks().empty() ||
                        !widensTo(getLhs().getType().getElementType(), sum) ||
                        !widensTo(getRhs().getType().getElementType(), sum))))
    return emitOpError("cannot sum products of ")
           << getLhs().getType() << " and " << getRhs().getType() << " in "
           << sum;
  if (isDepthwise() && (getBatchRank() != 0 || getRowRank() == 0 ||
                        loops < getColumnLoop() + 3 ||
                        cast<TailOpInterface>(**this).getNumSums() != 1 ||
                        !getKnownSizes().back().is(1) ||
                        !walksLastAxis(getLhsMap(), getColumnLoop())))
    return emitOpError(
        "is depthwise, so it needs no batch, a row loop, a window loop, one "
        "sum, a depth of 1, and its columns along the last axis");
  if (failed(verifyPacking(*this)) || failed(verifyShortSums(*this)))
    return failure();
  return verifyTailLoops(*this, getColumnLoop() + 1);
}

//===----------------------------------------------------------------------===//
// Winograd's transforms
//===----------------------------------------------------------------------===//

static LogicalResult verifyAxes(Operation *op, ArrayAttr attribute,
                                Type element) {
  SmallVector<WinogradAxisAttr> axes = getWinogradAxes(attribute);
  if (axes.size() > 3 || countPoints(axes) == 1)
    return op->emitOpError("needs up to 3 axes, and more than one point");
  auto isWhole = [](WinogradAxisAttr axis) {
    return axis.getTaps() == 3 && axis.getStride() == 1 &&
           (axis.getOutputs() == 2 || axis.getOutputs() == 4);
  };
  if (element.isInteger() && (axes.size() != 2 || !llvm::all_of(axes, isWhole)))
    return op->emitOpError(
        "can transform integers only for 3x3 taps, in tiles of 2 or 4");
  return success();
}

/// `points` is [N, tiles..., point, C].
static LogicalResult verifyPoints(Operation *op, ShapedType points,
                                  ArrayAttr axes, unsigned integerBits) {
  if (failed(verifyAxes(op, axes, points.getElementType())))
    return failure();
  int64_t count = countPoints(getWinogradAxes(axes)), rank = axes.size() + 3;
  if (!points.hasRank() || points.getRank() != rank ||
      !(points.getElementType().isF32() ||
        points.getElementType().isInteger(integerBits)) ||
      points.getDimSize(rank - 2) != count || points.isDynamicDim(rank - 1))
    return op->emitOpError("needs ")
           << count << " f32 or i" << integerBits
           << " points for each tile and static channel, got " << points;
  return success();
}

LogicalResult WinogradInputOp::verify() {
  ShapedType image = getImage().getType(), points = getOutput().getType();
  if (failed(verifyPoints(*this, points, getAxes(), 16)))
    return failure();
  if (!image.hasRank() || image.getRank() != points.getRank() - 1 ||
      image.getElementType() != points.getElementType() ||
      failed(verifyCompatibleDims(
          {image.getShape().back(), points.getShape().back()})))
    return emitOpError("needs an image with the type and channels of ")
           << points << ", got " << image;
  if (!getFirst().empty() && getFirst().size() != getAxes().size() + 1)
    return emitOpError("needs a first batch, and a first tile for each axis");
  return success();
}

LogicalResult WinogradWeightsOp::verify() {
  ShapedType kernels = getKernels().getType(), points = getOutput().getType();
  Type stored = kernels.getElementType(), wide = points.getElementType();
  if (failed(verifyAxes(*this, getAxes(), stored)))
    return failure();
  SmallVector<WinogradAxisAttr> axes = getWinogradAxes(getAxes());
  auto taps =
      llvm::map_to_vector(axes, std::mem_fn(&WinogradAxisAttr::getTaps));
  if (!kernels.hasStaticShape() || !points.hasStaticShape() ||
      points.getRank() == 0 ||
      kernels.getShape().take_front(taps.size()) != ArrayRef(taps) ||
      points.getDimSize(0) != countPoints(axes) ||
      points.getShape().drop_front() !=
          kernels.getShape().drop_front(taps.size()) ||
      !(stored.isInteger(8)
            ? wide.isInteger(16)
            : Scalar::getComputeType(stored).isF32() && wide.isF32()))
    return emitOpError("cannot transform ") << kernels << " to " << points;
  return success();
}

LogicalResult WinogradOutputOp::verify() {
  if (failed(verifyPoints(*this, getProducts().getType(), getAxes(), 32)))
    return failure();
  size_t rank = getAxes().size() + 2;
  if (getSizes().size() != rank ||
      cast<TailOpInterface>(**this).getNumSums() != 1 ||
      getTail().getArgument(0).getType() !=
          getProducts().getType().getElementType())
    return emitOpError("needs ")
           << rank << " sizes, and a tail that takes one such sum";
  return verifyTailLoops(*this, rank);
}

} // namespace mlir::nn::kernel
