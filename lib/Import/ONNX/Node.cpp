//===- Node.cpp - A handler's view of an ONNX node ------------------------===//

#include "Node.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::nn::importer {

Node::Node(Emitter &emitter, const NodeDef &def, int64_t opset, Tensors inputs,
           Attributes attributes, GraphImporter importGraph)
    : emitter(emitter), opset(opset), importGraph(importGraph), def(def),
      inputs(std::move(inputs)), outputs(def.outputs.size()),
      inputWasRead(def.inputs.size()), attributes(std::move(attributes)) {}

bool Node::checkRank(const Tensor &x, StringRef what, int64_t least,
                     int64_t most) {
  std::string range = std::to_string(least);
  if (most != least)
    range += most == kMaxRank ? " or more" : " to " + std::to_string(most);
  return check(x.rank() >= least && x.rank() <= most,
               "{0} has rank {1}, but must have rank {2}", what, x.rank(),
               range);
}

void Node::requireShape(const Tensor &x, ArrayRef<Dim> shape, StringRef what) {
  if (checkRank(x, what, shape.size()))
    for (auto [axis, extent] : llvm::enumerate(shape))
      emitter.requireEqual(x.dim(axis), extent,
                           "extent " + Twine(axis) + " of " + what);
}

Tensors Node::finish() {
  for (const auto &[name, value] : attributes)
    check(llvm::is_contained(attributesRead, name),
          "the attribute '{0}' is not supported", name);
  for (size_t i = 0; i < def.inputs.size(); ++i)
    check(!inputs[i] || inputWasRead[i], "input {0} ('{1}') is not supported",
          i, def.inputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i)
    check(!hasOutput(i) || outputs[i], "output {0} ('{1}') is not supported", i,
          def.outputs[i]);
  return std::move(outputs);
}

//===----------------------------------------------------------------------===//
// Inputs and outputs
//===----------------------------------------------------------------------===//

Tensor Node::input(size_t index) {
  check(hasInput(index), "input {0} is missing", index);
  return optionalInput(index);
}

Tensor Node::optionalInput(size_t index) {
  Tensor x = anyInput(index);
  if (x.getSequence())
    return emitter.fail("input {0} must be a tensor, and is a sequence or an "
                        "optional",
                        index);
  return x;
}

Tensor Node::anyInput(size_t index) {
  if (!hasInput(index))
    return {};
  inputWasRead[index] = true;
  return inputs[index];
}

void Node::replaceInput(size_t index, Tensor value) {
  inputs.resize(std::max(inputs.size(), index + 1));
  inputWasRead.resize(inputs.size());
  inputs[index] = std::move(value);
}

Tensors Node::allInputs() {
  Tensors all;
  for (size_t i = 0; i < std::max<size_t>(inputs.size(), 1); ++i)
    all.push_back(input(i));
  return all;
}

Tensor Node::scalarInput(size_t index) {
  return reshape(optionalInput(index), {});
}

const Elements *Node::peek(const Tensor &x) {
  static const Elements kNone;
  if (x && llvm::is_contained(x.shape(), Dim(0)))
    return &kNone;
  return x ? emitter.getEvaluator().lookup(x.getValue()) : nullptr;
}

const Elements *Node::knownInput(size_t index, StringRef what) {
  Tensor x = input(index);
  // Known elements have a sign.
  const Elements *elements =
      peek(x.isUnsigned() ? convert(x, DataType::Int64) : x);
  auto isConstant = [](const Element &element) {
    return element.real || (element.numerator.getConstant() &&
                            element.denominator.getConstant());
  };
  if (elements && llvm::all_of(*elements, isConstant))
    return elements;
  if (!hasFailed())
    emitter.fail("'{0}' must be a constant, but {1}", what,
                 emitter.explainHowToPin(x));
  return nullptr;
}

Dims Node::readIntegers(const Tensor &given, StringRef what) {
  // Integers that are read have a sign.
  Tensor x = given.isUnsigned() ? convert(given, DataType::Int64) : given;
  std::optional<int64_t> count = product(x.shape()).getConstant();
  if (count == 0 || !check(!x.isFloat(), "'{0}' must hold integers", what))
    return {};
  if (!peek(x) && !isFollowed(x.getValue())) {
    emitter.fail("'{0}' must have a small, static shape, but {1}", what,
                 emitter.explainHowToPin(x));
    return {};
  }
  Dims dims;
  for (int64_t i = 0; i < *count; ++i)
    dims.push_back(emitter.readInteger({x.getValue(), i}));
  return dims;
}

Dims Node::dimsInput(size_t index, StringRef what) {
  return readIntegers(input(index), what);
}

Dim Node::readScalar(const Tensor &x, StringRef what) {
  bool isStatic = product(x.shape()).getConstant().has_value();
  Dims dims = readIntegers(isStatic ? x : reshape(x, {}), what);
  return check(dims.size() == 1, "'{0}' must have one element", what) ? dims[0]
                                                                      : 1;
}

Ints Node::intsInput(size_t index, StringRef what) {
  if (!knownInput(index, what))
    return {};
  return llvm::map_to_vector(dimsInput(index, what),
                             std::mem_fn(&Dim::getOffset));
}

SmallVector<double> Node::numbersInput(size_t index, StringRef what) {
  SmallVector<double> numbers;
  if (const Elements *elements = knownInput(index, what))
    for (const Element &element : *elements)
      numbers.push_back(element.real.value_or(
          static_cast<double>(element.numerator.getOffset()) /
          element.denominator.getOffset()));
  return numbers;
}

Dim Node::dimInput(size_t index, StringRef what) {
  return readScalar(input(index), what);
}

int64_t Node::intInput(size_t index, StringRef what) {
  Ints ints = intsInput(index, what);
  return check(ints.size() == 1, "'{0}' must have one element", what) ? ints[0]
                                                                      : 1;
}

int64_t Node::staticDim(const Tensor &x, int64_t axis, StringRef what) {
  std::optional<int64_t> extent = x.dim(axis).getConstant();
  check(extent.has_value(),
        "{0} must be static; --input-shape pins the shapes of inputs", what);
  return extent.value_or(1);
}

void Node::setOutput(size_t index, Tensor value) {
  if (index < outputs.size())
    outputs[index] = std::move(value);
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

template <typename T>
const T *Node::readAttr(StringRef name, StringRef kind, bool isRequired) {
  auto found = attributes.find(name);
  if (found == attributes.end()) {
    check(!isRequired, "the attribute '{0}' is missing", name);
    return nullptr;
  }
  attributesRead.push_back(found->first);
  const T *value = std::get_if<T>(found->second);
  check(value, "the attribute '{0}' must be {1}", name, kind);
  return value;
}

int64_t Node::intAttr(StringRef name, std::optional<int64_t> otherwise) {
  const auto *value = readAttr<int64_t>(name, "an integer", !otherwise);
  return value ? *value : otherwise.value_or(1);
}

double Node::floatAttr(StringRef name, std::optional<float> otherwise) {
  const auto *value = readAttr<float>(name, "a float", !otherwise);
  return value ? *value : otherwise.value_or(1);
}

StringRef Node::stringAttr(StringRef name, std::optional<StringRef> otherwise) {
  const auto *value = readAttr<std::string>(name, "a string", !otherwise);
  return value ? StringRef(*value) : otherwise.value_or("");
}

bool Node::boolAttr(StringRef name, bool otherwise) {
  int64_t value = intAttr(name, otherwise);
  check(value == 0 || value == 1, "'{0}' is {1}, but must be 0 or 1", name,
        value);
  return value == 1;
}

StringRef Node::choiceAttr(StringRef name, ArrayRef<StringRef> choices) {
  StringRef value = stringAttr(name, choices.front());
  check(llvm::is_contained(choices, value),
        "'{0}' is '{1}', but must be one of: {2}", name, value,
        llvm::join(choices, ", "));
  return hasFailed() ? choices.front() : value;
}

Type Node::typeAttr(StringRef name, Type otherwise) {
  // 0 is "undefined", which some ops spell their default with.
  int64_t code = otherwise ? intAttr(name, 0) : intAttr(name);
  return code == 0 && otherwise ? otherwise
                                : emitter.getType(static_cast<DataType>(code));
}

Ints Node::intsAttr(StringRef name) {
  const auto *list =
      readAttr<std::vector<int64_t>>(name, "a list of integers", false);
  return list ? Ints(list->begin(), list->end()) : Ints();
}

SmallVector<double> Node::floatsAttr(StringRef name) {
  const auto *list =
      readAttr<std::vector<float>>(name, "a list of floats", false);
  return list ? SmallVector<double>(list->begin(), list->end())
              : SmallVector<double>();
}

ArrayRef<std::string> Node::stringsAttr(StringRef name) {
  const auto *list =
      readAttr<std::vector<std::string>>(name, "a list of strings", false);
  return list ? ArrayRef(*list) : ArrayRef<std::string>();
}

Tensor Node::tensorAttr(StringRef name) {
  const auto *data = readAttr<TensorData>(name, "a tensor", false);
  return data ? emitter.constant(*data) : Tensor();
}

const Graph *Node::graphAttr(StringRef name) {
  const auto *graph =
      readAttr<std::shared_ptr<const Graph>>(name, "a graph", true);
  return graph ? graph->get() : nullptr;
}

std::optional<Ints> Node::movedInts(StringRef name, size_t index,
                                    int64_t since) {
  if (opset >= since && hasInput(index))
    return intsInput(index, name);
  if (opset < since && hasAttr(name))
    return intsAttr(name);
  return std::nullopt;
}

int64_t Node::resolveAxis(int64_t axis, int64_t rank) {
  if (!check(axis >= -rank && axis < rank,
             "axis {0} is out of range for rank {1}", axis, rank))
    return 0;
  return axis < 0 ? axis + rank : axis;
}

Ints Node::resolveAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Ints resolved;
  for (int64_t axis : axes) {
    int64_t position = resolveAxis(axis, rank);
    if (!check(!llvm::is_contained(resolved, position), "axis {0} is repeated",
               position))
      return {};
    resolved.push_back(position);
  }
  return resolved;
}

//===----------------------------------------------------------------------===//
// OpTable
//===----------------------------------------------------------------------===//

OpTable::OpTable() {
  for (auto addFamily : {addActivationOps,
                         addAttentionOps,
                         addControlFlowOps,
                         addConvolutionOps,
                         addElementwiseOps,
                         addGeneratorOps,
                         addIndexingOps,
                         addLossOps,
                         addMatrixOps,
                         addMovementOps,
                         addNormalizationOps,
                         addPoolingOps,
                         addQuantizationOps,
                         addRecurrentOps,
                         addReductionOps,
                         addResizeOps,
                         addSamplingOps,
                         addShapeOps,
                         addSignalOps,
                         addLoopOps,
                         addRandomOps,
                         addSelectionOps,
                         addSequenceOps,
                         addQuantizedContribOps,
                         addTransformerContribOps,
                         addWideArithmetic,
                         addLegacyForms})
    addFamily(*this);
}

void OpTable::wrap(
    StringRef name,
    const std::function<void(Node &, const Handler &)> &wrapper) {
  Handler &handler = entries.at({"", name}).handler;
  handler = [wrapper, inner = handler](Node &node) { wrapper(node, inner); };
}

const OpTable::Entry *OpTable::lookup(StringRef domain, StringRef name) const {
  auto found = entries.find({domain, name});
  return found == entries.end() ? nullptr : &found->second;
}

} // namespace mlir::nn::importer
