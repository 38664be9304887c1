#ifndef NN_TOOLS_NN_RUN_COMPARE_H
#define NN_TOOLS_NN_RUN_COMPARE_H

#include "nn/Runtime/Npy.h"

namespace mlir::nn::runtime {

/// Floats may differ by `tolerance` times the largest that is expected. All
/// else must be equal.
Status compare(const nn_tensor &actual, const nn_tensor &expected,
               double tolerance);

} // namespace mlir::nn::runtime

#endif // NN_TOOLS_NN_RUN_COMPARE_H
