//===- AttentionOps.h - Attention, and the ops around it ------------------===//

#ifndef NN_DIALECT_NN_IR_ATTENTIONOPS_H
#define NN_DIALECT_NN_IR_ATTENTIONOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "nn/Dialect/NN/IR/OpSupport.h"

#define GET_OP_CLASSES
#include "nn/Dialect/NN/IR/AttentionOps.h.inc"

#endif // NN_DIALECT_NN_IR_ATTENTIONOPS_H
