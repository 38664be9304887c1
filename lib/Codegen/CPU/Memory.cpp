#include "Memory.h"

#include "PassDetail.h"

#include "nn/Codegen/Common/Generics.h"

namespace mlir::nn::kernel {

Value splat(ImplicitLocOpBuilder &b, Value scalar, int64_t lanes) {
  return b.createOrFold<vector::BroadcastOp>(
      VectorType::get(lanes, scalar.getType()), scalar);
}

Value emitLaneNumbers(ImplicitLocOpBuilder &b, int64_t lanes, Type element) {
  SmallVector<Attribute> numbers;
  for (int64_t lane = 0; lane < lanes; ++lane)
    numbers.push_back(b.getIntegerAttr(element, lane));
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(VectorType::get(lanes, element), numbers));
}

Value emitMultiplyAdd(ImplicitLocOpBuilder &b, Value x, Value y, Value sum) {
  if (isa<FloatType>(getElementTypeOrSelf(sum)))
    return vector::FMAOp::create(b, x, y, sum);
  return arith::AddIOp::create(b, sum, arith::MulIOp::create(b, x, y));
}

Value emitBoth(ImplicitLocOpBuilder &b, Value x, Value y) {
  return !x ? y : !y ? x : b.createOrFold<arith::AndIOp>(x, y);
}

Value Width::getMask(ImplicitLocOpBuilder &b) const {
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

static Value fromStorage(ImplicitLocOpBuilder &b, Value stored, Type element) {
  if (!element.isInteger(1))
    return stored;
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, stored,
                               emitNumber(b, stored.getType(), 0));
}

static Value flatten(ImplicitLocOpBuilder &b, const Pointer &pointer) {
  if (isa<MemRefType>(pointer.buffer.getType()))
    return pointer.buffer;
  auto type =
      MemRefType::get(ShapedType::kDynamic, getStorageType(pointer.element));
  return ViewOp::create(b, type, pointer.buffer, ValueRange());
}

Pointer Pointer::allocate(ImplicitLocOpBuilder &b, Type element,
                          int64_t count) {
  auto type = MemRefType::get(count, getStorageType(element));
  return {
      memref::AllocaOp::create(b, type, b.getI64IntegerAttr(cacheLineBytes)),
      element, 0};
}

Pointer Pointer::rebase(ImplicitLocOpBuilder &b) const {
  Index bytes = offset * getStorageBytes(element);
  return {b.createOrFold<OffsetOp>(buffer, bytes.get(b)), element, 0};
}

Pointer Pointer::orZeros(ImplicitLocOpBuilder &b, Value isValid,
                         int64_t count) const {
  Pointer based = rebase(b);
  if (isValid)
    based.buffer = b.createOrFold<arith::SelectOp>(
        isValid, based.buffer,
        ZerosOp::create(b, count * getStorageBytes(element)));
  return based;
}

Value Pointer::loadScalar(ImplicitLocOpBuilder &b) const {
  Value memref = flatten(b, *this);
  return fromStorage(b, memref::LoadOp::create(b, memref, offset.get(b)),
                     element);
}

void Pointer::storeScalar(ImplicitLocOpBuilder &b, Value scalar) const {
  scalar = convertScalar(b, scalar, getStorageType(element), true);
  Value memref = flatten(b, *this);
  memref::StoreOp::create(b, scalar, memref, offset.get(b));
}

static Value emitDistances(ImplicitLocOpBuilder &b, int64_t lanes,
                           Index stride) {
  Value numbers = emitLaneNumbers(b, lanes, b.getIndexType());
  return b.createOrFold<arith::MulIOp>(numbers, splat(b, stride.get(b), lanes));
}

Value Pointer::load(ImplicitLocOpBuilder &b, Width width, Index stride) const {
  if (stride.is(0))
    return splat(b, loadScalar(b), width.lanes);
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
                                                  emitNumber(b, type, 0)),
                     element);
}

Value Pointer::gather(ImplicitLocOpBuilder &b, Width width,
                      Value distances) const {
  VectorType type = width.of(getStorageType(element));
  Value memref = flatten(b, *this), index = offset.get(b);
  Value mask = width.getMask(b);
  return fromStorage(b,
                     vector::GatherOp::create(b, type, memref, index, distances,
                                              mask, emitNumber(b, type, 0)),
                     element);
}

void Pointer::store(ImplicitLocOpBuilder &b, Value vector, Width width,
                    Index stride) const {
  if (element.isInteger(1))
    vector = arith::ExtUIOp::create(b, width.of(b.getI8Type()), vector);
  Value memref = flatten(b, *this), index = offset.get(b);
  if (stride.is(1) && width.isFull()) {
    vector::StoreOp::create(b, vector, memref, index);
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

void Pointer::prefetch(ImplicitLocOpBuilder &b, int level) const {
  Value memref = flatten(b, *this);
  memref::PrefetchOp::create(b, memref, offset.get(b), /*isWrite=*/false,
                             /*localityHint=*/4 - level, /*isDataCache=*/true);
}

Values forEachVector(ImplicitLocOpBuilder &b, Index begin, Index end,
                     int64_t lanes, ValueRange initial,
                     function_ref<Values(Index, Width, Values)> body) {
  Index rest = (end - begin) % lanes, whole = end - rest;
  Values values =
      emitFor(b, begin, whole, lanes, initial,
              [&](Index i, const Values &now) { return body(i, lanes, now); });
  if (rest.isStatic())
    return rest.is(0) ? values : body(whole, {lanes, rest}, values);
  return emitFor(b, whole, end, lanes, values, [&](Index i, const Values &now) {
    return body(i, {lanes, rest}, now);
  });
}

void forEachVector(ImplicitLocOpBuilder &b, Index begin, Index end,
                   int64_t lanes, function_ref<void(Index, Width)> body) {
  forEachVector(b, begin, end, lanes, {}, [&](Index i, Width width, auto) {
    body(i, width);
    return Values();
  });
}

void emitParallel(ImplicitLocOpBuilder &b, Index count, Index cycles,
                  function_ref<void(Index, Index)> body) {
  if (count.getStaticOr(2) < 2)
    return body(0, count);
  Values operands = toValues(b, {count, cycles});
  auto op = ParallelOp::create(b, operands[0], operands[1]);
  OpBuilder::InsertionGuard guard(b);
  Block *block =
      b.createBlock(&op.getRegion(), {}, {b.getIndexType(), b.getIndexType()},
                    {b.getLoc(), b.getLoc()});
  body(Index(b, block->getArgument(0)), Index(b, block->getArgument(1)));
  YieldOp::create(b);
}

} // namespace mlir::nn::kernel
