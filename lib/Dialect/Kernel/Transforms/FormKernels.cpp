// Decides which ops run together, and wraps each such group in an nnk.kernel.
//
// A softmax, for one, is a maximum, an exponential, a sum and a division over
// the same rows. They become one kernel of rows, though no pattern names them.

#include "nn/Dialect/Kernel/IR/PassDialects.h"
#include "nn/Dialect/Kernel/IR/Rows.h"
#include "nn/Dialect/Kernel/Transforms/Passes.h"
#include "nn/Support/Kit.h"

#include "mlir/Transforms/RegionUtils.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_FORMKERNELSPASS
#include "nn/Dialect/Kernel/Transforms/Passes.h.inc"

/// Whether `op` writes elements one at a time and does nothing else.
static bool isSerialKernel(Operation *op) {
  if (!isa<scf::ExecuteRegionOp, scf::ForOp, memref::StoreOp>(op) ||
      !op->use_empty())
    return false;
  bool stores = false;
  WalkResult walk = op->walk([&](Operation *inner) {
    stores |= isa<memref::StoreOp>(inner);
    bool carriesBuffer =
        llvm::any_of(inner->getResultTypes(), llvm::IsaPred<BufferType>);
    return isCompute(inner) ||
                   isa<KernelOp, DispatchOp, ReserveOp, cf::AssertOp>(inner) ||
                   carriesBuffer
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return stores && !walk.wasInterrupted();
}

/// The tensor that `tensor` restates, through any number of ops.
static Value getOriginal(Value tensor) {
  while (Operation *op = tensor.getDefiningOp()) {
    Value source = getRestatedTensor(op);
    if (!source)
      break;
    tensor = source;
  }
  return tensor;
}

namespace {
/// Grows a group from a reduction along rows, for as long as each row of every
/// op depends on that row alone.
class RowGroup {
public:
  explicit RowGroup(linalg::GenericOp reduction)
      : reduction(reduction), rank(reduction.getNumParallelLoops()) {}

  /// The members, in order. Ops between them need none of their results.
  SmallVector<Operation *> grow() {
    // Bounds the code of one kernel, and the distance that is searched.
    constexpr int maxGenerics = 8, maxSkipped = 256;
    int generics = 1, skipped = 0;
    add(reduction);
    size_t complete = 1;
    for (Operation *op = reduction->getNextNode(); op && generics < maxGenerics;
         op = op->getNextNode()) {
      if (auto generic = dyn_cast<linalg::GenericOp>(op);
          generic && admits(generic)) {
        add(generic);
        ++generics;
        complete = members.size();
      } else if (getRestatedTensor(op) && readsMember(op)) {
        members.insert(op);
      } else if (isCompute(op) ||
                 isa<LoopLikeOpInterface, scf::ExecuteRegionOp, scf::IfOp,
                     KernelOp>(op) ||
                 !isMemoryEffectFree(op) || readsMember(op) ||
                 ++skipped > maxSkipped) {
        break;
      }
    }
    return llvm::to_vector(members.getArrayRef().take_front(complete));
  }

private:
  bool isMember(Value value) const {
    return members.contains(value.getDefiningOp());
  }

  bool capturesMember(Operation *op) const {
    SetVector<Value> captured;
    getUsedValuesDefinedAbove(op->getRegions(), captured);
    return llvm::any_of(captured, [&](Value value) { return isMember(value); });
  }

  bool readsMember(Operation *op) const {
    return capturesMember(op) ||
           llvm::any_of(op->getOperands(),
                        [&](Value value) { return isMember(value); });
  }

  bool admits(linalg::GenericOp op) {
    if (!op.hasPureTensorSemantics() || !hasRows(op, rank) ||
        !haveSameRows(op, reduction, rank) || capturesMember(op))
      return false;
    // Dynamic rows are known to agree only through a tensor that both index.
    SmallVector<int64_t> own = op.getStaticLoopRanges(),
                         all = reduction.getStaticLoopRanges();
    bool agrees = ShapedType::isStaticShape(ArrayRef(own).take_front(rank)) &&
                  ShapedType::isStaticShape(ArrayRef(all).take_front(rank));
    for (OpOperand &use : op->getOpOperands()) {
      bool isAligned = op.isDpsInput(&use) && isAlignedWithRows(use, rank);
      if (!isAligned && isMember(use.get()))
        return false;
      agrees |= isAligned && aligned.contains(getOriginal(use.get()));
    }
    // An op works on one value per row, or on whole rows. With a single row,
    // a parallel op would give up all its parallelism.
    ArrayRef<int64_t> inner = ArrayRef(own).drop_front(rank);
    return agrees &&
           (llvm::all_of(inner, [](int64_t size) { return size == 1; }) ||
            (inner == ArrayRef(all).drop_front(rank) &&
             (rank > 0 || op.getNumReductionLoops() != 0)));
  }

  void add(linalg::GenericOp op) {
    members.insert(op);
    aligned.insert_range(op->getResults());
    for (OpOperand *use : op.getDpsInputOperands())
      if (isAlignedWithRows(*use, rank))
        aligned.insert(getOriginal(use->get()));
  }

  linalg::GenericOp reduction;
  unsigned rank;
  SetVector<Operation *> members;
  /// The tensors whose leading axes are the rows.
  DenseSet<Value> aligned;
};
} // namespace

/// Moves `ops` into a kernel, which stands where the last of them did.
static KernelOp wrap(ArrayRef<Operation *> ops, IntegerAttr rowRank = {}) {
  Kit b(ops.back()->getLoc(), ops.back());
  Extent flops = 0;
  Values results;
  for (Operation *op : ops) {
    if (auto contract = dyn_cast<ContractOp>(op))
      flops = flops + product(b.extents(contract.getSizes())) *
                          (2 * contract.getNumSums());
    if (auto attend = dyn_cast<AttendOp>(op);
        attend && attend.hasPureTensorSemantics()) {
      Shape query = b.getShape(attend.getQuery());
      query.back() = 2 * (query.back() + b.getShape(attend.getValue()).back());
      flops = flops + product(query) * b.extent(attend.getKeys());
    }
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !llvm::is_contained(ops, user);
          }))
        results.push_back(result);
  }
  auto kernel = KernelOp::create(b, ValueRange(results).getTypes(),
                                 flops.get(b), rowRank, TilingAttr());
  Block *body = b.createBlock(&kernel.getRegion());
  for (Operation *op : ops)
    op->moveBefore(body, body->end());
  // The kernel keeps serial code together from here on.
  if (auto serial = dyn_cast<scf::ExecuteRegionOp>(ops.front());
      serial && serial.getRegion().hasOneBlock()) {
    Block &code = serial.getRegion().front();
    code.back().erase();
    body->getOperations().splice(body->end(), code.getOperations());
    serial.erase();
  }
  for (auto [inner, outer] : llvm::zip_equal(results, kernel.getResults()))
    inner.replaceUsesWithIf(outer, [&](OpOperand &use) {
      return use.getOwner()->getBlock() != body;
    });
  YieldOp::create(b, results);
  return kernel;
}

namespace {
struct FormKernelsPass : impl::FormKernelsPassBase<FormKernelsPass> {
  using Base::Base;

  void formKernels(Block &block) {
    for (Operation *op = block.empty() ? nullptr : &block.front(); op;
         op = op->getNextNode()) {
      auto generic = dyn_cast<linalg::GenericOp>(op);
      if (groupRows && generic && generic.hasPureTensorSemantics() &&
          generic.getNumReductionLoops() != 0 &&
          hasRows(generic, generic.getNumParallelLoops()))
        op = wrap(RowGroup(generic).grow(),
                  Builder(op).getI64IntegerAttr(generic.getNumParallelLoops()));
      else if (isCompute(op) || isSerialKernel(op))
        op = wrap(op);
      else if (!isa<KernelOp, FuncOp>(op))
        for (Region &region : op->getRegions())
          for (Block &inner : region)
            formKernels(inner);
    }
  }

  void runOnOperation() override {
    for (Operation &function : getOperation().getOps())
      // Once the host program is lowered, a function may be a kernel itself.
      if (isa<HostOp>(function) || (isa<func::FuncOp>(function) &&
                                    !getOperation()->hasAttr("nn.inputs")))
        for (Block &block : function.getRegion(0))
          formKernels(block);
  }
};
} // namespace

} // namespace mlir::nn::kernel
