// A Vulkan 1.1 device with a model's pipelines and weights on it.

#ifndef NN_RUNTIME_EMBEDDED_VULKAN_DEVICE_H
#define NN_RUNTIME_EMBEDDED_VULKAN_DEVICE_H

#include "Internal.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "Matrices.h"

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
  X(WaitForFences) X(CreatePipelineCache) X(DestroyPipelineCache)              \
  X(GetPipelineCacheData) X(GetPhysicalDeviceCooperativeMatrixPropertiesKHR)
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
  /// Whether the host also reads it quickly.
  bool isCached;
  int64_t bytes;
} Buffer;

/// Where a buffer lies. kShared is on the device, and mapped if that is free.
typedef enum Place { kOnDevice, kOnHost, kShared } Place;

typedef struct Binding {
  const Buffer *buffer;
  int64_t offset, bytes;
  bool written;
} Binding;

typedef struct Pipeline {
  /// The first of its shader's forms that the device runs, or -1.
  int32_t form;
  /// These are built when a dispatch first needs them.
  VkDescriptorSetLayout setLayout;
  VkPipelineLayout layout;
  VkPipeline handle;
} Pipeline;

/// What a device may have beyond Vulkan 1.1.
enum {
  kFloat16 = 1 << 0,
  kFloat64 = 1 << 1,
  kInt64 = 1 << 2,
  kInt16 = 1 << 3,
  kInt8 = 1 << 4,
  kStorage16 = 1 << 5,
  kStorage8 = 1 << 6,
  /// Shuffles, in subgroups that are full.
  kSubgroups = 1 << 7,
  kMatrices = 1 << 8,
  /// Arithmetic can be made to keep NaN and infinity.
  kFloatControls = 1 << 9,
  /// The host can map the device's main memory.
  kDirect = 1 << 10
};

/// What a device reports, less what NN_VULKAN_DISABLE names.
typedef struct Description {
  uint32_t features;
  /// A bit for each of the extensions that Features.c knows.
  uint32_t extensions;
  VkPhysicalDeviceLimits limits;
  VkPhysicalDeviceMemoryProperties memory;
  uint64_t maxAllocation;
  /// The default, and a mask of those that a pipeline may ask for.
  uint32_t subgroupSize, subgroupSizes;
  int32_t matrixCount;
  MatrixShape matrices[32];
  uint8_t cacheKey[VK_UUID_SIZE];
} Description;

typedef struct Plan Plan;

struct Device {
  Instance vk;
  VkPhysicalDevice physical;
  Description has;
  uint32_t family, timestampBits;
  VkDevice handle;
  VkQueue queue;
  VkCommandPool commandPool;
  VkFence fence;
  /// One for each of the program's shaders.
  Pipeline *pipelines;
  VkPipelineCache cache;
  bool cacheGrew, hasPooledForms, logs, isLost;
  /// Each piece starts `weightStride` bytes after the last, and overlaps it.
  Buffer *weights;
  int64_t weightPieces, weightStride;

  /// The scratch, the inputs, the outputs, then the temporaries.
  Buffer arena;
  /// The host's copy of the inputs and outputs.
  Buffer staging;
  /// For all other copies to and from the host.
  Buffer transfer;
  /// Recordings for the shapes that were last used, the latest first.
  Plan *plans;

  // The rest outlasts a recovery.
  /// Runs take turns, since they share everything above.
  pthread_mutex_t mutex;
  int process;
  char *wanted;
};

#define TRY_VULKAN(expression) TRY(nnrt_vulkan_status(expression))

static inline nn_status unsupported(const char *message) {
  return failure(NN_UNSUPPORTED_DEVICE, message);
}

nn_status nnrt_vulkan_status(VkResult result);

/// Each closing or destroying function also cleans up after a failed opening.
nn_status nnrt_open_instance(Instance *vk);
void nnrt_close_instance(Instance *vk);

enum { kMaxDevices = 64 };

/// Lists the devices that nn_options.device allows, the fastest kind first.
nn_status nnrt_find_devices(const Instance *vk, const char *wanted,
                            VkPhysicalDevice *found, uint32_t *count);

/// Opens the first of those that can run the model.
nn_status nnrt_open_device(Device *device, bool timed);
void nnrt_close_device(Device *device);

/// Takes the mutex, unless the device is of no use any more.
nn_status nnrt_lock_device(Device *device);
/// Passes `status` on.
nn_status nnrt_unlock_device(Device *device, nn_status status);

nn_status nnrt_begin_commands(const Device *device, VkCommandBuffer *commands);
/// Makes all earlier writes visible to all later commands, or to the host.
void nnrt_record_barrier(const Device *device, VkCommandBuffer commands,
                         bool forHost);
nn_status nnrt_submit_and_wait(const Device *device, VkCommandBuffer commands);

// Features.c
nn_status nnrt_describe_device(Device *device);
/// Creates the logical device, with `features`.
nn_status nnrt_create_logical_device(Device *device, uint32_t features);

// Variants.c
/// The features that a shader's code declares.
uint32_t nnrt_find_features(const Shader *shader);
/// Sets each pipeline's `form`, and gives the features that those need.
nn_status nnrt_choose_forms(Device *device, uint32_t *features);

// Pipelines.c
nn_status nnrt_open_cache(Device *device);
/// A cache that cannot be stored costs only time, so this does not fail.
void nnrt_store_cache(Device *device);
nn_status nnrt_build_pipeline(Device *device, Pipeline *pipeline);
void nnrt_destroy_pipelines(Device *device);

// Memory.c
nn_status nnrt_create_buffer(const Device *device, int64_t bytes, Place place,
                             Buffer *buffer);
void nnrt_destroy_buffer(const Device *device, Buffer *buffer);
/// These copy in submissions of their own, and wait for them.
nn_status nnrt_copy_now(const Device *device, Binding from, const Buffer *to,
                        int64_t offset);
/// A null `from` is zeros.
nn_status nnrt_upload(Device *device, Binding to, const char *from);
nn_status nnrt_download(Device *device, char *to, Binding from);
nn_status nnrt_upload_weights(Device *device);

// Resident.c
/// The host program only computes with addresses, so those on the device are
/// made up. The arena's start at the first, and the caller's at the second.
static const uintptr_t kArenaAddress = (uintptr_t)1 << 62;
static const uintptr_t kResidentAddress = (uintptr_t)1 << 61;

static inline bool isResident(const void *address) {
  return (uintptr_t)address >> 61 == 1;
}
static inline nn_status notResident(void) {
  return invalidArgument("a tensor on the device is too small, was released or "
                         "lost, or belongs to another model");
}
/// The buffer is null unless that many bytes were allocated on `device` there.
Binding nnrt_find_resident(const Device *device, const void *address,
                           int64_t bytes);
/// Without `destroy`, leaves the buffers to the process that made them.
void nnrt_drop_residents(const Device *device, bool destroy);

#endif // NN_RUNTIME_EMBEDDED_VULKAN_DEVICE_H
