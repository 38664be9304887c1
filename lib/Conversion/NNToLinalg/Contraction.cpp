//===- Contraction.cpp - Lowers matmul, tensordot and linear --------------===//

#include "Lowering.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "nn/Dialect/NN/IR/Products.h"

using namespace mlir;
using namespace mlir::nn;

/// `contract` as a `linalg.matmul` or `batch_matmul`.
static Value multiplyMatrices(Lowering &l, ArrayRef<Extent> shape, Type type,
                              const Indexed &lhs, const Indexed &rhs,
                              bool lhsUnsigned, bool rhsUnsigned) {
  auto result = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  ProductLoops loops(lhs, rhs, result);
  auto getGroups = [&](const LoopGroup &rows, const LoopGroup &columns) {
    SmallVector<LoopGroup> groups = {rows, columns};
    if (!loops.batch.empty())
      groups.insert(groups.begin(), loops.batch);
    return groups;
  };
  auto getOperand = [&](const Indexed &operand, ArrayRef<LoopGroup> groups,
                        bool isUnsigned) {
    Value matrix = l.arrange(operand, groups);
    return isUnsigned ? l.convert(matrix, type, isUnsigned) : matrix;
  };
  // Weights with a row per feature are read as they are.
  bool isTransposed = loops.batch.empty() && !loops.columns.empty() &&
                      rhs.loops.back() == loops.summed.back();
  Values operands = {
      getOperand(lhs, getGroups(loops.rows, loops.summed), lhsUnsigned),
      getOperand(rhs,
                 isTransposed ? getGroups(loops.columns, loops.summed)
                              : getGroups(loops.summed, loops.columns),
                 rhsUnsigned)};

  SmallVector<LoopGroup> groups = getGroups(loops.rows, loops.columns);
  Shape merged;
  for (const LoopGroup &group : groups)
    merged.push_back(product(
        llvm::map_to_vector(group, [&](int64_t loop) { return shape[loop]; })));
  Value zeros = l.fill(merged, l.constant(type, 0));
  if (!loops.batch.empty())
    l.mainOp = linalg::BatchMatmulOp::create(l, operands, zeros);
  else if (isTransposed)
    l.mainOp =
        linalg::MatmulTransposeBOp::create(l, l.getLoc(), operands, zeros);
  else
    l.mainOp = linalg::MatmulOp::create(l, operands, zeros);
  return l.unarrange(l.mainOp->getResult(0), groups, result, shape);
}

Value nn::contract(Lowering &l, ArrayRef<Extent> shape, Type type,
                   const Indexed &lhs, const Indexed &rhs, bool lhsUnsigned,
                   bool rhsUnsigned) {
  size_t numLoops = shape.size();
  for (int64_t loop : lhs.loops)
    numLoops = std::max<size_t>(numLoops, loop + 1);
  if (l.named && numLoops > shape.size())
    return multiplyMatrices(l, shape, type, lhs, rhs, lhsUnsigned, rhsUnsigned);
  Value sums =
      l.reduce(numLoops, {lhs, rhs}, l.fill(shape, l.constant(type, 0)),
               [&](ArrayRef<Scalar> x) {
                 Scalar a = x[0].asUnsigned(lhsUnsigned).to(type);
                 Scalar b = x[1].asUnsigned(rhsUnsigned).to(type);
                 return x[2] + a * b;
               });
  l.mainOp = sums.getDefiningOp();
  return sums;
}

static Value lowerProduct(Lowering &l, Operation *op) {
  auto [lhs, rhs] = indexProduct(op);
  auto matmul = dyn_cast<MatmulOp>(op);
  return l.convert(contract(l, l.getResultShape(), l.computeType, lhs, rhs,
                            matmul && matmul.getLhsUnsigned(),
                            matmul && matmul.getRhsUnsigned()),
                   l.elementType);
}

void nn::populateContractionLowerings(LoweringSet patterns) {
  addLowerings<LinearOp, MatmulOp, TensordotOp>(patterns, lowerProduct);
}
