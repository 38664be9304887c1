//===- Inputs.cpp - The model's inputs, as declared and as pinned ---------===//

#include "Inputs.h"

#include "Formulas.h"

#include "nn/Dialect/NN/IR/NNDialect.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::nn::importer {

/// Whether extents with this name are the same extent. Some exporters give one
/// placeholder to all that are unknown.
static bool isProperName(StringRef name) {
  return !llvm::is_contained<StringRef>({"", "?", "*", "-1", "None", "unk"},
                                        name);
}

static std::string toString(ArrayRef<DeclaredExtent> shape) {
  auto parts = llvm::map_to_vector(shape, [](const DeclaredExtent &extent) {
    return extent.size >= 0            ? std::to_string(extent.size)
           : isProperName(extent.name) ? extent.name
                                       : "?";
  });
  return "[" + llvm::join(parts, ", ") + "]";
}

DictionaryAttr describeTensor(const ValueInfo &info, const Tensor &tensor) {
  Builder builder(tensor.getValue().getContext());
  NamedAttrList attributes;
  attributes.append(NNDialect::kNameAttr, builder.getStringAttr(info.name));
  if (tensor.isUnsigned())
    attributes.append(NNDialect::kUnsignedAttr, builder.getUnitAttr());
  if (info.shape && info.shape->size() == tensor.shape().size()) {
    SmallVector<StringRef> names;
    for (auto [declared, dim] : llvm::zip(*info.shape, tensor.shape()))
      names.push_back(!dim.getConstant() && isProperName(declared.name)
                          ? StringRef(declared.name)
                          : "");
    if (!llvm::all_of(names, std::mem_fn(&StringRef::empty)))
      attributes.append(NNDialect::kDimNamesAttr,
                        builder.getStrArrayAttr(names));
  }
  return attributes.getDictionary(builder.getContext());
}

namespace {
class InputImporter {
public:
  InputImporter(Emitter &emitter, func::FuncOp function, const Graph &graph,
                const ONNXImportOptions &options)
      : emitter(emitter), function(function), graph(graph), options(options) {}

  Tensors run();

private:
  void checkPinnedNames();
  /// The extents that the options give an input, if any.
  const std::vector<int64_t> *getPinnedShape(const ValueInfo &input) const;
  std::vector<DeclaredExtent> getShape(const ValueInfo &input);
  Tensor importInput(const ValueInfo &input);
  Tensor addArgument(const ValueInfo &input, Type type);
  Tensor parse(StringRef text, const ValueInfo &input, Type type);
  Tensor copy(const RawTensor &raw, const ValueInfo &input);

  Emitter &emitter;
  func::FuncOp function;
  const Graph &graph;
  const ONNXImportOptions &options;
  llvm::StringSet<> initialized;
  /// The size of each named extent that some input has pinned.
  llvm::StringMap<int64_t> pinnedExtents;
  /// Each named extent, and the first input that has it.
  llvm::StringMap<std::pair<Dim, StringRef>> namedExtents;
  SmallVector<DictionaryAttr> argumentAttributes;
};
} // namespace

void InputImporter::checkPinnedNames() {
  SmallVector<StringRef> names;
  for (const ValueInfo &input : graph.inputs)
    if (!initialized.contains(input.name))
      names.push_back(input.name);
  auto check = [&](const std::string &name) {
    if (llvm::none_of(graph.inputs, [&](const ValueInfo &input) {
          return input.name == name;
        }))
      emitter.fail("there is no input '{0}' to pin; the inputs are '{1}'", name,
                   llvm::join(names, "', '"));
  };
  for (const auto &[name, shape] : options.inputShapes)
    check(name);
  for (const auto &[name, value] : options.inputValues)
    check(name);
}

const std::vector<int64_t> *
InputImporter::getPinnedShape(const ValueInfo &input) const {
  if (auto shape = options.inputShapes.find(input.name);
      shape != options.inputShapes.end())
    return &shape->second;
  if (auto value = options.inputValues.find(input.name);
      value != options.inputValues.end())
    if (const auto *raw = std::get_if<RawTensor>(&value->second))
      return &raw->shape;
  return nullptr;
}

std::vector<DeclaredExtent> InputImporter::getShape(const ValueInfo &input) {
  const std::vector<int64_t> *pinned = getPinnedShape(input);
  if (!input.shape && !pinned) {
    emitter.fail("its rank is not declared; give its shape with --input-shape");
    return {};
  }
  std::vector<DeclaredExtent> shape =
      input.shape ? *input.shape : std::vector<DeclaredExtent>(pinned->size());
  bool fits = !pinned || pinned->size() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    DeclaredExtent &extent = shape[axis];
    if (pinned && (*pinned)[axis] >= 0) {
      fits = extent.size < 0 || extent.size == (*pinned)[axis];
      extent.size = (*pinned)[axis];
    } else if (extent.size < 0 && pinnedExtents.contains(extent.name)) {
      extent.size = pinnedExtents[extent.name];
    }
  }
  if (!fits)
    emitter.fail("it is pinned to the shape [{0}], but the model declares {1}",
                 llvm::make_range(pinned->begin(), pinned->end()),
                 toString(*input.shape));
  auto extents = llvm::map_to_vector(shape, [](const DeclaredExtent &extent) {
    return extent.size < 0 ? 1 : extent.size;
  });
  if (!countElements(extents))
    emitter.fail("its shape is over the limit of {0} axes or {1} elements",
                 kMaxRank, kMaxElements);
  return shape;
}

Tensor InputImporter::addArgument(const ValueInfo &input, Type type) {
  std::vector<DeclaredExtent> declared = getShape(input);
  if (emitter.hasFailed())
    return {};
  auto extents =
      llvm::map_to_vector(declared, [](const DeclaredExtent &extent) {
        return extent.size < 0 ? ShapedType::kDynamic : extent.size;
      });
  Value argument = function.front().addArgument(
      RankedTensorType::get(extents, getSignless(type)), emitter.getLoc());

  Dims shape;
  for (auto [axis, extent] : llvm::enumerate(declared)) {
    Dim dim = extent.size >= 0
                  ? Dim(extent.size)
                  : emitter.getDimContext().makeExtent(argument, axis);
    if (extent.size < 0 && isProperName(extent.name)) {
      auto [first, owner] =
          namedExtents.try_emplace(extent.name, dim, input.name).first->second;
      emitter.require(isEqual(dim, first),
                      "its extent '" + extent.name +
                          "' differs from that of input '" + owner + "'");
      dim = first;
    }
    shape.push_back(dim);
  }
  Tensor tensor = emitter.define(argument, shape, type.isUnsignedInteger());
  if (tensor)
    argumentAttributes.push_back(describeTensor(input, tensor));
  return tensor;
}

Tensor InputImporter::parse(StringRef text, const ValueInfo &input, Type type) {
  std::string bytes;
  if (llvm::Error error = parseElements(text, type).moveInto(bytes))
    return emitter.fail("{0}", llvm::toString(std::move(error)));
  int64_t count = bytes.size() / getByteWidth(*input.type);
  TensorData data;
  data.type = *input.type;
  data.shape = {count};
  data.setBytes(std::move(bytes));

  Dims shape;
  std::vector<DeclaredExtent> declared = getShape(input);
  for (const DeclaredExtent &extent : declared) {
    if (extent.size < 0 && declared.size() != 1)
      return emitter.fail("its shape {0} is dynamic, so --input-value needs "
                          "--input-shape as well",
                          toString(declared));
    shape.push_back(extent.size < 0 ? count : extent.size);
  }
  if (count == 1)
    return broadcastTo(reshape(emitter.constant(data), {}), shape);
  if (product(shape) != count)
    return emitter.fail("{0} values do not fill its shape {1}", count,
                        toString(declared));
  return reshape(emitter.constant(data), shape);
}

Tensor InputImporter::copy(const RawTensor &raw, const ValueInfo &input) {
  if (raw.dtype != getName(*input.type))
    return emitter.fail("it is pinned to a value of type {0}, but the model "
                        "declares {1}",
                        raw.dtype, getName(*input.type));
  if (*getPinnedShape(input) != raw.shape)
    return emitter.fail("its pinned value does not have its pinned shape");
  getShape(input);
  std::optional<int64_t> count = countElements(raw.shape);
  if (!count || raw.bytes.size() != *count * getByteWidth(*input.type))
    return emitter.fail(
        "the {0} bytes of its pinned value do not fit its shape",
        raw.bytes.size());
  TensorData data;
  data.type = *input.type;
  data.shape = raw.shape;
  data.setBytes(raw.bytes);
  return emitter.constant(data);
}

Tensor InputImporter::importInput(const ValueInfo &input) {
  auto value = options.inputValues.find(input.name);
  bool hasValue = value != options.inputValues.end();
  if (!hasValue && initialized.contains(input.name)) {
    if (options.inputShapes.count(input.name))
      emitter.fail("it has an initializer, so its shape cannot be pinned");
    return {};
  }
  if (!input.otherKind.empty())
    return emitter.fail(
        "it is of the kind '{0}', and only tensors are supported",
        input.otherKind);
  if (!input.type)
    return emitter.fail("its element type is not declared");
  Type type = emitter.getType(*input.type);
  if (emitter.hasFailed())
    return {};
  if (!hasValue)
    return addArgument(input, type);
  if (const auto *text = std::get_if<std::string>(&value->second))
    return parse(*text, input, type);
  return copy(*std::get_if<RawTensor>(&value->second), input);
}

Tensors InputImporter::run() {
  for (const TensorData &data : graph.initializers)
    initialized.insert(data.name);
  checkPinnedNames();
  for (const ValueInfo &input : graph.inputs)
    if (const auto *pinned = getPinnedShape(input); pinned && input.shape)
      for (auto [extent, size] : llvm::zip(*input.shape, *pinned))
        if (size >= 0 && isProperName(extent.name))
          pinnedExtents.try_emplace(extent.name, size);

  Tensors tensors;
  llvm::StringSet<> names;
  for (const ValueInfo &input : graph.inputs) {
    Emitter::Subject subject(
        emitter, NameLoc::get(emitter.getBuilder().getStringAttr(input.name)),
        {"input", input.name});
    if (!names.insert(input.name).second || input.name.empty())
      emitter.fail("its name is empty, or is that of another input");
    tensors.push_back(importInput(input));
  }
  function.setType(emitter.getBuilder().getFunctionType(
      function.front().getArgumentTypes(), {}));
  if (!emitter.hasFailed())
    function.setAllArgAttrs(argumentAttributes);
  return tensors;
}

Tensors importInputs(Emitter &emitter, func::FuncOp function,
                     const Graph &graph, const ONNXImportOptions &options) {
  return InputImporter(emitter, function, graph, options).run();
}

} // namespace mlir::nn::importer
