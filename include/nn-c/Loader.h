/* The loader's C API: opens the artifact of any target by its path, whatever
 * its prefix. It needs neither LLVM nor MLIR. */

#ifndef NN_C_LOADER_H
#define NN_C_LOADER_H

#include "nn-c/Artifact.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NNLoadedModel NNLoadedModel;

/** A failure, which the caller destroys. Functions return null on success. */
typedef struct NNError NNError;

const char *nnErrorGetMessage(const NNError *error);
void nnErrorDestroy(NNError *error);

/** Reads an artifact's description, and runs none of its code. The file is
 * mapped, as any shared library is: processes share its memory, and it may be
 * replaced or deleted, but not changed in place. */
NNError *nnModelOpen(const char *path, NNLoadedModel **model);

/** Like nnModelOpen, on a copy in memory: the file or buffer may then change,
 * and the file may lie in a `noexec` folder. */
NNError *nnModelOpenCopy(const char *path, NNLoadedModel **model);
NNError *nnModelOpenBytes(const void *data, size_t size, NNLoadedModel **model);

void nnModelClose(NNLoadedModel *model);

/** The size of the artifact, and a copy of a range that lies within it. */
size_t nnModelGetArtifactSize(const NNLoadedModel *model);
void nnModelReadArtifact(const NNLoadedModel *model, size_t offset, void *data,
                         size_t size);

/** Valid until the model is closed. */
const nn_model_info *nnModelDescribe(const NNLoadedModel *model);

/** The artifact's `role`. */
int32_t nnModelGetRole(const NNLoadedModel *model, int32_t input);

/** The artifact's `devices`. */
NNError *nnModelListDevices(const NNLoadedModel *model, nn_device_info *devices,
                            int32_t *count);

/** The artifact's `create`. It must succeed, once, before the calls below.
 * `options` may be null. */
NNError *nnModelStart(NNLoadedModel *model, const nn_options *options);

/** The artifact's functions of the same names. Threads may call them at once.
 */
NNError *nnModelQuery(const NNLoadedModel *model, const nn_tensor *inputs,
                      nn_tensor *outputs, size_t *workspaceBytes);
NNError *nnModelRun(const NNLoadedModel *model, const nn_tensor *inputs,
                    const nn_tensor *outputs, void *workspace,
                    size_t workspaceBytes);
NNError *nnModelInvoke(const NNLoadedModel *model, const nn_tensor *inputs,
                       nn_tensor *outputs, void *workspace,
                       size_t workspaceBytes, nn_call_options *options);
NNError *nnModelProfile(const NNLoadedModel *model,
                        const nn_kernel_profile **kernels, int32_t *count);
NNError *nnModelRecover(const NNLoadedModel *model);
NNError *nnModelAllocate(const NNLoadedModel *model, size_t bytes, void **data);
void nnModelRelease(const NNLoadedModel *model, void *data);
NNError *nnModelCopy(const NNLoadedModel *model, void *to, const void *from,
                     size_t bytes);

#ifdef __cplusplus
}
#endif

#endif /* NN_C_LOADER_H */
