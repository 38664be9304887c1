// A Vulkan 1.1 device with a model's pipelines and weights on it.

#ifndef NN_RUNTIME_EMBEDDED_VULKAN_DEVICE_H
#define NN_RUNTIME_EMBEDDED_VULKAN_DEVICE_H

#include "Internal.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

// clang-format off
#define VULKAN_FUNCTIONS(X)                                                    \
  X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory)        \
  X(BeginCommandBuffer) X(BindBufferMemory) X(CmdBindDescriptorSets)           \
  X(CmdBindPipeline) X(CmdCopyBuffer) X(CmdDispatch) X(CmdPipelineBarrier)     \
  X(CmdPushConstants) X(CmdResetQueryPool) X(CmdWriteTimestamp)                \
  X(CreateBuffer) X(CreateCommandPool) X(CreateComputePipelines)               \
  X(CreateDescriptorPool) X(CreateDescriptorSetLayout) X(CreateDevice)         \
  X(CreateFence) X(CreatePipelineLayout) X(CreateQueryPool)                    \
  X(CreateShaderModule) X(DestroyBuffer) X(DestroyCommandPool)                 \
  X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout) X(DestroyDevice)      \
  X(DestroyFence) X(DestroyInstance) X(DestroyPipeline)                        \
  X(DestroyPipelineLayout) X(DestroyQueryPool) X(DestroyShaderModule)          \
  X(EndCommandBuffer) X(EnumerateDeviceExtensionProperties)                    \
  X(EnumeratePhysicalDevices) X(FreeCommandBuffers) X(FreeMemory)              \
  X(GetBufferMemoryRequirements) X(GetDeviceQueue)                             \
  X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties)           \
  X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)               \
  X(GetPhysicalDeviceQueueFamilyProperties) X(GetQueryPoolResults)             \
  X(MapMemory) X(QueueSubmit) X(ResetFences) X(UpdateDescriptorSets)           \
  X(WaitForFences)
// clang-format on

/// The loader, opened at run time so that an artifact loads without it.
typedef struct Instance {
  void *library;
  VkInstance handle;
#define DECLARE(name) PFN_vk##name name;
  VULKAN_FUNCTIONS(DECLARE)
#undef DECLARE
} Instance;

typedef struct Buffer {
  VkBuffer handle;
  VkDeviceMemory memory;
  /// Null unless the host can see the memory.
  char *mapped;
  int64_t bytes;
} Buffer;

typedef struct Pipeline {
  VkDescriptorSetLayout setLayout;
  VkPipelineLayout layout;
  VkPipeline handle;
} Pipeline;

typedef struct Plan Plan;

struct Device {
  Instance vk;
  VkPhysicalDevice physical;
  VkPhysicalDeviceLimits limits;
  VkPhysicalDeviceMemoryProperties memory;
  uint64_t maxAllocation;
  uint32_t family, timestampBits;
  VkDevice handle;
  VkQueue queue;
  VkCommandPool commandPool;
  VkFence fence;
  /// One for each of the program's shaders.
  Pipeline *pipelines;
  Buffer weights;

  /// Runs take turns, since they share everything below and the queue.
  pthread_mutex_t mutex;
  /// The inputs, the outputs, then the temporaries.
  Buffer arena;
  /// The host's copy of the first two.
  Buffer staging;
  /// Recordings for the shapes that were last used, the latest first.
  Plan *plans;
};

#define TRY_VULKAN(expression) TRY(nnrt_vulkan_status(expression))

static inline nn_status unsupported(const char *message) {
  return failure(NN_UNSUPPORTED_DEVICE, message);
}

nn_status nnrt_vulkan_status(VkResult result);

/// Each closing or destroying function also cleans up after a failed opening.
nn_status nnrt_open_instance(Instance *vk);
void nnrt_close_instance(Instance *vk);

/// Finds the device that nn_options.device asks for; by default the fastest
/// kind.
nn_status nnrt_choose_device(const Instance *vk, const char *wanted,
                             VkPhysicalDevice *chosen);

/// Creates the logical device, with the features that the shaders declare.
nn_status nnrt_create_logical_device(Device *device);

nn_status nnrt_open_device(Device *device, const nn_options *options);
void nnrt_close_device(Device *device);

nn_status nnrt_create_buffer(const Device *device, int64_t bytes, bool mapped,
                             Buffer *buffer);
void nnrt_destroy_buffer(const Device *device, Buffer *buffer);

nn_status nnrt_begin_commands(const Device *device, VkCommandBuffer *commands);
/// Makes all earlier writes visible to all later commands, or to the host.
void nnrt_record_barrier(const Device *device, VkCommandBuffer commands,
                         bool forHost);
nn_status nnrt_submit_and_wait(const Device *device, VkCommandBuffer commands);

/// Copies in a submission of its own, and waits for that.
nn_status nnrt_copy_now(const Device *device, const Buffer *from,
                        int64_t fromOffset, const Buffer *to, int64_t toOffset,
                        int64_t bytes);

#endif // NN_RUNTIME_EMBEDDED_VULKAN_DEVICE_H
