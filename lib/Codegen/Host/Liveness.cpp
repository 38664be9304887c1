// Numbers the ops in program order, and keeps the two latest uses of each piece
// of memory. A use is the last if it is the latest, and strictly after the
// other.

#include "Liveness.h"

#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::nn::kernel {

Value getAliasedTensor(Operation *op) {
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::BitcastOp>(op)
             ? op->getOperand(0)
             : Value();
}

TensorLiveness::TensorLiveness(Operation *function) {
  unsigned time = 0;
  number(function, time);
  function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    // A reshape or a kernel's result is no use: it gives memory another name.
    if (Value source = getAliasedTensor(op)) {
      Value root = roots.lookup_or(source, source);
      roots[op->getResult(0)] = root;
    } else if (isa<YieldOp>(op) && isa<KernelOp>(op->getParentOp())) {
      for (auto [inner, outer] : llvm::zip_equal(
               op->getOperands(), op->getParentOp()->getResults())) {
        Value root = roots.lookup_or(inner, inner);
        roots[outer] = root;
      }
    } else if (!isa<tensor::DimOp>(op)) {
      for (OpOperand &use : op->getOpOperands())
        if (isa<TensorType>(use.get().getType()))
          record(use);
    }
  });
}

void TensorLiveness::number(Operation *op, unsigned &time) {
  unsigned begin = ++time;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      number(&inner, time);
  spans[op] = {begin, time};
}

void TensorLiveness::record(OpOperand &use) {
  Value root = roots.lookup_or(use.get(), use.get());
  Uses &latest = uses[root];
  unsigned time = spans.lookup(use.getOwner()).begin;
  // What a kernel defines lives on in the region around it.
  Region *home = root.getParentRegion();
  if (isa<KernelOp>(home->getParentOp()))
    home = home->getParentRegion();
  // A use in a region that runs many times recurs until that region ends.
  for (Operation *op = use.getOwner(); op->getParentRegion() != home;) {
    op = op->getParentOp();
    if (!isa<scf::ExecuteRegionOp, scf::IfOp, KernelOp>(op))
      latest.otherTime = std::max(latest.otherTime, spans.lookup(op).end);
  }
  latest.otherTime = std::max(latest.otherTime, latest.lastTime);
  latest.last = &use;
  latest.lastTime = time;
}

bool TensorLiveness::isLastUse(OpOperand &use) const {
  Uses latest = uses.lookup(roots.lookup_or(use.get(), use.get()));
  return latest.last == &use && latest.otherTime < latest.lastTime;
}

} // namespace mlir::nn::kernel
