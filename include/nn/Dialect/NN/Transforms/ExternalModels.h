//===- ExternalModels.h - Upstream's interfaces on nn ops -----------------===//

#ifndef NN_DIALECT_NN_TRANSFORMS_EXTERNALMODELS_H
#define NN_DIALECT_NN_TRANSFORMS_EXTERNALMODELS_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::nn {

/// Lets upstream's drivers tile the elementwise ops, products, `conv`, the
/// pools and `im2col`. The loops are the result's axes.
void registerTilingInterfaceExternalModels(DialectRegistry &registry);

/// Lets `ValueBoundsConstraintSet` follow the extents of every op's results.
void registerValueBoundsOpInterfaceExternalModels(DialectRegistry &registry);

inline void registerExternalModels(DialectRegistry &registry) {
  registerTilingInterfaceExternalModels(registry);
  registerValueBoundsOpInterfaceExternalModels(registry);
}

} // namespace mlir::nn

#endif // NN_DIALECT_NN_TRANSFORMS_EXTERNALMODELS_H
