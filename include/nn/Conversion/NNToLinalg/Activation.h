//===- Activation.h - Activations on scalars ------------------------------===//

#ifndef NN_CONVERSION_NNTOLINALG_ACTIVATION_H
#define NN_CONVERSION_NNTOLINALG_ACTIVATION_H

#include "nn/Dialect/NN/IR/NNDialect.h"
#include "nn/Support/Scalar.h"

namespace mlir::nn {

Scalar activate(ActivationKind kind, Scalar x, double alpha = 0,
                double beta = 0);

inline Scalar activate(ActivationAttr function, Scalar x) {
  return activate(function.getKind(), x, function.getAlpha(),
                  function.getBeta());
}

} // namespace mlir::nn

#endif // NN_CONVERSION_NNTOLINALG_ACTIVATION_H
