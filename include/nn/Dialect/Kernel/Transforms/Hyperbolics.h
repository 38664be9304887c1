// The hyperbolic functions, from exponentials and logarithms.

#ifndef NN_DIALECT_KERNEL_TRANSFORMS_HYPERBOLICS_H
#define NN_DIALECT_KERNEL_TRANSFORMS_HYPERBOLICS_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::nn::kernel {

/// Expands sinh, cosh and the three inverses, of f32 or vectors of it. Small
/// results keep their digits, and no step overflows before the result does.
void populateHyperbolicPatterns(RewritePatternSet &patterns);

} // namespace mlir::nn::kernel

#endif // NN_DIALECT_KERNEL_TRANSFORMS_HYPERBOLICS_H
