// Shorthands for the arithmetic that shaders do on the bits of numbers.

#ifndef NN_LIB_CODEGEN_GPU_INTEGERBITS_H
#define NN_LIB_CODEGEN_GPU_INTEGERBITS_H

#include "nn/Support/Kit.h"

namespace mlir::nn::kernel {

template <typename T>
Scalar operator<<(Scalar x, T bits) {
  return x.apply<arith::ShLIOp>(x.like(bits));
}
/// Shifts zeros in.
template <typename T>
Scalar operator>>(Scalar x, T bits) {
  return x.apply<arith::ShRUIOp>(x.like(bits));
}
inline Scalar negateIf(Scalar condition, Scalar x) {
  return condition.select(x.like(0) - x, x);
}

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_GPU_INTEGERBITS_H
