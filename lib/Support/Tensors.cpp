//===- Tensors.cpp - The kinds of tensor that nn works on -----------------===//

#include "nn/Support/Tensors.h"

using namespace mlir;
using namespace mlir::nn;

/// Null unless `type` is a ranked tensor without an encoding.
static Type getPlainElementType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() ? tensor.getElementType() : Type();
}

bool nn::isFloatTensor(Type type) {
  return isa_and_present<Float16Type, BFloat16Type, Float32Type, Float64Type>(
      getPlainElementType(type));
}

bool nn::isIntegerTensor(Type type) {
  auto integer = dyn_cast_if_present<IntegerType>(getPlainElementType(type));
  return integer && integer.isSignless() &&
         llvm::is_contained({8u, 16u, 32u, 64u}, integer.getWidth());
}

bool nn::isBoolTensor(Type type) {
  Type element = getPlainElementType(type);
  return element && element.isSignlessInteger(1);
}

int64_t nn::getStorageBytes(Type elementType) {
  if (elementType.isIndex())
    return 8;
  return llvm::PowerOf2Ceil(
      llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8));
}
