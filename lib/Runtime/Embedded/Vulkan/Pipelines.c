// Builds pipelines, and keeps the driver's cache of them in a file.

#include "Device.h"

enum { kMostCacheBytes = 1 << 28, kPathBytes = 4096 };

/// FNV-1a.
static uint64_t hash(uint64_t state, const void *data, size_t bytes) {
  for (const uint8_t *byte = data; bytes--; ++byte)
    state = (state ^ *byte) * 0x100000001b3;
  return state;
}

static const uint64_t kFirstHash = 0xcbf29ce484222325;

/// The file is for one set of shaders on one driver.
static bool findCache(const Device *device, char *path) {
  const char *folder = secure_getenv("NN_VULKAN_CACHE");
  if (!folder || !*folder)
    return false;
  uint64_t key = hash(kFirstHash, device->has.cacheKey, VK_UUID_SIZE);
  for (int32_t i = 0; i < nnrt_program.shaderCount; ++i)
    key = hash(key, nnrt_program.shaders[i].code,
               nnrt_program.shaders[i].codeBytes);
  return snprintf(path, kPathBytes, "%s/%016lx.pipelines", folder, key) <
         kPathBytes;
}

/// Drivers trust the data, so a file that is damaged counts as absent.
typedef struct CacheHeader {
  uint64_t bytes, checksum;
} CacheHeader;

nn_status nnrt_open_cache(Device *device) {
  char path[kPathBytes];
  if (!findCache(device, path))
    return success();
  VkPipelineCacheCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  CacheHeader header;
  void *data = NULL;
  FILE *file = fopen(path, "re");
  if (file && fread(&header, sizeof header, 1, file) &&
      header.bytes < kMostCacheBytes && (data = malloc(header.bytes + 1)) &&
      fread(data, header.bytes, 1, file) &&
      hash(kFirstHash, data, header.bytes) == header.checksum) {
    info.initialDataSize = header.bytes;
    info.pInitialData = data;
  }
  if (file)
    fclose(file);
  VkResult result = device->vk.CreatePipelineCache(device->handle, &info, NULL,
                                                   &device->cache);
  free(data);
  return nnrt_vulkan_status(result);
}

static void writeCache(const Device *device, const void *data, size_t bytes) {
  char path[kPathBytes], draft[kPathBytes + 64];
  if (!findCache(device, path))
    return;
  snprintf(draft, sizeof draft, "%s.%d.%p", path, getpid(), (void *)device);
  FILE *file = fopen(draft, "wxe");
  if (!file)
    return;
  CacheHeader header = {bytes, hash(kFirstHash, data, bytes)};
  bool isWhole =
      fwrite(&header, sizeof header, 1, file) && fwrite(data, bytes, 1, file);
  if (fclose(file) || !isWhole || rename(draft, path))
    remove(draft);
}

void nnrt_store_cache(Device *device) {
  const Instance *vk = &device->vk;
  size_t bytes = 0;
  if (!device->cache || !device->cacheGrew ||
      vk->GetPipelineCacheData(device->handle, device->cache, &bytes, NULL))
    return;
  device->cacheGrew = false;
  void *data = malloc(bytes + 1);
  if (data &&
      !vk->GetPipelineCacheData(device->handle, device->cache, &bytes, data))
    writeCache(device, data, bytes);
  free(data);
}

enum { kMostAddedWords = 16 };

/// Copies a module, adding the mode in which f32 keeps NaN and infinity.
/// Returns the copy's bytes.
static size_t addFloatControls(const Shader *shader, uint32_t *copy) {
  enum { kExtension = 10, kEntryPoint = 15, kMode = 16, kCapability = 17 };
  enum { kHeaderWords = 5, kPreserveMode = 4461, kPreserveCapability = 4466 };
  static const char name[24] = "SPV_KHR_float_controls";
  const uint32_t *from = shader->code,
                 *end = from + shader->codeBytes / sizeof *from;
  uint32_t *to = copy;
  while (from < shader->code + kHeaderWords)
    *to++ = *from++;
  for (; (uint16_t)*from == kCapability; from += 2, to += 2)
    memcpy(to, from, 2 * sizeof *from);
  *to++ = 2 << 16 | kCapability;
  *to++ = kPreserveCapability;
  *to++ = (1 + sizeof name / 4) << 16 | kExtension;
  to = (uint32_t *)memcpy(to, name, sizeof name) + sizeof name / 4;
  for (uint32_t words; from < end; from += words) {
    words = *from >> 16;
    to = (uint32_t *)memcpy(to, from, words * sizeof *from) + words;
    if ((uint16_t)*from == kEntryPoint) {
      uint32_t mode[] = {4 << 16 | kMode, from[2], kPreserveMode, 32};
      to = (uint32_t *)memcpy(to, mode, sizeof mode) + 4;
    }
  }
  return (to - copy) * sizeof *to;
}

static nn_status createModule(const Device *device, const Shader *shader,
                              VkShaderModule *module) {
  VkShaderModuleCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = shader->codeBytes,
      .pCode = shader->code};
  uint32_t *copy = NULL;
  if (device->has.features & kFloatControls) {
    if (!(copy = malloc(shader->codeBytes + kMostAddedWords * sizeof *copy)))
      return outOfMemory();
    info.codeSize = addFloatControls(shader, copy);
    info.pCode = copy;
  }
  VkResult result =
      device->vk.CreateShaderModule(device->handle, &info, NULL, module);
  free(copy);
  return nnrt_vulkan_status(result);
}

static nn_status createLayout(const Device *device, const Shader *shader,
                              Pipeline *pipeline) {
  const Instance *vk = &device->vk;
  VkDescriptorSetLayoutBinding bindings[shader->bindingCount + 1];
  for (int32_t i = 0; i < shader->bindingCount; ++i)
    bindings[i] =
        (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                       VK_SHADER_STAGE_COMPUTE_BIT, NULL};
  VkDescriptorSetLayoutCreateInfo set = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = shader->bindingCount,
      .pBindings = bindings};
  if (!pipeline->setLayout)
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
  return nnrt_vulkan_status(vk->CreatePipelineLayout(device->handle, &layout,
                                                     NULL, &pipeline->layout));
}

nn_status nnrt_build_pipeline(Device *device, Pipeline *pipeline) {
  if (pipeline->handle)
    return success();
  const Instance *vk = &device->vk;
  const Shader *shader = &nnrt_program.shaders[pipeline->form];
  if (!pipeline->layout)
    TRY(createLayout(device, shader, pipeline));
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .pName = "main"},
      .layout = pipeline->layout};
  if (nnrt_find_features(shader) & kSubgroups)
    info.stage.flags =
        VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      NULL, shader->matrix.subgroup};
  if (size.requiredSubgroupSize &&
      size.requiredSubgroupSize != device->has.subgroupSize)
    info.stage.pNext = &size;
  TRY(createModule(device, shader, &info.stage.module));
  VkResult result = vk->CreateComputePipelines(device->handle, device->cache, 1,
                                               &info, NULL, &pipeline->handle);
  vk->DestroyShaderModule(device->handle, info.stage.module, NULL);
  device->cacheGrew = true;
  return nnrt_vulkan_status(result);
}

void nnrt_destroy_pipelines(Device *device) {
  const Instance *vk = &device->vk;
  for (int32_t i = 0; i < nnrt_program.shaderCount; ++i) {
    const Pipeline *pipeline = &device->pipelines[i];
    vk->DestroyPipeline(device->handle, pipeline->handle, NULL);
    vk->DestroyPipelineLayout(device->handle, pipeline->layout, NULL);
    vk->DestroyDescriptorSetLayout(device->handle, pipeline->setLayout, NULL);
  }
  vk->DestroyPipelineCache(device->handle, device->cache, NULL);
}
