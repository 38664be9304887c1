// Moves the host program's computation into kernels, keeping one of each.

#include "PassDetail.h"

#include "nn/Codegen/Common/Access.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_OUTLINEPASS
#include "nn/Codegen/Common/Passes.h.inc"

static bool isCompute(Operation *op) {
  return isa<linalg::GenericOp, ContractOp, WinogradInputOp, WinogradOutputOp>(
      op);
}

/// Whether `op` writes elements one at a time and does nothing else.
static bool isSerialKernel(Operation *op) {
  if (!isa<scf::ForOp, memref::StoreOp>(op) || !op->use_empty())
    return false;
  bool stores = false;
  WalkResult walk = op->walk([&](Operation *inner) {
    stores |= isa<memref::StoreOp>(inner);
    bool carriesBuffer =
        llvm::any_of(inner->getResultTypes(), llvm::IsaPred<BufferType>);
    return isCompute(inner) || isa<cf::AssertOp>(inner) || carriesBuffer
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return stores && !walk.wasInterrupted();
}

static Value getBuffer(Value memref) {
  if (auto subview = memref.getDefiningOp<memref::SubViewOp>())
    return getBuffer(subview.getSource());
  return memref.getDefiningOp<ViewOp>().getBuffer();
}

namespace {
/// Consecutive ops that become one kernel.
struct Group {
  SmallVector<Operation *> ops;
  /// How many leading loops they share.
  unsigned rowRank = 0;
};

/// Grows a group around a reduction along rows, for as long as each row of
/// every op depends on that row alone.
class RowGrouper {
public:
  explicit RowGrouper(linalg::GenericOp reduction)
      : sizes(getLoopSizes(reduction)) {
    group.rowRank = reduction.getNumParallelLoops();
  }

  bool tryAdd(Operation *operation) {
    constexpr size_t maxOps = 12;
    auto op = dyn_cast_or_null<linalg::GenericOp>(operation);
    if (!op || group.ops.size() == maxOps || !hasMatchingLoops(op))
      return false;
    auto updated = buffers;
    for (OpOperand &operand : op->getOpOperands())
      if (isa<MemRefType>(operand.get().getType()))
        updated[getBuffer(operand.get())].add(
            getRowStrides(operand.get(), op.getMatchingIndexingMap(&operand)),
            op.isDpsInit(&operand));
    op.walk([&](memref::LoadOp load) {
      updated[getBuffer(load.getMemRef())].add(std::nullopt, false);
    });
    if (llvm::any_of(updated, [](auto &entry) {
          return entry.second.written && entry.second.crossesRows;
        }))
      return false;
    buffers = std::move(updated);
    group.ops.push_back(op);
    return true;
  }

  Group group;

private:
  using RowStrides = std::optional<SmallVector<Monomial>>;
  struct BufferUse {
    RowStrides strides;
    bool written = false, crossesRows = false;

    void add(const RowStrides &other, bool writes) {
      written |= writes;
      crossesRows |= !other || (strides && strides != other);
      strides = other;
    }
  };

  /// An op works on whole rows or on one value per row.
  bool hasMatchingLoops(linalg::GenericOp op) {
    SmallVector<Monomial> own = getLoopSizes(op);
    if (own.size() < group.rowRank ||
        (op.getNumReductionLoops() != 0 &&
         op.getNumParallelLoops() != group.rowRank) ||
        !llvm::equal(ArrayRef(own).take_front(group.rowRank),
                     ArrayRef(sizes).take_front(group.rowRank)))
      return false;
    // With a single row, sharing a kernel would give up all parallelism.
    bool perRow = llvm::all_of(ArrayRef(own).drop_front(group.rowRank),
                               [](const Monomial &size) { return size.is(1); });
    return perRow || (own == sizes &&
                      (group.rowRank > 0 || op.getNumReductionLoops() != 0));
  }

  /// The distance between rows, if each has a block of `memref` to itself.
  RowStrides getRowStrides(Value memref, AffineMap map) {
    if (!memref.getDefiningOp<ViewOp>())
      return std::nullopt;
    Axes axes = Axes::of(memref);
    SmallVector<Monomial> strides;
    unsigned axis = 0;
    for (unsigned loop = 0; loop < group.rowRank; ++loop) {
      if (sizes[loop].is(1))
        continue;
      while (axis < axes.sizes.size() && axes.sizes[axis].is(1))
        ++axis;
      if (axis == axes.sizes.size() ||
          map.getResult(axis) != getAffineDimExpr(loop, map.getContext()))
        return std::nullopt;
      strides.push_back(axes.strides[axis++]);
    }
    return strides;
  }

  SmallVector<Monomial> sizes;
  llvm::SmallDenseMap<Value, BufferUse> buffers;
};

class Outliner {
public:
  Outliner(func::FuncOp host, bool groupRows)
      : host(host), groupRows(groupRows) {}

  void outlineAll(Block &block) {
    // Pure ops between two members stay where they are, before the dispatch.
    SmallVector<Operation *> ops;
    for (Operation &op : block)
      if (isCompute(&op) || !(isPure(&op) || isa<AllocOp>(op)))
        ops.push_back(&op);
    for (ArrayRef<Operation *> rest = ops; !rest.empty();) {
      Operation *op = rest.front();
      if (isCompute(op) || isSerialKernel(op)) {
        Group group = formGroup(rest);
        rest = rest.drop_front(group.ops.size());
        outline(group);
        continue;
      }
      for (Region &region : op->getRegions())
        for (Block &inner : region)
          outlineAll(inner);
      rest = rest.drop_front();
    }
  }

private:
  Group formGroup(ArrayRef<Operation *> ops) const {
    // A reduction is preceded by the op that sets its starting value.
    for (Operation *candidate : ops.take_front(groupRows ? 2 : 0)) {
      auto reduction = dyn_cast<linalg::GenericOp>(candidate);
      if (!reduction || reduction.getNumReductionLoops() == 0 ||
          !llvm::is_sorted(reduction.getIteratorTypesArray()))
        continue;
      RowGrouper grouper(reduction);
      for (Operation *op : ops)
        if (!grouper.tryAdd(op))
          break;
      if (llvm::is_contained(grouper.group.ops, candidate))
        return grouper.group;
    }
    return {{ops.front()}, 0};
  }

  /// Copies views and constants into the kernel; the rest become arguments.
  static void import(Value value, OpBuilder &b, IRMapping &mapping,
                     Values &arguments) {
    if (mapping.contains(value))
      return;
    Operation *op = value.getDefiningOp();
    if (isa_and_nonnull<ViewOp, memref::SubViewOp, arith::ConstantOp>(op)) {
      for (Value operand : op->getOperands())
        import(operand, b, mapping, arguments);
      b.clone(*op, mapping);
      return;
    }
    arguments.push_back(value);
    mapping.map(value,
                b.getBlock()->addArgument(value.getType(), value.getLoc()));
  }

  static Index countFlops(ImplicitLocOpBuilder &b, const Group &group) {
    Index flops = 0;
    for (Operation *op : group.ops)
      if (auto contract = dyn_cast<ContractOp>(op))
        flops = flops + product(toIndices(b, contract.getSizes())) *
                            (2 * contract.getNumSums());
    return flops;
  }

  void outline(const Group &group) {
    ImplicitLocOpBuilder b(group.ops.back()->getLoc(), host);
    auto kernel = func::FuncOp::create(b, "kernel", b.getFunctionType({}, {}));
    kernel.setPrivate();
    kernel->setAttr(kernelAttrName, b.getUnitAttr());
    if (group.ops.size() > 1)
      kernel->setAttr(rowRankAttrName, b.getI64IntegerAttr(group.rowRank));
    b.setInsertionPointToStart(kernel.addEntryBlock());

    IRMapping mapping;
    Values arguments;
    for (Operation *op : group.ops) {
      SetVector<Value> used(op->operand_begin(), op->operand_end());
      getUsedValuesDefinedAbove(op->getRegions(), used);
      for (Value value : used)
        import(value, b, mapping, arguments);
    }
    for (Operation *op : group.ops)
      b.clone(*op, mapping);
    func::ReturnOp::create(b);
    kernel.setType(b.getFunctionType(kernel.front().getArgumentTypes(), {}));
    kernel.walk([&](MemoryEffectOpInterface op) {
      for (Value operand : op->getOperands())
        if (isa<MemRefType>(operand.getType()) &&
            op.getEffectOnValue<MemoryEffects::Write>(operand))
          kernel.setArgAttr(
              cast<BlockArgument>(getBuffer(operand)).getArgNumber(),
              writtenAttrName, b.getUnitAttr());
    });

    b.setInsertionPointAfter(group.ops.back());
    DispatchOp::create(b, deduplicate(kernel).getSymName(), arguments,
                       countFlops(b, group).get(b));
    for (Operation *op : group.ops)
      op->erase();
  }

  func::FuncOp deduplicate(func::FuncOp kernel) {
    llvm::hash_code hash = hash_value(kernel.getFunctionType());
    kernel.getBody().walk([&](Operation *op) {
      hash = llvm::hash_combine(hash,
                                OperationEquivalence::computeHash(
                                    op, OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::IgnoreLocations));
    });
    SmallVector<func::FuncOp> &similar = kernels[hash];
    for (func::FuncOp other : similar)
      if (other->getAttr(rowRankAttrName) == kernel->getAttr(rowRankAttrName) &&
          OperationEquivalence::isRegionEquivalentTo(
              &other.getBody(), &kernel.getBody(),
              OperationEquivalence::IgnoreLocations)) {
        kernel.erase();
        return other;
      }
    Operation *main = kernel.front().getTerminator()->getPrevNode();
    kernel.setSymName(
        (main->getName().stripDialect() + "_" + Twine(numKernels++)).str());
    similar.push_back(kernel);
    return kernel;
  }

  func::FuncOp host;
  bool groupRows;
  DenseMap<llvm::hash_code, SmallVector<func::FuncOp>> kernels;
  unsigned numKernels = 0;
};

struct OutlinePass : impl::OutlinePassBase<OutlinePass> {
  using Base::Base;

  void runOnOperation() override {
    if (auto host = getOperation().lookupSymbol<func::FuncOp>(runFunctionName))
      Outliner(host, groupRows).outlineAll(host.front());
  }
};
} // namespace

} // namespace mlir::nn::kernel
