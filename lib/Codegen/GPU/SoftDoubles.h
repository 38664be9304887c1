// float64 for WebGPU, which has none. Even a model of floats needs some, such
// as for the length of a range or the mean of integers.

#ifndef NN_LIB_CODEGEN_GPU_SOFTDOUBLES_H
#define NN_LIB_CODEGEN_GPU_SOFTDOUBLES_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::nn::kernel {

/// Makes each f64 of `shader` the i64 of its bits. Results are rounded as IEEE
/// 754 has it. Fails on a transcendental function.
LogicalResult emulateDoubles(gpu::GPUFuncOp shader);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_GPU_SOFTDOUBLES_H
