//===- Pipelines.cpp - The optimizations that need no target --------------===//

#include "nn/Dialect/NN/Transforms/Pipelines.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
#define GEN_PASS_REGISTRATION
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace

void nn::buildOptimizePipeline(OpPassManager &pm,
                               const OptimizeOptions &options) {
  pm.addPass(createRefineShapesPass());
  pm.addPass(createCSEPass());
  pm.addPass(createFoldConstantsPass());
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createRaiseAttentionPass());
  if (options.removeLastSoftmax)
    pm.addPass(createRemoveLastSoftmaxPass());
  // Sinking both uncovers padding and puts transposes in its way.
  pm.addPass(createFoldPaddingPass());
  pm.addPass(createFuseQuantizedPass());
  pm.addPass(options.channelsLast ? createChannelsLastPass()
                                  : createSinkTransposesPass());
  pm.addPass(createFoldConstantsPass());
  pm.addPass(createFoldPaddingPass());
  if (options.foldAffine)
    pm.addPass(createFoldAffinePass());
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void nn::registerTransformPasses() {
  registerNNTransformPasses();
  PassPipelineRegistration<OptimizeOptions>(
      "nn-optimize", "Optimize nn ops, for no particular target",
      buildOptimizePipeline);
}
