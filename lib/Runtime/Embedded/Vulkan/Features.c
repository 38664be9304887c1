// Enables the optional features that the model's shaders declare, or names the
// one that the device lacks.

#include "Device.h"

/// Whether any shader has the SPIR-V `capability`.
static bool isDeclared(uint32_t capability) {
  // Capabilities follow the header, each as an opcode and an operand.
  enum { kHeaderWords = 5, kOpCapability = 2 << 16 | 17 };
  for (int32_t i = 0; i < nnrt_program.shaderCount; ++i)
    for (const uint32_t *word = nnrt_program.shaders[i].code + kHeaderWords;
         word[0] == kOpCapability; word += 2)
      if (word[1] == capability)
        return true;
  return false;
}

typedef struct Features {
  VkPhysicalDeviceFeatures2 core;
  VkPhysicalDevice16BitStorageFeatures storage16;
  VkPhysicalDevice8BitStorageFeatures storage8;
  VkPhysicalDeviceShaderFloat16Int8Features narrow;
} Features;

static const char *const kExtensions[] = {
    VK_KHR_8BIT_STORAGE_EXTENSION_NAME,
    VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME};

/// Clears `features`, and chains the structs of the extensions that are
/// present.
static void initialize(Features *features, const bool present[2]) {
  void *narrow = present[1] ? &features->narrow : NULL;
  *features = (Features){
      .core = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
               .pNext = &features->storage16},
      .storage16 =
          {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
           .pNext = present[0] ? &features->storage8 : narrow},
      .storage8 = {.sType =
                       VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES,
                   .pNext = narrow},
      .narrow = {
          .sType =
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES}};
}

static nn_status findExtensions(const Device *device, bool present[2]) {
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
    for (int j = 0; j < 2; ++j)
      present[j] |= !strcmp(all[i].extensionName, kExtensions[j]);
  free(all);
  return nnrt_vulkan_status(result);
}

static nn_status enableDeclared(const Features *offered, Features *enabled) {
#define NEED(capability, group, feature, what)                                 \
  if (isDeclared(capability)) {                                                \
    if (!offered->group.feature)                                               \
      return unsupported("the Vulkan device lacks " #feature                   \
                         ", which the model's " what " tensors need");         \
    enabled->group.feature = VK_TRUE;                                          \
  }
  NEED(9, narrow, shaderFloat16, "float16")
  NEED(10, core.features, shaderFloat64, "float64")
  NEED(11, core.features, shaderInt64, "int64")
  NEED(22, core.features, shaderInt16, "16-bit or quantized")
  NEED(39, narrow, shaderInt8, "8-bit or boolean")
  NEED(4433, storage16, storageBuffer16BitAccess, "16-bit or quantized")
  NEED(4448, storage8, storageBuffer8BitAccess, "8-bit or boolean")
#undef NEED
  return success();
}

nn_status nnrt_create_logical_device(Device *device) {
  bool present[2] = {false, false};
  TRY(findExtensions(device, present));
  Features offered, enabled;
  initialize(&offered, present);
  initialize(&enabled, present);
  device->vk.GetPhysicalDeviceFeatures2(device->physical, &offered.core);
  TRY(enableDeclared(&offered, &enabled));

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
                             .enabledExtensionCount = present[0] + present[1],
                             .ppEnabledExtensionNames =
                                 kExtensions + !present[0]};
  VkDevice handle;
  TRY_VULKAN(device->vk.CreateDevice(device->physical, &info, NULL, &handle));
  device->handle = handle;
  return success();
}
