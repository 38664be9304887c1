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

  /// Reads the artifact's description, and runs none of its code. The file is
  /// mapped, as any shared library is: processes share its memory, and it may
  /// be replaced or deleted, but not changed in place.
  static Status open(const std::string &path, std::unique_ptr<Model> &model);

  /// Like `open`, on a copy in memory: the file may then change, and may lie in
  /// a `noexec` folder.
  static Status openCopy(const std::string &path,
                         std::unique_ptr<Model> &model);
  static Status openBytes(std::string_view bytes,
                          std::unique_ptr<Model> &model);

  /// The size of the artifact, and a copy of a range that lies within it.
  size_t getArtifactSize() const;
  void readArtifact(size_t offset, void *data, size_t size) const;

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
  Status invoke(const nn_tensor *inputs, nn_tensor *outputs, void *workspace,
                size_t workspaceBytes, nn_call_options *options) const;
  Status profile(const nn_kernel_profile *&kernels, int32_t &count) const;
  Status recover() const;
  Status allocate(size_t bytes, void *&data) const;
  void release(void *data) const;
  Status copy(void *to, const void *from, size_t bytes) const;

  /// Lists the devices that `start` can choose from.
  Status devices(std::vector<nn_device_info> &devices) const;

private:
  Model();

  template <typename Map>
  static Status load(const std::string &name, Map map,
                     std::unique_ptr<Model> &result);

  std::unique_ptr<ArtifactFile> file;
  std::unique_ptr<Backend> backend;
};

} // namespace mlir::nn::runtime

#endif // NN_RUNTIME_MODEL_H
