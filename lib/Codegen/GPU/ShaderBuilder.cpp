// A shader sees each buffer as an array of one type, without strides. Such a
// flat view becomes a binding, so a buffer that is read both by elements and by
// vectors is bound twice. WebGPU forbids that for one that is written.

#include "ShaderBuilder.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::nn::kernel {

// Every device allows this many.
constexpr int64_t maxGroupsPerAxis = 65535;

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
    : b(kernel.getLoc(), kernel.front().getTerminator()) {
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
}

void ShaderBuilder::launch(const Twine &variant, Extent groups, int64_t threads,
                           Body body, MatrixAttr matrix) {
  b.emitIf(b.isLess(0, groups), [&] {
    // Too many groups for one axis fold into two, and the surplus does nothing.
    Extent down = ceilDiv(groups, maxGroupsPerAxis);
    Extent across = ceilDiv(groups, down);
    Values sizes = b.materialize({across, down, 1, threads});
    auto op = gpu::LaunchOp::create(b, sizes[0], sizes[1], sizes[2], sizes[3],
                                    sizes[2], sizes[2]);
    current = op;
    flatViews.clear();
    op->setAttr(variantAttrName, b.getStringAttr(variant));
    if (matrix)
      op->setAttr(matrixAttrName, matrix);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(&op.getBody().front());
    b.setInsertionPoint(gpu::TerminatorOp::create(b));
    auto read = [&](auto tag, gpu::Dimension axis) {
      return b.extent(decltype(tag)::create(b, axis).getResult());
    };
    auto readOwn = [&](auto tag) {
      return b.extent(decltype(tag)::create(b, b.getIndexType(), IntegerAttr())
                          .getResult());
    };
    // Nothing promises that a subgroup has consecutive invocations.
    Extent thread = hasSubgroups || matrix
                        ? readOwn(gpu::SubgroupIdOp()) *
                                  (matrix ? matrix.getSubgroup()
                                          : readOwn(gpu::SubgroupSizeOp())) +
                              readOwn(gpu::LaneIdOp())
                        : read(gpu::ThreadIdOp(), gpu::Dimension::x);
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

void ShaderBuilder::launchWithSubgroups(const Twine &variant, bool shuffles,
                                        Extent groups, int64_t threads,
                                        Body body) {
  auto launchPlain = [&] { launch(variant, groups, threads, body); };
  if (!shuffles || groups.is(0))
    return launchPlain();
  std::string faster = (variant + " subgroups").str();
  b.emitIf(
      fits(faster),
      [&] {
        llvm::SaveAndRestore mode(hasSubgroups, true);
        launch(faster, groups, threads, body);
      },
      launchPlain);
}

Value ShaderBuilder::fits(const Twine &variant) {
  return FitsOp::create(b, b.getStringAttr(variant));
}

Extent ShaderBuilder::foldSubgroup(Values &values, int64_t stride,
                                   function_ref<Value(Value, Value)> combine) {
  if (!hasSubgroups)
    return stride;
  constexpr int64_t largestSubgroup = 128;
  int64_t threads = *getConstantIntValue(current.getBlockSizeX());
  Extent size =
      b.extent(gpu::SubgroupSizeOp::create(b, b.getIndexType(), IntegerAttr())
                   .getResult());
  Scalar width = b.index(size).to(b.getI32Type());
  for (int64_t offset = stride; offset < std::min(threads, largestSubgroup);
       offset *= 2)
    for (Value &value : values) {
      Value other =
          gpu::ShuffleOp::create(b, value, (width - 1) & width.like(offset),
                                 width, gpu::ShuffleMode::XOR)
              .getShuffleResult();
      value = choose(b.isLess(offset, size), combine(value, other), value);
    }
  return max(size, stride);
}

Value ShaderBuilder::choose(Value condition, Value x, Value y) {
  if (auto vector = dyn_cast<VectorType>(x.getType())) {
    if (std::optional<int64_t> known = getConstantIntValue(condition))
      return *known ? x : y;
    condition =
        vector::BroadcastOp::create(b, vector.clone(b.getI1Type()), condition);
  }
  return b.createOrFold<arith::SelectOp>(condition, x, y);
}

Extent ShaderBuilder::countParts(Extent groups, int64_t fill, Extent terms) {
  Extent most = countMostParts(terms);
  if (fill == 0 || most.is(1))
    return 1;
  return max(min(floorDiv(fill, groups), most), 1);
}

Value ShaderBuilder::getParts(Extent bytes, int64_t most) {
  Value parts = PartsOp::create(
      b, llvm::alignTo(bytes.getStaticOr(most), bindingAlignment));
  bufferBytes[parts] = bytes;
  return parts;
}

Value ShaderBuilder::getFlatView(Value buffer, Type stored, int64_t piece) {
  Value &view = flatViews[{buffer, stored, piece}];
  if (view)
    return view;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(current);
  Extent bytes = bufferBytes.at(buffer);
  if (piece >= 0) {
    bytes = min(bytes - piece * mostBindingBytes, mostBindingBytes);
    buffer =
        OffsetOp::create(b, buffer, b.materialize(piece * mostBindingBytes));
  }
  view = ViewOp::create(b, MemRefType::get({ShapedType::kDynamic}, stored),
                        buffer, ceilDiv(bytes, getBytes(stored)).get(b));
  return view;
}

Value ShaderBuilder::withBinding(Value buffer, Type stored, Extent index,
                                 bool givesValue,
                                 function_ref<Value(Value, Value)> access) {
  int64_t pieces =
      llvm::divideCeil(bufferBytes.at(buffer).getStaticOr(0), mostBindingBytes);
  if (pieces <= 1)
    return access(getFlatView(buffer, stored, -1), index.get(b));

  // A tensor beyond one binding's size takes several.
  int64_t length = mostBindingBytes / getBytes(stored);
  std::function<Value(int64_t)> startAt = [&](int64_t piece) -> Value {
    auto here = [&] {
      return access(getFlatView(buffer, stored, piece),
                    (index - piece * length).get(b));
    };
    if (piece + 1 == pieces)
      return here();
    auto later = [&] { return startAt(piece + 1); };
    Value isHere = b.isLess(index, (piece + 1) * length);
    if (givesValue)
      return b.emitIfValue(isHere, here, later);
    b.emitIf(isHere, here, later);
    return {};
  };
  return startAt(0);
}

Value ShaderBuilder::load(Value buffer, Type type, Extent index) {
  Value value =
      withBinding(buffer, getStoredType(type), index, /*givesValue=*/true,
                  [&](Value view, Value at) -> Value {
                    return memref::LoadOp::create(b, view, at);
                  });
  return fromStored(b, value, type);
}

void ShaderBuilder::store(Value value, Value buffer, Extent index) {
  value = toStored(b, value);
  withBinding(buffer, value.getType(), index, /*givesValue=*/false,
              [&](Value view, Value at) {
                memref::StoreOp::create(b, value, view, at);
                return Value();
              });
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
