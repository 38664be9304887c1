// Buffers, and copies between them and the host.

#include "Device.h"

enum {
  kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
  kMappable = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
              VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
  kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT
};

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

/// A discrete GPU may let the host map only a small window of its memory.
static bool isMainHeap(const VkPhysicalDeviceMemoryProperties *memory,
                       uint32_t heap) {
  for (uint32_t i = 0; i < memory->memoryHeapCount; ++i)
    if (memory->memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT &&
        memory->memoryHeaps[i].size > memory->memoryHeaps[heap].size)
      return false;
  return true;
}

/// Gives the type, and those of its `flags` that were wanted. Vulkan promises
/// the last choice for every buffer.
static uint32_t chooseMemory(const Description *has, uint32_t allowed,
                             Place place, uint32_t *flags) {
  uint32_t local = place == kOnHost ? 0 : kLocal;
  uint32_t choices[] = {local | kMappable | kCached, local | kMappable, local};
  bool maps = place == kOnHost || (place == kShared && has->features & kDirect);
  for (int choice = maps ? 0 : 2; choice < 3; ++choice)
    for (uint32_t i = 0; i < has->memory.memoryTypeCount; ++i) {
      const VkMemoryType *type = &has->memory.memoryTypes[i];
      *flags = choices[choice];
      if (allowed >> i & 1 && (type->propertyFlags & *flags) == *flags &&
          (!local || choice == 2 || isMainHeap(&has->memory, type->heapIndex)))
        return i;
    }
  return 0;
}

static nn_status fillBuffer(const Device *device, Place place, Buffer *buffer) {
  const Instance *vk = &device->vk;
  if ((uint64_t)buffer->bytes > device->has.maxAllocation)
    return failure(NN_OUT_OF_MEMORY, "a call's tensors exceed the Vulkan "
                                     "device's maxMemoryAllocationSize");
  VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                             .size = buffer->bytes,
                             .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                      VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                      VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  TRY_VULKAN(vk->CreateBuffer(device->handle, &info, NULL, &buffer->handle));
  VkMemoryRequirements needs;
  vk->GetBufferMemoryRequirements(device->handle, buffer->handle, &needs);
  uint32_t flags = 0;
  VkMemoryAllocateInfo allocation = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .allocationSize = needs.size,
      .memoryTypeIndex =
          chooseMemory(&device->has, needs.memoryTypeBits, place, &flags)};
  VkDeviceMemory memory;
  TRY_VULKAN(vk->AllocateMemory(device->handle, &allocation, NULL, &memory));
  buffer->memory = memory;
  buffer->isCached = flags & kCached;
  TRY_VULKAN(vk->BindBufferMemory(device->handle, buffer->handle, memory, 0));
  if (flags & kMappable)
    TRY_VULKAN(vk->MapMemory(device->handle, memory, 0, VK_WHOLE_SIZE, 0,
                             (void **)&buffer->mapped));
  return success();
}

nn_status nnrt_create_buffer(const Device *device, int64_t bytes, Place place,
                             Buffer *buffer) {
  // The slack lets an empty tensor at the very end have a binding.
  *buffer =
      (Buffer){.bytes = __builtin_align_up(bytes, kAlignment) + kAlignment};
  nn_status status = fillBuffer(device, place, buffer);
  if (status.code)
    nnrt_destroy_buffer(device, buffer);
  return status;
}

void nnrt_destroy_buffer(const Device *device, Buffer *buffer) {
  device->vk.DestroyBuffer(device->handle, buffer->handle, NULL);
  device->vk.FreeMemory(device->handle, buffer->memory, NULL);
  *buffer = (Buffer){0};
}

nn_status nnrt_copy_now(const Device *device, Binding from, const Buffer *to,
                        int64_t offset) {
  VkCommandBuffer commands = VK_NULL_HANDLE;
  TRY(nnrt_begin_commands(device, &commands));
  VkBufferCopy copy = {from.offset, offset, from.bytes};
  nnrt_record_barrier(device, commands, /*forHost=*/false);
  device->vk.CmdCopyBuffer(commands, from.buffer->handle, to->handle, 1, &copy);
  nnrt_record_barrier(device, commands, /*forHost=*/true);
  TRY_VULKAN(device->vk.EndCommandBuffer(commands));
  TRY(nnrt_submit_and_wait(device, commands));
  device->vk.FreeCommandBuffers(device->handle, device->commandPool, 1,
                                &commands);
  return success();
}

/// Gives the first piece of a copy of `bytes`, in the transfer buffer.
static nn_status stage(Device *device, int64_t bytes, Binding *piece) {
  *piece = (Binding){&device->transfer, 0, least(bytes, 16 << 20), false};
  if (piece->bytes <= device->transfer.bytes)
    return success();
  nnrt_destroy_buffer(device, &device->transfer);
  return nnrt_create_buffer(device, piece->bytes, kOnHost, &device->transfer);
}

static void fill(char *to, const char *from, int64_t done, int64_t bytes) {
  from ? memcpy(to, from + done, bytes) : memset(to, 0, bytes);
}

nn_status nnrt_upload(Device *device, Binding to, const char *from) {
  if (to.buffer->mapped) {
    fill(to.buffer->mapped + to.offset, from, 0, to.bytes);
    return success();
  }
  Binding piece;
  for (int64_t done = 0; done < to.bytes; done += piece.bytes) {
    TRY(stage(device, to.bytes - done, &piece));
    fill(device->transfer.mapped, from, done, piece.bytes);
    TRY(nnrt_copy_now(device, piece, to.buffer, to.offset + done));
  }
  return success();
}

nn_status nnrt_download(Device *device, char *to, Binding from) {
  if (from.buffer->isCached) {
    memcpy(to, from.buffer->mapped + from.offset, from.bytes);
    return success();
  }
  Binding piece;
  for (int64_t done = 0; done < from.bytes; done += piece.bytes) {
    TRY(stage(device, from.bytes - done, &piece));
    Binding source = {from.buffer, from.offset + done, piece.bytes, false};
    TRY(nnrt_copy_now(device, source, &device->transfer, 0));
    memcpy(to + done, device->transfer.mapped, piece.bytes);
  }
  return success();
}

/// Weights beyond one allocation lie in pieces that overlap by the most that a
/// kernel binds of them, so every binding is whole in one.
nn_status nnrt_upload_weights(Device *device) {
  const int64_t total = nnrt_program.weightBytes;
  int64_t most = least(device->has.maxAllocation / 2, INT64_MAX / 4) * 2;
  most = __builtin_align_down(most, kAlignment) - kAlignment;
  int64_t overlap = __builtin_align_up(least(most / 2, 128 << 20), kAlignment);
  device->weightStride = total <= most ? total + 1 : most - overlap;
  int64_t pieces = total / device->weightStride + 1;
  if (!(device->weights = calloc(pieces, sizeof(Buffer))))
    return outOfMemory();
  for (int64_t start = 0; device->weightPieces < pieces;
       start += device->weightStride) {
    Buffer *piece = &device->weights[device->weightPieces++];
    Binding all = {piece, 0, least(total - start, most), true};
    TRY(nnrt_create_buffer(device, all.bytes, kOnDevice, piece));
    TRY(nnrt_upload(device, all, nnrt_program.weights + start));
  }
  nnrt_destroy_buffer(device, &device->transfer);
  return success();
}
