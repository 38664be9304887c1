// Numbers the ops in program order, and keeps the latest uses of each piece of
// memory.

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

/// Whether `a` and `b` lie in different branches of an `scf.if`.
static bool excludeEachOther(Operation *a, Operation *b) {
  for (Region *region = a->getParentRegion(); region;
       region = region->getParentRegion())
    if (isa_and_present<scf::IfOp>(region->getParentOp()) &&
        region->getParentOp()->isProperAncestor(b))
      return !region->findAncestorOpInRegion(*b);
  return false;
}

void TensorLiveness::record(OpOperand &use) {
  Value root = roots.lookup_or(use.get(), use.get());
  unsigned time = spans.lookup(use.getOwner()).begin;
  Latest latest{&use, /*isAlone=*/true, time};
  // What a kernel defines lives on in the region around it.
  Region *home = root.getParentRegion();
  if (isa<KernelOp>(home->getParentOp()))
    home = home->getParentRegion();
  // A use in a region that runs many times recurs until that region ends.
  for (Operation *op = use.getOwner(); op->getParentRegion() != home;) {
    op = op->getParentOp();
    if (!isa<scf::ExecuteRegionOp, scf::IfOp, KernelOp>(op))
      latest = {&use, false, spans.lookup(op).end};
  }
  SmallVector<Latest, 1> &all = uses[root];
  llvm::erase_if(all, [&](const Latest &earlier) {
    if (earlier.end < time)
      return !excludeEachOther(earlier.use->getOwner(), use.getOwner());
    latest = {&use, false, std::max(latest.end, earlier.end)};
    return true;
  });
  all.push_back(latest);
}

bool TensorLiveness::isLastUse(OpOperand &use) const {
  return llvm::any_of(uses.lookup(roots.lookup_or(use.get(), use.get())),
                      [&](const Latest &latest) {
                        return latest.use == &use && latest.isAlone;
                      });
}

} // namespace mlir::nn::kernel
