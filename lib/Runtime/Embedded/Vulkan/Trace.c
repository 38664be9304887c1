// What the host program calls. Nothing runs here unless the program reads data:
// each call adds to the plan. After a failure, calls do nothing.

#include "Plan.h"

static bool isAdding(const Trace *trace) {
  return !trace->status.code && trace->failingCheck < 0;
}

static void requireMemory(Trace *trace, bool allocated) {
  if (!allocated)
    trace->status = outOfMemory();
}

Binding nnrt_locate(const Device *device, const char *address, int64_t bytes) {
  if ((uintptr_t)address >= kArenaAddress)
    return (Binding){&device->arena, (uintptr_t)address - kArenaAddress, bytes,
                     false};
  if (isResident(address))
    return nnrt_find_resident(device, address, bytes);
  int64_t offset = address - nnrt_program.weights,
          stride = device->weightStride;
  return (Binding){&device->weights[offset / stride], offset % stride, bytes,
                   false};
}

/// Whether the device can run an optional shader.
int32_t nnrt_fits(const Trace *trace, int64_t shader) {
  return trace->model->device->pipelines[shader].form >= 0;
}

char *nnrt_scratch(const Trace *trace) { return (char *)kArenaAddress; }

/// Starts a dispatch, which the calls below complete. It has some workgroups.
void nnrt_dispatch(Trace *trace, int64_t shader, int64_t groupsX,
                   int64_t groupsY) {
  if (!isAdding(trace))
    return;
  const uint32_t *most =
      trace->model->device->has.limits.maxComputeWorkGroupCount;
  Step *step = nnrt_add_step(trace->plan, shader);
  requireMemory(trace, step);
  if (groupsX > most[0] || groupsY > most[1])
    trace->status = unsupported(
        "a kernel exceeds the Vulkan device's maxComputeWorkGroupCount");
  if (step) {
    step->groups[0] = groupsX;
    step->groups[1] = groupsY;
  }
}

void nnrt_push(Trace *trace, int64_t position, int32_t word) {
  if (isAdding(trace))
    trace->plan->steps[trace->plan->stepCount - 1].constants[position] = word;
}

void nnrt_bind(Trace *trace, const char *address, int64_t bytes,
               int64_t written) {
  if (!isAdding(trace))
    return;
  // A binding is never empty, and holds whole vectors.
  enum { kVectorBytes = 32 };
  const Device *device = trace->model->device;
  Binding binding = nnrt_locate(device, address, 0);
  binding.bytes = __builtin_align_up(bytes > 0 ? bytes : 1, kVectorBytes);
  binding.written = written && bytes > 0;
  // Kernels index with 32 bits.
  if (binding.bytes > device->has.limits.maxStorageBufferRange ||
      binding.bytes > INT32_MAX ||
      binding.bytes > binding.buffer->bytes - binding.offset)
    trace->status = unsupported(
        "a tensor exceeds 2 GB, or is dynamic and exceeds the Vulkan device's "
        "maxStorageBufferRange; pinning the input shapes lets it be split");
  else if (binding.offset % device->has.limits.minStorageBufferOffsetAlignment)
    trace->status = unsupported("a tensor is not aligned to the Vulkan "
                                "device's minStorageBufferOffsetAlignment");
  else
    requireMemory(trace, nnrt_add_binding(trace->plan, binding));
}

/// Binds the word that a kernel sets if the device cuts its loops short.
void nnrt_bind_loop_flag(Trace *trace) {
  if (!isAdding(trace))
    return;
  Plan *plan = trace->plan;
  Binding flag = {&plan->flags, nnrt_add_flag(plan, kLoopWasCut), kAlignment,
                  true};
  requireMemory(trace, flag.offset >= 0 && nnrt_add_binding(plan, flag));
}

static int64_t copyToFlag(Trace *trace, const char *address, int64_t bytes,
                          Flag kind) {
  Plan *plan = trace->plan;
  int64_t offset = nnrt_add_flag(plan, kind);
  requireMemory(
      trace,
      offset >= 0 &&
          nnrt_add_copy(plan, nnrt_locate(trace->model->device, address, bytes),
                        &plan->flags, offset));
  return offset;
}

/// Requires the boolean at `address` to be `expected`. That is taken on trust,
/// and looked at after the run. Returns whether the check passes.
int32_t nnrt_check(Trace *trace, const char *address, int64_t expected) {
  if (trace->failingCheck >= 0)
    return trace->failingCheck-- != 0;
  if (isAdding(trace))
    copyToFlag(trace, address, 1, expected ? kMustBeTrue : kMustBeFalse);
  return true;
}

/// Runs the steps so far and returns the bits of an element, for a branch, a
/// loop or an extent that depends on data.
int64_t nnrt_read(Trace *trace, const char *address, int64_t bytes) {
  trace->isOneOff = true;
  int64_t bits = 0;
  if (!isAdding(trace))
    return bits;
  int64_t offset = copyToFlag(trace, address, bytes, kValue);
  if (!trace->status.code)
    trace->status = nnrt_execute_plan(trace->model, trace->plan);
  if (!trace->status.code)
    memcpy(&bits, trace->plan->flags.mapped + offset, bytes);
  nnrt_clear_plan(trace->model->device, trace->plan);
  return bits;
}

/// Lets the host program leave a loop whose condition cannot be read.
int32_t nnrt_is_healthy(const Trace *trace) { return !trace->status.code; }

uint64_t nnrt_seed(Trace *trace) {
  trace->isOneOff = true;
  return nnrt_choose_seed(trace->call);
}

/// The steps that wait name the arena and not its memory, so they stay valid.
static nn_status growArena(Device *device, int64_t bytes) {
  if (bytes + kAlignment <= device->arena.bytes)
    return success();
  Buffer larger, old = device->arena;
  TRY(nnrt_create_buffer(device, bytes + bytes / 4, kShared, &larger));
  nnrt_destroy_plans(device, &device->plans->next);
  nn_status status =
      nnrt_copy_now(device, (Binding){&old, 0, old.bytes, false}, &larger, 0);
  device->arena = larger;
  nnrt_destroy_buffer(device, &old);
  return status;
}

char *nnrt_reserve(Trace *trace, int64_t number, int64_t bytes) {
  Device *device = trace->model->device;
  Slot *slot = &trace->call->slots[number], old = *slot;
  int64_t start = trace->heapOffset;
  trace->isOneOff = true;
  if (isAdding(trace) && (!old.bytes || bytes > old.bytes)) {
    trace->status = nnrt_place_slot(trace->call, slot, bytes);
    if (!trace->status.code)
      trace->status = growArena(device, start + trace->call->heapBytes);
    Binding contents = {&device->arena, start + old.offset, old.bytes, false};
    if (!trace->status.code)
      requireMemory(trace, nnrt_add_copy(trace->plan, contents, &device->arena,
                                         start + slot->offset));
  }
  return trace->status.code ? NULL
                            : (char *)(kArenaAddress + start + slot->offset);
}

void nnrt_release(Trace *trace, int64_t number) {
  nnrt_clear_slot(trace->call, &trace->call->slots[number]);
}

void *nnrt_profile(const Trace *trace) { return trace->model->profile; }

void nnrt_profile_begin(Trace *trace) {
  trace->firstStepOfKernel = trace->plan->stepCount;
}

void nnrt_profile_end(Trace *trace, int64_t site, int64_t flops) {
  if (!isAdding(trace) || trace->firstStepOfKernel == trace->plan->stepCount)
    return;
  Step *step = &trace->plan->steps[trace->firstStepOfKernel];
  step->site = site;
  step->flops = flops;
  step->siteEnd = trace->plan->stepCount;
}
