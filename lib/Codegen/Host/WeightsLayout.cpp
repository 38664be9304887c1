// Places constants in one blob, in the order of their first use.

#include "nn/Codegen/Host/WeightsLayout.h"

#include "nn/Dialect/Kernel/IR/Packing.h"

#include "mlir/IR/DialectResourceBlobManager.h"

namespace mlir::nn::kernel {

static int64_t countAlignedBytes(RankedTensorType type, int64_t alignment) {
  return llvm::alignTo(std::max<int64_t>(type.getNumElements(), 1) *
                           getElementBytes(type.getElementType()),
                       alignment);
}

WeightsLayout::WeightsLayout(ModuleOp module, int64_t alignment)
    : module(module), alignment(alignment) {
  if (auto shared = module->getAttrOfType<ArrayAttr>(sharedWeightsAttrName))
    for (Attribute constant : shared)
      place(constant);
}

int64_t WeightsLayout::place(Attribute constant) {
  auto [found, isNew] = offsets.try_emplace(constant, bytes);
  if (!isNew)
    return found->second;
  ConstantData data = *ConstantData::get(constant);
  // Two branches, or two variants, may each have derived the same weights.
  if (isa<DenseResourceElementsAttr>(constant))
    found->second =
        offsetsOfBlobs
            .try_emplace({data.getBytes().data(), data.getBytes().size()},
                         bytes)
            .first->second;
  if (found->second == bytes) {
    entries.push_back({constant, data, bytes});
    bytes += countAlignedBytes(data.getType(), alignment);
  }
  return found->second;
}

ArrayAttr WeightsLayout::getConstants() const {
  return ArrayAttr::get(
      module->getContext(),
      llvm::map_to_vector(entries, std::mem_fn(&Entry::constant)));
}

SmallVector<int64_t> WeightsLayout::getStarts() const {
  return llvm::map_to_vector(entries, std::mem_fn(&Entry::offset));
}

DenseResourceElementsAttr WeightsLayout::concatenate() const {
  auto type =
      RankedTensorType::get(bytes, IntegerType::get(module->getContext(), 8));
  AsmResourceBlob blob = allocateBlob(type);
  MutableArrayRef<char> all = blob.getMutableData();
  char *next = all.begin();
  for (const auto &[constant, data, offset] : entries) {
    std::fill(next, all.begin() + offset, 0);
    next = llvm::copy(data.expand().getBytes(), all.begin() + offset);
    releaseBlob(module, constant);
  }
  std::fill(next, all.end(), 0);
  return DenseResourceElementsAttr::get(type, "weights", std::move(blob));
}

/// Where the weights may be cut into buffers of WebGPU's size, so that no
/// binding is. A constant that is larger than a binding is bound in pieces.
static SmallVector<int64_t> findCuts(ArrayRef<int64_t> starts, int64_t size) {
  SmallVector<int64_t> cuts = {0};
  for (auto [i, start] : llvm::enumerate(starts)) {
    int64_t end = i + 1 < starts.size() ? starts[i + 1] : size;
    for (int64_t piece = start; piece < end; piece += mostBindingBytes)
      if (std::min(piece + mostBindingBytes, end) - cuts.back() >
          2 * mostBindingBytes)
        cuts.push_back(piece);
  }
  return cuts;
}

static void replaceByOffset(Kit &b, Value buffer, Value base, int64_t offset) {
  b.setInsertionPoint(buffer.getDefiningOp());
  buffer.replaceAllUsesWith(
      b.createOrFold<OffsetOp>(base, Extent(offset).get(b)));
}

/// Gives the module the recipes that fill `nnk.base packed`.
static void layOutPacked(ModuleOp module, HostOp host, WeightsLayout &stored) {
  Kit b(host.getLoc(), host.getBody());
  Value base = BaseOp::create(b, BaseKind::Packed, 0);
  DenseMap<Attribute, SmallVector<int64_t, 2>> places;
  SmallVector<int64_t> recipes;
  int64_t bytes = 0;
  for (PackedOp op : llvm::make_early_inc_range(host.getOps<PackedOp>())) {
    SmallVector<int64_t, 2> &to = places[op->getPropertiesAsAttribute()];
    if (to.empty()) {
      Packing packing(op.getProperties());
      for (RankedTensorType type : packing.getTypes())
        to.push_back(std::exchange(
            bytes, bytes + countAlignedBytes(type, bufferAlignment)));
      SmallVector<int64_t> from;
      for (Attribute source : op.getSources())
        from.push_back(stored.place(source));
      recipes.append(packing.getRecipe(from, to));
    }
    for (auto [buffer, offset] : llvm::zip_equal(op.getResults(), to))
      replaceByOffset(b, buffer, base, offset);
    op.erase();
  }
  module->setAttr(recipesAttrName, b.getDenseI64ArrayAttr(recipes));
  module->setAttr(packedBytesAttrName, b.getI64IntegerAttr(bytes));
}

LogicalResult layOutWeights(ModuleOp module, HostOp host, int64_t alignment) {
  bool shares = module->hasAttr(sharedWeightsAttrName);
  for (PackedOp op : host.getOps<PackedOp>())
    if (!shares ||
        !llvm::all_of(op.getResultTypes(), llvm::IsaPred<BufferType>))
      return op.emitOpError("must give buffers, in a module that has ")
             << sharedWeightsAttrName;
  for (ConstantOp op : host.getOps<ConstantOp>())
    if (!ConstantData::get(op.getValue()))
      return emitError(op.getLoc(),
                       "cannot read the elements of a constant of ")
             << op.getValue().getType();
  if (!shares && host.getOps<ConstantOp>().empty())
    return success();

  WeightsLayout layout(module, alignment);
  Kit b(host.getLoc(), host.getBody());
  Value base = BaseOp::create(b, BaseKind::Weights, 0);
  for (ConstantOp op : llvm::make_early_inc_range(host.getOps<ConstantOp>())) {
    replaceByOffset(b, op, base, layout.place(op.getValue()));
    op.erase();
  }
  if (shares) {
    layOutPacked(module, host, layout);
    module->setAttr(sharedWeightsAttrName, layout.getConstants());
    return success();
  }
  if (auto target = module->getAttrOfType<TargetAttr>(TargetAttr::kName);
      target && target.isWebGpu())
    module->setAttr(cutsAttrName, b.getDenseI64ArrayAttr(findCuts(
                                      layout.getStarts(), layout.getBytes())));
  OpBuilder top(module.getBodyRegion());
  WeightsOp::create(top, host.getLoc(), layout.concatenate());
  return success();
}

} // namespace mlir::nn::kernel
