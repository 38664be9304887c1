// What the passes on the host program share.

#ifndef NN_LIB_CODEGEN_HOST_PASSDETAIL_H
#define NN_LIB_CODEGEN_HOST_PASSDETAIL_H

#include "nn/Codegen/Host/Passes.h"
#include "nn/Dialect/Kernel/IR/PassDialects.h"
#include "nn/Support/Kit.h"

namespace mlir::nn::kernel {

/// Whether `op` follows from the input shapes if its operands do.
inline bool isShapeArithmetic(Operation *op) {
  return isa<InputDimOp>(op) ||
         isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect());
}

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_HOST_PASSDETAIL_H
