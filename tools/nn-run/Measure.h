// nn-run's --benchmark and --profile.

#ifndef NN_RUN_MEASURE_H
#define NN_RUN_MEASURE_H

#include "nn/Runtime/Model.h"

#include <functional>

namespace mlir::nn::runtime {

/// Calls `run` for about `seconds`, and prints the time that a call takes.
Status benchmark(const std::function<Status()> &run, double seconds);

/// Calls `run` likewise, and prints each kernel's time and arithmetic rate.
/// `model` must have been started with a profile.
Status profile(const Model &model, const std::function<Status()> &run,
               double seconds, int threads);

} // namespace mlir::nn::runtime

#endif // NN_RUN_MEASURE_H
