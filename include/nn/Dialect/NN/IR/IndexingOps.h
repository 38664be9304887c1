//===- IndexingOps.h - Ops that make, use or check indices ----------------===//

#ifndef NN_DIALECT_NN_IR_INDEXINGOPS_H
#define NN_DIALECT_NN_IR_INDEXINGOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "nn/Dialect/NN/IR/OpSupport.h"

#define GET_OP_CLASSES
#include "nn/Dialect/NN/IR/IndexingOps.h.inc"

#endif // NN_DIALECT_NN_IR_INDEXINGOPS_H
