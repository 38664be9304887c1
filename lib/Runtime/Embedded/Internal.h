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
  const char *message;
} CpuFeature;

/// A SPIR-V module whose entry point is "main".
typedef struct Shader {
  const uint32_t *code;
  int32_t codeBytes, bindingCount, pushWords, sharedBytes;
} Shader;

typedef struct Program {
  nn_model_info info;
  /// The sums of the ranks of all inputs and of all outputs.
  int32_t inputExtents, outputExtents;
  /// For each input, and then each output, a sentence saying what it must be.
  const char *const *expectations;
  /// What the model's checks say when they fail.
  const char *const *messages;
  const char *const *kernelNames;
  const CpuFeature *features;
  const Shader *shaders;
  const char *weights;
  int64_t weightBytes;
  int32_t kernelCount, featureCount, shaderCount;
} Program;

extern const Program nnrt_program;

/// The pipeline's nn_model_shapes and nn_model_run, renamed out of the way of
/// a model called "nn_model". Both return 0, or one more than the index of a
/// message.
int32_t nnrt_model_shapes(const int64_t *inputExtents, int64_t *outputExtents,
                          int64_t *workspaceBytes);
int32_t nnrt_model_run(void *context, const int64_t *inputExtents,
                       const void *const *inputs, void *const *outputs,
                       void *workspace);

//===----------------------------------------------------------------------===//
// The runtime's own state
//===----------------------------------------------------------------------===//

typedef struct Pool Pool;
typedef struct Device Device;

struct nn_model {
  nn_options options;
  /// Null on one thread, and with the host's parallel-for.
  Pool *pool;
  /// Null on the CPU.
  Device *device;
  /// One entry per kernel; null unless profiling.
  nn_kernel_profile *profile;
};

/// A run whose arguments have been checked.
typedef struct Call {
  nn_model *model;
  const nn_tensor *inputs, *outputs;
  const int64_t *inputExtents;
  /// Aligned to kAlignment.
  void *workspace;
  int64_t workspaceBytes;
} Call;

enum { kAlignment = 64 };

static inline nn_status success(void) { return (nn_status){NN_OK, "success"}; }

static inline nn_status failure(int32_t code, const char *message) {
  return (nn_status){code, message};
}

static inline nn_status outOfMemory(void) {
  return failure(NN_OUT_OF_MEMORY, "out of memory");
}

/// The status for what a generated function returned.
static inline nn_status checkResult(int32_t code, int32_t result) {
  return result ? failure(code, nnrt_program.messages[result - 1]) : success();
}

/// Names the first feature that the model needs and this CPU lacks.
nn_status nnrt_check_cpu(void);

/// Adds one execution of a kernel to the model's profile.
void nnrt_record_kernel(nn_model *model, int64_t site, int64_t nanoseconds,
                        int64_t flops);

//===----------------------------------------------------------------------===//
// The back end: Cpu.c, or Vulkan/
//===----------------------------------------------------------------------===//

/// nnrt_backend_destroy also cleans up after a failure.
nn_status nnrt_backend_create(nn_model *model);
void nnrt_backend_destroy(nn_model *model);
/// How much of the model's arena lies in the caller's workspace.
int64_t nnrt_backend_workspace(int64_t arenaBytes);
nn_status nnrt_backend_run(const Call *call);
nn_status nnrt_backend_devices(nn_device_info *devices, int32_t *count);

#endif // NN_RUNTIME_EMBEDDED_INTERNAL_H
