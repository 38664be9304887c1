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

static nn_status recordDispatch(const Device *device, const Plan *plan,
                                const Step *step) {
  const Instance *vk = &device->vk;
  const Pipeline *pipeline = &device->pipelines[step->shader];
  VkDescriptorSetAllocateInfo allocation = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
      .descriptorPool = plan->descriptors,
      .descriptorSetCount = 1,
      .pSetLayouts = &pipeline->setLayout};
  VkDescriptorSet set;
  TRY_VULKAN(vk->AllocateDescriptorSets(device->handle, &allocation, &set));
  for (int32_t i = 0; i < step->bindingCount; ++i) {
    const Binding *binding = &plan->bindings[step->firstBinding + i];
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

  VkCommandBuffer commands = plan->commands;
  vk->CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                      pipeline->handle);
  vk->CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                            pipeline->layout, 0, 1, &set, 0, NULL);
  uint32_t words = nnrt_program.shaders[step->shader].pushWords;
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
  device->vk.CmdCopyBuffer(plan->commands, from->buffer->handle,
                           to->buffer->handle, 1, &copy);
}

static nn_status createResources(const Device *device, Plan *plan, bool timed) {
  const Instance *vk = &device->vk;
  if (plan->flagCount)
    TRY(nnrt_create_buffer(device, (int64_t)plan->flagCount * kAlignment,
                           /*mapped=*/true, &plan->flags));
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

static nn_status record(const Device *device, Plan *plan, bool timed) {
  const Instance *vk = &device->vk;
  TRY(createResources(device, plan, timed));
  TRY(nnrt_begin_commands(device, &plan->commands));
  if (timed)
    vk->CmdResetQueryPool(plan->commands, plan->timestamps, 0,
                          plan->stepCount + 1);
  int32_t unordered = 0;
  for (int32_t i = 0; i <= plan->stepCount; ++i) {
    bool isEnd = i == plan->stepCount;
    // Timed steps run one at a time, each from one timestamp to the next.
    if (isEnd || timed || conflicts(plan, &plan->steps[i], unordered)) {
      nnrt_record_barrier(device, plan->commands, /*forHost=*/isEnd);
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
  return nnrt_vulkan_status(vk->EndCommandBuffer(plan->commands));
}

static nn_status addToProfile(nn_model *model, const Plan *plan) {
  const Device *device = model->device;
  for (int32_t i = 0; i < plan->stepCount; ++i) {
    const Step *step = &plan->steps[i];
    if (step->site < 0)
      continue;
    uint64_t times[2];
    TRY_VULKAN(device->vk.GetQueryPoolResults(
        device->handle, plan->timestamps, i, 2, sizeof times, times,
        sizeof *times, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    uint64_t ticks =
        (times[1] - times[0]) & (UINT64_MAX >> (64 - device->timestampBits));
    nnrt_record_kernel(model, step->site,
                       ticks * (double)device->limits.timestampPeriod,
                       step->flops);
  }
  return success();
}

nn_status nnrt_execute_plan(nn_model *model, Plan *plan) {
  if (!plan->commands)
    TRY(record(model->device, plan, model->profile));
  if (plan->flagCount)
    memset(plan->flags.mapped, 0, plan->flags.bytes);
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
