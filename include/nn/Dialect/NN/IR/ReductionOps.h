//===- ReductionOps.h - Reductions and normalizations ---------------------===//

#ifndef NN_DIALECT_NN_IR_REDUCTIONOPS_H
#define NN_DIALECT_NN_IR_REDUCTIONOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "nn/Dialect/NN/IR/OpSupport.h"

#define GET_OP_CLASSES
#include "nn/Dialect/NN/IR/ReductionOps.h.inc"

#endif // NN_DIALECT_NN_IR_REDUCTIONOPS_H
