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
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_CONVERTNNTOLINALGPASS
#include "nn/Conversion/NNToLinalg/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

void nn::populateNNToLinalgPatterns(RewritePatternSet &patterns) {
  populateContractionLowerings(patterns);
  populateElementwiseLowerings(patterns);
  populateIndexingLowerings(patterns);
  populateMovementLowerings(patterns);
  populateRecurrentLowerings(patterns);
  populateReductionLowerings(patterns);
  populateWindowLowerings(patterns);
}

void nn::getNNToLinalgDependentDialects(DialectRegistry &registry) {
  createConvertNNToLinalgPass()->getDependentDialects(registry);
}

namespace {
struct ConvertNNToLinalg
    : nn::impl::ConvertNNToLinalgPassBase<ConvertNNToLinalg> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateNNToLinalgPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace

void nn::buildToLinalgPipeline(OpPassManager &pm,
                               const ToLinalgOptions &options) {
  if (options.checks)
    pm.addPass(createInsertChecksPass());
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createConvertNNToLinalgPass());
  pm.addPass(createCSEPass());
  pm.addPass(createCanonicalizerPass());
}

void nn::registerConversionPasses() {
  registerPass(createConvertNNToLinalgPass);
  PassPipelineRegistration<ToLinalgOptions>(
      "nn-to-linalg",
      "Lower nn to linalg on tensors and other upstream dialects",
      buildToLinalgPipeline);
}
