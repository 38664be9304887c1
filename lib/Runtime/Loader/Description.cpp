#include "nn/Runtime/Description.h"

#include <algorithm>
#include <charconv>
#include <iterator>

using namespace mlir::nn;
using namespace mlir::nn::runtime;

std::string runtime::serializeDescription(const Description &description) {
  std::string bytes;
  auto text = [&](const std::string &field) { (bytes += field) += '\0'; };
  auto number = [&](int64_t field) { text(std::to_string(field)); };
  number(NN_ABI_VERSION);
  text(description.name);
  text(description.target);
  for (const auto *tensors : {&description.inputs, &description.outputs}) {
    number(tensors->size());
    for (const TensorInfo &tensor : *tensors) {
      text(tensor.name);
      number(tensor.type);
      number(tensor.state);
      number(tensor.shape.size());
      for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
        number(tensor.shape[axis]);
        text(tensor.dimNames[axis]);
      }
    }
  }
  // An older reader stops before these.
  if (std::any_of(
          description.inputs.begin(), description.inputs.end(),
          [](const TensorInfo &input) { return input.role != NN_ROLE_NONE; }))
    for (const TensorInfo &input : description.inputs)
      number(input.role);
  return bytes;
}

namespace {
/// After the first malformed field, `valid` is false and numbers are minimal.
struct FieldReader {
  std::string_view rest;
  bool valid = true;

  std::string text() {
    size_t end = rest.find('\0');
    valid &= end != std::string_view::npos;
    if (!valid)
      return {};
    std::string field(rest.substr(0, end));
    rest.remove_prefix(end + 1);
    return field;
  }

  int64_t number(int64_t min, int64_t max) {
    std::string field = text();
    const char *end = field.data() + field.size();
    int64_t value = 0;
    auto result = std::from_chars(field.data(), end, value);
    valid &= result.ec == std::errc() && result.ptr == end && value >= min &&
             value <= max;
    return valid ? value : min;
  }
};
} // namespace

static bool areStatesPaired(const std::vector<TensorInfo> &tensors,
                            const std::vector<TensorInfo> &counterparts) {
  for (const TensorInfo &tensor : tensors)
    if (tensor.state >= static_cast<int64_t>(counterparts.size()))
      return false;
  return true;
}

Status runtime::parseDescription(std::string_view bytes,
                                 Description &description) {
  FieldReader reader{bytes};
  if (int64_t version = reader.number(1, INT32_MAX); version > NN_ABI_VERSION)
    return Status::failure(
        "it has ABI version " + std::to_string(version) +
        ", and this loader knows up to " + std::to_string(NN_ABI_VERSION) +
        "; upgrade nn-mlir, or compile the model again with this version");
  description.name = reader.text();
  description.target = reader.text();
  for (auto *tensors : {&description.inputs, &description.outputs}) {
    tensors->resize(reader.number(0, bytes.size() / 4));
    for (TensorInfo &tensor : *tensors) {
      tensor.name = reader.text();
      tensor.type = reader.number(NN_FLOAT32, NN_BOOL);
      tensor.state = reader.number(-1, INT32_MAX);
      for (int64_t rank = reader.number(0, NN_MAX_RANK); rank > 0; --rank) {
        tensor.shape.push_back(reader.number(-1, INT64_MAX));
        tensor.dimNames.push_back(reader.text());
      }
    }
  }
  if (!reader.rest.empty() && reader.rest.front() != '\0')
    for (TensorInfo &input : description.inputs)
      input.role = reader.number(NN_ROLE_NONE, NN_ROLE_ONCE);
  if (!reader.valid ||
      !areStatesPaired(description.inputs, description.outputs) ||
      !areStatesPaired(description.outputs, description.inputs))
    return Status::failure("its description is damaged");
  return {};
}

const char *runtime::getTypeName(int32_t type) {
  static constexpr const char *names[] = {
      "unknown", "float32", "float64", "float16", "bfloat16", "int8",   "int16",
      "int32",   "int64",   "uint8",   "uint16",  "uint32",   "uint64", "bool"};
  return names[static_cast<size_t>(type) < std::size(names) ? type : 0];
}

std::string runtime::formatTensorType(const TensorInfo &info) {
  std::string text = std::string(getTypeName(info.type)) + "[";
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    text += axis ? "," : "";
    text += info.shape[axis] != -1        ? std::to_string(info.shape[axis])
            : info.dimNames[axis].empty() ? "?"
                                          : info.dimNames[axis];
  }
  return text + "]";
}

std::string runtime::formatTensorType(const nn_tensor &tensor) {
  TensorInfo info;
  info.type = tensor.type;
  for (int32_t axis = 0; axis < tensor.rank && axis < NN_MAX_RANK; ++axis)
    info.shape.push_back(tensor.shape[axis]);
  info.dimNames.assign(info.shape.size(), "-1");
  return formatTensorType(info);
}
