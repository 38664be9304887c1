//===- QuantizationOps.h - Integers as real numbers -----------------------===//

#ifndef NN_DIALECT_NN_IR_QUANTIZATIONOPS_H
#define NN_DIALECT_NN_IR_QUANTIZATIONOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "nn/Dialect/NN/IR/OpSupport.h"

#define GET_OP_CLASSES
#include "nn/Dialect/NN/IR/QuantizationOps.h.inc"

#endif // NN_DIALECT_NN_IR_QUANTIZATIONOPS_H
