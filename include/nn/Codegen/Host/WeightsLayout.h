// Where each constant lies among an artifact's weights.

#ifndef NN_CODEGEN_HOST_WEIGHTSLAYOUT_H
#define NN_CODEGEN_HOST_WEIGHTSLAYOUT_H

#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Support/Constants.h"

namespace mlir::nn::kernel {

class WeightsLayout {
public:
  /// Starts with any weights that `module` shares.
  WeightsLayout(ModuleOp module, int64_t alignment);

  /// The offset of a constant that `ConstantData` reads. It is appended unless
  /// its bytes are there already.
  int64_t place(Attribute constant);

  ArrayAttr getConstants() const;
  SmallVector<int64_t> getStarts() const;
  int64_t getBytes() const { return bytes; }

  /// All the bytes. A module that owns its blobs loses those of the constants.
  DenseResourceElementsAttr concatenate() const;

private:
  struct Entry {
    Attribute constant;
    ConstantData data;
    int64_t offset;
  };

  ModuleOp module;
  int64_t alignment, bytes = 0;
  SmallVector<Entry, 0> entries;
  DenseMap<Attribute, int64_t> offsets;
  DenseMap<StringRef, int64_t> offsetsOfBlobs;
};

/// Replaces each `nnk.constant` and `nnk.packed` of `host` by its place.
LogicalResult layOutWeights(ModuleOp module, HostOp host, int64_t alignment);

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_HOST_WEIGHTSLAYOUT_H
