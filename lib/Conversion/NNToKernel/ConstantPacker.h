// Packs constant weights, or leaves that to the artifact.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_CONSTANTPACKER_H
#define NN_LIB_CONVERSION_NNTOKERNEL_CONSTANTPACKER_H

#include "Weights.h"

#include "nn/Dialect/Kernel/IR/Packing.h"

namespace mlir::nn::kernel {

/// Builds an `nnk.packed`.
struct ConstantPacker {
  ConstantPacker(Kit &b, const Weights &weights, Type element, int64_t panel,
                 int64_t group = 1);

  /// `constant` is indexed as the weights' own source is. Its elements are
  /// taken from `stored`, if there is that.
  void addSource(Value constant, TypedAttr stored = {});
  /// Constants, unless the module shares its weights. The first of them takes
  /// any `shape`.
  Values create(ArrayRef<int64_t> shape = {});

  Kit &b;
  const Weights &weights;
  PackedOp::Properties op;
};

/// The elements of a constant, or of what `nnk.packed` gives.
std::optional<ConstantData> getPackedData(Value tensor);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_CONSTANTPACKER_H
