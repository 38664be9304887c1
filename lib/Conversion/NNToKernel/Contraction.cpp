// Assembles the op from the parts that a lowering describes.

#include "Contraction.h"

#include "nn/Dialect/NN/IR/NNOps.h"

namespace mlir::nn::kernel {

Contraction::Contraction(Kit &b, ArrayRef<Extent> batch, ArrayRef<Extent> rows,
                         const Weights &weights)
    : b(b), batchRank(batch.size()), rowRank(rows.size()), sums(weights.sums),
      sizes(batch) {
  llvm::append_range(sizes, rows);
  sizes.push_back(weights.columns);
  llvm::append_range(sizes, weights.window);
  sizes.push_back(weights.depth);
}

AffineExpr Contraction::symbol(Extent value) {
  if (value.isStatic())
    return b.getAffineConstantExpr(value.getStatic());
  symbols.push_back(value.get(b));
  return b.getAffineSymbolExpr(symbols.size() - 1);
}

void Contraction::setLhs(Value tensor, ArrayRef<AffineExpr> indices,
                         bool padded) {
  lhs = tensor;
  lhsIndices = to_vector(indices);
  isPadded = padded;
}

void Contraction::setLhsBlocks(Value integers, Value scales) {
  Value totals = SumOp::create(b, CastOp::create(b, integers, b.getI32Type()),
                               getRank(scales));
  totals = MulOp::create(b, CastOp::create(b, totals, b.getF32Type()), scales);
  lhsBlocks = {scales, totals};
}

void Contraction::setRhs(Value packed, int64_t width) {
  rhs = packed;
  panel = b.getI64IntegerAttr(width);
  for (unsigned i = 0; i < batchRank; ++i)
    rhsIndices.push_back(batchLoop(i));
}

void Contraction::setRhs(const PackedWeights &packed) {
  setRhs(packed.tensor, packed.panel);
  sizes.back() = sizes.back() + packed.getSurplusDepth();
  blocks = packed.blocks;
  mayRound = packed.mayRound;
  if (packed.shortSums) {
    run = b.getI64IntegerAttr(packed.shortSums->run);
    excess = packed.shortSums->excess;
  }
}

/// Makes the blocks one more window loop.
void Contraction::splitDepth() {
  AffineExpr block = depthLoop();
  sizes.back() = sizes.back() / blocks->depth;
  sizes.push_back(blocks->depth);
  if (!lhsBlocks.empty())
    return lhsIndices.push_back(depthLoop());
  for (AffineExpr &index : lhsIndices)
    index = index.replace(block, block * blocks->depth + depthLoop());
}

void Contraction::setUnpackedRhs(const Weights &weights) {
  Indices loops;
  for (unsigned i = 0; i < batchRank; ++i)
    loops.push_back(batchLoop(i));
  loops.append({b.getAffineConstantExpr(0), columnLoop()});
  for (unsigned i = 0; i <= weights.window.size(); ++i)
    loops.push_back(windowLoop(i));
  rhs = weights.source;
  for (AffineExpr index : weights.indices)
    rhsIndices.push_back(index.replaceDims(loops));
}

void Contraction::addOutput(Value tensor, ArrayRef<AffineExpr> indices) {
  outputs.push_back(tensor);
  outputIndices.emplace_back(indices);
}

Scalar Contraction::read(Value tensor, ArrayRef<AffineExpr> indices) {
  inputs.push_back(tensor);
  inputIndices.emplace_back(indices);
  return b.scalar(body.addArgument(getElementType(tensor), b.getLoc()));
}

Values Contraction::create(Type sumType,
                           function_ref<Scalars(ArrayRef<Scalar>)> tail) {
  {
    OpBuilder::InsertionGuard guard(b);
    Block &block = body.emplaceBlock();
    b.setInsertionPointToStart(&block);
    Scalars arguments;
    for (int64_t i = 0; i < sums; ++i)
      arguments.push_back(b.scalar(block.addArgument(sumType, b.getLoc())));
    Values results;
    for (auto [result, output] :
         llvm::zip_equal(tail ? tail(arguments) : arguments, outputs))
      results.push_back(result.to(getElementType(output)));
    YieldOp::create(b, results);
  }
  if (blocks)
    splitDepth();
  auto getMap = [&](unsigned loops, ArrayRef<AffineExpr> indices) {
    return AffineMap::get(loops, symbols.size(), indices, b.getContext());
  };
  SmallVector<AffineMap> tailMaps;
  for (const Indices &indices :
       llvm::concat<Indices>(inputIndices, outputIndices))
    tailMaps.push_back(getMap(batchRank + rowRank + 1, indices));
  auto op = ContractOp::create(
      b, ValueRange(outputs).getTypes(), lhs, rhs, b.materialize(sizes),
      backwards, excess, lhsBlocks, symbols, inputs, outputs, batchRank,
      rowRank, getMap(sizes.size(), lhsIndices),
      getMap(sizes.size(), rhsIndices), b.getAffineMapArrayAttr(tailMaps),
      panel, isPadded, run, blocks ? blocks->format : nullptr, skipsPadding,
      mayRound);
  op.getTail().takeBody(body);
  return op.getResults();
}

} // namespace mlir::nn::kernel
