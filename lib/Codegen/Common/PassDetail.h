// The dialects that the generated pass classes depend on.

#ifndef NN_LIB_CODEGEN_COMMON_PASSDETAIL_H
#define NN_LIB_CODEGEN_COMMON_PASSDETAIL_H

#include "nn/Codegen/Common/KernelOps.h"
#include "nn/Codegen/Common/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::nn::kernel {

/// Whether `op` follows from the input shapes if its operands do.
inline bool isShapeArithmetic(Operation *op) {
  return isa<InputDimOp>(op) ||
         isa<arith::ArithDialect, math::MathDialect>(op->getDialect());
}

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_COMMON_PASSDETAIL_H
