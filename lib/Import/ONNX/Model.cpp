//===- Model.cpp - An ONNX file in memory ---------------------------------===//

#include "Model.h"

#include "llvm/Support/MathExtras.h"

namespace mlir::nn::importer {
namespace {
struct DataTypeInfo {
  const char *name;
  size_t byteWidth;
};
} // namespace

/// Indexed by `TensorProto.DataType`.
static constexpr DataTypeInfo kDataTypes[] = {{"undefined", 0},
                                              {"float32", 4},
                                              {"uint8", 1},
                                              {"int8", 1},
                                              {"uint16", 2},
                                              {"int16", 2},
                                              {"int32", 4},
                                              {"int64", 8},
                                              {"string", 0},
                                              {"bool", 1},
                                              {"float16", 2},
                                              {"float64", 8},
                                              {"uint32", 4},
                                              {"uint64", 8},
                                              {"complex64", 0},
                                              {"complex128", 0},
                                              {"bfloat16", 2},
                                              {"float8_e4m3fn", 0},
                                              {"float8_e4m3fnuz", 0},
                                              {"float8_e5m2", 0},
                                              {"float8_e5m2fnuz", 0},
                                              {"uint4", 0},
                                              {"int4", 0},
                                              {"float4_e2m1fn", 0},
                                              {"float8_e8m0fnu", 0},
                                              {"uint2", 0},
                                              {"int2", 0},
                                              {"float6_e2m3", 0},
                                              {"float6_e3m2", 0}};

static const DataTypeInfo *lookup(DataType type) {
  auto index = static_cast<uint64_t>(type);
  return index < std::size(kDataTypes) ? &kDataTypes[index] : nullptr;
}

std::string getName(DataType type) {
  if (const DataTypeInfo *info = lookup(type))
    return info->name;
  return "number " + std::to_string(static_cast<int64_t>(type));
}

size_t getByteWidth(DataType type) {
  const DataTypeInfo *info = lookup(type);
  return info ? info->byteWidth : 0;
}

const StorageType *StorageType::get(DataType type) {
  using D = DataType;
  static constexpr StorageType kTypes[] = {
      {D::Float8E4M3FN, D::Float16, 8, APFloat::Float8E4M3FN},
      {D::Float8E4M3FNUZ, D::Float16, 8, APFloat::Float8E4M3FNUZ},
      {D::Float8E5M2, D::Float16, 8, APFloat::Float8E5M2},
      {D::Float8E5M2FNUZ, D::Float16, 8, APFloat::Float8E5M2FNUZ},
      {D::UInt4, D::UInt8, 4, nullptr},
      {D::Int4, D::Int8, 4, nullptr},
      {D::UInt2, D::UInt8, 2, nullptr},
      {D::Int2, D::Int8, 2, nullptr}};
  const StorageType *found = llvm::find_if(
      kTypes, [&](const StorageType &entry) { return entry.type == type; });
  return found == std::end(kTypes) ? nullptr : found;
}

std::optional<int64_t> countElements(ArrayRef<int64_t> shape) {
  if (shape.size() > kMaxRank)
    return std::nullopt;
  int64_t count = 1;
  for (int64_t extent : shape)
    if (extent < 0 ||
        llvm::MulOverflow(count, std::max<int64_t>(extent, 1), count) ||
        count > kMaxElements)
      return std::nullopt;
  return llvm::is_contained(shape, 0) ? 0 : count;
}

void TensorData::setBytes(std::string contents) {
  auto storage = std::make_shared<const std::string>(std::move(contents));
  bytes = ArrayRef(storage->data(), storage->size());
  owner = std::move(storage);
}

} // namespace mlir::nn::importer
