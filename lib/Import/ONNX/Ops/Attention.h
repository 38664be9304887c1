//===- Attention.h - What the attention ops share ---------------*- C++ -*-===//

#ifndef NN_LIB_IMPORT_ONNX_OPS_ATTENTION_H
#define NN_LIB_IMPORT_ONNX_OPS_ATTENTION_H

#include "Node.h"

#include "nn/Dialect/NN/IR/AttentionOps.h"

namespace mlir::nn::importer {

/// [B, S, heads * size] to [B, S, heads, size].
Tensor splitHeads(Node &node, const Tensor &x, StringRef attribute);

/// The operands of `nn.attention`, of which any after the first three may be
/// null.
struct Attention {
  /// Reads the attribute `scale`. `zeroIsDefault` is ONNX Runtime's reading of
  /// it.
  Attention(Node &node, Tensor query, Tensor key, Tensor value,
            bool zeroIsDefault);

  void restrictTo(const Tensor &allowed) {
    mask = mask ? mask & allowed : allowed;
  }
  void add(const Tensor &term) {
    bias = bias ? bias + widen(term) : widen(term);
  }
  /// Gives [B, heads, S, size], in f32 or better.
  Tensor build() const;

  Tensor query, key, value, mask, bias;
  std::optional<Dim> lowest, highest;
  Scoring scoring;
};

/// Rotates the first features of `x`. `cos` and `sin` have one for each pair.
Tensor rotate(const Tensor &x, const Tensor &cos, const Tensor &sin,
              bool interleaved);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_OPS_ATTENTION_H
