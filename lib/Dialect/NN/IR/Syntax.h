//===- Syntax.h - The custom directives of the ops' syntax ----------------===//

#ifndef NN_LIB_DIALECT_NN_IR_SYNTAX_H
#define NN_LIB_DIALECT_NN_IR_SYNTAX_H

#include "mlir/IR/OpImplementation.h"
#include "nn/Dialect/NN/IR/NNDialect.h"

namespace mlir::nn {

/// A bare order, as in `NHWC`.
ParseResult parseOrder(AsmParser &parser, OrderAttr &order);
void printOrder(AsmPrinter &printer, Operation *, OrderAttr order);

/// A bare list, as in `[2, 2]`, for an attribute that is optional.
inline ParseResult parseList(AsmParser &parser, DenseI64ArrayAttr &list) {
  return parser.parseCustomAttributeWithFallback(list);
}
inline void printList(AsmPrinter &printer, Operation *,
                      DenseI64ArrayAttr list) {
  printer.printStrippedAttrOrType(list);
}

/// A bare axis name, as in `C`.
ParseResult parseAxisName(AsmParser &parser, StringAttr &name);
void printAxisName(AsmPrinter &printer, Operation *, StringAttr name);

/// A bare activation, as in `hard_sigmoid(0.2, 0.5)`.
ParseResult parseActivation(AsmParser &parser, ActivationAttr &activation);
void printActivation(AsmPrinter &printer, ActivationAttr activation);
ParseResult parseActivations(AsmParser &parser, ArrayAttr &activations);
void printActivations(AsmPrinter &printer, Operation *, ArrayAttr activations);

/// A tensor type, whose element type is also an attribute of the op.
ParseResult parseTypeAndElement(AsmParser &parser, Type &type,
                                TypeAttr &element);
void printTypeAndElement(AsmPrinter &printer, Operation *, Type type, TypeAttr);

/// A function type, or one type that stands for all operands and the result.
ParseResult parseSameTypeList(AsmParser &parser, ArrayRef<Type *> types);
void printSameTypeList(AsmPrinter &printer, ArrayRef<Type> types);

template <typename... Types>
ParseResult parseSameTypes(AsmParser &parser, Types &...types) {
  return parseSameTypeList(parser, {&types...});
}
template <typename... Types>
void printSameTypes(AsmPrinter &printer, Operation *, Types... types) {
  printSameTypeList(printer, {types...});
}

} // namespace mlir::nn

#endif // NN_LIB_DIALECT_NN_IR_SYNTAX_H
