// The two ways to reach an artifact's functions.

#ifndef NN_RUNTIME_LOADER_BACKEND_H
#define NN_RUNTIME_LOADER_BACKEND_H

#include "ArtifactFile.h"

#include <memory>

namespace mlir::nn::runtime {

/// Mirrors the artifact's C interface.
class Backend {
public:
  virtual ~Backend() = default;
  virtual bool isInProcess() const = 0;
  virtual Status create(const nn_options &options) = 0;
  virtual Status query(const nn_tensor *inputs, nn_tensor *outputs,
                       size_t &workspaceBytes) = 0;
  virtual Status run(const nn_tensor *inputs, const nn_tensor *outputs,
                     void *workspace, size_t workspaceBytes) = 0;
  virtual Status invoke(const nn_tensor *inputs, nn_tensor *outputs,
                        void *workspace, size_t workspaceBytes,
                        nn_call_options *options) = 0;
  virtual Status profile(const nn_kernel_profile *&kernels, int32_t &count) = 0;
  virtual Status devices(nn_device_info *devices, int32_t &count) = 0;
  virtual Status recover() { return {}; }
  virtual Status allocate(size_t, void *&) {
    return Status::failure("this model cannot keep tensors: it runs in another "
                           "process, or is of release 0.1");
  }
  virtual void release(void *) {}
  virtual Status copy(void *, const void *, size_t) {
    return Status::failure("this model has allocated nothing");
  }
};

/// Loads `artifact`, which was mapped from `file`, into this process.
Status createNativeBackend(const ArtifactFile &artifact, const File &file,
                           std::unique_ptr<Backend> &backend);

/// Runs `artifact`, which must outlive the result, in a child process that
/// starts at `create`.
std::unique_ptr<Backend> createRemoteBackend(const ArtifactFile &artifact);

} // namespace mlir::nn::runtime

#endif // NN_RUNTIME_LOADER_BACKEND_H
