// Turns each nnk.parallel into a function over a range of tasks, which the
// kernel calls itself or hands to the runtime's threads.

#include "RuntimeCalls.h"

#include "nn/Codegen/Common/Index.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_SPLITTASKSPASS
#include "nn/Codegen/CPU/Passes.h.inc"

// Below this, waking a thread and moving data to it costs what it would save.
constexpr int64_t minSharedCycles = 40000;

/// Keeps a kernel out of its callers, so that it is compiled once.
static void markAsKernel(func::FuncOp function, unsigned numArguments) {
  Builder b(function);
  function.setPrivate();
  function.setNoInline(true);
  function->setAttr(
      "llvm.linkage",
      LLVM::LinkageAttr::get(b.getContext(), LLVM::Linkage::Internal));
  for (BlockArgument argument :
       function.getArguments().take_front(numArguments))
    if (isa<BufferType>(argument.getType()))
      function.setArgAttr(argument.getArgNumber(),
                          LLVM::LLVMDialect::getNoAliasAttrName(),
                          b.getUnitAttr());
}

/// Recomputes `value` from the kernel's arguments.
static void recompute(Value value, OpBuilder &b, IRMapping &mapping) {
  if (mapping.contains(value))
    return;
  for (Value operand : value.getDefiningOp()->getOperands())
    recompute(operand, b, mapping);
  b.clone(*value.getDefiningOp(), mapping);
}

/// The region as a function of `arguments`, begin and end.
static func::FuncOp outlineRange(ImplicitLocOpBuilder &b, SymbolTable &symbols,
                                 ParallelOp op, ValueRange arguments,
                                 StringRef name) {
  SmallVector<Type> types(arguments.getTypes());
  types.append(2, b.getIndexType());
  auto range = func::FuncOp::create(b.getLoc(), (name + "_range").str(),
                                    b.getFunctionType(types, {}));
  symbols.insert(range);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(range.addEntryBlock());
  markAsKernel(range, arguments.size());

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
static LLVM::LLVMFuncOp emitEntry(ImplicitLocOpBuilder &b, SymbolTable &symbols,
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

static void split(SymbolTable &symbols, func::FuncOp kernel, ParallelOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  ValueRange arguments = kernel.getArguments().drop_back();
  Value context = kernel.getArguments().back();
  func::FuncOp range =
      outlineRange(b, symbols, op, arguments, kernel.getName());
  auto runHere = [&] {
    Values operands = arguments;
    operands.append({Index(0).get(b), op.getCount()});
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
    ImplicitLocOpBuilder top(b.getLoc(), kernel.getBody());
    Value slot = LLVM::AllocaOp::create(
        top, pointer, captures,
        LLVM::ConstantOp::create(top, b.getI32Type(), 1));
    LLVM::StoreOp::create(b, packed, slot);
    Value entry =
        LLVM::AddressOfOp::create(b, emitEntry(b, symbols, range, captures));
    callRuntime(b, symbols, "nnrt_parallel_for", {},
                {context, entry, slot, op.getCount()});
  };

  Index cycles(b, op.getCycles());
  if (cycles.getStaticOr(minSharedCycles) < minSharedCycles) {
    runHere();
  } else {
    Value threads =
        callRuntime(b, symbols, "nnrt_threads", b.getI32Type(), context);
    threads = arith::IndexCastOp::create(b, b.getIndexType(), threads);
    Value hasThreads =
        isLess(b, 1, min(Index(b, threads), Index(b, op.getCount())));
    Value pays = isLess(b, minSharedCycles - 1, cycles);
    emitIf(b, b.createOrFold<arith::AndIOp>(hasThreads, pays), share, runHere);
  }
  op.erase();
}

namespace {
struct SplitTasksPass : impl::SplitTasksPassBase<SplitTasksPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    Type buffer = BufferType::get(&getContext());
    for (func::FuncOp kernel :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      if (!kernel->hasAttr(kernelAttrName))
        continue;
      kernel.removeArgAttrsAttr();
      markAsKernel(kernel, kernel.getNumArguments());
      (void)kernel.insertArgument(kernel.getNumArguments(), buffer, {},
                                  kernel.getLoc());
      kernel.walk([&](ParallelOp op) { split(symbols, kernel, op); });
    }
    getOperation().walk([&](DispatchOp op) {
      OpBuilder b(op);
      op.getArgumentsMutable().append(
          BaseOp::create(b, op.getLoc(), BaseKind::Context, 0).getResult());
    });
  }
};
} // namespace

} // namespace mlir::nn::kernel
