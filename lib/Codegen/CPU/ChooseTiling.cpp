// Chooses the kernels whose producers join them tile by tile.

#include "Kernels.h"
#include "PassDetail.h"

#include "nn/Dialect/Kernel/IR/Winograd.h"

namespace mlir::nn::kernel {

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
  constexpr int64_t stackBytes = 200 << 10, mostRows = 96;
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
  int64_t most = std::min((stackBytes / groupRows - halo * in) / (in + out),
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

void chooseTiling(CpuAttr cpu, KernelOp kernel) {
  auto op = dyn_cast_if_present<WinogradOutputOp>(kernel.getRoot());
  if (!op || !op.hasPureTensorSemantics() || kernel.getTiling())
    return;
  if (TilingAttr tiling = tileWinograd(cpu, op))
    kernel.setTilingAttr(tiling);
}

} // namespace mlir::nn::kernel
