// Chooses how each op is spread over a GPU. Nothing here emits code.

#include "PassDetail.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_SCHEDULEGPUPASS
#include "nn/Codegen/GPU/Passes.h.inc"

static WorkgroupTileAttr scheduleContract(GpuAttr gpu, ContractOp op) {
  constexpr int64_t lanes = GpuAttr::kLanes, fewRows = 4;
  ContractLoops loops(op, op.getKnownSizes());
  int64_t sums = op.getNumSums(), invocations = gpu.getInvocations();
  // No wider than the columns need.
  auto chooseAcross = [&](int64_t widest) {
    int64_t needed = ceilDiv(loops.columns, lanes).getStaticOr(widest);
    return std::clamp<int64_t>(llvm::PowerOf2Ceil(needed), 4, widest);
  };
  int64_t across = chooseAcross(gpu.getTileAcross() / (sums > 1 ? 2 : 1));
  int64_t rowsEach =
      std::max<int64_t>(gpu.getTileRows() / llvm::PowerOf2Ceil(sums), 1);
  auto isTooTall = [&] {
    int64_t rows = invocations / across * rowsEach;
    Extent groups = product(loops.batch) * ceilDiv(loops.rows, rows) *
                    ceilDiv(loops.columns, across * lanes);
    bool leavesCoresIdle = groups.getStaticOr(INT32_MAX) < gpu.getFewGroups() &&
                           rowsEach * sums > lanes;
    return leavesCoresIdle || rows > invocations ||
           rows >= 2 * loops.rows.getStaticOr(INT32_MAX);
  };
  while (rowsEach > 1 && isTooTall())
    rowsEach /= 2;
  return WorkgroupTileAttr::get(op.getContext(), invocations, across, rowsEach,
                                gpu.getTileDepth(), fewRows,
                                chooseAcross(gpu.getTileAcross() / 2));
}

static WorkgroupAttr scheduleGeneric(GpuAttr gpu, linalg::GenericOp op) {
  std::optional<unsigned> rank = getSharedRowRank(op);
  if (!rank)
    return WorkgroupAttr::get(op.getContext(), gpu.getInvocations());
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  Extent length = 1;
  unsigned outer = 0;
  for (auto [size, kind] : llvm::zip_equal(sizes, op.getIteratorTypesArray()))
    if (kind != utils::IteratorType::parallel || outer++ >= *rank)
      length = length * size;
  // Fewer invocations than a subgroup has would save nothing.
  int64_t invocations = 32;
  while (invocations < gpu.getInvocations() &&
         invocations < length.getStaticOr(INT32_MAX))
    invocations *= 2;
  return WorkgroupAttr::get(op.getContext(), invocations);
}

namespace {
struct ScheduleGpuPass : impl::ScheduleGpuPassBase<ScheduleGpuPass> {
  void runOnOperation() override {
    TargetAttr target = TargetAttr::require(getOperation());
    if (!target)
      return signalPassFailure();
    GpuAttr gpu = target.getGpu();
    if (!gpu)
      return;
    getOperation().walk([&](Operation *op) {
      if (op->hasAttr(scheduleAttrName))
        return;
      if (auto generic = dyn_cast<linalg::GenericOp>(op))
        op->setAttr(scheduleAttrName, scheduleGeneric(gpu, generic));
      else if (isa<AttendOp>(op))
        op->setAttr(
            scheduleAttrName,
            WorkgroupAttr::get(op->getContext(),
                               std::min<int64_t>(gpu.getInvocations(), 64)));
      else if (auto contract = dyn_cast<ContractOp>(op);
               contract && !contract.isDepthwise())
        op->setAttr(scheduleAttrName, scheduleContract(gpu, contract));
    });
  }
};
} // namespace

} // namespace mlir::nn::kernel
