// Weights with which pmaddubsw is exact.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_SHORTSUMS_H
#define NN_LIB_CONVERSION_NNTOKERNEL_SHORTSUMS_H

#include "Weights.h"

namespace mlir::nn::kernel {

/// The operands of an `nnk.contract` with a `run`.
struct ShortSums {
  /// Nothing if the weights are not constant, or too many of them are large.
  static std::optional<ShortSums> pack(Kit &b, const Weights &weights,
                                       int64_t panel);

  int64_t run;
  Value tensor;
  /// Null if no weight had to be left out.
  Value excess;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_SHORTSUMS_H
