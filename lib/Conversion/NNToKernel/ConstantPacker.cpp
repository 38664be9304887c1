// Several variants of a model want their weights in several layouts. So that
// the artifact holds them once, it gets the recipes, and packs as it loads.

#include "ConstantPacker.h"

namespace mlir::nn::kernel {

ConstantPacker::ConstantPacker(Kit &b, const Weights &weights, Type element,
                               int64_t panel, int64_t group)
    : b(b), weights(weights) {
  op.sources = op.strides = b.getArrayAttr({});
  op.sizes = b.getDenseI64ArrayAttr(weights.getStaticSizes());
  op.leading_rank = b.getI64IntegerAttr(weights.leading.size());
  op.element = TypeAttr::get(element);
  op.panel = b.getI64IntegerAttr(panel);
  op.group = b.getI64IntegerAttr(group);
}

void ConstantPacker::addSource(Value constant, TypedAttr stored) {
  if (!stored)
    matchPattern(constant, m_Constant(&stored));
  auto append = [&](ArrayAttr &list, Attribute entry) {
    SmallVector<Attribute> entries(list.getValue());
    entries.push_back(entry);
    list = b.getArrayAttr(entries);
  };
  append(op.sources, stored);
  append(op.strides, b.getDenseI64ArrayAttr(weights.findStrides(constant)));
}

/// Only a processor's runtime can pack, and WebAssembly's has no memory for it.
static bool packsAtLoad(Operation *op) {
  auto module = op->getParentOfType<ModuleOp>();
  CpuAttr cpu = module->getAttrOfType<TargetAttr>(TargetAttr::kName).getCpu();
  return module->hasAttr(sharedWeightsAttrName) && cpu &&
         cpu.getArchitecture() != Architecture::Wasm32;
}

Values ConstantPacker::create(ArrayRef<int64_t> shape) {
  Packing packing(op);
  SmallVector<Type> types = llvm::to_vector_of<Type>(packing.getTypes());
  if (!shape.empty())
    types[0] = RankedTensorType::get(shape, op.element.getValue());
  if (packsAtLoad(b.getInsertionBlock()->getParentOp()))
    return PackedOp::create(b, types, ValueRange(), op).getResults();
  Values constants;
  for (TypedAttr value : packing.evaluate(types))
    constants.push_back(arith::ConstantOp::create(b, value));
  return constants;
}

std::optional<ConstantData> getPackedData(Value tensor) {
  auto op = tensor.getDefiningOp<PackedOp>();
  if (!op)
    return ConstantData::get(tensor);
  return ConstantData::get(
      Packing(op.getProperties())
          .evaluate(
              op.getResultTypes())[cast<OpResult>(tensor).getResultNumber()]);
}

} // namespace mlir::nn::kernel
