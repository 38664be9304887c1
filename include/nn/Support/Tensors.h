//===- Tensors.h - The kinds of tensor that nn works on -------------------===//

#ifndef NN_SUPPORT_TENSORS_H
#define NN_SUPPORT_TENSORS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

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

/// What to write in place of a tensor type that nn refuses. Empty if `type` is
/// no such type.
std::string suggestTensorType(Type type);

inline RankedTensorType getTensorType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}
inline Type getElementType(Value tensor) {
  return getTensorType(tensor).getElementType();
}
inline int64_t getRank(Value tensor) { return getTensorType(tensor).getRank(); }

/// The bytes that one element occupies in a buffer.
int64_t getStorageBytes(Type elementType);

} // namespace mlir::nn

#endif // NN_SUPPORT_TENSORS_H
