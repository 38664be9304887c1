//===- Elements.h - Tensors that users give as text -----------------------===//

#ifndef NN_SUPPORT_ELEMENTS_H
#define NN_SUPPORT_ELEMENTS_H

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::nn {

/// Returns NumPy's name for an element type. An unsigned one is `ui8` and so
/// on.
std::string getNumpyName(Type elementType);

/// Reads numbers that are separated by commas, and perhaps in brackets, as the
/// bytes of elements of `elementType`.
llvm::Expected<std::string> parseElements(StringRef text, Type elementType);

} // namespace mlir::nn

#endif // NN_SUPPORT_ELEMENTS_H
