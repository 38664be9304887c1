// Bufferization of loops and branches. Each tensor that they carry or return
// has one buffer of its own. Extents that may differ pass beside it, as
// indices.
//
// A recurrent layer yields (next, old) for (old, next). Its loop then carries
// the two addresses and swaps them, and no step copies its state.

#include "Bufferizer.h"

#include "nn/Dialect/NN/IR/IndexingOps.h"

#include <deque>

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
  for (auto [x, y] : llvm::zip_equal(actual, expected))
    if (!x.isSameAs(y))
      beforeKernel([&, x = x, y = y] {
        require(b.isEqual(x, y), "a tensor's extent differs from the one that "
                                 "its cast or loop expects");
      });
}

static bool haveSameSize(const Stored &x, const Stored &y) {
  return x.element == y.element &&
         llvm::equal(x.dims, y.dims,
                     [](Extent i, Extent j) { return i.isSameAs(j); });
}

Bufferizer::Carried Bufferizer::beginCarrying(OpOperand &init,
                                              ArrayRef<int64_t> resizable) {
  if (resizable.empty()) {
    // The loop holds on to the address.
    Carried carried{write(init)};
    carried.slot.reset();
    return carried;
  }
  Stored initial = tensors.lookup(init.get());
  Stored own{{}, initial.element, {}, /*owned=*/true};
  own.slot = numSlots++;
  own = resize(own, initial.dims);
  copy(initial, view(own));
  return {own, resizable};
}

Values Bufferizer::carry(ValueRange next, ArrayRef<Carried> carried,
                         bool maySwap) {
  SmallVector<Stored> sources;
  for (auto [tensor, slot] : llvm::zip_equal(next, carried)) {
    sources.push_back(tensors.lookup(tensor));
    for (auto [axis, dim] : llvm::enumerate(sources.back().dims))
      if (!llvm::is_contained(slot.resizable, int64_t(axis)))
        requireSameDims(std::exchange(dim, slot.dims[axis]), slot.dims[axis]);
  }
  // The carried buffer that a tensor lies in, or past the last if none.
  auto findSlot = [&](const Stored &source) -> size_t {
    return llvm::find_if(carried,
                         [&](const Stored &slot) {
                           return slot.slot ? slot.slot == source.slot
                                            : slot.buffer == source.buffer;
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
    copy(sources[i], view(resize(carried[i], sources[i].dims)));
  return buffers;
}

LogicalResult Bufferizer::convertFor(scf::ForOp op) {
  // The new loop carries the scalars first, and then an address per tensor.
  SmallVector<Carried> initial;
  Values operands = mapScalars(op.getInitArgs());
  size_t numScalars = operands.size();
  for (OpOperand &init : op.getInitArgsMutable())
    if (isTensor(init.get())) {
      initial.push_back(beginCarrying(init));
      operands.push_back(initial.back().buffer);
    }
  auto loop = scf::ForOp::create(
      b, scalars.lookup(op.getLowerBound()), scalars.lookup(op.getUpperBound()),
      scalars.lookup(op.getStep()), operands,
      [](OpBuilder &, Location, Value, ValueRange) {}, op.getUnsignedCmp());

  SmallVector<Carried> carried = initial;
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

static ArrayRef<int64_t> getResizableAxes(BlockArgument argument) {
  for (Operation *user : argument.getUsers())
    if (auto op = dyn_cast<ResizableOp>(user))
      return op.getAxes();
  return {};
}

/// Replaces `draft` by an op of the same regions, with `types` as its results.
template <typename OpT>
static OpT setResultTypes(OpBuilder &b, OpT draft, TypeRange types) {
  OperationState state(draft.getLoc(), draft->getName(), draft->getOperands(),
                       types);
  for (Region &region : draft->getRegions())
    state.addRegion()->takeBody(region);
  b.setInsertionPoint(draft);
  Operation *op = b.create(state);
  draft.erase();
  b.setInsertionPointAfter(op);
  return cast<OpT>(op);
}

LogicalResult Bufferizer::convertWhile(scf::WhileOp op) {
  // The new loop carries the scalars first, and then the resizable extents.
  SmallVector<Carried> carried;
  Values operands = mapScalars(op.getInits());
  size_t numScalars = operands.size();
  for (auto [init, argument] :
       llvm::zip_equal(op.getInitsMutable(), op.getBeforeArguments()))
    if (isTensor(argument)) {
      carried.push_back(beginCarrying(init, getResizableAxes(argument)));
      for (int64_t axis : carried.back().resizable)
        operands.push_back(carried.back().dims[axis].get(b));
    }
  auto loop = scf::WhileOp::create(b, TypeRange(), operands, nullptr, nullptr);

  b.setInsertionPointToStart(loop.getBeforeBody());
  bindScalars(scalars, op.getBeforeArguments(), loop.getBeforeArguments());
  const BlockArgument *extent = loop.getBeforeArguments().begin() + numScalars;
  for (auto [tensor, own] :
       llvm::zip_equal(tensorsOf(op.getBeforeArguments()), carried)) {
    Shape dims = own.dims;
    for (int64_t axis : own.resizable)
      dims[axis] = b.extent(Value(*extent++));
    tensors[tensor] = resize(own, dims);
  }
  if (failed(convertBlock(*op.getBeforeBody())))
    return failure();

  scf::ConditionOp condition = op.getConditionOp();
  auto isInside = [&](Value value) {
    return value && loop.getBefore().isAncestor(value.getParentRegion());
  };
  Values forwarded = mapScalars(condition.getArgs());
  numScalars = forwarded.size();
  SmallVector<Stored> passed;
  for (OpOperand &argument : condition.getArgsMutable())
    if (isTensor(argument.get())) {
      passed.push_back(write(argument));
      for (Extent dim : passed.back().dims)
        if (isInside(dim.getValue()))
          forwarded.push_back(dim.getValue());
    }
  scf::ConditionOp::create(b, scalars.lookup(condition.getCondition()),
                           forwarded);
  loop = setResultTypes(b, loop, ValueRange(forwarded).getTypes());
  auto receive = [&](ValueRange from, ValueRange to) {
    bindScalars(scalars, from, to);
    size_t next = numScalars;
    for (auto [tensor, stored] : llvm::zip_equal(tensorsOf(from), passed)) {
      Shape dims = stored.dims;
      for (Extent &dim : dims)
        if (isInside(dim.getValue()))
          dim = b.extent(to[next++]);
      tensors[tensor] = resize(stored, dims);
    }
  };

  for (Value value : forwarded)
    loop.getAfter().addArgument(value.getType(), op.getLoc());
  b.setInsertionPointToStart(loop.getAfterBody());
  receive(op.getAfterArguments(), loop.getAfterArguments());
  if (failed(convertBlock(*op.getAfterBody())))
    return failure();
  b.setLoc(op.getLoc());
  Values next = tensorsOf(op.getYieldOp().getResults());
  carry(next, carried, false);
  Values yielded = mapScalars(op.getYieldOp().getResults());
  for (auto [tensor, own] : llvm::zip_equal(next, carried))
    for (int64_t axis : own.resizable)
      yielded.push_back(tensors.lookup(tensor).dims[axis].get(b));
  scf::YieldOp::create(b, yielded);
  b.setInsertionPointAfter(loop);
  receive(op.getResults(), loop.getResults());
  return success();
}

bool Bufferizer::joinInCache(scf::IfOp branch, OpResult result,
                             ArrayRef<Values> yields) {
  unsigned number = result.getResultNumber();
  auto isFreeCache = [&](unsigned side) {
    Stored stored = tensors.lookup(yields[side][number]);
    Operation *yield =
        result.getOwner()->getRegion(side).front().getTerminator();
    return canOverwrite(stored, yield->getOpOperand(number)) &&
           stored.buffer.getDefiningOp<BaseOp>();
  };
  unsigned side = isFreeCache(0) ? 0 : 1;
  if (!isFreeCache(side))
    return false;
  Stored cache = tensors.lookup(yields[side][number]),
         other = tensors.lookup(yields[1 - side][number]);
  bool isThere = other.buffer == cache.buffer;
  if (llvm::count_if(yields[1 - side],
                     [&](Value x) {
                       return tensors.lookup(x).buffer == cache.buffer;
                     }) != isThere ||
      (isThere ? !isFreeCache(1 - side)
               : other.buffer && other.buffer.getDefiningOp<BaseOp>()))
    return false;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(branch->getRegion(1 - side).front().getTerminator());
  requireSameDims(other.dims, cache.dims);
  if (!isThere)
    copy(other, view(cache));
  tensors[result] = cache;
  return true;
}

void Bufferizer::joinSides(scf::IfOp branch, Value result,
                           ArrayRef<Extent> dims, ArrayRef<Values> yields) {
  if (joinInCache(branch, cast<OpResult>(result), yields))
    return;
  b.setInsertionPoint(branch);
  Stored room = findRoom(getElementType(result), dims);
  for (auto [yielded, region] : llvm::zip_equal(yields, branch->getRegions())) {
    Stored side =
        tensors.lookup(yielded[cast<OpResult>(result).getResultNumber()]);
    auto isSide = [&](Value tensor) {
      return tensors.lookup(tensor).buffer == side.buffer;
    };
    // What the branch alone makes and uses is made in the result's place.
    if (room.buffer && side.buffer && side.buffer.getDefiningOp<AllocOp>() &&
        llvm::count_if(yielded, isSide) == 1 &&
        llvm::all_of(side.buffer.getUsers(), [&, &region = region](auto *user) {
          return region.isAncestor(user->getParentRegion());
        })) {
      side.buffer.replaceAllUsesWith(room.buffer);
      continue;
    }
    b.setInsertionPoint(region.front().getTerminator());
    copy(side, view(resize(room, side.dims)));
  }
  b.setInsertionPointToEnd(branch->getBlock());
  tensors[result] = resize(room, dims);
}

LogicalResult Bufferizer::convertIf(scf::IfOp op) {
  Value condition = scalars.lookup(op.getCondition());
  auto branch = scf::IfOp::create(b, TypeRange(), condition,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  std::array<Values, 2> yields, passed;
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

  // The shape function too can choose between what follows from shapes. The
  // rest become results of the branch, which `pending` waits for.
  std::deque<Value> chosen;
  SmallVector<Value *> pending;
  auto choose = [&](Value x, Value y) {
    Value &value = chosen.emplace_back(x);
    if (x == y)
      return;
    if (followsFromShapes(condition) && followsFromShapes(x) &&
        followsFromShapes(y))
      return atTopLevel(
          [&] { value = b.createOrFold<arith::SelectOp>(condition, x, y); });
    passed[0].push_back(x);
    passed[1].push_back(y);
    pending.push_back(&value);
  };
  b.setInsertionPoint(branch);
  for (auto [first, second] : llvm::zip_equal(yields[0], yields[1])) {
    if (!isTensor(first)) {
      choose(scalars.lookup(first), scalars.lookup(second));
      continue;
    }
    for (auto [x, y] : llvm::zip_equal(tensors.lookup(first).dims,
                                       tensors.lookup(second).dims)) {
      Values pair;
      atTopLevel([&, x = x, y = y] { pair = b.materialize({x, y}); });
      choose(pair[0], pair[x.isSameAs(y) ? 0 : 1]);
    }
  }
  for (auto [region, values] : llvm::zip_equal(branch->getRegions(), passed)) {
    b.setInsertionPointToEnd(&region.front());
    scf::YieldOp::create(b, values);
  }
  branch = setResultTypes(b, branch, ValueRange(passed[0]).getTypes());
  for (auto [value, result] : llvm::zip_equal(pending, branch.getResults()))
    *value = result;

  auto next = chosen.begin();
  for (Value result : op.getResults()) {
    if (!isTensor(result)) {
      scalars.map(result, *next++);
      continue;
    }
    Shape dims;
    for (int64_t axis = 0; axis < getRank(result); ++axis)
      dims.push_back(b.extent(*next++));
    joinSides(branch, result, dims, yields);
  }
  b.setInsertionPointToEnd(branch->getBlock());
  return success();
}

} // namespace mlir::nn::kernel
