// The passes that make the host program: buffers, the arena, the entry points.

#ifndef NN_CODEGEN_HOST_PASSES_H
#define NN_CODEGEN_HOST_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::nn::kernel {

#define GEN_PASS_DECL
#include "nn/Codegen/Host/Passes.h.inc"
#define GEN_PASS_REGISTRATION
#include "nn/Codegen/Host/Passes.h.inc"

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_HOST_PASSES_H
