//===- Masks.h - What a tensor says about which keys a query sees ---------===//

#ifndef NN_LIB_DIALECT_NN_TRANSFORMS_MASKS_H
#define NN_LIB_DIALECT_NN_TRANSFORMS_MASKS_H

#include "ExtentProver.h"

namespace mlir::nn {

/// One condition on the last two axes, rows `i` and columns `j`, or any tensor
/// of booleans.
struct Condition {
  /// Null for `j - i <= diagonal`.
  Value mask;
  Extent diagonal = 0;
  bool isNegated = false;
};

/// A tensor with two values: `yes` where all the conditions hold.
struct TwoValues {
  SmallVector<Condition, 2> conditions;
  double yes = 1, no = 0;

  /// Arranges that `yes` is `wanted`. Only one condition can be turned around.
  bool orient(double wanted);
};

/// Sees through the ways in which exporters compute masks.
class MaskAnalysis {
public:
  explicit MaskAnalysis(ExtentProver &prover) : prover(prover) {}

  /// It succeeds for every tensor of booleans. The conditions broadcast to it.
  std::optional<TwoValues> analyze(Value tensor);

private:
  /// Integers that are `offset` plus each index times its axis's step.
  struct Ramp {
    SmallVector<int64_t> steps;
    Extent offset = 0;
  };

  std::optional<TwoValues> compute(Value tensor);
  std::optional<TwoValues> combine(Operation *op);
  std::optional<TwoValues> compare(Operation *op);
  std::optional<Ramp> findRamp(Value tensor);
  std::optional<Ramp> subtractRamps(Operation *op, int64_t sign);
  /// Whether `op` at most adds leading axes, or repeats axes of a static 1.
  bool onlySpreads(Operation *op);

  ExtentProver &prover;
  DenseMap<Value, std::optional<TwoValues>> known;
  /// Bounds the work for one tensor, and with it the depth of the recursion.
  int steps = 0, depth = 0;
};

} // namespace mlir::nn

#endif // NN_LIB_DIALECT_NN_TRANSFORMS_MASKS_H
