// Opening, sharing and closing a device, and submitting to its queue.

#include "Plan.h"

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

static nn_status findQueue(Device *device) {
  VkQueueFamilyProperties families[32];
  uint32_t count = sizeof families / sizeof *families;
  device->vk.GetPhysicalDeviceQueueFamilyProperties(device->physical, &count,
                                                    families);
  for (; device->family < count; ++device->family) {
    device->timestampBits = families[device->family].timestampValidBits;
    if (families[device->family].queueFlags & VK_QUEUE_COMPUTE_BIT)
      return success();
  }
  return unsupported("the Vulkan device has no compute queue");
}

static nn_status start(Device *device, bool timed) {
  const Instance *vk = &device->vk;
  uint32_t features;
  TRY(nnrt_describe_device(device));
  TRY(findQueue(device));
  if (timed && !device->timestampBits)
    return unsupported("the Vulkan device has no timestamps to profile with");
  TRY(nnrt_choose_forms(device, &features));
  TRY(nnrt_create_logical_device(device, features));
  vk->GetDeviceQueue(device->handle, device->family, 0, &device->queue);
  VkCommandPoolCreateInfo pool = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .queueFamilyIndex = device->family};
  TRY_VULKAN(
      vk->CreateCommandPool(device->handle, &pool, NULL, &device->commandPool));
  VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  TRY_VULKAN(vk->CreateFence(device->handle, &fence, NULL, &device->fence));
  const char *log = secure_getenv("NN_VULKAN_LOG");
  device->logs = log && *log;
  TRY(nnrt_open_cache(device));
  return nnrt_upload_weights(device);
}

/// Undoes `start`, and keeps the instance.
static void stop(Device *device) {
  const Instance *vk = &device->vk;
  if (device->handle) {
    nnrt_destroy_plans(device, &device->plans);
    nnrt_drop_residents(device, /*destroy=*/true);
    nnrt_destroy_pipelines(device);
    for (int64_t i = 0; i < device->weightPieces; ++i)
      nnrt_destroy_buffer(device, &device->weights[i]);
    nnrt_destroy_buffer(device, &device->arena);
    nnrt_destroy_buffer(device, &device->staging);
    nnrt_destroy_buffer(device, &device->transfer);
    vk->DestroyFence(device->handle, device->fence, NULL);
    vk->DestroyCommandPool(device->handle, device->commandPool, NULL);
    vk->DestroyDevice(device->handle, NULL);
  }
  free(device->pipelines);
  free(device->weights);
  memset(&device->physical, 0,
         offsetof(Device, mutex) - offsetof(Device, physical));
}

nn_status nnrt_open_device(Device *device, bool timed) {
  VkPhysicalDevice found[kMaxDevices];
  uint32_t count;
  TRY(nnrt_open_instance(&device->vk));
  TRY(nnrt_find_devices(&device->vk, device->wanted, found, &count));
  nn_status first = success();
  for (uint32_t i = 0; i < count; ++i) {
    device->physical = found[i];
    nn_status status = start(device, timed);
    if (!status.code)
      return status;
    first = i ? first : status;
    stop(device);
  }
  return first;
}

void nnrt_close_device(Device *device) {
  stop(device);
  nnrt_close_instance(&device->vk);
  device->vk = (Instance){0};
}

nn_status nnrt_lock_device(Device *device) {
  // The driver's threads are not copied to a child, so a call would never end.
  if (device->process != getpid())
    return failure(NN_DEVICE_ERROR,
                   "the model was started before this process was forked, and "
                   "a Vulkan device cannot be inherited; start it again here");
  pthread_mutex_lock(&device->mutex);
  if (!device->isLost)
    return success();
  pthread_mutex_unlock(&device->mutex);
  return failure(NN_DEVICE_ERROR,
                 "the Vulkan device was lost; start the model again");
}

nn_status nnrt_unlock_device(Device *device, nn_status status) {
  device->isLost = status.code == NN_DEVICE_ERROR;
  pthread_mutex_unlock(&device->mutex);
  return status;
}
