//===- ControlFlow.cpp - If, Loop, Scan and Require -----------------------===//

#include "Node.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::nn::importer {

static SmallVector<Value> getValues(ArrayRef<Tensor> tensors) {
  return llvm::map_to_vector(tensors, std::mem_fn(&Tensor::getValue));
}

/// Returns the one element of `x` as a scalar. Null after a failure.
static Value extractScalar(Node &node, const Tensor &x) {
  Tensor scalar = reshape(x, {});
  if (node.hasFailed())
    return {};
  return tensor::ExtractOp::create(node.emitter.getBuilder(),
                                   node.emitter.getLoc(), scalar.getValue(),
                                   ValueRange());
}

/// Returns the one element of `x`, if it follows from shapes.
static std::optional<Dim> peekScalar(Node &node, const Tensor &x) {
  const Elements *known = node.peek(x);
  if (!known || known->size() != 1 || x.isFloat())
    return std::nullopt;
  return known->front().numerator;
}

/// Wraps `value`, which has the type of `like`.
static Tensor defineLike(Node &node, Value value, const Tensor &like) {
  return node.emitter.define(value, like.shape(), like.isUnsigned());
}

static void setOutputs(Node &node, ArrayRef<Tensor> outputs) {
  for (auto [index, output] : llvm::enumerate(outputs))
    node.setOutput(index, output);
}

//===----------------------------------------------------------------------===//
// If
//===----------------------------------------------------------------------===//

/// Checks that one result can stand for both `a` and `b`.
static void checkAlike(Node &node, const Tensor &a, const Tensor &b,
                       const Tensor &condition) {
  node.check(a.type() == b.type(), "its branches give the types {0} and {1}",
             getName(a.type()), getName(b.type()));
  if (a.shape() != b.shape())
    node.emitter.fail(
        "its branches give the shapes {0} and {1}, which are not known "
        "to be equal, and its condition is not a constant: {2}",
        toString(a.shape()), toString(b.shape()),
        node.emitter.explainHowToPin(condition));
}

static void importIf(Node &node) {
  Tensor condition = node.input(0);
  const Graph *branches[] = {node.graphAttr("then_branch"),
                             node.graphAttr("else_branch")};
  if (!node.check(condition.isBool(), "the condition must be a bool"))
    return;
  if (std::optional<Dim> known = peekScalar(node, condition);
      known && known->getConstant())
    return setOutputs(node, node.importGraph(*branches[*known == 0], {}));

  Emitter &emitter = node.emitter;
  OpBuilder &builder = emitter.getBuilder();
  Value flag = extractScalar(node, condition);
  if (!flag)
    return;
  // The op's types are known only once its branches are built.
  auto draft = scf::IfOp::create(builder, emitter.getLoc(), TypeRange(), flag,
                                 /*addThenBlock=*/true, /*addElseBlock=*/true);
  Tensors results[2];
  for (int i : {0, 1}) {
    Emitter::Scope scope(emitter, draft->getRegion(i).front());
    results[i] = node.importGraph(*branches[i], {});
    if (!node.hasFailed())
      scf::YieldOp::create(builder, emitter.getLoc(), getValues(results[i]));
  }
  node.check(results[0].size() == results[1].size(),
             "its branches differ in their number of outputs");
  for (auto [a, b] : llvm::zip(results[0], results[1]))
    checkAlike(node, a, b, condition);
  if (node.hasFailed())
    return;

  auto op =
      scf::IfOp::create(builder, emitter.getLoc(),
                        ValueRange(getValues(results[0])).getTypes(), flag,
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  for (int i : {0, 1})
    op->getRegion(i).takeBody(draft->getRegion(i));
  draft->erase();
  for (auto [index, result] : llvm::enumerate(op.getResults()))
    node.setOutput(index, defineLike(node, result, results[0][index]));
}

//===----------------------------------------------------------------------===//
// Loop and Scan
//===----------------------------------------------------------------------===//

namespace {
/// The body of a loop, built before the op that will own it, whose form depends
/// on what the body turns out to do.
class LoopBody {
public:
  using Builder =
      function_ref<Tensors(const Tensor &counter, ArrayRef<Tensor> state)>;

  /// `build` returns the next state, then the values to stack. `limit` bounds
  /// the counter, if it is known.
  LoopBody(Node &node, Tensors initial, const std::optional<Dim> &limit,
           Builder build);

  /// Runs the body `count` times. Returns the final state, then the stacks.
  Tensors finishFor(const Dim &count);
  /// Runs the body while `more` holds, and at most `limit` times if that is not
  /// null. The body may stack nothing.
  Tensors finishWhile(const Tensor &limit, const Tensor &first,
                      const Tensor &more);

  size_t getNumStacked() const { return results.size() - initial.size(); }

private:
  Node &node;
  Emitter &emitter;
  Tensors initial, results;
  /// Holds the body in place, so that it outlives a failure.
  scf::ExecuteRegionOp draft;
  Block *block;
};
} // namespace

LoopBody::LoopBody(Node &node, Tensors initialState,
                   const std::optional<Dim> &limit, Builder build)
    : node(node), emitter(node.emitter), initial(std::move(initialState)) {
  OpBuilder &builder = emitter.getBuilder();
  Location loc = emitter.getLoc();
  draft = scf::ExecuteRegionOp::create(builder, loc, TypeRange());
  block = &draft.getRegion().emplaceBlock();
  Emitter::Scope scope(emitter, *block);
  Dim counter = emitter.getDimContext().makeCounter(
      block->addArgument(builder.getIndexType(), loc));
  if (limit)
    emitter.getDimContext().assumeNonNegative(*limit - 1 - counter);
  Tensors state;
  for (const Tensor &value : initial)
    state.push_back(defineLike(
        node, block->addArgument(value.getValue().getType(), loc), value));

  results = build(emitter.fromDims(counter, {}, builder.getI64Type()), state);
  node.check(results.size() >= initial.size(), "its body has too few outputs");
  for (auto [before, after] : llvm::zip(initial, results)) {
    node.check(
        before.type() == after.type() && before.rank() == after.rank(),
        "its body turns a carried {0} of shape {1} into a {2} of shape {3}",
        getName(before.type()), toString(before.shape()), getName(after.type()),
        toString(after.shape()));
    for (auto [a, b] : llvm::zip(before.shape(), after.shape()))
      emitter.require(isEqual(a, b), "its body changes a carried shape from " +
                                         toString(before.shape()) + " to " +
                                         toString(after.shape()));
    after = reshape(after, before.shape());
  }
}

Tensors LoopBody::finishFor(const Dim &count) {
  OpBuilder &builder = emitter.getBuilder();
  Location loc = emitter.getLoc();
  Tensors inits = initial;
  for (const Tensor &row : llvm::drop_begin(results, initial.size())) {
    Dims shape{count};
    shape.append(row.shape());
    inits.push_back(fullLike(row, shape, 0));
  }
  Value zero = emitter.materialize(0), one = emitter.materialize(1);
  Value end = emitter.materialize(count);
  if (node.hasFailed())
    return {};
  {
    Emitter::Scope scope(emitter, *block);
    SmallVector<Value> yields = getValues(results);
    for (size_t i = initial.size(); i < results.size(); ++i) {
      Value rows = block->addArgument(inits[i].getValue().getType(), loc);
      // The verifier finds any slice of an empty tensor out of bounds.
      if (llvm::is_contained(inits[i].shape(), Dim(0))) {
        yields[i] = rows;
        continue;
      }
      SmallVector<OpFoldResult> offsets(inits[i].rank(),
                                        builder.getIndexAttr(0));
      SmallVector<OpFoldResult> strides(inits[i].rank(),
                                        builder.getIndexAttr(1));
      SmallVector<OpFoldResult> sizes{builder.getIndexAttr(1)};
      offsets[0] = block->getArgument(0);
      for (const Dim &dim : results[i].shape())
        sizes.push_back(getAsOpFoldResult(emitter.materialize(dim)));
      yields[i] = tensor::InsertSliceOp::create(builder, loc, yields[i], rows,
                                                offsets, sizes, strides);
    }
    scf::YieldOp::create(builder, loc, yields);
  }
  auto loop =
      scf::ForOp::create(builder, loc, zero, end, one, getValues(inits));
  loop.getRegion().takeBody(draft.getRegion());
  draft->erase();
  Tensors outputs;
  for (auto [result, like] : llvm::zip(loop.getResults(), inits))
    outputs.push_back(defineLike(node, result, like));
  return outputs;
}

Tensors LoopBody::finishWhile(const Tensor &limit, const Tensor &first,
                              const Tensor &more) {
  OpBuilder &builder = emitter.getBuilder();
  Location loc = emitter.getLoc();
  Value end = limit ? extractScalar(node, limit) : Value();
  Value zero = emitter.materialize(0), one = emitter.materialize(1);
  // The loop carries whether to go on, the counter and the state.
  SmallVector<Value> inits{extractScalar(node, first), zero};
  inits.append(getValues(initial));
  {
    Emitter::Scope scope(emitter, *block);
    SmallVector<Value> yields{
        extractScalar(node, more),
        arith::AddIOp::create(builder, loc, block->getArgument(0), one)};
    if (node.hasFailed())
      return {};
    yields.append(getValues(results));
    scf::YieldOp::create(builder, loc, yields);
  }
  auto loop =
      scf::WhileOp::create(builder, loc, block->getArgumentTypes(), inits);
  loop.getAfter().takeBody(draft.getRegion());
  draft->erase();
  {
    Block &before = loop.getBefore().emplaceBlock();
    for (Value init : inits)
      before.addArgument(init.getType(), loc);
    Emitter::Scope scope(emitter, before);
    Value go = before.getArgument(0);
    if (end) {
      Value count = arith::IndexCastOp::create(builder, loc, end.getType(),
                                               before.getArgument(1));
      go = arith::AndIOp::create(
          builder, loc, go,
          arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::slt, count,
                                end));
    }
    scf::ConditionOp::create(builder, loc, go,
                             before.getArguments().drop_front());
  }
  Tensors outputs;
  for (auto [result, like] : llvm::zip(loop.getResults().drop_front(), initial))
    outputs.push_back(defineLike(node, result, like));
  return outputs;
}

/// Gives one element the rank that `graph` declares for an input, if it does.
static Tensor asDeclared(const Tensor &x, const Graph &graph, size_t input) {
  if (input >= graph.inputs.size() || !graph.inputs[input].shape)
    return x;
  return reshape(x, Dims(graph.inputs[input].shape->size(), 1));
}

static void importLoop(Node &node) {
  Emitter &emitter = node.emitter;
  const Graph *graph = node.graphAttr("body");
  Tensor limit = convert(node.optionalInput(0), DataType::Int64);
  Tensor always = emitter.fromDims(Dim(1), {}, emitter.getType(DataType::Bool));
  Tensor first = node.hasInput(1) ? node.input(1) : always, more;
  Tensors initial;
  for (size_t i = 2; i < node.getNumInputs(); ++i)
    initial.push_back(node.input(i));
  if (!node.check(first.isBool(), "the condition must be a bool"))
    return;

  std::optional<Dim> count = peekScalar(node, limit);
  LoopBody body(node, initial, count,
                [&](const Tensor &counter, ArrayRef<Tensor> state) {
                  // The condition is true whenever the body runs.
                  Tensors arguments{
                      asDeclared(counter, *graph, 0),
                      asDeclared(reshape(always, first.shape()), *graph, 1)};
                  llvm::append_range(arguments, state);
                  Tensors outputs = node.importGraph(*graph, arguments);
                  if (node.check(!outputs.empty() && outputs.front().isBool(),
                                 "its body must return a condition first")) {
                    more = outputs.front();
                    outputs.erase(outputs.begin());
                  }
                  return outputs;
                });
  if (node.hasFailed())
    return;

  // Without a condition of its own, the specification ignores the body's, but
  // ONNX Runtime obeys it, and exporters rely on that.
  std::optional<Dim> starts = peekScalar(node, first);
  bool neverStops = peekScalar(node, more) == Dim(1);
  if (count && starts && neverStops)
    return setOutputs(node, body.finishFor(maxOf(*count, 0) * *starts));
  node.check(limit || !neverStops, "it never ends");
  if (body.getNumStacked() != 0)
    emitter.fail(
        "it has scan outputs, so its number of iterations must follow from "
        "the shapes of the model's inputs, but {0}",
        emitter.explainHowToPin(!neverStops ? more
                                : !starts   ? first
                                            : limit));
  setOutputs(node, body.finishWhile(limit, first, more));
}

static void importScan(Node &node) {
  node.check(node.opset >= 9, "the batched form of opset 8 is not supported");
  const Graph *graph = node.graphAttr("body");
  Tensors inputs = node.allInputs();
  int64_t numScanned = node.intAttr("num_scan_inputs");
  if (!node.check(numScanned >= 1 &&
                      numScanned <= static_cast<int64_t>(inputs.size()),
                  "'num_scan_inputs' is {0}, for {1} inputs", numScanned,
                  inputs.size()))
    return;
  auto readList = [&](StringRef name, size_t count) {
    Ints list = node.intsAttr(name);
    node.check(list.empty() || list.size() == count, "'{0}' needs {1} entries",
               name, count);
    list.resize(count);
    return list;
  };
  auto reverseIf = [&](const Tensor &x, int64_t direction) {
    node.check(direction == 0 || direction == 1, "a direction must be 0 or 1");
    return direction ? slice(x, 0, -1, -kToEnd, -1) : x;
  };

  Tensors scanned;
  for (auto [input, axis, direction] :
       llvm::zip(ArrayRef(inputs).take_back(numScanned),
                 readList("scan_input_axes", numScanned),
                 readList("scan_input_directions", numScanned)))
    scanned.push_back(reverseIf(moveAxis(input, axis, 0), direction));
  Dim count = scanned.front().dim(0);
  for (const Tensor &input : scanned)
    node.emitter.requireEqual(input.dim(0), count,
                              "the length of each scanned input");
  if (node.hasFailed())
    return;

  inputs.pop_back_n(numScanned);
  LoopBody body(node, inputs, count,
                [&](const Tensor &counter, ArrayRef<Tensor> state) {
                  Tensors arguments(state);
                  for (const Tensor &input : scanned)
                    arguments.push_back(gather(input, counter, 0));
                  return node.importGraph(*graph, arguments);
                });
  if (node.hasFailed())
    return;
  size_t numStacked = body.getNumStacked();
  Tensors outputs = body.finishFor(count);
  for (auto [output, axis, direction] :
       llvm::zip(MutableArrayRef(outputs).take_back(numStacked),
                 readList("scan_output_axes", numStacked),
                 readList("scan_output_directions", numStacked)))
    output = moveAxis(reverseIf(output, direction), 0, axis);
  setOutputs(node, outputs);
}

/// A front end states with this what its export assumed.
static void importRequire(Node &node) {
  Tensor condition = node.input(0);
  StringRef message = node.stringAttr("message");
  if (!node.check(condition.isBool(), "the condition must be a bool"))
    return;
  if (const Elements *known = node.peek(condition))
    for (const Element &element : *known)
      node.emitter.require(element.numerator, message);
  else
    checkData(condition, "node '" + node.getName() + "': " + message);
}

void addControlFlowOps(OpTable &table) {
  table.add("Require", importRequire,
            "Fails the call with `message` unless all of its input is true",
            "nn_mlir");
  table.add(
      "If", importIf,
      "Unless the condition is a constant, the branches give equal shapes");
  table.add("Loop", importLoop,
            "Carried shapes do not change; with scan outputs, the number of "
            "iterations follows from shapes");
  table.add("Scan", importScan, "From opset 9; carried shapes do not change");
}

} // namespace mlir::nn::importer
