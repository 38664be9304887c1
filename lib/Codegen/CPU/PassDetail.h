// The dialects that the generated pass classes depend on.

#ifndef NN_LIB_CODEGEN_CPU_PASSDETAIL_H
#define NN_LIB_CODEGEN_CPU_PASSDETAIL_H

#include "nn/Codegen/CPU/Passes.h"
#include "nn/Codegen/Common/KernelOps.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#endif // NN_LIB_CODEGEN_CPU_PASSDETAIL_H
