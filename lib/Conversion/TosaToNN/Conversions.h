//===- Conversions.h - The parts of the conversion of TOSA ----------------===//

#ifndef NN_LIB_CONVERSION_TOSATONN_CONVERSIONS_H
#define NN_LIB_CONVERSION_TOSATONN_CONVERSIONS_H

#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "nn/Dialect/NN/IR/OpKit.h"

namespace mlir::nn {

/// Gives every tensor within `root` an element type that nn has.
LogicalResult makeTypesPlain(Operation *root);

// These give the result of a TOSA op, or null to leave it to upstream.
Value convertTosaElementwise(OpKit &b, Operation *op);
Value convertTosaStructured(OpKit &b, Operation *op);

/// `tosa.cast`, whose types may have been unsigned.
Value convertTosaCast(OpKit &b, Value input, Type elementType,
                      bool fromUnsigned = false, bool toUnsigned = false);

/// Whether `tensor` is a constant of zeros.
inline bool isZero(Value tensor) {
  std::optional<ConstantData> data = ConstantData::get(tensor);
  return data && data->isAll(0);
}

/// Whether `op` lets NaN through, as nn's ops do.
template <typename OpT>
bool propagatesNaN(OpT op) {
  return op.getNanMode() == tosa::NanPropagationMode::PROPAGATE ||
         !isFloatTensor(op->getOperand(0).getType());
}

} // namespace mlir::nn

#endif // NN_LIB_CONVERSION_TOSATONN_CONVERSIONS_H
