// The passes that the CPU and GPU code generators share.

#ifndef NN_CODEGEN_COMMON_PASSES_H
#define NN_CODEGEN_COMMON_PASSES_H

#include "nn/Target/Target.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::nn::kernel {

#define GEN_PASS_DECL
#include "nn/Codegen/Common/Passes.h.inc"
#define GEN_PASS_REGISTRATION
#include "nn/Codegen/Common/Passes.h.inc"

/// `lookupTarget`, with its error as a diagnostic on `op`.
FailureOr<Target> lookupTargetFor(Operation *op, StringRef name, StringRef cpu);

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_COMMON_PASSES_H
