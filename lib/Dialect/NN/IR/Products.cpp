//===- Products.cpp - Products as loops -----------------------------------===//

#include "nn/Dialect/NN/IR/Products.h"

#include "nn/Dialect/NN/IR/ContractionOps.h"

using namespace mlir;
using namespace mlir::nn;

static std::pair<Indexed, Indexed> indexTensordot(Operation *op,
                                                  ArrayRef<int64_t> lhsAxes,
                                                  ArrayRef<int64_t> rhsAxes) {
  int64_t nextFree = 0;
  auto getAccess = [&](Value tensor, ArrayRef<int64_t> axes) {
    Indexed access(tensor);
    for (int64_t &loop : access.loops) {
      const int64_t *pair = llvm::find(axes, loop);
      loop = pair == axes.end()
                 ? nextFree++
                 : getRank(op->getResult(0)) + (pair - axes.begin());
    }
    return access;
  };
  return {getAccess(op->getOperand(0), lhsAxes),
          getAccess(op->getOperand(1), rhsAxes)};
}

std::pair<Indexed, Indexed> nn::indexProduct(Operation *op) {
  if (auto dot = dyn_cast<TensordotOp>(op))
    return indexTensordot(op, dot.getLhsAxes(), dot.getRhsAxes());
  if (auto linear = dyn_cast<LinearOp>(op)) {
    auto [inputAxes, weightAxes] = linear.getContractedAxes();
    return indexTensordot(op, inputAxes, weightAxes);
  }
  int64_t rank = getRank(op->getResult(0));
  Indexed lhs = Indexed::broadcast(op->getOperand(0), rank);
  Indexed rhs = Indexed::broadcast(op->getOperand(1), rank);
  lhs.loops.end()[-2] = rank - 2;
  lhs.loops.back() = rhs.loops.end()[-2] = rank;
  rhs.loops.back() = rank - 1;
  return {lhs, rhs};
}
