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

/// Whether `op` takes its operands as signed, if their high bits matter at all.
inline std::optional<bool> readsSigned(Operation *op) {
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return comparison.getPredicate() <= arith::CmpIPredicate::sge;
  if (isa<arith::DivSIOp, arith::ExtSIOp, arith::IndexCastOp, arith::MaxSIOp,
          arith::MinSIOp, arith::RemSIOp, arith::ShRSIOp, arith::SIToFPOp,
          math::AbsIOp>(op))
    return true;
  if (isa<arith::DivUIOp, arith::ExtUIOp, arith::IndexCastUIOp, arith::MaxUIOp,
          arith::MinUIOp, arith::RemUIOp, arith::ShLIOp, arith::ShRUIOp,
          arith::UIToFPOp>(op))
    return false;
  return std::nullopt;
}

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_GPU_INTEGERBITS_H
