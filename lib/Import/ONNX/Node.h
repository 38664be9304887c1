//===- Node.h - A handler's view of an ONNX node ----------------*- C++ -*-===//
//
// A node notes every attribute and input that its handler reads, and refuses
// the rest afterwards, so that nothing in a model can be ignored by oversight.
//
//===----------------------------------------------------------------------===//

#ifndef NN_LIB_IMPORT_ONNX_NODE_H
#define NN_LIB_IMPORT_ONNX_NODE_H

#include "Formulas.h"

#include <functional>
#include <list>

namespace mlir::nn::importer {

/// Accessors fail on what is missing or malformed, and then return a harmless
/// default. See Emitter.h.
class Node {
public:
  /// Imports a subgraph at the insertion point, and returns its outputs.
  using GraphImporter = function_ref<Tensors(const Graph &, ArrayRef<Tensor>)>;
  using Attributes = std::map<StringRef, const AttributeValue *>;

  /// `inputs` has a null for each input that is left out.
  Node(Emitter &emitter, const NodeDef &def, int64_t opset, Tensors inputs,
       Attributes attributes, GraphImporter importGraph);

  Emitter &emitter;
  const int64_t opset;
  const GraphImporter importGraph;

  StringRef getName() const { return def.name; }
  bool hasFailed() const { return emitter.hasFailed(); }

  /// Fails with the message unless `condition` holds. Returns whether the node
  /// is still free of errors.
  template <typename... Args>
  bool check(bool condition, const char *format, const Args &...args) {
    if (!condition)
      emitter.fail(format, args...);
    return !hasFailed();
  }
  /// Checks that `x`, which the message calls `what`, has a rank in a range.
  bool checkRank(const Tensor &x, StringRef what, int64_t least, int64_t most);
  bool checkRank(const Tensor &x, StringRef what, int64_t rank) {
    return checkRank(x, what, rank, rank);
  }
  /// Requires that `x` has `shape`, now or at run time.
  void requireShape(const Tensor &x, ArrayRef<Dim> shape, StringRef what);

  //===--------------------------------------------------------------------===//
  // Inputs and outputs
  //===--------------------------------------------------------------------===//

  size_t getNumInputs() const { return inputs.size(); }
  bool hasInput(size_t index) const {
    return index < inputs.size() && inputs[index];
  }
  Tensor input(size_t index);
  /// Null if the input is left out.
  Tensor optionalInput(size_t index);
  /// The same, but it may be a sequence.
  Tensor anyInput(size_t index);
  /// As `optionalInput`, but the input does not count as read.
  Tensor peekInput(size_t index) const {
    return hasInput(index) ? inputs[index] : Tensor();
  }
  void replaceInput(size_t index, Tensor value);
  /// At least one.
  Tensors allInputs();
  /// An input of one element, as a tensor of rank 0. Null if it is left out.
  Tensor scalarInput(size_t index);

  /// The elements of `x`, if they are known.
  const Elements *peek(const Tensor &x);
  /// The integers of an input whose shape is static.
  Dims dimsInput(size_t index, StringRef what);
  /// An input's elements, which must be constants.
  Ints intsInput(size_t index, StringRef what);
  SmallVector<double> numbersInput(size_t index, StringRef what);
  /// The same, for an input of one element.
  Dim dimInput(size_t index, StringRef what);
  int64_t intInput(size_t index, StringRef what);
  /// The one element of `x`, which is an integer or a bool.
  Dim readScalar(const Tensor &x, StringRef what);
  /// An extent of `x` that must be static.
  int64_t staticDim(const Tensor &x, int64_t axis, StringRef what);

  size_t getNumOutputs() const { return def.outputs.size(); }
  bool hasOutput(size_t index) const {
    return index < def.outputs.size() && !def.outputs[index].empty();
  }
  const Tensor &getOutput(size_t index) const { return outputs[index]; }
  void setOutput(size_t index, Tensor value);
  void setOutputs(ArrayRef<Tensor> values) {
    for (auto [index, value] : llvm::enumerate(values))
      setOutput(index, value);
  }
  void setOutput(Tensor value) { setOutput(0, std::move(value)); }

  //===--------------------------------------------------------------------===//
  // Attributes
  //===--------------------------------------------------------------------===//

  bool hasAttr(StringRef name) const { return attributes.count(name); }
  /// Without a default, an attribute is required.
  int64_t intAttr(StringRef name, std::optional<int64_t> otherwise = {});
  double floatAttr(StringRef name, std::optional<float> otherwise = {});
  StringRef stringAttr(StringRef name, std::optional<StringRef> otherwise = {});
  bool boolAttr(StringRef name, bool otherwise = false);
  /// One of `choices`, of which the first is the default.
  StringRef choiceAttr(StringRef name, ArrayRef<StringRef> choices);
  /// An element type.
  Type typeAttr(StringRef name, Type otherwise = {});
  /// These are empty if the attribute is absent.
  Ints intsAttr(StringRef name);
  SmallVector<double> floatsAttr(StringRef name);
  ArrayRef<std::string> stringsAttr(StringRef name);
  /// Null if the attribute is absent.
  Tensor tensorAttr(StringRef name);
  /// Null after a failure.
  const Graph *graphAttr(StringRef name);
  /// Accepts an attribute that cannot change the result.
  void ignoreAttr(StringRef name) { attributes.erase(name); }

  /// `name` must outlive the node.
  void replaceAttr(StringRef name, AttributeValue value) {
    attributes[name] = &replacedAttributes.emplace_back(std::move(value));
  }

  /// A list that moved from the attribute `name` to input `index` at opset
  /// `since`. Nothing if it is absent.
  std::optional<Ints> movedInts(StringRef name, size_t index, int64_t since);

  /// Returns `axis` within [0, rank).
  int64_t resolveAxis(int64_t axis, int64_t rank);
  /// Also refuses repeats.
  Ints resolveAxes(ArrayRef<int64_t> axes, int64_t rank);
  int64_t axisAttr(int64_t rank, std::optional<int64_t> otherwise = {}) {
    return resolveAxis(intAttr("axis", otherwise), rank);
  }

  /// Refuses whatever the handler left unread or unset, and returns the
  /// outputs.
  Tensors finish();

private:
  template <typename T>
  const T *readAttr(StringRef name, StringRef kind, bool isRequired);
  Dims readIntegers(const Tensor &x, StringRef what);
  const Elements *knownInput(size_t index, StringRef what);

  const NodeDef &def;
  Tensors inputs, outputs;
  SmallVector<bool> inputWasRead;
  Attributes attributes;
  std::list<AttributeValue> replacedAttributes;
  SmallVector<StringRef> attributesRead;
};

/// The handlers of the supported ops.
class OpTable {
public:
  using Handler = std::function<void(Node &)>;
  struct Entry {
    Handler handler;
    /// What the handler refuses, for the documentation.
    StringRef limits;
  };

  /// Holds every supported op.
  OpTable();

  void add(StringRef name, Handler handler, StringRef limits = {},
           StringRef domain = {}) {
    entries[{domain, name}] = {std::move(handler), limits};
  }
  /// Has `wrapper` run in place of an op's handler, which it is given.
  void wrap(StringRef name,
            const std::function<void(Node &, const Handler &)> &wrapper);
  const Entry *lookup(StringRef domain, StringRef name) const;

  /// By domain and name.
  const auto &getEntries() const { return entries; }

private:
  std::map<std::pair<StringRef, StringRef>, Entry> entries;
};

// One function, and one file, per family.
void addActivationOps(OpTable &table);
void addAttentionOps(OpTable &table);
void addControlFlowOps(OpTable &table);
void addConvolutionOps(OpTable &table);
void addElementwiseOps(OpTable &table);
void addGeneratorOps(OpTable &table);
void addIndexingOps(OpTable &table);
void addLoopOps(OpTable &table);
void addLossOps(OpTable &table);
void addMatrixOps(OpTable &table);
void addMovementOps(OpTable &table);
void addNormalizationOps(OpTable &table);
void addPoolingOps(OpTable &table);
void addQuantizationOps(OpTable &table);
void addQuantizedContribOps(OpTable &table);
void addRandomOps(OpTable &table);
void addRecurrentOps(OpTable &table);
void addReductionOps(OpTable &table);
void addResizeOps(OpTable &table);
void addSamplingOps(OpTable &table);
void addSelectionOps(OpTable &table);
void addSequenceOps(OpTable &table);
void addShapeOps(OpTable &table);
void addSignalOps(OpTable &table);
void addTransformerContribOps(OpTable &table);
// These wrap the handlers of the families.
void addLegacyForms(OpTable &table);
void addWideArithmetic(OpTable &table);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_NODE_H
