//===- NNDialect.h - The nn dialect and its attributes --------------------===//

#ifndef NN_DIALECT_NN_IR_NNDIALECT_H
#define NN_DIALECT_NN_IR_NNDIALECT_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "nn/Support/Tensors.h"

#include "nn/Dialect/NN/IR/NNDialect.h.inc"
#include "nn/Dialect/NN/IR/NNEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "nn/Dialect/NN/IR/NNAttrs.h.inc"

#endif // NN_DIALECT_NN_IR_NNDIALECT_H
