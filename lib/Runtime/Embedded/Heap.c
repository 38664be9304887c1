//===- Heap.c - What a call learns only from its data ---------------------===//
//
// The heap is a range of offsets, in which each slot takes the first gap that
// fits. The back end decides what memory stands behind them.
//
//===----------------------------------------------------------------------===//

#include "Internal.h"

#ifdef __wasm__
static const uint64_t kDefaultLimit = (uint64_t)1 << 30;
#define malloc(bytes) NULL
#define free(memory) (void)0
#else
static const uint64_t kDefaultLimit = (uint64_t)1 << 32;
#endif

void *nnrt_allocate_memory(const Call *call, size_t bytes) {
  const nn_call_options *options = &call->options;
  return options->allocate ? options->allocate(options->user, bytes)
                           : malloc(bytes);
}

void nnrt_release_memory(const Call *call, void *memory) {
  if (memory && call->options.release)
    call->options.release(call->options.user, memory);
  else
    free(memory);
}

/// The link after the lowest gap of `bytes`, and the offset of that gap.
static Slot **findGap(Call *call, int64_t bytes, int64_t *offset) {
  Slot **link = &call->lowest;
  for (*offset = 0; *link && (*link)->offset - *offset < bytes;
       link = &(*link)->next)
    *offset = (*link)->offset + (*link)->bytes;
  return link;
}

void nnrt_clear_slot(Call *call, Slot *slot) {
  for (Slot **link = &call->lowest; *link; link = &(*link)->next)
    if (*link == slot) {
      *link = slot->next;
      break;
    }
  slot->bytes = 0;
}

nn_status nnrt_place_slot(Call *call, Slot *slot, int64_t bytes) {
  uint64_t limit = call->options.memory_limit;
  limit = !limit ? kDefaultLimit : limit < SIZE_MAX / 2 ? limit : SIZE_MAX / 2;
  int64_t exact = __builtin_align_up(bytes > 0 ? bytes : 1, kAlignment), offset;
  // Doubling keeps a tensor that grows from being moved at every step.
  bytes = exact > 2 * slot->bytes ? exact : 2 * slot->bytes;
  findGap(call, bytes, &offset);
  if ((uint64_t)(offset + bytes) > limit)
    findGap(call, bytes = exact, &offset);
  if ((uint64_t)(offset + bytes) > limit)
    return failure(NN_OUT_OF_MEMORY, "the extents that the data asks for need "
                                     "more than the call's memory limit");
  nnrt_clear_slot(call, slot);
  Slot **link = &call->lowest;
  while (*link && (*link)->offset < offset)
    link = &(*link)->next;
  slot->offset = offset;
  slot->bytes = bytes;
  slot->next = *link;
  *link = slot;
  if (offset + bytes > call->heapBytes)
    call->heapBytes = offset + bytes;
  return success();
}

static int64_t *findExtents(const Call *call, int64_t position) {
  int64_t *extents = call->outputExtents;
  for (int64_t i = 0; i < position; ++i)
    extents += nnrt_program.info.outputs[i].rank;
  return extents;
}

void nnrt_report_extent(Call **context, int64_t position, int64_t axis,
                        int64_t extent) {
  findExtents(*context, position)[axis] = extent;
}

void nnrt_report_contents(Call **context, int64_t position,
                          const char *contents) {
  (*context)->deliveries[position] = (Delivery){true, contents, NULL};
}

nn_status nnrt_allocate_output(Call *call, int32_t position, size_t *bytes) {
  nn_tensor output = call->outputs[position];
  memcpy(output.shape, findExtents(call, position),
         output.rank * sizeof *output.shape);
  *bytes = nn_tensor_bytes(&output);
  void *copy = nnrt_allocate_memory(call, *bytes ? *bytes : 1);
  call->deliveries[position].copy = copy;
  return copy ? success() : outOfMemory();
}

uint64_t nnrt_choose_seed(Call *call) {
  if (!call->options.has_seed) {
#ifdef __wasm__
    call->options.seed = call->model->seed++;
#else
    call->options.seed =
        __atomic_fetch_add(&call->model->seed, 1, __ATOMIC_RELAXED);
#endif
    call->options.has_seed = true;
  }
  return call->options.seed;
}
