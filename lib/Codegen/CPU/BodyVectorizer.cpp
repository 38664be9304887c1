// A value that is the same in all lanes stays a scalar. Others become vectors,
// and an index also remembers whether it steps evenly:
//
//   %i = linalg.index 1          first = j, step = 1
//   %k = minsi %i, %last         the same, if j + lanes - 1 <= last
//   %v = memref.load %x[%k]      if so a vector load, and otherwise a gather

#include "BodyVectorizer.h"

#include "PassDetail.h"

#include "llvm/Support/SaveAndRestore.h"

namespace mlir::nn::kernel {

bool BodyVectorizer::canRun(Block &body, std::optional<unsigned> loop) {
  // All lanes must take the same number of iterations through an inner loop.
  DenseSet<Value> varying(body.args_begin(), body.args_end());
  auto varies = [&](Value value) { return varying.contains(value); };
  WalkResult walk = body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool result = llvm::any_of(op->getOperands(), varies);
    if (auto index = dyn_cast<linalg::IndexOp>(op)) {
      result = index.getDim() == loop;
    } else if (auto inner = dyn_cast<scf::ForOp>(op)) {
      if (llvm::any_of(op->getOperands().take_front(3), varies))
        return WalkResult::interrupt();
      varying.insert_range(inner.getRegionIterArgs());
      result = true;
    } else if (!op->hasTrait<OpTrait::Vectorizable>() &&
               !op->hasTrait<OpTrait::IsTerminator>() &&
               !isa<arith::ConstantOp, memref::LoadOp>(op)) {
      return WalkResult::interrupt();
    }
    if (result)
      varying.insert_range(op->getResults());
    return WalkResult::advance();
  });
  return !walk.wasInterrupted();
}

void BodyVectorizer::setPosition(ArrayRef<Extent> indices,
                                 std::optional<unsigned> loop) {
  position.clear();
  for (Extent index : indices)
    position.emplace_back(index.get(b));
  if (!loop)
    return;
  Lanes &lanes = position[*loop];
  lanes.first = lanes.value;
  lanes.step = 1;
  Value start = splat(b, lanes.first, width.lanes);
  lanes.value = arith::AddIOp::create(
      b, start, emitLaneNumbers(b, width.lanes, b.getIndexType()));
}

Value BodyVectorizer::load(const Pointer &pointer, Extent stride) {
  return stride.is(0) ? pointer.loadScalar(b) : pointer.load(b, width, stride);
}

Value BodyVectorizer::toVector(const Lanes &lanes) {
  return lanes.isUniform() ? splat(b, lanes.value, width.lanes) : lanes.value;
}

Values BodyVectorizer::run(Block &body, ValueRange arguments) {
  SmallVector<Lanes> results =
      runBlock(body, SmallVector<Lanes>(arguments.begin(), arguments.end()));
  return llvm::map_to_vector(results, [&](Lanes &r) { return toVector(r); });
}

SmallVector<Lanes> BodyVectorizer::runBlock(Block &block,
                                            ArrayRef<Lanes> arguments) {
  for (auto [argument, lanes] :
       llvm::zip_equal(block.getArguments(), arguments))
    values[argument] = lanes;
  for (Operation &op : block.without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(op))
      values[index] = position[index.getDim()];
    else if (auto load = dyn_cast<memref::LoadOp>(op))
      runLoad(load);
    else if (auto loop = dyn_cast<scf::ForOp>(op))
      runLoop(loop);
    else if (!isa<arith::CmpIOp>(op) || !compareIndex(cast<arith::CmpIOp>(op)))
      runElementwise(&op);
  }
  return llvm::map_to_vector(block.back().getOperands(),
                             [&](Value value) { return lookup(value); });
}

void BodyVectorizer::runElementwise(Operation *op) {
  bool isUniform = llvm::all_of(op->getOperands(),
                                [&](Value v) { return lookup(v).isUniform(); });
  Values operands;
  for (OpOperand &operand : op->getOpOperands()) {
    Lanes lanes = lookup(operand.get());
    operands.push_back(isUniform ? lanes.value : toVector(lanes));
  }
  // A lane that does not exist reads 0, and must not divide by it.
  if (!isUniform && !width.isFull() &&
      isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
          arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op)) {
    Value one = b.constant(operands[1].getType(), 1);
    operands[1] =
        arith::SelectOp::create(b, width.getMask(b), operands[1], one);
  }
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  for (auto [result, copied] :
       llvm::zip_equal(op->getResults(), copy->getResults())) {
    Lanes lanes(copied);
    if (!isUniform) {
      copied.setType(width.of(result.getType()));
      if (result.getType().isIndex() && op->getNumOperands() == 2)
        trackIndex(op, lanes);
    }
    values[result] = lanes;
  }
}

// Compares an index that steps evenly with one that is uniform in 32 bits,
// which takes half the registers: as i * step with their distance.
bool BodyVectorizer::compareIndex(arith::CmpIOp op) {
  constexpr int64_t far = 1 << 30;
  Lanes x = lookup(op.getLhs()), y = lookup(op.getRhs());
  if (x.isUniform() || !x.first || x.guard || !y.isUniform() ||
      std::abs(x.step) >= far / width.lanes ||
      op.getPredicate() >= arith::CmpIPredicate::ult)
    return false;
  Type i32 = b.getI32Type();
  Scalar first = b.scalar(x.first);
  Scalar limit = b.scalar(y.value).min(first + far);
  Scalar distance = (limit.max(first - far) - first).to(i32);
  Scalar steps = b.scalar(emitLaneNumbers(b, width.lanes, i32)) * x.step;
  values[op] = Value(arith::CmpIOp::create(b, op.getPredicate(), steps,
                                           splat(b, distance, width.lanes)));
  return true;
}

// Follows `first + i * step` through one op. With x = 5, 6, 7, 8, min(x, n) is
// still that if 8 <= n, which becomes the guard.
void BodyVectorizer::trackIndex(Operation *op, Lanes &result) {
  Lanes x = lookup(op->getOperand(0)), y = lookup(op->getOperand(1));
  for (Lanes *lanes : {&x, &y})
    if (lanes->isUniform())
      lanes->first = lanes->value;
  if (!x.first || !y.first)
    return;
  if (op->hasTrait<OpTrait::IsCommutative>() && (x.step == 0 || y.step > 0))
    std::swap(x, y);
  Extent first = b.extent(x.first), other = b.extent(y.first);
  // Only the lanes that exist need to pass a guard.
  Extent last = first + (min(width.active, width.lanes) - 1) * x.step;
  Extent low = x.step < 0 ? last : first, high = x.step < 0 ? first : last;
  auto set = [&](Extent start, int64_t step, Value guard = {}) {
    result.first = start.get(b);
    result.step = step;
    result.guard = b.both(b.both(x.guard, y.guard), guard);
  };

  if (isa<arith::AddIOp>(op))
    return set(first + other, x.step + y.step);
  if (isa<arith::SubIOp>(op))
    return set(first - other, x.step - y.step);
  // Of two lines, one stays above the other if it does so at both ends.
  if (y.step != 0 && isa<arith::MaxSIOp, arith::MinSIOp>(op)) {
    Extent end = other + (min(width.active, width.lanes) - 1) * y.step;
    auto holds = [&](Extent own, Extent rival) {
      return isa<arith::MaxSIOp>(op) ? b.isLess(rival, own + 1)
                                     : b.isLess(own, rival + 1);
    };
    Value atFirst = holds(first, other);
    return set(first, x.step, b.both(atFirst, holds(last, end)));
  }
  if (y.step != 0)
    return;
  // Both are even in all lanes under their guards, so any op on them is too.
  if (x.step == 0) {
    Operation *scalar = b.clone(*op);
    scalar->setOperands({x.first, y.first});
    return set(b.extent(scalar->getResult(0)), 0);
  }
  if (isa<arith::MulIOp>(op) && other.isStatic())
    return set(first * other, x.step * other.getStatic());
  if (isa<arith::MaxSIOp>(op))
    return set(first, x.step, b.isLess(other - 1, low));
  if (isa<arith::MinSIOp>(op))
    return set(first, x.step, b.isLess(high, other + 1));
  if (isa<arith::MinUIOp>(op)) {
    Value isPositive = b.isLess(-1, low);
    return set(first, x.step, b.both(isPositive, b.isLess(high, other + 1)));
  }
  bool divides = isa<arith::DivUIOp, arith::DivSIOp>(op);
  if (divides || isa<arith::RemUIOp, arith::RemSIOp>(op)) {
    // All lanes have the same quotient.
    Value isPositive = b.isLess(-1, low);
    Value guard =
        b.both(isPositive, b.isLess(low % other + (high - low), other));
    return divides ? set(first / other, 0, guard)
                   : set(first % other, x.step, guard);
  }
}

// Builds the lanes' addresses both ways: as a vector of distances, and if every
// index steps evenly, as a start and a step. The guards choose between them.
void BodyVectorizer::runLoad(memref::LoadOp op) {
  Layout layout = Layout::of(b, op.getMemRef());
  Pointer pointer{layout.buffer, layout.elementType, layout.offset};
  Extent start = 0, step = 0;
  Value distances, guard;
  bool isLinear = true;
  for (auto [index, stride] :
       llvm::zip_equal(op.getIndices(), layout.strides)) {
    Lanes lanes = lookup(index);
    if (lanes.isUniform()) {
      pointer = pointer + b.extent(lanes.value) * stride;
      continue;
    }
    Value term = b.createOrFold<arith::MulIOp>(
        lanes.value, splat(b, stride.get(b), width.lanes));
    distances = distances ? arith::AddIOp::create(b, distances, term) : term;
    isLinear &= bool(lanes.first);
    if (isLinear) {
      start = start + b.extent(lanes.first) * stride;
      step = step + stride * lanes.step;
      guard = b.both(guard, lanes.guard);
    }
  }
  auto gather = [&] { return pointer.gather(b, width, distances); };
  auto load = [&] { return (pointer + start).load(b, width, step); };
  if (!distances)
    values[op] = pointer.loadScalar(b);
  else if (!isLinear || (guard && !isShortStride(step)))
    values[op] = gather();
  else
    values[op] = guard ? b.emitIfValue(guard, load, gather) : load();
}

// The bounds are uniform, and what is carried is a vector. A short loop, such
// as one over a window, is unrolled so that its indices fold.
void BodyVectorizer::runLoop(scf::ForOp op) {
  constexpr int64_t maxCopies = 9;
  auto iterate = [&](Value induction, ValueRange carried) {
    SmallVector<Lanes> arguments = {induction};
    llvm::append_range(arguments, carried);
    return llvm::map_to_vector(
        runBlock(*op.getBody(), arguments),
        [&](const Lanes &next) { return toVector(next); });
  };
  Values carried = llvm::map_to_vector(
      op.getInitArgs(), [&](Value init) { return getVector(init); });

  std::optional<APInt> count = op.getStaticTripCount();
  std::optional<int64_t> begin = getConstantIntValue(op.getLowerBound());
  std::optional<int64_t> step = getConstantIntValue(op.getStep());
  if (count && begin && step && count->ule(maxCopies / copies)) {
    llvm::SaveAndRestore more(
        copies, copies * std::max<int64_t>(count->getZExtValue(), 1));
    for (uint64_t i = 0; i < count->getZExtValue(); ++i)
      carried = iterate(
          b.constant(op.getInductionVar().getType(), *begin + i * *step),
          carried);
  } else {
    auto loop = scf::ForOp::create(
        b, lookup(op.getLowerBound()).value, lookup(op.getUpperBound()).value,
        lookup(op.getStep()).value, carried,
        [](OpBuilder &, Location, Value, ValueRange) {}, op.getUnsignedCmp());
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    scf::YieldOp::create(
        b, iterate(loop.getInductionVar(), loop.getRegionIterArgs()));
    carried = loop.getResults();
  }
  for (auto [result, value] : llvm::zip_equal(op.getResults(), carried))
    values[result] = value;
}

} // namespace mlir::nn::kernel
