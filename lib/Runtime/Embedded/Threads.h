// What the pool needs of the system: Linux's threads, or the workers that a
// WebAssembly module's host starts.

#ifndef NN_RUNTIME_EMBEDDED_THREADS_H
#define NN_RUNTIME_EMBEDDED_THREADS_H

#include "Internal.h"

#ifdef __wasm_atomics__
/// Only the host knows the cores. Workers.mjs repeats this limit.
enum { kMostWasmThreads = 64 };
static inline int32_t countCores(void) { return kMostWasmThreads; }

static inline void wakeAll(int32_t *word) {
  __builtin_wasm_memory_atomic_notify(word, INT32_MAX);
}
static inline void sleepWhile(int32_t *word, int32_t value) {
  __builtin_wasm_memory_atomic_wait32(word, value, -1);
}
static inline void relax(uint32_t *spins) {}
#elif !defined(__wasm__)
#include "nn/Runtime/Cores.h"

static inline void wakeAll(int32_t *word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}
static inline void sleepWhile(int32_t *word, int32_t value) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

/// One turn of a spin loop. Yields now and then, in case the thread being
/// waited for needs this core.
static inline void relax(uint32_t *spins) {
  if (++*spins % 1024 == 0)
    sched_yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __builtin_arm_yield();
#endif
}
#endif

#endif // NN_RUNTIME_EMBEDDED_THREADS_H
