// How the columns of a contraction are cut into panels.

#ifndef NN_DIALECT_KERNEL_TRANSFORMS_PANELS_H
#define NN_DIALECT_KERNEL_TRANSFORMS_PANELS_H

#include "nn/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::nn::kernel {

/// The width of the panels that suits `columns`, for each of `sums`.
int64_t choosePanel(TargetAttr target, Type sumType, Extent columns,
                    int64_t sums = 1);

} // namespace mlir::nn::kernel

#endif // NN_DIALECT_KERNEL_TRANSFORMS_PANELS_H
