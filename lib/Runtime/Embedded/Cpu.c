// The CPU back end: runs the generated host program, and serves its requests
// for threads, memory and timing.

#include "FloatMode.h"
#include "PackedWeights.h"
#include "Pool.h"
#include "Threads.h"

/// The state of one run, which generated code passes back to the runtime.
typedef struct Context {
  Call *call;
  nn_model *model;
  int32_t threads;
  int64_t kernelStart;
} Context;

#ifdef __wasm__
static int64_t now(void) { return 0; }
#else
static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.seconds * 1000000000 + time.nanoseconds;
}
#endif

#if defined(__wasm__) && !defined(__wasm_atomics__)
static bool acquireThreads(nn_model *model) { return false; }
static void releaseThreads(nn_model *model) {}
static void stopThreads(nn_model *model) {}

static nn_status startThreads(nn_model *model) {
  if (model->options.threads == 1 || model->options.threads == NN_THREADS_AUTO)
    return success();
  return invalidArgument(
      "a wasm32 model has threads only if it was compiled with --wasm-threads");
}

void nnrt_parallel_for(Context *context, Task task, void *captures,
                       int64_t count) {
  if (count > 0)
    task(captures, 0, count);
}

void nnrt_balanced_for(Context *context, Task task, void *captures,
                       int64_t count) {
  nnrt_parallel_for(context, task, captures, count);
}
#else
static bool acquireThreads(nn_model *model) {
  return !model->pool || nnrt_pool_acquire(model->pool);
}

static void releaseThreads(nn_model *model) {
  if (model->pool)
    nnrt_pool_release(model->pool);
}

static nn_status startThreads(nn_model *model) {
  int32_t *threads = &model->options.threads;
  if (*threads == NN_THREADS_AUTO)
    *threads = countCores();
#ifdef __wasm__
  if (*threads > kMostWasmThreads)
    return invalidArgument("a wasm32 model has at most 64 threads");
#endif
  if (*threads == 1 || model->options.parallel_for)
    return success();
  // A thread without a core would only hold the others up.
  int32_t cores = countCores();
  model->poolThreads = *threads < cores ? *threads : cores;
  model->pool = nnrt_pool_create(model->poolThreads);
  return model->pool ? success()
                     : failure(NN_OUT_OF_MEMORY, "cannot start the threads");
}

static void stopThreads(nn_model *model) {
  if (model->pool)
    nnrt_pool_destroy(model->pool);
}

/// A kernel, as handed to the host's parallel-for or to too few threads.
typedef struct Job {
  Task task;
  void *captures;
  int64_t count;
  int32_t parts, threads;
} Job;

static void runHostPart(void *closure, int32_t index) {
  const Job *job = closure;
  uint64_t mode = enterKernelFloatMode();
  job->task(job->captures, rangeStart(job->count, job->parts, index),
            rangeStart(job->count, job->parts, index + 1));
  leaveKernelFloatMode(mode);
}

/// Gives the threads equal shares. Those are still cut into as many ranges as
/// were asked for, so that a small machine can test any split.
static void runShare(void *closure, int64_t thread, int64_t next) {
  const Job *job = closure;
  int64_t first = rangeStart(job->count, job->threads, thread);
  int64_t count = rangeStart(job->count, job->threads, next) - first;
  int32_t parts = rangeStart(job->parts, job->threads, next) -
                  rangeStart(job->parts, job->threads, thread);
  parts = parts < count ? parts : count;
  for (int32_t i = 0; i < parts; ++i)
    job->task(job->captures, first + rangeStart(count, parts, i),
              first + rangeStart(count, parts, i + 1));
}

void nnrt_parallel_for(Context *context, Task task, void *captures,
                       int64_t count) {
  const nn_model *model = context->model;
  int32_t parts = count < context->threads ? count : context->threads;
  Job job = {task, captures, count, parts, model->poolThreads};
  if (parts <= 1) {
    if (count > 0)
      task(captures, 0, count);
  } else if (model->pool && parts > job.threads) {
    nnrt_pool_run(model->pool, runShare, &job, job.threads, job.threads);
  } else if (model->pool) {
    nnrt_pool_run(model->pool, task, captures, count, parts);
  } else {
    model->options.parallel_for(model->options.parallel_for_user, runHostPart,
                                &job, parts);
  }
}

/// The same for a long kernel, whose threads may not keep pace with each other.
void nnrt_balanced_for(Context *context, Task task, void *captures,
                       int64_t count) {
  const nn_model *model = context->model;
  if (model->pool && context->threads > 1 && count > model->poolThreads)
    nnrt_pool_balance(model->pool, task, captures, count);
  else
    nnrt_parallel_for(context, task, captures, count);
}
#endif

int32_t nnrt_threads(const Context *context) { return context->threads; }

void *nnrt_profile(const Context *context) { return context->model->profile; }

void nnrt_profile_begin(Context *context) { context->kernelStart = now(); }

void nnrt_profile_end(Context *context, int64_t site, int64_t flops) {
  nnrt_record_kernel(context->model, site, now() - context->kernelStart, flops);
}

uint64_t nnrt_seed(const Context *context) {
  return nnrt_choose_seed(context->call);
}

/// Whether the workspace has `bytes` to spare. WebAssembly has no malloc, but a
/// workspace that ends where its memory does can grow with that.
static bool canSpare(Call *call, int64_t bytes) {
#ifdef __wasm__
  enum { kPage = 65536 };
  int64_t end = (uintptr_t)call->workspace + call->workspaceBytes;
  int64_t pages = (bytes - call->spareBytes + kPage - 1) / kPage;
  if (!call->options.allocate && bytes > call->spareBytes &&
      end + call->spareBytes ==
          (int64_t)__builtin_wasm_memory_size(0) * kPage &&
      __builtin_wasm_memory_grow(0, pages) != (size_t)-1)
    call->spareBytes += pages * kPage;
#endif
  return bytes <= call->spareBytes;
}

char *nnrt_reserve(const Context *context, int64_t number, int64_t bytes) {
  Call *call = context->call;
  Slot *slot = &call->slots[number], old = *slot;
  if (old.bytes && bytes <= old.bytes)
    return old.memory;
  call->status = nnrt_place_slot(call, slot, bytes);
  if (call->status.code)
    return NULL;
  void *block = NULL;
  if (canSpare(call, slot->offset + slot->bytes)) {
    slot->memory = call->workspace + call->workspaceBytes + slot->offset;
  } else if ((block = nnrt_allocate_memory(call, slot->bytes + kAlignment))) {
    slot->memory = __builtin_align_up(block, kAlignment);
  } else {
    call->status = outOfMemory();
    return NULL;
  }
  slot->block = block;
  if (old.bytes)
    memcpy(slot->memory, old.memory, old.bytes);
  nnrt_release_memory(call, old.block);
  return slot->memory;
}

void nnrt_release(const Context *context, int64_t number) {
  Slot *slot = &context->call->slots[number];
  nnrt_clear_slot(context->call, slot);
  nnrt_release_memory(context->call, slot->block);
  slot->block = NULL;
}

static nn_status deliverOutputs(Call *call) {
  for (int32_t i = 0; i < nnrt_program.info.output_count; ++i) {
    Delivery *delivery = &call->deliveries[i];
    if (!delivery->isDue)
      continue;
#ifdef __wasm__
    if (!call->options.allocate) {
      delivery->copy = (void *)delivery->contents;
      continue;
    }
#endif
    size_t bytes;
    TRY(nnrt_allocate_output(call, i, &bytes));
    memcpy(delivery->copy, delivery->contents, bytes);
  }
  return success();
}

#ifdef NN_VARIANTS
const char *nnrt_packed_weights(const Context *context) {
  return context->model->packedWeights;
}

void nnrt_share_tasks(nn_model *model, Task task, void *captures,
                      int64_t count) {
  Context context = {NULL, model, model->options.threads, 0};
  acquireThreads(model);
  uint64_t mode = enterKernelFloatMode();
  nnrt_balanced_for(&context, task, captures, count);
  leaveKernelFloatMode(mode);
  releaseThreads(model);
}
#endif

nn_status nnrt_backend_create(nn_model *model) {
  if (model->options.device)
    return failure(NN_INVALID_ARGUMENT,
                   "a device was chosen for a model that runs on the CPU");
  TRY(startThreads(model));
  return nnrt_acquire_weights(model);
}

void nnrt_backend_destroy(nn_model *model) {
  nnrt_release_weights(model);
  stopThreads(model);
}

int64_t nnrt_backend_workspace(int64_t arenaBytes) { return arenaBytes; }

nn_status nnrt_backend_run(Call *call) {
  const nn_model_info *info = &nnrt_program.info;
  void *data[info->input_count + info->output_count + 1];
  void **outputs = listData(call, data);

  // A run that finds the pool busy goes ahead on its own thread.
  nn_model *model = call->model;
  bool shared = acquireThreads(model);
  Context context = {call, model, shared ? model->options.threads : 1, 0};
  uint64_t mode = enterKernelFloatMode();
  int32_t result =
      model->variant->run(&context, call->inputExtents,
                          (const void *const *)data, outputs, call->workspace);
  leaveKernelFloatMode(mode);
  if (shared)
    releaseThreads(model);
  nn_status status = result < 0 ? call->status
                     : result   ? checkResult(model, NN_INVALID_DATA, result)
                                : deliverOutputs(call);
  while (call->lowest)
    nnrt_release(&context, call->lowest - call->slots);
  return status;
}

nn_status nnrt_backend_recover(nn_model *model) { return success(); }

#ifdef __wasm__
nn_status nnrt_backend_allocate(nn_model *model, size_t bytes, void **data) {
  return invalidArgument("a wasm32 model has no allocator");
}

void nnrt_backend_release(void *data) {}
#else
nn_status nnrt_backend_allocate(nn_model *model, size_t bytes, void **data) {
  *data = aligned_alloc(kAlignment, __builtin_align_up(bytes + 1, kAlignment));
  return *data ? success() : outOfMemory();
}

void nnrt_backend_release(void *data) { free(data); }
#endif

nn_status nnrt_backend_copy(void *to, const void *from, size_t bytes) {
  from ? memcpy(to, from, bytes) : memset(to, 0, bytes);
  return success();
}

nn_status nnrt_backend_devices(nn_device_info *devices, int32_t *count) {
  *count = 0;
  return success();
}
