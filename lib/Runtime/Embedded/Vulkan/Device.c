// What is done once per model: the device, its pipelines and its weights.

#include "Device.h"

static nn_status readProperties(Device *device) {
  const Instance *vk = &device->vk;
  VkPhysicalDeviceMaintenance3Properties allocation = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceProperties2 properties = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
      .pNext = &allocation};
  vk->GetPhysicalDeviceProperties2(device->physical, &properties);
  vk->GetPhysicalDeviceMemoryProperties(device->physical, &device->memory);
  device->limits = properties.properties.limits;
  device->maxAllocation = allocation.maxMemoryAllocationSize;
  if (device->limits.minStorageBufferOffsetAlignment > kAlignment)
    return unsupported("the Vulkan device's minStorageBufferOffsetAlignment is "
                       "above the 64 bytes that tensors are aligned to");

  VkQueueFamilyProperties families[32];
  uint32_t count = sizeof families / sizeof *families;
  vk->GetPhysicalDeviceQueueFamilyProperties(device->physical, &count,
                                             families);
  for (; device->family < count; ++device->family) {
    device->timestampBits = families[device->family].timestampValidBits;
    if (families[device->family].queueFlags & VK_QUEUE_COMPUTE_BIT)
      return success();
  }
  return unsupported("the Vulkan device has no compute queue");
}

static int32_t findMemoryType(const Device *device, uint32_t allowed,
                              VkMemoryPropertyFlags wanted) {
  for (uint32_t i = 0; i < device->memory.memoryTypeCount; ++i)
    if (allowed >> i & 1 &&
        (device->memory.memoryTypes[i].propertyFlags & wanted) == wanted)
      return i;
  return -1;
}

static nn_status fillBuffer(const Device *device, bool mapped, Buffer *buffer) {
  const Instance *vk = &device->vk;
  if ((uint64_t)buffer->bytes > device->maxAllocation)
    return failure(NN_OUT_OF_MEMORY, "the weights or the arena exceed the "
                                     "Vulkan device's maxMemoryAllocationSize");
  VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                             .size = buffer->bytes,
                             .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                      VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                      VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  TRY_VULKAN(vk->CreateBuffer(device->handle, &info, NULL, &buffer->handle));
  VkMemoryRequirements needs;
  vk->GetBufferMemoryRequirements(device->handle, buffer->handle, &needs);

  // Vulkan promises a type with the required flags for every buffer.
  VkMemoryPropertyFlags required =
      mapped ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                   VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
             : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  VkMemoryPropertyFlags preferred =
      mapped ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : 0;
  int32_t type =
      findMemoryType(device, needs.memoryTypeBits, required | preferred);
  VkMemoryAllocateInfo allocation = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .allocationSize = needs.size,
      .memoryTypeIndex =
          type >= 0 ? type
                    : findMemoryType(device, needs.memoryTypeBits, required)};
  VkDeviceMemory memory;
  TRY_VULKAN(vk->AllocateMemory(device->handle, &allocation, NULL, &memory));
  buffer->memory = memory;
  TRY_VULKAN(vk->BindBufferMemory(device->handle, buffer->handle, memory, 0));
  if (mapped)
    TRY_VULKAN(vk->MapMemory(device->handle, memory, 0, VK_WHOLE_SIZE, 0,
                             (void **)&buffer->mapped));
  return success();
}

nn_status nnrt_create_buffer(const Device *device, int64_t bytes, bool mapped,
                             Buffer *buffer) {
  // The slack lets an empty tensor at the very end have a binding.
  *buffer =
      (Buffer){.bytes = __builtin_align_up(bytes, kAlignment) + kAlignment};
  nn_status status = fillBuffer(device, mapped, buffer);
  if (status.code)
    nnrt_destroy_buffer(device, buffer);
  return status;
}

void nnrt_destroy_buffer(const Device *device, Buffer *buffer) {
  device->vk.DestroyBuffer(device->handle, buffer->handle, NULL);
  device->vk.FreeMemory(device->handle, buffer->memory, NULL);
  *buffer = (Buffer){0};
}

nn_status nnrt_begin_commands(const Device *device, VkCommandBuffer *commands) {
  VkCommandBufferAllocateInfo allocation = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = device->commandPool,
      .commandBufferCount = 1};
  TRY_VULKAN(
      device->vk.AllocateCommandBuffers(device->handle, &allocation, commands));
  VkCommandBufferBeginInfo begin = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  return nnrt_vulkan_status(device->vk.BeginCommandBuffer(*commands, &begin));
}

void nnrt_record_barrier(const Device *device, VkCommandBuffer commands,
                         bool forHost) {
  VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  VkAccessFlags writes =
      VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                             .srcAccessMask = writes,
                             .dstAccessMask =
                                 writes | VK_ACCESS_SHADER_READ_BIT |
                                 VK_ACCESS_TRANSFER_READ_BIT |
                                 (forHost ? VK_ACCESS_HOST_READ_BIT : 0)};
  device->vk.CmdPipelineBarrier(
      commands, stages, stages | (forHost ? VK_PIPELINE_STAGE_HOST_BIT : 0), 0,
      1, &barrier, 0, NULL, 0, NULL);
}

nn_status nnrt_submit_and_wait(const Device *device, VkCommandBuffer commands) {
  const Instance *vk = &device->vk;
  VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                         .commandBufferCount = 1,
                         .pCommandBuffers = &commands};
  TRY_VULKAN(vk->ResetFences(device->handle, 1, &device->fence));
  TRY_VULKAN(vk->QueueSubmit(device->queue, 1, &submit, device->fence));
  return nnrt_vulkan_status(vk->WaitForFences(device->handle, 1, &device->fence,
                                              VK_TRUE, UINT64_MAX));
}

static nn_status createPipeline(const Device *device, const Shader *shader,
                                Pipeline *pipeline) {
  const Instance *vk = &device->vk;
  if ((uint32_t)shader->bindingCount >
      device->limits.maxPerStageDescriptorStorageBuffers)
    return unsupported("a kernel uses more tensors than the Vulkan device's "
                       "maxPerStageDescriptorStorageBuffers");
  if ((uint32_t)shader->sharedBytes > device->limits.maxComputeSharedMemorySize)
    return unsupported("a kernel's tiles exceed the Vulkan device's "
                       "maxComputeSharedMemorySize");
  VkDescriptorSetLayoutBinding bindings[shader->bindingCount + 1];
  for (int32_t i = 0; i < shader->bindingCount; ++i)
    bindings[i] =
        (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                       VK_SHADER_STAGE_COMPUTE_BIT, NULL};
  VkDescriptorSetLayoutCreateInfo set = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = shader->bindingCount,
      .pBindings = bindings};
  TRY_VULKAN(vk->CreateDescriptorSetLayout(device->handle, &set, NULL,
                                           &pipeline->setLayout));
  VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                   shader->pushWords * sizeof(uint32_t)};
  VkPipelineLayoutCreateInfo layout = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .setLayoutCount = 1,
      .pSetLayouts = &pipeline->setLayout,
      .pushConstantRangeCount = shader->pushWords > 0,
      .pPushConstantRanges = &constants};
  TRY_VULKAN(vk->CreatePipelineLayout(device->handle, &layout, NULL,
                                      &pipeline->layout));

  VkShaderModuleCreateInfo code = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = shader->codeBytes,
      .pCode = shader->code};
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .pName = "main"},
      .layout = pipeline->layout};
  TRY_VULKAN(
      vk->CreateShaderModule(device->handle, &code, NULL, &info.stage.module));
  VkResult result = vk->CreateComputePipelines(
      device->handle, VK_NULL_HANDLE, 1, &info, NULL, &pipeline->handle);
  vk->DestroyShaderModule(device->handle, info.stage.module, NULL);
  return nnrt_vulkan_status(result);
}

nn_status nnrt_copy_now(const Device *device, const Buffer *from,
                        int64_t fromOffset, const Buffer *to, int64_t toOffset,
                        int64_t bytes) {
  VkCommandBuffer commands = VK_NULL_HANDLE;
  TRY(nnrt_begin_commands(device, &commands));
  VkBufferCopy copy = {fromOffset, toOffset, bytes};
  nnrt_record_barrier(device, commands, /*forHost=*/false);
  device->vk.CmdCopyBuffer(commands, from->handle, to->handle, 1, &copy);
  nnrt_record_barrier(device, commands, /*forHost=*/to->mapped);
  TRY_VULKAN(device->vk.EndCommandBuffer(commands));
  TRY(nnrt_submit_and_wait(device, commands));
  device->vk.FreeCommandBuffers(device->handle, device->commandPool, 1,
                                &commands);
  return success();
}

static nn_status uploadWeights(Device *device) {
  const int64_t total = nnrt_program.weightBytes;
  const int64_t piece = total < 16 << 20 ? total : 16 << 20;
  if (!total)
    return success();
  Buffer staging;
  TRY(nnrt_create_buffer(device, total, /*mapped=*/false, &device->weights));
  TRY(nnrt_create_buffer(device, piece, /*mapped=*/true, &staging));
  nn_status status = success();
  for (int64_t done = 0; done < total && !status.code; done += piece) {
    int64_t bytes = total - done < piece ? total - done : piece;
    memcpy(staging.mapped, nnrt_program.weights + done, bytes);
    status = nnrt_copy_now(device, &staging, 0, &device->weights, done, bytes);
  }
  nnrt_destroy_buffer(device, &staging);
  return status;
}

nn_status nnrt_open_device(Device *device, const nn_options *options) {
  const Instance *vk = &device->vk;
  TRY(nnrt_open_instance(&device->vk));
  TRY(nnrt_choose_device(vk, options->device, &device->physical));
  TRY(readProperties(device));
  if (options->profile && !device->timestampBits)
    return unsupported("the Vulkan device has no timestamps to profile with");
  TRY(nnrt_create_logical_device(device));
  vk->GetDeviceQueue(device->handle, device->family, 0, &device->queue);
  VkCommandPoolCreateInfo pool = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .queueFamilyIndex = device->family};
  TRY_VULKAN(
      vk->CreateCommandPool(device->handle, &pool, NULL, &device->commandPool));
  VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  TRY_VULKAN(vk->CreateFence(device->handle, &fence, NULL, &device->fence));

  device->pipelines = calloc(nnrt_program.shaderCount + 1, sizeof(Pipeline));
  if (!device->pipelines)
    return outOfMemory();
  for (int32_t i = 0; i < nnrt_program.shaderCount; ++i)
    TRY(createPipeline(device, &nnrt_program.shaders[i],
                       &device->pipelines[i]));
  return uploadWeights(device);
}

void nnrt_close_device(Device *device) {
  const Instance *vk = &device->vk;
  if (device->handle) {
    for (int32_t i = 0; device->pipelines && i < nnrt_program.shaderCount;
         ++i) {
      const Pipeline *pipeline = &device->pipelines[i];
      vk->DestroyPipeline(device->handle, pipeline->handle, NULL);
      vk->DestroyPipelineLayout(device->handle, pipeline->layout, NULL);
      vk->DestroyDescriptorSetLayout(device->handle, pipeline->setLayout, NULL);
    }
    free(device->pipelines);
    nnrt_destroy_buffer(device, &device->weights);
    nnrt_destroy_buffer(device, &device->arena);
    nnrt_destroy_buffer(device, &device->staging);
    vk->DestroyFence(device->handle, device->fence, NULL);
    vk->DestroyCommandPool(device->handle, device->commandPool, NULL);
    vk->DestroyDevice(device->handle, NULL);
  }
  nnrt_close_instance(&device->vk);
}
