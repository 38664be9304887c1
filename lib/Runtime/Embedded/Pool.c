// Each worker has a mailbox of one cache line, so the same thread gets the same
// range of every kernel and keeps its weights in cache. The caller takes back a
// range that its worker has not started, so it never waits for a thread that is
// asleep, descheduled or, after a fork, gone.

#include "Pool.h"
#include "FloatMode.h"
#include "Threads.h"

enum { kIdle, kPosted, kTaken };
enum { kAsleep, kAwake, kStopped };

/// How many pieces of one thread's range have been taken, and how many of those
/// by others.
typedef struct Claims {
  _Alignas(128) int32_t taken;
  int32_t stolen;
} Claims;

typedef struct Worker {
  _Alignas(128) int32_t mailbox;
  Task task;
  void *captures;
  int64_t begin, end;
  Pool *pool;
#ifndef __wasm__
  pthread_t thread;
#endif
  Claims claims;
} Worker;

struct Pool {
  /// What workers should be. They sleep on this word.
  int32_t phase;
  int32_t workerCount;
  int32_t process;
  _Alignas(128) bool acquired;
  /// The caller's.
  Claims claims;
  Worker workers[];
};

static void setPhase(Pool *pool, int32_t phase) {
  __atomic_store_n(&pool->phase, phase, __ATOMIC_SEQ_CST);
  if (phase != kAsleep)
    wakeAll(&pool->phase);
}

/// Runs the range in `worker`'s mailbox unless another thread has taken it.
static bool runIfPosted(Worker *worker) {
  int32_t expected = kPosted;
  if (__atomic_load_n(&worker->mailbox, __ATOMIC_RELAXED) != kPosted ||
      !__atomic_compare_exchange_n(&worker->mailbox, &expected, kTaken, false,
                                   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
    return false;
  worker->task(worker->captures, worker->begin, worker->end);
  __atomic_store_n(&worker->mailbox, kIdle, __ATOMIC_RELEASE);
  return true;
}

static void *work(void *argument) {
  Worker *worker = argument;
  int32_t *phase = &worker->pool->phase;
  enterKernelFloatMode();
  for (uint32_t spins = 0;;) {
    if (runIfPosted(worker)) {
      spins = 0;
      continue;
    }
    switch (__atomic_load_n(phase, __ATOMIC_RELAXED)) {
    case kAwake:
      relax(&spins);
      break;
    case kAsleep:
      sleepWhile(phase, kAsleep);
      break;
    default:
      return NULL;
    }
  }
}

#ifdef __wasm__
static _Alignas(
    Pool) char poolMemory[sizeof(Pool) + kMostWasmThreads * sizeof(Worker)];

/// The host calls this on each worker, once it has a stack of its own.
__attribute__((export_name("nnrt_work"))) void nnrt_work(int32_t index) {
  work(&((Pool *)poolMemory)->workers[index]);
}

Pool *nnrt_pool_create(int32_t threads) {
  Pool *pool = (Pool *)poolMemory;
  pool->phase = kAsleep;
  for (pool->workerCount = 0; pool->workerCount < threads - 1;
       ++pool->workerCount)
    pool->workers[pool->workerCount].pool = pool;
  return pool;
}

void nnrt_pool_destroy(Pool *pool) { setPhase(pool, kStopped); }
#else
Pool *nnrt_pool_create(int32_t threads) {
  size_t bytes = sizeof(Pool) + (threads - 1) * sizeof(Worker);
  Pool *pool = aligned_alloc(_Alignof(Pool), bytes);
  if (!pool)
    return NULL;
  memset(pool, 0, bytes);
  pool->process = getpid();
  for (; pool->workerCount < threads - 1; ++pool->workerCount) {
    Worker *worker = &pool->workers[pool->workerCount];
    worker->pool = pool;
    if (pthread_create(&worker->thread, NULL, work, worker)) {
      nnrt_pool_destroy(pool);
      return NULL;
    }
  }
  return pool;
}

void nnrt_pool_destroy(Pool *pool) {
  setPhase(pool, kStopped);
  if (pool->process == getpid())
    for (int32_t i = 0; i < pool->workerCount; ++i)
      pthread_join(pool->workers[i].thread, NULL);
  free(pool);
}
#endif

bool nnrt_pool_acquire(Pool *pool) {
  return !__atomic_test_and_set(&pool->acquired, __ATOMIC_ACQUIRE);
}

void nnrt_pool_release(Pool *pool) {
  if (__atomic_load_n(&pool->phase, __ATOMIC_RELAXED) == kAwake)
    setPhase(pool, kAsleep);
  __atomic_clear(&pool->acquired, __ATOMIC_RELEASE);
}

void nnrt_pool_run(Pool *pool, Task task, void *captures, int64_t count,
                   int32_t parts) {
  int64_t end = count;
  for (int32_t i = parts - 1; i > 0; --i) {
    Worker *worker = &pool->workers[i - 1];
    int64_t begin = rangeStart(count, parts, i);
    worker->task = task;
    worker->captures = captures;
    worker->begin = begin;
    worker->end = end;
    __atomic_store_n(&worker->mailbox, kPosted, __ATOMIC_RELEASE);
    end = begin;
  }
  // Waking late keeps the system call out of runs that share no work.
  if (__atomic_load_n(&pool->phase, __ATOMIC_RELAXED) == kAsleep)
    setPhase(pool, kAwake);

  task(captures, 0, end);
  for (int32_t i = 0; i < parts - 1; ++i)
    runIfPosted(&pool->workers[i]);
  uint32_t spins = 0;
  for (int32_t i = 0; i < parts - 1; ++i)
    while (__atomic_load_n(&pool->workers[i].mailbox, __ATOMIC_ACQUIRE) !=
           kIdle)
      relax(&spins);
}

typedef struct Balance {
  Pool *pool;
  Task task;
  void *captures;
  int64_t count;
  int32_t threads;
} Balance;

static Claims *getClaims(Pool *pool, int32_t thread) {
  return thread ? &pool->workers[thread - 1].claims : &pool->claims;
}

static void runPieces(void *closure, int64_t own, int64_t unused) {
  enum { kPieces = 8 };
  const Balance *job = closure;
  for (int32_t i = 0; i < job->threads; ++i) {
    int32_t thread = (own + i) % job->threads;
    Claims *claims = getClaims(job->pool, thread);
    int64_t first = rangeStart(job->count, job->threads, thread);
    int64_t count = rangeStart(job->count, job->threads, thread + 1) - first;
    int32_t pieces = count < kPieces ? count : kPieces;
    for (int32_t next = 0;
         __atomic_load_n(&claims->taken, __ATOMIC_RELAXED) < pieces &&
         __atomic_fetch_add(&claims->taken, 1, __ATOMIC_RELAXED) < pieces;
         ++next) {
      int32_t piece =
          i == 0 ? next
                 : pieces - 1 -
                       __atomic_fetch_add(&claims->stolen, 1, __ATOMIC_RELAXED);
      job->task(job->captures, first + rangeStart(count, pieces, piece),
                first + rangeStart(count, pieces, piece + 1));
    }
  }
}

void nnrt_pool_balance(Pool *pool, Task task, void *captures, int64_t count) {
  Balance job = {pool, task, captures, count, pool->workerCount + 1};
  for (int32_t i = 0; i < job.threads; ++i)
    getClaims(pool, i)->taken = getClaims(pool, i)->stolen = 0;
  nnrt_pool_run(pool, runPieces, &job, job.threads, job.threads);
}
