//===- Quantization.h - What the quantized ops share ------------*- C++ -*-===//

#ifndef NN_LIB_IMPORT_ONNX_OPS_QUANTIZATION_H
#define NN_LIB_IMPORT_ONNX_OPS_QUANTIZATION_H

#include "Node.h"

namespace mlir::nn::importer {

// In these, a zero point may be null, and the parameters broadcast.

Tensor quantize(const Tensor &x, const Tensor &scale, const Tensor &zeroPoint,
                Type type);
/// Gives f32.
Tensor dequantize(const Tensor &x, const Tensor &scale,
                  const Tensor &zeroPoint);
/// The parameters have an element for each `block` along `axis`.
Tensor dequantizeBlocks(const Tensor &x, const Tensor &scale,
                        const Tensor &zeroPoint, int64_t axis, int64_t block);

/// Makes a scale or zero point, for a tensor or for each index of an axis of
/// `x`, broadcast against `x`.
Tensor spread(const Tensor &parameter, const Tensor &x, int64_t axis);

/// (a - aZero) * (b - bZero), for matrices of bytes.
Tensor multiplyCentered(Node &node, const Tensor &a, const Tensor &aZero,
                        const Tensor &b, const Tensor &bZero);

/// Takes a sum in units of `unit` to the type of `zeroPoint`.
Tensor requantize(const Tensor &total, const Tensor &unit, const Tensor &scale,
                  const Tensor &zeroPoint);

struct DynamicQuantization {
  explicit DynamicQuantization(const Tensor &x);
  Tensor values, scale, zeroPoint;
};

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_OPS_QUANTIZATION_H
