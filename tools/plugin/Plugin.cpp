// Gives a stock mlir-opt the nn dialect, and the passes that need no target.

#include "nn/Conversion/NNToLinalg/NNToLinalg.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "NN", NN_VERSION,
          [](mlir::DialectRegistry *registry) {
            registry->insert<mlir::nn::NNDialect>();
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "NN", NN_VERSION, [] {
            mlir::nn::registerTransformPasses();
            mlir::nn::registerConversionPasses();
          }};
}
