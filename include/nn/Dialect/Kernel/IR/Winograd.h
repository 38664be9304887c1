// The matrices of Winograd convolution.

#ifndef NN_DIALECT_KERNEL_IR_WINOGRAD_H
#define NN_DIALECT_KERNEL_IR_WINOGRAD_H

#include "nn/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::nn::kernel {

using Matrix = std::vector<std::vector<double>>;

/// Along one axis, results = output * ((kernel * taps) . (input * elements)).
struct WinogradMatrices {
  /// With `whole`, every entry is an integer.
  explicit WinogradMatrices(WinogradAxisAttr axis, bool whole = false);

  /// About how many times the rounding error of a direct sum they give.
  double getAmplification() const;

  Matrix input, kernel, output;
  /// The results come out this many times too large.
  int64_t scale = 1;
};

SmallVector<WinogradAxisAttr> getWinogradAxes(ArrayAttr axes);
int64_t countPoints(ArrayRef<WinogradAxisAttr> axes);

} // namespace mlir::nn::kernel

#endif // NN_DIALECT_KERNEL_IR_WINOGRAD_H
