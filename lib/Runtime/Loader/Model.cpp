#include "nn/Runtime/Model.h"

#include "Backend.h"

#include "nn/Runtime/Cores.h"

#include <cstdlib>
#include <cstring>

using namespace mlir::nn::runtime;

#if defined(__x86_64__)
static constexpr std::string_view hostArchitecture = "x86_64";
#elif defined(__aarch64__)
static constexpr std::string_view hostArchitecture = "aarch64";
#else
static constexpr std::string_view hostArchitecture = "other";
#endif

Model::Model() : file(std::make_unique<ArtifactFile>()) {}
Model::~Model() = default;

template <typename Map>
Status Model::load(const std::string &name, Map map,
                   std::unique_ptr<Model> &result) {
  std::unique_ptr<Model> model(new Model());
  ArtifactFile &artifact = *model->file;
  File file;
  Status status = map(artifact, file);
  if (!status.failed()) {
    if (artifact.architecture == hostArchitecture && !getenv("NN_QEMU"))
      status = createNativeBackend(artifact, file, model->backend);
    else
      model->backend = createRemoteBackend(artifact);
  }
  if (status.failed())
    return Status::failure("cannot load " + name + ": " + status.message());
  result = std::move(model);
  return {};
}

Status Model::open(const std::string &path, std::unique_ptr<Model> &model) {
  auto map = [&](ArtifactFile &artifact, File &file) {
    return artifact.open(path, file);
  };
  return load("'" + path + "'", map, model);
}

Status Model::openCopy(const std::string &path, std::unique_ptr<Model> &model) {
  auto map = [&](ArtifactFile &artifact, File &file) {
    return artifact.openCopy(path, file);
  };
  return load("'" + path + "'", map, model);
}

Status Model::openBytes(std::string_view bytes, std::unique_ptr<Model> &model) {
  auto map = [&](ArtifactFile &artifact, File &file) {
    return artifact.openBytes(bytes, file);
  };
  return load("the model", map, model);
}

size_t Model::getArtifactSize() const { return file->bytes.size(); }

void Model::readArtifact(size_t offset, void *data, size_t size) const {
  file->read(offset, data, size);
}

const Description &Model::getDescription() const { return file->description; }

bool Model::isInProcess() const { return backend->isInProcess(); }

Status Model::start(const nn_options &options) {
  // For wasm32, the server knows whether the module has threads.
  if (options.threads != NN_THREADS_AUTO || file->architecture == "wasm32")
    return backend->create(options);
  // An artifact of release 0.1 does not know that value.
  nn_options resolved = {};
  std::memcpy(&resolved, &options,
              std::min<size_t>(options.size, sizeof resolved));
  resolved.size = sizeof resolved;
  resolved.threads = countCores();
  return backend->create(resolved);
}

Status Model::query(const nn_tensor *inputs, nn_tensor *outputs,
                    size_t &workspaceBytes) const {
  Status status = backend->query(inputs, outputs, workspaceBytes);
  if (!status.failed())
    return status;
  const std::vector<TensorInfo> &declared = getDescription().inputs;
  std::string message = status.message();
  for (size_t i = 0; inputs && i < declared.size(); ++i)
    message += (i ? ", " : "; got ") + declared[i].name + ": " +
               formatTensorType(inputs[i]);
  return Status::failure(message);
}

Status Model::run(const nn_tensor *inputs, const nn_tensor *outputs,
                  void *workspace, size_t workspaceBytes) const {
  return backend->run(inputs, outputs, workspace, workspaceBytes);
}

Status Model::invoke(const nn_tensor *inputs, nn_tensor *outputs,
                     void *workspace, size_t workspaceBytes,
                     nn_call_options *options) const {
  return backend->invoke(inputs, outputs, workspace, workspaceBytes, options);
}

Status Model::profile(const nn_kernel_profile *&kernels, int32_t &count) const {
  return backend->profile(kernels, count);
}

Status Model::recover() const { return backend->recover(); }

Status Model::allocate(size_t bytes, void *&data) const {
  return backend->allocate(bytes, data);
}

void Model::release(void *data) const { backend->release(data); }

Status Model::copy(void *to, const void *from, size_t bytes) const {
  return backend->copy(to, from, bytes);
}

Status Model::devices(std::vector<nn_device_info> &devices) const {
  int32_t count = 0;
  NN_RETURN_IF_FAILED(backend->devices(nullptr, count));
  devices.resize(count);
  NN_RETURN_IF_FAILED(backend->devices(devices.data(), count));
  devices.resize(std::min<size_t>(count, devices.size()));
  return {};
}
