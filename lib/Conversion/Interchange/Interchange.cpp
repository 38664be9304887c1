//===- Interchange.cpp - All that needs no target -------------------------===//

#include "nn/Conversion/Interchange/Interchange.h"

#include "mlir/Transforms/Passes.h"
#include "nn/Conversion/LinalgToNN/LinalgToNN.h"
#include "nn/Conversion/NNToLinalg/NNToLinalg.h"
#include "nn/Conversion/NNToTosa/NNToTosa.h"
#include "nn/Conversion/TosaToNN/TosaToNN.h"
#include "nn/Dialect/NN/Transforms/ExternalModels.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::nn;

void nn::buildFromUpstreamPipeline(OpPassManager &pm) {
  pm.addPass(createConvertTosaToNNPass());
  pm.addPass(createConvertLinalgToNNPass());
  pm.addPass(createCheckLinalgPass());
  pm.addPass(createRefineShapesPass());
  pm.addPass(createCSEPass());
  pm.addPass(createRaiseIdiomsPass());
}

void nn::registerDialectWithModels(DialectRegistry &registry) {
  registry.insert<NNDialect>();
  registerExternalModels(registry);
}

void nn::registerTargetFreePasses() {
  registerTransformPasses();
  registerConversionPasses();
  registerNNToTosaPasses();
  registerLinalgToNNPasses();
  registerTosaToNNPasses();
  PassPipelineRegistration<>("nn-from-upstream",
                             "Bring TOSA and linalg on tensors to nn",
                             buildFromUpstreamPipeline);
}
