// Mutates the fields of a model, since most changes to its bytes only stop it
// from parsing.

#include "nn/Import/ONNX/Import.h"

#include "onnx/onnx_pb.h"

#include <random>

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace {
class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  void mutate(onnx::ModelProto &model) {
    onnx::GraphProto &graph = *model.mutable_graph();
    if (below(12) == 0 && model.opset_import_size() > 0)
      model.mutable_opset_import(0)->set_version(7 + below(21));
    else
      mutate(graph);
  }

private:
  int below(int bound) { return static_cast<int>(random() % bound); }

  int64_t integer() {
    constexpr int64_t kExtremes[] = {
        INT64_MIN, INT64_MIN + 1,    INT32_MIN,        1 << 16,  1 << 24,
        INT32_MAX, int64_t{1} << 40, int64_t{1} << 62, INT64_MAX};
    return below(4) ? below(9) - 3 : kExtremes[below(std::size(kExtremes))];
  }

  float real() {
    constexpr float kValues[] = {0,     -1,       0.3F,      2,  1e-30F,
                                 1e30F, INFINITY, -INFINITY, NAN};
    return kValues[below(std::size(kValues))];
  }

  /// Adds, drops or changes an element.
  template <typename List, typename Change>
  void mutate(List &list, Change change) {
    if (list.empty() || below(5) == 0)
      change(*list.Add());
    else if (below(5) == 0)
      list.erase(list.begin() + below(list.size()));
    else
      change(list[below(list.size())]);
  }

  std::string pickValue(const onnx::GraphProto &graph) {
    std::vector<std::string> names{""};
    for (const auto &input : graph.input())
      names.push_back(input.name());
    for (const auto &node : graph.node())
      names.insert(names.end(), node.output().begin(), node.output().end());
    return names[below(names.size())];
  }

  void mutate(onnx::TensorProto &tensor) {
    std::string &bytes = *tensor.mutable_raw_data();
    auto change = [&](auto value) {
      int count = bytes.size() / sizeof(value);
      if (count > 0 && below(4)) {
        std::memcpy(&bytes[below(count) * sizeof(value)], &value,
                    sizeof(value));
        return;
      }
      count = std::max(count + below(3) - 1, 0);
      bytes.resize(count * sizeof(value));
      tensor.clear_dims();
      tensor.add_dims(count);
    };
    if (tensor.data_type() == onnx::TensorProto::FLOAT)
      change(real());
    else
      change(integer());
  }

  void mutate(onnx::AttributeProto &attribute) {
    if (attribute.has_g())
      mutate(*attribute.mutable_g());
    else if (attribute.has_t())
      mutate(*attribute.mutable_t());
    else if (attribute.type() == onnx::AttributeProto::INTS)
      mutate(*attribute.mutable_ints(), [&](int64_t &n) { n = integer(); });
    else if (attribute.has_f())
      attribute.set_f(real());
    else
      attribute.set_i(integer());
  }

  void mutate(onnx::NodeProto &node, const onnx::GraphProto &graph) {
    static const auto ops = mlir::nn::getSupportedONNXOps();
    switch (below(8)) {
    case 0:
      return node.set_op_type(ops[below(ops.size())].name);
    case 1:
    case 2:
      return mutate(*node.mutable_input(),
                    [&](std::string &name) { name = pickValue(graph); });
    case 3:
      return mutate(*node.mutable_output(),
                    [&](std::string &name) { name += "'"; });
    default:
      return mutate(*node.mutable_attribute(),
                    [&](auto &attribute) { mutate(attribute); });
    }
  }

  void mutate(onnx::TypeProto::Tensor &type) {
    if (below(5) == 0)
      return type.set_elem_type(below(17));
    mutate(*type.mutable_shape()->mutable_dim(), [&](auto &dim) {
      if (below(3))
        dim.set_dim_value(integer());
      else
        dim.set_dim_param(below(2) ? "n" : "");
    });
  }

  void mutate(onnx::GraphProto &graph) {
    int choice = below(3);
    if (choice == 0 && graph.input_size() > 0)
      mutate(*graph.mutable_input(below(graph.input_size()))
                  ->mutable_type()
                  ->mutable_tensor_type());
    else if (choice == 1 && graph.initializer_size() > 0)
      mutate(*graph.mutable_initializer(below(graph.initializer_size())));
    else if (graph.node_size() > 0)
      mutate(*graph.mutable_node(below(graph.node_size())), graph);
  }

  std::minstd_rand random;
};
} // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 4 == 0 || !model.ParseFromArray(data, size))
    return LLVMFuzzerMutate(data, size, maxSize);
  Mutator(seed).mutate(model);
  return model.SerializeToArray(data, maxSize) ? model.ByteSizeLong() : size;
}
