// Registration of the dialects, passes and pipelines.

#include "nn/Pipelines/Pipelines.h"

#include "mlir/IR/DialectRegistry.h"
#include "nn/Conversion/NNToLinalg.h"
#include "nn/Dialect/NNDialect.h"
#include "nn/Transforms/Passes.h"

void mlir::nn::registerAllDialects(DialectRegistry &registry) {
  registry.insert<NNDialect>();
}

void mlir::nn::registerAllPassesAndPipelines() {
  registerTransformPasses();
  registerConversionPasses();
}
