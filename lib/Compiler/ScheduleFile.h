// The schedules that --tune has measured, as a JSON file.

#ifndef NN_COMPILER_SCHEDULEFILE_H
#define NN_COMPILER_SCHEDULEFILE_H

#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include <map>

namespace mlir::nn::compiler {

/// The text of a schedule for each key.
using Schedules = std::map<std::string, std::string>;

/// Equal for contractions that one schedule suits: those of the same target,
/// sizes, kind of tail and default schedule.
std::string getScheduleKey(kernel::ContractOp op);

llvm::Error readSchedules(StringRef path, Schedules &schedules);
/// Adds to what the file holds by now, and replaces it at once.
llvm::Error addSchedules(StringRef path, Schedules added);

} // namespace mlir::nn::compiler

#endif // NN_COMPILER_SCHEDULEFILE_H
