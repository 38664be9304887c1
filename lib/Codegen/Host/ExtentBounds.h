//===- ExtentBounds.h -----------------------------------------------------===//
//
// Bounds, in terms of the input shapes, on integers that depend on data.
//
//===----------------------------------------------------------------------===//

#ifndef NN_CODEGEN_HOST_EXTENTBOUNDS_H
#define NN_CODEGEN_HOST_EXTENTBOUNDS_H

#include "nn/Support/Kit.h"

namespace mlir::nn::kernel {

/// Inclusive, and absent where there is none.
struct Bounds {
  std::optional<Extent> low, high;
  /// Whether the value may lie far below its bound, as a count does. A choice
  /// between two shapes does not.
  bool isLoose = true;
};

/// Interval arithmetic whose ends are extents. It ignores overflow, so what
/// relies on a bound checks it at run time.
class ExtentBounds {
public:
  /// `exact` are the values that follow from the input shapes.
  ExtentBounds(Kit &b, const DenseSet<Value> &exact) : b(b), exact(exact) {}

  /// Emits arithmetic on exact values, wherever the kit points.
  Bounds get(Value index);

private:
  Bounds compute(Value value);

  Kit &b;
  const DenseSet<Value> &exact;
  DenseMap<Value, Bounds> known;
};

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_HOST_EXTENTBOUNDS_H
