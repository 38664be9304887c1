// Turns a list of steps into one command buffer, and runs it.

#include "Plan.h"

/// Makes room for one more of `count` items. Capacities are powers of two.
static bool grow(void *itemsAddress, int32_t count, size_t itemBytes) {
  void **items = itemsAddress;
  if (count & (count - 1))
    return true;
  void *larger =
      count < 1 << 30
          ? realloc(*items, (count ? 2 * (size_t)count : 1) * itemBytes)
          : NULL;
  if (larger)
    *items = larger;
  return larger;
}

Step *nnrt_add_step(Plan *plan, int32_t shader) {
  if (!grow(&plan->steps, plan->stepCount, sizeof(Step)))
    return NULL;
  Step *step = &plan->steps[plan->stepCount++];
  *step =
      (Step){.shader = shader, .firstBinding = plan->bindingCount, .site = -1};
  return step;
}

bool nnrt_add_binding(Plan *plan, Binding binding) {
  if (!grow(&plan->bindings, plan->bindingCount, sizeof(Binding)))
    return false;
  plan->bindings[plan->bindingCount++] = binding;
  ++plan->steps[plan->stepCount - 1].bindingCount;
  return true;
}

bool nnrt_add_copy(Plan *plan, Binding from, const Buffer *to, int64_t offset) {
  return from.bytes == 0 ||
         (nnrt_add_step(plan, kCopy) && nnrt_add_binding(plan, from) &&
          nnrt_add_binding(plan, (Binding){to, offset, from.bytes, true}));
}

int64_t nnrt_add_flag(Plan *plan, Flag kind) {
  if (!grow(&plan->flagKinds, plan->flagCount, sizeof(Flag)))
    return -1;
  plan->flagKinds[plan->flagCount] = kind;
  return (int64_t)plan->flagCount++ * kAlignment;
}

/// Whether `step` must wait for a step that has a binding from `unordered` on.
static bool conflicts(const Plan *plan, const Step *step, int32_t unordered) {
  // Beyond this, a needless barrier costs less than looking for a reason.
  enum { kMostUnordered = 1024 };
  if (step->firstBinding - unordered > kMostUnordered)
    return true;
  const Binding *own = plan->bindings + step->firstBinding;
  for (const Binding *a = plan->bindings + unordered; a < own; ++a)
    for (const Binding *b = own; b < own + step->bindingCount; ++b)
      if ((a->written || b->written) && a->buffer == b->buffer &&
          a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes)
        return true;
  return false;
}

static const Shader *getForm(const Device *device, const Step *step) {
  return &nnrt_program.shaders[device->pipelines[step->shader].form];
}

static int64_t getTableBytes(const Device *device, const Step *step) {
  if (step->shader == kCopy || !getForm(device, step)->isPooled)
    return 0;
  return __builtin_align_up(step->bindingCount * sizeof(uint32_t), kAlignment);
}

/// A pooled shader binds a table, a window on the arena, one on the weights,
/// and perhaps the loop flag. The table has the word at which each tensor
/// starts in its window, negated bit by bit for the weights.
static nn_status pool(const Device *device, Plan *plan, const Step *step,
                      Binding *pooled) {
  const Binding *own = plan->bindings + step->firstBinding;
  int32_t count = step->bindingCount;
  if (own[count - 1].buffer == &plan->flags)
    pooled[3] = own[--count];
  pooled[0] = pooled[1] = pooled[2] = (Binding){
      &plan->flags, plan->tableEnd, getTableBytes(device, step), false};
  plan->tableEnd += pooled[0].bytes;
  for (const Binding *next = own; next < own + count; ++next) {
    Binding *window = &pooled[next->buffer == &device->arena ? 1 : 2];
    if (window->buffer == &plan->flags)
      *window = *next;
    int64_t end = window->offset + window->bytes;
    end = end > next->offset + next->bytes ? end : next->offset + next->bytes;
    if (next->offset < window->offset)
      window->offset = next->offset;
    window->bytes = end - window->offset;
    if (window->buffer != next->buffer || window->bytes > INT32_MAX ||
        window->bytes > device->has.limits.maxStorageBufferRange)
      return unsupported(
          "a kernel has more tensors than the Vulkan device's "
          "maxPerStageDescriptorStorageBuffers, and they lie further apart "
          "than its maxStorageBufferRange");
  }
  if (pooled[2].buffer == &plan->flags)
    pooled[2] = pooled[1];
  int32_t *table = (int32_t *)(plan->flags.mapped + pooled[0].offset);
  for (int32_t i = 0; i < count; ++i)
    table[i] = own[i].buffer == &device->arena
                   ? (own[i].offset - pooled[1].offset) / 4
                   : ~((own[i].offset - pooled[2].offset) / 4);
  return success();
}

static nn_status recordDispatch(Device *device, Plan *plan, const Step *step) {
  const Instance *vk = &device->vk;
  const Shader *shader = getForm(device, step);
  Pipeline *pipeline = &device->pipelines[step->shader];
  TRY(nnrt_build_pipeline(device, pipeline));
  VkDescriptorSetAllocateInfo allocation = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
      .descriptorPool = plan->descriptors,
      .descriptorSetCount = 1,
      .pSetLayouts = &pipeline->setLayout};
  VkDescriptorSet set;
  TRY_VULKAN(vk->AllocateDescriptorSets(device->handle, &allocation, &set));
  Binding pooled[4];
  if (shader->isPooled)
    TRY(pool(device, plan, step, pooled));
  for (int32_t i = 0; i < shader->bindingCount; ++i) {
    const Binding *binding =
        shader->isPooled ? &pooled[i] : &plan->bindings[step->firstBinding + i];
    VkDescriptorBufferInfo range = {binding->buffer->handle, binding->offset,
                                    binding->bytes};
    VkWriteDescriptorSet write = {
        .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
        .dstSet = set,
        .dstBinding = i,
        .descriptorCount = 1,
        .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
        .pBufferInfo = &range};
    vk->UpdateDescriptorSets(device->handle, 1, &write, 0, NULL);
  }
  if (device->logs)
    dprintf(2, "nn-mlir: dispatch %s; %lu workgroups; %ld flops\n",
            shader->label, (unsigned long)step->groups[0] * step->groups[1],
            step->flops);

  VkCommandBuffer commands = plan->commands;
  vk->CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                      pipeline->handle);
  vk->CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                            pipeline->layout, 0, 1, &set, 0, NULL);
  uint32_t words = shader->pushWords;
  if (words)
    vk->CmdPushConstants(commands, pipeline->layout,
                         VK_SHADER_STAGE_COMPUTE_BIT, 0,
                         words * sizeof(uint32_t), step->constants);
  vk->CmdDispatch(commands, step->groups[0], step->groups[1], 1);
  return success();
}

static void recordCopy(const Device *device, const Plan *plan,
                       const Step *step) {
  const Binding *from = &plan->bindings[step->firstBinding], *to = from + 1;
  VkBufferCopy copy = {from->offset, to->offset, from->bytes};
  if (device->logs)
    dprintf(2, "nn-mlir: copy %ld\n", from->bytes);
  device->vk.CmdCopyBuffer(plan->commands, from->buffer->handle,
                           to->buffer->handle, 1, &copy);
}

static nn_status createResources(const Device *device, Plan *plan, bool timed) {
  const Instance *vk = &device->vk;
  int64_t bytes = plan->tableEnd = (int64_t)plan->flagCount * kAlignment;
  for (int32_t i = 0; i < plan->stepCount; ++i)
    bytes += getTableBytes(device, &plan->steps[i]);
  if (bytes)
    TRY(nnrt_create_buffer(device, bytes, kOnHost, &plan->flags));
  VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                               plan->bindingCount + 1};
  VkDescriptorPoolCreateInfo pool = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
      .maxSets = plan->stepCount + 1,
      .poolSizeCount = 1,
      .pPoolSizes = &size};
  TRY_VULKAN(vk->CreateDescriptorPool(device->handle, &pool, NULL,
                                      &plan->descriptors));
  VkQueryPoolCreateInfo queries = {.sType =
                                       VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = plan->stepCount + 1};
  if (timed)
    TRY_VULKAN(
        vk->CreateQueryPool(device->handle, &queries, NULL, &plan->timestamps));
  return success();
}

static nn_status record(Device *device, Plan *plan, bool timed) {
  const Instance *vk = &device->vk;
  TRY(createResources(device, plan, timed));
  TRY(nnrt_begin_commands(device, &plan->commands));
  if (timed)
    vk->CmdResetQueryPool(plan->commands, plan->timestamps, 0,
                          plan->stepCount + 1);
  int32_t unordered = 0;
  for (int32_t i = 0; i <= plan->stepCount; ++i) {
    bool isEnd = i == plan->stepCount;
    // Timed steps run one at a time, each from one timestamp to the next. So do
    // pooled ones, whose windows cover more than they use.
    if (isEnd || timed || device->hasPooledForms ||
        conflicts(plan, &plan->steps[i], unordered)) {
      nnrt_record_barrier(device, plan->commands, /*forHost=*/isEnd);
      if (device->logs)
        dprintf(2, "nn-mlir: barrier\n");
      unordered = isEnd ? 0 : plan->steps[i].firstBinding;
    }
    if (timed)
      vk->CmdWriteTimestamp(plan->commands,
                            VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                            plan->timestamps, i);
    if (isEnd)
      break;
    if (plan->steps[i].shader == kCopy)
      recordCopy(device, plan, &plan->steps[i]);
    else
      TRY(recordDispatch(device, plan, &plan->steps[i]));
  }
  nnrt_store_cache(device);
  return nnrt_vulkan_status(vk->EndCommandBuffer(plan->commands));
}

static nn_status addToProfile(nn_model *model, const Plan *plan) {
  const Device *device = model->device;
  for (int32_t i = 0; i < plan->stepCount; ++i) {
    const Step *step = &plan->steps[i];
    if (step->site < 0)
      continue;
    uint64_t times[2];
    for (int j = 0; j < 2; ++j)
      TRY_VULKAN(device->vk.GetQueryPoolResults(
          device->handle, plan->timestamps, j ? step->siteEnd : i, 1,
          sizeof *times, &times[j], sizeof *times,
          VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    uint64_t ticks =
        (times[1] - times[0]) & (UINT64_MAX >> (64 - device->timestampBits));
    nnrt_record_kernel(model, step->site,
                       ticks * (double)device->has.limits.timestampPeriod,
                       step->flops);
  }
  return success();
}

nn_status nnrt_execute_plan(nn_model *model, Plan *plan) {
  if (!plan->commands)
    TRY(record(model->device, plan, model->profile));
  if (plan->flagCount)
    memset(plan->flags.mapped, 0, (size_t)plan->flagCount * kAlignment);
  TRY(nnrt_submit_and_wait(model->device, plan->commands));
  for (int32_t i = 0; i < plan->flagCount; ++i)
    if (plan->flagKinds[i] == kLoopWasCut &&
        plan->flags.mapped[(int64_t)i * kAlignment])
      return unsupported("the Vulkan device ended a kernel's loop early; "
                         "lavapipe allows 65,535 iterations per invocation");
  return model->profile ? addToProfile(model, plan) : success();
}

void nnrt_clear_plan(const Device *device, Plan *plan) {
  const Instance *vk = &device->vk;
  if (plan->commands)
    vk->FreeCommandBuffers(device->handle, device->commandPool, 1,
                           &plan->commands);
  vk->DestroyQueryPool(device->handle, plan->timestamps, NULL);
  vk->DestroyDescriptorPool(device->handle, plan->descriptors, NULL);
  nnrt_destroy_buffer(device, &plan->flags);
  free(plan->steps);
  free(plan->bindings);
  free(plan->flagKinds);
  *plan = (Plan){.next = plan->next};
}

void nnrt_destroy_plans(const Device *device, Plan **plans) {
  while (*plans) {
    Plan *plan = *plans;
    *plans = plan->next;
    nnrt_clear_plan(device, plan);
    free(plan);
  }
}

void nnrt_forget_buffer(const Device *device, const Buffer *buffer) {
  for (Plan *plan = device->plans; plan; plan = plan->next)
    for (int32_t i = 0; i < plan->bindingCount; ++i)
      if (plan->bindings[i].buffer == buffer)
        nnrt_clear_plan(device, plan);
}
