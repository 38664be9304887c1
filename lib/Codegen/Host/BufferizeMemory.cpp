//===- BufferizeMemory.cpp - Where a tensor's buffer lies -----------------===//
//
// A tensor whose extents follow from the input shapes, or have bounds that do,
// lies in the arena. Any other has a slot of the heap, which is sized when the
// program gets there.
//
//===----------------------------------------------------------------------===//

#include "Bufferizer.h"

namespace mlir::nn::kernel {

// A bound above this says little about the memory that a call will need.
constexpr double maxBoundedBytes = 1 << 30;
// More than any machine holds, and far from overflowing 64 bits in bytes.
constexpr double maxElements = 0x1p40;

bool Bufferizer::followFromShapes(ArrayRef<Extent> dims) const {
  return llvm::all_of(dims, [&](Extent dim) {
    return dim.isStatic() || followsFromShapes(dim.getValue());
  });
}

Bounds Bufferizer::getBounds(Extent dim) {
  Bounds result{dim, dim, /*isLoose=*/false};
  if (!followFromShapes(dim))
    atTopLevel([&] { result = bounds.get(dim.getValue()); });
  return result;
}

void Bufferizer::require(Value condition, const Twine &what) {
  std::string node;
  if (auto name = b.getLoc()->findInstanceOf<NameLoc>())
    node = name.getName().str() + ": ";
  cf::AssertOp::create(b, condition, (node + what).str());
}

void Bufferizer::checkDims(ArrayRef<Extent> dims) {
  beforeKernel([&] {
    SmallVector<const void *> key = {b.getInsertionBlock()};
    for (Extent dim : dims)
      if (!dim.isStatic())
        key.push_back(dim.getValue().getAsOpaquePointer());
    if (followFromShapes(dims) || !checkedDims.insert(key).second)
      return;
    Value holds;
    Scalar count = b.constant(b.getF64Type(), 1);
    for (Extent dim : dims) {
      if (dim.isStatic())
        continue;
      count = count * b.index(max(dim, 1)).to(b.getF64Type());
      holds = b.both(holds, b.isLess(-1, dim));
      if (std::optional<Extent> high = getBounds(dim).high)
        holds = b.both(holds, b.index(dim) <= b.index(*high));
    }
    require(b.both(holds, count <= maxElements),
            "a computed extent is negative, or too large for any memory");
  });
}

std::optional<Shape> Bufferizer::findCapacity(Type element,
                                              ArrayRef<Extent> dims) {
  if (followFromShapes(dims))
    return Shape(dims);
  Shape capacity;
  int looseDims = 0;
  double bytes = getStorageBytes(element);
  for (Extent dim : dims) {
    Bounds range = getBounds(dim);
    looseDims += range.isLoose;
    if (!range.high)
      return std::nullopt;
    atTopLevel([&] {
      capacity.push_back(followFromShapes(dim) ? dim : max(*range.high, 0));
    });
    bytes *= capacity.back().getStaticOr(1);
  }
  // With two counts, the bound is their square, and the tensor seldom near it.
  if (looseDims > 1 || bytes > maxBoundedBytes)
    return std::nullopt;
  return capacity;
}

Stored Bufferizer::findRoom(Type element, ArrayRef<Extent> dims) {
  Stored stored{{}, element, Shape(dims), /*owned=*/true};
  if (std::optional<Shape> capacity = findCapacity(element, dims))
    atTopLevel([&] {
      stored.buffer = AllocOp::create(b, b.materialize(*capacity),
                                      getStorageBytes(element));
    });
  else
    stored.slot = numSlots++;
  return stored;
}

Stored Bufferizer::resize(Stored stored, ArrayRef<Extent> dims) {
  stored.dims.assign(dims.begin(), dims.end());
  if (!stored.slot)
    return stored;
  beforeKernel([&] {
    // An extent that would overflow the product is past every limit.
    Extent bytes = getStorageBytes(stored.element), variable = 1;
    for (Extent dim : dims) {
      Extent &part = dim.isStatic() ? bytes : variable;
      part = part * dim;
    }
    int64_t most = (INT64_MAX / 4) / std::max<int64_t>(bytes.getStatic(), 1);
    stored.buffer = ReserveOp::create(b, *stored.slot,
                                      (min(variable, most) * bytes).get(b));
  });
  return stored;
}

Stored Bufferizer::allocate(Type element, ArrayRef<Extent> dims) {
  return resize(findRoom(element, dims), dims);
}

} // namespace mlir::nn::kernel
