// Chooses the kernels whose producers join them tile by tile.

#include "Kernels.h"
#include "PassDetail.h"

#include "nn/Dialect/Kernel/IR/Winograd.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::nn::kernel {

/// What a tile may hold. The rest of a task's stack is for the generators.
constexpr int64_t tileStackBytes = 200 << 10;

/// The op that makes `tensor`, alone in a kernel and for one reader.
template <typename OpT>
static OpT findProducer(Value tensor) {
  auto kernel = tensor.getDefiningOp<KernelOp>();
  if (!kernel || kernel.getTiling() || !kernel->hasOneUse() ||
      kernel->getBlock() != tensor.user_begin()->getParentOp()->getBlock())
    return nullptr;
  return dyn_cast_if_present<OpT>(kernel.getRoot());
}

/// Winograd's points are several times the image. Where they would go out to
/// memory, a short strip along the last axis goes through all three steps.
static TilingAttr tileWinograd(CpuAttr cpu, WinogradOutputOp op) {
  constexpr int64_t mostRows = 96;
  auto contract = findProducer<ContractOp>(op.getProducts());
  auto input =
      contract ? findProducer<WinogradInputOp>(contract.getLhs()) : nullptr;
  if (!input || contract.getPadded() ||
      !contract.getRhs().getType().hasStaticShape())
    return nullptr;
  SmallVector<WinogradAxisAttr> axes = getWinogradAxes(op.getAxes());
  ContractLoops loops(contract, contract.getKnownSizes());
  if (!product(ArrayRef(loops.window).drop_back()).is(1) ||
      llvm::any_of(
          axes, [&](WinogradAxisAttr axis) { return axis.getPoints() == 1; }))
    return nullptr;

  // Dilated tiles come in groups.
  SmallVector<int64_t> sizes = {1};
  int64_t groupRows = 1;
  for (WinogradAxisAttr axis : axes) {
    sizes.push_back(axis.getOutputs() * axis.getDilation());
    groupRows *= axis.getDilation();
  }
  int64_t element = getStorageBytes(getElementTypeOrSelf(contract.getLhs()));
  int64_t in = countPoints(axes) * loops.depth.getStatic() * element,
          out = countPoints(axes) * loops.columns.getStatic() * 4,
          halo = loops.window.back().getStatic() - 1;
  int64_t weights = contract.getRhs().getType().getNumElements() * element;
  int64_t most = std::min((tileStackBytes / groupRows - halo * in) / (in + out),
                          std::max(mostRows / groupRows, 4 * halo));
  int64_t groups = std::min(
      most,
      (loops.rowSizes.back() / axes.back().getDilation()).getStaticOr(most));
  // Whole register tiles, if that leaves most of the strip.
  if (int64_t unit = cpu.getTileRows() / std::gcd(cpu.getTileRows(), groupRows);
      groups >= 2 * unit)
    groups -= groups % unit;
  // Each strip reads all weights, from L2 or with enough rows from L3.
  int64_t l2 = cpu.getL2Bytes();
  if (groups < std::max<int64_t>(2 * halo, 1) ||
      groups * groupRows < (weights > l2 / 2 ? 18 : 6) || weights > 8 * l2 ||
      (loops.rows * (in + out)).getStaticOr(INT64_MAX) <= 4 * l2)
    return nullptr;
  sizes.back() *= groups;
  return TilingAttr::get(op.getContext(), sizes, /*fuse=*/2);
}

/// Whether `op` is a layer of floats on an image, with its channels last, that
/// can be cut anywhere along the rows and between panels.
static bool isPlainLayer(ContractOp op) {
  Shape sizes = op.getKnownSizes();
  SmallVector<AffineMap> maps = cast<TailOpInterface>(*op).getTailMapsArray();
  if (op.getRowRank() != 3 || !op.getPanel() || op.getBlocks() ||
      op.getGroup() != 1 || !op.getSymbols().empty() ||
      op.getNumResults() != 1 || !product(sizes).isStatic() ||
      !getElementType(op.getResult(0)).isF32() ||
      maps.back().getNumResults() != 4 ||
      !getTensorType(op.getResult(0)).hasStaticShape() ||
      !product(ArrayRef(sizes).take_front(op.getBatchRank())).is(1))
    return false;
  for (auto [axis, index] : llvm::enumerate(maps.back().getResults()))
    if (unsigned loop = op.getBatchRank() + axis;
        index != getAffineDimExpr(loop, op.getContext()) &&
        !(axis == 0 && sizes[loop].is(1)))
      return false;
  return llvm::all_of(
      maps, [](AffineMap map) { return map.isProjectedPermutation(true); });
}

/// A pointwise layer that expands a few channels, for a depthwise one to read,
/// is bound by its stores. One panel of some lines of them stays in L2.
static TilingAttr tileExpansion(CpuAttr cpu, ContractOp op) {
  constexpr int64_t fewChannels = 32;
  auto expand = findProducer<ContractOp>(op.getLhs());
  if (!expand || expand.isDepthwise() ||
      !op.getLhsMap().getResults().back().isFunctionOfDim(op.getColumnLoop()) ||
      !isPlainLayer(op) || !isPlainLayer(expand) || op.getBatchRank() != 0)
    return nullptr;
  ArrayRef<int64_t> image = op.getLhs().getType().getShape();
  Shape sizes = op.getKnownSizes();
  SmallVector<int64_t> steps =
      LinearForm::of(op.getLhsMap().getResult(1), sizes.size())->coefficients;
  int64_t stride = steps[1], span = 1;
  for (size_t loop = op.getColumnLoop() + 1; loop < sizes.size(); ++loop)
    span += steps[loop] * (sizes[loop].getStatic() - 1);
  int64_t channels = std::lcm(*op.getPanel(), *expand.getPanel());
  if (stride < 1 ||
      computeProduct(image.drop_front()) * 4 <= 2 * cpu.getL2Bytes() ||
      ContractLoops(expand, expand.getKnownSizes()).getTerms().getStatic() >
          fewChannels)
    return nullptr;
  int64_t lines =
      (tileStackBytes / (image[2] * channels * 4) - span) / stride + 1;
  // Lines that two tiles read are computed twice.
  if (lines < 1 || lines * stride < 8 * (span - stride))
    return nullptr;
  lines = ceilDiv(sizes[1], ceilDiv(sizes[1], lines)).getStatic();
  return TilingAttr::get(op.getContext(), {image[0] > 1, lines, 0, channels},
                         /*fuse=*/1);
}

void chooseTiling(CpuAttr cpu, KernelOp kernel) {
  if (kernel.getTiling() || kernel.getNumResults() == 0)
    return;
  if (auto op = dyn_cast_if_present<WinogradOutputOp>(kernel.getRoot()))
    kernel.setTilingAttr(tileWinograd(cpu, op));
  else if (auto op = dyn_cast_if_present<ContractOp>(kernel.getRoot());
           op && op.isDepthwise())
    kernel.setTilingAttr(tileExpansion(cpu, op));
}

} // namespace mlir::nn::kernel
