// The products of a recurrent layer, in floating point or on integers.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_GATEPRODUCT_H
#define NN_LIB_CONVERSION_NNTOKERNEL_GATEPRODUCT_H

#include "Contraction.h"

namespace mlir::nn::kernel {

/// How a layer's weights and one of its data tensors are quantized, if at all.
struct Quantization {
  /// [direction, row]: i8 weights times these are the real ones, and the data
  /// is quantized row by row as it comes.
  Value weightScales;
  /// [row]: i8 weights divided by these are the real ones, and the data is u8
  /// with the 0-d `dataScale` and `dataShift`.
  Value weightDivisors, dataScale, dataShift;
};

/// Multiplies data by some gates of one direction's [D, rows, depth] weights.
/// Gate g and unit u use the row `firstRow + g * units + u`.
class GateProduct {
public:
  struct Rows {
    int64_t direction;
    Extent firstRow, units;
    int64_t gates;
  };

  /// Packs the weights, so it belongs before the time loop.
  GateProduct(Kit &b, TargetAttr target, Value weights, Rows rows,
              Quantization quantization, Type realType);

  /// `prepare` adds the outputs. `tail` gets each gate's sum as a real number.
  Values emit(Value data, function_ref<void(Contraction &)> prepare,
              function_ref<Scalars(Contraction &, ArrayRef<Scalar>)> tail);

private:
  Kit &b;
  Rows rows;
  Quantization quantization;
  Type realType;
  PackedWeights packed;
  Value columnSums;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_GATEPRODUCT_H
