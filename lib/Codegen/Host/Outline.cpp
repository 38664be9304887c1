// Turns each kernel into a function and a dispatch, keeping one of each body.
//
// Buffers and dynamic extents become arguments, while views and constants are
// copied in. Equal layers then have equal bodies, whatever their weights are.

#include "PassDetail.h"

#include "nn/Dialect/Kernel/IR/Access.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_OUTLINEPASS
#include "nn/Codegen/Host/Passes.h.inc"

/// Copies views and constants into the function that `b` is in, and with
/// `recomputes` arithmetic too. The rest become `arguments`.
static void import(Value value, bool recomputes, OpBuilder &b,
                   IRMapping &mapping, Values &arguments) {
  if (mapping.contains(value))
    return;
  Operation *op = value.getDefiningOp();
  if (op && (isView(op) || isa<arith::ConstantOp>(op) ||
             (recomputes && isShapeArithmetic(op) && !isa<InputDimOp>(op)))) {
    for (Value operand : op->getOperands())
      import(operand, recomputes, b, mapping, arguments);
    b.clone(*op, mapping);
    return;
  }
  arguments.push_back(value);
  mapping.map(value,
              b.getBlock()->addArgument(value.getType(), value.getLoc()));
}

/// A table that is computed from a few extents is a scalar for each entry, and
/// a GPU has room for the extents of the views and about 12 more.
static bool hasManyScalars(ArrayRef<Value> used) {
  return llvm::count_if(used, [](Value value) {
           return value.getType().isIntOrIndexOrFloat() &&
                  !value.getDefiningOp<arith::ConstantOp>();
         }) > 12;
}

namespace {
class Outliner {
public:
  explicit Outliner(HostOp host) : host(host), symbols(host->getParentOp()) {}

  void outline(KernelOp op) {
    Kit b(op.getLoc(), host);
    Operation *last = op.getBody()->back().getPrevNode();
    auto kernel =
        FuncOp::create(b, (last ? last : op)->getName().stripDialect(),
                       b.getFunctionType({}, {}), op.getRowRankAttr(),
                       ArrayAttr(), ArrayAttr());
    b.setInsertionPointToStart(kernel.addEntryBlock());
    IRMapping mapping;
    Values arguments;
    SetVector<Value> used;
    getUsedValuesDefinedAbove(op.getRegion(), used);
    bool recomputes = hasManyScalars(used.getArrayRef());
    for (Value value : used)
      import(value, recomputes, b, mapping, arguments);
    for (Operation &inner : op.getBody()->without_terminator())
      b.clone(inner, mapping);
    ReturnOp::create(b);
    kernel.setType(b.getFunctionType(kernel.front().getArgumentTypes(), {}));
    for (BlockArgument buffer : findWrittenArguments(kernel))
      kernel.setArgAttr(buffer.getArgNumber(), FuncOp::kWrittenAttr,
                        b.getUnitAttr());

    b.setInsertionPoint(op);
    DispatchOp::create(b, deduplicate(kernel).getSymName(), arguments,
                       op.getFlops());
    op.erase();
  }

private:
  /// An earlier function with the same body, or else `kernel`, numbered.
  FuncOp deduplicate(FuncOp kernel) {
    llvm::hash_code hash = hash_value(kernel.getFunctionType());
    kernel.getBody().walk([&](Operation *op) {
      hash = llvm::hash_combine(hash,
                                OperationEquivalence::computeHash(
                                    op, OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::IgnoreLocations));
    });
    SmallVector<FuncOp> &similar = kernels[hash];
    for (FuncOp other : similar)
      if (other.getRowRank() == kernel.getRowRank() &&
          OperationEquivalence::isRegionEquivalentTo(
              &other.getBody(), &kernel.getBody(),
              OperationEquivalence::IgnoreLocations)) {
        kernel.erase();
        return other;
      }
    kernel.setSymName((kernel.getSymName() + "_" + Twine(numKernels++)).str());
    symbols.insert(kernel);
    similar.push_back(kernel);
    return kernel;
  }

  HostOp host;
  SymbolTable symbols;
  DenseMap<llvm::hash_code, SmallVector<FuncOp>> kernels;
  unsigned numKernels = 0;
};

struct OutlinePass : impl::OutlinePassBase<OutlinePass> {
  void runOnOperation() override {
    HostOp host = HostOp::require(getOperation(), HostKind::Run);
    if (!host)
      return signalPassFailure();
    Outliner outliner(host);
    WalkResult walk =
        host.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
          if (isCompute(op))
            return op->emitOpError(
                "is in no kernel; --nnk-form-kernels puts it in one");
          auto kernel = dyn_cast<KernelOp>(op);
          if (!kernel)
            return WalkResult::advance();
          if (kernel.getNumResults() != 0 || kernel.getTiling() ||
              !hasKnownLayouts(kernel))
            return kernel.emitOpError(
                "must be on views of buffers to be outlined");
          outliner.outline(kernel);
          return WalkResult::skip();
        });
    if (walk.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
