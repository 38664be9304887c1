//===- Iteration.cpp - Loops, from a function that builds their body ------===//

#include "Iteration.h"
#include "Sequences.h"

#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Support/Kit.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::nn::importer {

Value castToShape(const Tensor &x, ArrayRef<Dim> shape) {
  Emitter &emitter = x.getEmitter();
  return emitter.getBuilder().createOrFold<tensor::CastOp>(
      emitter.getLoc(), getTensorType(shape, x.type()), x.getValue());
}

namespace {
/// For each carried tensor, the axes whose extents may change.
using ResizableAxes = std::vector<Ints>;

/// The body of a loop, built before the op that will own it, whose form depends
/// on what the body turns out to do.
class LoopBody {
public:
  LoopBody(Node &node, Tensors initial, ResizableAxes resizable);
  LoopBody(const LoopBody &) = delete;
  LoopBody &operator=(const LoopBody &) = delete;
  ~LoopBody() { emitter.discard(draft); }

  /// `limit` bounds the counter.
  void build(const std::optional<Dim> &limit, BodyBuilder builder);
  Region &getRegion() { return draft.getRegion(); }
  /// Fails unless the next state has the types and ranks of the one before.
  bool checkState();
  /// Requires at run time that it has its shapes too.
  void keepShapes();

  /// Runs the body `count` times. Returns the final state, then the stacks.
  Tensors finishFor(const Dim &count);
  /// The body may stack nothing.
  Tensors finishWhile(const std::optional<Dim> &limit, const Dim &starts,
                      const Dim &goesOn);

  /// The state before and after the body.
  Tensors arguments;
  Step step;

private:
  /// Wraps a value that carries tensor `index`.
  Tensor defineCarried(Value value, size_t index);

  Node &node;
  Emitter &emitter;
  OpBuilder &builder;
  Location loc;
  Tensors initial;
  ResizableAxes resizable;
  /// Holds the body in place until then.
  scf::ExecuteRegionOp draft;
  Block *block;
};
} // namespace

LoopBody::LoopBody(Node &node, Tensors initial, ResizableAxes resizable)
    : node(node), emitter(node.emitter), builder(emitter.getBuilder()),
      loc(emitter.getLoc()), initial(std::move(initial)),
      resizable(std::move(resizable)),
      draft(scf::ExecuteRegionOp::create(builder, loc, TypeRange())),
      block(&draft.getRegion().emplaceBlock()) {
  this->resizable.resize(this->initial.size());
}

Tensor LoopBody::defineCarried(Value value, size_t index) {
  Dims shape = initial[index].shape();
  for (int64_t axis : resizable[index])
    shape[axis] = emitter.getDimContext().makeExtent(value, axis);
  value.setType(getTensorType(shape, initial[index].type()));
  return emitter.define(value, shape, initial[index].isUnsigned());
}

void LoopBody::build(const std::optional<Dim> &limit, BodyBuilder buildStep) {
  Emitter::Scope scope(emitter, *block);
  Dim counter = emitter.getDimContext().makeCounter(
      block->addArgument(builder.getIndexType(), loc),
      llvm::all_of(resizable, std::mem_fn(&Ints::empty)));
  if (limit)
    emitter.getDimContext().assumeNonNegative(*limit - 1 - counter);
  for (auto [index, value] : llvm::enumerate(initial))
    arguments.push_back(defineCarried(
        block->addArgument(value.getValue().getType(), loc), index));
  emitter.getCounters().push_back(counter);
  step = buildStep(toTensor(emitter, counter), arguments);
  emitter.getCounters().pop_back();
}

bool LoopBody::checkState() {
  node.check(step.state.size() == arguments.size(),
             "its body has too few outputs");
  for (auto [before, after] : llvm::zip(arguments, step.state))
    if (node.check(!after.getSequence(),
                   "its body turns a tensor into a sequence"))
      node.check(
          before.type() == after.type() && before.rank() == after.rank(),
          "its body turns a carried {0} of shape {1} into a {2} of shape {3}",
          getName(before.type()), toString(before.shape()),
          getName(after.type()), toString(after.shape()));
  for (const Tensor &row : step.rows)
    node.check(!row.getSequence(), "a scan output must be a tensor");
  return !node.hasFailed();
}

void LoopBody::keepShapes() {
  Emitter::Scope scope(emitter, *block);
  for (auto [before, after] : llvm::zip(arguments, step.state)) {
    for (auto [a, b] : llvm::zip(before.shape(), after.shape()))
      emitter.require(isEqual(a, b), "its body changes a carried shape from " +
                                         toString(before.shape()) + " to " +
                                         toString(after.shape()));
    after = reshape(after, before.shape());
  }
}

static SmallVector<Value> getValues(ArrayRef<Tensor> tensors) {
  return llvm::map_to_vector(tensors, std::mem_fn(&Tensor::getValue));
}

Tensors LoopBody::finishFor(const Dim &count) {
  Tensors inits = initial;
  for (const Tensor &row : step.rows) {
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
    SmallVector<Value> yields = getValues(step.state);
    for (auto [row, init] :
         llvm::zip(step.rows, llvm::drop_begin(inits, initial.size()))) {
      Value &rows = yields.emplace_back(
          block->addArgument(init.getValue().getType(), loc));
      // The verifier finds any slice of an empty tensor out of bounds.
      if (llvm::is_contained(init.shape(), Dim(0)))
        continue;
      SmallVector<OpFoldResult> offsets(init.rank(), builder.getIndexAttr(0));
      SmallVector<OpFoldResult> strides(init.rank(), builder.getIndexAttr(1));
      SmallVector<OpFoldResult> sizes{builder.getIndexAttr(1)};
      offsets[0] = block->getArgument(0);
      for (const Dim &dim : row.shape())
        sizes.push_back(getAsOpFoldResult(emitter.materialize(dim)));
      rows = tensor::InsertSliceOp::create(builder, loc, row.getValue(), rows,
                                           offsets, sizes, strides);
    }
    scf::YieldOp::create(builder, loc, yields);
  }

  auto loop =
      scf::ForOp::create(builder, loc, zero, end, one, getValues(inits));
  loop.getRegion().takeBody(getRegion());
  Tensors outputs;
  for (auto [result, like] : llvm::zip(loop.getResults(), inits))
    outputs.push_back(emitter.define(result, like.shape(), like.isUnsigned()));
  return outputs;
}

Tensors LoopBody::finishWhile(const std::optional<Dim> &limit,
                              const Dim &starts, const Dim &goesOn) {
  // The loop carries whether to go on, the counter and the state.
  auto collect = [&](const Dim &condition, Value counter,
                     const Tensors &state) {
    SmallVector<Value> values = {emitter.materializeCondition(condition),
                                 counter};
    for (auto [x, argument] : llvm::zip_equal(state, arguments))
      values.push_back(castToShape(x, argument.shape()));
    return values;
  };
  Value end = limit ? emitter.materialize(*limit) : Value();
  SmallVector<Value> inits = collect(starts, emitter.materialize(0), initial);
  {
    Emitter::Scope scope(emitter, *block);
    Value next = arith::AddIOp::create(builder, loc, block->getArgument(0),
                                       emitter.materialize(1));
    scf::YieldOp::create(builder, loc, collect(goesOn, next, step.state));
  }

  auto loop =
      scf::WhileOp::create(builder, loc, block->getArgumentTypes(), inits);
  loop.getAfter().takeBody(getRegion());
  {
    Block &before = loop.getBefore().emplaceBlock();
    for (Value init : inits)
      before.addArgument(init.getType(), loc);
    Emitter::Scope scope(emitter, before);
    for (auto [argument, axes] :
         llvm::zip_equal(before.getArguments().drop_front(2), resizable))
      if (!axes.empty())
        ResizableOp::create(builder, loc, argument, axes);
    Value go = before.getArgument(0);
    if (end)
      go = arith::AndIOp::create(
          builder, loc, go,
          arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::slt,
                                before.getArgument(1), end));
    scf::ConditionOp::create(builder, loc, go,
                             before.getArguments().drop_front());
  }

  Tensors outputs;
  for (auto [index, result] : llvm::enumerate(loop.getResults().drop_front()))
    outputs.push_back(defineCarried(result, index));
  return outputs;
}

/// Says that an extent of `x` is at most `bound`. To `nn.slice` that might be
/// negative, and count from the end.
static Tensor limitExtent(const Tensor &x, int64_t axis, const Dim &bound) {
  Emitter &emitter = x.getEmitter();
  Dims shape = x.shape();
  shape[axis] = minOf(shape[axis], bound);
  Kit b(emitter.getLoc(), emitter.getBuilder());
  Shape sizes;
  for (const Dim &dim : shape)
    sizes.push_back(b.extent(emitter.materialize(dim)));
  return emitter.define(b.slice(x.getValue(), Shape(x.rank(), 0), sizes), shape,
                        x.isUnsigned());
}

static bool hasLocalShape(ArrayRef<Tensor> rows, Region &body) {
  return llvm::any_of(rows, [&](const Tensor &row) {
    return llvm::any_of(row.shape(),
                        [&](const Dim &dim) { return dim.isLocalTo(body); });
  });
}

Tensors repeat(Node &node, const Dim &count, const Tensors &initial,
               BodyBuilder build) {
  if (node.hasFailed())
    return {};
  LoopBody body(node, initial, {});
  body.build(count, build);
  if (!body.checkState() ||
      !node.check(!hasLocalShape(body.step.rows, body.getRegion()),
                  "the shape of a scan output depends on the iteration"))
    return {};
  body.keepShapes();
  return body.finishFor(count);
}

namespace {
/// Builds a body again, each time allowing for more of what it did to its
/// state, until it does nothing else. Most need one round.
class LoopFinder {
public:
  LoopFinder(Node &node, std::optional<Dim> limit, Dim starts, Tensors initial,
             BodyBuilder build)
      : node(node), emitter(node.emitter), limit(std::move(limit)),
        starts(std::move(starts)), numCarried(initial.size()),
        initial(std::move(initial)), build(build) {
    for (Tensor &value : this->initial)
      if (const Sequence *sequence = value.getSequence())
        value = makeValue(emitter, toStack(*sequence));
  }

  Tensors run() {
    while (!node.hasFailed())
      if (std::optional<Tensors> results = attempt())
        return *results;
    return {};
  }

private:
  /// Gives the next state as it is, with its sequences stacked.
  Step buildStep(const Tensor &counter, ArrayRef<Tensor> parts) {
    if (node.hasFailed())
      return {};
    Tensors state = unflatten(parts, initial);
    Step step = build(counter, ArrayRef(state).take_front(numCarried));
    if (!node.check(step.state.size() == numCarried,
                    "its body has too few outputs"))
      return {};
    if (state.size() > numCarried)
      for (auto [rows, row] :
           llvm::zip_equal(llvm::drop_begin(state, numCarried),
                           std::exchange(step.rows, {})))
        step.state.push_back(
            makeValue(emitter, insertItem(*rows.getSequence(),
                                          rows.getSequence()->length(), row)));
    Region none;
    for (auto [before, after] : llvm::zip_equal(state, step.state)) {
      if (!before.getSequence() || node.hasFailed())
        continue;
      Sequence next = toStack(asSequence(after));
      node.check(next.isOptional == before.getSequence()->isOptional,
                 "its body changes the kind of a carried value");
      if (!next.stack && before.getSequence()->stack)
        next = makeEmptyLike(*before.getSequence(), none);
      after = makeValue(emitter,
                        makeRagged(next, before.getSequence()->raggedAxes));
    }
    return step;
  }

  /// Makes the initial sequences of the kinds of the next, if they are not.
  bool widenSequences(const Tensors &next, Region &body) {
    bool changed = false;
    for (auto [value, after] : llvm::zip_equal(initial, next)) {
      const Sequence *old = value.getSequence(), *now = after.getSequence();
      if (now && !old) {
        node.check(now->isOptional, "its body turns a tensor into a sequence");
        value = makeValue(emitter, toStack(asSequence(value)));
        changed = true;
      }
      if (!old || !now->stack ||
          (old->stack && old->raggedAxes == now->raggedAxes))
        continue;
      value = makeValue(emitter, old->stack ? makeRagged(*old, now->raggedAxes)
                                            : makeEmptyLike(*now, body));
      changed = true;
    }
    return changed;
  }

  bool widenExtents(LoopBody &body) {
    bool changed = false;
    resizable.resize(body.arguments.size());
    for (auto [index, before, after] :
         llvm::enumerate(body.arguments, body.step.state))
      for (int64_t axis = 0; axis < before.rank(); ++axis) {
        if (before.dim(axis) == after.dim(axis) ||
            llvm::is_contained(resizable[index], axis))
          continue;
        resizable[index].push_back(axis);
        if (!after.dim(axis).isLocalTo(body.getRegion()))
          secondExtents[{index, axis}] = after.dim(axis);
        changed = true;
      }
    return changed;
  }

  /// An extent that only the first iteration changes has a bound.
  void stateBounds(LoopBody &body, Tensors &results) {
    Tensors first = flatten(initial);
    for (const auto &[place, second] : secondExtents) {
      auto [index, axis] = place;
      Dim next = body.step.state[index].dim(axis);
      if (next == second ||
          next == broadcastOf(body.arguments[index].dim(axis), second))
        results[index] = limitExtent(results[index], axis,
                                     maxOf(first[index].dim(axis), second));
    }
  }

  std::optional<Tensors> attempt() {
    LoopBody body(node, flatten(initial), resizable);
    body.build(limit, [&](const Tensor &counter, ArrayRef<Tensor> parts) {
      return buildStep(counter, parts);
    });
    Step &step = body.step;
    if (node.hasFailed())
      return std::nullopt;
    if (widenSequences(step.state, body.getRegion())) {
      resizable.clear();
      secondExtents.clear();
      return std::nullopt;
    }
    step.state = flatten(step.state);
    if (!body.checkState() || widenExtents(body))
      return std::nullopt;

    Dim goesOn = step.goesOn ? node.readScalar(step.goesOn, "cond") : 1;
    if (!node.check(limit || goesOn != 1, "it never ends"))
      return std::nullopt;
    bool isCounted = goesOn == 1 &&
                     llvm::all_of(resizable, std::mem_fn(&Ints::empty)) &&
                     !hasLocalShape(step.rows, body.getRegion());
    if (!isCounted && !step.rows.empty()) {
      // The rows are appended to sequences instead.
      initial.append(step.rows.size(), makeValue(emitter, {}));
      return std::nullopt;
    }
    Tensors parts = isCounted ? body.finishFor(maxOf(*limit, 0) * starts)
                              : body.finishWhile(limit, starts, goesOn);
    if (!node.hasFailed())
      stateBounds(body, parts);
    if (node.hasFailed())
      return std::nullopt;
    Tensors results = unflatten(parts, initial);
    for (Tensor &rows : llvm::drop_begin(results, numCarried)) {
      rows = stackItems(*rows.getSequence());
      // A constant limit is often just a large number.
      if (rows && limit && !limit->getConstant() && !limit->dependsOnData())
        rows = limitExtent(rows, 0, maxOf(*limit, 0));
    }
    llvm::append_range(results, ArrayRef(parts).take_back(step.rows.size()));
    return results;
  }

  Node &node;
  Emitter &emitter;
  std::optional<Dim> limit;
  Dim starts;
  size_t numCarried;
  /// The carried values, then any sequences of rows.
  Tensors initial;
  BodyBuilder build;
  ResizableAxes resizable;
  /// By tensor and axis, a resizable extent after the first iteration.
  std::map<std::pair<size_t, int64_t>, Dim> secondExtents;
};
} // namespace

Tensors iterate(Node &node, const std::optional<Dim> &limit, const Dim &starts,
                Tensors initial, BodyBuilder build) {
  return LoopFinder(node, limit, starts, std::move(initial), build).run();
}

} // namespace mlir::nn::importer
