//===- Sequence.cpp - Sequence and optional ops ---------------------------===//

#include "Iteration.h"
#include "Sequences.h"

#include "nn/Dialect/NN/IR/MovementOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"

namespace mlir::nn::importer {

/// A split into more pieces than this gives a stack.
constexpr int64_t kMaxListed = 256;

static Sequence readSequence(Node &node) {
  const Sequence *sequence = node.anyInput(0).getSequence();
  return node.check(sequence && !sequence->isOptional,
                    "input 0 must be a sequence")
             ? *sequence
             : Sequence();
}

static void setSequence(Node &node, Sequence sequence) {
  node.setOutput(makeValue(node.emitter, std::move(sequence)));
}

/// Input `index` as one of `count` positions, or else the last of them.
static Dim readPosition(Node &node, size_t index, const Dim &length,
                        const Dim &count) {
  Dim position =
      node.hasInput(index) ? node.dimInput(index, "position") : count - 1;
  position = selectOf(isLess(position, 0), position + length, position);
  node.emitter.require(minOf(isLess(-1, position), isLess(position, count)),
                       "the position is outside the sequence");
  return position;
}

static void importSequenceEmpty(Node &node) {
  // The first item brings its own type.
  node.typeAttr("dtype", node.emitter.getType(DataType::Float));
  setSequence(node, {});
}

static void importSequenceAt(Node &node) {
  Sequence sequence = readSequence(node);
  node.input(1);
  Dim position = readPosition(node, 1, sequence.length(), sequence.length());
  if (node.check(sequence.length() != 0, "the sequence is empty"))
    node.setOutput(getItem(node.emitter, sequence, position));
}

static void importSequenceInsert(Node &node) {
  Sequence sequence = readSequence(node);
  Tensor item = node.input(1);
  Dim length = sequence.length();
  Dim position = readPosition(node, 2, length, length + 1);
  if (!node.hasFailed())
    setSequence(node, insertItem(sequence, position, item));
}

static void importSequenceErase(Node &node) {
  Sequence sequence = readSequence(node);
  Dim position = readPosition(node, 1, sequence.length(), sequence.length());
  if (node.check(sequence.length() != 0, "the sequence is empty"))
    setSequence(node, eraseItem(sequence, position));
}

static void importConcatFromSequence(Node &node) {
  Sequence sequence = readSequence(node);
  bool isNew = node.boolAttr("new_axis");
  int64_t axis = node.intAttr("axis");
  node.emitter.require(isLess(0, sequence.length()), "the sequence is empty");
  if (node.hasFailed())
    return;
  if (!sequence.stack)
    node.setOutput((isNew ? stack : concat)(sequence.items, axis));
  else if (isNew)
    node.setOutput(moveAxis(stackItems(sequence), 0, axis));
  else
    node.setOutput(concatItems(
        sequence, node.resolveAxis(axis, sequence.stack.rank() - 1)));
}

/// Pieces along `axis`, however many `sizes` there are.
static Sequence splitIntoStack(Node &node, const Tensor &x, int64_t axis,
                               const Tensor &sizes) {
  Emitter &emitter = node.emitter;
  Dim extent = x.dim(axis);
  checkData(lessEqual(0, sizes) & lessEqual(sizes, extent),
            "node '" + node.getName() + "': a size is out of range");
  checkData(equal(sum(sizes, 0, /*keepDims=*/false), extent),
            "node '" + node.getName() + "': the sizes do not add up");
  Dim longest = node.readScalar(max(sizes, 0, /*keepDims=*/false), "split");
  Tensor starts = emit<CumsumOp>(sizes, int64_t{0}, /*exclusive=*/true, false);
  Tensor indices =
      unsqueeze(starts, 1) + arange(emitter, minOf(maxOf(longest, 0), extent));
  Sequence pieces;
  pieces.stack =
      moveAxis(gather(x, minimum(indices, extent - 1), axis), axis, 0);
  pieces = makeRagged(pieces, uint32_t{1} << axis);
  pieces.extents = where(equal(arange(emitter, x.rank()), Dim(axis)),
                         unsqueeze(sizes, 1), pieces.extents);
  return pieces;
}

static void importSplitToSequence(Node &node) {
  Tensor x = node.input(0), split = node.optionalInput(1);
  int64_t axis = node.axisAttr(x.rank(), 0);
  bool dropsAxis = !node.boolAttr("keepdims", true) && !split;
  if (split.rank() == 1 &&
      split.dim(0).getConstant().value_or(kMaxElements) > kMaxListed)
    return setSequence(
        node, splitIntoStack(node, x, axis, convert(split, DataType::Int64)));
  Dims sizes = split ? node.dimsInput(1, "split") : Dims{1};
  if (node.hasFailed())
    return;
  Sequence pieces;
  if (split.rank() == 0) {
    Dim size = sizes[0], extent = x.dim(axis);
    node.emitter.requireAtLeast(size, 1, "'split'");
    if (node.hasFailed())
      return;
    size = maxOf(size, 1);
    int64_t count = ceilDiv(extent, size).getConstant().value_or(kMaxElements);
    if (count == 0 || count > kMaxListed) {
      Dim whole = ceilDiv(extent, size);
      if (whole * size == extent)
        pieces.stack = moveAxis(
            dropsAxis ? x : reshapeAxes(x, axis, axis + 1, {whole, size}), axis,
            0);
      else
        pieces = splitIntoStack(
            node, x, axis,
            minimum(extent - arange(node.emitter, whole) * size, size));
      return setSequence(node, pieces);
    }
    sizes.assign(count, size);
    sizes.back() = extent - size * (count - 1);
  }
  for (const Tensor &piece : node.emitter.createAll<SplitOp>(x, axis, sizes))
    pieces.items.push_back(dropsAxis ? reshapeAxes(piece, axis, axis + 1, {})
                                     : piece);
  setSequence(node, pieces);
}

static void importSequenceMap(Node &node) {
  Emitter &emitter = node.emitter;
  const Graph *graph = node.graphAttr("body");
  Dim length = readSequence(node).length();
  Tensors inputs;
  for (size_t i = 0; i < node.getNumInputs(); ++i) {
    node.check(node.hasInput(i), "input {0} is missing", i);
    if (const Sequence *other =
            inputs.emplace_back(node.anyInput(i)).getSequence())
      emitter.requireEqual(other->length(), length, "each sequence's length");
  }
  if (node.hasFailed())
    return;
  auto mapItem = [&](const Tensor &counter, ArrayRef<Tensor> mapped) {
    Dim position = node.readScalar(counter, "position");
    Tensors arguments = inputs;
    for (Tensor &argument : arguments)
      if (const Sequence *sequence = argument.getSequence())
        argument = getItem(emitter, *sequence, position);
    Step step;
    for (auto [list, item] :
         llvm::zip(mapped, node.importGraph(*graph, arguments)))
      if (node.check(!item.getSequence(), "its body must return tensors"))
        step.state.push_back(
            makeValue(emitter, insertItem(*list.getSequence(),
                                          list.getSequence()->length(), item)));
    return step;
  };
  Tensors mapped(graph->outputs.size(), makeValue(emitter, {}));
  if (length.getConstant().value_or(kMaxElements) > kMaxListed)
    return node.setOutputs(iterate(node, length, 1, mapped, mapItem));
  for (int64_t i = 0; i < length.getOffset() && !node.hasFailed(); ++i)
    mapped = mapItem(toTensor(emitter, i), mapped).state;
  node.setOutputs(mapped);
}

static void importOptional(Node &node) {
  node.ignoreAttr("type");
  Sequence absent;
  absent.isOptional = true;
  node.setOutput(node.hasInput(0) ? node.anyInput(0)
                                  : makeValue(node.emitter, absent));
}

static void importOptionalHasElement(Node &node) {
  Tensor x = node.anyInput(0);
  const Sequence *optional = x.getSequence();
  node.setOutput(node.emitter.fromDims(
      optional && optional->isOptional ? isLess(0, optional->length())
                                       : Dim(x ? 1 : 0),
      {}, node.emitter.getType(DataType::Bool)));
}

static void importOptionalGetElement(Node &node) {
  const Sequence *optional = node.anyInput(0).getSequence();
  if (!optional || !optional->isOptional)
    return node.setOutput(node.anyInput(0));
  node.emitter.require(isLess(0, optional->length()), "the optional is empty");
  if (!node.hasFailed())
    node.setOutput(getItem(node.emitter, *optional, 0));
}

void addSequenceOps(OpTable &table) {
  table.add("ConcatFromSequence", importConcatFromSequence);
  table.add(
      "Optional", importOptional,
      "Whether a sequence is present must not depend on a branch or a loop");
  table.add("OptionalGetElement", importOptionalGetElement);
  table.add("OptionalHasElement", importOptionalHasElement);
  table.add("SequenceAt", importSequenceAt);
  table.add("SequenceConstruct",
            [](Node &node) { setSequence(node, {node.allInputs()}); });
  table.add("SequenceEmpty", importSequenceEmpty);
  table.add("SequenceErase", importSequenceErase);
  table.add("SequenceInsert", importSequenceInsert);
  table.add("SequenceLength", [](Node &node) {
    node.setOutput(toTensor(node.emitter, readSequence(node).length()));
  });
  table.add("SequenceMap", importSequenceMap);
  table.add("SplitToSequence", importSplitToSequence);
}

} // namespace mlir::nn::importer
