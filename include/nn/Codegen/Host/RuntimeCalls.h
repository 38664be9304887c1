// Calling the runtime from code that is not yet all in the LLVM dialect.

#ifndef NN_CODEGEN_HOST_RUNTIMECALLS_H
#define NN_CODEGEN_HOST_RUNTIMECALLS_H

#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Support/Kit.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::nn::kernel {

/// A buffer as a pointer and an index as an i64; anything else as it is.
inline Type getLLVMType(Type type) {
  if (isa<BufferType>(type))
    return LLVM::LLVMPointerType::get(type.getContext());
  return type.isIndex() ? IntegerType::get(type.getContext(), 64) : type;
}

/// Crosses between a type and its `getLLVMType`.
inline Value emitCast(Kit &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

/// Declares the function `name` if needed, and calls it. `result` may be null.
inline Value callRuntime(Kit &b, SymbolTable &symbols, StringRef name,
                         Type result, ValueRange arguments) {
  SmallVector<Value> operands;
  for (Value argument : arguments)
    operands.push_back(emitCast(b, argument, getLLVMType(argument.getType())));
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder detached(b.getContext());
    callee = LLVM::LLVMFuncOp::create(
        detached, b.getUnknownLoc(), name,
        LLVM::LLVMFunctionType::get(
            result ? result : LLVM::LLVMVoidType::get(b.getContext()),
            llvm::to_vector(ValueRange(operands).getTypes())));
    symbols.insert(callee);
  }
  return LLVM::CallOp::create(b, callee, operands).getResult();
}

/// Keeps a kernel's code out of its callers, so that it is compiled once, and
/// tells LLVM that its buffers do not overlap.
inline void markAsKernel(func::FuncOp function) {
  Builder b(function);
  function.setPrivate();
  function.setNoInline(true);
  function->setAttr(
      "llvm.linkage",
      LLVM::LinkageAttr::get(b.getContext(), LLVM::Linkage::Internal));
  for (BlockArgument argument : function.getArguments())
    if (isa<BufferType>(argument.getType()))
      function.setArgAttr(argument.getArgNumber(),
                          LLVM::LLVMDialect::getNoAliasAttrName(),
                          b.getUnitAttr());
}

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_HOST_RUNTIMECALLS_H
