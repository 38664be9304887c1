#include "nn-c/Loader.h"

#include "nn/Runtime/Model.h"

#include <algorithm>

using namespace mlir::nn::runtime;

struct NNError {
  std::string message;
};

/// A model, and its description as the C structs that point into it.
struct NNLoadedModel {
  std::unique_ptr<Model> model;
  nn_model_info info = {};
  std::vector<nn_tensor_info> tensors;
  std::vector<std::vector<const char *>> dimNames;
};

static NNError *wrap(const Status &status) {
  return status.failed() ? new NNError{status.message()} : nullptr;
}

const char *nnErrorGetMessage(const NNError *error) {
  return error->message.c_str();
}

void nnErrorDestroy(NNError *error) { delete error; }

template <typename Open, typename Source>
static NNError *openModel(Open open, Source source, NNLoadedModel **result) {
  auto loaded = std::make_unique<NNLoadedModel>();
  if (NNError *error = wrap(open(source, loaded->model)))
    return error;
  const Description &description = loaded->model->getDescription();
  for (const auto *tensors : {&description.inputs, &description.outputs}) {
    for (const TensorInfo &tensor : *tensors) {
      std::vector<const char *> &names = loaded->dimNames.emplace_back();
      for (const std::string &name : tensor.dimNames)
        names.push_back(name.c_str());
      loaded->tensors.push_back({tensor.name.c_str(), tensor.type,
                                 static_cast<int32_t>(tensor.shape.size()),
                                 tensor.shape.data(), names.data(),
                                 tensor.state});
    }
  }
  loaded->info = {NN_ABI_VERSION,
                  static_cast<int32_t>(description.inputs.size()),
                  static_cast<int32_t>(description.outputs.size()),
                  description.name.c_str(),
                  description.target.c_str(),
                  loaded->tensors.data(),
                  loaded->tensors.data() + description.inputs.size()};
  *result = loaded.release();
  return nullptr;
}

NNError *nnModelOpen(const char *path, NNLoadedModel **model) {
  return openModel(Model::open, path, model);
}

NNError *nnModelOpenCopy(const char *path, NNLoadedModel **model) {
  return openModel(Model::openCopy, path, model);
}

NNError *nnModelOpenBytes(const void *data, size_t size,
                          NNLoadedModel **model) {
  std::string_view bytes(static_cast<const char *>(data), size);
  return openModel(Model::openBytes, bytes, model);
}

void nnModelClose(NNLoadedModel *model) { delete model; }

int32_t nnModelGetRole(const NNLoadedModel *model, int32_t input) {
  const std::vector<TensorInfo> &inputs = model->model->getDescription().inputs;
  return static_cast<size_t>(input) < inputs.size() ? inputs[input].role
                                                    : NN_ROLE_NONE;
}

size_t nnModelGetArtifactSize(const NNLoadedModel *model) {
  return model->model->getArtifactSize();
}

void nnModelReadArtifact(const NNLoadedModel *model, size_t offset, void *data,
                         size_t size) {
  model->model->readArtifact(offset, data, size);
}

const nn_model_info *nnModelDescribe(const NNLoadedModel *model) {
  return &model->info;
}

NNError *nnModelListDevices(const NNLoadedModel *model, nn_device_info *devices,
                            int32_t *count) {
  std::vector<nn_device_info> all;
  if (NNError *error = wrap(model->model->devices(all)))
    return error;
  std::copy_n(all.begin(), std::min<int32_t>(*count, all.size()), devices);
  *count = all.size();
  return nullptr;
}

NNError *nnModelStart(NNLoadedModel *model, const nn_options *options) {
  nn_options defaults = {};
  defaults.size = sizeof defaults;
  return wrap(model->model->start(options ? *options : defaults));
}

NNError *nnModelQuery(const NNLoadedModel *model, const nn_tensor *inputs,
                      nn_tensor *outputs, size_t *workspaceBytes) {
  return wrap(model->model->query(inputs, outputs, *workspaceBytes));
}

NNError *nnModelRun(const NNLoadedModel *model, const nn_tensor *inputs,
                    const nn_tensor *outputs, void *workspace,
                    size_t workspaceBytes) {
  return wrap(model->model->run(inputs, outputs, workspace, workspaceBytes));
}

NNError *nnModelInvoke(const NNLoadedModel *model, const nn_tensor *inputs,
                       nn_tensor *outputs, void *workspace,
                       size_t workspaceBytes, nn_call_options *options) {
  return wrap(model->model->invoke(inputs, outputs, workspace, workspaceBytes,
                                   options));
}

NNError *nnModelProfile(const NNLoadedModel *model,
                        const nn_kernel_profile **kernels, int32_t *count) {
  return wrap(model->model->profile(*kernels, *count));
}

NNError *nnModelRecover(const NNLoadedModel *model) {
  return wrap(model->model->recover());
}

NNError *nnModelAllocate(const NNLoadedModel *model, size_t bytes,
                         void **data) {
  return wrap(model->model->allocate(bytes, *data));
}

void nnModelRelease(const NNLoadedModel *model, void *data) {
  model->model->release(data);
}

NNError *nnModelCopy(const NNLoadedModel *model, void *to, const void *from,
                     size_t bytes) {
  return wrap(model->model->copy(to, from, bytes));
}
