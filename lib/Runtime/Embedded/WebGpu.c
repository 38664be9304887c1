// The WebGPU back end. The ES module makes up the addresses of all tensors, and
// records the host program's other calls itself.

#include "Internal.h"

/// Moves a slot's contents.
void nnrt_move(const char *from, const char *to, int64_t bytes);
/// Says that what is recorded depends on data, or on the seed.
void nnrt_note_one_off(void);

nn_status nnrt_backend_create(nn_model *model) { return success(); }
void nnrt_backend_destroy(nn_model *model) {}
nn_status nnrt_backend_recover(nn_model *model) { return success(); }
int64_t nnrt_backend_workspace(int64_t arenaBytes) { return arenaBytes; }

nn_status nnrt_backend_devices(nn_device_info *devices, int32_t *count) {
  *count = 0;
  return success();
}

static nn_status isForModule(void) {
  return invalidArgument("only the ES module reaches the device's memory");
}

nn_status nnrt_backend_allocate(nn_model *model, size_t bytes, void **data) {
  return isForModule();
}
void nnrt_backend_release(void *data) {}
nn_status nnrt_backend_copy(void *to, const void *from, size_t bytes) {
  return isForModule();
}

void *nnrt_profile(Call **context) { return NULL; }
void nnrt_profile_begin(Call **context) {}
void nnrt_profile_end(Call **context, int64_t site, int64_t flops) {}

uint64_t nnrt_seed(Call **context) {
  nnrt_note_one_off();
  return nnrt_choose_seed(*context);
}

char *nnrt_reserve(Call **context, int64_t number, int64_t bytes) {
  Call *call = *context;
  Slot *slot = &call->slots[number], old = *slot;
  char *heap = call->workspace + call->workspaceBytes;
  nnrt_note_one_off();
  if (!old.bytes || bytes > old.bytes) {
    call->status = nnrt_place_slot(call, slot, bytes);
    if (!call->status.code && call->heapBytes > call->spareBytes)
      call->status = outOfMemory();
    if (call->status.code)
      return NULL;
    nnrt_move(heap + old.offset, heap + slot->offset, old.bytes);
  }
  return heap + slot->offset;
}

void nnrt_release(Call **context, int64_t number) {
  nnrt_clear_slot(*context, &(*context)->slots[number]);
}

nn_status nnrt_backend_run(Call *call) {
  const nn_model_info *info = &nnrt_program.info;
  void *data[info->input_count + info->output_count + 1];
  void **outputs = listData(call, data);
  int32_t result = call->model->variant->run(&call, call->inputExtents,
                                             (const void *const *)data, outputs,
                                             call->workspace);
  for (int32_t i = 0; i < info->output_count; ++i)
    call->deliveries[i].copy = (void *)call->deliveries[i].contents;
  return result < 0 ? call->status
                    : checkResult(call->model, NN_INVALID_DATA, result);
}
