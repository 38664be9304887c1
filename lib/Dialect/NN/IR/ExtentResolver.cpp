//===- ExtentResolver.cpp - Extents in terms of the arguments -------------===//

#include "nn/Dialect/NN/IR/ExtentResolver.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "nn/Dialect/NN/IR/OpSupport.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::nn;

using Operator = Extent::Operator;

ExtentResolver::ExtentResolver(OpBuilder &builder, Block &entry)
    : EmittingShapeContext(builder, entry.getParent()->getLoc()), entry(entry) {
  early.insert_range(entry.getArguments());
}

Value ExtentResolver::create(StringRef name, ValueRange operands, Type type,
                             ArrayRef<NamedAttribute> attributes) {
  if (!llvm::all_of(operands, [&](Value v) { return early.contains(v); })) {
    Value value =
        EmittingShapeContext::create(name, operands, type, attributes);
    created.push_back(value.getDefiningOp());
    return value;
  }

  SmallVector<const void *> key = {
      builder.getStringAttr(name).getAsOpaquePointer(),
      type.getAsOpaquePointer(),
      builder.getDictionaryAttr(attributes).getAsOpaquePointer()};
  for (Value operand : operands)
    key.push_back(operand.getAsOpaquePointer());
  Value &value = existing[key];
  if (value)
    return value;

  OpBuilder::InsertionGuard guard(builder);
  if (prologueEnd)
    builder.setInsertionPointAfter(prologueEnd);
  else
    builder.setInsertionPointToStart(&entry);
  value = EmittingShapeContext::create(name, operands, type, attributes);
  prologueEnd = value.getDefiningOp();
  created.push_back(prologueEnd);
  early.insert(value);
  return value;
}

void ExtentResolver::eraseUnused() {
  for (Operation *op : llvm::reverse(created))
    if (op->use_empty())
      op->erase();
  created.clear();
}

//===----------------------------------------------------------------------===//
// Simplification
//===----------------------------------------------------------------------===//

Extent ExtentResolver::toExtent(Value resolved) {
  std::optional<int64_t> number = getConstantIntValue(resolved);
  if (number && ShapedType::isStatic(*number))
    return *number;
  return {*this, resolved};
}

bool ExtentResolver::isNonNegative(Extent extent) const {
  return extent.isStatic() ? extent.getStatic() >= 0
                           : nonNegative.contains(extent.getValue());
}

Extent ExtentResolver::multiply(Factors factors) {
  if (factors.values.empty() || factors.coefficient == 0)
    return factors.coefficient;
  for (Value factor : factors.values)
    numbering.try_emplace(factor, numbering.size());
  llvm::sort(factors.values,
             [&](Value a, Value b) { return numbering[a] < numbering[b]; });

  Extent result(*this, factors.values.front());
  auto multiplyBy = [&](Extent factor) {
    bool known = isNonNegative(result) && isNonNegative(factor);
    result = EmittingShapeContext::emit(Operator::Mul, result, factor);
    if (known)
      nonNegative.insert(result.getValue());
  };
  for (Value factor : llvm::drop_begin(factors.values))
    multiplyBy({*this, factor});
  if (factors.coefficient != 1)
    multiplyBy(factors.coefficient);
  return result;
}

/// `Extent::apply` has already moved a static operand to the right if it can.
Extent ExtentResolver::simplify(Operator kind, Extent lhs, Extent rhs) {
  auto sum =
      lhs.isStatic() ? nullptr : lhs.getValue().getDefiningOp<arith::AddIOp>();
  switch (kind) {
  case Operator::Add:
    if (sum && rhs.isStatic() && toExtent(sum.getRhs()).isStatic())
      return toExtent(sum.getLhs()) + (toExtent(sum.getRhs()) + rhs);
    break;
  case Operator::Sub:
    if (sum && sum.getLhs() == rhs.getValue())
      return toExtent(sum.getRhs());
    if (sum && sum.getRhs() == rhs.getValue())
      return toExtent(sum.getLhs());
    break;
  case Operator::Mul: {
    Factors a(lhs), b(rhs);
    a.coefficient = (Extent(a.coefficient) * b.coefficient).getStatic();
    a.values.append(b.values);
    return multiply(std::move(a));
  }
  case Operator::Div: {
    Factors a(lhs), b(rhs);
    if (b.coefficient <= 0)
      break;
    int64_t common = std::gcd(a.coefficient, b.coefficient);
    a.coefficient /= common;
    b.coefficient /= common;
    llvm::erase_if(b.values, [&](Value factor) {
      auto *match = llvm::find(a.values, factor);
      if (match == a.values.end())
        return false;
      a.values.erase(match);
      return true;
    });
    lhs = multiply(std::move(a));
    rhs = multiply(std::move(b));
    if (rhs.is(1) || (lhs.isStatic() && rhs.isStatic()))
      return floorDiv(lhs, rhs);
    break;
  }
  case Operator::Min:
  case Operator::Max:
    if (rhs.isStatic() && rhs.getStatic() <= 0 && isNonNegative(lhs))
      return kind == Operator::Max ? lhs : rhs;
    break;
  case Operator::Quotient:
  case Operator::Remainder:
    break;
  }
  return EmittingShapeContext::emit(kind, lhs, rhs);
}

Extent ExtentResolver::emit(Operator kind, Extent lhs, Extent rhs) {
  Extent result = simplify(kind, lhs, rhs);
  bool known =
      kind == Operator::Max
          ? isNonNegative(lhs) || isNonNegative(rhs)
          : kind != Operator::Sub && isNonNegative(lhs) && isNonNegative(rhs);
  if (known && !result.isStatic())
    nonNegative.insert(result.getValue());
  return result;
}

Extent ExtentResolver::emitSelectNegative(Extent test, Extent ifNegative,
                                          Extent otherwise) {
  if (isNonNegative(test))
    return otherwise;
  return EmittingShapeContext::emitSelectNegative(test, ifNegative, otherwise);
}

//===----------------------------------------------------------------------===//
// Resolution
//===----------------------------------------------------------------------===//

static bool isScalarArithmetic(Operation *op) {
  return isa<arith::ArithDialect>(op->getDialect()) &&
         op->getNumResults() == 1 && op->getResult(0).getType().isIntOrIndex();
}

/// Whether `value` is resolved in terms of the operands of its op.
static bool followsFromOperands(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || !op->getDialect())
    return false;
  if (auto tensor = dyn_cast<RankedTensorType>(value.getType()))
    return !tensor.hasStaticShape() &&
           (isa<ShapeRuleOpInterface>(op) ||
            (isa<tensor::CastOp>(op) &&
             isa<RankedTensorType>(op->getOperand(0).getType())));
  return isa<tensor::DimOp>(op) || isScalarArithmetic(op);
}

// Chains are too long for recursion.
void ExtentResolver::resolve(Value root) {
  auto isResolved = [&](Value value) {
    return shapes.contains(value) || scalars.contains(value);
  };
  OpBuilder::InsertionGuard guard(builder);
  SmallVector<Value> stack = {root};
  while (!stack.empty()) {
    Value value = stack.back();
    size_t depth = stack.size();
    if (!isResolved(value) && !early.contains(value) &&
        followsFromOperands(value))
      llvm::copy_if(value.getDefiningOp()->getOperands(),
                    std::back_inserter(stack), std::not_fn(isResolved));
    if (stack.size() > depth)
      continue;
    stack.pop_back();
    if (isResolved(value))
      continue;

    llvm::SaveAndRestore location(loc, value.getLoc());
    builder.setInsertionPointAfterValue(value);
    if (isa<RankedTensorType>(value.getType()))
      resolveTensor(value);
    else
      resolveScalar(value);
  }
}

void ExtentResolver::resolveTensor(Value tensor) {
  auto record = [&](Value value, Shape shape) {
    for (auto [extent, declared] :
         llvm::zip(shape, getTensorType(value).getShape()))
      if (ShapedType::isStatic(declared))
        extent = declared;
    shapes[value] = std::move(shape);
  };

  if (followsFromOperands(tensor)) {
    Operation *op = tensor.getDefiningOp();
    builder.setInsertionPoint(op);
    auto rule = dyn_cast<ShapeRuleOpInterface>(op);
    if (!rule)
      return record(tensor, shapes.lookup(op->getOperand(0)));

    // A broken requirement is for the run-time checks to report.
    (void)rule.applyShapeRule(*this);
    clearError();
    SmallVector<Result, 1> results = takeResults();
    if (results.size() == op->getNumResults()) {
      for (auto [value, result] : llvm::zip(op->getResults(), results))
        record(value, result.shape);
      return;
    }
    builder.setInsertionPointAfter(op);
  }

  Shape shape = EmittingShapeContext::getShape(tensor);
  for (Extent extent : shape)
    if (!extent.isStatic())
      nonNegative.insert(extent.getValue());
  record(tensor, shape);
}

void ExtentResolver::resolveScalar(Value scalar) {
  scalars[scalar] = scalar;
  if (early.contains(scalar) || !followsFromOperands(scalar))
    return;
  Operation *op = scalar.getDefiningOp();
  builder.setInsertionPoint(op);

  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    std::optional<int64_t> axis = dim.getConstantIndex();
    Shape shape = shapes.lookup(dim.getSource());
    if (axis && *axis >= 0 && *axis < static_cast<int64_t>(shape.size()))
      scalars[scalar] = materialize(shape[*axis]);
    return;
  }

  SmallVector<Value> operands = llvm::map_to_vector<6>(
      op->getOperands(), [&](Value v) { return scalars.lookup(v); });
  if (!llvm::all_of(operands, [&](Value v) { return early.contains(v); }))
    return;

  if (scalar.getType().isIndex() && operands.size() == 2) {
    Extent a = toExtent(operands[0]), b = toExtent(operands[1]);
    Extent result =
        TypeSwitch<Operation *, Extent>(op)
            .Case([&](arith::AddIOp) { return a + b; })
            .Case([&](arith::SubIOp) { return a - b; })
            .Case([&](arith::MulIOp) { return a * b; })
            .Case([&](arith::MinSIOp) { return min(a, b); })
            .Case([&](arith::MaxSIOp) { return max(a, b); })
            .Case<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>(
                [&](auto) {
                  return isNonNegative(a) && isNonNegative(b) ? floorDiv(a, b)
                                                              : Extent();
                })
            .Default(Extent());
    if (result.isStatic() || result.getValue()) {
      scalars[scalar] = materialize(result);
      return;
    }
  }

  // A division that might trap has to stay behind its checks.
  bool isDivision =
      isa<arith::FloorDivSIOp, arith::RemSIOp, arith::RemUIOp>(op);
  if (!isSpeculatable(op) ||
      (isDivision && getConstantIntValue(operands[1]).value_or(0) <= 0))
    return;
  scalars[scalar] = create(op->getName().getStringRef(), operands,
                           scalar.getType(), op->getAttrs());
}

Shape ExtentResolver::getShape(Value tensor) {
  if (getTensorType(tensor).hasStaticShape())
    return ShapeContext::getShape(tensor); // NOLINT(*-parent-virtual-call)
  resolve(tensor);
  return shapes.lookup(tensor);
}

Extent ExtentResolver::getExtent(Value index) {
  resolve(index);
  return toExtent(scalars.lookup(index));
}

SmallVector<OpFoldResult> ExtentResolver::getMixedShape(Value tensor) {
  SmallVector<OpFoldResult> mixed;
  for (Extent extent : getShape(tensor))
    mixed.push_back(extent.getMixed(builder.getContext()));
  return mixed;
}

OpFoldResult ExtentResolver::getMixedExtent(Value index) {
  return getExtent(index).getMixed(builder.getContext());
}
