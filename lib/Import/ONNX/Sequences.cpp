//===- Sequences.cpp - Sequences and optionals, as tensors ----------------===//

#include "Sequences.h"

namespace mlir::nn::importer {

Tensor makeValue(Emitter &emitter, Sequence sequence) {
  if (emitter.hasFailed())
    return {};
  return {emitter, std::make_shared<const Sequence>(std::move(sequence))};
}

Sequence asSequence(const Tensor &value) {
  if (const Sequence *sequence = value.getSequence())
    return *sequence;
  Sequence present{{value}};
  present.isOptional = true;
  return present;
}

static ArrayRef<Dim> getItemShape(const Sequence &sequence) {
  ArrayRef<Dim> shape = sequence.stack.shape();
  return shape.drop_front(!shape.empty());
}

Sequence makeRagged(Sequence sequence, uint32_t axes) {
  if (axes && !sequence.raggedAxes && sequence.stack) {
    Emitter &emitter = sequence.stack.getEmitter();
    ArrayRef<Dim> shape = getItemShape(sequence);
    auto rank = static_cast<int64_t>(shape.size());
    sequence.extents = broadcastTo(
        emitter.fromDims(shape, rank, emitter.getType(DataType::Int64)),
        {sequence.length(), rank});
  }
  sequence.raggedAxes |= axes;
  return sequence;
}

/// Joins stacks.
static Sequence join(ArrayRef<Sequence> parts) {
  Dims shape(getItemShape(parts.front()));
  Sequence result;
  for (const Sequence &part : parts) {
    if (!part.stack)
      return {};
    if (getItemShape(part).size() != shape.size()) {
      part.stack.getEmitter().fail(
          "a sequence whose length or positions are known only at run time "
          "must hold tensors of one rank");
      return {};
    }
    result.raggedAxes |= part.raggedAxes;
    for (auto [axis, dim] : llvm::enumerate(getItemShape(part))) {
      result.raggedAxes |= uint32_t{dim != shape[axis]} << axis;
      shape[axis] = maxOf(shape[axis], dim);
    }
  }
  Tensors stacks, extents;
  for (const Sequence &part : parts) {
    extents.push_back(makeRagged(part, result.raggedAxes).extents);
    Tensor &padded = stacks.emplace_back(part.stack);
    for (auto [axis, dim] : llvm::enumerate(getItemShape(part)))
      padded = padAxis(padded, axis + 1, 0, shape[axis] - dim);
  }
  result.stack = concat(stacks, 0);
  if (result.raggedAxes)
    result.extents = concat(extents, 0);
  return result;
}

static Sequence stackOne(const Tensor &item) {
  Sequence one;
  one.stack = unsqueeze(item, 0);
  return one;
}

Sequence toStack(const Sequence &sequence) {
  if (sequence.items.empty())
    return sequence;
  Sequence all = join(llvm::map_to_vector<1>(sequence.items, stackOne));
  all.isOptional = sequence.isOptional;
  return all;
}

Sequence makeEmptyLike(const Sequence &like, Region &region) {
  Dims shape = {0};
  for (const Dim &dim : getItemShape(like))
    shape.push_back(dim.isLocalTo(region) ? 0 : dim);
  Sequence empty;
  empty.isOptional = like.isOptional;
  empty.stack = fullLike(like.stack, shape, 0);
  return makeRagged(empty, like.raggedAxes);
}

static Sequence sliceItems(Sequence sequence, const Dim &start,
                           const Dim &end) {
  sequence.stack = slice(sequence.stack, 0, start, end);
  sequence.extents = slice(sequence.extents, 0, start, end);
  return sequence;
}

/// Cuts the ragged axes of `x`, whose last axes are an item's, to `shape`.
static Tensor crop(Tensor x, const Sequence &sequence, const Tensor &shape) {
  int64_t rank = getItemShape(sequence).size();
  for (int64_t axis = 0; x && shape && axis < rank; ++axis)
    if (sequence.isRagged(axis))
      x = slice(x, axis - rank, 0,
                maxOf(x.getEmitter().readInteger({shape.getValue(), axis}), 0));
  return x;
}

Tensor getItem(Emitter &emitter, const Sequence &sequence,
               const Dim &position) {
  if (!sequence.items.empty() && position.getConstant())
    return sequence.items[position.getOffset()];
  Sequence all = toStack(sequence);
  Tensor index = toTensor(emitter, position);
  return crop(gather(all.stack, index, 0), all, gather(all.extents, index, 0));
}

Sequence insertItem(const Sequence &sequence, const Dim &position,
                    const Tensor &item) {
  if (!sequence.stack && (position.getConstant() || sequence.items.empty())) {
    Sequence longer = sequence;
    longer.items.insert(
        longer.items.begin() + position.getConstant().value_or(0), item);
    return longer;
  }
  Sequence all = toStack(sequence);
  if (position == all.length())
    return join({all, stackOne(item)});
  return join({sliceItems(all, 0, position), stackOne(item),
               sliceItems(all, position, kToEnd)});
}

Sequence eraseItem(const Sequence &sequence, const Dim &position) {
  if (!sequence.stack && position.getConstant()) {
    Sequence shorter = sequence;
    shorter.items.erase(shorter.items.begin() + position.getOffset());
    return shorter;
  }
  Sequence all = toStack(sequence);
  return join(
      {sliceItems(all, 0, position), sliceItems(all, position + 1, kToEnd)});
}

Tensor stackItems(const Sequence &sequence) {
  if (!sequence.raggedAxes)
    return sequence.stack;
  Tensor shape = max(sequence.extents, 0, /*keepDims=*/false);
  Tensor agrees = equal(sequence.extents, shape);
  for (int64_t axis = 0; axis < sequence.stack.rank() - 1; ++axis)
    if (sequence.isRagged(axis))
      checkData(take(agrees, 1, axis),
                "tensors that are joined differ in extent " + Twine(axis));
  return crop(sequence.stack, sequence, shape);
}

Tensor concatItems(const Sequence &sequence, int64_t axis) {
  Sequence others = sequence;
  others.raggedAxes &= ~(uint32_t{1} << axis);
  Tensor all = stackItems(others);
  Tensor joined = mergeAxes(moveAxis(all, 0, axis), axis, axis + 2);
  if (!joined || !sequence.isRagged(axis))
    return joined;
  Tensor isReal = less(arange(all.getEmitter(), all.dim(axis + 1)),
                       slice(sequence.extents, 1, axis, axis + 1));
  return gather(joined, findTrue(isReal), axis);
}

Tensors flatten(ArrayRef<Tensor> values) {
  Tensors parts;
  for (const Tensor &value : values) {
    const Sequence *sequence = value.getSequence();
    if (!sequence) {
      parts.push_back(value);
      continue;
    }
    llvm::append_range(parts, sequence->items);
    if (sequence->stack)
      parts.push_back(sequence->stack);
    if (sequence->raggedAxes)
      parts.push_back(sequence->extents);
  }
  return parts;
}

Tensors unflatten(ArrayRef<Tensor> parts, ArrayRef<Tensor> like) {
  Tensors values;
  for (const Tensor &value : like) {
    if (!value.getSequence()) {
      values.push_back(parts.consume_front());
      continue;
    }
    Sequence sequence = *value.getSequence();
    for (Tensor &item : sequence.items)
      item = parts.consume_front();
    if (sequence.stack)
      sequence.stack = parts.consume_front();
    if (sequence.raggedAxes)
      sequence.extents = parts.consume_front();
    values.push_back(makeValue(value.getEmitter(), std::move(sequence)));
  }
  return values;
}

} // namespace mlir::nn::importer
