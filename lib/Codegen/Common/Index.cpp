#include "nn/Codegen/Common/Index.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::nn::kernel {

Index::Index(ImplicitLocOpBuilder &b, OpFoldResult value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value)) {
    number = *constant;
    return;
  }
  builder = &b;
  dynamic = cast<Value>(value);
}

Value Index::get(ImplicitLocOpBuilder &b) const {
  return dynamic ? dynamic : arith::ConstantIndexOp::create(b, number);
}

OpFoldResult Index::getFolded(Builder &b) const {
  return dynamic ? OpFoldResult(dynamic) : b.getIndexAttr(number);
}

template <typename Op>
Index Index::emit(Index x, Index y) {
  ImplicitLocOpBuilder &b = *(x.builder ? x.builder : y.builder);
  Value lhs = x.get(b), rhs = y.get(b);
  return Index(b, b.createOrFold<Op>(lhs, rhs));
}

static bool bothStatic(Index x, Index y) {
  return x.isStatic() && y.isStatic();
}

Index operator+(Index x, Index y) {
  if (bothStatic(x, y))
    return x.number + y.number;
  return x.is(0) ? y : y.is(0) ? x : Index::emit<arith::AddIOp>(x, y);
}

Index operator-(Index x, Index y) {
  if (bothStatic(x, y))
    return x.number - y.number;
  return y.is(0) ? x : Index::emit<arith::SubIOp>(x, y);
}

Index operator*(Index x, Index y) {
  if (bothStatic(x, y) || x.is(0) || y.is(0))
    return x.number * y.number;
  return x.is(1) ? y : y.is(1) ? x : Index::emit<arith::MulIOp>(x, y);
}

// A static zero divisor is the extent of a loop that never runs.
Index operator/(Index x, Index y) {
  if (x.is(0) || y.is(0))
    return 0;
  if (bothStatic(x, y))
    return x.number / y.number;
  return y.is(1) ? x : Index::emit<arith::DivUIOp>(x, y);
}

Index operator%(Index x, Index y) {
  if (x.is(0) || y.is(0) || y.is(1))
    return 0;
  return bothStatic(x, y) ? x.number % y.number
                          : Index::emit<arith::RemUIOp>(x, y);
}

Index min(Index x, Index y) {
  return bothStatic(x, y) ? std::min(x.number, y.number)
                          : Index::emit<arith::MinSIOp>(x, y);
}

Index max(Index x, Index y) {
  return bothStatic(x, y) ? std::max(x.number, y.number)
                          : Index::emit<arith::MaxSIOp>(x, y);
}

Index product(ArrayRef<Index> factors) {
  Index result = 1;
  for (Index factor : factors)
    result = result * factor;
  return result;
}

SmallVector<Index> toIndices(ImplicitLocOpBuilder &b, ValueRange values) {
  return llvm::map_to_vector(values, [&](Value v) { return Index(b, v); });
}

Values toValues(ImplicitLocOpBuilder &b, ArrayRef<Index> indices) {
  return llvm::map_to_vector(indices, [&](Index i) { return i.get(b); });
}

SmallVector<Index> delinearize(Index linear, ArrayRef<Index> sizes) {
  SmallVector<Index> position(sizes.size());
  size_t first =
      llvm::find_if(sizes, [](Index s) { return !s.is(1); }) - sizes.begin();
  if (first == sizes.size())
    return position;
  for (size_t axis = sizes.size() - 1; axis > first; --axis) {
    position[axis] = linear % sizes[axis];
    linear = linear / sizes[axis];
  }
  position[first] = linear;
  return position;
}

static Value compare(ImplicitLocOpBuilder &b, arith::CmpIPredicate predicate,
                     Index x, Index y) {
  Value lhs = x.get(b), rhs = y.get(b);
  return b.createOrFold<arith::CmpIOp>(predicate, lhs, rhs);
}

Value isLess(ImplicitLocOpBuilder &b, Index x, Index y) {
  return compare(b, arith::CmpIPredicate::slt, x, y);
}

Value isEqual(ImplicitLocOpBuilder &b, Index x, Index y) {
  return compare(b, arith::CmpIPredicate::eq, x, y);
}

Value isInside(ImplicitLocOpBuilder &b, Index x, Index size) {
  return compare(b, arith::CmpIPredicate::ult, x, size);
}

Index select(ImplicitLocOpBuilder &b, Value condition, Index x, Index y) {
  if (x.isSame(y))
    return x;
  Value lhs = x.get(b), rhs = y.get(b);
  return Index(b, b.createOrFold<arith::SelectOp>(condition, lhs, rhs));
}

SmallVector<Index> getDims(ImplicitLocOpBuilder &b, Value tensor) {
  return llvm::map_to_vector(tensor::getMixedSizes(b, b.getLoc(), tensor),
                             [&](OpFoldResult dim) { return Index(b, dim); });
}

Value createEmpty(ImplicitLocOpBuilder &b, ArrayRef<Index> dims, Type element) {
  return tensor::EmptyOp::create(
      b, llvm::map_to_vector(dims, [&](Index dim) { return dim.getFolded(b); }),
      element);
}

Values emitFor(ImplicitLocOpBuilder &b, Index begin, Index end, int64_t step,
               ValueRange initial, function_ref<Values(Index, Values)> body) {
  if (begin.isSame(end))
    return initial;
  if (bothStatic(begin, end) && begin.getStatic() + step >= end.getStatic())
    return begin.getStatic() < end.getStatic() ? body(begin, initial)
                                               : Values(initial);
  Values bounds = toValues(b, {begin, end, step});
  auto loop =
      scf::ForOp::create(b, bounds[0], bounds[1], bounds[2], initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(b, body(Index(b, loop.getInductionVar()),
                               Values(ValueRange(loop.getRegionIterArgs()))));
  return loop.getResults();
}

void emitFor(ImplicitLocOpBuilder &b, Index begin, Index end, int64_t step,
             function_ref<void(Index)> body) {
  emitFor(b, begin, end, step, {}, [&](Index i, const Values &) {
    body(i);
    return Values();
  });
}

void emitIf(ImplicitLocOpBuilder &b, Value condition,
            function_ref<void()> whenTrue, function_ref<void()> whenFalse) {
  if (std::optional<int64_t> known = getConstantIntValue(condition)) {
    if (*known)
      whenTrue();
    else if (whenFalse)
      whenFalse();
    return;
  }
  auto branch = scf::IfOp::create(b, condition, bool(whenFalse));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  whenTrue();
  if (whenFalse) {
    b.setInsertionPointToStart(branch.elseBlock());
    whenFalse();
  }
}

Value emitIfValue(ImplicitLocOpBuilder &b, Value condition,
                  function_ref<Value()> whenTrue,
                  function_ref<Value()> whenFalse) {
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return *known ? whenTrue() : whenFalse();
  auto side = [&](function_ref<Value()> emit) {
    return [&b, emit](OpBuilder &inner, Location) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToEnd(inner.getInsertionBlock());
      scf::YieldOp::create(b, emit());
    };
  };
  return scf::IfOp::create(b, condition, side(whenTrue), side(whenFalse))
      .getResult(0);
}

} // namespace mlir::nn::kernel
