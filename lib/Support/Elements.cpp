//===- Elements.cpp - Tensors that users give as text ---------------------===//

#include "nn/Support/Elements.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::nn;

std::string nn::getNumpyName(Type type) {
  if (!type)
    return "unknown";
  if (type.isInteger(1))
    return "bool";
  std::string kind = type.isBF16()              ? "bfloat"
                     : isa<FloatType>(type)     ? "float"
                     : type.isUnsignedInteger() ? "uint"
                                                : "int";
  return kind + std::to_string(type.getIntOrFloatBitWidth());
}

/// Appends the bytes of `text` read as `type`. Returns false if it is not one.
static bool appendElement(StringRef text, Type type, std::string &bytes) {
  unsigned width = type.getIntOrFloatBitWidth();
  uint64_t bits = 0;
  if (auto floatType = dyn_cast<FloatType>(type)) {
    APFloat number(floatType.getFloatSemantics());
    auto status = number.convertFromString(text, APFloat::rmNearestTiesToEven);
    if (llvm::errorToBool(status.takeError()) ||
        (*status & APFloat::opOverflow))
      return false;
    bits = number.bitcastToAPInt().getZExtValue();
  } else if (width == 1) {
    bits = text == "1" || text.equals_insensitive("true");
    if (!bits && text != "0" && !text.equals_insensitive("false"))
      return false;
  } else if (type.isUnsignedInteger()) {
    if (text.getAsInteger(10, bits) || !llvm::isUIntN(width, bits))
      return false;
  } else {
    int64_t integer = 0;
    if (text.getAsInteger(10, integer) || !llvm::isIntN(width, integer))
      return false;
    bits = integer;
  }
  bytes.append(reinterpret_cast<const char *>(&bits),
               llvm::divideCeil(width, 8));
  return true;
}

llvm::Expected<std::string> nn::parseElements(StringRef text, Type type) {
  std::string bytes;
  for (StringRef element : llvm::split(text.trim("[] "), ','))
    if (!appendElement(element.trim(), type, bytes))
      return llvm::createStringError(
          "'" + element + "' is not a value of type " + getNumpyName(type));
  return bytes;
}
