//===- Run.c - The exported functions that compute outputs ----------------===//

#include "Internal.h"

static nn_status checkOutputs(const nn_tensor *outputs,
                              const int64_t *extents) {
  const nn_model_info *info = &nnrt_program.info;
  for (int32_t i = 0; i < info->output_count; ++i) {
    const nn_tensor *output = &outputs[i];
    bool matches = output->type == info->outputs[i].type &&
                   output->rank == info->outputs[i].rank;
    for (int32_t axis = 0; matches && axis < output->rank; ++axis)
      matches = output->shape[axis] == *extents++;
    if (!matches)
      return failure(NN_INVALID_SHAPE,
                     nnrt_program.expectations[info->input_count + i]);
  }
  return success();
}

static bool isInPlace(const nn_tensor *inputs, const nn_tensor *outputs,
                      int32_t input) {
  return nnrt_program.roles[input] == NN_ROLE_CACHE &&
         inputs[input].data ==
             outputs[nnrt_program.info.inputs[input].state].data;
}

/// Kernels assume that what they write overlaps nothing else.
static nn_status checkMemory(const nn_tensor *inputs, const nn_tensor *outputs,
                             const void *workspace, size_t workspaceBytes) {
  int32_t inputCount = nnrt_program.info.input_count;
  int32_t tensorCount = inputCount + nnrt_program.info.output_count;
  struct {
    uintptr_t begin, end;
  } ranges[tensorCount + 1];
  int32_t count = 0;
  for (int32_t i = 0; i <= tensorCount; ++i) {
    uintptr_t begin = (uintptr_t)workspace;
    size_t bytes = workspaceBytes;
    if (i < tensorCount) {
      const nn_tensor *tensor =
          i < inputCount ? &inputs[i] : &outputs[i - inputCount];
      begin = (uintptr_t)tensor->data;
      bytes = nn_tensor_bytes(tensor);
    }
    // Its output stands for a cache that stays where it is.
    if (!bytes || (i < inputCount && isInPlace(inputs, outputs, i)))
      continue;
    if (!begin)
      return invalidArgument("the data of an input or an output is null");
    for (int32_t j = 0; i >= inputCount && j < count; ++j)
      if (begin < ranges[j].end && ranges[j].begin < begin + bytes)
        return invalidArgument(
            "an output or the workspace overlaps another buffer");
    ranges[count].begin = begin;
    ranges[count++].end = begin + bytes;
  }
  return success();
}

static nn_status readCallOptions(const nn_call_options *given, Call *call) {
  nn_call_options *options = &call->options;
  TRY(nnrt_read_options(given, options, sizeof *options));
  if (!options->allocate != !options->release)
    return invalidArgument("options.allocate and options.release go together");
  return success();
}

/// Lets the heap use what the arena leaves of the workspace.
static nn_status divideWorkspace(Call *call, char *workspace, size_t bytes) {
  size_t needed = workspaceBytesFor(call->workspaceBytes);
  if (bytes < needed)
    return failure(NN_WORKSPACE_TOO_SMALL,
                   "the workspace is smaller than the query said it must be");
  bool hasHeap = nnrt_backend_workspace(nnrt_program.slotCount);
  TRY(checkMemory(call->inputs, call->outputs, workspace,
                  hasHeap ? bytes : needed));
  call->workspace = __builtin_align_up(workspace, kAlignment);
  call->spareBytes =
      (int64_t)bytes - (call->workspace - workspace) - call->workspaceBytes;
  return success();
}

/// Hands the real shapes and the new buffers to the caller.
static void finishOutputs(const Call *call, nn_tensor *outputs) {
  const int64_t *extent = call->outputExtents;
  for (int32_t i = 0; i < nnrt_program.info.output_count; ++i) {
    for (int32_t axis = 0; axis < outputs[i].rank; ++axis)
      outputs[i].shape[axis] = *extent++;
    if (call->deliveries[i].isDue)
      outputs[i].data = call->deliveries[i].copy;
  }
}

/// Without `results`, the outputs must turn out as the query gave them.
static nn_status run(nn_model *model, const nn_tensor *inputs,
                     const nn_tensor *outputs, nn_tensor *results,
                     void *workspace, size_t bytes, nn_call_options *options) {
  int64_t inputExtents[nnrt_program.inputExtents + 1];
  int64_t outputExtents[nnrt_program.outputExtents + 1];
  Slot slots[nnrt_program.slotCount + 1];
  Delivery deliveries[nnrt_program.info.output_count + 1];
  memset(slots, 0, sizeof slots);
  memset(deliveries, 0, sizeof deliveries);
  Call call = {model,
               inputs,
               outputs,
               inputExtents,
               outputExtents,
               .slots = slots,
               .deliveries = deliveries};
  TRY(nnrt_compute_shapes(model, inputs, outputs, inputExtents, outputExtents,
                          &call.workspaceBytes));
  TRY(checkOutputs(outputs, outputExtents));
  TRY(readCallOptions(options, &call));
  TRY(divideWorkspace(&call, workspace, workspace ? bytes : 0));

  nn_status status = nnrt_backend_run(&call);
  if (options && options->size > offsetof(nn_call_options, allocate))
    options->workspace_wanted =
        workspaceBytesFor(call.workspaceBytes + call.heapBytes);
  if (!status.code && !results && checkOutputs(outputs, outputExtents).code)
    status = failure(NN_INVALID_SHAPE, "an output's shape depends on data, so "
                                       "the call needs invoke in place of run");
  if (!status.code && results)
    finishOutputs(&call, results);
  for (int32_t i = 0; status.code && i < nnrt_program.info.output_count; ++i)
    nnrt_release_memory(&call, deliveries[i].copy);
  return status;
}

nn_status nnrt_export_run(nn_model *model, const nn_tensor *inputs,
                          const nn_tensor *outputs, void *workspace,
                          size_t workspaceBytes) {
  return run(model, inputs, outputs, NULL, workspace, workspaceBytes, NULL);
}

nn_status nnrt_export_invoke(nn_model *model, const nn_tensor *inputs,
                             nn_tensor *outputs, void *workspace,
                             size_t workspaceBytes, nn_call_options *options) {
  return run(model, inputs, outputs, outputs, workspace, workspaceBytes,
             options);
}
