//===- WindowOps.h - Pooling, im2col and col2im ---------------------------===//

#ifndef NN_DIALECT_NN_IR_WINDOWOPS_H
#define NN_DIALECT_NN_IR_WINDOWOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "nn/Dialect/NN/IR/OpSupport.h"

#define GET_OP_CLASSES
#include "nn/Dialect/NN/IR/WindowOps.h.inc"

#endif // NN_DIALECT_NN_IR_WINDOWOPS_H
