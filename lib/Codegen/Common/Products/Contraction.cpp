#include "Contraction.h"

#include "nn/Codegen/Common/Generics.h"
#include "nn/Codegen/Common/KernelOps.h"
#include "nn/Codegen/Common/Panels.h"

namespace mlir::nn::kernel {

Type getSumType(Type element) {
  return element.isF16() || element.isBF16()
             ? Float32Type::get(element.getContext())
             : element;
}

/// How many products along the depth one instruction adds up.
static int64_t getGroup(IntegerDot dot) {
  switch (dot) {
  case IntegerDot::None:
    return 1;
  case IntegerDot::Pairs:
    return 2;
  case IntegerDot::UnsignedQuads:
  case IntegerDot::SignedQuads:
    return 4;
  case IntegerDot::SignedBlocks:
    return 8;
  }
  llvm_unreachable("all kinds are handled");
}

PackedWeights::PackedWeights(ImplicitLocOpBuilder &b, const Target &target,
                             Weights source, Type sumType)
    : weights(std::move(source)), sumType(sumType), lhsType(sumType),
      panel(choosePanel(target, sumType, weights.columns, weights.sums)) {
  Type element = sumType;
  if (sumType.isInteger(32) &&
      getElementTypeOrSelf(weights.source).isInteger(8)) {
    dot = target.integerDot;
    element = b.getI8Type();
    group = getGroup(dot);
    lhsType = group >= 4 ? element : b.getI16Type();
  }
  tensor = weights.pack(b, element, panel, group);
}

int64_t PackedWeights::getLhsOffset(bool isUnsigned) const {
  if (dot == IntegerDot::UnsignedQuads)
    return isUnsigned ? 0 : 128;
  return isUnsigned && lhsType.isInteger(8) ? -128 : 0;
}

Value PackedWeights::prepareLhs(ImplicitLocOpBuilder &b, Value lhs,
                                bool isUnsigned) const {
  lhs = convertTensor(b, lhs, lhsType, isUnsigned);
  if (getLhsOffset(isUnsigned) != 0)
    lhs = emitElementwise(b, lhs, lhsType, [&](ValueRange elements) -> Value {
      return arith::XOrIOp::create(b, elements[0],
                                   emitNumber(b, lhsType, -128));
    });
  if ((weights.depth % group).is(0))
    return lhs;
  // The weights are zero past the depth, so any value fills the last group.
  SmallVector<Index> dims = getDims(b, lhs);
  Index last = dims.back() - 1;
  dims.back() = roundUp(dims.back(), group);
  return emitTensor(b, dims, lhsType, [&](ArrayRef<Index> position) -> Value {
    Values indices = toValues(b, position.drop_back());
    indices.push_back(min(position.back(), last).get(b));
    return tensor::ExtractOp::create(b, lhs, indices);
  });
}

Value removeOffset(ImplicitLocOpBuilder &b, Value sum, Value columnSum,
                   int64_t offset) {
  return arith::SubIOp::create(
      b, sum,
      arith::MulIOp::create(b, columnSum,
                            emitNumber(b, sum.getType(), offset)));
}

Contraction::Contraction(ImplicitLocOpBuilder &b, ArrayRef<Index> batch,
                         ArrayRef<Index> rows, const Weights &weights)
    : b(b), batchRank(batch.size()), rowRank(rows.size()), sums(weights.sums),
      sizes(batch) {
  llvm::append_range(sizes, rows);
  sizes.push_back(weights.columns);
  llvm::append_range(sizes, weights.window);
  sizes.push_back(weights.depth);
}

AffineExpr Contraction::symbol(Index value) {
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

Value Contraction::read(Value tensor, ArrayRef<AffineExpr> indices) {
  inputs.push_back(tensor);
  inputIndices.emplace_back(indices);
  return body.addArgument(getElementTypeOrSelf(tensor), b.getLoc());
}

Values Contraction::create(Type sumType,
                           function_ref<Values(ValueRange)> tail) {
  {
    OpBuilder::InsertionGuard guard(b);
    Block &block = body.emplaceBlock();
    b.setInsertionPointToStart(&block);
    Values arguments;
    for (int64_t i = 0; i < sums; ++i)
      arguments.push_back(block.addArgument(sumType, b.getLoc()));
    Values results = tail(arguments);
    for (auto [result, output] : llvm::zip_equal(results, outputs))
      result = convertScalar(b, result, getElementTypeOrSelf(output));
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
      b, ValueRange(outputs).getTypes(), lhs, rhs, toValues(b, sizes),
      backwards, symbols, inputs, outputs, batchRank, rowRank,
      getMap(sizes.size(), lhsIndices), getMap(sizes.size(), rhsIndices),
      b.getAffineMapArrayAttr(tailMaps), panel, isPadded);
  op.getTail().takeBody(body);
  return op.getResults();
}

} // namespace mlir::nn::kernel
