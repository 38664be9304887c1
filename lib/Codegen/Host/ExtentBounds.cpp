//===- ExtentBounds.cpp - Interval arithmetic on extents ------------------===//

#include "ExtentBounds.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn::kernel {

using Limit = std::optional<Extent>;

static Limit apply(Extent::Operator kind, const Limit &x, const Limit &y) {
  return x && y ? Limit(Extent::apply(kind, *x, *y)) : std::nullopt;
}

/// For a side on which one limit is enough.
static Limit tighten(Extent::Operator kind, const Limit &x, const Limit &y) {
  return !x ? y : !y ? x : apply(kind, x, y);
}

static Bounds multiply(const Bounds &x, const Bounds &y) {
  if (!x.low || !x.high || !y.low || !y.high || (x.isLoose && y.isLoose))
    return {};
  Extent low = *x.low * *y.low, high = low;
  for (Extent corner :
       {*x.low * *y.high, *x.high * *y.low, *x.high * *y.high}) {
    low = min(low, corner);
    high = max(high, corner);
  }
  return {low, high};
}

/// However it rounds, a quotient is no further from 0 than its dividend.
static Bounds divide(const Bounds &x, const Bounds &y) {
  if (!x.low || !x.high)
    return {};
  int64_t least = y.low ? y.low->getStaticOr(-1) : -1;
  if (least >= 0)
    return {min(*x.low, 0),
            ceilDiv(max(*x.high, 0), std::max<int64_t>(least, 1))};
  Extent magnitude = max(*x.high, 0 - *x.low);
  return {0 - magnitude, magnitude};
}

/// The values whose bounds decide those of `value`.
static Values getSources(Value value) {
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return {loop.getLowerBound(), loop.getUpperBound()};
  Operation *op = value.getDefiningOp();
  if (auto select = dyn_cast_or_null<arith::SelectOp>(op))
    return {select.getTrueValue(), select.getFalseValue()};
  if (auto branch = dyn_cast_or_null<scf::IfOp>(op)) {
    unsigned position = cast<OpResult>(value).getResultNumber();
    return {branch.thenYield().getOperand(position),
            branch.elseYield().getOperand(position)};
  }
  if (isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                      arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp,
                      arith::CeilDivSIOp, arith::MinSIOp, arith::MaxSIOp>(op))
    return op->getOperands();
  return {};
}

Bounds ExtentBounds::compute(Value value) {
  using Operator = Extent::Operator;
  if (std::optional<int64_t> number = getConstantIntValue(value)) {
    // Exporters write the limits of an integer type for "no bound".
    if (*number >= INT32_MAX)
      return {INT32_MAX, std::nullopt};
    if (*number <= -INT32_MAX)
      return {std::nullopt, -INT32_MAX};
    return {*number, *number, false};
  }
  if (exact.contains(value))
    return {b.extent(value), b.extent(value), false};
  Values sources = getSources(value);
  if (sources.empty())
    return {};
  Bounds x = known.at(sources[0]), y = known.at(sources[1]);
  if (isa<BlockArgument>(value))
    return {x.low, y.high};
  Bounds result = TypeSwitch<Operation *, Bounds>(value.getDefiningOp())
                      .Case([&](arith::AddIOp) {
                        return Bounds{apply(Operator::Add, x.low, y.low),
                                      apply(Operator::Add, x.high, y.high)};
                      })
                      .Case([&](arith::SubIOp) {
                        return Bounds{apply(Operator::Sub, x.low, y.high),
                                      apply(Operator::Sub, x.high, y.low)};
                      })
                      .Case([&](arith::MulIOp) { return multiply(x, y); })
                      .Case([&](arith::MinSIOp) {
                        return Bounds{apply(Operator::Min, x.low, y.low),
                                      tighten(Operator::Min, x.high, y.high)};
                      })
                      .Case([&](arith::MaxSIOp) {
                        return Bounds{tighten(Operator::Max, x.low, y.low),
                                      apply(Operator::Max, x.high, y.high)};
                      })
                      .Case<arith::SelectOp, scf::IfOp>([&](auto) {
                        return Bounds{apply(Operator::Min, x.low, y.low),
                                      apply(Operator::Max, x.high, y.high)};
                      })
                      .Default([&](Operation *) { return divide(x, y); });
  result.isLoose = x.isLoose || y.isLoose;
  return result;
}

// Chains are too long for recursion.
Bounds ExtentBounds::get(Value index) {
  Values stack = {index};
  while (!stack.empty()) {
    Value value = stack.back();
    size_t depth = stack.size();
    if (!known.contains(value) && !exact.contains(value))
      llvm::copy_if(getSources(value), std::back_inserter(stack),
                    [&](Value source) { return !known.contains(source); });
    if (stack.size() > depth)
      continue;
    stack.pop_back();
    if (!known.contains(value)) {
      Bounds bounds = compute(value);
      known[value] = bounds;
    }
  }
  return known.at(index);
}

} // namespace mlir::nn::kernel
