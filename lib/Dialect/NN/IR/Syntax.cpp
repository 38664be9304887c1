//===- Syntax.cpp - The custom directives of the ops' syntax --------------===//

#include "Syntax.h"

using namespace mlir;
using namespace mlir::nn;

ParseResult nn::parseOrder(AsmParser &parser, OrderAttr &order) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef axes;
  if (parser.parseOptionalKeyword(&axes))
    return parser.parseAttribute(order);
  order = parser.getChecked<OrderAttr>(loc, parser.getContext(), axes);
  return success(order != nullptr);
}

void nn::printOrder(AsmPrinter &printer, Operation *, OrderAttr order) {
  printer << order.getAxes();
}

ParseResult nn::parseAxisName(AsmParser &parser, StringAttr &name) {
  StringRef keyword;
  if (parser.parseKeyword(&keyword))
    return failure();
  name = parser.getBuilder().getStringAttr(keyword);
  return success();
}

void nn::printAxisName(AsmPrinter &printer, Operation *, StringAttr name) {
  printer << name.getValue();
}

ParseResult nn::parseActivation(AsmParser &parser, ActivationAttr &activation) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  std::optional<ActivationKind> kind = symbolizeActivationKind(name);
  if (!kind)
    return parser.emitError(loc) << "unknown activation '" << name << "'";

  SmallVector<double, 2> parameters;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalParen, [&] {
        return parser.parseFloat(parameters.emplace_back());
      }))
    return failure();
  unsigned expected = ActivationAttr::getNumParameters(*kind);
  if (parameters.size() != expected)
    return parser.emitError(loc) << "'" << name << "' takes " << expected
                                 << " parameters, got " << parameters.size();
  parameters.resize(2);
  activation = ActivationAttr::get(parser.getContext(), *kind, parameters[0],
                                   parameters[1]);
  return success();
}

void nn::printActivation(AsmPrinter &printer, ActivationAttr activation) {
  printer << stringifyActivationKind(activation.getKind());
  unsigned count = ActivationAttr::getNumParameters(activation.getKind());
  if (count == 0)
    return;
  printer << '(' << activation.getAlphaAttr().getValue();
  if (count == 2)
    printer << ", " << activation.getBetaAttr().getValue();
  printer << ')';
}

ParseResult nn::parseActivations(AsmParser &parser, ArrayAttr &activations) {
  SmallVector<Attribute> list;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        ActivationAttr activation;
        ParseResult result = parseActivation(parser, activation);
        list.push_back(activation);
        return result;
      }))
    return failure();
  activations = parser.getBuilder().getArrayAttr(list);
  return success();
}

void nn::printActivations(AsmPrinter &printer, Operation *,
                          ArrayAttr activations) {
  printer << '[';
  llvm::interleaveComma(
      activations.getAsRange<ActivationAttr>(), printer,
      [&](ActivationAttr activation) { printActivation(printer, activation); });
  printer << ']';
}

ParseResult nn::parseTypeAndElement(AsmParser &parser, Type &type,
                                    TypeAttr &element) {
  RankedTensorType tensor;
  if (parser.parseType(tensor))
    return failure();
  type = tensor;
  element = TypeAttr::get(tensor.getElementType());
  return success();
}

void nn::printTypeAndElement(AsmPrinter &printer, Operation *, Type type,
                             TypeAttr) {
  printer << type;
}

ParseResult nn::parseSameTypeList(AsmParser &parser, ArrayRef<Type *> types) {
  SMLoc loc = parser.getCurrentLocation();
  Type type;
  if (parser.parseType(type))
    return failure();
  auto function = dyn_cast<FunctionType>(type);
  if (!function) {
    for (Type *each : types)
      *each = type;
    return success();
  }
  if (function.getNumInputs() != types.size() - 1 ||
      function.getNumResults() != 1)
    return parser.emitError(loc)
           << "expected " << types.size() - 1
           << " operand types and one result type, got " << type;
  for (auto [each, input] : llvm::zip(types, function.getInputs()))
    *each = input;
  *types.back() = function.getResult(0);
  return success();
}

void nn::printSameTypeList(AsmPrinter &printer, ArrayRef<Type> types) {
  if (llvm::all_equal(types))
    printer << types.front();
  else
    printer.printFunctionalType(types.drop_back(), types.take_back());
}
