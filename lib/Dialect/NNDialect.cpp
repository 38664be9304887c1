//===- NNDialect.cpp - The nn dialect -------------------------------------===//

#include "nn/Dialect/NNDialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::nn;

#include "nn/Dialect/NNDialect.cpp.inc"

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
  registerBinaryOps();
  registerContractionOps();
  registerIndexingOps();
  registerMovementOps();
  registerRecurrentOps();
  registerReductionOps();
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

/// Null unless `type` is a ranked tensor without an encoding.
static Type getPlainElementType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() ? tensor.getElementType() : Type();
}

bool nn::isFloatTensor(Type type) {
  return isa_and_present<Float16Type, BFloat16Type, Float32Type, Float64Type>(
      getPlainElementType(type));
}

bool nn::isIntegerTensor(Type type) {
  auto integer = dyn_cast_if_present<IntegerType>(getPlainElementType(type));
  return integer && integer.isSignless() &&
         llvm::is_contained({8u, 16u, 32u, 64u}, integer.getWidth());
}

bool nn::isBoolTensor(Type type) {
  Type element = getPlainElementType(type);
  return element && element.isSignlessInteger(1);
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
  if (name == NNDialect::kStateAttr) {
    auto number = dyn_cast<IntegerAttr>(value);
    return require(number && number.getValue().isNonNegative(),
                   "an integer that is not negative");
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

// Code generation keeps notes of its own under the dialect's prefix, so only a
// misplaced signature attribute is an error.
LogicalResult NNDialect::verifyOperationAttribute(Operation *op,
                                                  NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (name == kUnsignedAttr || name == kDimNamesAttr || name == kStateAttr)
    return op->emitError() << "'" << name
                           << "' belongs on a function's argument or result";
  return success();
}
