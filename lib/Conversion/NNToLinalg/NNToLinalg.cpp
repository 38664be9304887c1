//===- NNToLinalg.cpp - Lowering of nn to upstream dialects ---------------===//

#include "nn/Conversion/NNToLinalg/NNToLinalg.h"

#include "Lowering.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "nn/Dialect/NN/IR/AttentionOps.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_CONVERTNNTOLINALGPASS
#include "nn/Conversion/NNToLinalg/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

void nn::populateNNToLinalgPatterns(RewritePatternSet &patterns) {
  populateNNToLinalgPatterns(patterns, /*named=*/false);
}

void nn::populateNNToLinalgPatterns(RewritePatternSet &patterns, bool named) {
  LoweringSet lowerings{patterns, named};
  populateAttentionLowerings(lowerings);
  populateContractionLowerings(lowerings);
  populateElementwiseLowerings(lowerings);
  populateIndexingLowerings(lowerings);
  populateMovementLowerings(lowerings);
  populateRecurrentLowerings(lowerings);
  populateReductionLowerings(lowerings);
  populateRoiAlignLowering(lowerings);
  populateQuantizationLowerings(lowerings);
  populateSelectionLowerings(lowerings);
  populateWindowLowerings(lowerings);
}

void nn::getNNToLinalgDependentDialects(DialectRegistry &registry) {
  createConvertNNToLinalgPass()->getDependentDialects(registry);
}

/// Whether `value` comes from updating `carried`, op by op.
static bool updatesInPlace(Value value, Value carried) {
  while (auto result = dyn_cast<OpResult>(value)) {
    if (auto op = dyn_cast<DestinationStyleOpInterface>(result.getOwner()))
      value = op.getTiedOpOperand(result)->get();
    else if (auto loop = dyn_cast<scf::ForOp>(result.getOwner()))
      value = loop.getTiedLoopInit(result)->get();
    else
      break;
  }
  return value == carried;
}

/// One-Shot Bufferize wants a loop to yield the buffers that it was given. A
/// dynamic shape may change, so such a tensor is left as it is.
static void copyIntoCarried(MutableArrayRef<OpOperand> yielded,
                            ValueRange carried) {
  SmallVector<std::pair<OpOperand *, Value>> copies;
  for (auto [use, target] : llvm::zip(yielded, carried)) {
    auto type = dyn_cast<RankedTensorType>(target.getType());
    if (type && type.hasStaticShape() && use.get().getType() == type &&
        !updatesInPlace(use.get(), target))
      copies.emplace_back(&use, target);
  }
  auto copy = [](OpOperand &use, function_ref<Value(Kit &)> getTarget) {
    Kit b(use.getOwner()->getLoc(), use.getOwner());
    use.set(linalg::CopyOp::create(b, use.get(), getTarget(b)).getResult(0));
  };
  // One carried tensor may pass to another, whose buffer is written first.
  for (auto [use, target] : copies)
    if (llvm::is_contained(carried, use->get()))
      copy(*use, [&, &target = target](Kit &b) {
        return b.empty(b.getShape(target), getElementType(target));
      });
  for (auto [use, target] : copies)
    copy(*use, [&target = target](Kit &) { return target; });
}

namespace {
struct ConvertNNToLinalg
    : nn::impl::ConvertNNToLinalgPassBase<ConvertNNToLinalg> {
  using Base::Base;

  void runOnOperation() override {
    // This driver does not visit the ops that a pattern creates.
    getOperation()->walk([](AttentionOp op) { decomposeAndFold(op); });
    RewritePatternSet patterns(&getContext());
    populateNNToLinalgPatterns(patterns, named);
    if (keepResizable)
      llvm::erase_if(patterns.getNativePatterns(), [](const auto &pattern) {
        return pattern->getRootKind()->getStringRef() ==
               ResizableOp::getOperationName();
      });
    walkAndApplyPatterns(getOperation(), std::move(patterns));
    if (!named)
      return;
    getOperation()->walk([](Operation *op) {
      // Serial code updates its tensors in place as it is.
      if (op->getParentOfType<scf::ExecuteRegionOp>())
        return;
      if (auto loop = dyn_cast<scf::ForOp>(op))
        copyIntoCarried(*loop.getYieldedValuesMutable(),
                        loop.getRegionIterArgs());
      else if (auto repeat = dyn_cast<scf::WhileOp>(op))
        copyIntoCarried(*repeat.getYieldedValuesMutable(),
                        repeat.getAfterArguments());
    });
  }
};
} // namespace

void nn::buildToLinalgPipeline(OpPassManager &pm,
                               const ToLinalgOptions &options) {
  if (options.checks)
    pm.addPass(createInsertChecksPass());
  pm.addPass(createCanonicalizerPass());
  if (options.named)
    pm.addPass(createDecomposeDeconvPass());
  pm.addPass(createConvertNNToLinalgPass({options.named}));
  pm.addPass(createCSEPass());
  pm.addPass(createCanonicalizerPass());
}

void nn::registerConversionPasses() {
  registerPass([] { return createConvertNNToLinalgPass(); });
  PassPipelineRegistration<ToLinalgOptions>(
      "nn-to-linalg",
      "Lower nn to linalg on tensors and other upstream dialects",
      buildToLinalgPipeline);
}
