#include "ShaderBuilder.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

namespace mlir::nn::kernel {

// Every Vulkan device allows this much.
constexpr int64_t maxGroupsPerAxis = 65535;
constexpr int64_t maxBindingBytes = 1 << 27;

/// SPIR-V has no bool, bf16 or index in memory; they are kept as integers.
static Type getStoredType(Type type) {
  if (type.isInteger(1) || type.isBF16() || type.isIndex())
    return IntegerType::get(type.getContext(), 8 * getStorageBytes(type));
  return type;
}

static Value toStored(ImplicitLocOpBuilder &b, Value value) {
  Type stored = getStoredType(value.getType());
  return stored == value.getType() ? value : toBits(b, value, stored);
}

static Value fromStored(ImplicitLocOpBuilder &b, Value value, Type type) {
  return value.getType() == type ? value : fromBits(b, value, type);
}

ShaderBuilder::ShaderBuilder(func::FuncOp kernel)
    : b(kernel.getLoc(), kernel.front().getTerminator()), kernel(kernel) {
  SmallVector<ViewOp> views;
  kernel.walk([&](ViewOp view) { views.push_back(view); });
  for (ViewOp view : views) {
    // A view inside a loop has sizes from outside it: they follow from shapes.
    Index bytes = getStorageBytes(view.getType().getElementType());
    for (const Monomial &size : Axes::of(view).sizes)
      bytes = bytes * size.get(b);
    auto [entry, isFirst] = bufferBytes.try_emplace(view.getBuffer(), bytes);
    if (!isFirst)
      entry->second = max(entry->second, bytes);
  }
  anchor = arith::ConstantIndexOp::create(b, 0);
}

void ShaderBuilder::launch(Index groups, int64_t threads,
                           function_ref<void(Index, Index)> body) {
  emitIf(b, isLess(b, 0, groups), [&] {
    Index down = ceilDiv(groups, maxGroupsPerAxis);
    Index across = ceilDiv(groups, down);
    Values sizes = toValues(b, {across, down, 1, threads});
    auto op = gpu::LaunchOp::create(b, sizes[0], sizes[1], sizes[2], sizes[3],
                                    sizes[2], sizes[2]);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&op.getBody().front());
    b.setInsertionPoint(gpu::TerminatorOp::create(b));
    auto read = [&](auto tag, gpu::Dimension axis) {
      return Index(b, decltype(tag)::create(b, axis).getResult());
    };
    Index thread = read(gpu::ThreadIdOp(), gpu::Dimension::x);
    Index group = read(gpu::BlockIdOp(), gpu::Dimension::x);
    if (down.is(1)) {
      body(group, thread);
    } else {
      group = group + read(gpu::BlockIdOp(), gpu::Dimension::y) *
                          read(gpu::GridDimOp(), gpu::Dimension::x);
      emitIf(b, isLess(b, group, groups), [&] { body(group, thread); });
    }
    flattenAccesses(op);
  });
}

Value ShaderBuilder::getFlatView(Value buffer, Type stored, int64_t piece) {
  Value &view = flatViews[{buffer, stored, piece}];
  if (view)
    return view;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(anchor);
  Index bytes = bufferBytes.at(buffer);
  if (piece >= 0) {
    bytes = min(bytes - piece * maxBindingBytes, maxBindingBytes);
    buffer = OffsetOp::create(b, buffer, Index(piece * maxBindingBytes).get(b));
  }
  view = ViewOp::create(b, MemRefType::get({ShapedType::kDynamic}, stored),
                        buffer, ceilDiv(bytes, getBytes(stored)).get(b));
  return view;
}

Value ShaderBuilder::load(Value buffer, Type type, Index index) {
  Type stored = getStoredType(type);
  auto read = [&](int64_t piece, Index at) -> Value {
    return memref::LoadOp::create(b, getFlatView(buffer, stored, piece),
                                  at.get(b));
  };
  int64_t pieces =
      llvm::divideCeil(bufferBytes.at(buffer).getStaticOr(0), maxBindingBytes);
  if (pieces <= 1 ||
      kernel.getArgAttr(cast<BlockArgument>(buffer).getArgNumber(),
                        writtenAttrName))
    return fromStored(b, read(-1, index), type);

  // Weights beyond one binding's size take several.
  int64_t length = maxBindingBytes / getBytes(stored);
  std::function<Value(int64_t)> readFrom = [&](int64_t piece) {
    auto here = [&] { return read(piece, index - piece * length); };
    if (piece + 1 == pieces)
      return here();
    return emitIfValue(b, isLess(b, index, (piece + 1) * length), here,
                       [&] { return readFrom(piece + 1); });
  };
  return fromStored(b, readFrom(0), type);
}

void ShaderBuilder::store(Value value, Value buffer, Index index) {
  value = toStored(b, value);
  memref::StoreOp::create(b, value, getFlatView(buffer, value.getType(), -1),
                          index.get(b));
}

Value ShaderBuilder::load(const Access &access, ArrayRef<Index> position) {
  return load(access.buffer, access.elementType, access.at(b, position));
}

void ShaderBuilder::store(Value value, const Access &access,
                          ArrayRef<Index> position) {
  store(value, access.buffer, access.at(b, position));
}

Value ShaderBuilder::allocateShared(Type type, int64_t count) {
  return memref::AllocOp::create(
      b, MemRefType::get(
             {count}, getStoredType(type), AffineMap(),
             b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup)));
}

Value ShaderBuilder::loadShared(Value memory, Type type, Index index) {
  return fromStored(b, memref::LoadOp::create(b, memory, index.get(b)), type);
}

void ShaderBuilder::storeShared(Value value, Value memory, Index index) {
  value = toStored(b, value);
  memref::StoreOp::create(b, value, memory, index.get(b));
}

void ShaderBuilder::barrier(bool ordersBuffers) {
  auto op = gpu::BarrierOp::create(b);
  if (ordersBuffers)
    op->setAttr(ordersBuffersAttrName, b.getUnitAttr());
}

Values ShaderBuilder::inlineBlock(Block &block, ValueRange arguments,
                                  ArrayRef<Index> position) {
  IRMapping mapping;
  mapping.map(block.getArguments(), arguments);
  Values indices = toValues(b, position);
  for (Operation &op : block.without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(op)) {
      mapping.map(index.getResult(), indices[index.getDim()]);
      continue;
    }
    b.clone(op, mapping)->walk([&](linalg::IndexOp index) {
      index.replaceAllUsesWith(indices[index.getDim()]);
      index.erase();
    });
  }
  return llvm::map_to_vector(
      block.getTerminator()->getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });
}

void ShaderBuilder::flattenAccesses(gpu::LaunchOp op) {
  DenseSet<Value> flat(llvm::from_range, llvm::make_second_range(flatViews));
  SmallVector<Operation *> accesses;
  op.walk([&](Operation *inner) {
    if (!isa<memref::LoadOp, memref::StoreOp>(inner))
      return;
    Value memory = inner->getOperand(isa<memref::StoreOp>(inner));
    if (!flat.contains(memory) && !memory.getDefiningOp<memref::AllocOp>())
      accesses.push_back(inner);
  });
  for (Operation *inner : accesses) {
    b.setInsertionPoint(inner);
    auto locate = [&](auto access) {
      Value memory = access.getMemRef();
      return Access::of(b, memory,
                        b.getMultiDimIdentityMap(access.getIndices().size()));
    };
    if (auto read = dyn_cast<memref::LoadOp>(inner)) {
      read.replaceAllUsesWith(
          load(locate(read), toIndices(b, read.getIndices())));
    } else {
      auto write = cast<memref::StoreOp>(inner);
      store(write.getValue(), locate(write), toIndices(b, write.getIndices()));
    }
    inner->erase();
  }
  op.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *inner) {
    if (isa<ViewOp, memref::SubViewOp>(inner))
      inner->erase();
  });
}

} // namespace mlir::nn::kernel
