// The passes that take outlined kernels and their host program to LLVM.

#ifndef NN_CODEGEN_CPU_PASSES_H
#define NN_CODEGEN_CPU_PASSES_H

#include "nn/Codegen/Host/Passes.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::nn::kernel {

#define GEN_PASS_DECL
#include "nn/Codegen/CPU/Passes.h.inc"
#define GEN_PASS_REGISTRATION
#include "nn/Codegen/CPU/Passes.h.inc"

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_CPU_PASSES_H
