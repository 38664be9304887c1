// Chooses whether, and in which tiles, a convolution uses Winograd's algorithm.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_WINOGRADPLAN_H
#define NN_LIB_CONVERSION_NNTOKERNEL_WINOGRADPLAN_H

#include "ConvOperands.h"

namespace mlir::nn::kernel {

/// How one spatial axis is computed.
struct AxisPlan {
  WinogradAxisAttr transform;
  /// A longer kernel is cut into pieces of the transform's taps, over which the
  /// product slides as a convolution does.
  int64_t pieces;

  bool isTransformed() const { return transform.getPoints() > 1; }
  /// The tiles that hold `results`.
  Extent countTiles(Extent results) const {
    int64_t dilation = transform.getDilation();
    return ceilDiv(results, dilation * transform.getOutputs()) * dilation;
  }
};

struct WinogradLimits {
  /// The most results of a tile along an axis.
  int64_t largestTile;
  /// Whether each call transforms the weights.
  bool transformsWeights;
};

/// Empty if direct convolution is about as fast.
SmallVector<AxisPlan> planWinograd(const ConvOperands &conv, CpuAttr cpu,
                                   WinogradLimits limits);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_WINOGRADPLAN_H
