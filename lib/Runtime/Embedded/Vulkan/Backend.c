// The Vulkan back end. The first run on a set of input shapes passes through
// the host program to make a plan; later ones only submit it again.

#include "Plan.h"

enum { kMaxPlans = 8 };

nn_status nnrt_backend_create(nn_model *model) {
  const char *wanted = model->options.device;
  Device *device = model->device = calloc(1, sizeof(Device));
  if (!device)
    return outOfMemory();
  device->process = getpid();
  if (wanted && !(device->wanted = strdup(wanted)))
    return outOfMemory();
  return nnrt_open_device(device, model->profile);
}

/// In a forked child, forgets what is the parent's.
static void disown(Device *device) {
  if (device->process == getpid())
    return;
  nnrt_drop_residents(device, /*destroy=*/false);
  *device =
      (Device){.isLost = true, .process = getpid(), .wanted = device->wanted};
}

void nnrt_backend_destroy(nn_model *model) {
  if (!model->device)
    return;
  disown(model->device);
  nnrt_close_device(model->device);
  free(model->device->wanted);
  free(model->device);
}

nn_status nnrt_backend_recover(nn_model *model) {
  Device *device = model->device;
  disown(device);
  pthread_mutex_lock(&device->mutex);
  nn_status status = success();
  if (device->isLost) {
    nnrt_close_device(device);
    status = nnrt_open_device(device, model->profile);
    device->isLost = status.code;
  }
  pthread_mutex_unlock(&device->mutex);
  return status;
}

int64_t nnrt_backend_workspace(int64_t arenaBytes) { return 0; }

/// An input or an output.
typedef struct Operand {
  char *data;
  /// Its place in the arena, unless kernels bind the caller's own memory.
  int64_t offset, bytes;
  bool isBound;
} Operand;

typedef struct Run {
  Call *call;
  Device *device;
  const Operand *operands;
  int32_t inputCount, tensorCount;
  /// Where the inputs, the outputs and the temporaries start in the arena.
  int64_t inputs, outputs, temporaries;
} Run;

static nn_status place(Run *run, Operand *operands) {
  const Call *call = run->call;
  int64_t end = run->inputs = run->outputs = nnrt_program.scratchBytes;
  for (int32_t i = 0; i < run->tensorCount; ++i) {
    const nn_tensor *tensor = i < run->inputCount
                                  ? &call->inputs[i]
                                  : &call->outputs[i - run->inputCount];
    Operand *operand = &operands[i];
    *operand = (Operand){tensor->data, end, nn_tensor_bytes(tensor), false};
    if (!operand->bytes)
      operand->data = NULL;
    if (isResident(operand->data)) {
      Binding own =
          nnrt_find_resident(run->device, operand->data, operand->bytes);
      if (!own.buffer)
        return notResident();
      operand->isBound =
          own.offset % kAlignment == 0 && !run->device->hasPooledForms;
    }
    if (!operand->isBound)
      end += __builtin_align_up(operand->bytes, kAlignment);
    if (i < run->inputCount)
      run->outputs = end;
  }
  run->operands = operands;
  run->temporaries = end;
  return success();
}

/// Plans refer to the buffers, so none survives a change.
static nn_status reserve(Device *device, Buffer *buffer, int64_t bytes,
                         Place where) {
  if (bytes + kAlignment <= buffer->bytes)
    return success();
  nnrt_destroy_plans(device, &device->plans);
  nnrt_destroy_buffer(device, buffer);
  return nnrt_create_buffer(device, bytes, where, buffer);
}

/// Moves the plan for the run's shapes and places to the front, adding an empty
/// one if need be.
static nn_status selectPlan(const Run *run) {
  Device *device = run->device;
  int32_t extents = nnrt_program.inputExtents;
  int64_t key[extents + run->tensorCount + 1];
  size_t bytes = (extents + run->tensorCount) * sizeof *key;
  memcpy(key, run->call->inputExtents, extents * sizeof *key);
  for (int32_t i = 0; i < run->tensorCount; ++i) {
    const char *data = run->operands[i].data;
    key[extents + i] = isResident(data) ? (intptr_t)data : 0;
  }
  Plan **link = &device->plans;
  for (int32_t i = 1; *link && memcmp((*link)->key, key, bytes); ++i) {
    if (i == kMaxPlans)
      nnrt_destroy_plans(device, link);
    else
      link = &(*link)->next;
  }
  Plan *plan = *link;
  if (plan)
    *link = plan->next;
  else if ((plan = calloc(1, sizeof(Plan) + bytes)))
    memcpy(plan->key, key, bytes);
  else
    return outOfMemory();
  plan->next = device->plans;
  device->plans = plan;
  return success();
}

static nn_status runHostProgram(const Run *run, Trace *trace) {
  void *addresses[run->tensorCount + 1];
  for (int32_t i = 0; i < run->tensorCount; ++i) {
    const Operand *operand = &run->operands[i];
    addresses[i] = operand->isBound ? operand->data
                                    : (char *)(kArenaAddress + operand->offset);
  }
  const nn_model *model = run->call->model;
  int32_t result = model->variant->run(
      trace, run->call->inputExtents, (const void *const *)addresses,
      addresses + run->inputCount, (void *)(kArenaAddress + run->temporaries));
  return trace->status.code ? trace->status
                            : checkResult(model, NN_INVALID_DATA, result);
}

/// Writes to mapped memory are fast, and reads only if the host caches it.
static bool isStaged(const Device *device, bool isOutput) {
  return isOutput ? !device->arena.isCached : !device->arena.mapped;
}

static char *findHostCopy(const Run *run, int32_t position) {
  const Device *device = run->device;
  int64_t offset = run->operands[position].offset;
  return isStaged(device, position >= run->inputCount)
             ? device->staging.mapped + (offset - run->inputs)
             : device->arena.mapped + offset;
}

/// Brings the inputs into the arena, or the outputs out of it.
static bool addCopies(const Run *run, Plan *plan, bool isOutput) {
  const Device *device = run->device;
  const Buffer *arena = &device->arena, *staging = &device->staging;
  int64_t start = isOutput ? run->outputs : run->inputs;
  int64_t bytes = (isOutput ? run->temporaries : run->outputs) - start;
  Binding onHost = {staging, start - run->inputs, bytes, false};
  bool isAdded =
      !isStaged(device, isOutput) ||
      (isOutput ? nnrt_add_copy(plan, (Binding){arena, start, bytes, false},
                                staging, onHost.offset)
                : nnrt_add_copy(plan, onHost, arena, start));
  for (int32_t i = isOutput ? run->inputCount : 0;
       i < (isOutput ? run->tensorCount : run->inputCount); ++i) {
    const Operand *operand = &run->operands[i];
    if (!isResident(operand->data) || operand->isBound)
      continue;
    Binding own = nnrt_find_resident(device, operand->data, operand->bytes),
            copy = {arena, operand->offset, operand->bytes, false};
    isAdded &= isOutput ? nnrt_add_copy(plan, copy, own.buffer, own.offset)
                        : nnrt_add_copy(plan, own, arena, copy.offset);
  }
  return isAdded;
}

static nn_status addSteps(const Run *run, Trace *trace) {
  if (!addCopies(run, trace->plan, /*isOutput=*/false))
    return outOfMemory();
  TRY(runHostProgram(run, trace));
  return addCopies(run, trace->plan, /*isOutput=*/true) ? success()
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

/// Fetches an output that had no bound, and so no place of the caller's.
static nn_status deliver(const Run *run, int32_t position) {
  const Delivery *delivery = &run->call->deliveries[position];
  size_t bytes;
  TRY(nnrt_allocate_output(run->call, position, &bytes));
  return nnrt_download(run->device, delivery->copy,
                       nnrt_locate(run->device, delivery->contents, bytes));
}

static nn_status execute(Run *run) {
  Call *call = run->call;
  Device *device = run->device;
  Operand operands[run->tensorCount + 1];
  TRY(place(run, operands));
  int64_t heapOffset = run->temporaries + call->workspaceBytes;
  TRY(reserve(device, &device->arena, heapOffset, kShared));
  if (isStaged(device, /*isOutput=*/true))
    TRY(reserve(device, &device->staging, run->temporaries - run->inputs,
                kOnHost));
  TRY(selectPlan(run));
  for (int32_t i = 0; i < run->inputCount; ++i)
    if (operands[i].data && !isResident(operands[i].data))
      memcpy(findHostCopy(run, i), operands[i].data, operands[i].bytes);

  Plan *plan = device->plans;
  Trace trace = {call, call->model, .plan = plan, .failingCheck = -1,
                 .heapOffset = heapOffset};
  nn_status status = plan->commands ? success() : addSteps(run, &trace);
  if (!status.code)
    status = nnrt_execute_plan(call->model, plan);
  nn_status checked = status.code ? status : readChecks(run, plan);
  if (status.code || trace.isOneOff)
    nnrt_clear_plan(device, plan);
  TRY(checked);

  for (int32_t i = run->inputCount; i < run->tensorCount; ++i)
    if (operands[i].data && !isResident(operands[i].data))
      memcpy(operands[i].data, findHostCopy(run, i), operands[i].bytes);
  for (int32_t i = 0; i < nnrt_program.info.output_count; ++i)
    if (call->deliveries[i].isDue)
      TRY(deliver(run, i));
  return success();
}

nn_status nnrt_backend_run(Call *call) {
  const nn_model_info *info = &nnrt_program.info;
  Run run = {call, call->model->device, .inputCount = info->input_count,
             .tensorCount = info->input_count + info->output_count};
  TRY(nnrt_lock_device(run.device));
  return nnrt_unlock_device(run.device, execute(&run));
}
