#include "nn/Pipelines/Pipelines.h"

#include "nn/Codegen/CPU/Passes.h"
#include "nn/Codegen/GPU/Passes.h"
#include "nn/Conversion/Interchange/Interchange.h"
#include "nn/Conversion/NNToKernel/Passes.h"
#include "nn/Conversion/NNToLinalg/NNToLinalg.h"
#include "nn/Dialect/Kernel/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Pipelines.h"
#include "nn/Target/Target.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::nn {
using namespace kernel;

static void addCleanUp(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

/// Each pass takes the layers that those before it left in floats.
static void addLowPrecision(OpPassManager &pm, const PipelineOptions &options) {
  bool quantizes = !options.quantize.empty();
  bool hasBlocks = StringRef(options.weights).starts_with("int");
  if (quantizes || !options.weights.empty() || options.observeRanges)
    pm.addPass(createFoldConstantsPass());
  if (!options.keepFloat.empty() || options.switchLayers)
    pm.addPass(createKeepFloatPass(
        {llvm::to_vector(options.keepFloat), options.switchLayers}));
  if (options.observeRanges)
    return pm.addPass(createObserveRangesPass());
  if (quantizes && !options.ranges.empty())
    pm.addPass(createQuantizeStaticPass(
        {llvm::to_vector(options.ranges), /*products=*/!hasBlocks}));
  if (hasBlocks)
    pm.addPass(createNarrowWeightsPass({options.weights}));
  if (quantizes)
    pm.addPass(createQuantizePass());
  if (!hasBlocks && !options.weights.empty())
    pm.addPass(createNarrowWeightsPass({options.weights}));
}

static void addCaches(OpPassManager &pm, const PipelineOptions &options) {
  pm.addPass(createRefineShapesPass());
  pm.addPass(createCSEPass());
  pm.addPass(createRaiseAttentionPass());
  pm.addPass(createExposeCachesPass({options.context, options.cache == "f16"}));
  if (options.lastToken)
    pm.addPass(createKeepLastTokenPass());
  addCleanUp(pm);
}

void buildPreparePipeline(OpPassManager &pm, const PipelineOptions &options) {
  pm.addPass(createSelectEntryPass({options.entry}));
  buildFromUpstreamPipeline(pm);
  if (options.streaming)
    pm.addPass(createExposeStatesPass(
        {options.streamWindows, /*caches=*/options.context != 0}));
  // Checks come first: an optimization may remove the op that needed one.
  pm.addPass(createInsertChecksPass());
  if (options.context != 0)
    addCaches(pm, options);
  if (options.reference) {
    if (options.removeLastSoftmax)
      pm.addPass(createRemoveLastSoftmaxPass());
  } else {
    OptimizeOptions optimize;
    optimize.channelsLast = true;
    optimize.removeLastSoftmax = options.removeLastSoftmax;
    buildOptimizePipeline(pm, optimize);
    // With the channels last by now, its product and its sum run along them.
    pm.addPass(createDecomposeDeconvPass({/*phases=*/true}));
  }
  addLowPrecision(pm, options);
  addCleanUp(pm);
}

void buildToKernelsPipeline(OpPassManager &pm, const PipelineOptions &options) {
  pm.addPass(
      createSetTargetPass({options.target, options.cpu, options.precision}));
  if (!options.reference) {
    pm.addPass(
        createLowerProductsPass({options.winograd, options.compactWinograd}));
    addCleanUp(pm);
  }
  pm.addPass(
      createConvertNNToLinalgPass({/*named=*/false, /*keepResizable=*/true}));
  addCleanUp(pm);
  pm.addPass(createNormalizePass(
      {/*keepRows=*/!options.reference || namesGpu(options.target)}));
  pm.addPass(createLowerAffinePass());
  addCleanUp(pm);
  if (!options.reference) {
    pm.addPass(createFusePass());
    pm.addPass(createLowerAffinePass());
    pm.addPass(createCSEPass());
  }
  pm.addPass(createFormKernelsPass({/*groupRows=*/!options.reference}));
  if (!options.reference)
    pm.addPass(createScheduleCpuPass());
  pm.addPass(createScheduleGpuPass());
}

static void addToHost(OpPassManager &pm, const PipelineOptions &options,
                      bool joinsSteps) {
  // For linalg that did not come through the stage before.
  pm.addPass(createFormKernelsPass({/*groupRows=*/!options.reference}));
  pm.addPass(createTileAndFusePass());
  pm.addPass(createLowerAffinePass());
  pm.addPass(createBufferizePass({/*inPlace=*/!options.reference}));
  addCleanUp(pm);
  pm.addPass(createFormKernelsPass());
  if (joinsSteps)
    pm.addPass(createJoinStepsPass());
  pm.addPass(createOutlinePass());
  pm.addPass(createPlanMemoryPass());
  pm.addPass(createSplitShapesPass());
  addCleanUp(pm);
}

void buildToHostPipeline(OpPassManager &pm, const PipelineOptions &options) {
  addToHost(pm, options, /*joinsSteps=*/!options.reference);
}

void buildToVectorPipeline(OpPassManager &pm, const PipelineOptions &options) {
  pm.addPass(createSetTargetPass({options.target, options.cpu, ""}));
  if (!options.reference) {
    // For the copies that bufferization added.
    pm.addPass(createScheduleCpuPass());
    pm.addPass(createVectorizePass());
  }
  // Nested, these take the kernels in parallel.
  OpPassManager &functions = pm.nestAny();
  functions.addPass(createConvertLinalgToLoopsPass());
  functions.addPass(memref::createExpandStridedMetadataPass());
  functions.addPass(createLowerAffinePass());
  functions.addPass(createCSEPass());
  if (!options.reference) {
    pm.addPass(createApproximateMathPass());
    pm.nestAny().addPass(createControlFlowSinkPass());
  }
}

void buildFinalizePipeline(OpPassManager &pm) {
  pm.addPass(createSplitTasksPass());
  pm.addPass(createSplitHostPass());
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createLowerHostPass());
  pm.addPass(createConvertToLLVMPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
}

static void addSharedStages(OpPassManager &pm, const PipelineOptions &options) {
  if (options.fromKernels) {
    pm.addPass(createSetTargetPass({options.target, options.cpu, ""}));
  } else {
    buildPreparePipeline(pm, options);
    buildToKernelsPipeline(pm, options);
  }
  buildToHostPipeline(pm, options);
}

static void addToShaders(OpPassManager &pm, const PipelineOptions &options) {
  addSharedStages(pm, options);
  pm.addPass(createScheduleGpuPass());
  pm.addPass(createDistributePass());
  pm.addPass(createOutlineShadersPass());
  pm.addPass(createLowerDeviceReadsPass());
  addCleanUp(pm);
  OpPassManager &shaders = pm.nest<gpu::GPUModuleOp>();
  shaders.addPass(createLegalizeShaderMathPass());
  addCleanUp(shaders);
  pm.addPass(createAddShaderFormsPass());
  pm.addNestedPass<gpu::GPUModuleOp>(createWidenBooleansPass());
}

void buildToSPIRVPipeline(OpPassManager &pm, const PipelineOptions &options) {
  PipelineOptions vulkan = options;
  vulkan.target = "vulkan";
  addToShaders(pm, vulkan);
  pm.addPass(createConvertToSPIRVPass());
}

void buildFallbackPipeline(OpPassManager &pm, const PipelineOptions &options) {
  PipelineOptions wasm = options;
  wasm.target = "wasm32";
  addToHost(pm, options, /*joinsSteps=*/false);
  pm.addPass(createFallBackPass());
  buildToVectorPipeline(pm, wasm);
  buildFinalizePipeline(pm);
}

void buildToLLVMPipeline(OpPassManager &pm, const PipelineOptions &options) {
  if (options.target == "vulkan") {
    buildToSPIRVPipeline(pm, options);
    pm.addPass(createSerializeShadersPass());
  } else if (namesWebGpu(options.target)) {
    addToShaders(pm, options);
    pm.addPass(createEmitWGSLPass());
  } else {
    addSharedStages(pm, options);
    buildToVectorPipeline(pm, options);
  }
  buildFinalizePipeline(pm);
}

} // namespace mlir::nn
