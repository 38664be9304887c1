//===- NNDialect.h - The nn dialect and its attributes --------------------===//

#ifndef NN_DIALECT_NNDIALECT_H
#define NN_DIALECT_NNDIALECT_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"

#include "nn/Dialect/NNDialect.h.inc"
#include "nn/Dialect/NNEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "nn/Dialect/NNAttrs.h.inc"

namespace mlir::nn {

/// Whether `type` is a ranked tensor of f16, bf16, f32 or f64.
bool isFloatTensor(Type type);
/// Whether `type` is a ranked tensor of signless 8- to 64-bit integers.
bool isIntegerTensor(Type type);
/// Whether `type` is a ranked tensor of i1.
bool isBoolTensor(Type type);

inline bool isNumberTensor(Type type) {
  return isFloatTensor(type) || isIntegerTensor(type);
}
inline bool isBitsTensor(Type type) {
  return isIntegerTensor(type) || isBoolTensor(type);
}
inline bool isTensor(Type type) {
  return isNumberTensor(type) || isBoolTensor(type);
}

} // namespace mlir::nn

#endif // NN_DIALECT_NNDIALECT_H
