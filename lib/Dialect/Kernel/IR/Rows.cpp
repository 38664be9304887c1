// The tests on rows that forming kernels, their verifier and bufferization
// share.

#include "nn/Dialect/Kernel/IR/Rows.h"

#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::nn::kernel {

bool isAlignedWithRows(OpOperand &use, unsigned rowRank) {
  auto op = dyn_cast<linalg::GenericOp>(use.getOwner());
  if (!op || op.getNumLoops() < rowRank)
    return false;
  SmallVector<int64_t> loops = op.getStaticLoopRanges();
  ArrayRef<int64_t> shape = op.getShape(&use);
  AffineMap map = op.getMatchingIndexingMap(&use);
  unsigned axis = 0;
  for (unsigned loop = 0; loop < rowRank; ++loop) {
    if (loops[loop] == 1)
      continue;
    while (axis < shape.size() && shape[axis] == 1)
      ++axis;
    if (axis == shape.size() ||
        map.getResult(axis) != getAffineDimExpr(loop, map.getContext()))
      return false;
    ++axis;
  }
  return true;
}

bool hasRows(linalg::GenericOp op, unsigned rowRank) {
  return op.getNumLoops() >= rowRank &&
         llvm::is_sorted(op.getIteratorTypesArray()) &&
         (op.getNumReductionLoops() == 0 ||
          op.getNumParallelLoops() == rowRank) &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
           return isAlignedWithRows(init, rowRank);
         });
}

bool haveSameRows(linalg::GenericOp a, linalg::GenericOp b, unsigned rowRank) {
  SmallVector<int64_t> first = a.getStaticLoopRanges(),
                       second = b.getStaticLoopRanges();
  return llvm::all_of(llvm::seq(rowRank), [&](unsigned loop) {
    int64_t x = first[loop], y = second[loop];
    // A loop of extent 1 indexes no axis, so both ops must know of it while
    // their tensors decide what is aligned.
    if (a.hasPureTensorSemantics() && (x == 1) != (y == 1))
      return false;
    return x == y || ShapedType::isDynamic(x) || ShapedType::isDynamic(y);
  });
}

std::optional<unsigned> getRowRank(Operation *op) {
  if (auto kernel = dyn_cast<KernelOp>(op->getParentOp()))
    return kernel.getRowRank();
  auto function = dyn_cast<FuncOp>(op->getParentOp());
  return function ? function.getRowRank() : std::nullopt;
}

Value getRestatedTensor(Operation *op) {
  if (!isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return {};
  auto getLongAxes = [](Value tensor) {
    auto type = dyn_cast<RankedTensorType>(tensor.getType());
    return type ? llvm::count_if(type.getShape(),
                                 [](int64_t size) { return size != 1; })
                : -1;
  };
  Value source = op->getOperand(0);
  return getLongAxes(source) == getLongAxes(op->getResult(0)) ? source
                                                              : Value();
}

bool staysInRows(Value tensor, Operation *scope, unsigned rowRank) {
  return llvm::all_of(tensor.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (!scope->isProperAncestor(user) || isa<YieldOp, tensor::DimOp>(user))
      return true;
    if (getRestatedTensor(user))
      return staysInRows(user->getResult(0), scope, rowRank);
    return isAlignedWithRows(use, rowRank) &&
           cast<linalg::GenericOp>(user).isDpsInput(&use);
  });
}

Operation *getCombiner(linalg::GenericOp op) {
  if (op.getNumDpsInits() != 1)
    return nullptr;
  BlockArgument sum = op.getRegionOutputArgs().front();
  Operation *combiner = op.getBody()->back().getOperand(0).getDefiningOp();
  if (!combiner || !sum.hasOneUse() || *sum.user_begin() != combiner ||
      !combiner->hasOneUse())
    return nullptr;
  return isa<arith::AddFOp, arith::MulFOp, arith::MaximumFOp, arith::MinimumFOp,
             arith::AddIOp, arith::MulIOp, arith::MaxSIOp, arith::MinSIOp,
             arith::MaxUIOp, arith::MinUIOp, arith::AndIOp, arith::OrIOp>(
             combiner)
             ? combiner
             : nullptr;
}

} // namespace mlir::nn::kernel
