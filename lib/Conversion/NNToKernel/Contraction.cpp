// Packs a product's right operand for the target, and assembles the op.

#include "Contraction.h"

#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Dialect/Kernel/Transforms/Panels.h"
#include "nn/Support/Constants.h"

namespace mlir::nn::kernel {

PackedWeights::PackedWeights(Kit &b, TargetAttr target, Weights source,
                             Type sumType)
    : weights(std::move(source)), sumType(sumType), lhsType(sumType),
      panel(choosePanel(target, sumType, weights.columns, weights.sums)) {
  // What is packed at run time is read once, and widened on the way.
  Type stored = getElementType(weights.source);
  Type element = Scalar::getComputeType(stored) == sumType &&
                         ConstantData::get(weights.source)
                     ? stored
                     : sumType;
  if (sumType.isInteger(32) && stored.isInteger(8)) {
    if (CpuAttr cpu = target.getCpu()) {
      dot = cpu.getIntegerDot();
      group = cpu.getDotGroup();
    }
    element = stored;
    lhsType = group >= 4 ? element : b.getI16Type();
  }
  tensor = weights.pack(b, element, panel, group);
}

int64_t PackedWeights::getLhsOffset(bool isUnsigned) const {
  // vpdpbusd takes unsigned bytes, and sdot signed ones. Flipping the top bit
  // converts, and the tail takes the offset out again.
  if (dot == IntegerDot::UnsignedQuads)
    return isUnsigned ? 0 : 128;
  return isUnsigned && lhsType.isInteger(8) ? -128 : 0;
}

Value PackedWeights::prepareLhs(Kit &b, Value lhs, bool isUnsigned) const {
  lhs = b.convert(lhs, lhsType, isUnsigned);
  if (getLhsOffset(isUnsigned) != 0)
    lhs = b.map(b.getShape(lhs), lhsType, {lhs}, [](ArrayRef<Scalar> x) {
      return x[0].apply<arith::XOrIOp>(x[0].like(-128));
    });
  if ((weights.depth % group).is(0))
    return lhs;
  // The weights are zero past the depth, so any value fills the last group.
  Shape dims = b.getShape(lhs);
  Extent last = dims.back() - 1;
  dims.back() = roundUp(dims.back(), group);
  return b.tabulate(dims, lhsType, [&](ArrayRef<Extent> position) {
    Shape indices(position);
    indices.back() = min(position.back(), last);
    return b.read(lhs, indices);
  });
}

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

void Contraction::setRhs(const PackedWeights &packed) {
  rhs = packed.tensor;
  panel = b.getI64IntegerAttr(packed.panel);
  sizes.back() = roundUp(sizes.back(), packed.group);
  for (unsigned i = 0; i < packed.weights.leading.size(); ++i)
    rhsIndices.push_back(batchLoop(i));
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
  auto getMap = [&](unsigned loops, ArrayRef<AffineExpr> indices) {
    return AffineMap::get(loops, symbols.size(), indices, b.getContext());
  };
  SmallVector<AffineMap> tailMaps;
  for (const Indices &indices :
       llvm::concat<Indices>(inputIndices, outputIndices))
    tailMaps.push_back(getMap(batchRank + rowRank + 1, indices));
  auto op = ContractOp::create(
      b, ValueRange(outputs).getTypes(), lhs, rhs, b.materialize(sizes),
      backwards, symbols, inputs, outputs, batchRank, rowRank,
      getMap(sizes.size(), lhsIndices), getMap(sizes.size(), rhsIndices),
      b.getAffineMapArrayAttr(tailMaps), panel, isPadded);
  op.getTail().takeBody(body);
  return op.getResults();
}

} // namespace mlir::nn::kernel
