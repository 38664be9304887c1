//===- Loop.cpp - Loop and Scan -------------------------------------------===//

#include "Iteration.h"

namespace mlir::nn::importer {

/// Gives one element the rank that `graph` declares for an input, if it does.
static Tensor asDeclared(const Tensor &x, const Graph &graph, size_t input) {
  if (input >= graph.inputs.size() || !graph.inputs[input].shape)
    return x;
  return reshape(x, Dims(graph.inputs[input].shape->size(), 1));
}

/// Takes the first `count` of a body's outputs as its state.
static Step toStep(ArrayRef<Tensor> outputs, size_t count) {
  count = std::min(count, outputs.size());
  return {Tensors(outputs.take_front(count)),
          Tensors(outputs.drop_front(count))};
}

static void importLoop(Node &node) {
  Emitter &emitter = node.emitter;
  const Graph *graph = node.graphAttr("body");
  std::optional<Dim> limit;
  if (node.hasInput(0))
    limit = node.readScalar(convert(node.input(0), DataType::Int64), "M");
  Tensor always = emitter.fromDims(Dim(1), {}, emitter.getType(DataType::Bool));
  Tensor first = node.hasInput(1) ? node.input(1) : always;
  node.check(first.isBool(), "the condition must be a bool");
  Dim starts = node.readScalar(first, "cond");
  Tensors initial;
  for (size_t i = 2; i < node.getNumInputs(); ++i) {
    node.check(node.hasInput(i), "input {0} is missing", i);
    initial.push_back(node.anyInput(i));
  }

  // Without a condition of its own, the specification ignores the body's, but
  // ONNX Runtime obeys it, and exporters rely on that.
  auto build = [&](const Tensor &counter, ArrayRef<Tensor> state) {
    // The condition is true whenever the body runs.
    Tensors arguments{
        asDeclared(counter, *graph, 0),
        asDeclared(reshape(always, Dims(first.rank(), 1)), *graph, 1)};
    llvm::append_range(arguments, state);
    Tensors outputs = node.importGraph(*graph, arguments);
    if (!node.check(!outputs.empty() && outputs.front().isBool(),
                    "its body must return a condition first"))
      return Step();
    Step step = toStep(ArrayRef(outputs).drop_front(), state.size());
    step.goesOn = reshape(outputs.front(), {});
    return step;
  };
  node.setOutputs(iterate(node, limit, starts, initial, build));
}

/// A list with an entry for each of `count` tensors, which are 0 by default.
static Ints readList(Node &node, StringRef name, size_t count) {
  Ints list = node.intsAttr(name);
  node.check(list.empty() || list.size() == count, "'{0}' needs {1} entries",
             name, count);
  list.resize(count);
  return list;
}

static Tensor reverseIf(Node &node, const Tensor &x, int64_t direction) {
  node.check(direction == 0 || direction == 1, "a direction must be 0 or 1");
  return direction ? slice(x, 0, -1, -kToEnd, -1) : x;
}

/// Runs `body` on one row after another of all of `scanned`.
static Tensors scanRows(Node &node, const Tensors &initial,
                        ArrayRef<Tensor> scanned,
                        function_ref<Tensors(ArrayRef<Tensor>)> body) {
  Dim count = scanned.front().dim(0);
  for (const Tensor &input : scanned)
    node.emitter.requireEqual(input.dim(0), count,
                              "the length of each scanned input");
  return repeat(node, count, initial,
                [&](const Tensor &counter, ArrayRef<Tensor> state) {
                  Tensors arguments(state);
                  for (const Tensor &input : scanned)
                    arguments.push_back(gather(input, counter, 0));
                  return toStep(body(arguments), state.size());
                });
}

static Tensors scan(Node &node, ArrayRef<Tensor> inputs) {
  const Graph *graph = node.graphAttr("body");
  int64_t numScanned = node.intAttr("num_scan_inputs");
  if (!node.check(numScanned >= 1 &&
                      numScanned <= static_cast<int64_t>(inputs.size()),
                  "'num_scan_inputs' is {0}, for {1} inputs", numScanned,
                  inputs.size()))
    return {};

  Tensors scanned;
  for (auto [input, axis, direction] : llvm::zip(
           inputs.take_back(numScanned),
           readList(node, "scan_input_axes", numScanned),
           readList(node,
                    node.opset < 9 ? "directions" : "scan_input_directions",
                    numScanned)))
    scanned.push_back(reverseIf(node, moveAxis(input, axis, 0), direction));
  Tensors initial(inputs.drop_back(numScanned));
  Tensors outputs =
      scanRows(node, initial, scanned, [&](ArrayRef<Tensor> arguments) {
        return node.importGraph(*graph, arguments);
      });
  if (node.hasFailed())
    return {};

  size_t numStacked = outputs.size() - initial.size();
  for (auto [output, axis, direction] :
       llvm::zip(MutableArrayRef(outputs).take_back(numStacked),
                 readList(node, "scan_output_axes", numStacked),
                 readList(node, "scan_output_directions", numStacked)))
    output = moveAxis(reverseIf(node, output, direction), 0, axis);
  return outputs;
}

static void importScan(Node &node) {
  if (node.opset >= 9)
    return node.setOutputs(scan(node, node.allInputs()));
  // The oldest form starts with lengths, and all else has a batch axis.
  Tensors inputs;
  for (size_t i = 1; i < std::max<size_t>(node.getNumInputs(), 2); ++i)
    inputs.push_back(node.input(i));
  node.setOutputs(scanRows(node, {}, inputs, [&](ArrayRef<Tensor> example) {
    return scan(node, example);
  }));
}

void addLoopOps(OpTable &table) {
  table.add("Loop", importLoop, "Carried values keep their ranks");
  table.add("Scan", importScan,
            "Shapes do not change; no `sequence_lens` at opset 8");
}

} // namespace mlir::nn::importer
