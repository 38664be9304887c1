//===- Kit.cpp - The kit's extents, loops and branches --------------------===//

#include "nn/Support/Kit.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::nn;

//===----------------------------------------------------------------------===//
// Extents
//===----------------------------------------------------------------------===//

Extent Kit::extent(OpFoldResult value) {
  if (std::optional<int64_t> number = getConstantIntValue(value))
    return *number;
  return {*this, cast<Value>(value)};
}

Shape Kit::extents(ValueRange values) {
  return llvm::map_to_vector<4>(values,
                                [&](Value value) { return extent(value); });
}

Value Kit::materialize(Extent extent) {
  return extent.isStatic()
             ? arith::ConstantIndexOp::create(*this, extent.getStatic())
             : extent.getValue();
}

Values Kit::materialize(ArrayRef<Extent> extents) {
  return llvm::map_to_vector(
      extents, [&](Extent extent) { return materialize(extent); });
}

SmallVector<OpFoldResult> Kit::getMixed(ArrayRef<Extent> extents) {
  return llvm::map_to_vector<6>(
      extents, [&](Extent extent) { return extent.getMixed(getContext()); });
}

Value Kit::create(StringRef name, ValueRange operands, Type type,
                  ArrayRef<NamedAttribute> attributes) {
  loc = getLoc();
  return EmittingShapeContext::create(name, operands, type, attributes);
}

Extent Kit::emit(Extent::Operator kind, Extent lhs, Extent rhs) {
  auto fold = [&](auto op) {
    Values operands = materialize({lhs, rhs});
    return extent(createOrFold<decltype(op)>(operands[0], operands[1]));
  };
  switch (kind) {
  case Extent::Operator::Add:
    return fold(arith::AddIOp());
  case Extent::Operator::Sub:
    return fold(arith::SubIOp());
  case Extent::Operator::Mul:
    return fold(arith::MulIOp());
  case Extent::Operator::Quotient:
    return fold(arith::DivUIOp());
  case Extent::Operator::Remainder:
    return fold(arith::RemUIOp());
  default:
    return EmittingShapeContext::emit(kind, lhs, rhs);
  }
}

/// The sizes that the op behind `tensor` was given, if it was.
static SmallVector<OpFoldResult> findStatedSizes(Value tensor) {
  while (Operation *op = tensor.getDefiningOp()) {
    if (auto empty = dyn_cast<tensor::EmptyOp>(op))
      return empty.getMixedSizes();
    if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
      return expand.getMixedOutputShape();
    if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
      return slice.getMixedSizes();
    auto styled = dyn_cast<DestinationStyleOpInterface>(op);
    if (!styled)
      break;
    tensor = styled.getTiedOpOperand(cast<OpResult>(tensor))->get();
  }
  return {};
}

Shape Kit::getShape(Value tensor) {
  // NOLINTNEXTLINE(*-parent-virtual-call): the parent would emit a tensor.dim
  Shape shape = ShapeContext::getShape(tensor);
  if (getTensorType(tensor).hasStaticShape())
    return shape;
  SmallVector<OpFoldResult> sizes = findStatedSizes(tensor);
  if (sizes.size() != shape.size())
    return EmittingShapeContext::getShape(tensor);
  for (auto [extent, size] : llvm::zip(shape, sizes))
    if (!extent.isStatic())
      extent =
          getExtent(getValueOrCreateConstantIndexOp(*this, getLoc(), size));
  return shape;
}

Value Kit::compare(arith::CmpIPredicate predicate, Extent x, Extent y) {
  Value lhs = materialize(x), rhs = materialize(y);
  return createOrFold<arith::CmpIOp>(predicate, lhs, rhs);
}

Value Kit::isLess(Extent x, Extent y) {
  return compare(arith::CmpIPredicate::slt, x, y);
}

Value Kit::isEqual(Extent x, Extent y) {
  return compare(arith::CmpIPredicate::eq, x, y);
}

Value Kit::isInside(Extent x, Extent size) {
  return compare(arith::CmpIPredicate::ult, x, size);
}

Value Kit::both(Value x, Value y) {
  return !x ? y : !y ? x : createOrFold<arith::AndIOp>(x, y);
}

Extent Kit::select(Value condition, Extent x, Extent y) {
  if (x.isSameAs(y))
    return x;
  Value lhs = materialize(x), rhs = materialize(y);
  return extent(createOrFold<arith::SelectOp>(condition, lhs, rhs));
}

Scalar Kit::constant(Type type, double number) {
  return Scalar::constant(*this, type, number);
}

Scalar Kit::integerPower(Scalar base, Scalar exponent) {
  Values state =
      loop(Extent(base.getType().getIntOrFloatBitWidth()),
           {base.like(1), base, exponent},
           [&](ArrayRef<Scalar>, ValueRange carried) {
             Scalar result = scalar(carried[0]), square = scalar(carried[1]);
             Scalar bits = scalar(carried[2]), one = bits.like(1);
             return Values{((bits & one) != 0).select(result * square, result),
                           square * square, bits.apply<arith::ShRUIOp>(one)};
           });
  Scalar isFraction = (exponent < 0) & (base != 1) & (base != -1);
  return isFraction.select(0, scalar(state[0]));
}

//===----------------------------------------------------------------------===//
// Loops and branches
//===----------------------------------------------------------------------===//

Values Kit::emitFor(Extent begin, Extent end, int64_t step, ValueRange initial,
                    function_ref<Values(Extent, Values)> body) {
  if (begin.isSameAs(end))
    return initial;
  if (begin.isStatic() && end.isStatic() &&
      begin.getStatic() + step >= end.getStatic())
    return begin.getStatic() < end.getStatic() ? body(begin, initial)
                                               : Values(initial);
  Values bounds = materialize({begin, end, step});
  auto loop =
      scf::ForOp::create(*this, bounds[0], bounds[1], bounds[2], initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(*this,
                       body(extent(loop.getInductionVar()),
                            Values(ValueRange(loop.getRegionIterArgs()))));
  return loop.getResults();
}

void Kit::emitFor(Extent begin, Extent end, int64_t step,
                  function_ref<void(Extent)> body) {
  emitFor(begin, end, step, {}, [&](Extent i, const Values &) {
    body(i);
    return Values();
  });
}

Values Kit::loop(ArrayRef<Extent> counts, ValueRange initial,
                 function_ref<Values(ArrayRef<Scalar>, ValueRange)> body) {
  if (counts.empty())
    return body({}, initial);
  return emitFor(0, counts.front(), 1, initial,
                 [&](Extent i, const Values &carried) {
                   Scalar outer = index(i);
                   return loop(counts.drop_front(), carried,
                               [&](ArrayRef<Scalar> inner, ValueRange values) {
                                 Scalars indices = {outer};
                                 llvm::append_range(indices, inner);
                                 return body(indices, values);
                               });
                 });
}

Scalar Kit::accumulate(ArrayRef<Extent> counts, Scalar initial,
                       function_ref<Scalar(ArrayRef<Scalar>, Scalar)> body) {
  return scalar(loop(counts, Value(initial),
                     [&](ArrayRef<Scalar> at, ValueRange carried) {
                       return Values{body(at, scalar(carried[0]))};
                     })[0]);
}

Values Kit::emitWhile(ValueRange initial, function_ref<Value(Values)> goesOn,
                      function_ref<Values(Values)> body) {
  auto loop = scf::WhileOp::create(*this, initial.getTypes(), initial, nullptr,
                                   nullptr);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBeforeBody());
  ValueRange carried = loop.getBeforeArguments();
  scf::ConditionOp::create(*this, goesOn(carried), carried);
  setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(*this, body(ValueRange(loop.getAfterArguments())));
  return loop.getResults();
}

Values Kit::emitSerial(function_ref<Values()> body) {
  Region region;
  Values results;
  {
    InsertionGuard guard(*this);
    createBlock(&region);
    results = body();
    scf::YieldOp::create(*this, results);
  }
  auto op = scf::ExecuteRegionOp::create(*this, ValueRange(results).getTypes(),
                                         /*no_inline=*/true);
  op.getRegion().takeBody(region);
  return op.getResults();
}

void Kit::emitIf(Value condition, function_ref<void()> whenTrue,
                 function_ref<void()> whenFalse) {
  if (std::optional<int64_t> known = getConstantIntValue(condition)) {
    if (*known)
      whenTrue();
    else if (whenFalse)
      whenFalse();
    return;
  }
  auto branch = scf::IfOp::create(*this, condition, bool(whenFalse));
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  whenTrue();
  if (whenFalse) {
    setInsertionPointToStart(branch.elseBlock());
    whenFalse();
  }
}

Value Kit::emitIfValue(Value condition, function_ref<Value()> whenTrue,
                       function_ref<Value()> whenFalse) {
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return *known ? whenTrue() : whenFalse();
  auto side = [&](function_ref<Value()> emit) {
    return [this, emit](OpBuilder &inner, Location) {
      InsertionGuard guard(*this);
      setInsertionPointToEnd(inner.getInsertionBlock());
      scf::YieldOp::create(*this, emit());
    };
  };
  return scf::IfOp::create(*this, condition, side(whenTrue), side(whenFalse))
      .getResult(0);
}
