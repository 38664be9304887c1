//===- Movement.cpp - Ops that rearrange elements -------------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/MovementOps.h"

namespace mlir::nn::importer {

static void importTranspose(Node &node) {
  Tensor x = node.input(0);
  Ints permutation =
      node.hasAttr("perm")
          ? node.intsAttr("perm")
          : llvm::to_vector(llvm::reverse(axisRange(0, x.rank())));
  node.setOutput(transpose(x, permutation));
}

static void importConcat(Node &node) {
  Tensors inputs = node.allInputs();
  node.setOutput(concat(inputs, node.intAttr("axis")));
}

static void importSplit(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.axisAttr(x.rank(), 0), count = node.getNumOutputs();
  node.check(count > 0 && node.intAttr("num_outputs", count) == count,
             "'num_outputs' is not the number of outputs");
  Dims sizes;
  if (node.opset >= 13 && node.hasInput(1))
    sizes = node.dimsInput(1, "split");
  else if (node.opset < 13)
    llvm::append_range(sizes, node.intsAttr("split"));
  if (sizes.empty() && !node.hasFailed()) {
    Dim size = ceilDiv(x.dim(axis), count);
    sizes.assign(count, size);
    if (node.opset >= 18)
      sizes.back() = x.dim(axis) - size * (count - 1);
  }
  node.check(sizes.size() == node.getNumOutputs(),
             "'split' has {0} entries for {1} outputs", sizes.size(), count);
  for (auto [index, piece] :
       llvm::enumerate(node.emitter.createAll<SplitOp>(x, axis, sizes)))
    node.setOutput(index, piece);
}

/// A slice of fixed length that moves with a loop's counter reads like a
/// gather.
static Tensor sliceInLoop(Node &node, const Tensor &x, int64_t axis,
                          const Dim &start, const Dim &end, int64_t step) {
  node.check(step > 0,
             "a slice that moves within a loop needs a positive step");
  auto resolve = [&](const Dim &bound) {
    Dim extent = x.dim(axis);
    return minOf(selectOf(isLess(bound, 0), maxOf(bound + extent, 0), bound),
                 extent);
  };
  Dim length = resolve(end) - resolve(start), first = resolve(start);
  if (length.dependsOnLoop()) {
    // The bounds may still be in range, which the gather checks.
    node.emitter.require(1 - isLess(start, 0), "a moving slice starts below 0");
    node.emitter.require(1 - isLess(end, 0), "a moving slice ends below 0");
    length = end - start;
    first = start;
  }
  Tensor steps = arange(node.emitter, maxOf(ceilDiv(length, step), 0));
  return gather(x, steps * Dim(step) + first, axis);
}

static void importSlice(Node &node) {
  Tensor x = node.input(0);
  auto getBounds = [&](StringRef name, size_t index) {
    if (node.opset >= 10)
      return node.dimsInput(index, name);
    node.check(node.hasAttr(name), "the attribute '{0}' is missing", name);
    Ints bounds = node.intsAttr(name);
    return Dims(bounds.begin(), bounds.end());
  };
  Dims starts = getBounds("starts", 1), ends = getBounds("ends", 2);
  Ints axes = node.resolveAxes(
      node.movedInts("axes", 3, 10).value_or(axisRange(0, starts.size())),
      x.rank());
  Ints steps = node.opset >= 10 && node.hasInput(4) ? node.intsInput(4, "steps")
                                                    : Ints(starts.size(), 1);
  if (!node.check(llvm::all_equal(
                      {starts.size(), ends.size(), axes.size(), steps.size()}),
                  "'starts', 'ends', 'axes' and 'steps' differ in length"))
    return;
  for (auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps)) {
    // No extent tells a larger step from this one.
    step = std::clamp(step, -kMaxElements, kMaxElements);
    // Older exporters write "to the end" as the largest int32.
    if (end == std::numeric_limits<int32_t>::max()) {
      node.emitter.require(1 - isLess(end, x.dim(axis)),
                           "an axis is too long for a 32-bit bound");
      end = kToEnd;
    }
    // To exporters and ONNX Runtime it means that in either direction.
    if (end == kToEnd && step < 0)
      end = -kToEnd;
    x = start.dependsOnLoop() || end.dependsOnLoop()
            ? sliceInLoop(node, x, axis, start, end, step)
            : slice(x, axis, start, end, step);
  }
  node.setOutput(x);
}

static void importPad(Node &node) {
  Tensor x = node.input(0), value;
  Dims pads;
  Ints axes = axisRange(0, x.rank());
  if (node.opset < 11) {
    llvm::append_range(pads, node.intsAttr("pads"));
    value = Operand(node.floatAttr("value", 0)).resolve(x);
  } else {
    pads = node.dimsInput(1, "pads");
    if (Tensor given = node.optionalInput(2); product(given.shape()) != 0)
      value = reshape(given, {});
    if (node.hasInput(3))
      axes = node.resolveAxes(node.intsInput(3, "axes"), x.rank());
  }
  auto mode = *symbolizePadMode(
      node.choiceAttr("mode", {"constant", "edge", "reflect", "wrap"}));
  if (!node.check(pads.size() == 2 * axes.size(),
                  "'pads' has {0} entries for {1} axes", pads.size(),
                  axes.size()))
    return;
  Dims low(x.rank(), 0), high(x.rank(), 0);
  for (auto [index, axis] : llvm::enumerate(axes)) {
    low[axis] = pads[index];
    high[axis] = pads[index + axes.size()];
    if (mode == PadMode::Constant)
      continue;
    // What is cropped is gone before the other side copies from it.
    Dim first = maxOf(-low[axis], 0);
    x = slice(x, axis, first, x.dim(axis) + minOf(high[axis], 0));
    low[axis] = maxOf(low[axis], 0);
    high[axis] = maxOf(high[axis], 0);
  }
  if (mode != PadMode::Constant || isAll(value, 0))
    value = Tensor();
  node.setOutput(emit<PadOp>(x, low, high, mode, value));
}

static void importCenterCropPad(Node &node) {
  Tensor x = node.input(0);
  Dims sizes = node.dimsInput(1, "shape");
  Ints axes = node.hasAttr("axes")
                  ? node.resolveAxes(node.intsAttr("axes"), x.rank())
                  : axisRange(0, x.rank());
  node.check(sizes.size() == axes.size(),
             "'shape' and 'axes' differ in length");
  for (auto [axis, size] : llvm::zip(axes, sizes)) {
    Dim growth = size - x.dim(axis), low = truncDiv(growth, 2);
    x = padAxis(x, axis, low, growth - low);
  }
  node.setOutput(x);
}

static void importTile(Node &node) {
  node.setOutput(emit<TileOp>(node.input(0), node.dimsInput(1, "repeats")));
}

static OrderAttr getImageOrder(Node &node) {
  return OrderAttr::getChannelsFirst(node.emitter.getBuilder().getContext(), 2);
}

static void importDepthToSpace(Node &node) {
  Tensor x = node.input(0);
  int64_t block = node.intAttr("blocksize");
  if (node.choiceAttr("mode", {"DCR", "CRD"}) == "CRD") {
    Dim area = Dim(block) * block;
    Tensor split =
        reshapeAxes(x, 1, 2, {floorDiv(x.dim(1), area), block, block});
    node.checkRank(x, "the input", 4);
    Tensor mixed = transpose(split, {0, 1, 4, 2, 5, 3});
    return node.setOutput(mergeAxes(mergeAxes(mixed, 4, 6), 2, 4));
  }
  node.setOutput(emit<Depth2SpaceOp>(x, getImageOrder(node), block));
}

static void importSpaceToDepth(Node &node) {
  Tensor x = node.input(0);
  int64_t block = node.intAttr("blocksize");
  Tensor y = emit<Space2DepthOp>(x, getImageOrder(node), block);
  if (node.choiceAttr("mode", {"DCR", "CRD"}) == "CRD")
    y = mergeAxes(
        moveAxis(reshapeAxes(y, 1, 2, {Dim(block) * block, x.dim(1)}), 2, 1), 1,
        3);
  node.setOutput(y);
}

static void importReverseSequence(Node &node) {
  Tensor x = node.input(0), lengths = convert(node.input(1), DataType::Int64);
  int64_t batch = node.intAttr("batch_axis", 1),
          time = node.intAttr("time_axis", 0);
  node.check((batch == 0 && time == 1) || (batch == 1 && time == 0),
             "'batch_axis' and 'time_axis' must be 0 and 1");
  node.checkRank(lengths, "'sequence_lens'", 1);
  checkData(lessEqual(0, lengths) & lessEqual(lengths, x.dim(time)),
            "node '" + node.getName() + "': a sequence length is out of range");
  Tensor steps = alongAxis(arange(node.emitter, x.dim(time)), time, x.rank());
  lengths = alongAxis(lengths, batch, x.rank());
  Tensor source = where(less(steps, lengths), lengths - 1 - steps, steps);
  node.setOutput(
      emit<GatherElementsOp>(x, broadcastTo(source, x.shape()), time));
}

void addMovementOps(OpTable &table) {
  table.add("CenterCropPad", importCenterCropPad,
            "`shape` follows from shapes");
  table.add("Concat", importConcat);
  table.add("DepthToSpace", importDepthToSpace);
  table.add("Pad", importPad, "`pads` follows from shapes; constant `axes`");
  table.add("ReverseSequence", importReverseSequence);
  table.add(
      "Slice", importSlice,
      "`starts` and `ends` follow from shapes or a loop's counter; constant "
      "`axes` and `steps`");
  table.add("SpaceToDepth", importSpaceToDepth);
  table.add("Split", importSplit, "`split` follows from shapes");
  table.add("Tile", importTile, "`repeats` follows from shapes");
  table.add("Transpose", importTranspose);
}

} // namespace mlir::nn::importer
