// The passes that release 0.1 declared here, which three layers now hold.

#ifndef NN_CODEGEN_COMMON_PASSES_H
#define NN_CODEGEN_COMMON_PASSES_H

#include "nn/Codegen/Host/Passes.h"
#include "nn/Conversion/NNToKernel/Passes.h"
#include "nn/Dialect/Kernel/Transforms/Passes.h"

namespace mlir::nn::kernel {

inline void registerKernelPasses() {
  registerKernelTransformPasses();
  registerNNToKernelPasses();
  registerHostPasses();
}

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_COMMON_PASSES_H
