// How the columns of a contraction are cut into panels.

#ifndef NN_CODEGEN_COMMON_PANELS_H
#define NN_CODEGEN_COMMON_PANELS_H

#include "nn/Codegen/Common/Index.h"
#include "nn/Target/Target.h"

namespace mlir::nn::kernel {

/// The width of the panels that suits `columns`, for each of `sums`.
int64_t choosePanel(const Target &target, Type sumType, Index columns,
                    int64_t sums = 1);

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_COMMON_PANELS_H
