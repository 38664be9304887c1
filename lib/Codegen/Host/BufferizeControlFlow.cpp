// Bufferization of loops and branches. Each tensor that they carry or return
// has one buffer of its own, of a size that follows from the input shapes.
//
// A recurrent layer yields (next, old) for (old, next). Its loop then carries
// the two addresses and swaps them, and no step copies its state.

#include "Bufferizer.h"

namespace mlir::nn::kernel {

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

static Values tensorsOf(ValueRange values) {
  return llvm::filter_to_vector(values, isTensor);
}

/// Maps the scalars among `from` to the leading values of `to`.
static void bindScalars(IRMapping &scalars, ValueRange from, ValueRange to) {
  scalars.map(llvm::make_filter_range(from, std::not_fn(isTensor)), to);
}

void Bufferizer::requireSameDims(ArrayRef<Extent> actual,
                                 ArrayRef<Extent> expected) {
  for (auto [x, y] : llvm::zip_equal(actual, expected)) {
    if (x.isSameAs(y))
      continue;
    std::string message;
    if (auto name = b.getLoc()->findInstanceOf<NameLoc>())
      message = name.getName().str() + ": ";
    cf::AssertOp::create(b, b.isEqual(x, y),
                         message + "a tensor's extent differs from the one "
                                   "that its cast, loop or branch expects");
  }
}

static bool haveSameSize(const Stored &x, const Stored &y) {
  return x.element == y.element &&
         llvm::equal(x.dims, y.dims,
                     [](Extent i, Extent j) { return i.isSameAs(j); });
}

Values Bufferizer::carry(ValueRange next, ArrayRef<Stored> carried,
                         bool maySwap) {
  SmallVector<Stored> sources;
  for (auto [tensor, slot] : llvm::zip_equal(next, carried)) {
    sources.push_back(tensors.lookup(tensor));
    requireSameDims(sources.back().dims, slot.dims);
    sources.back().dims = slot.dims;
  }
  // The carried buffer that a tensor lies in, or past the last if none.
  auto findSlot = [&](const Stored &source) -> size_t {
    return llvm::find_if(carried,
                         [&](const Stored &slot) {
                           return slot.buffer == source.buffer;
                         }) -
           carried.begin();
  };

  Values buffers;
  SmallVector<size_t> moved;
  for (size_t i = 0; i < carried.size(); ++i) {
    size_t j = findSlot(sources[i]);
    bool swaps = maySwap && j < carried.size() && findSlot(sources[j]) == i &&
                 haveSameSize(carried[i], carried[j]);
    buffers.push_back(carried[swaps ? j : i].buffer);
    if (j != i && !swaps)
      moved.push_back(i);
  }
  // A source that is itself carried may be overwritten before it is read. What
  // an inner loop returns may be any of the buffers that it was given.
  for (size_t i : moved) {
    Value buffer = sources[i].buffer;
    if (findSlot(sources[i]) == carried.size() &&
        !(buffer && buffer.getDefiningOp<scf::ForOp>()))
      continue;
    Stored saved = allocate(sources[i].element, sources[i].dims);
    copy(sources[i], view(saved));
    sources[i] = saved;
  }
  for (size_t i : moved)
    copy(sources[i], view(carried[i]));
  return buffers;
}

LogicalResult Bufferizer::convertFor(scf::ForOp op) {
  // The new loop carries the scalars first, and then an address per tensor.
  SmallVector<Stored> initial;
  Values operands = mapScalars(op.getInitArgs());
  size_t numScalars = operands.size();
  for (OpOperand &init : op.getInitArgsMutable())
    if (isTensor(init.get())) {
      initial.push_back(write(init));
      operands.push_back(initial.back().buffer);
    }
  auto loop = scf::ForOp::create(
      b, scalars.lookup(op.getLowerBound()), scalars.lookup(op.getUpperBound()),
      scalars.lookup(op.getStep()), operands,
      [](OpBuilder &, Location, Value, ValueRange) {}, op.getUnsignedCmp());

  SmallVector<Stored> carried = initial;
  ValueRange arguments = loop.getRegionIterArgs();
  scalars.map(op.getInductionVar(), loop.getInductionVar());
  bindScalars(scalars, op.getRegionIterArgs(), arguments);
  for (auto [tensor, slot, buffer] :
       llvm::zip_equal(tensorsOf(op.getRegionIterArgs()), carried,
                       arguments.drop_front(numScalars))) {
    slot.buffer = buffer;
    tensors[tensor] = slot;
  }

  b.setInsertionPointToStart(loop.getBody());
  if (failed(convertBlock(*op.getBody())))
    return failure();
  b.setLoc(op.getLoc());
  Values yielded = mapScalars(op.getYieldedValues());
  Values buffers = carry(tensorsOf(op.getYieldedValues()), carried, true);
  llvm::append_range(yielded, buffers);
  scf::YieldOp::create(b, yielded);
  b.setInsertionPointAfter(loop);

  bindScalars(scalars, op.getResults(), loop.getResults());
  for (auto [i, tensor] : llvm::enumerate(tensorsOf(op.getResults()))) {
    Stored result = initial[i];
    // After a swap, the result's place depends on the number of iterations.
    if (buffers[i] != carried[i].buffer)
      result.buffer = loop.getResult(numScalars + i);
    tensors[tensor] = result;
  }
  return success();
}

LogicalResult Bufferizer::convertWhile(scf::WhileOp op) {
  SmallVector<Stored> carried;
  for (auto [init, argument] :
       llvm::zip_equal(op.getInitsMutable(), op.getBeforeArguments()))
    if (isTensor(argument)) {
      carried.push_back(write(init));
      tensors[argument] = carried.back();
    }
  SmallVector<Type> resultTypes;
  for (Value result : op.getResults())
    if (!isTensor(result))
      resultTypes.push_back(result.getType());
  auto loop = scf::WhileOp::create(b, resultTypes, mapScalars(op.getInits()),
                                   nullptr, nullptr);

  b.setInsertionPointToStart(loop.getBeforeBody());
  bindScalars(scalars, op.getBeforeArguments(), loop.getBeforeArguments());
  if (failed(convertBlock(*op.getBeforeBody())))
    return failure();
  scf::ConditionOp condition = op.getConditionOp();
  for (auto [forwarded, argument, result] : llvm::zip_equal(
           condition.getArgsMutable(), op.getAfterArguments(), op.getResults()))
    if (isTensor(result)) {
      Stored stored = write(forwarded);
      tensors[argument] = stored;
      tensors[result] = stored;
    }
  scf::ConditionOp::create(b, scalars.lookup(condition.getCondition()),
                           mapScalars(condition.getArgs()));

  b.setInsertionPointToStart(loop.getAfterBody());
  bindScalars(scalars, op.getAfterArguments(), loop.getAfterArguments());
  if (failed(convertBlock(*op.getAfterBody())))
    return failure();
  b.setLoc(op.getLoc());
  carry(tensorsOf(op.getYieldOp().getResults()), carried, false);
  scf::YieldOp::create(b, mapScalars(op.getYieldOp().getResults()));
  b.setInsertionPointAfter(loop);
  bindScalars(scalars, op.getResults(), loop.getResults());
  return success();
}

LogicalResult Bufferizer::convertIf(scf::IfOp op) {
  Value condition = scalars.lookup(op.getCondition());
  SmallVector<Type> resultTypes;
  for (Value result : op.getResults())
    if (!isTensor(result))
      resultTypes.push_back(result.getType());
  auto branch = scf::IfOp::create(b, resultTypes, condition,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  std::array<Values, 2> yields;
  for (auto [from, to, yielded] :
       llvm::zip_equal(op->getRegions(), branch->getRegions(), yields)) {
    if (from.empty())
      continue;
    b.setInsertionPointToStart(&to.front());
    if (failed(convertBlock(from.front())))
      return failure();
    yielded = from.front().getTerminator()->getOperands();
  }

  b.setLoc(op.getLoc());
  bindScalars(scalars, op.getResults(), branch.getResults());
  // If the shapes decide the branch, the two sides may differ in their extents,
  // and the shape function chooses between them too.
  bool isDecidedByShapes = followsFromShapes(condition);
  for (auto [result, first, second] :
       llvm::zip_equal(op.getResults(), yields[0], yields[1])) {
    b.setInsertionPointToEnd(branch.thenBlock());
    if (!isTensor(result)) {
      Value x = scalars.lookup(first), y = scalars.lookup(second);
      Value chosen;
      if (isDecidedByShapes && followsFromShapes(x) && followsFromShapes(y))
        atTopLevel(
            [&] { chosen = b.createOrFold<arith::SelectOp>(condition, x, y); });
      if (chosen)
        scalars.map(result, chosen);
      continue;
    }
    std::array<Stored, 2> sides = {tensors.lookup(first),
                                   tensors.lookup(second)};
    Shape dims = sides[0].dims;
    if (isDecidedByShapes)
      atTopLevel([&] {
        for (auto [dim, other] : llvm::zip_equal(dims, sides[1].dims))
          dim = b.select(condition, dim, other);
      });
    for (auto [dim, other] : llvm::zip_equal(dims, sides[1].dims))
      if (!isDecidedByShapes && dim.isStatic() && other.isStatic() &&
          !dim.isSameAs(other))
        return op.emitError("the shape of a branch's result depends on data: "
                            "one side has an extent of ")
               << dim.getStatic() << ", the other of " << other.getStatic();
    Stored stored = allocate(sides[0].element, dims);
    for (auto [side, region] : llvm::zip_equal(sides, branch->getRegions())) {
      b.setInsertionPointToEnd(&region.front());
      if (!isDecidedByShapes)
        requireSameDims(side.dims, dims);
      Stored target = stored;
      target.dims = side.dims;
      copy(side, view(target));
    }
    tensors[result] = stored;
  }
  for (auto [region, yielded] : llvm::zip_equal(branch->getRegions(), yields)) {
    b.setInsertionPointToEnd(&region.front());
    scf::YieldOp::create(b, mapScalars(yielded));
  }
  b.setInsertionPointAfter(branch);
  return success();
}

} // namespace mlir::nn::kernel
