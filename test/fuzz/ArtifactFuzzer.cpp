// Reads arbitrary bytes as an artifact's description, and as a whole artifact.
// Nothing is loaded, since that would run its code.

#include "../../lib/Runtime/Loader/ArtifactFile.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace mlir::nn::runtime;
  std::string_view bytes(reinterpret_cast<const char *>(data), size);
  Description description;
  if (!parseDescription(bytes, description).failed())
    for (const TensorInfo &input : description.inputs)
      formatTensorType(input);
  File file;
  (void)ArtifactFile().openBytes(bytes, file);
  return 0;
}
