// The weights that an artifact with variants packs for the one that runs.

#ifndef NN_RUNTIME_EMBEDDED_PACKEDWEIGHTS_H
#define NN_RUNTIME_EMBEDDED_PACKEDWEIGHTS_H

#include "Pool.h"

#ifdef NN_VARIANTS
/// Sets `model->packedWeights`. Models of one variant share them.
nn_status nnrt_acquire_weights(nn_model *model);
void nnrt_release_weights(nn_model *model);

/// Runs `count` tasks on the threads of a model that has not had a call yet.
void nnrt_share_tasks(nn_model *model, Task task, void *captures,
                      int64_t count);
#else
static inline nn_status nnrt_acquire_weights(nn_model *model) {
  return success();
}
static inline void nnrt_release_weights(nn_model *model) {}
#endif

#endif // NN_RUNTIME_EMBEDDED_PACKEDWEIGHTS_H
