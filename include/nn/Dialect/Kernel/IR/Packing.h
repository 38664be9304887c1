// What an `nnk.packed` gives, now or as an artifact loads.

#ifndef NN_DIALECT_KERNEL_IR_PACKING_H
#define NN_DIALECT_KERNEL_IR_PACKING_H

#include "nn/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::nn::kernel {

/// The attributes of an op that verifies, or will.
class Packing {
public:
  explicit Packing(const PackedOp::Properties &properties);

  /// The results, with the axes that `nnk.contract` describes.
  SmallVector<RankedTensorType> getTypes() const;
  /// Constants of `types`, which may be those in other shapes.
  SmallVector<TypedAttr> evaluate(TypeRange types) const;
  /// What `excess_words` must be for `run`.
  int64_t countExcessWords() const;
  /// The `Recipe` for sources and results that lie at these offsets.
  SmallVector<int64_t> getRecipe(ArrayRef<int64_t> from = {},
                                 ArrayRef<int64_t> to = {}) const;

  LogicalResult verify(function_ref<InFlightDiagnostic()> emitError) const;

private:
  /// Returns the words of excess that it came to.
  int64_t follow(char *to, char *excess) const;
  bool fitsItsForm() const;
  bool staysWithin(size_t source) const;

  PackedOp::Properties op;
  ArrayRef<int64_t> sizes, leading, window;
  int64_t sums = 0, columns = 0, depth = 0, panel, group, run, excessWords,
          block, sourceBits, sourceBlock;
  Type element;
};

} // namespace mlir::nn::kernel

#endif // NN_DIALECT_KERNEL_IR_PACKING_H
