// The verifiers of kernels, and the syntax of their functions.

#include "nn/Dialect/Kernel/IR/Access.h"
#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Dialect/Kernel/IR/Rows.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/FunctionImplementation.h"

namespace mlir::nn::kernel {

/// Checks the ops that compute, among those at the top of a kernel's `body`.
static LogicalResult verifyComputeOps(Operation *kernel, Block &body,
                                      std::optional<uint64_t> rowRank) {
  auto ops = llvm::make_filter_range(llvm::make_pointer_range(body), isCompute);
  if (!rowRank) {
    if (llvm::hasNItemsOrMore(ops, 2))
      return kernel->emitOpError(
          "holds several ops, but no rows for them to share");
    return success();
  }
  for (Operation *op : ops) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    if (!generic || !hasRows(generic, *rowRank) ||
        !haveSameRows(generic, cast<linalg::GenericOp>(*ops.begin()), *rowRank))
      return kernel->emitOpError("holds an op that does not share its ")
             << *rowRank << " row loops";
    for (Value result : op->getResults())
      if (!staysInRows(result, kernel, *rowRank))
        return kernel->emitOpError(
            "holds an op whose result is read across rows");
  }
  return success();
}

LogicalResult requireNoKernels(Operation *module) {
  WalkResult walk = module->walk<WalkOrder::PreOrder>([](Operation *op) {
    return isa<KernelOp, FuncOp, HostOp>(op) ? WalkResult::interrupt()
                                             : WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return emitError(module->getLoc(),
                     "this pass must come before --nnk-form-kernels");
  return success();
}

Operation *KernelOp::getRoot() {
  for (Operation &op : llvm::reverse(*getBody()))
    if (isCompute(&op))
      return &op;
  return nullptr;
}

LogicalResult KernelOp::verifyRegions() {
  if ((*this)->getParentOfType<KernelOp>() ||
      (*this)->getParentOfType<FuncOp>())
    return emitOpError("cannot be within another kernel");
  if (getBody()->getTerminator()->getOperandTypes() != getResultTypes())
    return emitOpError("must yield its results");
  if (getTiling() && getRowRank())
    return emitOpError("goes row by row, and takes no tiling");
  return verifyComputeOps(*this, *getBody(), getRowRank());
}

ParseResult FuncOp::parse(OpAsmParser &parser, OperationState &result) {
  auto buildType = [](Builder &b, ArrayRef<Type> arguments,
                      ArrayRef<Type> results,
                      function_interface_impl::VariadicFlag, std::string &) {
    return b.getFunctionType(arguments, results);
  };
  return function_interface_impl::parseFunctionOp(
      parser, result, /*allowVariadic=*/false,
      getFunctionTypeAttrName(result.name), buildType,
      getArgAttrsAttrName(result.name), getResAttrsAttrName(result.name));
}

void FuncOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(
      printer, *this, /*isVariadic=*/false, getFunctionTypeAttrName(),
      getArgAttrsAttrName(), getResAttrsAttrName());
}

LogicalResult FuncOp::verifyRegions() {
  if (getNumResults() != 0 || !llvm::all_of(getArgumentTypes(), [](Type type) {
        return isa<BufferType>(type) || type.isIntOrIndexOrFloat();
      }))
    return emitOpError("must take buffers and scalars, and return nothing");
  for (BlockArgument buffer : findWrittenArguments(*this))
    if (!isWritten(buffer))
      return emitOpError("writes argument ")
             << buffer.getArgNumber() << ", which lacks 'nnk.written'";
  return verifyComputeOps(*this, front(), getRowRank());
}

LogicalResult ParallelOp::verify() {
  Block &body = getRegion().front();
  if (body.getNumArguments() != 2 ||
      !llvm::all_of(body.getArgumentTypes(), llvm::IsaPred<IndexType>) ||
      body.back().getNumOperands() != 0)
    return emitOpError(
        "needs a region that takes two indices and yields nothing");
  // Its region becomes a function of the kernel's arguments.
  Operation *parent = (*this)->getParentOp();
  while (parent && !isa<FuncOp, KernelOp, ParallelOp>(parent) &&
         !isa<LoopLikeOpInterface>(parent))
    parent = parent->getParentOp();
  if (!isa_and_present<FuncOp, KernelOp>(parent))
    return emitOpError(
        "must be in a kernel, outside its loops and other parallel regions");
  return success();
}

void emitParallel(Kit &b, Extent count, Extent cycles,
                  function_ref<void(Extent, Extent)> body) {
  Operation *parent = b.getInsertionBlock()->getParentOp();
  if (isa<ParallelOp>(parent) || parent->getParentOfType<ParallelOp>())
    return body(0, count);
  Values operands = b.materialize({count, cycles});
  auto op = ParallelOp::create(b, operands[0], operands[1]);
  OpBuilder::InsertionGuard guard(b);
  Block *block =
      b.createBlock(&op.getRegion(), {}, {b.getIndexType(), b.getIndexType()},
                    {b.getLoc(), b.getLoc()});
  body(b.extent(block->getArgument(0)), b.extent(block->getArgument(1)));
  YieldOp::create(b);
}

LogicalResult ScratchOp::verify() {
  // Anywhere else the stack would grow with each iteration.
  if (!isa<ParallelOp, FunctionOpInterface>((*this)->getParentOp()))
    return emitOpError(
        "must be at the top of a function or of a parallel region");
  constexpr double mostBytes = 256 << 10;
  double bytes = 0;
  for (ScratchOp op : (*this)->getBlock()->getOps<ScratchOp>())
    bytes += op.getBytes();
  if (bytes > mostBytes)
    return emitOpError(
        "takes a task's stack beyond 256 KB; choose smaller tiles");
  return success();
}

ScratchOp ScratchOp::createAtTop(OpBuilder &b, Location loc, int64_t bytes) {
  Operation *owner = b.getInsertionBlock()->getParentOp();
  while (!isa<ParallelOp, FunctionOpInterface>(owner))
    owner = owner->getParentOp();
  OpBuilder top(owner->getRegion(0));
  return create(top, loc, static_cast<uint64_t>(bytes));
}

LogicalResult BarrierOp::verify() {
  for (Operation *parent = *this; (parent = parent->getParentOp());)
    if (parent->getName().getDialectNamespace() == "gpu")
      return success();
  return emitOpError("must be in a launch or a shader");
}

} // namespace mlir::nn::kernel
