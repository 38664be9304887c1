/* The types of the C interface that every compiled model has. A model's
 * generated header holds a copy, followed by the model's functions. */

#ifndef NN_C_ARTIFACT_H
#define NN_C_ARTIFACT_H

#include <stddef.h>
#include <stdint.h>

#define NN_ABI_VERSION 1
#define NN_MAX_RANK 16

/** The values of nn_status.code. */
enum {
  NN_OK = 0,
  /** A null pointer, a wrong element type, or a bad option. */
  NN_INVALID_ARGUMENT = 1,
  /** A tensor has the wrong rank or extents. */
  NN_INVALID_SHAPE = 2,
  /** An input holds a value that the model rejects, such as an index out of
   * range. The outputs are unspecified. */
  NN_INVALID_DATA = 3,
  NN_WORKSPACE_TOO_SMALL = 4,
  NN_UNSUPPORTED_CPU = 5,
  NN_OUT_OF_MEMORY = 6,
  /** No Vulkan loader, or no such device. */
  NN_NO_DEVICE = 7,
  /** The device lacks a feature, or the call exceeds one of its limits. */
  NN_UNSUPPORTED_DEVICE = 8,
  /** The device was lost or its driver failed. Recover or destroy the model. */
  NN_DEVICE_ERROR = 9
};

/** Element types. A boolean is one byte, 0 or 1. */
enum {
  NN_FLOAT32 = 1,
  NN_FLOAT64 = 2,
  NN_FLOAT16 = 3,
  NN_BFLOAT16 = 4,
  NN_INT8 = 5,
  NN_INT16 = 6,
  NN_INT32 = 7,
  NN_INT64 = 8,
  NN_UINT8 = 9,
  NN_UINT16 = 10,
  NN_UINT32 = 11,
  NN_UINT64 = 12,
  NN_BOOL = 13
};

/** The result of a call. */
typedef struct nn_status {
  int32_t code;
  /** Never null, and valid for as long as the library is loaded. */
  const char *message;
} nn_status;

/** A dense, row-major tensor in the caller's memory, of any alignment. */
typedef struct nn_tensor {
  void *data;
  int32_t type;
  int32_t rank;
  int64_t shape[NN_MAX_RANK];
} nn_tensor;

/** An input or output as the model declares it. */
typedef struct nn_tensor_info {
  const char *name;
  int32_t type;
  int32_t rank;
  /** -1 for an extent that is chosen at run time. */
  const int64_t *shape;
  /** A name for each extent, or "". */
  const char *const *dim_names;
  /** For the state of a streaming model, the position of its counterpart: of
   * the output that follows this input, or the reverse. Otherwise -1. */
  int32_t state;
} nn_tensor_info;

typedef struct nn_model_info {
  /** The NN_ABI_VERSION that the model was compiled with. */
  int32_t abi_version;
  int32_t input_count;
  int32_t output_count;
  /** The prefix of the model's symbols. */
  const char *name;
  const char *target;
  const nn_tensor_info *inputs;
  const nn_tensor_info *outputs;
} nn_model_info;

/** Calls task(closure, i) for each i in [0, count), in any order and on any
 * threads, and returns when all have finished. Tasks never wait for each other.
 * Giving the same i to the same thread each time keeps its weights in cache. */
typedef void (*nn_parallel_for)(void *user,
                                void (*task)(void *closure, int32_t index),
                                void *closure, int32_t count);

/** A thread for each core that the process may use. */
#define NN_THREADS_AUTO INT32_MAX

/** Zero is the default of every field, now and when fields are added. */
typedef struct nn_options {
  /** sizeof(nn_options). */
  uint32_t size;
  /** How many threads share one call, the caller's included, or
   * NN_THREADS_AUTO. */
  int32_t threads;
  /** The host's thread pool, in place of the model's own. */
  nn_parallel_for parallel_for;
  void *parallel_for_user;
  /** A Vulkan device's index in decimal, or part of its name. */
  const char *device;
  /** Non-zero times every kernel. */
  int32_t profile;
  int32_t reserved;
} nn_options;

/** One kernel's totals over all runs of a model. */
typedef struct nn_kernel_profile {
  const char *name;
  int64_t calls;
  int64_t nanoseconds;
  int64_t flops;
} nn_kernel_profile;

typedef struct nn_device_info {
  char name[256];
  /** "discrete", "integrated", "virtual", "cpu" or "other". */
  char kind[16];
} nn_device_info;

/** A model that is ready to run. */
typedef struct nn_model nn_model;

/** The bytes of one element, or 0 if `type` is no element type. */
static inline size_t nn_type_bytes(int32_t type) {
  static const uint8_t bytes[] = {0, 4, 8, 2, 2, 1, 2, 4, 8, 1, 2, 4, 8, 1};
  return (uint32_t)type < sizeof bytes ? bytes[type] : 0;
}

/** The bytes that `tensor->data` must hold: none if an extent is -1. */
static inline size_t nn_tensor_bytes(const nn_tensor *tensor) {
  size_t bytes = nn_type_bytes(tensor->type);
  for (int32_t axis = 0; axis < tensor->rank; ++axis)
    bytes *= tensor->shape[axis] < 0 ? 0 : (size_t)tensor->shape[axis];
  return bytes;
}

#endif /* NN_C_ARTIFACT_H */

/* The header of an older model may have come first, and lacks what follows. */
#ifndef NN_C_ARTIFACT_CALL_OPTIONS
#define NN_C_ARTIFACT_CALL_OPTIONS

/** Zero is the default of every field, now and when fields are added. */
typedef struct nn_call_options {
  /** sizeof(nn_call_options). */
  uint32_t size;
  /** Without a seed, a model's calls take 0, 1, 2 and so on. */
  int32_t has_seed;
  /** Decides all the random numbers of the call. */
  uint64_t seed;
  /** The most bytes that tensors without a bound may take at once. The default
   * is 4 GiB, or 1 GiB on wasm32. */
  uint64_t memory_limit;
  /** Set by the call: a workspace of this size would have held them all. */
  uint64_t workspace_wanted;
  /** Memory for those that the workspace has no room for, and for outputs
   * without a bound. Give both or neither; the defaults are malloc and free. */
  void *(*allocate)(void *user, size_t bytes);
  void (*release)(void *user, void *memory);
  void *user;
} nn_call_options;

#endif /* NN_C_ARTIFACT_CALL_OPTIONS */

#ifndef NN_C_ARTIFACT_ROLES
#define NN_C_ARTIFACT_ROLES

/** What a stream with a context does with an input. */
enum {
  NN_ROLE_NONE = 0,
  /** A state whose output may have the same `data`, which saves copying it. */
  NN_ROLE_CACHE = 1,
  /** The state that counts the tokens in the caches: one int64_t. */
  NN_ROLE_LENGTH = 2,
  /** An input that must stay the same while that count is above 0. */
  NN_ROLE_ONCE = 3
};

#endif /* NN_C_ARTIFACT_ROLES */
