//===- SelectionOps.h - Ops that choose elements by their values ----------===//

#ifndef NN_DIALECT_NN_IR_SELECTIONOPS_H
#define NN_DIALECT_NN_IR_SELECTIONOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "nn/Dialect/NN/IR/OpSupport.h"

#define GET_OP_CLASSES
#include "nn/Dialect/NN/IR/SelectionOps.h.inc"

#endif // NN_DIALECT_NN_IR_SELECTIONOPS_H
