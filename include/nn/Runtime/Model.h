// Loads and runs the artifact of any target, without LLVM or MLIR.

#ifndef NN_RUNTIME_MODEL_H
#define NN_RUNTIME_MODEL_H

#include "nn/Runtime/Description.h"

#include <memory>

namespace mlir::nn::runtime {

struct ArtifactFile;
class Backend;

/// An artifact for this machine runs in this process, one for another
/// architecture under qemu-user, and one for wasm32 in Node. The environment
/// variables NN_QEMU and NN_NODE replace those commands; with NN_QEMU set,
/// every shared library runs under it.
///
/// After `start`, all methods may be called from several threads at once.
class Model {
public:
  ~Model();

  /// Reads the artifact's description, and runs none of its code.
  static Status open(const std::string &path, std::unique_ptr<Model> &model);

  const Description &getDescription() const;

  /// Whether calls stay in this process, so that timing them means something.
  bool isInProcess() const;

  /// The artifact's `create`. It must succeed, once, before the calls below.
  Status start(const nn_options &options);

  /// The artifact's functions of the same names. Messages gain the types and
  /// shapes that were given.
  Status query(const nn_tensor *inputs, nn_tensor *outputs,
               size_t &workspaceBytes) const;
  Status run(const nn_tensor *inputs, const nn_tensor *outputs, void *workspace,
             size_t workspaceBytes) const;
  Status profile(const nn_kernel_profile *&kernels, int32_t &count) const;

  /// Lists the devices that `start` can choose from.
  Status devices(std::vector<nn_device_info> &devices) const;

private:
  Model();

  std::unique_ptr<ArtifactFile> file;
  std::unique_ptr<Backend> backend;
};

} // namespace mlir::nn::runtime

#endif // NN_RUNTIME_MODEL_H
