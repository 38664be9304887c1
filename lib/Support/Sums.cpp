#include "nn/Support/Sums.h"

#include "nn/Support/Kit.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::nn {

constexpr int64_t blockTerms = kLongestSerialSum / 2;

/// A bound on the iterations. An unknown start is an invocation's index.
static std::optional<int64_t> getMostSteps(scf::ForOp loop) {
  std::optional<int64_t> end = getConstantIntValue(loop.getUpperBound());
  std::optional<int64_t> step = getConstantIntValue(loop.getStep());
  if (!end || step <= 0)
    return std::nullopt;
  int64_t begin = getConstantIntValue(loop.getLowerBound()).value_or(0);
  return llvm::divideCeil(std::max<int64_t>(*end - begin, 0), *step);
}

/// The additions that `sum` passes through on its way to the same position of
/// its loop's yield. Nothing if anything else reads it.
static std::optional<int64_t> countTerms(BlockArgument sum) {
  // A dynamic loop that is not in blocks is a remainder.
  constexpr int64_t remainderSteps = 4;
  int64_t terms = 0;
  for (Value value = sum;;) {
    // A masked step chooses between the new sum and the old.
    auto uses = llvm::make_filter_range(value.getUses(), [&](OpOperand &use) {
      auto select = dyn_cast<arith::SelectOp>(use.getOwner());
      return !select || use.getOperandNumber() != 2 ||
             !llvm::is_contained(value.getUsers(),
                                 select.getTrueValue().getDefiningOp());
    });
    if (!llvm::hasSingleElement(uses))
      return std::nullopt;
    OpOperand &use = *uses.begin();
    Operation *user = use.getOwner();
    if (user == sum.getOwner()->getTerminator())
      return use.getOperandNumber() + 1 == sum.getArgNumber()
                 ? std::optional(terms)
                 : std::nullopt;
    if (auto inner = dyn_cast<scf::ForOp>(user)) {
      std::optional<int64_t> each =
          countTerms(inner.getTiedLoopRegionIterArg(&use));
      if (!each)
        return std::nullopt;
      terms += *each * getMostSteps(inner).value_or(remainderSteps);
      value = inner.getTiedLoopResult(&use);
      continue;
    }
    bool adds = isa<arith::AddFOp>(user) ||
                (isa<vector::FMAOp>(user) && use.getOperandNumber() == 2);
    auto select = dyn_cast<arith::SelectOp>(user);
    if (!adds && !(select && use.getOperandNumber() == 1 &&
                   llvm::is_contained(value.getDefiningOp()
                                          ? value.getDefiningOp()->getOperands()
                                          : ValueRange(),
                                      select.getFalseValue())))
      return std::nullopt;
    terms += adds;
    value = user->getResult(0);
  }
}

/// Wraps `loop` in one over blocks of `steps` iterations, and returns that.
/// Both start from zero.
static scf::ForOp stripMine(scf::ForOp loop, int64_t steps, ValueRange zeros) {
  Kit b(loop.getLoc(), loop);
  Extent span = b.extent(loop.getStep()) * steps,
         end = b.extent(loop.getUpperBound());
  auto outer = scf::ForOp::create(
      b, loop.getLowerBound(), loop.getUpperBound(), span.get(b), zeros,
      [](OpBuilder &, Location, Value, ValueRange) {});
  loop->replaceAllUsesWith(outer);
  b.setInsertionPointToStart(outer.getBody());
  loop.setLowerBound(outer.getInductionVar());
  loop.setUpperBound(min(b.extent(outer.getInductionVar()) + span, end).get(b));
  loop.getInitArgsMutable().assign(zeros);
  loop->moveBefore(outer.getBody(), outer.getBody()->end());
  Values totals;
  for (auto [total, part] :
       llvm::zip(outer.getRegionIterArgs(), loop.getResults()))
    totals.push_back(arith::AddFOp::create(b, total, part));
  scf::YieldOp::create(b, totals);
  return outer;
}

static bool isShort(scf::ForOp loop, int64_t terms) {
  std::optional<int64_t> count = getMostSteps(loop);
  return terms == 0 ||
         (count && *count <= std::max<int64_t>(kLongestSerialSum / terms, 1));
}

Values addInBlocks(scf::ForOp loop) {
  int64_t terms = 0;
  for (BlockArgument sum : loop.getRegionIterArgs()) {
    std::optional<int64_t> own = countTerms(sum);
    if (!own || !isa<FloatType>(getElementTypeOrSelf(sum)))
      return loop.getResults();
    terms = std::max(terms, *own);
  }
  if (isShort(loop, terms) || !loop.getInductionVar().getType().isIndex())
    return loop.getResults();

  Kit b(loop.getLoc(), loop);
  Values initial = loop.getInitArgs(), zeros;
  for (Value sum : initial)
    zeros.push_back(b.constant(sum.getType(), 0));
  scf::ForOp outer =
      stripMine(loop, std::max<int64_t>(blockTerms / terms, 1), zeros);
  // Many sums at once are a register tile, whose totals have to be spilled.
  // Two levels reach a million terms, which only a known length goes beyond.
  constexpr size_t fewSums = 4;
  if (!isShort(outer, 1) && (initial.size() <= fewSums || getMostSteps(outer)))
    outer = stripMine(outer, blockTerms, zeros);

  b.setInsertionPointAfter(outer);
  Values results = outer.getResults();
  for (auto [result, start] : llvm::zip_equal(results, initial)) {
    if (matchPattern(start, m_AnyZeroFloat()))
      continue;
    auto total = arith::AddFOp::create(b, start, result);
    result.replaceAllUsesExcept(total, total);
    result = total;
  }
  return results;
}

Values emitSum(Kit &b, Extent begin, Extent end, int64_t step,
               ValueRange initial, function_ref<Values(Extent, Values)> body) {
  Block *block = b.getInsertionBlock();
  bool isLoop = false;
  Values sums =
      b.emitFor(begin, end, step, initial, [&](Extent i, const Values &now) {
        isLoop = b.getInsertionBlock() != block;
        return body(i, now);
      });
  return isLoop && !sums.empty()
             ? addInBlocks(sums.front().getDefiningOp<scf::ForOp>())
             : sums;
}

} // namespace mlir::nn
