// Calling the runtime from code that is not yet all in the LLVM dialect.

#ifndef NN_LIB_CODEGEN_CPU_RUNTIMECALLS_H
#define NN_LIB_CODEGEN_CPU_RUNTIMECALLS_H

#include "PassDetail.h"

namespace mlir::nn::kernel {

/// A buffer as a pointer and an index as an i64; anything else as it is.
inline Type getLLVMType(Type type) {
  if (isa<BufferType>(type))
    return LLVM::LLVMPointerType::get(type.getContext());
  return type.isIndex() ? IntegerType::get(type.getContext(), 64) : type;
}

/// Crosses between a type and its `getLLVMType`.
inline Value emitCast(ImplicitLocOpBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

/// Declares the function `name` if needed, and calls it. `result` may be null.
inline Value callRuntime(ImplicitLocOpBuilder &b, SymbolTable &symbols,
                         StringRef name, Type result, ValueRange arguments) {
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

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_RUNTIMECALLS_H
