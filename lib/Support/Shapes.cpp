//===- Shapes.cpp - Extents, and the language of shape rules --------------===//

#include "nn/Support/Shapes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::nn;

using Operator = Extent::Operator;

/// No tensor has more elements, which keeps sizes in bytes from overflowing.
static constexpr int64_t kMaxElements = int64_t(1) << 56;

OpFoldResult Extent::getMixed(MLIRContext *mlirContext) const {
  return isStatic() ? getAsIndexOpFoldResult(mlirContext, number) : value;
}

/// Saturates, so that an absurd attribute ends as a result that is too large.
static int64_t applyToNumbers(Operator kind, int64_t a, int64_t b) {
  constexpr int64_t limit = std::numeric_limits<int64_t>::max();
  int64_t result = 0;
  switch (kind) {
  case Operator::Sub:
    b = -b;
    [[fallthrough]];
  case Operator::Add:
    if (llvm::AddOverflow(a, b, result))
      return a < 0 ? -limit : limit;
    break;
  case Operator::Mul:
    if (llvm::MulOverflow(a, b, result))
      return (a < 0) != (b < 0) ? -limit : limit;
    break;
  case Operator::Div:
    return a / std::max<int64_t>(b, 1);
  case Operator::Quotient:
    return b == 0 ? 0 : a / b;
  case Operator::Remainder:
    return b == 0 ? 0 : a % b;
  case Operator::Min:
    return std::min(a, b);
  case Operator::Max:
    return std::max(a, b);
  }
  return std::max(result, -limit);
}

Extent Extent::apply(Operator kind, Extent lhs, Extent rhs) {
  if (lhs.isStatic() && rhs.isStatic())
    return applyToNumbers(kind, lhs.number, rhs.number);
  if (lhs.isStatic() &&
      llvm::is_contained(
          {Operator::Add, Operator::Mul, Operator::Min, Operator::Max}, kind))
    std::swap(lhs, rhs);

  switch (kind) {
  case Operator::Sub:
    if (lhs.isSameAs(rhs))
      return 0;
    if (rhs.isStatic())
      return lhs + -rhs.number;
    break;
  case Operator::Add:
    if (rhs.is(0))
      return lhs;
    break;
  case Operator::Mul:
    if (rhs.is(0) || rhs.is(1))
      return rhs.is(0) ? rhs : lhs;
    break;
  case Operator::Div:
    if (lhs.is(0) || (rhs.isStatic() && rhs.number <= 1))
      return lhs;
    break;
  case Operator::Quotient:
  case Operator::Remainder:
    if (lhs.is(0) || rhs.is(0))
      return 0;
    if (rhs.is(1))
      return kind == Operator::Quotient ? lhs : 0;
    break;
  case Operator::Min:
  case Operator::Max:
    if (lhs.isSameAs(rhs))
      return lhs;
    break;
  }
  ShapeContext *context = lhs.context ? lhs.context : rhs.context;
  return context ? context->emit(kind, lhs, rhs) : Extent();
}

namespace mlir::nn {
Extent selectNegative(Extent test, Extent ifNegative, Extent otherwise) {
  if (test.isStatic())
    return test.number < 0 ? ifNegative : otherwise;
  return test.context
             ? test.context->emitSelectNegative(test, ifNegative, otherwise)
             : Extent();
}
} // namespace mlir::nn

Extent nn::product(ArrayRef<Extent> extents) {
  Extent numbers = 1, values = 1;
  for (Extent extent : extents) {
    Extent &part = extent.isStatic() ? numbers : values;
    part = part * extent;
  }
  return values * numbers;
}

bool nn::areKnownEqual(Extent a, Extent b) {
  if (!a.getValue() || !b.getValue() || a.isSameAs(b))
    return a.isSameAs(b);
  auto x = a.getValue().getDefiningOp<tensor::DimOp>();
  auto y = b.getValue().getDefiningOp<tensor::DimOp>();
  return x && y && x.getSource() == y.getSource() && x.getConstantIndex() &&
         x.getConstantIndex() == y.getConstantIndex();
}

Shape nn::delinearize(Extent linear, ArrayRef<Extent> sizes) {
  Shape position(sizes.size(), 0);
  size_t first = llvm::find_if(sizes, [](Extent size) { return !size.is(1); }) -
                 sizes.begin();
  if (first == sizes.size())
    return position;
  for (size_t axis = sizes.size() - 1; axis > first; --axis) {
    position[axis] = linear % sizes[axis];
    linear = linear / sizes[axis];
  }
  position[first] = linear;
  return position;
}

Factors::Factors(Extent extent) {
  // Longer products stay opaque, so that repeated squaring cannot explode.
  constexpr size_t kMaxSteps = 16;
  if (extent.isStatic()) {
    coefficient = extent.getStatic();
    return;
  }
  SmallVector<Value> pending = {extent.getValue()};
  for (size_t steps = 0; !pending.empty();) {
    Value next = pending.pop_back_val();
    if (std::optional<int64_t> number = getConstantIntValue(next))
      coefficient = applyToNumbers(Operator::Mul, coefficient, *number);
    else if (auto mul = next.getDefiningOp<arith::MulIOp>();
             mul && steps++ < kMaxSteps)
      pending.append({mul.getLhs(), mul.getRhs()});
    else
      values.push_back(next);
  }
}

bool Factors::operator==(const Factors &other) const {
  return coefficient == other.coefficient &&
         std::is_permutation(values.begin(), values.end(), other.values.begin(),
                             other.values.end());
}

//===----------------------------------------------------------------------===//
// ShapeContext
//===----------------------------------------------------------------------===//

Shape ShapeContext::getShape(Value tensor) {
  ArrayRef<int64_t> shape = cast<RankedTensorType>(tensor.getType()).getShape();
  return Shape(shape.begin(), shape.end());
}

// Not even a constant counts, since folding must never make an op invalid.
Extent ShapeContext::getExtent(Value) { return {}; }

FailureOr<Shape> ShapeContext::getList(ArrayRef<int64_t> numbers,
                                       ValueRange values) {
  size_t expected = llvm::count_if(numbers, ShapedType::isDynamic);
  if (expected != values.size())
    return fail("expected ", expected, " index operands for the list ", numbers,
                ", got ", values.size());
  Shape list;
  auto next = values.begin();
  for (int64_t number : numbers)
    list.push_back(ShapedType::isStatic(number) ? number : getExtent(*next++));
  return list;
}

void ShapeContext::printList(raw_ostream &os, ArrayRef<int64_t> list) {
  os << '[';
  llvm::interleaveComma(list, os, [&](int64_t number) {
    ShapedType::isStatic(number) ? os << number : os << '?';
  });
  os << ']';
}

Extent ShapeContext::requireEqual(Extent actual, Extent expected,
                                  const Twine &what) {
  if (actual.isSameAs(expected))
    return expected;
  if (actual.isStatic() && expected.isStatic())
    (void)fail(what, " must be ", expected.getStatic(), ", got ",
               actual.getStatic());
  else
    emitCheck(Relation::Equal, actual, expected, what);
  return actual.isStatic() ? actual : expected;
}

void ShapeContext::requireAtLeast(Extent actual, Extent bound,
                                  const Twine &what) {
  if (actual.isSameAs(bound))
    return;
  if (!actual.isStatic() || !bound.isStatic())
    emitCheck(Relation::AtLeast, actual, bound, what);
  else if (actual.getStatic() < bound.getStatic())
    (void)fail(what, " must be at least ", bound.getStatic(), ", got ",
               actual.getStatic());
}

void ShapeContext::requireEqualOrOne(Extent actual, Extent expected,
                                     const Twine &what) {
  if (actual.is(1) || actual.isSameAs(expected))
    return;
  if (actual.isStatic() && expected.isStatic())
    (void)fail(what, " must be 1 or ", expected.getStatic(), ", got ",
               actual.getStatic());
  else
    emitCheck(Relation::EqualOrOne, actual, expected, what);
}

Extent ShapeContext::requireMultiple(Extent actual, Extent divisor,
                                     const Twine &what) {
  Extent quotient = floorDiv(actual, divisor);
  Extent rounded = quotient * divisor;
  if (rounded.isSameAs(actual))
    return quotient;
  if (actual.isStatic() && divisor.isStatic())
    (void)fail(what, " must be a multiple of ", divisor.getStatic(), ", got ",
               actual.getStatic());
  else
    emitCheck(Relation::Multiple, actual, divisor, what);
  return quotient;
}

RankedTensorType ShapeContext::Result::getType() const {
  return RankedTensorType::get(
      llvm::map_to_vector(shape, [](Extent e) { return e.getStatic(); }),
      elementType);
}

void ShapeContext::addResult(Shape shape, Type elementType) {
  Extent count = 1;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (!extent.isStatic())
      continue;
    requireAtLeast(extent, 0, "extent " + Twine(axis) + " of the result");
    extent = max(extent, 0);
    count = count * max(extent, 1);
  }
  results.push_back({std::move(shape), elementType});
  if (count.getStatic() > kMaxElements)
    (void)fail("the result is too large: ",
               results.back().getType().getShape());
}

//===----------------------------------------------------------------------===//
// EmittingShapeContext
//===----------------------------------------------------------------------===//

Value EmittingShapeContext::create(StringRef name, ValueRange operands,
                                   Type type,
                                   ArrayRef<NamedAttribute> attributes) {
  return builder.create(OperationState(loc, name, operands, type, attributes))
      ->getResult(0);
}

Value EmittingShapeContext::materialize(Extent extent) {
  if (!extent.isStatic())
    return extent.getValue();
  return create(
      arith::ConstantOp::getOperationName(), {}, builder.getIndexType(),
      builder.getNamedAttr("value", builder.getIndexAttr(extent.getStatic())));
}

Shape EmittingShapeContext::getShape(Value tensor) {
  Shape shape = ShapeContext::getShape(tensor);
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (!extent.isStatic())
      extent = {*this,
                create(tensor::DimOp::getOperationName(),
                       {tensor, materialize(axis)}, builder.getIndexType())};
  return shape;
}

Extent EmittingShapeContext::getExtent(Value index) { return {*this, index}; }

static StringRef getOpName(Operator kind) {
  switch (kind) {
  case Operator::Add:
    return arith::AddIOp::getOperationName();
  case Operator::Sub:
    return arith::SubIOp::getOperationName();
  case Operator::Mul:
    return arith::MulIOp::getOperationName();
  case Operator::Div:
    return arith::DivSIOp::getOperationName();
  case Operator::Quotient:
    return arith::DivUIOp::getOperationName();
  case Operator::Remainder:
    return arith::RemUIOp::getOperationName();
  case Operator::Min:
    return arith::MinSIOp::getOperationName();
  case Operator::Max:
    return arith::MaxSIOp::getOperationName();
  }
  llvm_unreachable("unknown operator");
}

Extent EmittingShapeContext::emit(Operator kind, Extent lhs, Extent rhs) {
  if (kind == Operator::Div)
    rhs = max(rhs, 1);
  return {*this, create(getOpName(kind), {materialize(lhs), materialize(rhs)},
                        builder.getIndexType())};
}

Extent EmittingShapeContext::emitSelectNegative(Extent test, Extent ifNegative,
                                                Extent otherwise) {
  auto less = arith::CmpIPredicateAttr::get(builder.getContext(),
                                            arith::CmpIPredicate::slt);
  Value isNegative = create(
      arith::CmpIOp::getOperationName(), {materialize(test), materialize(0)},
      builder.getI1Type(), builder.getNamedAttr("predicate", less));
  return {*this,
          create(arith::SelectOp::getOperationName(),
                 {isNegative, materialize(ifNegative), materialize(otherwise)},
                 builder.getIndexType())};
}
