//===- Indexing.cpp - The gather and scatter families ---------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/MovementOps.h"

namespace mlir::nn::importer {

static Tensor getIndices(Node &node, size_t index) {
  Tensor indices = node.input(index);
  node.check(!indices.isFloat() && !indices.isBool() && !indices.isUnsigned(),
             "indices must be signed integers");
  return indices;
}

/// Makes negative indices count from `extent`. They are about to be merged with
/// those of other axes, which would hide one that is out of range.
static Tensor resolveIndices(Node &node, const Tensor &given,
                             const Dim &extent) {
  Tensor indices = convert(given, DataType::Int64);
  checkData(lessEqual(-extent, indices) & less(indices, extent),
            "node '" + node.getName() + "': an index is out of range");
  return where(less(indices, 0), indices + extent, indices);
}

/// Turns the tuples in the last axis of `indices` into row-major positions over
/// the axes of `data` from `first` on, within the batch `position`. Returns the
/// axis after the last one that they index.
static int64_t linearize(Node &node, const Tensor &data, const Tensor &indices,
                         int64_t first, Tensor &position) {
  int64_t count = node.staticDim(indices, -1, "the last extent of 'indices'");
  if (!node.check(count >= 1 && first + count <= data.rank(),
                  "tuples of {0} indices do not fit data of rank {1}", count,
                  data.rank()))
    return 0;
  for (int64_t i = 0; i < count; ++i) {
    Dim extent = data.dim(first + i);
    Tensor index = resolveIndices(node, take(indices, -1, i), extent);
    position = position ? position * extent + index : index;
  }
  return first + count;
}

static void importGather(Node &node) {
  Tensor x = node.input(0), indices = getIndices(node, 1);
  int64_t axis = node.axisAttr(x.rank(), 0);
  // One fixed index is a slice, which needs no check and often no copy.
  const Elements *known = indices.rank() == 0 ? node.peek(indices) : nullptr;
  if (known && known->front().numerator.getConstant()) {
    int64_t index = known->front().numerator.getOffset();
    Dim extent = x.dim(axis);
    node.emitter.require(isLess(index < 0 ? -(index + 1) : index, extent),
                         "index " + Twine(index) + " is out of range" +
                             (extent.getConstant()
                                  ? " for an extent of " + toString(extent)
                                  : ""));
    if (!node.hasFailed())
      node.setOutput(take(x, axis, index));
    return;
  }
  node.setOutput(gather(x, indices, axis));
}

static void importGatherElements(Node &node) {
  Tensor x = node.input(0);
  node.setOutput(emit<GatherElementsOp>(x, getIndices(node, 1),
                                        node.axisAttr(x.rank(), 0)));
}

static void importGatherND(Node &node) {
  Tensor x = node.input(0), indices = getIndices(node, 1);
  int64_t batch = node.intAttr("batch_dims", 0);
  if (!node.check(batch >= 0 && batch < std::min(x.rank(), indices.rank()),
                  "'batch_dims' is {0}, but must be below both ranks", batch))
    return;
  Tensor position;
  if (batch > 0) {
    Dims shape(ArrayRef(x.shape()).take_front(batch));
    for (int64_t axis = 0; axis < batch; ++axis)
      node.emitter.requireEqual(indices.dim(axis), x.dim(axis),
                                "batch extent " + Twine(axis) +
                                    " of 'indices'");
    position = alongAxis(reshape(arange(node.emitter, product(shape)), shape),
                         0, indices.rank() - 1);
  }
  int64_t end = linearize(node, x, indices, batch, position);
  node.setOutput(gather(mergeAxes(x, 0, end), position, 0));
}

/// Updates `data`, taking its axes before `end` as one, at `positions`.
static void scatter(Node &node, const Tensor &data, int64_t end,
                    const Tensor &positions, const Tensor &updates) {
  StringRef reduction = node.choiceAttr(
      "reduction", {"none", "add", "mul", "max", "min", "mean"});
  auto apply = [&](const Tensor &target, const Tensor &values, StringRef kind) {
    return emit<ScatterOp>(target, mergeAxes(positions, 0, positions.rank()),
                           values, *symbolizeScatterReduction(kind),
                           target.isUnsigned());
  };
  Tensor rows = mergeAxes(data, 0, end);
  Tensor values = mergeAxes(updates, 0, positions.rank());
  if (reduction != "mean")
    return node.setOutput(
        reshape(apply(rows, values, reduction), data.shape()));

  node.check(!data.isBool(), "bools have no mean");
  auto wide = [](const Tensor &x) {
    return x.isFloat() ? widen(x) : convert(x, DataType::Int64);
  };
  Tensor totals = apply(wide(rows), wide(values), "add");
  Tensor counts = alongAxis(apply(fullLike(totals, {rows.dim(0)}, 1),
                                  fullLike(totals, {values.dim(0)}, 1), "add"),
                            0, rows.rank());
  // Integers round down.
  if (!data.isFloat())
    totals = totals - modulo(totals, counts);
  rows = convert(totals / counts, data.type());
  node.setOutput(reshape(rows, data.shape()));
}

static void importScatterND(Node &node) {
  Tensor x = node.input(0), indices = getIndices(node, 1),
         updates = node.input(2);
  Tensor position;
  int64_t end = 0;
  // An empty tuple addresses the whole of the data.
  if (indices.dim(-1) == 0)
    position =
        fullLike(indices, Dims(ArrayRef(indices.shape()).drop_back()), 0);
  else
    end = linearize(node, x, indices, 0, position);
  Dims shape = position.shape();
  llvm::append_range(shape, ArrayRef(x.shape()).drop_front(end));
  node.requireShape(updates, shape, "'updates'");
  scatter(node, x, end, position, updates);
}

/// Whether `indices` repeats one index over each row of `x`, as PyTorch's
/// `index_copy` does.
static bool addressesWholeRows(const Tensor &x, const Tensor &indices) {
  auto broadcast = indices.getValue().getDefiningOp<BroadcastOp>();
  if (!broadcast || getRank(broadcast.getInput()) != x.rank())
    return false;
  return llvm::all_of(axisRange(1, x.rank()), [&](int64_t axis) {
    return broadcast.getInput().getType().getDimSize(axis) == 1 &&
           indices.dim(axis) == x.dim(axis) && isLess(0, x.dim(axis)) == 1;
  });
}

static void importScatterElements(Node &node) {
  Tensor x = node.input(0), indices = getIndices(node, 1),
         updates = node.input(2);
  int64_t along = node.axisAttr(x.rank(), 0);
  node.checkRank(indices, "'indices'", x.rank());
  node.requireShape(updates, indices.shape(), "'updates'");
  if (along == 0 && !node.hasFailed() && addressesWholeRows(x, indices)) {
    Tensor first = indices;
    while (first.rank() > 1)
      first = take(first, 1, 0);
    return scatter(node, x, 1, first, updates);
  }
  Tensor position;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Tensor index;
    if (axis == along) {
      index = resolveIndices(node, indices, x.dim(axis));
    } else {
      node.emitter.requireAtLeast(x.dim(axis), indices.dim(axis),
                                  "extent " + Twine(axis) + " of 'data'");
      index =
          alongAxis(arange(node.emitter, indices.dim(axis)), axis, x.rank());
    }
    position = position ? position * x.dim(axis) + index : index;
  }
  scatter(node, x, x.rank(), position, updates);
}

/// Every cell of the cache looks up whether the update covers it.
static void importTensorScatter(Node &node) {
  Tensor cache = node.input(0), update = node.input(1);
  int64_t axis = node.axisAttr(cache.rank(), -2);
  bool wraps = node.choiceAttr("mode", {"linear", "circular"}) == "circular";
  if (!node.check(axis > 0, "'axis' cannot be the batch"))
    return;
  Dim capacity = cache.dim(axis), length = update.dim(axis);
  Dims shape = cache.shape();
  shape[axis] = length;
  node.requireShape(update, shape, "'update'");
  node.emitter.requireAtLeast(capacity, length, "the cache's length");

  Tensor source = alongAxis(arange(node.emitter, capacity), axis, cache.rank());
  if (node.hasInput(2)) {
    Tensor starts = getIndices(node, 2);
    node.requireShape(starts, cache.dim(0), "'write_indices'");
    if (!wraps)
      checkData(lessEqual(0, starts) & lessEqual(starts, capacity - length),
                "node '" + node.getName() +
                    "': a write does not fit in the cache");
    source = source - alongAxis(starts, 0, cache.rank());
  }
  if (wraps)
    source = modulo(source, capacity);
  if (length == 0)
    return node.setOutput(cache);
  Tensor indices = broadcastTo(clamp(source, 0, length - 1), cache.shape());
  node.setOutput(where(lessEqual(0, source) & less(source, length),
                       emit<GatherElementsOp>(update, indices, axis), cache));
}

void addIndexingOps(OpTable &table) {
  table.add("Gather", importGather);
  table.add("GatherElements", importGatherElements);
  table.add("GatherND", importGatherND, "Index tuples of static length");
  table.add("Scatter", importScatterElements);
  table.add("ScatterElements", importScatterElements);
  table.add("ScatterND", importScatterND, "Index tuples of static length");
  table.add("TensorScatter", importTensorScatter);
}

} // namespace mlir::nn::importer
