//===- ExtentProver.cpp - Proves extents equal ----------------------------===//

#include "ExtentProver.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::nn;

// Sums wrap, as the index arithmetic that they stand for does.
void ExtentProver::Sum::add(const Sum &other, int64_t factor) {
  number += uint64_t(other.number) * factor;
  for (auto [value, count] : other.terms)
    terms[value] += uint64_t(count) * factor;
  terms.remove_if([](const auto &term) { return term.second == 0; });
}

ExtentProver::ExtentProver(OpBuilder &builder, Block &entry)
    : ExtentResolver(builder, entry) {
  for (cf::AssertOp check : llvm::to_vector(entry.getOps<cf::AssertOp>())) {
    auto test = check.getArg().getDefiningOp<arith::CmpIOp>();
    if (!test || test.getPredicate() != arith::CmpIPredicate::eq ||
        !test.getLhs().getType().isIndex())
      continue;
    Sum zero = subtract(getExtent(test.getLhs()), getExtent(test.getRhs()));
    // Only these are checked before anything runs.
    bool isOfArguments = llvm::all_of(zero.terms, [&](const auto &term) {
      auto dim = term.first.template getDefiningOp<tensor::DimOp>();
      return dim && llvm::is_contained(entry.getArguments(), dim.getSource());
    });
    if (!isOfArguments || zero.terms.empty() ||
        std::abs(zero.terms.back().second) != 1)
      continue;
    auto [value, sign] = zero.terms.back();
    zero.terms.pop_back();
    substitutes[value].add(zero, -sign);
    expanded.clear();
  }
}

ExtentProver::Sum ExtentProver::expand(Value value) {
  if (auto known = expanded.find(value); known != expanded.end())
    return known->second;
  Sum sum;
  Operation *op = value.getDefiningOp();
  if (std::optional<int64_t> number = getConstantIntValue(value)) {
    sum.number = *number;
    return sum;
  }
  sum.terms[value] = 1;
  if (auto found = substitutes.find(value); found != substitutes.end()) {
    sum = {{}, found->second.number};
    for (auto [other, count] : found->second.terms)
      sum.add(expand(other), count);
  } else if (isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                             arith::MinSIOp, arith::MaxSIOp>(op)) {
    Sum a = expand(op->getOperand(0)), b = expand(op->getOperand(1)), gap = a;
    gap.add(b, -1);
    if (isa<arith::AddIOp>(op)) {
      (sum = a).add(b, 1);
    } else if (isa<arith::SubIOp>(op)) {
      sum = gap;
    } else if (isa<arith::MulIOp>(op)) {
      if (b.terms.empty())
        (sum = {}).add(a, b.number);
    } else if (gap.terms.empty()) {
      sum = (gap.number < 0) == isa<arith::MinSIOp>(op) ? a : b;
    }
  }
  return expanded[value] = sum;
}

ExtentProver::Sum ExtentProver::subtract(Extent a, Extent b) {
  Sum difference;
  for (auto [extent, sign] : {std::pair(a, 1), {b, -1}})
    difference.add(extent.isStatic() ? Sum{{}, extent.getStatic()}
                                     : expand(extent.getValue()),
                   sign);
  return difference;
}

bool ExtentProver::areEqual(Extent a, Extent b) {
  Sum difference = subtract(a, b);
  return difference.terms.empty() && difference.number == 0;
}

bool ExtentProver::areEqual(ArrayRef<Extent> a, ArrayRef<Extent> b) {
  return llvm::equal(a, b, [&](Extent x, Extent y) { return areEqual(x, y); });
}

bool ExtentProver::endAlike(Value a, Value b, size_t count) {
  Shape x = getShape(a), y = getShape(b);
  return x.size() >= count && y.size() >= count &&
         areEqual(ArrayRef(x).take_back(count), ArrayRef(y).take_back(count));
}
