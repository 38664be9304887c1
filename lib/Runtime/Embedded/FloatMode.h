// Kernels treat denormal numbers as zero, which would otherwise slow them down
// many times over. The caller's own mode is restored afterwards.

#ifndef NN_RUNTIME_EMBEDDED_FLOATMODE_H
#define NN_RUNTIME_EMBEDDED_FLOATMODE_H

#include <stdint.h>

#if defined(__x86_64__)
// MXCSR: flush to zero, denormals are zero, round to nearest, no traps.
enum { kKernelFloatMode = 0x9fc0, kStickyFloatFlags = 0x3f };
static inline uint64_t getFloatMode(void) { return __builtin_ia32_stmxcsr(); }
static inline void setFloatMode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
// FPCR: flush to zero, round to nearest, no traps.
enum { kKernelFloatMode = 1 << 24, kStickyFloatFlags = 0 };
static inline uint64_t getFloatMode(void) {
  return __builtin_arm_rsr64("fpcr");
}
static inline void setFloatMode(uint64_t mode) {
  __builtin_arm_wsr64("fpcr", mode);
}
#else
enum { kKernelFloatMode = 0, kStickyFloatFlags = 0 };
static inline uint64_t getFloatMode(void) { return 0; }
static inline void setFloatMode(uint64_t mode) {}
#endif

/// Returns the mode to restore.
static inline uint64_t enterKernelFloatMode(void) {
  uint64_t previous = getFloatMode();
  // Clearing the sticky flags would make the next inexact result slow.
  setFloatMode(kKernelFloatMode | (previous & kStickyFloatFlags));
  return previous;
}

static inline void leaveKernelFloatMode(uint64_t previous) {
  setFloatMode(previous | (getFloatMode() & kStickyFloatFlags));
}

#endif // NN_RUNTIME_EMBEDDED_FLOATMODE_H
