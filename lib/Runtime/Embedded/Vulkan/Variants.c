// Finds out which shaders a device can run.

#include "Device.h"

static const struct {
  uint32_t capability, features;
  const char *message;
} kCapabilities[] = {
#define LACKS(field, what)                                                     \
  "the Vulkan device lacks " #field ", which the model's " what " tensors "    \
  "need"
    {10, kFloat64, LACKS(shaderFloat64, "float64")},
    {9, kFloat16, LACKS(shaderFloat16, "float16")},
    {11, kInt64, LACKS(shaderInt64, "int64")},
    {22, kInt16, LACKS(shaderInt16, "16-bit")},
    {39, kInt8, LACKS(shaderInt8, "8-bit or boolean")},
    {4433, kStorage16, LACKS(storageBuffer16BitAccess, "16-bit")},
    {4448, kStorage8, LACKS(storageBuffer8BitAccess, "8-bit or boolean")},
#undef LACKS
    {61, kSubgroups, "the Vulkan device lacks full subgroups that shuffle"},
    {65, kSubgroups, "the Vulkan device lacks full subgroups that shuffle"},
    {6022, kMatrices | kSubgroups,
     "the Vulkan device lacks cooperative matrices"}};
enum { kCapabilityCount = sizeof kCapabilities / sizeof *kCapabilities };

uint32_t nnrt_find_features(const Shader *shader) {
  // Capabilities follow the header, each as an opcode and an operand.
  enum { kHeaderWords = 5, kOpCapability = 2 << 16 | 17 };
  uint32_t features = 0;
  for (const uint32_t *word = shader->code + kHeaderWords;
       word[0] == kOpCapability; word += 2)
    for (int i = 0; i < kCapabilityCount; ++i)
      if (word[1] == kCapabilities[i].capability)
        features |= kCapabilities[i].features;
  return features;
}

static bool multiplies(const Description *has, const MatrixShape *shape) {
  for (int32_t i = 0; i < has->matrixCount; ++i)
    if (!memcmp(&has->matrices[i], shape, offsetof(MatrixShape, subgroup)))
      return has->subgroupSizes & shape->subgroup;
  return false;
}

/// Why the device cannot run `shader`, or null.
static const char *findObstacle(const Description *has, const Shader *shader) {
  const VkPhysicalDeviceLimits *limits = &has->limits;
  uint32_t features = nnrt_find_features(shader),
           invocations = shader->invocations;
  for (int i = 0; i < kCapabilityCount; ++i)
    if (features & ~has->features & kCapabilities[i].features)
      return kCapabilities[i].message;
  if ((uint32_t)shader->bindingCount >
      limits->maxPerStageDescriptorStorageBuffers)
    return "a kernel uses more tensors than the Vulkan device's "
           "maxPerStageDescriptorStorageBuffers";
  if ((uint32_t)shader->sharedBytes > limits->maxComputeSharedMemorySize)
    return "a kernel's tiles exceed the Vulkan device's "
           "maxComputeSharedMemorySize";
  if (invocations > limits->maxComputeWorkGroupInvocations ||
      invocations > limits->maxComputeWorkGroupSize[0])
    return "a kernel exceeds the Vulkan device's "
           "maxComputeWorkGroupInvocations";
  if (features & kMatrices
          ? !multiplies(has, &shader->matrix)
          : features & kSubgroups && invocations % has->subgroupSize != 0)
    return "a kernel does not fit the Vulkan device's subgroups";
  return NULL;
}

nn_status nnrt_choose_forms(Device *device, uint32_t *features) {
  const Shader *shaders = nnrt_program.shaders;
  device->pipelines = calloc(nnrt_program.shaderCount + 1, sizeof(Pipeline));
  if (!device->pipelines)
    return outOfMemory();
  *features = 0;
  for (int32_t i = 0; i < nnrt_program.shaderCount; ++i) {
    int32_t form = i;
    const char *obstacle = NULL;
    while (form >= 0 && (obstacle = findObstacle(&device->has, &shaders[form])))
      form = shaders[form].fallback;
    if (obstacle && shaders[i].isRequired)
      return unsupported(obstacle);
    device->pipelines[i].form = form;
    if (form >= 0) {
      *features |= nnrt_find_features(&shaders[form]);
      device->hasPooledForms |= form != i && shaders[form].isPooled;
    }
  }
  return success();
}
