// The passes that set the target, and make and tile kernels on tensors.

#ifndef NN_DIALECT_KERNEL_TRANSFORMS_PASSES_H
#define NN_DIALECT_KERNEL_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::nn::kernel {

#define GEN_PASS_DECL
#include "nn/Dialect/Kernel/Transforms/Passes.h.inc"
#define GEN_PASS_REGISTRATION
#include "nn/Dialect/Kernel/Transforms/Passes.h.inc"

} // namespace mlir::nn::kernel

#endif // NN_DIALECT_KERNEL_TRANSFORMS_PASSES_H
