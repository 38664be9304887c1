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
/// gather. Null for any other.
static Tensor sliceInLoop(Node &node, const Tensor &x, int64_t axis,
                          const Dim &start, const Dim &end, int64_t step) {
  if (step <= 0 || !(start.dependsOnLoop() || end.dependsOnLoop()))
    return {};
  auto resolve = [&](const Dim &bound) {
    Dim extent = x.dim(axis);
    return minOf(selectOf(isLess(bound, 0), maxOf(bound + extent, 0), bound),
                 extent);
  };
  Dim length = resolve(end) - resolve(start), first = resolve(start);
  if (length.dependsOnLoop()) {
    if ((end - start).dependsOnLoop())
      return {};
    // The bounds may still be in range, which the gather checks.
    node.emitter.require(1 - isLess(start, 0), "a moving slice starts below 0");
    node.emitter.require(1 - isLess(end, 0), "a moving slice ends below 0");
    length = end - start;
    first = start;
  }
  Tensor steps = arange(node.emitter, maxOf(ceilDiv(length, step), 0));
  return gather(x, steps * Dim(step) + first, axis);
}

/// A slice whose step is known only at run time.
static Tensor sliceByGather(Node &node, const Tensor &x, int64_t axis,
                            const Dim &start, const Dim &end, Dim step) {
  node.emitter.require(1 - isEqual(step, 0), "a step is 0");
  step = minOf(maxOf(step, -kMaxElements), kMaxElements);
  Dim extent = x.dim(axis), isBackward = isLess(step, 0);
  auto resolve = [&](const Dim &bound, const Dim &lowest) {
    return minOf(
        maxOf(selectOf(isLess(bound, 0), bound + extent, bound), lowest),
        extent - isBackward);
  };
  Dim first = resolve(start, 0);
  Dim last = selectOf(isBackward * isEqual(end, kToEnd), -1,
                      resolve(end, -isBackward));
  Dim count = minOf(maxOf(ceilDiv(last - first, step), 0), extent);
  return gather(x, arange(node.emitter, count) * step + first, axis);
}

namespace {
/// The axes that a node's lists have entries for, which may depend on data.
class ListedAxes {
public:
  ListedAxes(Node &node, Dims given, int64_t rank) : axes(std::move(given)) {
    if (llvm::all_of(axes, std::mem_fn(&Dim::getConstant)))
      node.resolveAxes(llvm::map_to_vector(axes, std::mem_fn(&Dim::getOffset)),
                       rank);
    for (auto [index, axis] : llvm::enumerate(axes)) {
      axis = selectOf(isLess(axis, 0), axis + rank, axis);
      Dim isValid = minOf(isLess(-1, axis), isLess(axis, rank));
      for (const Dim &earlier : ArrayRef(axes).take_front(index))
        isValid = minOf(isValid, 1 - isEqual(axis, earlier));
      node.emitter.require(isValid, "an axis is out of range, or repeated");
    }
  }

  size_t size() const { return axes.size(); }

  /// The entry of `list` for `axis`, if it has one.
  Dim pick(ArrayRef<Dim> list, int64_t axis, Dim otherwise) const {
    for (auto [listed, entry] : llvm::zip(axes, list))
      otherwise = selectOf(isEqual(listed, axis), entry, otherwise);
    return otherwise;
  }

private:
  Dims axes;
};
} // namespace

static Dims toDims(ArrayRef<int64_t> numbers) {
  return {numbers.begin(), numbers.end()};
}

static void importSlice(Node &node) {
  Tensor x = node.input(0);
  auto getList = [&](StringRef name, size_t index,
                     const std::optional<Ints> &otherwise = {}) {
    if (node.opset >= 10)
      return otherwise && !node.hasInput(index) ? toDims(*otherwise)
                                                : node.dimsInput(index, name);
    node.check(otherwise || node.hasAttr(name),
               "the attribute '{0}' is missing", name);
    return toDims(node.hasAttr(name) ? node.intsAttr(name)
                                     : otherwise.value_or(Ints()));
  };
  Dims starts = getList("starts", 1), ends = getList("ends", 2);
  ListedAxes axes(node, getList("axes", 3, axisRange(0, starts.size())),
                  x.rank());
  Dims steps = node.opset >= 10 && node.hasInput(4) ? node.dimsInput(4, "steps")
                                                    : Dims(starts.size(), 1);
  if (!node.check(llvm::all_equal(
                      {starts.size(), ends.size(), axes.size(), steps.size()}),
                  "'starts', 'ends', 'axes' and 'steps' differ in length"))
    return;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Dim start = axes.pick(starts, axis, 0), end = axes.pick(ends, axis, kToEnd);
    Dim stride = axes.pick(steps, axis, 1);
    if (!stride.getConstant()) {
      x = sliceByGather(node, x, axis, start, end, stride);
      continue;
    }
    // No extent tells a larger step from this one.
    int64_t step = std::clamp(stride.getOffset(), -kMaxElements, kMaxElements);
    // Older exporters write "to the end" as the largest int32.
    if (end == std::numeric_limits<int32_t>::max()) {
      node.emitter.require(1 - isLess(end, x.dim(axis)),
                           "an axis is too long for a 32-bit bound");
      end = kToEnd;
    }
    // To exporters and ONNX Runtime it means that in either direction.
    if (step < 0)
      end = selectOf(isEqual(end, kToEnd), -kToEnd, end);
    Tensor moving = sliceInLoop(node, x, axis, start, end, step);
    x = moving ? moving : slice(x, axis, start, end, step);
  }
  node.setOutput(x);
}

static void importPad(Node &node) {
  Tensor x = node.input(0), value;
  Dims pads, listed = toDims(axisRange(0, x.rank()));
  if (node.opset < 11) {
    llvm::append_range(pads, node.intsAttr("pads"));
    value = Operand(node.floatAttr("value", 0)).resolve(x);
  } else {
    pads = node.dimsInput(1, "pads");
    if (Tensor given = node.optionalInput(2); product(given.shape()) != 0)
      value = reshape(given, {});
    if (node.hasInput(3))
      listed = node.dimsInput(3, "axes");
  }
  ListedAxes axes(node, listed, x.rank());
  auto mode = *symbolizePadMode(
      node.choiceAttr("mode", {"constant", "edge", "reflect", "wrap"}));
  if (!node.check(pads.size() == 2 * axes.size(),
                  "'pads' has {0} entries for {1} axes", pads.size(),
                  axes.size()))
    return;
  Dims low(x.rank(), 0), high(x.rank(), 0);
  for (const Dim &amount : pads)
    if (amount.dependsOnData())
      node.emitter.require(
          minOf(isLess(-kMaxElements, amount), isLess(amount, kMaxElements)),
          "an entry of 'pads' is too large");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    low[axis] = axes.pick(pads, axis, 0);
    high[axis] = axes.pick(ArrayRef(pads).drop_front(axes.size()), axis, 0);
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
  Tensor x = node.input(0);
  Dims repeats = node.dimsInput(1, "repeats");
  // The product must not wrap around.
  for (auto [count, extent] : llvm::zip(repeats, x.shape()))
    if (count.dependsOnData())
      node.emitter.require(
          isLess(count, floorDiv(kMaxElements, maxOf(extent, 1))),
          "an entry of 'repeats' is too large");
  node.setOutput(emit<TileOp>(x, repeats));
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
  Tensor steps = alongAxis(arange(node.emitter, x.dim(time)), time, 2);
  Tensor sequences = alongAxis(arange(node.emitter, x.dim(batch)), batch, 2);
  lengths = alongAxis(lengths, batch, 2);
  Tensor source = where(less(steps, lengths), lengths - 1 - steps, steps);
  Tensor rows =
      time == 0 ? source * x.dim(1) + sequences : sequences * x.dim(1) + source;
  node.setOutput(gather(mergeAxes(x, 0, 2), rows, 0));
}

void addMovementOps(OpTable &table) {
  table.add("CenterCropPad", importCenterCropPad);
  table.add("Concat", importConcat);
  table.add("DepthToSpace", importDepthToSpace);
  table.add("Pad", importPad);
  table.add("ReverseSequence", importReverseSequence);
  table.add(
      "Slice", importSlice,
      "In a loop that keeps its shapes, a slice of fixed length that moves "
      "with the counter must stay within its input");
  table.add("SpaceToDepth", importSpaceToDepth);
  table.add("Split", importSplit);
  table.add("Tile", importTile);
  table.add("Transpose", importTranspose);
}

} // namespace mlir::nn::importer
