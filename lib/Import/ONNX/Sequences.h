//===- Sequences.h - Sequences and optionals, as tensors ------------------===//
//
// A sequence is a list of tensors for as long as the importer knows its length
// and positions. Otherwise its items are stacked. An optional that may be
// absent is a sequence of at most one item; a present one may be just its
// value.
//
//===----------------------------------------------------------------------===//

#ifndef NN_LIB_IMPORT_ONNX_SEQUENCES_H
#define NN_LIB_IMPORT_ONNX_SEQUENCES_H

#include "Formulas.h"

namespace mlir::nn::importer {

struct Sequence {
  Dim length() const { return stack ? stack.dim(0) : Dim(items.size()); }
  bool isRagged(int64_t axis) const { return (raggedAxes >> axis) & 1; }

  /// The items of a list.
  Tensors items = {};
  /// Or else all items along a new first axis, padded to one shape.
  Tensor stack = {};
  /// A bit for each axis along which they may differ. If there is one,
  /// `extents` has a row with the shape of each.
  uint32_t raggedAxes = 0;
  Tensor extents = {};
  bool isOptional = false;
};

Tensor makeValue(Emitter &emitter, Sequence sequence);

/// The sequence that `value` is. A tensor is a present optional.
Sequence asSequence(const Tensor &value);

/// A list without items stays one, since nothing tells their rank.
Sequence toStack(const Sequence &sequence);
/// Makes a stack ragged along `axes` as well.
Sequence makeRagged(Sequence sequence, uint32_t axes);
/// A stack without items, of the kind of `like`. Extents that exist only within
/// `region` become 0.
Sequence makeEmptyLike(const Sequence &like, Region &region);

/// Positions are within range, and not negative.
Tensor getItem(Emitter &emitter, const Sequence &sequence, const Dim &position);
Sequence insertItem(const Sequence &sequence, const Dim &position,
                    const Tensor &item);
Sequence eraseItem(const Sequence &sequence, const Dim &position);

/// A stack's items along a new first axis. They must have one shape.
Tensor stackItems(const Sequence &sequence);
/// A stack's items joined along one of their own axes.
Tensor concatItems(const Sequence &sequence, int64_t axis);

/// The tensors that hold `values`, for a branch or a loop to pass on.
Tensors flatten(ArrayRef<Tensor> values);
/// The inverse, for values of the kinds of `like`.
Tensors unflatten(ArrayRef<Tensor> parts, ArrayRef<Tensor> like);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_SEQUENCES_H
