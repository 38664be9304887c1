// A shader sees each buffer as an array of one type, without strides. Such a
// flat view becomes a binding, so a buffer that is read both by elements and by
// vectors is bound twice.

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

static Value toStored(Kit &b, Value value) {
  Type stored = getStoredType(value.getType());
  return stored == value.getType() ? value : toBits(b, value, stored);
}

static Value fromStored(Kit &b, Value value, Type type) {
  return value.getType() == type ? value : fromBits(b, value, type);
}

ShaderBuilder::ShaderBuilder(FuncOp kernel)
    : b(kernel.getLoc(), kernel.front().getTerminator()), kernel(kernel) {
  // A binding needs a size: that of the largest view of its buffer.
  SmallVector<ViewOp> views;
  kernel.walk([&](ViewOp view) { views.push_back(view); });
  for (ViewOp view : views) {
    // A view inside a loop has sizes from outside it: they follow from shapes.
    Extent bytes = getStorageBytes(view.getType().getElementType());
    for (Extent size : getSizes(b, view))
      bytes = bytes * size;
    auto [entry, isFirst] = bufferBytes.try_emplace(view.getBuffer(), bytes);
    if (!isFirst)
      entry->second = max(entry->second, bytes);
  }
  anchor = arith::ConstantIndexOp::create(b, 0);
}

void ShaderBuilder::launch(Extent groups, int64_t threads,
                           function_ref<void(Extent, Extent)> body) {
  b.emitIf(b.isLess(0, groups), [&] {
    // Too many groups for one axis fold into two, and the surplus does nothing.
    Extent down = ceilDiv(groups, maxGroupsPerAxis);
    Extent across = ceilDiv(groups, down);
    Values sizes = b.materialize({across, down, 1, threads});
    auto op = gpu::LaunchOp::create(b, sizes[0], sizes[1], sizes[2], sizes[3],
                                    sizes[2], sizes[2]);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&op.getBody().front());
    b.setInsertionPoint(gpu::TerminatorOp::create(b));
    auto read = [&](auto tag, gpu::Dimension axis) {
      return b.extent(decltype(tag)::create(b, axis).getResult());
    };
    Extent thread = read(gpu::ThreadIdOp(), gpu::Dimension::x);
    Extent group = read(gpu::BlockIdOp(), gpu::Dimension::x);
    if (down.is(1)) {
      body(group, thread);
    } else {
      group = group + read(gpu::BlockIdOp(), gpu::Dimension::y) *
                          read(gpu::GridDimOp(), gpu::Dimension::x);
      b.emitIf(b.isLess(group, groups), [&] { body(group, thread); });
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
  Extent bytes = bufferBytes.at(buffer);
  if (piece >= 0) {
    bytes = min(bytes - piece * maxBindingBytes, maxBindingBytes);
    buffer =
        OffsetOp::create(b, buffer, b.materialize(piece * maxBindingBytes));
  }
  view = ViewOp::create(b, MemRefType::get({ShapedType::kDynamic}, stored),
                        buffer, ceilDiv(bytes, getBytes(stored)).get(b));
  return view;
}

Value ShaderBuilder::load(Value buffer, Type type, Extent index) {
  Type stored = getStoredType(type);
  auto read = [&](int64_t piece, Extent at) -> Value {
    return memref::LoadOp::create(b, getFlatView(buffer, stored, piece),
                                  at.get(b));
  };
  int64_t pieces =
      llvm::divideCeil(bufferBytes.at(buffer).getStaticOr(0), maxBindingBytes);
  if (pieces <= 1 || kernel.isWritten(cast<BlockArgument>(buffer)))
    return fromStored(b, read(-1, index), type);

  // Weights beyond one binding's size take several.
  int64_t length = maxBindingBytes / getBytes(stored);
  std::function<Value(int64_t)> readFrom = [&](int64_t piece) {
    auto here = [&] { return read(piece, index - piece * length); };
    if (piece + 1 == pieces)
      return here();
    return b.emitIfValue(b.isLess(index, (piece + 1) * length), here,
                         [&] { return readFrom(piece + 1); });
  };
  return fromStored(b, readFrom(0), type);
}

void ShaderBuilder::store(Value value, Value buffer, Extent index) {
  value = toStored(b, value);
  memref::StoreOp::create(b, value, getFlatView(buffer, value.getType(), -1),
                          index.get(b));
}

Value ShaderBuilder::load(const Access &access, ArrayRef<Extent> position) {
  return load(access.buffer, access.elementType, access.at(position));
}

void ShaderBuilder::store(Value value, const Access &access,
                          ArrayRef<Extent> position) {
  store(value, access.buffer, access.at(position));
}

Value ShaderBuilder::allocateShared(Type type, int64_t count) {
  return memref::AllocOp::create(
      b, MemRefType::get(
             {count}, getStoredType(type), AffineMap(),
             b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup)));
}

Value ShaderBuilder::loadShared(Value memory, Type type, Extent index) {
  return fromStored(b, memref::LoadOp::create(b, memory, index.get(b)), type);
}

void ShaderBuilder::storeShared(Value value, Value memory, Extent index) {
  value = toStored(b, value);
  memref::StoreOp::create(b, value, memory, index.get(b));
}

Values ShaderBuilder::inlineBlock(Block &block, ValueRange arguments,
                                  ArrayRef<Extent> position) {
  IRMapping mapping;
  mapping.map(block.getArguments(), arguments);
  Values indices = b.materialize(position);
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
      read.replaceAllUsesWith(load(locate(read), b.extents(read.getIndices())));
    } else {
      auto write = cast<memref::StoreOp>(inner);
      store(write.getValue(), locate(write), b.extents(write.getIndices()));
    }
    inner->erase();
  }
  op.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *inner) {
    if (isView(inner))
      inner->erase();
  });
}

} // namespace mlir::nn::kernel
