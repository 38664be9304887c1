// What every generator of attention shares.

#ifndef NN_DIALECT_KERNEL_IR_ATTENTION_H
#define NN_DIALECT_KERNEL_IR_ATTENTION_H

#include "nn/Dialect/Kernel/IR/Access.h"
#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Dialect/NN/IR/OpSupport.h"

namespace mlir::nn::kernel {

/// An nnk.attend on memrefs. Every access takes a row of the batch, a head, a
/// token, and then a feature or a key. `Scalar`s may be vectors.
struct AttendShape {
  AttendShape(Kit &b, AttendOp op);

  /// Where an online softmax starts its maximum. Unlike minus infinity, it can
  /// be subtracted from a hidden score.
  static constexpr double kLeastMaximum = -0x1.fffffep127;

  bool hasBand() const { return lowest || highest; }
  bool maySkipKeys() const {
    return (hasBand() || mask) && scoring.hidesWholly();
  }
  /// Whether a query that sees no key takes its result from all of them.
  bool blindRowsNeedKeys() const { return std::isfinite(scoring.fill); }

  /// The keys in the band of some query from `first` to `last`, or all where
  /// the i1 `skips` is false.
  std::pair<Extent, Extent> getKeys(Extent first, Extent last,
                                    Value skips) const;
  /// An i1 that is true only if a query may skip what lies outside its band.
  Value maySkipBeyondBand(
      Extent row, Extent head, Extent query,
      function_ref<Value(const Access &, ArrayRef<Extent>)> load) const;

  /// Takes a scaled product to its score. `diagonal` is an i32, the key less
  /// the query. What the op lacks is null.
  Scalar adjust(Scalar product, Scalar diagonal, Scalar isSeen,
                Scalar added) const;
  /// From a weighted sum of values, and the sum of the weights.
  Scalar finish(Scalar sum, Scalar weights) const;

  Kit &b;
  Scoring scoring;
  Extent batch, queries, keys;
  int64_t keyHeads, group;
  /// The features of a key and of a value.
  int64_t depth, width;
  /// What the queries are multiplied by.
  double factor;
  Access query, key, value, output;
  std::optional<Access> mask, bias;
  std::optional<Extent> lowest, highest;
};

} // namespace mlir::nn::kernel

#endif // NN_DIALECT_KERNEL_IR_ATTENTION_H
