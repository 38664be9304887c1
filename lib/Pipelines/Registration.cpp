// Registration of the dialects, passes and pipelines.

#include "nn/Pipelines/Pipelines.h"

#include "mlir/IR/DialectRegistry.h"
#include "nn/Dialect/NNDialect.h"

void mlir::nn::registerAllDialects(DialectRegistry &registry) {
  registry.insert<NNDialect>();
}

void mlir::nn::registerAllPassesAndPipelines() {}
