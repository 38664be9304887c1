// Weights of a few bits, in the format of `#nnk.blocks`.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_BLOCKS_H
#define NN_LIB_CONVERSION_NNTOKERNEL_BLOCKS_H

#include "Weights.h"

namespace mlir::nn::kernel {

/// What a product's left operand allows.
struct LhsForm {
  /// Whether the depth is its last axis, so that it can be grouped and padded.
  bool endsInDepth = true;
  /// If not 0, it is bytes with a scale for each block of this many.
  int64_t block = 0;
};

struct PackedBlocks {
  /// Nothing unless the weights are constant blocks along their depth. `cpu`
  /// is null for a GPU.
  static std::optional<PackedBlocks>
  pack(Kit &b, CpuAttr cpu, const Weights &weights, int64_t panel, LhsForm lhs);

  BlocksAttr format;
  /// The depth of one block.
  int64_t depth;
  /// Whether the left operand's own blocks line up, and are multiplied as
  /// integers.
  bool isScaled;
  /// [leading..., column / panel, window..., block, word]
  Value tensor;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_BLOCKS_H
