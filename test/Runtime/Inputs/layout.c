// Version 1 of the ABI. Programs in the field depend on every number here.

#include "scale.h"

#define AT(type, field, offset32, offset64)                                    \
  _Static_assert(offsetof(type, field) ==                                      \
                     (sizeof(void *) == 4 ? (offset32) : (offset64)),          \
                 #type "." #field)
#define SIZE(type, bytes32, bytes64)                                           \
  _Static_assert(                                                              \
      sizeof(type) == (sizeof(void *) == 4 ? (bytes32) : (bytes64)), #type)
#define IS(name, value) _Static_assert((name) == (value), #name)

IS(NN_ABI_VERSION, 1);
IS(NN_MAX_RANK, 16);

AT(nn_status, code, 0, 0);
AT(nn_status, message, 4, 8);
SIZE(nn_status, 8, 16);

AT(nn_tensor, data, 0, 0);
AT(nn_tensor, type, 4, 8);
AT(nn_tensor, rank, 8, 12);
AT(nn_tensor, shape, 16, 16);
SIZE(nn_tensor, 144, 144);

AT(nn_tensor_info, name, 0, 0);
AT(nn_tensor_info, type, 4, 8);
AT(nn_tensor_info, rank, 8, 12);
AT(nn_tensor_info, shape, 12, 16);
AT(nn_tensor_info, dim_names, 16, 24);
AT(nn_tensor_info, state, 20, 32);
SIZE(nn_tensor_info, 24, 40);

// These three may grow at the end.
AT(nn_model_info, abi_version, 0, 0);
AT(nn_model_info, input_count, 4, 4);
AT(nn_model_info, output_count, 8, 8);
AT(nn_model_info, name, 12, 16);
AT(nn_model_info, target, 16, 24);
AT(nn_model_info, inputs, 20, 32);
AT(nn_model_info, outputs, 24, 40);
AT(nn_options, size, 0, 0);
AT(nn_options, threads, 4, 4);
AT(nn_options, parallel_for, 8, 8);
AT(nn_options, parallel_for_user, 12, 16);
AT(nn_options, device, 16, 24);
AT(nn_options, profile, 20, 32);
AT(nn_call_options, size, 0, 0);
AT(nn_call_options, has_seed, 4, 4);
AT(nn_call_options, seed, 8, 8);
AT(nn_call_options, memory_limit, 16, 16);
AT(nn_call_options, workspace_wanted, 24, 24);
AT(nn_call_options, allocate, 32, 32);
AT(nn_call_options, release, 36, 40);
AT(nn_call_options, user, 40, 48);

AT(nn_kernel_profile, name, 0, 0);
AT(nn_kernel_profile, calls, 8, 8);
AT(nn_kernel_profile, nanoseconds, 16, 16);
AT(nn_kernel_profile, flops, 24, 24);
SIZE(nn_kernel_profile, 32, 32);

AT(nn_device_info, kind, 256, 256);
SIZE(nn_device_info, 272, 272);

IS(NN_OK, 0);
IS(NN_INVALID_ARGUMENT, 1);
IS(NN_INVALID_SHAPE, 2);
IS(NN_INVALID_DATA, 3);
IS(NN_WORKSPACE_TOO_SMALL, 4);
IS(NN_UNSUPPORTED_CPU, 5);
IS(NN_OUT_OF_MEMORY, 6);
IS(NN_NO_DEVICE, 7);
IS(NN_UNSUPPORTED_DEVICE, 8);
IS(NN_DEVICE_ERROR, 9);

IS(NN_FLOAT32, 1);
IS(NN_FLOAT64, 2);
IS(NN_FLOAT16, 3);
IS(NN_BFLOAT16, 4);
IS(NN_INT8, 5);
IS(NN_INT16, 6);
IS(NN_INT32, 7);
IS(NN_INT64, 8);
IS(NN_UINT8, 9);
IS(NN_UINT16, 10);
IS(NN_UINT32, 11);
IS(NN_UINT64, 12);
IS(NN_BOOL, 13);

// A redeclaration with another type is an error.
const nn_model_info *scale_describe(void);
nn_status scale_create(const nn_options *, nn_model **);
nn_status scale_query(const nn_model *, const nn_tensor *, nn_tensor *,
                      size_t *);
void scale_explain(const nn_model *, const nn_tensor *, char *, size_t);
nn_status scale_run(nn_model *, const nn_tensor *, const nn_tensor *, void *,
                    size_t);
nn_status scale_invoke(nn_model *, const nn_tensor *, nn_tensor *, void *,
                       size_t, nn_call_options *);
void scale_destroy(nn_model *);
void scale_reset_state(const nn_tensor *);
void scale_advance_state(nn_tensor *, nn_tensor *);
nn_status scale_profile(const nn_model *, const nn_kernel_profile **,
                        int32_t *);
nn_status scale_devices(nn_device_info *, int32_t *);
