// A plan is the work that the host program asked for on one set of input
// shapes: a list of steps, and the command buffer that does them.

#ifndef NN_RUNTIME_EMBEDDED_VULKAN_PLAN_H
#define NN_RUNTIME_EMBEDDED_VULKAN_PLAN_H

#include "Device.h"

/// The 128 bytes of push constants that every device has.
enum { kMaxPushWords = 32 };
/// Step.shader for a copy.
enum { kCopy = -1 };

/// A dispatch, or a copy from its first binding to its second.
typedef struct Step {
  int32_t shader;
  int32_t firstBinding, bindingCount;
  uint32_t groups[2];
  uint32_t constants[kMaxPushWords];
  /// For the profile. `site` is -1 unless the step is a kernel's first, and
  /// then `siteEnd` is the step after its last.
  int64_t site, flops;
  int32_t siteEnd;
} Step;

/// What a slot of Plan.flags reports.
typedef enum Flag {
  kMustBeFalse,
  kMustBeTrue,
  /// Set by a kernel whose loops the device ended early.
  kLoopWasCut,
  /// An element that the host program reads.
  kValue
} Flag;

struct Plan {
  Plan *next;
  Step *steps;
  Binding *bindings;
  Flag *flagKinds;
  int32_t stepCount, bindingCount, flagCount;

  /// kAlignment bytes for each flag, which the host clears and later reads.
  /// The tables of pooled shaders follow.
  Buffer flags;
  int64_t tableEnd;
  VkDescriptorPool descriptors;
  VkQueryPool timestamps;
  VkCommandBuffer commands;
  /// The input extents, then where each input and output lies on the device.
  int64_t key[];
};

/// Adds an empty step, or returns null if out of memory.
Step *nnrt_add_step(Plan *plan, int32_t shader);
/// Adds a binding to the last step.
bool nnrt_add_binding(Plan *plan, Binding binding);
bool nnrt_add_copy(Plan *plan, Binding from, const Buffer *to, int64_t offset);
/// Returns the new flag's offset in `plan->flags`, or -1.
int64_t nnrt_add_flag(Plan *plan, Flag kind);

/// Records the steps, if that is not done yet, and runs them.
nn_status nnrt_execute_plan(nn_model *model, Plan *plan);

/// Takes a plan back to having no steps.
void nnrt_clear_plan(const Device *device, Plan *plan);

/// Frees `*plans` and those after it.
void nnrt_destroy_plans(const Device *device, Plan **plans);

/// Clears the plans that use `buffer`.
void nnrt_forget_buffer(const Device *device, const Buffer *buffer);

/// The state of one pass through the host program, which passes it back to the
/// functions of Trace.c.
typedef struct Trace {
  Call *call;
  nn_model *model;
  Plan *plan;
  nn_status status;
  /// If not negative, nothing is added to the plan, and the check that has this
  /// many before it fails. That makes the host program give its message.
  int32_t failingCheck;
  /// Whether the steps depend on data or on the seed, so that the plan serves
  /// only this run.
  bool isOneOff;
  /// Where the heap starts in the arena.
  int64_t heapOffset;
  int32_t firstStepOfKernel;
} Trace;

/// The memory behind an address of the host program's.
Binding nnrt_locate(const Device *device, const char *address, int64_t bytes);

#endif // NN_RUNTIME_EMBEDDED_VULKAN_PLAN_H
