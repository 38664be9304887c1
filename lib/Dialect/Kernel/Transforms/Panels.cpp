// The panel is chosen when weights are packed, and the schedule must follow it.

#include "nn/Dialect/Kernel/Transforms/Panels.h"

namespace mlir::nn::kernel {

int64_t choosePanel(TargetAttr target, Type sumType, Extent columns,
                    int64_t sums) {
  CpuAttr cpu = target.getCpu();
  int64_t lanes = cpu ? cpu.getLanes(sumType) : GpuAttr::kLanes;
  // A GPU reads narrow panels nearly as well, and wasm32 has few registers.
  int64_t across = cpu                        ? cpu.getTileVectors()
                   : target.hasWasmFallback() ? 2
                                              : target.getGpu().getTileAcross();
  int64_t widest = std::max<int64_t>(across / sums, 1);
  if (!columns.isStatic())
    return std::min<int64_t>(widest, 2) * lanes;
  // A narrow tile wastes fewer columns, and loads more for each multiply.
  auto cost = [&](int64_t vectors) {
    return llvm::alignTo(columns.getStatic(), vectors * lanes) *
           (1 + 0.3 / (vectors * vectors));
  };
  int64_t best = widest;
  for (int64_t vectors = widest - 1; vectors > 0; --vectors)
    if (cost(vectors) < cost(best))
      best = vectors;
  // The same sums, as fewer rows of one more vector, can spare a narrow tile.
  int64_t wider = widest + 1;
  if (cpu && best == 1 && sums == 1 && isa<FloatType>(sumType) &&
      cpu.getTileRows() * widest % wider == 0 && cost(wider) < cost(best))
    best = wider;
  return best * lanes;
}

} // namespace mlir::nn::kernel
