//===- NNDialect.cpp - The nn dialect -------------------------------------===//

#include "nn/Dialect/NN/IR/NNDialect.h"

#include "nn/Support/Constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::nn;

#include "nn/Dialect/NN/IR/NNDialect.cpp.inc"

namespace {
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void NNDialect::initialize() {
  registerAttributes();
  registerActivationOps();
  registerAttentionOps();
  registerBinaryOps();
  registerContractionOps();
  registerIndexingOps();
  registerMovementOps();
  registerQuantizationOps();
  registerRecurrentOps();
  registerReductionOps();
  registerSelectionOps();
  registerUnaryOps();
  registerWindowOps();
  registerBytecodeInterface();
  registerFoldInterface();
  addInterfaces<Inliner>();
}

Operation *NNDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                          Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

/// Verifies an attribute on a function's argument or result of type `type`.
static LogicalResult verifySignatureAttribute(Operation *op, Type type,
                                              NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  auto require = [&](bool valid, const Twine &expected) -> LogicalResult {
    if (valid)
      return success();
    return op->emitError() << "'" << name << "' must be " << expected
                           << ", got " << value << " on " << type;
  };

  if (name == NNDialect::kNameAttr)
    return require(isa<StringAttr>(value), "a string");
  if (name == NNDialect::kUnsignedAttr)
    return require(isa<UnitAttr>(value) &&
                       getElementTypeOrSelf(type).isSignlessInteger(),
                   "a unit attribute on integers");
  if (name == NNDialect::kSeedAttr)
    return require(isa<UnitAttr>(value) &&
                       type ==
                           RankedTensorType::get({}, Builder(op).getI64Type()),
                   "a unit attribute on tensor<i64>");
  if (name == NNDialect::kStateAttr) {
    auto number = dyn_cast<IntegerAttr>(value);
    return require(number && number.getValue().isNonNegative(),
                   "an integer that is not negative");
  }
  if (name == NNDialect::kRoleAttr) {
    auto role = dyn_cast<StringAttr>(value);
    return require(
        role &&
            (role == NNDialect::kCacheRole || role == NNDialect::kOnceRole ||
             (role == NNDialect::kLengthRole &&
              type == RankedTensorType::get({}, Builder(op).getI64Type()))),
        "\"cache\", \"once\", or on tensor<i64> \"length\"");
  }
  if (name == NNDialect::kDimNamesAttr) {
    auto names = dyn_cast<ArrayAttr>(value);
    auto shaped = dyn_cast<ShapedType>(type);
    return require(names && shaped && shaped.hasRank() &&
                       names.size() == shaped.getShape().size() &&
                       llvm::all_of(names, llvm::IsaPred<StringAttr>),
                   "an array with a string per axis");
  }
  return op->emitError() << "unknown attribute '" << name
                         << "' on an argument or result";
}

LogicalResult NNDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                  unsigned index,
                                                  NamedAttribute attribute) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  return function ? verifySignatureAttribute(
                        op, function.getArgumentTypes()[index], attribute)
                  : success();
}

LogicalResult NNDialect::verifyRegionResultAttribute(Operation *op, unsigned,
                                                     unsigned index,
                                                     NamedAttribute attribute) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  return function ? verifySignatureAttribute(
                        op, function.getResultTypes()[index], attribute)
                  : success();
}

template <typename AttrT>
static bool hasFields(Attribute value, ArrayRef<StringRef> names) {
  auto fields = dyn_cast<DictionaryAttr>(value);
  return fields && llvm::all_of(names, [&](StringRef name) {
           return bool(fields.getAs<AttrT>(name));
         });
}

static bool isTensorEntry(Attribute entry) {
  return hasFields<StringAttr>(entry, {"name"}) &&
         hasFields<TypeAttr>(entry, {"type"}) &&
         isa<RankedTensorType>(
             cast<DictionaryAttr>(entry).getAs<TypeAttr>("type").getValue());
}

/// Verifies what a lowered module says of its artifact. These are builtin
/// attributes, so that a tool without this dialect can read the module.
static LogicalResult verifyArtifactAttribute(Operation *op, StringRef name,
                                             Attribute value) {
  auto requireList = [&](function_ref<bool(Attribute)> isEntry,
                         StringRef entries) -> LogicalResult {
    if (auto list = dyn_cast<ArrayAttr>(value);
        list && llvm::all_of(list, isEntry))
      return success();
    return emitError(op->getLoc(), "'")
           << name << "' must be an array of " << entries;
  };
  if (name == "nn.inputs" || name == "nn.outputs")
    return requireList(isTensorEntry, "{name, type}, with ranked tensor types");
  if (name == "nn.messages")
    return requireList([](Attribute entry) { return isa<StringAttr>(entry); },
                       "strings");
  if (name == "nn.kernels")
    return requireList(
        [](Attribute entry) { return hasFields<StringAttr>(entry, {"name"}); },
        "{name}");
  if (name == "nn.shaders")
    return requireList(
        [](Attribute entry) {
          return hasFields<StringAttr>(entry, {"name"}) &&
                 hasFields<IntegerAttr>(
                     entry, {"bindings", "push_words", "shared_bytes"});
        },
        "{name, bindings, push_words, shared_bytes}");
  if (name == "nn.shared_weights")
    return requireList(
        [](Attribute entry) { return ConstantData::get(entry).has_value(); },
        "constants");
  if ((name == "nn.cuts" || name == "nn.recipes") &&
      !isa<DenseI64ArrayAttr>(value))
    return emitError(op->getLoc(), "'") << name << "' must be an array of i64";
  if ((name == "nn.slots" || name == "nn.packed_bytes") &&
      !isa<IntegerAttr>(value))
    return emitError(op->getLoc(), "'") << name << "' must be an integer";
  if (name == "nn.target" && !hasFields<StringAttr>(value, {"name", "cpu"}))
    return emitError(op->getLoc(), "'nn.target' must be {name, cpu}");
  return success();
}

LogicalResult NNDialect::verifyOperationAttribute(Operation *op,
                                                  NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (name == kUnsignedAttr || name == kDimNamesAttr || name == kStateAttr ||
      name == kSeedAttr || name == kRoleAttr)
    return op->emitError() << "'" << name
                           << "' belongs on a function's argument or result";
  if (name == kKeepFloatAttr && !isa<UnitAttr>(attribute.getValue()))
    return op->emitError() << "'" << name << "' must be a unit attribute";
  return isa<ModuleOp>(op)
             ? verifyArtifactAttribute(op, name, attribute.getValue())
             : success();
}
