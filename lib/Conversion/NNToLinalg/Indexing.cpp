//===- Indexing.cpp - Lowers the ops that make, use or check indices ------===//

#include "nn/Conversion/NNToLinalg/Indexing.h"
#include "Lowering.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::nn;

Scalar nn::resolveIndex(Kit &b, Scalar index, Extent extent) {
  index = index.to(b.getIndexType());
  Scalar count = b.index(extent);
  return (index < 0).select(index + count, index).clampIndex(count);
}

static Value lower(Lowering &l, IotaOp op) {
  return l.generate([&](ArrayRef<Scalar> at) { return at[op.getAxis()]; });
}

static Value lower(Lowering &l, GatherOp op) {
  int64_t axis = op.getAxis(), count = getRank(op.getIndices());
  Extent extent = l.getShape(op.getInput())[axis];
  Indexed indices(op.getIndices(),
                  llvm::to_vector(llvm::seq(axis, axis + count)));
  return l.map(indices, [&](ArrayRef<Scalar> x) {
    Scalars source = l.getIndices(l.getResultShape().size());
    source.erase(source.begin() + axis, source.begin() + axis + count);
    source.insert(source.begin() + axis, resolveIndex(l, x[0], extent));
    return l.extract(op.getInput(), source);
  });
}

static Value lower(Lowering &l, GatherElementsOp op) {
  Shape input = l.getShape(op.getInput());
  return l.map(Indexed(op.getIndices()), [&](ArrayRef<Scalar> x) {
    Scalars source = l.getIndices(input.size());
    source[op.getAxis()] = resolveIndex(l, x[0], input[op.getAxis()]);
    return l.extract(op.getInput(), source);
  });
}

static Value lower(Lowering &l, EmbeddingOp op) {
  int64_t axis = op.getOrder().indexOf('C');
  Extent vocabulary = l.getShape(op.getTable())[axis];
  return l.map(Indexed(op.getIds()), [&](ArrayRef<Scalar> x) {
    Scalars source(2, l.getIndices(l.getResultShape().size()).back());
    source[axis] = x[0].to(l.getIndexType()).clampIndex(l.index(vocabulary));
    return l.extract(op.getTable(), source);
  });
}

Scalar nn::applyUpdate(ScatterReduction reduction, Scalar old, Scalar update) {
  bool isBool = old.getType().isInteger(1);
  switch (reduction) {
  case ScatterReduction::None:
    return update;
  case ScatterReduction::Add:
    return isBool ? old | update : old + update;
  case ScatterReduction::Mul:
    return old * update;
  case ScatterReduction::Max:
    return old.max(update);
  case ScatterReduction::Min:
    return old.min(update);
  }
  llvm_unreachable("unknown reduction");
}

static Value lower(Lowering &l, ScatterOp op) {
  Extent rows = l.getResultShape().front();
  Shape updates = l.getShape(op.getUpdates());
  bool adds = op.getReduction() == ScatterReduction::Add;
  bool rounds = adds || op.getReduction() == ScatterReduction::Mul;
  Values tensors = {rounds ? l.convert(op.getInput(), l.computeType)
                           : op.getInput()};
  // Every update may go to one row.
  bool compensates = adds && mayRoundTooOften(l.computeType, updates.front());
  if (compensates)
    tensors.push_back(l.fill(l.getResultShape(), l.constant(l.computeType, 0)));
  auto apply = [&](ArrayRef<Scalar> at, ValueRange data) -> Values {
    Scalars target(at);
    target[0] = resolveIndex(l, l.extract(op.getIndices(), at[0]), rows);
    Scalar old = l.extract(data[0], target).asUnsigned(op.getIsUnsigned());
    Scalar update = l.extract(op.getUpdates(), at);
    if (!compensates)
      return {l.insert(applyUpdate(op.getReduction(), old, update), data[0],
                       target)};
    CompensatedSum next =
        CompensatedSum{old, l.extract(data[1], target)} + update;
    return {l.insert(next.sum, data[0], target),
            l.insert(next.excess, data[1], target)};
  };
  return l.convert(l.loop(updates, tensors, apply)[0], l.elementType);
}

/// Threefry-2x32, from "Parallel random numbers: as easy as 1, 2, 3".
static Value lower(Lowering &l, RandomBitsOp op) {
  Indexed key(op.getKey()), counters(op.getCounters());
  return l.map({key, counters}, [&](ArrayRef<Scalar> operands) {
    auto split = [&](Scalar x) {
      return std::array{x.to(l.getI32Type()),
                        x.apply<arith::ShRUIOp>(x.like(32)).to(l.getI32Type())};
    };
    auto [first, second] = split(operands[0]);
    Scalar parity = first.apply<arith::XOrIOp>(second);
    Scalar keys[] = {first, second,
                     parity.apply<arith::XOrIOp>(parity.like(0x1BD11BDA))};
    auto [x, y] = split(operands[1]);
    x = x + keys[0];
    y = y + keys[1];
    constexpr int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
    for (int group = 1; group <= 5; ++group) {
      for (int bits : rotations[(group - 1) % 2]) {
        x = x + y;
        Scalar high = y.apply<arith::ShLIOp>(y.like(bits));
        y = (high | y.apply<arith::ShRUIOp>(y.like(32 - bits)))
                .apply<arith::XOrIOp>(x);
      }
      x = x + keys[group % 3];
      y = y + keys[(group + 1) % 3] + group;
    }
    Scalar high = y.asUnsigned().to(l.getI64Type());
    high = high.apply<arith::ShLIOp>(high.like(32));
    return high | x.asUnsigned().to(l.getI64Type());
  });
}

/// Other compilers need no mark, but --convert-linalg-to-nn looks for this one.
static Values lower(Lowering &l, ResizableOp op) {
  if (auto loop = dyn_cast<scf::WhileOp>(op->getParentOp()))
    loop->setDiscardableAttr(op->getName().getIdentifier(), l.getUnitAttr());
  return {};
}

static Values lower(Lowering &l, CheckOp op) {
  Value all = op.getCondition();
  if (int64_t rank = getRank(all))
    all = l.reduce(rank, Indexed(all), l.fill({}, l.constant(l.getI1Type(), 1)),
                   [](ArrayRef<Scalar> x) { return x[0] & x[1]; });
  cf::AssertOp::create(l, l.extract(all, {}), op.getMessage());
  return {};
}

void nn::populateIndexingLowerings(LoweringSet patterns) {
  addLowerings<CheckOp, EmbeddingOp, GatherElementsOp, GatherOp, IotaOp,
               RandomBitsOp, ResizableOp, ScatterOp>(
      patterns, [](Lowering &l, auto op) { return lower(l, op); });
}
