// Registration of the dialects, passes and pipelines.

#include "nn/Pipelines/Pipelines.h"

#include "mlir/IR/DialectRegistry.h"

void mlir::nn::registerAllDialects(DialectRegistry &registry) {}

void mlir::nn::registerAllPassesAndPipelines() {}
