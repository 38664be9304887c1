// Opening the Vulkan loader, and listing and choosing devices.

#include "Device.h"

static nn_status noDevice(const char *message) {
  return failure(NN_NO_DEVICE, message);
}

nn_status nnrt_vulkan_status(VkResult result) {
  switch (result) {
  case VK_ERROR_OUT_OF_HOST_MEMORY:
    return outOfMemory();
  case VK_ERROR_OUT_OF_DEVICE_MEMORY:
  case VK_ERROR_TOO_MANY_OBJECTS:
    return failure(NN_OUT_OF_MEMORY, "the Vulkan device is out of memory");
  case VK_ERROR_DEVICE_LOST:
    return failure(NN_DEVICE_ERROR, "the Vulkan device was lost");
  default:
    return result >= 0 ? success()
                       : failure(NN_DEVICE_ERROR, "the Vulkan driver failed");
  }
}

nn_status nnrt_open_instance(Instance *vk) {
  vk->library = dlopen("libvulkan.so.1", RTLD_NOW);
  PFN_vkGetInstanceProcAddr lookUp =
      vk->library ? dlsym(vk->library, "vkGetInstanceProcAddr") : NULL;
  if (!lookUp)
    return noDevice("the Vulkan loader, libvulkan.so.1, is not installed");
  VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                   .pEngineName = "nn-mlir",
                                   .apiVersion = VK_API_VERSION_1_1};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};
  PFN_vkCreateInstance create =
      (PFN_vkCreateInstance)lookUp(NULL, "vkCreateInstance");
  VkInstance handle;
  VkResult result = create(&info, NULL, &handle);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    return noDevice("no Vulkan 1.1 driver is installed");
  TRY_VULKAN(result);
  vk->handle = handle;
#define LOOK_UP(name) vk->name = (PFN_vk##name)lookUp(handle, "vk" #name);
  VULKAN_FUNCTIONS(LOOK_UP)
#undef LOOK_UP
  return success();
}

void nnrt_close_instance(Instance *vk) {
  if (vk->handle)
    vk->DestroyInstance(vk->handle, NULL);
  if (vk->library)
    dlclose(vk->library);
}

static nn_status enumerate(const Instance *vk, VkPhysicalDevice *devices,
                           uint32_t *count) {
  *count = kMaxDevices;
  VkResult result = vk->EnumeratePhysicalDevices(vk->handle, count, devices);
  // Some loaders report this when their drivers find no hardware.
  if (result == VK_ERROR_INITIALIZATION_FAILED)
    *count = 0;
  else
    TRY_VULKAN(result);
  return success();
}

/// By VkPhysicalDeviceType.
static const struct {
  char name[sizeof((nn_device_info *)0)->kind];
  int preference;
} kKinds[] = {{"other", 1},
              {"integrated", 4},
              {"discrete", 5},
              {"virtual", 3},
              {"cpu", 2}};

static size_t getKind(const VkPhysicalDeviceProperties *properties) {
  size_t kind = properties->deviceType;
  return kind < sizeof kKinds / sizeof *kKinds ? kind : 0;
}

nn_status nnrt_find_devices(const Instance *vk, const char *wanted,
                            VkPhysicalDevice *found, uint32_t *count) {
  VkPhysicalDevice devices[kMaxDevices];
  uint32_t total;
  TRY(enumerate(vk, devices, &total));
  char *end = NULL;
  long index = wanted && *wanted ? strtol(wanted, &end, 10) : 0;
  // A longer number is part of a name, such as "4090".
  bool isIndex = end && !*end && index >= 0 && index < kMaxDevices;
  *count = 0;
  for (int preference = sizeof kKinds / sizeof *kKinds; preference;
       --preference)
    for (uint32_t i = 0; i < total; ++i) {
      VkPhysicalDeviceProperties properties;
      vk->GetPhysicalDeviceProperties(devices[i], &properties);
      bool matches = isIndex ? i == index
                             : !wanted || strstr(properties.deviceName, wanted);
      if (matches && properties.apiVersion >= VK_API_VERSION_1_1 &&
          kKinds[getKind(&properties)].preference == preference)
        found[(*count)++] = devices[i];
    }
  if (*count)
    return success();
  return noDevice(wanted ? "no Vulkan 1.1 device has that index or name"
                         : "there is no Vulkan 1.1 device");
}

nn_status nnrt_backend_devices(nn_device_info *infos, int32_t *count) {
  Instance vk = {0};
  VkPhysicalDevice devices[kMaxDevices];
  uint32_t found = 0;
  nn_status status = nnrt_open_instance(&vk);
  if (!status.code)
    status = enumerate(&vk, devices, &found);
  if (status.code)
    found = 0;
  for (uint32_t i = 0; i < found && i < (uint32_t)*count; ++i) {
    VkPhysicalDeviceProperties properties;
    vk.GetPhysicalDeviceProperties(devices[i], &properties);
    memcpy(infos[i].name, properties.deviceName, sizeof infos[i].name);
    memcpy(infos[i].kind, kKinds[getKind(&properties)].name,
           sizeof infos[i].kind);
  }
  *count = found;
  nnrt_close_instance(&vk);
  return status;
}
