// The schedules that a tuner tries.

#ifndef NN_CODEGEN_CPU_TRIALS_H
#define NN_CODEGEN_CPU_TRIALS_H

#include "nn/Dialect/Kernel/IR/KernelOps.h"

namespace mlir::nn::kernel {

constexpr unsigned kTrials = 9;

/// The schedule of `op` with one choice changed, a different one for each
/// `trial`. Null if that choice does not apply to it.
Attribute varySchedule(ContractOp op, unsigned trial);

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_CPU_TRIALS_H
