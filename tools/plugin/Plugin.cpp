// Gives a stock mlir-opt the nn dialect, and the passes that need no target.

#include "nn/Conversion/Interchange/Interchange.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "NN", NN_VERSION,
          [](mlir::DialectRegistry *registry) {
            mlir::nn::registerDialectWithModels(*registry);
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "NN", NN_VERSION,
          mlir::nn::registerTargetFreePasses};
}
