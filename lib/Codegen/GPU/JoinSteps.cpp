// A dispatch for each step of a small recurrent layer is bound by its latency.
// Rows are independent, so a workgroup can take one through all the steps.

#include "PassDetail.h"

#include "nn/Dialect/Kernel/IR/Access.h"

#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_JOINSTEPSPASS
#include "nn/Codegen/GPU/Passes.h.inc"

namespace {
/// An operand of a contraction, other than its weights.
struct StepOperand {
  ViewOp view;
  AffineMap map;
  bool isWritten, isInTail;
};
} // namespace

static SmallVector<StepOperand> getStepOperands(ContractOp op) {
  SmallVector<StepOperand> operands = {
      {op.getLhs().getDefiningOp<ViewOp>(), op.getLhsMap(), false, false}};
  SmallVector<AffineMap> maps = cast<TailOpInterface>(*op).getTailMapsArray();
  const AffineMap *map = maps.begin();
  for (Value input : op.getTailInputs())
    operands.push_back({input.getDefiningOp<ViewOp>(), *map++, false, true});
  for (Value output : op.getOutputs())
    operands.push_back({output.getDefiningOp<ViewOp>(), *map++, true, true});
  return operands;
}

static bool isSameView(ViewOp x, ViewOp y) {
  return x.getType() == y.getType() &&
         llvm::equal(x.getDynamicSizes(), y.getDynamicSizes());
}

/// Whether each row finds a written buffer's elements in a place of its own.
static bool keepsRowsApart(ArrayRef<StepOperand> operands,
                           StepOperand written) {
  AffineExpr row = getAffineDimExpr(0, written.map.getContext());
  std::optional<unsigned> axis = written.map.getResultPosition(row);
  return axis && llvm::all_of(operands, [&](StepOperand other) {
           return other.view.getBuffer() != written.view.getBuffer() ||
                  (isSameView(other.view, written.view) &&
                   other.map.getResultPosition(row) == axis);
         });
}

SmallVector<ContractOp> findSteps(scf::ForOp loop) {
  // One workgroup has all the columns.
  constexpr int64_t mostColumns = 256;
  SmallVector<ContractOp> steps;
  SmallVector<StepOperand> operands;
  WalkResult walk =
      loop.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
        auto step = dyn_cast<ContractOp>(op);
        if (!step)
          return isa<KernelOp>(op) || (isPure(op) && !op->getNumRegions())
                     ? WalkResult::advance()
                     : WalkResult::interrupt();
        steps.push_back(step);
        operands.append(getStepOperands(step));
        ContractLoops loops(step, step.getKnownSizes());
        auto weights = step.getRhs().getDefiningOp<ViewOp>();
        bool fits = step.getBatchRank() == 0 && step.getRowRank() == 1 &&
                    step.getSizes()[0] == steps[0].getSizes()[0] &&
                    step.getPanel() && !step.isDepthwise() && weights &&
                    weights.getType().hasStaticShape() &&
                    loop.isDefinedOutsideOfLoop(weights.getBuffer()) &&
                    loops.columns.getStaticOr(0) > 0 &&
                    loops.columns.getStatic() <= mostColumns &&
                    loops.getTerms().isStatic();
        return fits ? WalkResult::skip() : WalkResult::interrupt();
      });
  if (walk.wasInterrupted() || steps.empty() || loop.getConstantStep() != 1 ||
      !loop.getInductionVar().getType().isIndex() ||
      !loop.isDefinedOutsideOfLoop(steps[0].getSizes()[0]))
    return {};
  for (StepOperand operand : operands)
    if (!operand.view ||
        !llvm::all_of(operand.view.getDynamicSizes(), [&](Value size) {
          return loop.isDefinedOutsideOfLoop(size);
        }))
      return {};
  for (StepOperand operand : operands)
    if (operand.isWritten && (!keepsRowsApart(operands, operand) ||
                              llvm::any_of(steps, [&](ContractOp step) {
                                return getBuffer(step.getRhs()) ==
                                       operand.view.getBuffer();
                              })))
      return {};
  return steps;
}

/// Whether the last step makes all of `next`, which nothing reads, from the
/// same elements of `state`, apart from those that it multiplies.
static bool canUpdateInPlace(ArrayRef<ContractOp> steps, Value state,
                             Value next) {
  ContractOp last = steps.back();
  SmallVector<StepOperand> operands = getStepOperands(last);
  auto *update = llvm::find_if(operands, [&](StepOperand operand) {
    return operand.isWritten && operand.view.getBuffer() == next;
  });
  if (update == operands.end())
    return false;
  auto isOwnPoint = [](AffineMap map) {
    return map.getResults() ==
           AffineMap::getMultiDimIdentityMap(2, map.getContext()).getResults();
  };
  Kit b(last.getLoc(), last);
  Shape sizes = getSizes(b, update->view);
  if (!isOwnPoint(update->map) ||
      !sizes[0].isSameAs(b.extent(last.getSizes()[0])) ||
      !sizes[1].isSameAs(b.extent(last.getSizes()[1])))
    return false;
  size_t updates = 0;
  for (ContractOp step : steps)
    for (StepOperand operand : getStepOperands(step)) {
      updates += operand.view.getBuffer() == next;
      if (operand.view.getBuffer() == state &&
          (operand.isWritten || !isSameView(operand.view, update->view) ||
           operand.map.getResult(0) != b.getAffineDimExpr(0) ||
           (step == last && operand.isInTail && !isOwnPoint(operand.map))))
        return false;
    }
  return updates == 1;
}

/// If `loop` only carries pairs of buffers that trade places, the one buffer
/// that can stand for each. Otherwise nothing.
static Values findStateBuffers(scf::ForOp loop, ArrayRef<ContractOp> steps) {
  Values buffers(loop.getNumRegionIterArgs());
  ValueRange carried = loop.getRegionIterArgs(),
             yielded = loop.getYieldedValues();
  for (auto [i, state] : llvm::enumerate(carried)) {
    size_t j = llvm::find(carried, yielded[i]) - carried.begin();
    if (j < carried.size() && j != i && yielded[j] == state &&
        loop.getResult(j).use_empty() &&
        canUpdateInPlace(steps, state, carried[j]))
      buffers[i] = buffers[j] = loop.getInitArgs()[i];
  }
  return llvm::is_contained(buffers, Value()) ? Values() : buffers;
}

static void joinSteps(GpuAttr gpu, scf::ForOp loop) {
  SmallVector<ContractOp> steps = findSteps(loop);
  int64_t weights = 0;
  for (ContractOp step : steps) {
    weights +=
        product(ArrayRef(step.getKnownSizes()).drop_front()).getStatic() *
        step.getNumSums();
    if (step.getSumType().getIntOrFloatBitWidth() != 32)
      return;
  }
  int64_t most = std::max(gpu.getInvocations(), gpu.getLargeInvocations());
  if (steps.empty() || steps.size() > 2 || weights > most * kMostHeldWeights)
    return;
  Values buffers = findStateBuffers(loop, steps);
  if (buffers.empty())
    return;

  Kit b(steps.back().getLoc(), loop);
  Extent count =
      b.extent(loop.getUpperBound()) - b.extent(loop.getLowerBound());
  Extent flops = count * b.extent(steps[0].getSizes()[0]) * (2 * weights);
  auto kernel = KernelOp::create(b, TypeRange(), flops.get(b), IntegerAttr(),
                                 TilingAttr());
  b.createBlock(&kernel.getRegion());
  auto joined = scf::ForOp::create(b, loop.getLowerBound(),
                                   loop.getUpperBound(), loop.getStep());
  YieldOp::create(b);
  IRRewriter rewriter(b.getContext());
  for (KernelOp inner : llvm::make_early_inc_range(loop.getOps<KernelOp>())) {
    inner.getBody()->back().erase();
    rewriter.inlineBlockBefore(inner.getBody(), inner);
    inner.erase();
  }
  loop.getBody()->back().erase();
  loop->replaceAllUsesWith(buffers);
  buffers.insert(buffers.begin(), joined.getInductionVar());
  rewriter.inlineBlockBefore(loop.getBody(), &joined.getBody()->back(),
                             buffers);
  loop.erase();
  moveLoopInvariantCode(joined);

  int64_t invocations =
      llvm::PowerOf2Ceil(llvm::divideCeil(weights, kMostHeldWeights));
  invocations = std::clamp<int64_t>(invocations, gpu.getInvocations(),
                                    llvm::bit_floor(uint64_t(most)));
  for (ContractOp step : steps)
    step->setAttr(scheduleAttrName,
                  WorkgroupAttr::get(b.getContext(), invocations, 0));
}

namespace {
struct JoinStepsPass : impl::JoinStepsPassBase<JoinStepsPass> {
  void runOnOperation() override {
    auto target = getOperation()->getAttrOfType<TargetAttr>(TargetAttr::kName);
    if (!target || !target.getGpu())
      return;
    getOperation().walk([&](scf::ForOp loop) {
      if (loop->getParentOfType<HostOp>() && !loop->getParentOfType<KernelOp>())
        joinSteps(target.getGpu(), loop);
    });
  }
};
} // namespace

} // namespace mlir::nn::kernel
