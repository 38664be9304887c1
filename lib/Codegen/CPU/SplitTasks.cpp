// Turns each nnk.parallel into a function over a range of tasks, which the
// kernel calls itself or hands to the runtime's threads.
//
//   nnk.parallel %n cycles %c { body }
//     ->  with threads and a large %c:  nnrt_parallel_for(@k_range_entry, %n)
//         otherwise:                    @k_range(arguments, 0, %n)
//
// The range function recomputes what it needs from the kernel's arguments. LLVM
// then sees its constants, and that its buffers do not overlap.

#include "Kernels.h"
#include "PassDetail.h"

#include "nn/Codegen/Host/RuntimeCalls.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_SPLITTASKSPASS
#include "nn/Codegen/CPU/Passes.h.inc"

/// Whether `value` follows from the kernel's arguments without any effect.
static bool isRecomputable(Value value, DenseSet<Value> &checked) {
  if (!checked.insert(value).second)
    return true;
  Operation *op = value.getDefiningOp();
  if (!op)
    return value.getParentBlock()->isEntryBlock() &&
           isa<FuncOp>(value.getParentBlock()->getParentOp());
  return isMemoryEffectFree(op) && op->getNumRegions() == 0 &&
         !isa<BaseOp>(op) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return isRecomputable(operand, checked);
         });
}

static void recompute(Value value, OpBuilder &b, IRMapping &mapping) {
  if (mapping.contains(value))
    return;
  for (Value operand : value.getDefiningOp()->getOperands())
    recompute(operand, b, mapping);
  b.clone(*value.getDefiningOp(), mapping);
}

/// The region as a function of `arguments`, begin and end.
static func::FuncOp outlineRange(Kit &b, SymbolTable &symbols, ParallelOp op,
                                 ValueRange arguments, StringRef name) {
  SmallVector<Type> types(arguments.getTypes());
  types.append(2, b.getIndexType());
  auto range = func::FuncOp::create(b.getLoc(), (name + "_range").str(),
                                    b.getFunctionType(types, {}));
  symbols.insert(range);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(range.addEntryBlock());
  markAsKernel(range);

  IRMapping mapping;
  mapping.map(arguments, range.getArguments());
  mapping.map(op.getRegion().getArguments(), range.getArguments().take_back(2));
  SetVector<Value> used;
  getUsedValuesDefinedAbove(op.getRegion(), used);
  for (Value value : used)
    recompute(value, b, mapping);
  for (Operation &inner : op.getBody()->without_terminator())
    b.clone(inner, mapping);
  func::ReturnOp::create(b);
  return range;
}

/// The function that the runtime calls: it unpacks a struct of arguments.
static LLVM::LLVMFuncOp emitEntry(Kit &b, SymbolTable &symbols,
                                  func::FuncOp range, Type captures) {
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  OpBuilder detached(b.getContext());
  auto entry = LLVM::LLVMFuncOp::create(
      detached, b.getLoc(), (range.getName() + "_entry").str(),
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                  {pointer, b.getI64Type(), b.getI64Type()}),
      LLVM::Linkage::Internal);
  symbols.insert(entry);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(entry.addEntryBlock(b));
  Value packed = LLVM::LoadOp::create(b, captures, entry.getArgument(0));
  Values arguments;
  for (unsigned i = 0; i + 2 < range.getNumArguments(); ++i)
    arguments.push_back(LLVM::ExtractValueOp::create(b, packed, i));
  llvm::append_range(arguments, entry.getArguments().drop_front());
  for (auto [argument, type] :
       llvm::zip_equal(arguments, range.getArgumentTypes()))
    argument = emitCast(b, argument, type);
  func::CallOp::create(b, range, arguments);
  LLVM::ReturnOp::create(b, ValueRange());
  return entry;
}

static LogicalResult split(SymbolTable &symbols, FuncOp kernel, ParallelOp op) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(op.getRegion(), used);
  DenseSet<Value> checked;
  if (!llvm::all_of(
          used, [&](Value value) { return isRecomputable(value, checked); }))
    return op.emitOpError(
        "may use only what follows from the kernel's arguments");
  Kit b(op.getLoc(), op);
  ValueRange arguments = kernel.getArguments();
  Value context;
  func::FuncOp range =
      outlineRange(b, symbols, op, arguments, kernel.getName());
  auto runHere = [&] {
    Values operands = arguments;
    operands.append({b.materialize(0), op.getCount()});
    func::CallOp::create(b, range, operands);
  };
  auto share = [&] {
    Type pointer = b.getType<LLVM::LLVMPointerType>();
    Type captures = LLVM::LLVMStructType::getLiteral(
        b.getContext(), llvm::map_to_vector(arguments.getTypes(), getLLVMType));
    Value packed = LLVM::PoisonOp::create(b, captures);
    for (auto [i, argument] : llvm::enumerate(arguments))
      packed = LLVM::InsertValueOp::create(
          b, packed, emitCast(b, argument, getLLVMType(argument.getType())), i);
    Kit top(b.getLoc(), kernel.getBody());
    Value slot = LLVM::AllocaOp::create(
        top, pointer, captures,
        LLVM::ConstantOp::create(top, b.getI32Type(), 1));
    LLVM::StoreOp::create(b, packed, slot);
    Value entry =
        LLVM::AddressOfOp::create(b, emitEntry(b, symbols, range, captures));
    auto call = [&](StringRef name) {
      callRuntime(b, symbols, name, {}, {context, entry, slot, op.getCount()});
    };
    b.emitIf(
        b.isLess(b.extent(op.getCycles()), minBalancedCycles),
        [&] { call("nnrt_parallel_for"); }, [&] { call("nnrt_balanced_for"); });
  };

  Extent cycles = b.extent(op.getCycles());
  if (cycles.getStaticOr(minSharedCycles) < minSharedCycles) {
    runHere();
  } else {
    context = BaseOp::create(b, BaseKind::Context, 0);
    Value threads =
        callRuntime(b, symbols, "nnrt_threads", b.getI32Type(), context);
    threads = arith::IndexCastOp::create(b, b.getIndexType(), threads);
    Value hasThreads =
        b.isLess(1, min(b.extent(threads), b.extent(op.getCount())));
    Value pays = b.isLess(minSharedCycles - 1, cycles);
    b.emitIf(b.createOrFold<arith::AndIOp>(hasThreads, pays), share, runHere);
  }
  op.erase();
  return success();
}

namespace {
struct SplitTasksPass : impl::SplitTasksPassBase<SplitTasksPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (FuncOp kernel : llvm::to_vector(getOperation().getOps<FuncOp>()))
      if (kernel
              .walk([&](ParallelOp op) {
                return WalkResult(split(symbols, kernel, op));
              })
              .wasInterrupted())
        return signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
