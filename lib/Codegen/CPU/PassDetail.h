// The dialects that the generated pass classes depend on.

#ifndef NN_LIB_CODEGEN_CPU_PASSDETAIL_H
#define NN_LIB_CODEGEN_CPU_PASSDETAIL_H

#include "nn/Codegen/CPU/Passes.h"
#include "nn/Dialect/Kernel/IR/PassDialects.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#endif // NN_LIB_CODEGEN_CPU_PASSDETAIL_H
