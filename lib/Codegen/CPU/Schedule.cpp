// Chooses how each op runs on a CPU. Nothing here emits code, and the
// generators make none of these choices.
//
// An extent that is not known yet counts as a typical one.

#include "Kernels.h"
#include "PassDetail.h"

#include "nn/Dialect/Kernel/Transforms/Panels.h"
#include "nn/Support/Sums.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_SCHEDULECPUPASS
#include "nn/Codegen/CPU/Passes.h.inc"

namespace {
class ContractScheduler {
public:
  ContractScheduler(TargetAttr target, ContractOp op)
      : cpu(target.getCpu()), op(op), loops(op, op.getKnownSizes()),
        panel(op.getPanel()
                  ? *op.getPanel()
                  : choosePanel(target, op.getSumType(), loops.columns)),
        vectors(std::max<int64_t>(
            op.getNumSums() * panel / cpu.getLanes(op.getSumType()), 1)),
        panels(ceilDiv(loops.columns, panel)), panelBytes(countPanelBytes()),
        tileRows(chooseTileRows()) {}

  RegisterTileAttr run() {
    std::optional<int64_t> unpacked = chooseUnpackedPart();
    int64_t part = unpacked ? *unpacked : choosePart();
    // Below half its depth, the matrix unit is no faster than VNNI with a tail.
    bool onMatrices =
        getMatrixDepthBytes(cpu, op) >= 32 && loops.rows.getStaticOr(4) >= 4;
    return RegisterTileAttr::get(op.getContext(), tileRows, panel,
                                 chooseBlock(part != 0), part, chooseSpread(),
                                 shouldPrefetch(), unpacked.has_value(),
                                 onMatrices, shouldTakeRowsFirst());
  }

private:
  Extent countPanelBytes() {
    ShapedType rhs = op.getRhs().getType();
    Extent elements = op.getBlocks()
                          ? product(loops.window) * rhs.getShape().back()
                          : loops.getTerms() * (op.getNumSums() * panel);
    return elements * getStorageBytes(rhs.getElementType());
  }

  /// With several tiles of rows, blocks are best widened once for all. Returns
  /// the part whose floats fit in L1, or 0 if the whole panel does.
  std::optional<int64_t> chooseUnpackedPart() {
    constexpr int64_t wanted = 32 << 10, most = 256 << 10;
    Extent bytes = loops.getTerms() * (vectors * cpu.getVectorBytes());
    if (!op.getBlocks() || loops.group != 1 || !bytes.isStatic() ||
        loops.rows.getStaticOr(INT_MAX) <= tileRows)
      return std::nullopt;
    Extent steps = loops.splitsDepth() ? 1 : loops.getSplitSize();
    Extent part = ceilDiv(steps, ceilDiv(bytes, wanted));
    if ((bytes / steps * part).getStatic() > most)
      return std::nullopt;
    return part.isSameAs(steps) ? 0 : part.getStatic();
  }

  /// The most rows whose sums stay in registers.
  int64_t chooseTileRows() {
    int64_t count = std::clamp<int64_t>(
        cpu.getTileRows() * cpu.getTileVectors() / vectors, 1, 8);
    // Beside the sums are the tile's shorter side and one operand of the other.
    // Pairs also need a register for their products, short sums one more for
    // widening, and each sum of a run or a block has a partial one.
    bool isPartial = op.getRun().value_or(1) > 1 || !op.getLhsBlocks().empty();
    int64_t others = 1 + (op.getGroup() == 2 && op.getSumType().isInteger()) +
                     (isPartial     ? 1
                      : op.getRun() ? 2
                                    : 0);
    auto registers = [&] {
      return count * vectors * (isPartial ? 2 : 1) + std::min(count, vectors) +
             others;
    };
    while (count > 1 && registers() > cpu.getRegisters())
      --count;
    return count;
  }

  /// Few rows need several panels at once to keep the multipliers busy.
  int64_t chooseSpread() const {
    // Enough independent sums to hide the latency of two multiply-add units.
    // Blocks need the registers, unless one row waits for memory.
    int64_t rows = loops.rows.getStaticOr(1);
    int64_t minChains = ContractOp(op).getBlocks() && rows > 1 ? 4 : 8;
    if (rows < 1 || rows > tileRows)
      return 1;
    int64_t count =
        std::min<int64_t>(llvm::divideCeil(minChains, rows * vectors),
                          panels.getStaticOr(minChains));
    // No panel is computed twice if the groups come out even.
    if (count > 2 && !(panels % count).is(0) && (panels % (count - 1)).is(0))
      --count;
    return std::max<int64_t>(count, 1);
  }

  /// How much of the outermost summed loop to add at a time, so that the
  /// weights of one part stay in L2 while the rows of a block meet them.
  int64_t choosePart() const {
    int64_t bytes = panelBytes.getStaticOr(0);
    if (bytes <= cpu.getL2Bytes() / 2 ||
        (ContractOp(op).getBlocks() && loops.splitsDepth()) ||
        loops.rows.getStaticOr(tileRows + 1) <= tileRows)
      return 0;
    Extent size = loops.getSplitSize();
    Extent part =
        ceilDiv(size, std::max(llvm::divideCeil(bytes, cpu.getL2Bytes() / 4),
                               llvm::divideCeil(loops.getTerms().getStatic(),
                                                kLongestSerialSum)));
    if (loops.splitsDepth())
      part = roundUp(part, 16);
    return part.isSameAs(size) ? 0 : part.getStatic();
  }

  /// The most tiles that one panel meets before the next. A block of the left
  /// operand stays in L2 while the panels stream past; when all panels fit
  /// there too, small blocks also keep the result's rows in cache.
  int64_t chooseBlock(bool hasParts) {
    constexpr int64_t few = 8, enough = 16, shortSum = 48;
    int64_t l2 = cpu.getL2Bytes();
    // Short sums wait for their stores, which are fastest along few rows.
    if (loops.getTerms().getStaticOr(INT_MAX) <= shortSum)
      return 2;
    if ((panelBytes * panels).getStaticOr(l2) <= l2 / 2 && !op.getBlocks())
      return few;
    Extent depth =
        op.getBlocks()
            ? loops.depth * product(ArrayRef(loops.window).take_back())
            : loops.depth;
    int64_t rowBytes = std::max<int64_t>(depth.getStaticOr(256), 1) *
                       getStorageBytes(op.getLhs().getType().getElementType());
    return hasParts ? 2 * enough
                    : std::max(l2 / 2 / (rowBytes * tileRows), enough);
  }

  /// The batches of a row, such as a pixel's groups or a tile's points, may lie
  /// side by side. A thread then keeps the rows that it had in the kernel
  /// before, which pays if the weights stay in L2 or are the smaller part.
  bool shouldTakeRowsFirst() {
    int64_t weights = countWeightBytes().getStaticOr(INT_MAX);
    if (op.getBatchRank() == 0 || !op.getPanel() ||
        (weights > cpu.getL2Bytes() / 2 &&
         (weights > 4 * cpu.getL2Bytes() ||
          loops.rows.getStaticOr(0) < 2 * loops.columns.getStaticOr(INT_MAX))))
      return false;
    for (AffineExpr index : op.getLhsMap().getResults()) {
      if (index.isFunctionOfDim(0))
        return false;
      if (op.getRowRank() && index.isFunctionOfDim(op.getColumnLoop() - 1))
        return true;
    }
    return false;
  }

  Extent countWeightBytes() {
    return panelBytes * panels * product(loops.batch);
  }

  bool shouldPrefetch() {
    // A recurrent step's weights stay in L2 if they fit.
    int64_t cached =
        cpu.getL2Bytes() / (op.getBackwards() || shouldTakeRowsFirst() ? 2 : 8);
    return cpu.getPrefetches() && op.getPanel() &&
           countWeightBytes().getStaticOr(0) > cached;
  }

  CpuAttr cpu;
  ContractOp op;
  ContractLoops loops;
  /// The columns of a tile, and its vectors of sums for each row.
  int64_t panel, vectors;
  Extent panels, panelBytes;
  int64_t tileRows;
};
} // namespace

static PixelRunAttr scheduleDepthwise(CpuAttr cpu, ContractOp op) {
  // Each pixel holds a sum and, for the next tap, an input.
  int64_t run = std::min<int64_t>(cpu.getRegisters() / 2 - 2, 8);
  // Runs of equal length leave no short one at the end of a line.
  if (Extent pixels = op.getKnownSizes()[op.getColumnLoop() - 1];
      pixels.getStaticOr(0) > 0)
    run = ceilDiv(pixels, ceilDiv(pixels, run)).getStatic();
  return PixelRunAttr::get(op.getContext(), run);
}

static ScoreTileAttr scheduleAttention(CpuAttr cpu, AttendOp op) {
  constexpr int64_t stackFloats = 24 << 10, mostPanels = 6, keyBytes = 24 << 10;
  int64_t lanes = cpu.getVectorBytes() / 4;
  int64_t features = op.getQuery().getType().getDimSize(3) +
                     op.getValue().getType().getDimSize(3);
  // Wider panels would be part empty for short sequences.
  int64_t vectors = std::clamp<int64_t>(32 / lanes, 1, cpu.getTileVectors());
  int64_t rows =
      std::min<int64_t>(cpu.getTileRows() * cpu.getTileVectors() / vectors, 8);
  // A block's keys and values stay in L1 while the panels meet them.
  int64_t whole = std::lcm(rows, lanes);
  int64_t block =
      std::clamp<int64_t>(keyBytes / 4 / features, whole, 96) / whole * whole;
  return ScoreTileAttr::get(
      op.getContext(), rows, vectors,
      std::clamp<int64_t>(stackFloats / (features * vectors * lanes), 1,
                          mostPanels),
      block);
}

/// The lanes for an op that only walks along small integers, or else 0.
static int64_t findNarrowLanes(CpuAttr cpu, linalg::GenericOp op) {
  if (op.getNumLoops() == 0 || op.getNumReductionLoops() != 0)
    return 0;
  unsigned last = op.getNumLoops() - 1;
  for (AffineMap map : op.getIndexingMapsArray())
    if (map.getNumResults() &&
        map.dropResult(map.getNumResults() - 1).isFunctionOfDim(last))
      return 0;
  int64_t widest = 1;
  auto note = [&](TypeRange types) {
    for (Type type :
         llvm::map_range(types, [](Type t) { return getElementTypeOrSelf(t); }))
      if (!type.isIndex())
        widest = std::max(widest, type.isInteger() ? getStorageBytes(type) : 4);
  };
  op->walk([&](Operation *inner) { note(inner->getOperandTypes()); });
  // A partial vector of them is loaded an element at a time.
  return std::gcd(cpu.getVectorBytes() / widest,
                  std::max<int64_t>(op.getStaticLoopRanges()[last], 1));
}

/// Whether an index only ever steps along the last axis of what is read.
static bool stepsAlongMemory(Value index) {
  return llvm::all_of(index.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<arith::AddIOp>(user))
      return stepsAlongMemory(user->getResult(0));
    return isa<tensor::ExtractOp>(user) &&
           use.getOperandNumber() + 1 == user->getNumOperands();
  });
}

/// How many vectors an op takes at a time. If it reads whole runs at computed
/// places, as a pool reads pixels, several share that computation. Through a
/// long chain they take turns.
static int64_t countVectors(linalg::GenericOp op, int64_t lanes) {
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  if (sizes.empty() || op.getNumReductionLoops() != 0)
    return 1;
  unsigned last = sizes.size() - 1;
  for (AffineMap map : op.getIndexingMapsArray())
    if (map.getNumResults() &&
        map.dropResult(map.getNumResults() - 1).isFunctionOfDim(last))
      return 1;
  bool readsRuns = false;
  WalkResult walk = op.walk([&](linalg::IndexOp index) {
    readsRuns |= index.getDim() == last;
    return WalkResult(
        success(index.getDim() != last || stepsAlongMemory(index)));
  });
  int64_t instructions = estimateInstructions(*op.getBody());
  // A short body is bound by memory as it is.
  int64_t most = walk.wasInterrupted() ? 1
                 : readsRuns && instructions >= 8
                     ? (instructions > 4096 ? 8 : 4)
                 : hasLongChain(*op.getBody()) && instructions < 128 ? 4
                                                                     : 1;
  int64_t vectors =
      ceilDiv(std::max<int64_t>(sizes.back(), 1), lanes).getStatic();
  return std::min<int64_t>(
      {int64_t(llvm::bit_floor<uint64_t>(vectors)), most, 64 / lanes});
}

/// The widest operand fills a register. Narrow ones are mostly computed in 32
/// bits.
static VectorLoopAttr scheduleGeneric(CpuAttr cpu, linalg::GenericOp op) {
  constexpr int64_t chains = 4, chunk = 4096;
  int64_t widest = 4;
  for (Type type : op->getOperandTypes())
    if (getElementTypeOrSelf(type).isIntOrIndexOrFloat())
      widest = std::clamp<int64_t>(getStorageBytes(getElementTypeOrSelf(type)),
                                   widest, 8);
  int64_t lanes = cpu.getVectorBytes() / widest;
  lanes = std::max(lanes * countVectors(op, lanes), findNarrowLanes(cpu, op));
  return VectorLoopAttr::get(op.getContext(), lanes, chains, chunk);
}

namespace {
struct ScheduleCpuPass : impl::ScheduleCpuPassBase<ScheduleCpuPass> {
  void runOnOperation() override {
    TargetAttr target = TargetAttr::require(getOperation());
    if (!target)
      return signalPassFailure();
    CpuAttr cpu = target.getCpu();
    if (!cpu)
      return;
    getOperation().walk([&](KernelOp kernel) { chooseTiling(cpu, kernel); });
    getOperation().walk([&](Operation *op) {
      if (op->hasAttr(scheduleAttrName))
        return;
      if (auto generic = dyn_cast<linalg::GenericOp>(op))
        op->setAttr(scheduleAttrName, scheduleGeneric(cpu, generic));
      else if (auto attend = dyn_cast<AttendOp>(op))
        op->setAttr(scheduleAttrName, scheduleAttention(cpu, attend));
      else if (auto contract = dyn_cast<ContractOp>(op);
               contract && contract.isDepthwise())
        op->setAttr(scheduleAttrName, scheduleDepthwise(cpu, contract));
      else if (contract)
        op->setAttr(scheduleAttrName,
                    ContractScheduler(target, contract).run());
    });
  }
};
} // namespace

} // namespace mlir::nn::kernel
