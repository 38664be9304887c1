//===- Emitter.cpp - Builds IR and tracks what is known of it -------------===//

#include "Emitter.h"

#include "nn/Dialect/NN/IR/OpSupport.h"
#include "nn/Support/Constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::nn::importer {

//===----------------------------------------------------------------------===//
// Tensors and types
//===----------------------------------------------------------------------===//

Dim Tensor::dim(int64_t axis) const {
  if (axis >= -rank() && axis < rank())
    return dims[axis < 0 ? axis + rank() : axis];
  if (emitter)
    emitter->fail("a tensor of rank {0} has no axis {1}", rank(), axis);
  return 1;
}

Type Tensor::type() const {
  if (!value)
    return {};
  Type element = getElementType(value);
  return hasNoSign ? IntegerType::get(element.getContext(),
                                      element.getIntOrFloatBitWidth(),
                                      IntegerType::Unsigned)
                   : element;
}

Tensor Tensor::withUnsigned(bool isUnsigned) const {
  Tensor copy = *this;
  copy.hasNoSign = value && isUnsigned;
  return copy;
}

Type getSignless(Type type) {
  return type && type.isUnsignedInteger()
             ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())
             : type;
}

RankedTensorType getTensorType(ArrayRef<Dim> shape, Type elementType) {
  auto extents = llvm::map_to_vector(shape, [](const Dim &dim) {
    return dim.getConstant().value_or(ShapedType::kDynamic);
  });
  return RankedTensorType::get(extents, getSignless(elementType));
}

std::string toString(ArrayRef<Dim> shape) {
  auto parts = llvm::map_to_vector(shape, [](const Dim &dim) {
    return dim.getConstant() ? std::to_string(dim.getOffset()) : "?";
  });
  return shape.empty() ? "scalar" : llvm::join(parts, "x");
}

Type Emitter::getType(DataType type) {
  unsigned bits = 8 * getByteWidth(type);
  switch (type) {
  case DataType::Bool:
    return builder.getI1Type();
  case DataType::Float16:
    return builder.getF16Type();
  case DataType::BFloat16:
    return builder.getBF16Type();
  case DataType::Float:
    return builder.getF32Type();
  case DataType::Double:
    return builder.getF64Type();
  case DataType::Int8:
  case DataType::Int16:
  case DataType::Int32:
  case DataType::Int64:
    return builder.getIntegerType(bits);
  case DataType::UInt8:
  case DataType::UInt16:
  case DataType::UInt32:
  case DataType::UInt64:
    return builder.getIntegerType(bits, /*isSigned=*/false);
  default:
    break;
  }
  fail("the element type {0} is not supported{1}", getName(type),
       StorageType::get(type) ? ", except for what is dequantized" : "");
  return builder.getF32Type();
}

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

Emitter::Subject::Subject(Emitter &emitter, Location loc, Culprit culprit)
    : emitter(emitter), outerLoc(std::exchange(emitter.loc, loc)),
      outerCulprit(std::exchange(emitter.culprit, std::move(culprit))),
      outerFailed(std::exchange(emitter.failed, false)) {}

Emitter::Subject::~Subject() {
  emitter.loc = outerLoc;
  emitter.culprit = std::move(outerCulprit);
  emitter.failed |= outerFailed;
}

void Emitter::report(StringRef message) {
  failed = true;
  problems.add(culprit, message);
}

void Emitter::require(const Dim &condition, const Twine &message) {
  if (condition == 0)
    fail("{0}", message.str());
  if (condition.getConstant() || failed)
    return;
  cf::AssertOp::create(builder, loc, materializeCondition(condition),
                       (culprit.describe() + ": " + message).str());
}

void Emitter::requireRelation(const Dim &condition, const Dim &actual,
                              const Twine &rule, const Dim &bound) {
  std::string message = rule.str();
  message += bound.getConstant() ? toString(bound)
                                 : "the extent that the other inputs imply";
  if (actual.getConstant())
    message += ", got " + toString(actual);
  require(condition, message);
}

void Emitter::requireEqual(const Dim &actual, const Dim &expected,
                           const Twine &what) {
  requireRelation(isEqual(actual, expected), actual, what + " must be ",
                  expected);
}

void Emitter::requireAtLeast(const Dim &actual, const Dim &bound,
                             const Twine &what) {
  requireRelation(1 - isLess(actual, bound), actual,
                  what + " must be at least ", bound);
}

std::string Emitter::explainHowToPin(const Tensor &tensor) {
  // Visit what `tensor` is computed from, noting whether only extents are used.
  llvm::SetVector<std::pair<Value, unsigned>> sources;
  llvm::SetVector<StringRef> values, shapes;
  if (tensor)
    sources.insert({tensor.getValue(), false});
  for (size_t i = 0; i < sources.size(); ++i) {
    auto [value, onlyShape] = sources[i];
    if (Operation *op = value.getDefiningOp()) {
      unsigned next = onlyShape || isa<tensor::DimOp>(op);
      op->walk([&](Operation *nested) {
        for (Value operand : nested->getOperands())
          sources.insert({operand, next});
      });
      continue;
    }
    auto argument = llvm::cast<BlockArgument>(value);
    auto function =
        dyn_cast_or_null<func::FuncOp>(argument.getOwner()->getParentOp());
    if (!function || argument == seed.getValue() ||
        (onlyShape && nn::getTensorType(argument).hasStaticShape()))
      continue;
    (onlyShape ? shapes : values)
        .insert(llvm::cast<NameLoc>(argument.getLoc()).getName());
  }
  auto list = [](const llvm::SetVector<StringRef> &names) {
    return "'" + llvm::join(names, "', '") + "'";
  };
  if (!values.empty())
    return "it depends on the value of " + list(values) +
           ", which --input-value can pin";
  if (!shapes.empty())
    return "it depends on the shape of " + list(shapes) +
           ", which --input-shape can pin";
  return "it is computed at run time";
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

/// Runs an op's own shape rule on `Dim`s. An `Extent` holds a value, so each
/// `Dim` gets a placeholder.
class Emitter::SymbolicShapes : public ShapeContext {
public:
  explicit SymbolicShapes(Emitter &emitter) : emitter(emitter) {}

  Shape getShape(Value tensor) override {
    Shape shape;
    for (const Dim &dim : emitter.shapes.at(tensor))
      shape.push_back(wrap(dim));
    return shape;
  }
  Extent getExtent(Value index) override {
    return wrap(emitter.indices.at(index));
  }

  Dim unwrap(Extent extent) {
    if (!extent.getValue())
      return extent.getStatic();
    return dims[llvm::cast<BlockArgument>(extent.getValue()).getArgNumber()];
  }

protected:
  Extent emit(Extent::Operator kind, Extent lhs, Extent rhs) override {
    Dim a = unwrap(lhs), b = unwrap(rhs);
    switch (kind) {
    case Extent::Operator::Add:
      return wrap(a + b);
    case Extent::Operator::Sub:
      return wrap(a - b);
    case Extent::Operator::Mul:
      return wrap(a * b);
    case Extent::Operator::Div:
    case Extent::Operator::Quotient:
      return wrap(floorDiv(a, b));
    case Extent::Operator::Remainder:
      return wrap(a - b * floorDiv(a, b));
    case Extent::Operator::Min:
      return wrap(minOf(a, b));
    case Extent::Operator::Max:
      return wrap(maxOf(a, b));
    }
    llvm_unreachable("unknown operator");
  }

  Extent emitSelectNegative(Extent test, Extent ifNegative,
                            Extent otherwise) override {
    return wrap(selectOf(isLess(unwrap(test), 0), unwrap(ifNegative),
                         unwrap(otherwise)));
  }

private:
  Extent wrap(const Dim &dim) {
    if (std::optional<int64_t> number = dim.getConstant())
      return *number;
    dims.push_back(dim);
    return {*this, placeholders.addArgument(emitter.builder.getIndexType(),
                                            emitter.loc)};
  }

  Emitter &emitter;
  Block placeholders;
  std::vector<Dim> dims;
};

Tensors Emitter::finish(Operation *op, Type firstType) {
  std::string error;
  {
    ScopedDiagnosticHandler handler(op->getContext(), [&](Diagnostic &message) {
      if (error.empty())
        error = message.str();
    });
    if (succeeded(op->getName().verifyInvariants(op)))
      (void)op->getName().verifyRegionInvariants(op);
  }
  SymbolicShapes context(*this);
  auto rule = dyn_cast<ShapeRuleOpInterface>(op);
  if (error.empty() && rule && mlir::failed(rule.applyShapeRule(context)))
    error = context.getError();
  if (!error.empty()) {
    op->erase();
    fail("{0}", error);
    return Tensors(kMaxResults);
  }

  Tensors results;
  for (auto [result, inferred] :
       llvm::zip(op->getResults(), context.takeResults())) {
    Dims shape;
    for (Extent extent : inferred.shape)
      shape.push_back(context.unwrap(extent));
    bool isUnsigned = firstType && firstType.isUnsignedInteger() &&
                      getSignless(firstType) == getElementType(result);
    results.push_back(finishResult(result, std::move(shape), isUnsigned));
  }
  if (results.empty())
    results.emplace_back();
  return results;
}

Tensor Emitter::finishResult(Value result, Dims shape, bool isUnsigned) {
  Tensor tensor = define(result, std::move(shape), isUnsigned);
  if (!tensor || tensor.getValue() != result)
    return tensor;
  // Shape arithmetic turns into constants and index values as it arrives.
  const Elements *elements = evaluator.evaluate(llvm::cast<OpResult>(result));
  if (!elements || tensor.isFloat())
    return tensor;
  auto values = llvm::map_to_vector(
      *elements, [](const Element &element) { return element.numerator; });
  return fromDims(values, nn::getTensorType(result).getShape(), tensor.type());
}

Tensor Emitter::define(Value value, Dims shape, bool isUnsigned) {
  if (failed)
    return {};
  RankedTensorType type = nn::getTensorType(value);
  SmallVector<int64_t> staticExtents;
  for (auto [dim, extent] : llvm::zip_equal(shape, type.getShape())) {
    if (ShapedType::isStatic(extent))
      dim = extent;
    staticExtents.push_back(dim.getConstant().value_or(1));
    // The checks of a branch or a loop's body may never run.
    if (scopes.size() == 1)
      dimContext.assumeNonNegative(dim);
  }
  if (!countElements(staticExtents))
    return fail("the shape {0} is negative, or over the limit of {1} axes or "
                "{2} elements",
                toString(shape), kMaxRank, kMaxElements);
  RankedTensorType refined = getTensorType(shape, type.getElementType());
  if (refined != type)
    value = tensor::CastOp::create(builder, loc, refined, value);
  shapes[value] = shape;
  return {*this, value, std::move(shape), isUnsigned};
}

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

Tensor Emitter::constant(const TensorData &data) {
  if (const StorageType *storage = StorageType::get(data.type)) {
    TensorData held = data;
    held.type = storage->holder;
    return constant(held).withStorage(storage);
  }
  Type element = getType(data.type);
  if (failed)
    return {};
  auto type = RankedTensorType::get(data.shape, getSignless(element));
  size_t width = getByteWidth(data.type);
  Value value;
  if (data.type == DataType::Bool) {
    auto bits = llvm::map_to_vector(
        data.bytes, [](char byte) { return static_cast<char>(byte != 0); });
    value = createConstant(builder, loc, type, bits);
  } else if (!llvm::isAddrAligned(llvm::Align(width), data.bytes.data())) {
    value = createConstant(builder, loc, type, data.bytes);
  } else {
    value =
        createConstant(builder, loc, type,
                       UnmanagedAsmResourceBlob::allocateWithAlign(
                           data.bytes, width,
                           [owner = data.owner](void *, size_t, size_t) {}));
  }
  return define(value, Dims(data.shape.begin(), data.shape.end()),
                element.isUnsignedInteger());
}

/// Converts `number` to a float or integer type, saturating.
static Attribute getElementAttr(Type type, double number) {
  if (isa<FloatType>(type))
    return FloatAttr::get(type, number);
  llvm::APSInt integer(type.getIntOrFloatBitWidth(),
                       type.isUnsignedInteger() || type.isInteger(1));
  bool isExact = false;
  APFloat(number).convertToInteger(integer, APFloat::rmTowardZero, &isExact);
  return IntegerAttr::get(getSignless(type), APInt(integer));
}

Tensor Emitter::constant(ArrayRef<double> values, ArrayRef<int64_t> shape,
                         Type elementType) {
  if (failed)
    return {};
  auto type = RankedTensorType::get(shape, getSignless(elementType));
  Value value;
  if (elementType.isF32()) {
    SmallVector<float> floats(values);
    value = createConstant(builder, loc, type,
                           {reinterpret_cast<const char *>(floats.data()),
                            floats.size_in_bytes()});
  } else {
    auto elements = llvm::map_to_vector(values, [&](double number) {
      return getElementAttr(elementType, number);
    });
    value = arith::ConstantOp::create(builder, loc,
                                      DenseElementsAttr::get(type, elements));
  }
  return define(value, Dims(shape.begin(), shape.end()),
                elementType.isUnsignedInteger());
}

Tensor Emitter::fromDims(ArrayRef<Dim> values, ArrayRef<int64_t> shape,
                         Type elementType) {
  if (failed)
    return {};
  Type element = getSignless(elementType);
  auto type = RankedTensorType::get(shape, element);
  Value value;
  if (llvm::all_of(values, [](const Dim &dim) { return dim.getConstant(); })) {
    auto integers = llvm::map_to_vector(values, [&](const Dim &dim) {
      return APInt(64, dim.getOffset()).trunc(element.getIntOrFloatBitWidth());
    });
    value = arith::ConstantOp::create(builder, loc,
                                      DenseElementsAttr::get(type, integers));
  } else {
    auto scalars = llvm::map_to_vector(values, [&](const Dim &dim) -> Value {
      return arith::IndexCastOp::create(builder, loc, element,
                                        materialize(dim));
    });
    value = tensor::FromElementsOp::create(builder, loc, type, scalars);
    evaluator.define(value, values);
  }
  return define(value, Dims(shape.begin(), shape.end()),
                elementType.isUnsignedInteger());
}

//===----------------------------------------------------------------------===//
// Index arithmetic
//===----------------------------------------------------------------------===//

Emitter::Scope::Scope(Emitter &emitter, Block &block)
    : emitter(emitter), guard(emitter.builder) {
  emitter.scopes.emplace_back();
  emitter.builder.setInsertionPointToEnd(&block);
}

void Emitter::discard(Operation *op) {
  op->dropAllReferences();
  op->remove();
  discarded.emplace_back(op);
}

Tensor Emitter::getSeed() {
  if (seed)
    return seed;
  auto function =
      builder.getBlock()->getParent()->getParentOfType<func::FuncOp>();
  (void)function.insertArgument(
      function.getNumArguments(),
      RankedTensorType::get({}, builder.getI64Type()),
      builder.getDictionaryAttr(
          builder.getNamedAttr(NNDialect::kSeedAttr, builder.getUnitAttr())),
      builder.getUnknownLoc());
  return seed =
             define(function.getArguments().back(), {}, /*isUnsigned=*/false);
}

SmallVector<Value> Emitter::lower(const Tensors &tensors) {
  return llvm::map_to_vector(tensors, std::mem_fn(&Tensor::getValue));
}

SmallVector<OpFoldResult> Emitter::lower(const Dims &dims) {
  SmallVector<OpFoldResult> list;
  for (const Dim &dim : dims) {
    // The lowest number marks a dynamic entry in a mixed list.
    if (std::optional<int64_t> number = dim.getConstant())
      list.push_back(
          builder.getIndexAttr(std::max(*number, ShapedType::kDynamic + 1)));
    else
      list.push_back(materialize(dim));
  }
  return list;
}

Value Emitter::materialize(const Dim &dim) {
  for (const auto &scope : scopes)
    if (auto known = scope.find(dim); known != scope.end())
      return known->second;

  Value sum;
  if (const Atom *atom = dim.getAtom()) {
    sum = materialize(*atom);
  } else if (dim.getConstant()) {
    sum = arith::ConstantIndexOp::create(builder, loc, dim.getOffset());
  } else {
    auto add = [&](Value term) {
      sum = sum ? arith::AddIOp::create(builder, loc, sum, term) : term;
    };
    for (const Dim::Term &term : dim.getTerms()) {
      Value value;
      auto multiply = [&](Value factor) {
        value =
            value ? arith::MulIOp::create(builder, loc, value, factor) : factor;
      };
      for (const Atom *factor : term.factors)
        multiply(materialize(Dim(*factor)));
      if (term.coefficient != 1)
        multiply(materialize(term.coefficient));
      add(value);
    }
    if (dim.getOffset() != 0)
      add(materialize(dim.getOffset()));
  }
  indices.try_emplace(sum, dim);
  return scopes.back()[dim] = sum;
}

Value Emitter::materializeCondition(const Dim &condition) {
  using Predicate = arith::CmpIPredicate;
  auto compare = [&](Predicate predicate, const Dim &a, const Dim &b) -> Value {
    Value lhs = materialize(a);
    return arith::CmpIOp::create(builder, loc, predicate, lhs, materialize(b));
  };
  bool isNegated = !condition.getAtom();
  const Atom *atom = (isNegated ? 1 - condition : condition).getAtom();
  if (atom && atom->kind == Atom::Kind::Equal)
    return compare(isNegated ? Predicate::ne : Predicate::eq, atom->operands[0],
                   atom->operands[1]);
  if (atom && atom->kind == Atom::Kind::Less)
    return compare(isNegated ? Predicate::sge : Predicate::slt,
                   atom->operands[0], atom->operands[1]);
  return compare(Predicate::ne, condition, 0);
}

Value Emitter::materialize(const Atom &atom) {
  constexpr unsigned kMaxDepth = 1000;
  if (materializeDepth >= kMaxDepth)
    fail("an extent takes more than {0} steps to compute", kMaxDepth);
  if (failed)
    return materialize(0);
  ++materializeDepth;
  auto operands = llvm::map_to_vector(
      atom.operands, [&](const Dim &operand) { return materialize(operand); });
  --materializeDepth;

  using Predicate = arith::CmpIPredicate;
  auto select = [&](Predicate predicate, Value a, Value b, Value ifTrue,
                    Value ifFalse) -> Value {
    Value holds = arith::CmpIOp::create(builder, loc, predicate, a, b);
    return arith::SelectOp::create(builder, loc, holds, ifTrue, ifFalse);
  };
  Value zero = materialize(0), one = materialize(1);
  switch (atom.kind) {
  case Atom::Kind::Extent:
    return tensor::DimOp::create(builder, loc, atom.value,
                                 materialize(atom.axis));
  case Atom::Kind::Counter:
    return atom.value;
  case Atom::Kind::Element:
    return materializeElement({atom.value, atom.axis});
  case Atom::Kind::Sum:
    return arith::AddIOp::create(builder, loc, operands[0], operands[1]);
  case Atom::Kind::Product:
    return arith::MulIOp::create(builder, loc, operands[0], operands[1]);
  case Atom::Kind::FloorDiv:
    if (isEqual(atom.operands[1], 0) != 0)
      operands[1] = select(Predicate::eq, operands[1], zero, one, operands[1]);
    return arith::FloorDivSIOp::create(builder, loc, operands[0], operands[1]);
  case Atom::Kind::Min:
    return arith::MinSIOp::create(builder, loc, operands[0], operands[1]);
  case Atom::Kind::Max:
    return arith::MaxSIOp::create(builder, loc, operands[0], operands[1]);
  case Atom::Kind::Less:
    return select(Predicate::slt, operands[0], operands[1], one, zero);
  case Atom::Kind::Equal:
    return select(Predicate::eq, operands[0], operands[1], one, zero);
  case Atom::Kind::Select:
    return select(Predicate::ne, operands[0], zero, operands[1], operands[2]);
  case Atom::Kind::Broadcast: {
    Value result = operands.front();
    for (Value operand : llvm::drop_begin(operands))
      result = select(Predicate::eq, result, one, operand, result);
    return result;
  }
  }
  llvm_unreachable("unknown atom");
}

} // namespace mlir::nn::importer
