// The exported functions, which check every argument before generated code sees
// it. The compiler replaces "nnrt_export" in their names by the model's prefix.

#include "Internal.h"

enum { kMaxThreads = 1024 };

// Far above any real tensor, and low enough that sums of sizes cannot overflow.
#ifdef __wasm__
static const int64_t kMaxTensorBytes = INT32_MAX;
#else
static const int64_t kMaxTensorBytes = (int64_t)1 << 44;
#endif

#ifdef __wasm__
// With no device or profile, and at most one pool, one instance serves
// everybody.
static nn_model *allocateModel(void) {
  static nn_model model;
  return &model;
}
static void freeModel(nn_model *model) {}
#else
static nn_model *allocateModel(void) { return calloc(1, sizeof(nn_model)); }
static void freeModel(nn_model *model) {
  free(model->profile);
  free(model);
}
#endif

nn_status nnrt_read_options(const void *given, void *options, size_t known) {
  if (!given)
    return success();
  uint32_t size = *(const uint32_t *)given;
  if (size < 2 * sizeof size)
    return invalidArgument("options.size must be the sizeof its struct");
  memcpy(options, given, size < known ? size : known);
  for (size_t i = known; i < size; ++i)
    if (((const char *)given)[i])
      return invalidArgument("an option is set that this model predates");
  return success();
}

static nn_status readOptions(const nn_options *given, nn_options *options) {
  TRY(nnrt_read_options(given, options, offsetof(nn_options, reserved)));
  if (options->threads < 0 ||
      (options->threads > kMaxThreads && options->threads != NN_THREADS_AUTO))
    return invalidArgument(
        "options.threads must be from 0 to 1024, or NN_THREADS_AUTO");
  if (options->threads == 0)
    options->threads = 1;
#ifdef __wasm__
  if (options->profile)
    return invalidArgument("a wasm32 model has no profiler");
#endif
  return success();
}

static nn_status createProfile(nn_model *model) {
#ifndef __wasm__
  if (!model->options.profile)
    return success();
  const Variant *variant = model->variant;
  model->profile = calloc(variant->kernelCount + 1, sizeof *model->profile);
  if (!model->profile)
    return outOfMemory();
  for (int32_t i = 0; i < variant->kernelCount; ++i)
    model->profile[i].name = variant->kernelNames[i];
#endif
  return success();
}

const nn_model_info *nnrt_export_describe(void) { return &nnrt_program.info; }

#ifdef __wasm__
/// For weights that come in a file of their own.
__attribute__((export_name("nnrt_weights"))) const char *
nnrt_export_weights(void) {
  return nnrt_program.weights;
}
#endif

void nnrt_export_destroy(nn_model *model) {
  if (!model)
    return;
  nnrt_backend_destroy(model);
  freeModel(model);
}

nn_status nnrt_export_create(const nn_options *given, nn_model **result) {
  if (!result)
    return invalidArgument("the place for the model is null");
  *result = NULL;
  nn_options options = {0};
  const Variant *variant;
  TRY(readOptions(given, &options));
  TRY(nnrt_choose_variant(&variant));

  nn_model *model = allocateModel();
  if (!model)
    return outOfMemory();
  model->options = options;
  model->variant = variant;
  nn_status status = createProfile(model);
  if (!status.code)
    status = nnrt_backend_create(model);
  if (status.code)
    nnrt_export_destroy(model);
  else
    *result = model;
  return status;
}

/// Empty tensors are bounded too, because strides multiply the other extents.
static bool isWithinLimits(int32_t type, const int64_t *shape, int32_t rank) {
  uint64_t bytes = nn_type_bytes(type);
  for (int32_t axis = 0; axis < rank; ++axis) {
    uint64_t extent = shape[axis] && shape[axis] != -1 ? shape[axis] : 1;
    if (__builtin_mul_overflow(bytes, extent, &bytes) ||
        bytes > (uint64_t)kMaxTensorBytes)
      return false;
  }
  return true;
}

static nn_status checkInput(const nn_tensor *input, int32_t index) {
  const nn_tensor_info *info = &nnrt_program.info.inputs[index];
  const char *expectation = nnrt_program.expectations[index];
  if (input->type != info->type)
    return invalidArgument(expectation);
  if (input->rank != info->rank)
    return failure(NN_INVALID_SHAPE, expectation);
  for (int32_t axis = 0; axis < info->rank; ++axis)
    if (input->shape[axis] < 0 ||
        (info->shape[axis] >= 0 && input->shape[axis] != info->shape[axis]))
      return failure(NN_INVALID_SHAPE, expectation);
  if (!isWithinLimits(info->type, input->shape, info->rank))
    return failure(NN_INVALID_SHAPE, "an input is too large");
  return success();
}

/// Also lists their extents.
static nn_status checkInputs(const nn_tensor *inputs, int64_t *extents) {
  for (int32_t i = 0; i < nnrt_program.info.input_count; ++i) {
    nn_status status = checkInput(&inputs[i], i);
    if (status.code)
      return status;
    for (int32_t axis = 0; axis < inputs[i].rank; ++axis)
      *extents++ = inputs[i].shape[axis];
  }
  return success();
}

nn_status nnrt_compute_shapes(const nn_model *model, const nn_tensor *inputs,
                              const nn_tensor *outputs, int64_t *inputExtents,
                              int64_t *outputExtents, int64_t *arenaBytes) {
  const nn_model_info *info = &nnrt_program.info;
  if (!model || (!inputs && info->input_count) ||
      (!outputs && info->output_count))
    return invalidArgument("the model, its inputs or its outputs are null");
  nn_status status = checkInputs(inputs, inputExtents);
  if (status.code)
    return status;

  int32_t result =
      model->variant->shapes(inputExtents, outputExtents, arenaBytes);
  if (result)
    return checkResult(model, NN_INVALID_SHAPE, result);
  bool fits = *arenaBytes >= 0 && *arenaBytes <= kMaxTensorBytes;
  for (int32_t i = 0; i < info->output_count; ++i) {
    const nn_tensor_info *output = &info->outputs[i];
    fits &= isWithinLimits(output->type, outputExtents, output->rank);
    outputExtents += output->rank;
  }
  return fits ? success()
              : failure(NN_INVALID_SHAPE,
                        "for inputs of these shapes, an "
                        "output or the workspace is too large");
}

nn_status nnrt_export_query(const nn_model *model, const nn_tensor *inputs,
                            nn_tensor *outputs, size_t *workspaceBytes) {
  if (!workspaceBytes)
    return invalidArgument("the place for the workspace's size is null");
  int64_t inputExtents[nnrt_program.inputExtents + 1];
  int64_t outputExtents[nnrt_program.outputExtents + 1];
  int64_t arenaBytes = 0;
  nn_status status = nnrt_compute_shapes(model, inputs, outputs, inputExtents,
                                         outputExtents, &arenaBytes);
  if (status.code)
    return status;
  const int64_t *extent = outputExtents;
  for (int32_t i = 0; i < nnrt_program.info.output_count; ++i) {
    outputs[i].type = nnrt_program.info.outputs[i].type;
    outputs[i].rank = nnrt_program.info.outputs[i].rank;
    for (int32_t axis = 0; axis < outputs[i].rank; ++axis)
      outputs[i].shape[axis] = *extent++;
  }
  *workspaceBytes = workspaceBytesFor(arenaBytes);
  return success();
}

/// Appends as much of `more` as leaves room for the terminator at `last`.
static char *append(char *text, const char *last, const char *more) {
  while (*more && text < last)
    *text++ = *more++;
  *text = 0;
  return text;
}

static char *appendNumber(char *text, const char *last, int32_t number) {
  if (number <= -10 || number >= 10)
    text = appendNumber(text, last, number / 10);
  else if (number < 0)
    text = append(text, last, "-");
  char digit[] = {(char)('0' + __builtin_abs(number % 10)), 0};
  return append(text, last, digit);
}

void nnrt_export_explain(const nn_model *model, const nn_tensor *inputs,
                         char *text, size_t size) {
  if (!text || !size)
    return;
  int64_t inputExtents[nnrt_program.inputExtents + 1];
  int64_t outputExtents[nnrt_program.outputExtents + 1];
  union {
    int32_t compared[2];
    int64_t arenaBytes;
  } result = {{INT32_MIN, INT32_MIN}};
  nn_status status = invalidArgument("the model or its inputs are null");
  if (model && (inputs || !nnrt_program.info.input_count))
    status = checkInputs(inputs, inputExtents);
  if (!status.code)
    status = checkResult(model, NN_INVALID_SHAPE,
                         model->variant->shapes(inputExtents, outputExtents,
                                                &result.arenaBytes));
  const char *last = text + size - 1;
  text = append(text, last, status.code ? status.message : "");
  if (!status.code || result.compared[0] == INT32_MIN ||
      result.compared[1] == INT32_MIN)
    return;
  text =
      appendNumber(append(text, last, " (compared "), last, result.compared[0]);
  text = appendNumber(append(text, last, " with "), last, result.compared[1]);
  append(text, last, ")");
}

void nnrt_export_reset_state(const nn_tensor *inputs) {
  for (int32_t i = 0; i < nnrt_program.info.input_count; ++i)
    if (nnrt_program.info.inputs[i].state >= 0)
      nnrt_backend_copy(inputs[i].data, NULL, nn_tensor_bytes(&inputs[i]));
}

void nnrt_export_advance_state(nn_tensor *inputs, nn_tensor *outputs) {
  for (int32_t i = 0; i < nnrt_program.info.input_count; ++i) {
    int32_t output = nnrt_program.info.inputs[i].state;
    if (output < 0)
      continue;
    void *previous = inputs[i].data;
    inputs[i].data = outputs[output].data;
    outputs[output].data = previous;
  }
}

int32_t nnrt_export_role(int32_t input) {
  return input >= 0 && input < nnrt_program.info.input_count
             ? nnrt_program.roles[input]
             : NN_ROLE_NONE;
}

nn_status nnrt_export_rewind_state(const nn_tensor *inputs, int64_t length) {
  void *count = NULL;
  for (int32_t i = 0; inputs && i < nnrt_program.info.input_count; ++i) {
    if (nnrt_program.roles[i] == NN_ROLE_LENGTH)
      count = inputs[i].data;
    else if (nnrt_program.info.inputs[i].state >= 0 &&
             nnrt_program.roles[i] != NN_ROLE_CACHE)
      return invalidArgument(
          "a recurrent state cannot be rewound; go back to a copy of it");
  }
  if (!count)
    return invalidArgument("only a stream with a context can be rewound");
  int64_t now;
  TRY(nnrt_backend_copy(&now, count, sizeof now));
  if (length < 0 || length > now)
    return invalidArgument(
        "a stream can be rewound only to a length from 0 to its own");
  return nnrt_backend_copy(count, &length, sizeof length);
}

nn_status nnrt_export_recover(nn_model *model) {
  return model ? nnrt_backend_recover(model)
               : invalidArgument("the model is null");
}

nn_status nnrt_export_allocate(nn_model *model, size_t bytes, void **data) {
  if (!model || !data)
    return invalidArgument("the model or the place for the data is null");
  *data = NULL;
  return bytes <= (uint64_t)kMaxTensorBytes
             ? nnrt_backend_allocate(model, bytes, data)
             : outOfMemory();
}

void nnrt_export_release(void *data) { nnrt_backend_release(data); }

nn_status nnrt_export_copy(void *to, const void *from, size_t bytes) {
  if (!bytes)
    return success();
  if (!to || !from)
    return invalidArgument("the source or the target of the copy is null");
  if ((uintptr_t)to - (uintptr_t)from < bytes ||
      (uintptr_t)from - (uintptr_t)to < bytes)
    return invalidArgument("the source and the target of the copy overlap");
  return nnrt_backend_copy(to, from, bytes);
}

void nnrt_record_kernel(nn_model *model, int64_t site, int64_t nanoseconds,
                        int64_t flops) {
#ifndef __wasm__
  nn_kernel_profile *kernel = &model->profile[site];
  __atomic_fetch_add(&kernel->calls, 1, __ATOMIC_RELAXED);
  __atomic_fetch_add(&kernel->nanoseconds, nanoseconds, __ATOMIC_RELAXED);
  __atomic_fetch_add(&kernel->flops, flops, __ATOMIC_RELAXED);
#endif
}

nn_status nnrt_export_profile(const nn_model *model,
                              const nn_kernel_profile **kernels,
                              int32_t *count) {
  if (!model || !kernels || !count)
    return invalidArgument("the model or a place for its profile is null");
  if (!model->profile)
    return invalidArgument("the model was created without options.profile");
  *kernels = model->profile;
  *count = model->variant->kernelCount;
  return success();
}

nn_status nnrt_export_devices(nn_device_info *devices, int32_t *count) {
  if (!count || *count < 0 || (*count && !devices))
    return invalidArgument("there is no place for the list of devices");
  return nnrt_backend_devices(devices, count);
}
