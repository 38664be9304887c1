// The default thread pool. Workers spin during a call and sleep between calls.

#ifndef NN_RUNTIME_EMBEDDED_POOL_H
#define NN_RUNTIME_EMBEDDED_POOL_H

#include "Internal.h"

/// Does items [begin, end) of a kernel.
typedef void (*Task)(void *captures, int64_t begin, int64_t end);

/// Where range `index` starts when `count` items are split `parts` ways.
static inline int64_t rangeStart(int64_t count, int32_t parts, int32_t index) {
  return (int64_t)((uint64_t)count * index / parts);
}

/// Starts `threads` - 1 workers. Returns null if the system refuses.
Pool *nnrt_pool_create(int32_t threads);
void nnrt_pool_destroy(Pool *pool);

/// A pool serves one call at a time. Returns false if another call has it.
bool nnrt_pool_acquire(Pool *pool);
void nnrt_pool_release(Pool *pool);

/// Splits [0, count) into `parts` ranges, at most one per thread, and returns
/// when all are done.
void nnrt_pool_run(Pool *pool, Task task, void *captures, int64_t count,
                   int32_t parts);

/// The same on all threads. One that is done takes pieces from the end of the
/// others' ranges.
void nnrt_pool_balance(Pool *pool, Task task, void *captures, int64_t count);

#endif // NN_RUNTIME_EMBEDDED_POOL_H
