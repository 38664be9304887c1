//===- NNAttrs.cpp - Attributes of the nn dialect -------------------------===//

#include "Syntax.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "nn/Dialect/NN/IR/NNDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

#include "nn/Dialect/NN/IR/NNEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "nn/Dialect/NN/IR/NNAttrs.cpp.inc"

void NNDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "nn/Dialect/NN/IR/NNAttrs.cpp.inc"
      >();
}

LogicalResult OrderAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                StringRef axes) {
  if (axes.empty())
    return emitError() << "an order needs at least one axis";
  for (char name : axes) {
    if (name == '_')
      continue;
    if (!llvm::isUpper(name))
      return emitError() << "an axis is a capital letter or '_', got '" << name
                         << "' in " << axes;
    if (axes.count(name) > 1)
      return emitError() << "axis " << name << " appears twice in " << axes;
  }
  return success();
}

Attribute OrderAttr::parse(AsmParser &parser, Type) {
  OrderAttr order;
  if (parser.parseLess() || parseOrder(parser, order) || parser.parseGreater())
    return {};
  return order;
}

void OrderAttr::print(AsmPrinter &printer) const {
  printer << '<' << getAxes() << '>';
}

OrderAttr OrderAttr::getChannelsFirst(MLIRContext *context,
                                      unsigned spatialRank) {
  return get(context, ("NC" + StringRef("DHW").take_back(spatialRank)).str());
}

OrderAttr OrderAttr::getChannelsLast(MLIRContext *context,
                                     unsigned spatialRank) {
  return get(context,
             ("N" + StringRef("DHW").take_back(spatialRank) + "C").str());
}

SmallVector<int64_t> OrderAttr::getSpatialAxes() const {
  StringRef axes = getAxes();
  SmallVector<int64_t> positions;
  for (auto [position, name] : llvm::enumerate(axes))
    if (name != 'N' && name != 'C')
      positions.push_back(position);
  llvm::sort(positions,
             [&](int64_t a, int64_t b) { return axes[a] < axes[b]; });
  return positions;
}

bool OrderAttr::isPermutationOf(OrderAttr other) const {
  return !contains('_') && getRank() == other.getRank() &&
         llvm::all_of(getAxes(), [&](char c) { return other.contains(c); });
}

SmallVector<int64_t> OrderAttr::getPermutationTo(OrderAttr other) const {
  return llvm::map_to_vector<6>(other.getAxes(),
                                [&](char name) { return indexOf(name); });
}

OrderAttr OrderAttr::permute(ArrayRef<int64_t> permutation) const {
  std::string axes;
  for (int64_t position : permutation)
    axes += getAxes()[position];
  return get(getContext(), axes);
}

unsigned ActivationAttr::getNumParameters(ActivationKind kind) {
  switch (kind) {
  case ActivationKind::Affine:
  case ActivationKind::ScaledTanh:
  case ActivationKind::HardSigmoid:
    return 2;
  case ActivationKind::LeakyRelu:
  case ActivationKind::ThresholdRelu:
  case ActivationKind::Elu:
    return 1;
  default:
    return 0;
  }
}

ActivationAttr ActivationAttr::get(MLIRContext *context, ActivationKind kind,
                                   double alpha, double beta) {
  Builder builder(context);
  unsigned count = getNumParameters(kind);
  return Base::get(context, kind,
                   builder.getF64FloatAttr(count > 0 ? alpha : 0),
                   builder.getF64FloatAttr(count > 1 ? beta : 0));
}

Attribute ActivationAttr::parse(AsmParser &parser, Type) {
  ActivationAttr activation;
  if (parser.parseLess() || parseActivation(parser, activation) ||
      parser.parseGreater())
    return {};
  return activation;
}

void ActivationAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printActivation(printer, *this);
  printer << '>';
}
