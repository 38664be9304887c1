//===- Constants.cpp - The bytes of tensor constants ----------------------===//

#include "nn/Support/Constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "nn/Support/Tensors.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

#include <malloc.h>

using namespace mlir;
using namespace mlir::nn;

size_t nn::getElementBytes(Type elementType) {
  return llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8);
}

static size_t getByteCount(RankedTensorType type) {
  return type.getNumElements() * getElementBytes(type.getElementType());
}

AsmResourceBlob nn::allocateBlob(RankedTensorType type) {
  return HeapAsmResourceBlob::allocate(getByteCount(type), /*align=*/64);
}

std::optional<ConstantData> ConstantData::get(Attribute attribute) {
  auto typed = dyn_cast_if_present<TypedAttr>(attribute);
  if (!typed || !isTensor(typed.getType()))
    return std::nullopt;
  ConstantData data;
  data.type = cast<RankedTensorType>(typed.getType());

  if (auto resource = dyn_cast<DenseResourceElementsAttr>(attribute)) {
    const AsmResourceBlob *blob = resource.getRawHandle().getBlob();
    if (!blob || blob->getData().size() != getByteCount(data.type))
      return std::nullopt;
    data.bytes = blob->getData();
    data.splat = data.getNumElements() == 1;
    return data;
  }

  auto dense = dyn_cast<DenseElementsAttr>(attribute);
  if (!dense)
    return std::nullopt;
  if (dense.empty())
    return data;
  data.splat = dense.isSplat();
  if (!isBoolTensor(data.type)) {
    data.bytes = dense.getRawData();
    return data;
  }
  // The attribute packs booleans into bits.
  size_t count = data.splat ? 1 : dense.size();
  data.storage = std::make_shared<AsmResourceBlob>(
      HeapAsmResourceBlob::allocate(count, /*align=*/1));
  std::copy_n(dense.value_begin<bool>(), count,
              data.storage->getMutableData().begin());
  data.bytes = data.storage->getData();
  return data;
}

std::optional<ConstantData> ConstantData::get(Value value) {
  Attribute attribute;
  if (!value || !matchPattern(value, m_Constant(&attribute)))
    return std::nullopt;
  return get(attribute);
}

ConstantData ConstantData::expand() const {
  ConstantData data = *this;
  data.splat = false;
  if (!splat || getNumElements() == 1)
    return data;
  data.storage = std::make_shared<AsmResourceBlob>(allocateBlob(type));
  MutableArrayRef<char> all = data.storage->getMutableData();
  llvm::copy(bytes, all.begin());
  for (size_t done = bytes.size(); done < all.size(); done *= 2)
    std::memcpy(&all[done], all.data(), std::min(done, all.size() - done));
  data.bytes = all;
  return data;
}

int64_t ConstantData::getInteger(int64_t position) const {
  size_t size = getElementBytes(type.getElementType());
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes[splat ? 0 : position * size], size);
  return llvm::SignExtend64(bits, size * 8);
}

double ConstantData::getDouble(int64_t position) const {
  int64_t bits = getInteger(position);
  auto element = dyn_cast<FloatType>(type.getElementType());
  if (!element)
    return static_cast<double>(bits);
  if (element.isF32())
    return llvm::bit_cast<float>(static_cast<int32_t>(bits));
  return APFloat(element.getFloatSemantics(),
                 APInt(element.getWidth(), bits, /*isSigned=*/true))
      .convertToDouble();
}

bool ConstantData::isAll(double number) const {
  for (int64_t i = 0, e = splat ? 1 : getNumElements(); i < e; ++i)
    if (getDouble(i) != number)
      return false;
  return true;
}

/// The dense attribute for `bytes`, or null if they belong in a blob.
static TypedAttr getDenseAttr(RankedTensorType type, ArrayRef<char> bytes) {
  size_t size = getElementBytes(type.getElementType());
  if (type.getNumElements() > kSmallConstantElements) {
    if (bytes.drop_front(size) != bytes.drop_back(size))
      return {};
    bytes = bytes.take_front(size);
  }
  if (isBoolTensor(type))
    return DenseElementsAttr::get(
        type, ArrayRef(SmallVector<bool>(bytes.begin(), bytes.end())));
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

static TypedAttr getResourceAttr(RankedTensorType type, AsmResourceBlob blob) {
  // The context resolves a clash of names by a linear search, so avoid them.
  auto sample = llvm::toStringRef(blob.getData().take_front(4096));
  std::string name =
      "nn_" + llvm::utohexstr(llvm::xxh3_64bits(sample) >> 32, true, 8);
  return DenseResourceElementsAttr::get(type, name, std::move(blob));
}

TypedAttr nn::getConstantAttr(RankedTensorType type, AsmResourceBlob blob) {
  TypedAttr dense = getDenseAttr(type, blob.getData());
  return dense ? dense : getResourceAttr(type, std::move(blob));
}

TypedAttr nn::getConstantAttr(RankedTensorType type, ArrayRef<char> bytes) {
  if (TypedAttr dense = getDenseAttr(type, bytes))
    return dense;
  return getResourceAttr(
      type, HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes, /*align=*/64));
}

Value nn::createConstant(OpBuilder &builder, Location loc,
                         RankedTensorType type, AsmResourceBlob blob) {
  return arith::ConstantOp::create(builder, loc,
                                   getConstantAttr(type, std::move(blob)));
}

Value nn::createConstant(OpBuilder &builder, Location loc,
                         RankedTensorType type, ArrayRef<char> bytes) {
  return arith::ConstantOp::create(builder, loc, getConstantAttr(type, bytes));
}

Value nn::createSplat(OpBuilder &builder, Location loc, Type elementType,
                      double number, ArrayRef<int64_t> shape) {
  Attribute element;
  if (isa<FloatType>(elementType))
    element = builder.getFloatAttr(elementType, number);
  else
    element = builder.getIntegerAttr(
        elementType,
        APInt(elementType.getIntOrFloatBitWidth(), static_cast<int64_t>(number),
              /*isSigned=*/true, /*implicitTrunc=*/true));
  return arith::ConstantOp::create(
      builder, loc,
      DenseElementsAttr::get(RankedTensorType::get(shape, elementType),
                             element));
}

using BlobEntry = DialectResourceBlobManager::BlobEntry;

static void release(ArrayRef<BlobEntry *> entries) {
  constexpr size_t worthTrimming = 1 << 20;
  size_t bytes = 0;
  for (BlobEntry *entry : entries) {
    bytes += entry->getBlob() ? entry->getBlob()->getData().size() : 0;
    entry->setBlob(AsmResourceBlob());
  }
  // The allocator would keep the pages, though the next blob may not fit them.
  if (bytes >= worthTrimming)
    malloc_trim(0);
}

void nn::releaseUnusedBlobs(Operation *module) {
  if (!module->hasAttr(kOwnsBlobsAttr))
    return;
  DenseSet<const BlobEntry *> used;
  module->walk([&](Operation *op) {
    op->getAttrDictionary().walk([&](DenseResourceElementsAttr resource) {
      used.insert(resource.getRawHandle().getResource());
    });
  });
  DialectResourceBlobManager &manager =
      DenseResourceElementsHandle::getManagerInterface(module->getContext())
          .getBlobManager();
  SmallVector<StringRef> names;
  manager.getBlobMap([&](const llvm::StringMap<BlobEntry> &entries) {
    for (const auto &entry : entries)
      if (!used.contains(&entry.second))
        names.push_back(entry.first());
  });
  release(llvm::map_to_vector(
      names, [&](StringRef name) { return manager.lookup(name); }));
}

void nn::releaseBlob(Operation *module, Attribute constant) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant);
      resource && module->hasAttr(kOwnsBlobsAttr))
    release(resource.getRawHandle().getResource());
}
