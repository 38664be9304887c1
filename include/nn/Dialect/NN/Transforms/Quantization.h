//===- Quantization.h - int8 with a scale for each line -------------------===//

#ifndef NN_DIALECT_NN_TRANSFORMS_QUANTIZATION_H
#define NN_DIALECT_NN_TRANSFORMS_QUANTIZATION_H

#include "mlir/IR/Builders.h"

namespace mlir::nn {

/// `values` in [-127, 127] times `scales` approximates a tensor.
struct QuantizedLines {
  Value values, scales;
};

/// Quantizes each line of `tensor` along `axis`, which the scales keep as 1,
/// with nn ops. NaN and infinity end up in the scale, and so in everything
/// computed from the line.
QuantizedLines quantizeLines(ImplicitLocOpBuilder &b, Value tensor,
                             int64_t axis);

} // namespace mlir::nn

#endif // NN_DIALECT_NN_TRANSFORMS_QUANTIZATION_H
