//===- Structured.cpp - Raises maps, reductions and products --------------===//

#include "Raiser.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

static SmallVector<LoopGroup> getSingleGroups(ArrayRef<int64_t> loops) {
  return llvm::map_to_vector(loops,
                             [](int64_t loop) { return LoopGroup{loop}; });
}

Value nn::raiseElementwise(Raiser &r) {
  if (!llvm::all_of(r.summed, [&](int64_t loop) { return r.isUnit(loop); }))
    return {};
  return r.raiseScalar(r.yielded, r.output.loops, [&](OpOperand &operand) {
    Indexed access = r.getCompactAccess(operand);
    return r.isPlain(access) ? std::optional(access) : std::nullopt;
  });
}

Value nn::raiseReduction(Raiser &r) {
  OpOperand *main = nullptr;
  std::optional<Indexed> terms = r.raiseTerm(r.term, main);
  if (!terms || !r.isPlain(*terms))
    return {};
  for (int64_t loop : llvm::seq<int64_t>(r.ranges.size()))
    if (!r.isUnit(loop) && !llvm::is_contained(terms->loops, loop))
      return {};
  SmallVector<int64_t> axes;
  for (auto [axis, loop] : llvm::enumerate(terms->loops))
    if (llvm::is_contained(r.summed, loop))
      axes.push_back(axis);

  // Idioms look for reductions that keep their axes.
  Value x = terms->tensor;
  auto reduceWith = [&](auto kind, auto... flags) {
    return [&, flags...](Operation *) {
      return r.build<decltype(kind)>(x, axes, /*keep_dims=*/true, flags...);
    };
  };
  TypeSwitch<Operation *, Value> choice(r.combiner);
  if (isBoolTensor(x.getType()))
    choice.Case<arith::OrIOp>(reduceWith(MaxOp()))
        .Case<arith::AndIOp>(reduceWith(MinOp()));
  else
    choice.Case<arith::AddFOp, arith::AddIOp>(reduceWith(SumOp()))
        .Case<arith::MulFOp, arith::MulIOp>(reduceWith(ProdOp()))
        .Case<arith::MaximumFOp, arith::MaxSIOp>(reduceWith(MaxOp()))
        .Case<arith::MinimumFOp, arith::MinSIOp>(reduceWith(MinOp()))
        .Case<arith::MaxUIOp>(reduceWith(MaxOp(), true))
        .Case<arith::MinUIOp>(reduceWith(MinOp(), true));
  Value reduced = choice.Default(Value());
  return reduced ? r.finish(reduced, getSingleGroups(terms->loops)) : Value();
}

/// The cast that widens i8 to `tensor`, if there is one.
static CastOp getWidenedBytes(Value tensor) {
  auto cast = tensor.getDefiningOp<CastOp>();
  return cast && getElementType(cast.getInput()).isInteger(8) &&
                 getElementType(tensor).isInteger(32)
             ? cast
             : nullptr;
}

static Value multiply(Raiser &r, Indexed lhs, Indexed rhs) {
  auto isLong = [&](int64_t loop) {
    return loop != Indexed::kBroadcast && !r.isUnit(loop);
  };
  for (int64_t loop : llvm::seq<int64_t>(r.ranges.size())) {
    int count = llvm::count(lhs.loops, loop) + llvm::count(rhs.loops, loop);
    if (isLong(loop) && count < (llvm::is_contained(r.summed, loop) ? 2 : 1))
      return {};
  }
  // The right operand is the one that runs along the result's last axis.
  LoopGroup along = llvm::filter_to_vector<4>(r.output.loops, isLong);
  if (!along.empty() && !llvm::is_contained(rhs.loops, along.back()) &&
      along.back() == r.output.loops.back())
    std::swap(lhs, rhs);
  ProductLoops loops(lhs, rhs, r.output.loops);
  if (llvm::none_of(llvm::concat<int64_t>(loops.rows, loops.columns), isLong))
    return {};

  // Weights that no batch indexes are a matrix, which can be quantized.
  SmallVector<LoopGroup> rows, rhsGroups;
  if (llvm::any_of(loops.batch, isLong)) {
    rows = rhsGroups = getSingleGroups(loops.batch);
    rows.push_back(loops.rows);
  } else {
    for (int64_t loop : r.output.loops)
      if (llvm::is_contained(lhs.loops, loop))
        rows.push_back({loop});
    rows.resize(std::max<size_t>(rows.size(), 1));
  }
  SmallVector<LoopGroup> lhsGroups = rows, resultGroups = rows;
  lhsGroups.push_back(loops.summed);
  rhsGroups.append({loops.summed, loops.columns});
  resultGroups.push_back(loops.columns);

  CastOp lhsBytes = getWidenedBytes(lhs.tensor);
  CastOp rhsBytes = getWidenedBytes(rhs.tensor);
  bool areBytes = lhsBytes && rhsBytes;
  if (areBytes) {
    lhs.tensor = lhsBytes.getInput();
    rhs.tensor = rhsBytes.getInput();
  }
  Value a = r.arrange(lhs, lhsGroups), b = r.arrange(rhs, rhsGroups);
  Value sums = r.build<MatmulOp>(a, b, areBytes && lhsBytes.getFromUnsigned(),
                                 areBytes && rhsBytes.getFromUnsigned());
  return r.finish(r.castElements(sums, r.term.getType()), resultGroups);
}

Value nn::raiseProduct(Raiser &r) {
  Operation *product = r.term.getDefiningOp();
  if (!isa<arith::AddFOp, arith::AddIOp>(r.combiner) ||
      !isa_and_present<arith::MulFOp, arith::MulIOp>(product) ||
      r.term.getType().isInteger(1))
    return {};
  for (bool compact : {true, false}) {
    OpOperand *main = nullptr;
    std::optional<Indexed> lhs =
        r.raiseTerm(product->getOperand(0), main, compact);
    std::optional<Indexed> rhs =
        r.raiseTerm(product->getOperand(1), main, compact);
    if (!lhs || !rhs || !r.isPlain(*lhs) || !r.isPlain(*rhs))
      continue;
    if (Value result = multiply(r, *lhs, *rhs))
      return result;
  }
  return {};
}
