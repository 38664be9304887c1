// Matrix products and tensordot as contractions.
//
// Both are first described as a `Product`, a list of loops by role. For
// [B, M, K] x [K, N], B and M are rows, N is the column, and K is summed.

#include "Products.h"

#include "nn/Dialect/NN/IR/MovementOps.h"
#include "nn/Support/Constants.h"

namespace mlir::nn::kernel {

namespace {
/// One loop of a product, and the axis that it indexes in each tensor, if any.
struct Loop {
  Extent size;
  int64_t lhs = -1, rhs = -1, result = -1;
};

struct Product {
  Value lhs, rhs;
  Type resultElement;
  bool lhsUnsigned = false;
  SmallVector<Loop> batch, rows, summed;
  Loop column;
};
} // namespace

static Shape getSizes(ArrayRef<Loop> loops) {
  return llvm::map_to_vector(loops, [](const Loop &loop) { return loop.size; });
}

/// Whether reading run-time weights in place beats packing them first: it does
/// if they are read only a few times, or are small enough to stay in cache.
static bool readsInPlace(TargetAttr target, const Product &p,
                         const Weights &weights) {
  if (isKnown(weights.source) ||
      getElementType(weights.source) !=
          Scalar::getComputeType(p.resultElement) ||
      weights.indices.back() != weights.columnAxis())
    return false;
  Extent rows = 1;
  for (const Loop &loop : p.rows)
    rows = rows * loop.size.getStaticOr(1 << 10);
  CpuAttr cpu = target.getCpu();
  return !cpu || rows.getStatic() <= 4 * cpu.getTileRows() ||
         weights.depth.getStaticOr(256) * weights.columns.getStaticOr(256) *
                 4 <=
             cpu.getL2Bytes() / 8;
}

static Weights describeWeights(Kit &b, const Product &p) {
  Weights weights;
  weights.source = p.rhs;
  weights.leading = getSizes(p.batch);
  weights.columns = p.column.size;
  weights.window = getSizes(ArrayRef(p.summed).drop_back());
  weights.depth = p.summed.back().size;
  weights.indices.assign(getRank(p.rhs), b.getAffineConstantExpr(0));
  for (auto [i, loop] : llvm::enumerate(p.batch))
    weights.indices[loop.rhs] = weights.leadingAxis(i);
  weights.indices[p.column.rhs] = weights.columnAxis();
  for (auto [i, loop] : llvm::enumerate(p.summed))
    weights.indices[loop.rhs] = weights.windowAxis(i);
  // At run time, a real transposition is cheaper than gathering each column.
  Weights direct = weights;
  direct.source = findStored(p.rhs, direct.indices);
  if (isKnown(direct.source) || direct.indices.back() == direct.columnAxis())
    return direct;
  return weights;
}

/// The op that makes the left operand, if it is symmetric bytes in whole blocks
/// along the depth.
static DequantizeBlocksOp findLhsBlocks(const Product &p) {
  auto op = p.lhs.getDefiningOp<DequantizeBlocksOp>();
  if (!op)
    return nullptr;
  Value zeros = op.getZeroPoint();
  if (auto broadcast = zeros.getDefiningOp<BroadcastOp>())
    zeros = broadcast.getInput();
  std::optional<ConstantData> zero = ConstantData::get(zeros);
  return zero && zero->isAll(0) && !op.getIsUnsigned() &&
                 getElementType(zeros).isInteger(8) &&
                 op.getType().getElementType().isF32() &&
                 op.getAxis() == getRank(op) - 1 &&
                 op.getAxis() == p.summed.back().lhs &&
                 (p.summed.back().size % op.getBlock()).is(0)
             ? op
             : nullptr;
}

static Values emitProduct(Kit &b, TargetAttr target, const Product &p) {
  Weights weights = describeWeights(b, p);
  Contraction op(b, weights.leading, getSizes(p.rows), weights);
  SmallVector<AffineExpr> lhsIndices(getRank(p.lhs),
                                     b.getAffineConstantExpr(0));
  size_t rank = p.batch.size() + p.rows.size() + 1;
  SmallVector<AffineExpr> resultIndices(rank);
  Shape resultDims(rank, 0);
  auto place = [&](const Loop &loop, AffineExpr index) {
    if (loop.lhs >= 0)
      lhsIndices[loop.lhs] = index;
    if (loop.result >= 0) {
      resultIndices[loop.result] = index;
      resultDims[loop.result] = loop.size;
    }
  };
  SmallVector<AffineExpr> columnSumIndices;
  for (auto [i, loop] : llvm::enumerate(p.batch)) {
    place(loop, op.batchLoop(i));
    columnSumIndices.push_back(op.batchLoop(i));
  }
  columnSumIndices.append({b.getAffineConstantExpr(0), op.columnLoop()});
  for (auto [i, loop] : llvm::enumerate(p.rows))
    place(loop, op.rowLoop(i));
  for (auto [i, loop] : llvm::enumerate(p.summed))
    place(loop, op.windowLoop(i));
  place(p.column, op.columnLoop());
  op.addOutput(b.empty(resultDims, p.resultElement), resultIndices);

  Type sumType = Scalar::getComputeType(p.resultElement);
  int64_t offset = 0;
  if (readsInPlace(target, p, weights)) {
    op.setUnpackedRhs(weights);
    op.setLhs(b.convert(p.lhs, sumType, p.lhsUnsigned), lhsIndices);
  } else {
    DequantizeBlocksOp data = findLhsBlocks(p);
    PackedWeights packed(b, target, weights, sumType,
                         {p.summed.back().lhs == getRank(p.lhs) - 1,
                          data ? data.getBlock() : 0});
    op.setRhs(packed);
    Value lhs = p.lhs;
    if (packed.blocks && packed.blocks->isScaled) {
      Shape dims = b.getShape(data.getInput());
      dims.back() = weights.depth / data.getBlock();
      dims.push_back(data.getBlock());
      lhs = b.createOrFold<ReshapeOp>(data.getInput(), b.getMixed(dims));
      op.setLhsBlocks(lhs, data.getScale());
    }
    op.setLhs(packed.prepareLhs(b, lhs, p.lhsUnsigned), lhsIndices);
    offset = packed.getLhsOffset(p.lhsUnsigned);
  }
  if (!offset)
    return op.create(sumType);
  // Each weight was multiplied by the offset too.
  Value columnSums = weights.sumColumns(b);
  return op.create(sumType, [&](ArrayRef<Scalar> sums) {
    return Scalars{sums[0] - op.read(columnSums, columnSumIndices) * offset};
  });
}

/// The engine sums in 32 or 64 bits.
static bool isSummable(Type element) {
  return Scalar::getComputeType(element).getIntOrFloatBitWidth() >= 32;
}

static Values lowerToContraction(Kit &b, TargetAttr target, MatmulOp op,
                                 Value rhsValue) {
  Product p;
  p.lhs = op.getLhs();
  p.rhs = rhsValue;
  p.resultElement = op.getType().getElementType();
  p.lhsUnsigned = op.getLhsUnsigned();
  if (op.getRhsUnsigned())
    p.rhs = b.convert(p.rhs, p.resultElement, /*isUnsigned=*/true);

  Shape lhs = b.getShape(p.lhs), rhs = b.getShape(p.rhs);
  int64_t rank = op.getType().getRank(), lhsRank = lhs.size(),
          rhsRank = rhs.size();
  for (int64_t axis = 0; axis < rank - 2; ++axis) {
    Loop loop{1, axis - (rank - lhsRank), axis - (rank - rhsRank), axis};
    if (loop.lhs >= 0 && !lhs[loop.lhs].is(1))
      loop.size = lhs[loop.lhs];
    else
      loop.lhs = -1;
    // Where the weights are shared, a batch is just more rows.
    bool isShared = loop.rhs < 0 || rhs[loop.rhs].is(1);
    if (!isShared)
      loop.size = rhs[loop.rhs];
    (isShared ? p.rows : p.batch).push_back(loop);
  }
  p.rows.push_back({lhs[lhsRank - 2], lhsRank - 2, -1, rank - 2});
  p.column = {rhs.back(), -1, rhsRank - 1, rank - 1};
  p.summed.push_back({rhs[rhsRank - 2], lhsRank - 1, rhsRank - 2, -1});
  return emitProduct(b, target, p);
}

/// The transposition that makes the right operand of a float product at run
/// time, if it moves the depth away from the last axis and has no other use.
static TransposeOp findTransposedRhs(MatmulOp op) {
  auto transpose = op.getRhs().getDefiningOp<TransposeOp>();
  int64_t rank = op.getType().getRank();
  if (!transpose || !transpose->hasOneUse() || isKnown(transpose.getInput()) ||
      !op.getType().getElementType().isF32() || getRank(op.getLhs()) != rank ||
      getRank(transpose) != rank ||
      transpose.getPermutation()[rank - 2] != rank - 1)
    return nullptr;
  return transpose;
}

/// Each column is a dot product with a run of the memory before `transpose`.
static Value multiplyAlongDepth(Kit &b, MatmulOp op, TransposeOp transpose) {
  int64_t rank = op.getType().getRank();
  Indexed lhs = Indexed::broadcast(op.getLhs(), rank);
  Indexed after = Indexed::broadcast(transpose, rank), rhs = after;
  lhs.loops.back() = after.loops[rank - 2] = rank;
  rhs.tensor = transpose.getInput();
  for (auto [loop, axis] : llvm::zip(after.loops, transpose.getPermutation()))
    rhs.loops[axis] = loop;
  Shape shape = b.getShape(op.getLhs()), other = b.getShape(rhs.tensor);
  for (auto [loop, extent] : llvm::zip(rhs.loops, other))
    if (loop != Indexed::kBroadcast && loop < rank)
      shape[loop] = extent;
  return b.reduce(rank + 1, {lhs, rhs},
                  b.fill(shape, b.constant(b.getF32Type(), 0)),
                  [](ArrayRef<Scalar> x) { return x[2] + x[0] * x[1]; });
}

/// Whether `tensor` is an argument of the function, perhaps with more appended.
static bool isCache(Value tensor) {
  while (isa_and_present<ConcatOp, ReshapeOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return isa<BlockArgument>(tensor);
}

/// Whether one row meets a large matrix that cannot be packed. A panel would
/// take a few bytes from each of its pages.
static bool streamsMatrix(TargetAttr target, MatmulOp op) {
  RankedTensorType rhs = op.getRhs().getType(), result = op.getType();
  return target.getCpu() && rhs.hasStaticShape() && result.hasStaticShape() &&
         rhs.getElementType().isF32() && isa<BlockArgument>(op.getRhs()) &&
         result.getDimSize(result.getRank() - 2) == 1 &&
         result.getShape().back() >= 256 &&
         rhs.getNumElements() ==
             result.getNumElements() * rhs.getDimSize(rhs.getRank() - 2) &&
         rhs.getNumElements() * 4 > 2 * target.getCpu().getL2Bytes();
}

Values lowerMatmul(Kit &b, TargetAttr target, MatmulOp op) {
  // With one column, vectors are better spent along the depth.
  ArrayRef<int64_t> shape = op.getType().getShape();
  if (!isSummable(op.getType().getElementType()) || shape.back() == 1 ||
      streamsMatrix(target, op))
    return {};
  // So they are for one row, as a decoder's query is, where transposing the
  // keys would take longer than the product.
  TransposeOp transpose = findTransposedRhs(op);
  int64_t rows = shape[shape.size() - 2];
  if (!transpose || !target.getCpu() ||
      !(rows == 1 ||
        (ShapedType::isDynamic(rows) && isCache(transpose.getInput()))))
    return lowerToContraction(b, target, op, op.getRhs());
  auto withType = [&](Value result) { return b.castTo(result, op.getType()); };
  return {b.emitIfValue(
      b.isEqual(b.getShape(op.getLhs()).end()[-2], 1),
      [&] { return withType(multiplyAlongDepth(b, op, transpose)); },
      [&] {
        Value rhs = b.clone(*transpose)->getResult(0);
        return withType(lowerToContraction(b, target, op, rhs)[0]);
      })};
}

Values lowerTensordot(Kit &b, TargetAttr target, Value lhs, Value rhs,
                      ArrayRef<int64_t> lhsAxes, ArrayRef<int64_t> rhsAxes) {
  Product p;
  p.lhs = lhs;
  p.rhs = rhs;
  p.resultElement = getElementType(lhs);
  if (!isSummable(p.resultElement) || lhsAxes.empty() ||
      getRank(rhs) == int64_t(rhsAxes.size()))
    return {};

  Shape lhsDims = b.getShape(lhs), rhsDims = b.getShape(rhs);
  int64_t result = 0;
  for (int64_t axis = 0; axis < getRank(lhs); ++axis) {
    const int64_t *pair = llvm::find(lhsAxes, axis);
    if (pair == lhsAxes.end()) {
      p.rows.push_back({lhsDims[axis], axis, -1, result++});
      continue;
    }
    int64_t other = rhsAxes[pair - lhsAxes.begin()];
    p.summed.push_back({rhsDims[other], axis, other, -1});
  }
  for (int64_t axis = 0; axis < getRank(rhs); ++axis)
    if (!llvm::is_contained(rhsAxes, axis))
      p.batch.push_back({rhsDims[axis], -1, axis, result++});
  p.column = p.batch.pop_back_val();
  return emitProduct(b, target, p);
}

} // namespace mlir::nn::kernel
