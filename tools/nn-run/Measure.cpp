#include "Measure.h"

#include <algorithm>
#include <chrono>
#include <cstdio>

using namespace mlir::nn;
using namespace mlir::nn::runtime;

static double now() {
  auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double>(time).count();
}

namespace {
struct Timing {
  /// Seconds per call, sorted.
  std::vector<double> samples;
  int64_t calls = 0;
};
} // namespace

static Status measure(const std::function<Status()> &run, double seconds,
                      Timing &timing) {
  // Fast calls are timed in batches, so that the clock's cost does not show.
  constexpr double shortestSample = 1e-4;
  constexpr size_t fewestSamples = 3;
  int64_t batch = 1;
  for (double end = now() + seconds;
       now() < end || timing.samples.size() < fewestSamples;) {
    double start = now();
    for (int64_t i = 0; i < batch; ++i)
      NN_RETURN_IF_FAILED(run());
    double elapsed = now() - start;
    timing.calls += batch;
    if (elapsed < shortestSample)
      batch *= 2;
    else
      timing.samples.push_back(elapsed / batch);
  }
  std::sort(timing.samples.begin(), timing.samples.end());
  return {};
}

Status runtime::benchmark(const std::function<Status()> &run, double seconds) {
  Timing timing;
  NN_RETURN_IF_FAILED(measure(run, seconds, timing));
  const std::vector<double> &samples = timing.samples;
  std::printf("median %.6f ms, min %.6f ms, p90 %.6f ms, %lld calls\n",
              samples[samples.size() / 2] * 1e3, samples.front() * 1e3,
              samples[samples.size() * 9 / 10] * 1e3,
              static_cast<long long>(timing.calls));
  return {};
}

/// The FLOP/s of `chains` independent multiply-adds on vectors of `bytes`.
template <int bytes, int chains>
__attribute__((always_inline)) static inline double measureMultiplyAdds() {
  // NOLINTNEXTLINE(modernize-use-using): g++ ignores the attribute on an alias.
  typedef float Vector __attribute__((vector_size(bytes)));
  constexpr int steps = 200000, trials = 40;
  volatile float opaque = 0.5f;
  double best = 1e9;
  for (int trial = 0; trial < trials; ++trial) {
    Vector factor = Vector{} + opaque, sums[chains];
    for (int i = 0; i < chains; ++i)
      sums[i] = Vector{} + opaque;
    double start = now();
    for (int step = 0; step < steps; ++step)
#pragma GCC unroll 32
      for (int i = 0; i < chains; ++i)
        sums[i] = sums[i] * factor + factor;
    Vector total = {};
    for (int i = 0; i < chains; ++i)
      total += sums[i];
    for (size_t lane = 0; lane < bytes / sizeof(float); ++lane)
      opaque = total[lane] / (2 * chains);
    best = std::min(best, now() - start);
  }
  return 2.0 * steps * chains * bytes / sizeof(float) / best;
}

#ifdef __x86_64__
__attribute__((target("avx512f"))) static double measureAvx512() {
  return measureMultiplyAdds<64, 16>();
}
__attribute__((target("avx2,fma"))) static double measureAvx2() {
  return measureMultiplyAdds<32, 12>();
}
#endif

/// One core's f32 FLOP/s, with its widest vectors.
static double measurePeak() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f"))
    return measureAvx512();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return measureAvx2();
  return measureMultiplyAdds<16, 12>();
#else
  return measureMultiplyAdds<16, 20>();
#endif
}

Status runtime::profile(const Model &model, const std::function<Status()> &run,
                        double seconds, int threads) {
  const nn_kernel_profile *totals = nullptr;
  int32_t count = 0;
  NN_RETURN_IF_FAILED(model.profile(totals, count));
  // Earlier runs paid for page faults, so they are subtracted.
  std::vector<nn_kernel_profile> kernels(totals, totals + count);
  Timing timing;
  NN_RETURN_IF_FAILED(measure(run, seconds, timing));
  nn_kernel_profile sum = {"total", 0, 0, 0};
  for (int32_t i = 0; i < count; ++i) {
    nn_kernel_profile &kernel = kernels[i];
    sum.calls += kernel.calls = totals[i].calls - kernel.calls;
    sum.flops += kernel.flops = totals[i].flops - kernel.flops;
    sum.nanoseconds += kernel.nanoseconds =
        totals[i].nanoseconds - kernel.nanoseconds;
  }
  kernels.push_back(sum);

  bool onCpu = model.getDescription().target != "vulkan";
  double peak = onCpu ? measurePeak() * 1e-9 * threads : 0;
  std::printf("%10s %6s %7s %9s %7s  %s\n", "ms", "share", "calls", "GFLOP/s",
              "of peak", "kernel");
  for (const nn_kernel_profile &kernel : kernels) {
    if (!kernel.calls)
      continue;
    double time = std::max<double>(kernel.nanoseconds, 1);
    std::printf("%10.4f %5.1f%% %7lld ", time * 1e-6 / timing.calls,
                100 * time / std::max<double>(sum.nanoseconds, 1),
                static_cast<long long>(kernel.calls / timing.calls));
    if (!kernel.flops)
      std::printf("%9s %7s", "-", "-");
    else if (!onCpu)
      std::printf("%9.1f %7s", kernel.flops / time, "-");
    else
      std::printf("%9.1f %6.0f%%", kernel.flops / time,
                  100 * kernel.flops / time / peak);
    std::printf("  %s\n", kernel.name);
  }
  if (onCpu)
    std::printf("peak: %.1f GFLOP/s, measured on one core, times %d\n", peak,
                threads);
  return {};
}
