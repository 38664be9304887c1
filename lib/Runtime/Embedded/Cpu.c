// The CPU back end: runs the generated host program, and serves its requests
// for threads and timing.

#include "FloatMode.h"
#include "Pool.h"

/// The state of one run, which generated code passes back to the runtime.
typedef struct Context {
  nn_model *model;
  int32_t threads;
  int64_t kernelStart;
} Context;

#ifdef __wasm__
static bool acquireThreads(nn_model *model) { return false; }
static void releaseThreads(nn_model *model) {}
static nn_status startThreads(nn_model *model) { return success(); }
static void stopThreads(nn_model *model) {}
static int64_t now(void) { return 0; }

void nnrt_parallel_for(Context *context, Task task, void *captures,
                       int64_t count) {
  if (count > 0)
    task(captures, 0, count);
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
  if (model->options.threads == 1 || model->options.parallel_for)
    return success();
  model->pool = nnrt_pool_create(model->options.threads);
  return model->pool ? success()
                     : failure(NN_OUT_OF_MEMORY, "cannot start the threads");
}

static void stopThreads(nn_model *model) {
  if (model->pool)
    nnrt_pool_destroy(model->pool);
}

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.seconds * 1000000000 + time.nanoseconds;
}

/// A kernel, as handed to the host's parallel-for.
typedef struct HostJob {
  Task task;
  void *captures;
  int64_t count;
  int32_t parts;
} HostJob;

static void runHostPart(void *closure, int32_t index) {
  const HostJob *job = closure;
  uint64_t mode = enterKernelFloatMode();
  job->task(job->captures, rangeStart(job->count, job->parts, index),
            rangeStart(job->count, job->parts, index + 1));
  leaveKernelFloatMode(mode);
}

void nnrt_parallel_for(Context *context, Task task, void *captures,
                       int64_t count) {
  const nn_model *model = context->model;
  int32_t parts = count < context->threads ? count : context->threads;
  if (parts <= 1) {
    if (count > 0)
      task(captures, 0, count);
  } else if (model->pool) {
    nnrt_pool_run(model->pool, task, captures, count, parts);
  } else {
    HostJob job = {task, captures, count, parts};
    model->options.parallel_for(model->options.parallel_for_user, runHostPart,
                                &job, parts);
  }
}
#endif

int32_t nnrt_threads(const Context *context) { return context->threads; }

void *nnrt_profile(const Context *context) { return context->model->profile; }

void nnrt_profile_begin(Context *context) { context->kernelStart = now(); }

void nnrt_profile_end(Context *context, int64_t site, int64_t flops) {
  nnrt_record_kernel(context->model, site, now() - context->kernelStart, flops);
}

nn_status nnrt_backend_create(nn_model *model) {
  if (model->options.device)
    return failure(NN_INVALID_ARGUMENT,
                   "a device was chosen for a model that runs on the CPU");
  return startThreads(model);
}

void nnrt_backend_destroy(nn_model *model) { stopThreads(model); }

int64_t nnrt_backend_workspace(int64_t arenaBytes) { return arenaBytes; }

nn_status nnrt_backend_run(const Call *call) {
  const nn_model_info *info = &nnrt_program.info;
  void *data[info->input_count + info->output_count + 1];
  void **outputs = data + info->input_count;
  for (int32_t i = 0; i < info->input_count; ++i)
    data[i] = call->inputs[i].data;
  for (int32_t i = 0; i < info->output_count; ++i)
    outputs[i] = call->outputs[i].data;

  // A run that finds the pool busy goes ahead on its own thread.
  nn_model *model = call->model;
  bool shared = acquireThreads(model);
  Context context = {model, shared ? model->options.threads : 1, 0};
  uint64_t mode = enterKernelFloatMode();
  int32_t result =
      nnrt_model_run(&context, call->inputExtents, (const void *const *)data,
                     outputs, call->workspace);
  leaveKernelFloatMode(mode);
  if (shared)
    releaseThreads(model);
  return checkResult(NN_INVALID_DATA, result);
}

nn_status nnrt_backend_devices(nn_device_info *devices, int32_t *count) {
  *count = 0;
  return success();
}
