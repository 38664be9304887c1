//===- Selection.cpp - Ops whose extents depend on data -------------------===//

#include "Iteration.h"

#include "nn/Dialect/NN/IR/BinaryOps.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/SelectionOps.h"

namespace mlir::nn::importer {

/// The index along each axis of `shape`, for row-major `positions`.
static Tensors unravel(Tensor positions, ArrayRef<Dim> shape) {
  Tensors indices(shape.size());
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    Dim extent = maxOf(shape[axis], 1);
    Tensor outer = positions / extent;
    indices[axis] = positions - outer * extent;
    positions = outer;
  }
  indices[0] = positions;
  return indices;
}

static void importNonZero(Node &node) {
  Tensor x = node.input(0), positions = findTrue(convert(x, DataType::Bool));
  node.setOutput(x.rank() == 0 ? fullLike(positions, {0, positions.dim(0)}, 0)
                               : stack(unravel(positions, x.shape()), 0));
}

static void importCompress(Node &node) {
  Tensor x = node.input(0), condition = node.input(1);
  node.checkRank(condition, "'condition'", 1);
  if (!node.hasAttr("axis"))
    x = mergeAxes(x, 0, x.rank());
  int64_t axis = node.axisAttr(x.rank(), 0);
  node.setOutput(
      gather(x, findTrue(slice(condition, 0, 0, x.dim(axis))), axis));
}

/// The indices that sort the rows of a matrix, by its first column first.
static Tensor sortRows(Node &node, const Tensor &rows) {
  if (rows.dim(1) == 1)
    return argsort(take(rows, 1, 0));
  Tensors sorted = repeat(
      node, rows.dim(1), {arange(node.emitter, rows.dim(0))},
      [&](const Tensor &counter, ArrayRef<Tensor> order) {
        Tensor column = gather(rows, rows.dim(1) - 1 - counter, 1);
        return Step{{gather(order[0], argsort(gather(column, order[0], 0)), 0)},
                    {}};
      });
  return sorted.empty() ? Tensor() : sorted[0];
}

/// `y` such that `y[permutation[i]] = values[i]`.
static Tensor unpermute(const Tensor &values, const Tensor &permutation) {
  return emit<ScatterOp>(fullLike(values, values.shape(), 0), permutation,
                         values, ScatterReduction::None, false);
}

static void importUnique(Node &node) {
  Emitter &emitter = node.emitter;
  Tensor x = node.input(0);
  if (!node.hasAttr("axis"))
    x = mergeAxes(x, 0, x.rank());
  int64_t axis = node.axisAttr(x.rank(), 0);
  Tensor rows = mergeAxes(moveAxis(x, axis, 0), 1, x.rank());
  if (rows.isBool())
    rows = convert(rows, DataType::Int8);
  Dim length = x.dim(axis);

  // Equal rows form runs once they are sorted.
  Tensor order = sortRows(node, rows), places = arange(emitter, length);
  Tensor previous = gather(order, maximum(places - 1, 0), 0);
  Tensor differs =
      binary<NotEqualOp>(gather(rows, order, 0), gather(rows, previous, 0));
  Tensor isNew = equal(places, 0) | max(differs, 1, /*keepDims=*/false);
  Tensor starts = findTrue(isNew), runs = arange(emitter, starts.dim(0));
  Tensor ends =
      gather(concat({starts, fullLike(starts, {1}, length)}, 0), runs + 1, 0);
  Tensor first = gather(order, starts, 0), counts = ends - starts;
  Tensor inverse = unpermute(emit<CumsumOp>(convert(isNew, DataType::Int64),
                                            int64_t{0}, false, false) -
                                 1,
                             order);
  if (!node.boolAttr("sorted", true)) {
    Tensor appearance = argsort(first);
    first = gather(first, appearance, 0);
    counts = gather(counts, appearance, 0);
    inverse = gather(unpermute(runs, appearance), inverse, 0);
  }
  node.setOutputs({gather(x, first, axis), first, inverse, counts});
}

static void importNonMaxSuppression(Node &node) {
  Emitter &emitter = node.emitter;
  Tensor boxes = node.input(0), scores = node.input(1);
  node.checkRank(boxes, "'boxes'", 3);
  emitter.requireEqual(boxes.dim(2), 4, "the last extent of 'boxes'");
  Tensor a = slice(boxes, 2, 0, 2), b = slice(boxes, 2, 2, 4);
  boxes = node.boolAttr("center_point_box")
              ? concat({a - b / 2, a + b / 2}, 2)
              : concat({minimum(a, b), maximum(a, b)}, 2);
  Dim limit =
      node.hasInput(2) ? node.dimInput(2, "max_output_boxes_per_class") : 0;
  Tensor overlap =
      node.hasInput(3) ? node.scalarInput(3) : fullLike(scores, {}, 0);
  checkData(lessEqual(0, overlap) & lessEqual(overlap, 1),
            "node '" + node.getName() + "': 'iou_threshold' is not in [0, 1]");
  Tensor kept = emitter.create<SuppressOp>(
      boxes, scores, overlap, node.scalarInput(4),
      emitter.materialize(minOf(maxOf(limit, 0), boxes.dim(1))));
  Tensor positions = findTrue(lessEqual(0, kept));
  if (node.hasFailed())
    return;
  Tensors columns = unravel(positions, kept.shape());
  columns.back() = gather(mergeAxes(kept, 0, 3), positions, 0);
  node.setOutput(stack(columns, 1));
}

static void importTopK(Node &node) {
  Emitter &emitter = node.emitter;
  Tensor x = node.input(0);
  int64_t axis = node.axisAttr(x.rank(), -1);
  Dim k = node.opset < 10 ? node.intAttr("k") : node.dimInput(1, "K");
  // Without it the order is unspecified, so sorted is right too.
  node.boolAttr("sorted", true);
  bool smallest = !node.boolAttr("largest", true);
  Tensors results;
  if (k.getConstant()) {
    results = emitter.createAll<TopKOp>(x, axis, k.getOffset(), smallest,
                                        x.isUnsigned());
  } else {
    emitter.requireAtLeast(k, 0, "'K'");
    emitter.requireAtLeast(x.dim(axis), k, "the sorted extent");
    // The clamp changes nothing, and states the bound.
    Value count = emitter.materialize(minOf(maxOf(k, 0), x.dim(axis)));
    results = emitter.createAll<PartialSortOp>(x, axis, count, smallest,
                                               x.isUnsigned());
  }
  node.setOutputs({results[0], results[1].withUnsigned(false)});
}

void addSelectionOps(OpTable &table) {
  table.add("Compress", importCompress);
  table.add("NonMaxSuppression", importNonMaxSuppression);
  table.add("NonZero", importNonZero);
  table.add("TopK", importTopK);
  table.add("Unique", importUnique);
}

} // namespace mlir::nn::importer
