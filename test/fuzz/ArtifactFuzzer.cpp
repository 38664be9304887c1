// Reads arbitrary bytes as an artifact's description, and as a whole artifact.
// None of its code runs.

#include "nn/Runtime/Model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace mlir::nn::runtime;
  std::string_view bytes(reinterpret_cast<const char *>(data), size);
  Description description;
  if (!parseDescription(bytes, description).failed())
    for (const TensorInfo &input : description.inputs)
      formatTensorType(input);
  std::unique_ptr<Model> model;
  (void)Model::openBytes(bytes, model);
  return 0;
}
