// The functions whose SPIR-V forms are undefined, or far off, for ordinary
// arguments.

#ifndef NN_LIB_CODEGEN_GPU_EXACTMATH_H
#define NN_LIB_CODEGEN_GPU_EXACTMATH_H

#include "mlir/IR/Operation.h"

namespace mlir::nn::kernel {

/// If `op` is a sine, cosine, tangent, power, remainder or product with 0 of
/// f32, replaces it by code that gives what libm does.
void makeExact(Operation *op);

/// Gives an exponential, a logarithm or a hyperbolic tangent of f32 its values
/// at the ends of its range and for NaN, which no device promises.
void guardLimits(Operation *op);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_GPU_EXACTMATH_H
