//===- UnaryOps.h - Elementwise math on one operand -----------------------===//

#ifndef NN_DIALECT_UNARYOPS_H
#define NN_DIALECT_UNARYOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "nn/Dialect/OpSupport.h"

#define GET_OP_CLASSES
#include "nn/Dialect/UnaryOps.h.inc"

#endif // NN_DIALECT_UNARYOPS_H
