// A libvulkan.so.1 that passes calls to the real one, at REAL_LOADER. It prints
// what is recorded and submitted, and acts out the FAULT in the environment.

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static PFN_vkGetInstanceProcAddr lookUp;
static VkInstance instance;
#define REAL(name) ((PFN_vk##name)lookUp(instance, "vk" #name))

static int has(const char *fault) {
  const char *chosen = getenv("FAULT");
  return chosen && !strcmp(chosen, fault);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count,
                            const VkSubmitInfo *submits, VkFence fence) {
  puts("submit");
  return has("lost") ? VK_ERROR_DEVICE_LOST
                     : REAL(QueueSubmit)(queue, count, submits, fence);
}

static VkResult AllocateMemory(VkDevice device,
                               const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *callbacks,
                               VkDeviceMemory *memory) {
  printf("allocate %lu\n", info->allocationSize);
  return has("memory") ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                       : REAL(AllocateMemory)(device, info, callbacks, memory);
}

/// With the fault "first", the first device is listed twice, and fails once.
static VkResult EnumeratePhysicalDevices(VkInstance handle, uint32_t *count,
                                         VkPhysicalDevice *devices) {
  VkResult result = REAL(EnumeratePhysicalDevices)(handle, count, devices);
  if (has("first"))
    devices[(*count)++] = devices[0];
  return result;
}

static VkResult CreateDevice(VkPhysicalDevice physical,
                             const VkDeviceCreateInfo *info,
                             const VkAllocationCallbacks *callbacks,
                             VkDevice *device) {
  static int calls;
  puts("create device");
  return has("first") && calls++ == 0
             ? VK_ERROR_INITIALIZATION_FAILED
             : REAL(CreateDevice)(physical, info, callbacks, device);
}

static VkResult CreatePipelineCache(VkDevice device,
                                    const VkPipelineCacheCreateInfo *info,
                                    const VkAllocationCallbacks *callbacks,
                                    VkPipelineCache *cache) {
  printf("cache %zu\n", info->initialDataSize);
  return REAL(CreatePipelineCache)(device, info, callbacks, cache);
}

static void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y,
                        uint32_t z) {
  printf("dispatch %u %u %u\n", x, y, z);
  REAL(CmdDispatch)(commands, x, y, z);
}

static void
CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags from,
                   VkPipelineStageFlags to, VkDependencyFlags flags,
                   uint32_t count, const VkMemoryBarrier *barriers,
                   uint32_t bufferCount, const VkBufferMemoryBarrier *buffers,
                   uint32_t imageCount, const VkImageMemoryBarrier *images) {
  puts("barrier");
  REAL(CmdPipelineBarrier)(commands, from, to, flags, count, barriers,
                           bufferCount, buffers, imageCount, images);
}

static void GetPhysicalDeviceFeatures2(VkPhysicalDevice device,
                                       VkPhysicalDeviceFeatures2 *features) {
  REAL(GetPhysicalDeviceFeatures2)(device, features);
  features->features.shaderFloat64 &= !has("wide");
}

static void
GetPhysicalDeviceProperties2(VkPhysicalDevice device,
                             VkPhysicalDeviceProperties2 *properties) {
  REAL(GetPhysicalDeviceProperties2)(device, properties);
  VkPhysicalDeviceLimits *limits = &properties->properties.limits;
  for (VkBaseOutStructure *next = properties->pNext; next; next = next->pNext)
    if (has("allocation") &&
        next->sType ==
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)
      ((VkPhysicalDeviceMaintenance3Properties *)next)
          ->maxMemoryAllocationSize = 32768;
  if (has("groups"))
    limits->maxComputeWorkGroupCount[0] = 1;
  if (has("range"))
    limits->maxStorageBufferRange = 64;
  if (has("bindings"))
    limits->maxPerStageDescriptorStorageBuffers = 1;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance handle, const char *name) {
  lookUp =
      dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW), "vkGetInstanceProcAddr");
  instance = handle;
#define REPLACE(function)                                                      \
  if (!strcmp(name, "vk" #function))                                           \
    return (PFN_vkVoidFunction)function;
  REPLACE(AllocateMemory)
  REPLACE(CmdDispatch)
  REPLACE(CmdPipelineBarrier)
  REPLACE(CreateDevice)
  REPLACE(CreatePipelineCache)
  REPLACE(EnumeratePhysicalDevices)
  REPLACE(GetPhysicalDeviceFeatures2)
  REPLACE(GetPhysicalDeviceProperties2)
  REPLACE(QueueSubmit)
  return lookUp(handle, name);
}
