// The lowering of products to the contraction engine.

#ifndef NN_CONVERSION_NNTOKERNEL_PASSES_H
#define NN_CONVERSION_NNTOKERNEL_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::nn::kernel {

#define GEN_PASS_DECL
#include "nn/Conversion/NNToKernel/Passes.h.inc"
#define GEN_PASS_REGISTRATION
#include "nn/Conversion/NNToKernel/Passes.h.inc"

} // namespace mlir::nn::kernel

#endif // NN_CONVERSION_NNTOKERNEL_PASSES_H
