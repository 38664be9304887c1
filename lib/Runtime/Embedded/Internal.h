// What the parts of the embedded runtime share with each other and with
// generated code. None of it is visible outside an artifact.

#ifndef NN_RUNTIME_EMBEDDED_INTERNAL_H
#define NN_RUNTIME_EMBEDDED_INTERNAL_H

#include "Libc.h"
#include "nn-c/Artifact.h"

#include <stdbool.h>

//===----------------------------------------------------------------------===//
// Defined by the compiler for each model
//===----------------------------------------------------------------------===//

/// A bit that must be set in one of the words that CpuCheck.c reads.
typedef struct CpuFeature {
  int32_t word, bit;
  const char *name, *message;
} CpuFeature;

/// The model's code for one kind of processor.
typedef struct Variant {
  /// The pipeline's nn_model_shapes and nn_model_run. Both return 0, or one
  /// more than the index of a message. After a failure of the heap, the result
  /// is -1.
  int32_t (*shapes)(const int64_t *inputExtents, int64_t *outputExtents,
                    int64_t *workspaceBytes);
  int32_t (*run)(void *context, const int64_t *inputExtents,
                 const void *const *inputs, void *const *outputs,
                 void *workspace);
  /// As for --cpu.
  const char *name;
  /// What the model's checks say when they fail.
  const char *const *messages;
  const char *const *kernelNames;
  const CpuFeature *features;
  /// One Recipe after another, and the memory that they fill.
  const int64_t *recipes;
  int64_t recipeWords, packedBytes;
  int32_t kernelCount, featureCount;
} Variant;

/// What a cooperative matrix multiplies, in subgroups of this size.
typedef struct MatrixShape {
  int32_t rows, columns, depth, isInteger, subgroup;
} MatrixShape;

/// A SPIR-V module whose entry point is "main".
typedef struct Shader {
  const uint32_t *code;
  /// Its kernel and its variant.
  const char *label;
  int32_t codeBytes, bindingCount, pushWords, sharedBytes, invocations;
  /// Another form of it, which needs less of the device, or -1.
  int32_t fallback;
  /// Whether the model cannot do without it and its fallbacks.
  int32_t isRequired;
  /// Whether it finds its tensors through a table.
  int32_t isPooled;
  MatrixShape matrix;
} Shader;

typedef struct Program {
  nn_model_info info;
  /// The sums of the ranks of all inputs and of all outputs.
  int32_t inputExtents, outputExtents;
  /// For each input, and then each output, a sentence saying what it must be.
  const char *const *expectations;
  /// The fastest first.
  const Variant *variants;
  const Shader *shaders;
  /// For each input, an NN_ROLE.
  const int32_t *roles;
  const char *weights;
  int64_t weightBytes;
  /// For the parts of sums that several workgroups share.
  int64_t scratchBytes;
  int32_t variantCount, shaderCount, slotCount;
} Program;

extern const Program nnrt_program;

//===----------------------------------------------------------------------===//
// The runtime's own state
//===----------------------------------------------------------------------===//

typedef struct Pool Pool;
typedef struct Device Device;

struct nn_model {
  nn_options options;
  const Variant *variant;
  /// What its recipes gave, if it has any.
  const char *packedWeights;
  /// Null on one thread, and with the host's parallel-for.
  Pool *pool;
  /// Its workers and the caller: no more than there are cores.
  int32_t poolThreads;
  /// Null on the CPU.
  Device *device;
  /// One entry per kernel; null unless profiling.
  nn_kernel_profile *profile;
  /// For the next call that has no seed of its own.
  uint64_t seed;
};

/// A tensor whose size has no bound. It is empty while `bytes` is 0.
typedef struct Slot {
  int64_t offset, bytes;
  /// The slot at the next higher offset.
  struct Slot *next;
  /// On the CPU: its memory, and the allocator's block if that is where it is.
  char *memory;
  void *block;
} Slot;

/// Where an output without a bound lies when the program ends, and its copy.
typedef struct Delivery {
  bool isDue;
  const char *contents;
  void *copy;
} Delivery;

/// A run whose arguments have been checked. Generated code passes the back
/// end's context to the runtime, and that starts with a pointer to this.
typedef struct Call {
  nn_model *model;
  const nn_tensor *inputs, *outputs;
  const int64_t *inputExtents;
  int64_t *outputExtents;
  /// Aligned to kAlignment. The arena takes its first `workspaceBytes`, and the
  /// heap may use the `spareBytes` after those.
  char *workspace;
  int64_t workspaceBytes, spareBytes;
  nn_call_options options;
  /// The heap: all slots, the lowest in use, and the highest end so far.
  Slot *slots, *lowest;
  int64_t heapBytes;
  /// One for each output.
  Delivery *deliveries;
  /// Why the heap failed, if it did.
  nn_status status;
} Call;

#ifdef NN_VULKAN
enum { kAlignment = 256 };
#else
enum { kAlignment = 64 };
#endif

static inline nn_status success(void) { return (nn_status){NN_OK, "success"}; }

static inline nn_status failure(int32_t code, const char *message) {
  return (nn_status){code, message};
}

static inline nn_status outOfMemory(void) {
  return failure(NN_OUT_OF_MEMORY, "out of memory");
}

/// Fills `data` with the addresses of the inputs and then of the outputs, and
/// returns where the latter start.
static inline void **listData(const Call *call, void **data) {
  const nn_model_info *info = &nnrt_program.info;
  void **outputs = data + info->input_count;
  for (int32_t i = 0; i < info->input_count; ++i)
    data[i] = call->inputs[i].data;
  for (int32_t i = 0; i < info->output_count; ++i)
    outputs[i] = call->outputs[i].data;
  return outputs;
}

/// The status for what a generated function returned.
static inline nn_status checkResult(const nn_model *model, int32_t code,
                                    int32_t result) {
  return result ? failure(code, model->variant->messages[result - 1])
                : success();
}

/// Returns from the enclosing function if `expression` gives a failed status.
#define TRY(expression)                                                        \
  do {                                                                         \
    nn_status tried = (expression);                                            \
    if (tried.code)                                                            \
      return tried;                                                            \
  } while (0)

static inline nn_status invalidArgument(const char *message) {
  return failure(NN_INVALID_ARGUMENT, message);
}

/// Checks the inputs' shapes, and derives all extents and the arena's size.
nn_status nnrt_compute_shapes(const nn_model *model, const nn_tensor *inputs,
                              const nn_tensor *outputs, int64_t *inputExtents,
                              int64_t *outputExtents, int64_t *arenaBytes);

/// Copies the first `known` bytes of a struct that starts with its size. Fails
/// if any later byte is set.
nn_status nnrt_read_options(const void *given, void *options, size_t known);

/// Gives a slot that is too small a new offset and size, clear of its old ones.
nn_status nnrt_place_slot(Call *call, Slot *slot, int64_t bytes);
void nnrt_clear_slot(Call *call, Slot *slot);

/// The call's allocator. On wasm32 the default has no memory.
void *nnrt_allocate_memory(const Call *call, size_t bytes);
void nnrt_release_memory(const Call *call, void *memory);

/// The call's seed, or else the model's next.
uint64_t nnrt_choose_seed(Call *call);

/// Gives an output without a bound its `copy`, and the size of that.
nn_status nnrt_allocate_output(Call *call, int32_t position, size_t *bytes);

/// Finds the first variant that this CPU can run, or else names a feature that
/// the last one misses.
nn_status nnrt_choose_variant(const Variant **chosen);

/// Adds one execution of a kernel to the model's profile.
void nnrt_record_kernel(nn_model *model, int64_t site, int64_t nanoseconds,
                        int64_t flops);

//===----------------------------------------------------------------------===//
// The back end: Cpu.c, WebGpu.c, or Vulkan/
//===----------------------------------------------------------------------===//

/// nnrt_backend_destroy also cleans up after a failure.
nn_status nnrt_backend_create(nn_model *model);
void nnrt_backend_destroy(nn_model *model);
/// How much of the model's arena lies in the caller's workspace.
int64_t nnrt_backend_workspace(int64_t arenaBytes);
nn_status nnrt_backend_run(Call *call);
nn_status nnrt_backend_devices(nn_device_info *devices, int32_t *count);
nn_status nnrt_backend_recover(nn_model *model);
nn_status nnrt_backend_allocate(nn_model *model, size_t bytes, void **data);
void nnrt_backend_release(void *data);
/// Either side may be the device's memory. A null `from` is zeros.
nn_status nnrt_backend_copy(void *to, const void *from, size_t bytes);

/// Includes the slack that aligning the caller's pointer may use up.
static inline size_t workspaceBytesFor(int64_t arenaBytes) {
  int64_t bytes = nnrt_backend_workspace(arenaBytes);
  return bytes ? bytes + kAlignment - 1 : 0;
}

#endif // NN_RUNTIME_EMBEDDED_INTERNAL_H
