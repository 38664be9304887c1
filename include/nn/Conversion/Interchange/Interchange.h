//===- Interchange.h - All that needs no target ---------------------------===//

#ifndef NN_CONVERSION_INTERCHANGE_INTERCHANGE_H
#define NN_CONVERSION_INTERCHANGE_INTERCHANGE_H

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::nn {

/// `--nn-from-upstream`: brings what other compilers write, TOSA and linalg on
/// tensors, to nn as far as that helps the graph rewrites.
void buildFromUpstreamPipeline(OpPassManager &pm);

/// Adds the nn dialect, with its models of upstream's interfaces.
void registerDialectWithModels(DialectRegistry &registry);

/// Registers the passes and pipelines from nn to nn, and between nn and
/// upstream's dialects.
void registerTargetFreePasses();

} // namespace mlir::nn

#endif // NN_CONVERSION_INTERCHANGE_INTERCHANGE_H
