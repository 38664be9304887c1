// The Vulkan back end. The first run on a set of input shapes passes through
// the host program to make a plan; later ones only submit it again.

#include "Plan.h"

enum { kMaxPlans = 8 };

nn_status nnrt_backend_create(nn_model *model) {
  model->device = calloc(1, sizeof(Device));
  return model->device ? nnrt_open_device(model->device, &model->options)
                       : outOfMemory();
}

void nnrt_backend_destroy(nn_model *model) {
  if (!model->device)
    return;
  nnrt_destroy_plans(model->device, &model->device->plans);
  nnrt_close_device(model->device);
  free(model->device);
}

int64_t nnrt_backend_workspace(int64_t arenaBytes) { return 0; }

/// One run, with the offset of each input, each output and then the
/// temporaries.
typedef struct Run {
  Call *call;
  Device *device;
  const int64_t *offsets;
  int32_t inputCount, tensorCount;
} Run;

/// Plans refer to the buffers, so none survives a change.
static nn_status reserve(Device *device, Buffer *buffer, int64_t bytes,
                         bool mapped) {
  if (bytes + kAlignment <= buffer->bytes)
    return success();
  nnrt_destroy_plans(device, &device->plans);
  nnrt_destroy_buffer(device, buffer);
  return nnrt_create_buffer(device, bytes, mapped, buffer);
}

/// Moves the plan for the run's shapes to the front, adding an empty one if
/// need be.
static nn_status selectPlan(const Run *run) {
  Device *device = run->device;
  size_t bytes = nnrt_program.inputExtents * sizeof(int64_t);
  Plan **link = &device->plans;
  for (int32_t i = 1;
       *link && memcmp((*link)->inputExtents, run->call->inputExtents, bytes);
       ++i) {
    if (i == kMaxPlans)
      nnrt_destroy_plans(device, link);
    else
      link = &(*link)->next;
  }
  Plan *plan = *link;
  if (plan)
    *link = plan->next;
  else if ((plan = calloc(1, sizeof(Plan) + bytes)))
    memcpy(plan->inputExtents, run->call->inputExtents, bytes);
  else
    return outOfMemory();
  plan->next = device->plans;
  device->plans = plan;
  return success();
}

static nn_status runHostProgram(const Run *run, Trace *trace) {
  void *addresses[run->tensorCount + 1];
  for (int32_t i = 0; i <= run->tensorCount; ++i)
    addresses[i] = (void *)(kArenaAddress + run->offsets[i]);
  int32_t result = nnrt_model_run(
      trace, run->call->inputExtents, (const void *const *)addresses,
      addresses + run->inputCount, addresses[run->tensorCount]);
  return trace->status.code ? trace->status
                            : checkResult(NN_INVALID_DATA, result);
}

static nn_status addSteps(const Run *run, Trace *trace) {
  const Device *device = run->device;
  int64_t split = run->offsets[run->inputCount];
  Binding inputs = {&device->staging, 0, split, false};
  Binding outputs = {&device->arena, split,
                     run->offsets[run->tensorCount] - split, false};
  if (!nnrt_add_copy(trace->plan, inputs, &device->arena, 0))
    return outOfMemory();
  TRY(runHostProgram(run, trace));
  return nnrt_add_copy(trace->plan, outputs, &device->staging, split)
             ? success()
             : outOfMemory();
}

/// Gives the message of the first check that the data failed.
static nn_status readChecks(const Run *run, Plan *plan) {
  Trace trace = {run->call, run->call->model, .plan = plan};
  for (int32_t i = 0; i < plan->flagCount; ++i) {
    Flag kind = plan->flagKinds[i];
    if (kind != kMustBeFalse && kind != kMustBeTrue)
      continue;
    if ((kind == kMustBeTrue) !=
        (plan->flags.mapped[(int64_t)i * kAlignment] != 0))
      return runHostProgram(run, &trace);
    ++trace.failingCheck;
  }
  return success();
}

/// Fetches an output that had no bound, and so no place in the staging buffer.
static nn_status deliver(const Run *run, int32_t position) {
  const Delivery *delivery = &run->call->deliveries[position];
  size_t bytes;
  TRY(nnrt_allocate_output(run->call, position, &bytes));
  if (!bytes)
    return success();
  Device *device = run->device;
  Binding from = nnrt_locate(device, delivery->contents, bytes);
  TRY(reserve(device, &device->staging, bytes, /*mapped=*/true));
  TRY(nnrt_copy_now(device, from.buffer, from.offset, &device->staging, 0,
                    bytes));
  memcpy(delivery->copy, device->staging.mapped, bytes);
  return success();
}

static nn_status execute(const Run *run) {
  Call *call = run->call;
  Device *device = run->device;
  int64_t tensorBytes = run->offsets[run->tensorCount];
  TRY(reserve(device, &device->staging, tensorBytes, /*mapped=*/true));
  TRY(reserve(device, &device->arena, tensorBytes + call->workspaceBytes,
              /*mapped=*/false));
  TRY(selectPlan(run));
  for (int32_t i = 0; i < run->inputCount; ++i)
    memcpy(device->staging.mapped + run->offsets[i], call->inputs[i].data,
           nn_tensor_bytes(&call->inputs[i]));

  Plan *plan = device->plans;
  Trace trace = {call, call->model, .plan = plan, .failingCheck = -1,
                 .heapOffset = tensorBytes + call->workspaceBytes};
  nn_status status = plan->commands ? success() : addSteps(run, &trace);
  if (!status.code)
    status = nnrt_execute_plan(call->model, plan);
  nn_status checked = status.code ? status : readChecks(run, plan);
  if (status.code || trace.isOneOff)
    nnrt_clear_plan(device, plan);
  TRY(checked);

  for (int32_t i = run->inputCount; i < run->tensorCount; ++i) {
    const nn_tensor *output = &call->outputs[i - run->inputCount];
    memcpy(output->data, device->staging.mapped + run->offsets[i],
           nn_tensor_bytes(output));
  }
  for (int32_t i = 0; i < nnrt_program.info.output_count; ++i)
    if (call->deliveries[i].isDue)
      TRY(deliver(run, i));
  return success();
}

nn_status nnrt_backend_run(Call *call) {
  int32_t inputCount = nnrt_program.info.input_count;
  int32_t count = inputCount + nnrt_program.info.output_count;
  int64_t offsets[count + 1];
  offsets[0] = 0;
  for (int32_t i = 0; i < count; ++i) {
    const nn_tensor *tensor =
        i < inputCount ? &call->inputs[i] : &call->outputs[i - inputCount];
    offsets[i + 1] =
        offsets[i] + __builtin_align_up(nn_tensor_bytes(tensor), kAlignment);
  }
  Run run = {call, call->model->device, offsets, inputCount, count};
  pthread_mutex_lock(&run.device->mutex);
  nn_status status = execute(&run);
  pthread_mutex_unlock(&run.device->mutex);
  return status;
}
