// Describes a device, and enables its optional features.

#include "Device.h"

enum {
  kStorage8Extension,
  kNarrowExtension,
  kSubgroupExtension,
  kControlsExtension,
  kMemoryModelExtension,
  kMatrixExtension,
  kExtensionCount
};

static const char *const kExtensions[] = {
    VK_KHR_8BIT_STORAGE_EXTENSION_NAME,
    VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
    VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME,
    VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME,
    VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
    VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME};

typedef struct Features {
  VkPhysicalDeviceFeatures2 core;
  VkPhysicalDevice16BitStorageFeatures storage16;
  VkPhysicalDevice8BitStorageFeatures storage8;
  VkPhysicalDeviceShaderFloat16Int8Features narrow;
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups;
  VkPhysicalDeviceVulkanMemoryModelFeatures memoryModel;
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
} Features;

// Each feature, and the fields that it takes.
// clang-format off
#define FEATURE_FIELDS(X)                                                      \
  X(kFloat16, narrow.shaderFloat16) X(kFloat64, core.features.shaderFloat64)   \
  X(kInt64, core.features.shaderInt64) X(kInt16, core.features.shaderInt16)    \
  X(kInt8, narrow.shaderInt8) X(kStorage8, storage8.storageBuffer8BitAccess)   \
  X(kStorage16, storage16.storageBuffer16BitAccess)                            \
  X(kSubgroups, subgroups.computeFullSubgroups)                                \
  X(kSubgroups, subgroups.subgroupSizeControl)                                 \
  X(kMatrices, memoryModel.vulkanMemoryModel)                                  \
  X(kMatrices, matrices.cooperativeMatrix)
// clang-format on

static void chain(void *head, void *member, VkStructureType type, bool wanted) {
  VkBaseOutStructure *first = head, *next = member;
  next->sType = type;
  if (wanted) {
    next->pNext = first->pNext;
    first->pNext = next;
  }
}

#define CHAIN(head, member, type, wanted)                                      \
  chain(head, member, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type, wanted)

/// Clears `f`, and chains the structs of `extensions`.
static void initialize(Features *f, uint32_t extensions) {
  *f = (Features){.core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  CHAIN(f, &f->storage16, 16BIT_STORAGE_FEATURES, true);
  CHAIN(f, &f->storage8, 8BIT_STORAGE_FEATURES,
        extensions >> kStorage8Extension & 1);
  CHAIN(f, &f->narrow, SHADER_FLOAT16_INT8_FEATURES,
        extensions >> kNarrowExtension & 1);
  CHAIN(f, &f->subgroups, SUBGROUP_SIZE_CONTROL_FEATURES,
        extensions >> kSubgroupExtension & 1);
  CHAIN(f, &f->memoryModel, VULKAN_MEMORY_MODEL_FEATURES,
        extensions >> kMemoryModelExtension & 1);
  CHAIN(f, &f->matrices, COOPERATIVE_MATRIX_FEATURES_KHR,
        extensions >> kMatrixExtension & 1);
}

static nn_status findExtensions(Device *device) {
  const Instance *vk = &device->vk;
  uint32_t count = 0;
  TRY_VULKAN(vk->EnumerateDeviceExtensionProperties(device->physical, NULL,
                                                    &count, NULL));
  VkExtensionProperties *all = calloc(count + 1, sizeof *all);
  if (!all)
    return outOfMemory();
  VkResult result = vk->EnumerateDeviceExtensionProperties(device->physical,
                                                           NULL, &count, all);
  for (uint32_t i = 0; i < count; ++i)
    for (int j = 0; j < kExtensionCount; ++j)
      device->has.extensions |= !strcmp(all[i].extensionName, kExtensions[j])
                                << j;
  free(all);
  return nnrt_vulkan_status(result);
}

static void readFeatures(Device *device) {
  Features offered;
  initialize(&offered, device->has.extensions);
  device->vk.GetPhysicalDeviceFeatures2(device->physical, &offered.core);
  device->has.features = ~0u;
#define READ(feature, field)                                                   \
  if (!offered.field)                                                          \
    device->has.features &= ~feature;
  FEATURE_FIELDS(READ)
#undef READ
}

static void readProperties(Device *device) {
  Description *has = &device->has;
  VkPhysicalDeviceProperties2 all = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceMaintenance3Properties allocation = {0};
  VkPhysicalDeviceSubgroupProperties subgroups = {0};
  VkPhysicalDeviceSubgroupSizeControlProperties sizes = {0};
  VkPhysicalDeviceFloatControlsProperties controls = {0};
  CHAIN(&all, &allocation, MAINTENANCE_3_PROPERTIES, true);
  CHAIN(&all, &subgroups, SUBGROUP_PROPERTIES, true);
  CHAIN(&all, &sizes, SUBGROUP_SIZE_CONTROL_PROPERTIES,
        has->extensions >> kSubgroupExtension & 1);
  CHAIN(&all, &controls, FLOAT_CONTROLS_PROPERTIES,
        has->extensions >> kControlsExtension & 1);
  device->vk.GetPhysicalDeviceProperties2(device->physical, &all);
  device->vk.GetPhysicalDeviceMemoryProperties(device->physical, &has->memory);
  has->limits = all.properties.limits;
  has->maxAllocation = allocation.maxMemoryAllocationSize;
  memcpy(has->cacheKey, all.properties.pipelineCacheUUID, VK_UUID_SIZE);
  has->subgroupSize = has->subgroupSizes = subgroups.subgroupSize;
  if (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT)
    has->subgroupSizes |= 2 * sizes.maxSubgroupSize - sizes.minSubgroupSize;
  if (!(subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) ||
      !(subgroups.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT))
    has->features &= ~kSubgroups;
  if (!controls.shaderSignedZeroInfNanPreserveFloat32)
    has->features &= ~kFloatControls;
}

/// Keeps the shapes that add f16 to f32, or signed bytes to i32.
static nn_status readMatrices(Device *device) {
  enum { kMost = 256 };
  Description *has = &device->has;
  // A loader that predates the extension may not find its function.
  if (!device->vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR)
    has->features &= ~kMatrices;
  if (!(has->features & kMatrices))
    return success();
  VkCooperativeMatrixPropertiesKHR all[kMost];
  uint32_t count = kMost;
  for (uint32_t i = 0; i < count; ++i)
    all[i] = (VkCooperativeMatrixPropertiesKHR){
        .sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
  TRY_VULKAN(device->vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(
      device->physical, &count, all));
  for (VkCooperativeMatrixPropertiesKHR *m = all; m < all + count; ++m) {
    bool isInteger = m->AType == VK_COMPONENT_TYPE_SINT8_KHR;
    uint32_t sum = isInteger ? VK_COMPONENT_TYPE_SINT32_KHR
                             : VK_COMPONENT_TYPE_FLOAT32_KHR;
    if ((isInteger || m->AType == VK_COMPONENT_TYPE_FLOAT16_KHR) &&
        m->BType == m->AType && m->CType == sum && m->ResultType == sum &&
        m->scope == VK_SCOPE_SUBGROUP_KHR && !m->saturatingAccumulation &&
        has->matrixCount <
            (int32_t)(sizeof has->matrices / sizeof(MatrixShape)))
      has->matrices[has->matrixCount++] =
          (MatrixShape){m->MSize, m->NSize, m->KSize, isInteger, 0};
  }
  return success();
}

/// The limits are the least that Vulkan allows.
static bool disable(Description *has, const char *word) {
  if (!strcmp(word, "matrices")) {
    has->features &= ~kMatrices;
  } else if (!strcmp(word, "subgroups")) {
    has->features &= ~kSubgroups;
  } else if (!strcmp(word, "direct")) {
    has->features &= ~kDirect;
  } else if (!strcmp(word, "types")) {
    has->features &=
        ~(kFloat16 | kInt64 | kInt16 | kInt8 | kStorage16 | kStorage8);
  } else if (!strcmp(word, "large")) {
    has->limits.maxComputeWorkGroupInvocations = 128;
    has->limits.maxComputeSharedMemorySize = 16384;
  } else if (!strcmp(word, "bindings")) {
    has->limits.maxPerStageDescriptorStorageBuffers = 4;
  } else {
    return !*word;
  }
  return true;
}

static nn_status applyEnvironment(Description *has) {
  const char *given = secure_getenv("NN_VULKAN_DISABLE");
  char *words = strdup(given ? given : ""), *rest = words;
  if (!words)
    return outOfMemory();
  bool isKnown = true;
  while (rest)
    isKnown &= disable(has, strsep(&rest, ","));
  free(words);
  return isKnown ? success()
                 : invalidArgument(
                       "NN_VULKAN_DISABLE takes some of matrices, subgroups, "
                       "direct, types, large and bindings, with commas");
}

nn_status nnrt_describe_device(Device *device) {
  TRY(findExtensions(device));
  readFeatures(device);
  readProperties(device);
  TRY(readMatrices(device));
  return applyEnvironment(&device->has);
}

nn_status nnrt_create_logical_device(Device *device, uint32_t features) {
  uint32_t extensions = device->has.extensions, count = 0;
  if (!(features & kMatrices))
    extensions &= ~(1 << kMatrixExtension | 1 << kMemoryModelExtension);
  const char *names[kExtensionCount];
  for (int i = 0; i < kExtensionCount; ++i)
    if (extensions >> i & 1)
      names[count++] = kExtensions[i];
  Features enabled;
  initialize(&enabled, extensions);
#define ENABLE(feature, field) enabled.field = (features & feature) != 0;
  FEATURE_FIELDS(ENABLE)
#undef ENABLE

  float priority = 1;
  VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = device->family,
      .queueCount = 1,
      .pQueuePriorities = &priority};
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .pNext = &enabled.core,
                             .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue,
                             .enabledExtensionCount = count,
                             .ppEnabledExtensionNames = names};
  VkDevice handle;
  TRY_VULKAN(device->vk.CreateDevice(device->physical, &info, NULL, &handle));
  device->handle = handle;
  return success();
}
