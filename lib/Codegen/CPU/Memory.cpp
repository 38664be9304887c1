// Every access goes through a view of one dimension and no extent, since the
// generators have done the addressing.

#include "Memory.h"

#include "PassDetail.h"

namespace mlir::nn::kernel {

Value splat(Kit &b, Value scalar, int64_t lanes) {
  return b.createOrFold<vector::BroadcastOp>(
      VectorType::get(lanes, scalar.getType()), scalar);
}

Value emitLaneNumbers(Kit &b, int64_t lanes, Type element) {
  SmallVector<Attribute> numbers;
  for (int64_t lane = 0; lane < lanes; ++lane)
    numbers.push_back(b.getIntegerAttr(element, lane));
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(VectorType::get(lanes, element), numbers));
}

Value emitMultiplyAdd(Kit &b, Value x, Value y, Value sum) {
  if (isa<FloatType>(getElementTypeOrSelf(sum)))
    return vector::FMAOp::create(b, x, y, sum);
  return arith::AddIOp::create(b, sum, arith::MulIOp::create(b, x, y));
}

Value Width::getMask(Kit &b) const {
  Value count = b.createOrFold<arith::IndexCastOp>(b.getI32Type(),
                                                   min(active, lanes).get(b));
  Value numbers = emitLaneNumbers(b, lanes, b.getI32Type());
  return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, numbers,
                                       splat(b, count, lanes));
}

/// Booleans are bytes in memory, where a vector of i1 would be bits.
static Type getStorageType(Type element) {
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8)
                              : element;
}

static Value fromStorage(Kit &b, Value stored, Type element) {
  if (!element.isInteger(1))
    return stored;
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, stored,
                               b.constant(stored.getType(), 0));
}

static Value flatten(Kit &b, const Pointer &pointer) {
  auto type =
      MemRefType::get(ShapedType::kDynamic, getStorageType(pointer.element));
  return ViewOp::create(b, type, pointer.buffer, ValueRange());
}

Pointer Pointer::allocate(Kit &b, Type element, int64_t count) {
  return {
      ScratchOp::createAtTop(b, b.getLoc(), count * getStorageBytes(element)),
      element, 0};
}

Pointer Pointer::rebase(Kit &b) const {
  Extent bytes = offset * getStorageBytes(element);
  return {b.createOrFold<OffsetOp>(buffer, bytes.get(b)), element, 0};
}

Pointer Pointer::orZeros(Kit &b, Value isValid, int64_t count) const {
  Pointer based = rebase(b);
  if (isValid)
    based.buffer = b.createOrFold<arith::SelectOp>(
        isValid, based.buffer,
        ZerosOp::create(b, count * getStorageBytes(element)));
  return based;
}

Value Pointer::loadScalar(Kit &b) const {
  Value memref = flatten(b, *this);
  return fromStorage(b, memref::LoadOp::create(b, memref, offset.get(b)),
                     element);
}

void Pointer::storeScalar(Kit &b, Value scalar) const {
  scalar = b.scalar(scalar).to(getStorageType(element));
  Value memref = flatten(b, *this);
  memref::StoreOp::create(b, scalar, memref, offset.get(b));
}

static Value emitDistances(Kit &b, int64_t lanes, Extent stride) {
  Value numbers = emitLaneNumbers(b, lanes, b.getIndexType());
  return b.createOrFold<arith::MulIOp>(numbers, splat(b, stride.get(b), lanes));
}

bool isShortStride(Extent stride) {
  return stride.getStaticOr(INT_MAX) >= -1 && stride.getStaticOr(INT_MAX) <= 4;
}

Value concatenate(Kit &b, ArrayRef<Value> vectors) {
  if (vectors.size() == 1)
    return vectors[0];
  size_t half = llvm::PowerOf2Ceil(vectors.size()) / 2;
  Value first = concatenate(b, vectors.take_front(half));
  Value rest = concatenate(b, vectors.drop_front(half));
  auto count = [](Value x) {
    return cast<VectorType>(x.getType()).getNumElements();
  };
  int64_t size = count(first) + count(rest);
  // LLVM's shuffle takes two vectors of one type, and for others MLIR moves
  // each lane.
  if (count(rest) < count(first)) {
    auto lanes = llvm::to_vector(llvm::seq(count(rest)));
    lanes.resize(count(first), vector::ShuffleOp::kPoisonIndex);
    rest = vector::ShuffleOp::create(b, rest, rest, lanes);
  }
  return vector::ShuffleOp::create(b, first, rest,
                                   llvm::to_vector(llvm::seq(size)));
}

/// Picks lanes from vectors of one size, as if they were one.
static Value pickLanes(Kit &b, ArrayRef<Value> vectors,
                       ArrayRef<int64_t> lanes) {
  Value all = concatenate(b, vectors);
  return vector::ShuffleOp::create(b, all, all, lanes);
}

Value interleave(Kit &b, ArrayRef<Value> vectors) {
  int64_t size = cast<VectorType>(vectors[0].getType()).getNumElements();
  SmallVector<int64_t> lanes;
  for (size_t i = 0; i < size * vectors.size(); ++i)
    lanes.push_back(i % vectors.size() * size + i / vectors.size());
  return pickLanes(b, vectors, lanes);
}

/// It reads nothing before the first lane's element or after the last's.
static Value loadAndShuffle(Kit &b, const Pointer &first, int64_t size,
                            int64_t stride) {
  if (stride == -1)
    return pickLanes(b, (first + (1 - size)).load(b, size),
                     llvm::to_vector(llvm::reverse(llvm::seq(size))));
  int64_t lastStart = (size - 1) * (stride - 1), shift = stride - 1;
  Values vectors;
  for (int64_t i = 0; i < stride; ++i)
    vectors.push_back((first + std::min(i * size, lastStart)).load(b, size));
  SmallVector<int64_t> lanes;
  for (int64_t lane = 0; lane < size; ++lane)
    lanes.push_back(lane * stride + (lane * stride >= lastStart ? shift : 0));
  return pickLanes(b, vectors, lanes);
}

Value Pointer::load(Kit &b, Width width, Extent stride) const {
  if (stride.is(0))
    return splat(b, loadScalar(b), width.lanes);
  if (!stride.is(1) && isShortStride(stride) && width.isFull() &&
      width.lanes >= 4)
    return loadAndShuffle(b, *this, width.lanes, stride.getStatic());
  if (!stride.is(1))
    return gather(b, width, emitDistances(b, width.lanes, stride));
  VectorType type = width.of(getStorageType(element));
  Value memref = flatten(b, *this), index = offset.get(b);
  if (width.isFull())
    return fromStorage(b, vector::LoadOp::create(b, type, memref, index),
                       element);
  Value mask = width.getMask(b);
  return fromStorage(b,
                     vector::MaskedLoadOp::create(b, type, memref, index, mask,
                                                  b.constant(type, 0)),
                     element);
}

Value Pointer::gather(Kit &b, Width width, Value distances) const {
  VectorType type = width.of(getStorageType(element));
  Value memref = flatten(b, *this), index = offset.get(b);
  Value mask = width.getMask(b);
  return fromStorage(b,
                     vector::GatherOp::create(b, type, memref, index, distances,
                                              mask, b.constant(type, 0)),
                     element);
}

void Pointer::store(Kit &b, Value vector, Width width, Extent stride) const {
  if (element.isInteger(1))
    vector = arith::ExtUIOp::create(b, width.of(b.getI8Type()), vector);
  Value memref = flatten(b, *this), index = offset.get(b);
  if (stride.is(1) && width.isFull()) {
    vector::StoreOp::create(b, vector, memref, index);
    return;
  }
  // A masked store is many times slower on AMD's processors.
  if (int64_t count = width.active.getStaticOr(0); stride.is(1) && count > 0) {
    vector::StoreOp::create(
        b, pickLanes(b, vector, llvm::to_vector(llvm::seq(count))), memref,
        index);
    return;
  }
  Value mask = width.getMask(b);
  if (stride.is(1))
    vector::MaskedStoreOp::create(b, memref, index, mask, vector);
  else
    vector::ScatterOp::create(b, Type(), memref, index,
                              emitDistances(b, width.lanes, stride), mask,
                              vector);
}

void Pointer::prefetch(Kit &b, int level) const {
  Value memref = flatten(b, *this);
  memref::PrefetchOp::create(b, memref, offset.get(b), /*isWrite=*/false,
                             /*localityHint=*/4 - level, /*isDataCache=*/true);
}

Values forEachVector(Kit &b, Extent begin, Extent end, int64_t lanes,
                     ValueRange initial,
                     function_ref<Values(Extent, Width, Values)> body) {
  Extent rest = (end - begin) % lanes, whole = end - rest;
  Values values =
      b.emitFor(begin, whole, lanes, initial, [&](Extent i, const Values &now) {
        return body(i, lanes, now);
      });
  if (rest.isStatic())
    return rest.is(0) ? values : body(whole, {lanes, rest}, values);
  return b.emitFor(whole, end, lanes, values, [&](Extent i, const Values &now) {
    return body(i, {lanes, rest}, now);
  });
}

void forEachVector(Kit &b, Extent begin, Extent end, int64_t lanes,
                   function_ref<void(Extent, Width)> body) {
  forEachVector(b, begin, end, lanes, {}, [&](Extent i, Width width, auto) {
    body(i, width);
    return Values();
  });
}

void emitTasks(Kit &b, Extent count, Extent cycles,
               function_ref<void(Extent)> body) {
  auto emitRange = [&](Extent begin, Extent end) {
    b.emitFor(begin, end, 1, body);
  };
  if (count.getStaticOr(2) < 2)
    return emitRange(0, count);
  emitParallel(b, count, cycles, emitRange);
}

} // namespace mlir::nn::kernel
