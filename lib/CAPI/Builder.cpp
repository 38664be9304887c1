#include "nn-c/Builder.h"

#include "nn/Dialect/NN/IR/OpSupport.h"
#include "nn/Support/Constants.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/CAPI/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::nn;

struct NNBuilder {
  NNBuilder() {
    context.loadDialect<NNDialect, arith::ArithDialect, func::FuncDialect,
                        tensor::TensorDialect>();
    context.printOpOnDiagnostic(false);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      // The first message has the cause, and the rest its consequences.
      if (error.empty())
        error = diagnostic.str();
    });
    function =
        func::FuncOp::create(loc, "main", builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(function->addEntryBlock());
  }

  MlirValue fail(const Twine &message) {
    error = message.str();
    return {nullptr};
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OpBuilder builder{&context};
  Location loc = builder.getUnknownLoc();
  /// It has no terminator and no type until it is written.
  OwningOpRef<func::FuncOp> function;
  SmallVector<Value> outputs;
  SmallVector<DictionaryAttr> inputAttributes, outputAttributes;
  std::string error;

  struct PendingOp {
    SmallVector<Value> operands;
    SmallVector<int32_t> segments;
    NamedAttrList attributes;
    SmallVector<Attribute> activations;
    std::string error;
  } pending;
};

NNBuilder *nnBuilderCreate() { return new NNBuilder(); }

void nnBuilderDestroy(NNBuilder *self) { delete self; }

MlirStringRef nnBuilderGetError(NNBuilder *self) {
  return wrap(StringRef(self->error));
}

void nnBuilderSetLocation(NNBuilder *self, MlirStringRef name, unsigned line) {
  StringAttr text = self->builder.getStringAttr(unwrap(name));
  self->loc =
      line ? Location(FileLineColLoc::get(text, line, 0)) : NameLoc::get(text);
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

static SmallVector<std::pair<StringRef, Type>>
getElementTypes(MLIRContext *context) {
  Builder b(context);
  return {{"bool", b.getI1Type()},       {"int8", b.getI8Type()},
          {"int16", b.getI16Type()},     {"int32", b.getI32Type()},
          {"int64", b.getI64Type()},     {"float16", b.getF16Type()},
          {"bfloat16", b.getBF16Type()}, {"float32", b.getF32Type()},
          {"float64", b.getF64Type()}};
}

static Type parseElementType(MLIRContext *context, StringRef name) {
  if (name.starts_with("uint"))
    name = name.drop_front();
  for (auto [candidate, type] : getElementTypes(context))
    if (candidate == name)
      return type;
  return {};
}

/// Null, with the error set, if the type is unknown or the shape too large.
static RankedTensorType getType(NNBuilder *self, MlirStringRef name,
                                ArrayRef<int64_t> shape) {
  Type element = parseElementType(&self->context, unwrap(name));
  if (!element) {
    self->fail("the element type '" + unwrap(name) + "' is not supported");
    return {};
  }
  SmallVector<int64_t> extents;
  int64_t bytes = getElementBytes(element);
  for (int64_t extent : shape) {
    extents.push_back(extent < 0 ? ShapedType::kDynamic : extent);
    if (llvm::MulOverflow(bytes, std::max<int64_t>(extent, 1), bytes)) {
      self->fail("the shape is too large");
      return {};
    }
  }
  return RankedTensorType::get(extents, element);
}

static NamedAttrList describe(Builder &builder, MlirStringRef name,
                              bool isUnsigned) {
  NamedAttrList attributes;
  attributes.append(NNDialect::kNameAttr, builder.getStringAttr(unwrap(name)));
  if (isUnsigned)
    attributes.append(NNDialect::kUnsignedAttr, builder.getUnitAttr());
  return attributes;
}

MlirValue nnBuilderAddInput(NNBuilder *self, MlirStringRef name,
                            MlirStringRef typeName, intptr_t rank,
                            const int64_t *shape,
                            const MlirStringRef *dimNames) {
  RankedTensorType type = getType(self, typeName, ArrayRef(shape, rank));
  if (!type)
    return {nullptr};
  NamedAttrList attributes =
      describe(self->builder, name, unwrap(typeName).starts_with("u"));
  auto names =
      llvm::map_to_vector(ArrayRef(dimNames, rank),
                          [](MlirStringRef text) { return unwrap(text); });
  if (!llvm::all_of(names, std::mem_fn(&StringRef::empty)))
    attributes.append(NNDialect::kDimNamesAttr,
                      self->builder.getStrArrayAttr(names));
  self->inputAttributes.push_back(attributes.getDictionary(&self->context));
  return wrap(self->function->front().addArgument(type, self->loc));
}

MlirValue nnBuilderAddConstant(NNBuilder *self, MlirStringRef typeName,
                               intptr_t rank, const int64_t *shape,
                               MlirStringRef data) {
  RankedTensorType type = getType(self, typeName, ArrayRef(shape, rank));
  if (!type)
    return {nullptr};
  if (!type.hasStaticShape() ||
      data.length !=
          type.getNumElements() * getElementBytes(type.getElementType()))
    return self->fail("the constant's data does not fit its shape");
  return wrap(createConstant(self->builder, self->loc, type,
                             ArrayRef(data.data, data.length)));
}

void nnBuilderAddOutput(NNBuilder *self, MlirValue tensor, MlirStringRef name,
                        bool isUnsigned) {
  self->outputs.push_back(unwrap(tensor));
  self->outputAttributes.push_back(
      describe(self->builder, name, isUnsigned).getDictionary(&self->context));
}

intptr_t nnTensorGetRank(MlirValue tensor) { return getRank(unwrap(tensor)); }

int64_t nnTensorGetExtent(MlirValue tensor, intptr_t axis) {
  return std::max<int64_t>(getTensorType(unwrap(tensor)).getDimSize(axis), -1);
}

MlirStringRef nnTensorGetType(MlirValue tensor) {
  Type element = getElementType(unwrap(tensor));
  for (auto [name, type] : getElementTypes(element.getContext()))
    if (type == element)
      return wrap(name);
  return wrap(StringRef());
}

//===----------------------------------------------------------------------===//
// Extents
//===----------------------------------------------------------------------===//

MlirValue nnBuilderAddNumber(NNBuilder *self, int64_t number) {
  return wrap(arith::ConstantIndexOp::create(self->builder, self->loc, number)
                  .getResult());
}

MlirValue nnBuilderAddExtent(NNBuilder *self, MlirValue tensor, intptr_t axis) {
  Value value = unwrap(tensor);
  if (!isTensor(value.getType()) || axis < 0 || axis >= getRank(value))
    return self->fail("there is no axis " + Twine(axis));
  return wrap(
      self->builder.createOrFold<tensor::DimOp>(self->loc, value, axis));
}

MlirValue nnBuilderCombineExtents(NNBuilder *self, NNExtentOperator kind,
                                  MlirValue lhs, MlirValue rhs) {
  using Operator = Extent::Operator;
  constexpr Operator kOperators[] = {Operator::Add, Operator::Sub,
                                     Operator::Mul, Operator::Div,
                                     Operator::Min, Operator::Max};
  Value a = unwrap(lhs), b = unwrap(rhs);
  if (static_cast<size_t>(kind) >= std::size(kOperators) ||
      !a.getType().isIndex() || !b.getType().isIndex())
    return self->fail("only extents combine, by an NNExtentOperator");
  EmittingShapeContext shapes(self->builder, self->loc);
  return wrap(shapes.materialize(Extent::apply(
      kOperators[kind], shapes.getExtent(a), shapes.getExtent(b))));
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

void nnBuilderPushOperand(NNBuilder *self, intptr_t count,
                          const MlirValue *values) {
  for (MlirValue value : ArrayRef(values, count)) {
    if (!value.ptr || unwrap(value).getContext() != &self->context)
      self->pending.error = "an operand is null, or belongs to another builder";
    self->pending.operands.push_back(unwrap(value));
  }
  self->pending.segments.push_back(count);
}

void nnBuilderSetUnit(NNBuilder *self, MlirStringRef name) {
  self->pending.attributes.set(unwrap(name), self->builder.getUnitAttr());
}

void nnBuilderSetInteger(NNBuilder *self, MlirStringRef name, int64_t value) {
  self->pending.attributes.set(unwrap(name),
                               self->builder.getI64IntegerAttr(value));
}

void nnBuilderSetFloat(NNBuilder *self, MlirStringRef name, double value) {
  self->pending.attributes.set(unwrap(name),
                               self->builder.getF64FloatAttr(value));
}

void nnBuilderSetIntegers(NNBuilder *self, MlirStringRef name, intptr_t count,
                          const int64_t *values) {
  self->pending.attributes.set(unwrap(name), self->builder.getDenseI64ArrayAttr(
                                                 ArrayRef(values, count)));
}

template <typename AttrT, typename Enum>
static Attribute getEnumAttr(MLIRContext *context, std::optional<Enum> value) {
  return value ? AttrT::get(context, *value) : Attribute();
}

/// An attribute's name decides its kind, in every op.
static Attribute parseKeyword(NNBuilder *self, StringRef name,
                              StringRef keyword) {
  MLIRContext *context = &self->context;
  if (name.ends_with("order"))
    return OrderAttr::getChecked([&] { return emitError(self->loc); }, context,
                                 keyword);
  if (name == "element_type") {
    Type type = parseElementType(context, keyword);
    return type ? TypeAttr::get(type) : Attribute();
  }
  if (name == "direction")
    return getEnumAttr<DirectionAttr>(context, symbolizeDirection(keyword));
  if (name == "divisor")
    return getEnumAttr<DivisorAttr>(context, symbolizeDivisor(keyword));
  if (name == "mode")
    return getEnumAttr<PadModeAttr>(context, symbolizePadMode(keyword));
  if (name == "reduction")
    return getEnumAttr<ScatterReductionAttr>(
        context, symbolizeScatterReduction(keyword));
  if (name == "rounding")
    return getEnumAttr<RoundingAttr>(context, symbolizeRounding(keyword));
  return StringAttr::get(context, keyword);
}

void nnBuilderSetKeyword(NNBuilder *self, MlirStringRef name,
                         MlirStringRef keyword) {
  if (Attribute attribute = parseKeyword(self, unwrap(name), unwrap(keyword)))
    self->pending.attributes.set(unwrap(name), attribute);
  else
    self->pending.error =
        ("'" + unwrap(keyword) + "' is not a valid " + unwrap(name)).str();
}

void nnBuilderPushActivation(NNBuilder *self, MlirStringRef kind, double alpha,
                             double beta) {
  if (std::optional<ActivationKind> known =
          symbolizeActivationKind(unwrap(kind)))
    self->pending.activations.push_back(
        ActivationAttr::get(&self->context, *known, alpha, beta));
  else
    self->pending.error =
        ("'" + unwrap(kind) + "' is not an activation of a gate").str();
}

/// Gives `op`, whose result types are placeholders, its real ones.
static LogicalResult inferAndVerify(Operation *op) {
  // Inference relies on the attributes and operands that this checks.
  if (failed(op->getName().verifyInvariants(op)))
    return failure();
  if (auto inferring = dyn_cast<InferTypeOpInterface>(op)) {
    SmallVector<Type> types;
    if (failed(inferring.inferReturnTypes(
            op->getContext(), op->getLoc(), op->getOperands(),
            op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
            op->getRegions(), types)))
      return failure();
    for (auto [result, type] : llvm::zip(op->getResults(), types))
      result.setType(type);
  }
  return op->getName().verifyRegionInvariants(op);
}

MlirLogicalResult nnBuilderAddOp(NNBuilder *self, MlirStringRef opName,
                                 intptr_t numResults, MlirValue *results) {
  NNBuilder::PendingOp pending = std::exchange(self->pending, {});
  OpBuilder &builder = self->builder;
  self->error.clear();
  auto fail = [&](const Twine &message) {
    self->fail(message);
    return mlirLogicalResultFailure();
  };
  auto name = RegisteredOperationName::lookup(unwrap(opName), &self->context);
  if (!name || !isa<NNDialect>(name->getDialect()))
    return fail("there is no op '" + unwrap(opName) + "'");
  if (!pending.error.empty())
    return fail(pending.error);
  if (!pending.activations.empty())
    pending.attributes.set("activations",
                           builder.getArrayAttr(pending.activations));
  for (NamedAttribute attribute : pending.attributes)
    if (!llvm::is_contained(name->getAttributeNames(), attribute.getName()))
      return fail(unwrap(opName) + " has no attribute '" +
                  attribute.getName().strref() + "'");
  if (name->hasTrait<OpTrait::AttrSizedOperandSegments>())
    pending.attributes.set("operandSegmentSizes",
                           builder.getDenseI32ArrayAttr(pending.segments));

  OperationState state(self->loc, *name);
  state.addOperands(pending.operands);
  state.types.assign(numResults,
                     RankedTensorType::get({}, builder.getF32Type()));
  OwningOpRef<Operation *> op = Operation::create(state);
  auto emitError = [&] { return op->emitOpError(); };
  if ((!pending.attributes.empty() &&
       failed(op->setPropertiesFromAttribute(
           pending.attributes.getDictionary(&self->context), emitError))) ||
      failed(inferAndVerify(*op)))
    return mlirLogicalResultFailure();
  for (OpResult result : op->getResults())
    results[result.getResultNumber()] = wrap(result);
  builder.insert(op.release());
  return mlirLogicalResultSuccess();
}

MlirLogicalResult nnBuilderWrite(NNBuilder *self, bool asBytecode,
                                 MlirStringCallback callback, void *userData) {
  self->error.clear();
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(self->builder.getUnknownLoc());
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  IRMapping mapping;
  auto function = cast<func::FuncOp>(
      builder.clone(*self->function->getOperation(), mapping));
  Block &body = function.front();
  auto outputs = llvm::map_to_vector(
      self->outputs, [&](Value value) { return mapping.lookup(value); });
  builder.setInsertionPointToEnd(&body);
  func::ReturnOp::create(builder, function.getLoc(), outputs);
  function.setType(builder.getFunctionType(body.getArgumentTypes(),
                                           ValueRange(outputs).getTypes()));
  function.setAllArgAttrs(self->inputAttributes);
  function.setAllResultAttrs(self->outputAttributes);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  if (failed(verify(*module)))
    return mlirLogicalResultFailure();

  mlir::detail::CallbackOstream stream(callback, userData);
  if (asBytecode)
    return wrap(writeBytecodeToFile(*module, stream));
  module->print(stream);
  return mlirLogicalResultSuccess();
}
