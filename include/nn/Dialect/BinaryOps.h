//===- BinaryOps.h - Elementwise ops that broadcast -----------------------===//

#ifndef NN_DIALECT_BINARYOPS_H
#define NN_DIALECT_BINARYOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "nn/Dialect/OpSupport.h"

#define GET_OP_CLASSES
#include "nn/Dialect/BinaryOps.h.inc"

#endif // NN_DIALECT_BINARYOPS_H
