// What an artifact says about itself, in a form that can be read without
// running it: an ELF note, or a WebAssembly custom section.

#ifndef NN_RUNTIME_DESCRIPTION_H
#define NN_RUNTIME_DESCRIPTION_H

#include "nn-c/Artifact.h"
#include "nn/Runtime/Status.h"

#include <string>
#include <string_view>
#include <vector>

namespace mlir::nn::runtime {

/// The name of the note's owner, and of the custom section.
inline constexpr char descriptionName[] = "nn-mlir";

/// An owning nn_tensor_info.
struct TensorInfo {
  std::string name;
  int32_t type = 0;
  std::vector<int64_t> shape;
  std::vector<std::string> dimNames;
  int32_t state = -1;
  /// For an input, an NN_ROLE.
  int32_t role = NN_ROLE_NONE;
};

/// An owning nn_model_info.
struct Description {
  std::string name;
  std::string target;
  std::vector<TensorInfo> inputs, outputs;
};

/// Encodes as fields that each end in a zero byte, the ABI version first.
std::string serializeDescription(const Description &description);
Status parseDescription(std::string_view bytes, Description &description);

/// NumPy's name for an element type, such as "float32".
const char *getTypeName(int32_t type);

/// Formats as "float32[batch,3,?]".
std::string formatTensorType(const TensorInfo &info);
std::string formatTensorType(const nn_tensor &tensor);

} // namespace mlir::nn::runtime

#endif // NN_RUNTIME_DESCRIPTION_H
