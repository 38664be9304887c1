// Each trial keeps to what the generators take.

#include "nn/Codegen/CPU/Trials.h"

namespace mlir::nn::kernel {

static Attribute varyTile(ContractOp op, RegisterTileAttr tile,
                          unsigned trial) {
  ContractLoops loops(op, op.getKnownSizes());
  int64_t rows = tile.getRows(), block = tile.getBlock(), part = tile.getPart(),
          spread = tile.getSpread();
  bool prefetch = tile.getPrefetch(), rowsFirst = tile.getRowsFirst();
  bool hasFewRows = loops.rows.getStaticOr(1) <= rows;
  bool hasManyRows = loops.rows.getStaticOr(INT_MAX) > rows;
  if (trial < 2 && hasManyRows) {
    rows -= 1 + trial;
  } else if (trial >= 2 && trial < 5 && hasManyRows) {
    block = trial == 2 ? block * 4 : trial == 3 ? block / 4 : block / 2;
  } else if (trial < 2 && hasFewRows) {
    spread = trial ? spread + 1 : spread - 1;
  } else if (trial == 5 && op.getPanel()) {
    prefetch =
        !prefetch &&
        TargetAttr::requireCpu(op->getParentOfType<ModuleOp>()).getPrefetches();
  } else if (trial == 6 && op.getBatchRank() > 0) {
    rowsFirst = !rowsFirst;
  } else if (trial > 6 && hasManyRows && !op.getBlocks() &&
             loops.getTerms().getStaticOr(0) >= 256) {
    Extent half = ceilDiv(part ? part : loops.getSplitSize(), 2);
    part = trial == 7 ? 0
                      : roundUp(half, loops.splitsDepth() ? 16 : 1).getStatic();
  }
  return RegisterTileAttr::get(
      op.getContext(), std::max<int64_t>(rows, 1), tile.getPanel(),
      std::clamp<int64_t>(block, 1, part ? 32 : INT32_MAX), part,
      std::clamp<int64_t>(spread, 1, 8), prefetch, tile.getUnpack(),
      tile.getMatrix(), rowsFirst);
}

Attribute varySchedule(ContractOp op, unsigned trial) {
  static constexpr int64_t steps[] = {1, -1, -2, 2};
  Attribute varied;
  if (auto tile = getSchedule<RegisterTileAttr>(op))
    varied = varyTile(op, tile, trial);
  else if (auto run = getSchedule<PixelRunAttr>(op);
           run && trial < std::size(steps))
    varied = PixelRunAttr::get(
        op.getContext(),
        std::clamp<int64_t>(run.getPixels() + steps[trial], 1, 16));
  return varied == op->getDiscardableAttr(scheduleAttrName) ? nullptr : varied;
}

} // namespace mlir::nn::kernel
