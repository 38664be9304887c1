// The dialects that every `Kernel_Pass` depends on.

#ifndef NN_DIALECT_KERNEL_IR_PASSDIALECTS_H
#define NN_DIALECT_KERNEL_IR_PASSDIALECTS_H

#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#endif // NN_DIALECT_KERNEL_IR_PASSDIALECTS_H
