// Callers compete for the pool, whose tasks write plain memory. Only the pool's
// own ordering keeps that from being a race, which ThreadSanitizer would see.

#include "Pool.h"

enum { kThreads = 4, kCallers = 3, kCalls = 2000, kKernels = 3, kItems = 13 };

static Pool *pool;

static void count(void *totals, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i)
    ++((int *)totals)[i];
}

/// Traps unless every kernel does every item exactly once.
static void *call(void *unused) {
  int totals[kItems] = {0};
  for (int calls = 0, done = 0; calls < kCalls; ++calls) {
    while (!nnrt_pool_acquire(pool))
      sched_yield();
    for (int kernel = 0; kernel < kKernels; ++kernel) {
      if (calls % 2)
        nnrt_pool_balance(pool, count, totals, kItems);
      else
        nnrt_pool_run(pool, count, totals, kItems, kThreads - kernel);
      ++done;
      for (int i = 0; i < kItems; ++i)
        if (totals[i] != done)
          __builtin_trap();
    }
    nnrt_pool_release(pool);
  }
  return NULL;
}

int main(void) {
  pthread_t callers[kCallers];
  if (!(pool = nnrt_pool_create(kThreads)))
    return 1;
  for (int i = 0; i < kCallers; ++i)
    if (pthread_create(&callers[i], NULL, call, NULL))
      return 1;
  for (int i = 0; i < kCallers; ++i)
    pthread_join(callers[i], NULL);
  nnrt_pool_destroy(pool);
}
