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

std::string nn::suggestTensorType(Type type) {
  if (!isa<TensorType>(type) || isTensor(type))
    return "";
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return "give it a rank, with `?` for each unknown extent";
  if (tensor.getEncoding())
    return "drop the encoding: tensors are dense and row-major, and an op's "
           "`order` names their layout";
  Type element = tensor.getElementType();
  if (element.getDialect().getNamespace() == "quant")
    return "write the storage type, such as i8, and dequantize with nn.cast, "
           "nn.sub and nn.mul";
  if (element.isIndex())
    return "write i64";
  if (auto integer = dyn_cast<IntegerType>(element)) {
    uint64_t width =
        std::clamp<uint64_t>(llvm::PowerOf2Ceil(integer.getWidth()), 8, 64);
    return "write i" + std::to_string(width) +
           (integer.isUnsigned()
                ? ", with the flag `unsigned` or `from_unsigned` on the ops "
                  "that have one, and `nn.unsigned` on an argument or result"
                : "");
  }
  if (isa<ComplexType>(element))
    return "hold the real and imaginary parts in a last axis of 2 floats";
  return "write f16, bf16, f32, f64, i1, i8, i16, i32 or i64";
}

int64_t nn::getStorageBytes(Type elementType) {
  if (elementType.isIndex())
    return 8;
  return llvm::PowerOf2Ceil(
      llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8));
}
