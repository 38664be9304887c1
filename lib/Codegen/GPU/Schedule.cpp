// Chooses how each op is spread over a GPU. Nothing here emits code.

#include "PassDetail.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_FALLBACKPASS
#define GEN_PASS_DEF_SCHEDULEGPUPASS
#include "nn/Codegen/GPU/Passes.h.inc"

namespace {
/// Lists a contraction's tiles, the largest first. A larger one reads less for
/// each multiply, and is for as many rows as keep the device busy with it.
class TileChooser {
public:
  TileChooser(GpuAttr gpu, ContractOp op)
      : gpu(gpu), op(op), loops(op, op.getKnownSizes()), sums(op.getNumSums()),
        columns(loops.columns.getStaticOr(512)),
        depth(loops.getTerms().getStaticOr(512)) {}

  WorkgroupTilesAttr run() {
    if (sums == 1 && op.getSumType().getIntOrFloatBitWidth() == 32) {
      addMatrixTiles();
      addLargeTile();
    }
    addPortableTiles();
    return WorkgroupTilesAttr::get(
        op.getContext(), ArrayAttr::get(op.getContext(), tiles),
        gpu.getInvocations(), chooseAcross(gpu.getTileAcross() / 2),
        gpu.getFewGroups());
  }

private:
  static constexpr int64_t kLanes = GpuAttr::kLanes, kFewRows = 4;

  /// No wider than the columns need.
  int64_t chooseAcross(int64_t widest) const {
    return std::clamp<int64_t>(
        llvm::PowerOf2Ceil(llvm::divideCeil(columns, kLanes)), 4, widest);
  }

  /// How many rows give half of the workgroups that fill the device.
  int64_t countRowsToFill(int64_t height, int64_t width, bool splits) const {
    int64_t groups = product(loops.batch).getStaticOr(8) *
                     llvm::divideCeil(columns, width) *
                     (splits ? countMostParts(depth).getStatic() : 1);
    int64_t needed =
        llvm::divideCeil(gpu.getFewGroups() / 2, std::max<int64_t>(groups, 1));
    return std::max({(needed - 1) * height, height / 2, kFewRows}) + 1;
  }

  /// Returns whether the contraction may have that many rows.
  bool add(int64_t invocations, int64_t across, int64_t rows, int64_t wide,
           int64_t staged, int64_t leastRows, bool splits,
           MatrixAttr matrix = {}) {
    if (loops.rows.getStaticOr(leastRows) < leastRows)
      return false;
    tiles.push_back(WorkgroupTileAttr::get(
        op.getContext(), invocations, across, rows, wide, staged, leastRows,
        splits ? gpu.getFewGroups() : 0, matrix));
    return true;
  }

  void addMatrixTiles() {
    constexpr int64_t side = 64, staged = 32, leastRows = 16;
    bool hasBytes = getElementTypeOrSelf(op.getLhs()).isInteger(8) &&
                    getElementTypeOrSelf(op.getRhs()).isInteger(8);
    if (!gpu.getMatrices() || !(hasBytes || op.getMayRound()) ||
        columns < leastRows || depth < staged)
      return;
    for (auto matrix : gpu.getMatrices().getAsRange<MatrixAttr>()) {
      if (matrix.getOperand().isF16() == hasBytes)
        continue;
      auto addTile = [&](int64_t invocations, int64_t height, int64_t width,
                         int64_t least) {
        int64_t members = invocations / matrix.getSubgroup();
        int64_t across = int64_t{1} << llvm::Log2_64(members) / 2;
        return add(invocations, across,
                   height * across / members / matrix.getRows(),
                   width / across / matrix.getColumns(), staged, least,
                   /*splits=*/height == side, matrix);
      };
      int64_t width = suitsWideTiles() ? 2 * side : side;
      if (!addTile(256, 2 * side, width,
                   countRowsToFill(2 * side, width, false)) ||
          !loops.rows.isStatic())
        addTile(128, side, side, leastRows);
    }
  }

  bool suitsWideTiles() const {
    return llvm::alignTo(columns, 128) * 8 <= llvm::alignTo(columns, 64) * 9;
  }

  /// Twice the invocations, each with twice the columns.
  void addLargeTile() {
    int64_t invocations = 2 * gpu.getInvocations(),
            across = gpu.getTileAcross();
    if (invocations <= gpu.getLargeInvocations() && suitsWideTiles() &&
        depth >= 4 * gpu.getTileDepth())
      add(invocations, across, gpu.getTileRows(), 2, gpu.getTileDepth(),
          countRowsToFill(invocations / across * gpu.getTileRows(),
                          across * 2 * kLanes, false),
          /*splits=*/false);
  }

  void addPortableTiles() {
    int64_t invocations = gpu.getInvocations();
    int64_t across = chooseAcross(gpu.getTileAcross() / (sums > 1 ? 2 : 1));
    int64_t down = invocations / across;
    int64_t rows = std::clamp<int64_t>(
        gpu.getTileRows() / llvm::PowerOf2Ceil(sums), 1, across);
    auto addTile = [&](int64_t leastRows) {
      return add(invocations, across, rows, 1, gpu.getTileDepth(), leastRows,
                 /*splits=*/true);
    };
    if (rows > 1 && rows * sums > kLanes) {
      if (addTile(countRowsToFill(down * rows, across * kLanes, true)) &&
          loops.rows.isStatic())
        return;
      rows /= 2;
    }
    while (rows > 1 && down * rows >= 2 * loops.rows.getStaticOr(INT32_MAX))
      rows /= 2;
    addTile(kFewRows + 1);
  }

  GpuAttr gpu;
  ContractOp op;
  ContractLoops loops;
  /// With a guess for what is not known.
  int64_t sums, columns, depth;
  SmallVector<Attribute> tiles;
};
} // namespace

static WorkgroupAttr scheduleGeneric(GpuAttr gpu, linalg::GenericOp op) {
  std::optional<unsigned> rank = getSharedRowRank(op);
  if (!rank)
    return WorkgroupAttr::get(op.getContext(), gpu.getInvocations(), 0);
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
  return WorkgroupAttr::get(op.getContext(), invocations, 0);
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
                               std::min<int64_t>(gpu.getInvocations(), 64),
                               gpu.getFewGroups()));
      else if (auto contract = dyn_cast<ContractOp>(op);
               contract && !contract.isDepthwise())
        op->setAttr(scheduleAttrName, TileChooser(gpu, contract).run());
    });
  }
};

struct FallBackPass : impl::FallBackPassBase<FallBackPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto target = module->getAttrOfType<TargetAttr>(TargetAttr::kName);
    if (!target || !target.hasWasmFallback())
      return;
    WalkResult walk = module.walk([](Operation *op) -> WalkResult {
      if (isa<ContractOp>(op) && getSchedule<WorkgroupAttr>(op))
        return op->emitOpError(
            "is in a kernel of steps, which a CPU cannot run");
      op->removeAttr(scheduleAttrName);
      return WalkResult::advance();
    });
    module->removeAttr(TargetAttr::kName);
    if (walk.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
