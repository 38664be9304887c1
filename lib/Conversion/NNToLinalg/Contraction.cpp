//===- Contraction.cpp - Lowers matmul, tensordot and linear --------------===//

#include "Lowering.h"
#include "nn/Dialect/NN/IR/ContractionOps.h"

using namespace mlir;
using namespace mlir::nn;

Value nn::contract(Lowering &l, ArrayRef<Extent> shape, Type type,
                   const Indexed &lhs, const Indexed &rhs, bool lhsUnsigned,
                   bool rhsUnsigned) {
  int64_t numLoops = shape.size();
  for (int64_t loop : lhs.loops)
    numLoops = std::max(numLoops, loop + 1);
  return l.reduce(numLoops, {lhs, rhs}, l.fill(shape, l.constant(type, 0)),
                  [&](ArrayRef<Scalar> x) {
                    Scalar a = x[0].asUnsigned(lhsUnsigned).to(type);
                    Scalar b = x[1].asUnsigned(rhsUnsigned).to(type);
                    return x[2] + a * b;
                  });
}

static Value lower(Lowering &l, MatmulOp op) {
  int64_t rank = l.getResultShape().size();
  Indexed lhs = Indexed::broadcast(op.getLhs(), rank);
  Indexed rhs = Indexed::broadcast(op.getRhs(), rank);
  lhs.loops.end()[-2] = rank - 2;
  lhs.loops.back() = rhs.loops.end()[-2] = rank;
  rhs.loops.back() = rank - 1;
  return l.convert(contract(l, l.getResultShape(), l.computeType, lhs, rhs,
                            op.getLhsUnsigned(), op.getRhsUnsigned()),
                   l.elementType);
}

static Value lowerTensordot(Lowering &l, Value lhs, Value rhs,
                            ArrayRef<int64_t> lhsAxes,
                            ArrayRef<int64_t> rhsAxes) {
  int64_t nextFree = 0;
  auto getAccess = [&](Value tensor, ArrayRef<int64_t> axes) {
    Indexed access(tensor);
    for (int64_t &loop : access.loops) {
      const int64_t *pair = llvm::find(axes, loop);
      loop = pair == axes.end()
                 ? nextFree++
                 : l.getResultShape().size() + (pair - axes.begin());
    }
    return access;
  };
  Indexed a = getAccess(lhs, lhsAxes), b = getAccess(rhs, rhsAxes);
  return l.convert(contract(l, l.getResultShape(), l.computeType, a, b),
                   l.elementType);
}

static Value lower(Lowering &l, TensordotOp op) {
  return lowerTensordot(l, op.getLhs(), op.getRhs(), op.getLhsAxes(),
                        op.getRhsAxes());
}

static Value lower(Lowering &l, LinearOp op) {
  auto [inputAxes, weightAxes] = op.getContractedAxes();
  return lowerTensordot(l, op.getInput(), op.getWeights(), inputAxes,
                        weightAxes);
}

void nn::populateContractionLowerings(RewritePatternSet &patterns) {
  addLowerings<LinearOp, MatmulOp, TensordotOp>(
      patterns, [](Lowering &l, auto op) { return lower(l, op); });
}
