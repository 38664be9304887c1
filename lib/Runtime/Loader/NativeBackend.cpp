#include "Backend.h"

#include <cstring>
#include <dlfcn.h>
#include <sys/stat.h>

using namespace mlir::nn;
using namespace mlir::nn::runtime;

static Status toStatus(nn_status status) {
  return status.code ? Status::failure(status.message) : Status();
}

/// dlopen returns an already loaded library of the same path, even if the file
/// has since been replaced. This spells the path differently for every inode,
/// writing its bits as "/" and "./".
static std::string spellUniquely(const ArtifactFile &artifact,
                                 const File &file) {
  size_t name = artifact.path.rfind('/') + 1;
  std::string path = artifact.path.substr(0, name) + "./";
  struct stat status = {};
  fstat(file.get(), &status);
  for (uint64_t bits = status.st_ino; bits; bits >>= 1)
    path += bits & 1 ? "./" : "/";
  return path + artifact.path.substr(name);
}

namespace {
class NativeBackend final : public Backend {
public:
  ~NativeBackend() override {
    if (model)
      api.destroy(model);
    if (library)
      dlclose(library);
  }

  Status load(const std::string &path, const std::string &prefix) {
    library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    auto bind = [&](auto *&function, const char *suffix) {
      void *address = dlsym(library, (prefix + suffix).c_str());
      function = reinterpret_cast<decltype(+function)>(address);
      return address != nullptr;
    };
    if (library && bind(api.create, "_create") && bind(api.query, "_query") &&
        bind(api.run, "_run") && bind(api.destroy, "_destroy") &&
        bind(api.profile, "_profile") && bind(api.devices, "_devices")) {
      // An artifact of release 0.1 lacks these.
      bind(api.explain, "_explain");
      bind(api.invoke, "_invoke");
      bind(api.recover, "_recover");
      bind(api.allocate, "_allocate");
      bind(api.release, "_release");
      bind(api.copy, "_copy");
      return {};
    }
    return Status::failure(dlerror());
  }

  bool isInProcess() const override { return true; }

  Status create(const nn_options &options) override {
    if (model)
      return Status::failure("the model has already been started");
    return toStatus(api.create(&options, &model));
  }

  Status query(const nn_tensor *inputs, nn_tensor *outputs,
               size_t &workspaceBytes) override {
    nn_status status = api.query(model, inputs, outputs, &workspaceBytes);
    if (status.code != NN_INVALID_SHAPE || !api.explain)
      return toStatus(status);
    std::string text(std::strlen(status.message) + 64, 0);
    api.explain(model, inputs, text.data(), text.size());
    return Status::failure(text[0] ? text.c_str() : status.message);
  }

  Status run(const nn_tensor *inputs, const nn_tensor *outputs, void *workspace,
             size_t workspaceBytes) override {
    return toStatus(api.run(model, inputs, outputs, workspace, workspaceBytes));
  }

  Status invoke(const nn_tensor *inputs, nn_tensor *outputs, void *workspace,
                size_t workspaceBytes, nn_call_options *options) override {
    if (!api.invoke)
      return run(inputs, outputs, workspace, workspaceBytes);
    return toStatus(
        api.invoke(model, inputs, outputs, workspace, workspaceBytes, options));
  }

  Status profile(const nn_kernel_profile *&kernels, int32_t &count) override {
    return toStatus(api.profile(model, &kernels, &count));
  }

  Status devices(nn_device_info *devices, int32_t &count) override {
    return toStatus(api.devices(devices, &count));
  }

  Status recover() override {
    return api.recover ? toStatus(api.recover(model)) : Status();
  }

  Status allocate(size_t bytes, void *&data) override {
    return api.allocate ? toStatus(api.allocate(model, bytes, &data))
                        : Backend::allocate(bytes, data);
  }

  void release(void *data) override {
    if (api.release)
      api.release(data);
  }

  Status copy(void *to, const void *from, size_t bytes) override {
    return api.copy ? toStatus(api.copy(to, from, bytes))
                    : Backend::copy(to, from, bytes);
  }

private:
  void *library = nullptr;
  nn_model *model = nullptr;
  struct {
    nn_status (*create)(const nn_options *, nn_model **);
    nn_status (*query)(const nn_model *, const nn_tensor *, nn_tensor *,
                       size_t *);
    nn_status (*run)(nn_model *, const nn_tensor *, const nn_tensor *, void *,
                     size_t);
    nn_status (*invoke)(nn_model *, const nn_tensor *, nn_tensor *, void *,
                        size_t, nn_call_options *);
    void (*explain)(const nn_model *, const nn_tensor *, char *, size_t);
    void (*destroy)(nn_model *);
    nn_status (*profile)(const nn_model *, const nn_kernel_profile **,
                         int32_t *);
    nn_status (*devices)(nn_device_info *, int32_t *);
    nn_status (*recover)(nn_model *);
    nn_status (*allocate)(nn_model *, size_t, void **);
    void (*release)(void *);
    nn_status (*copy)(void *, const void *, size_t);
  } api = {};
};
} // namespace

Status runtime::createNativeBackend(const ArtifactFile &artifact,
                                    const File &file,
                                    std::unique_ptr<Backend> &backend) {
  auto native = std::make_unique<NativeBackend>();
  NN_RETURN_IF_FAILED(
      native->load(spellUniquely(artifact, file), artifact.description.name));
  backend = std::move(native);
  return {};
}
