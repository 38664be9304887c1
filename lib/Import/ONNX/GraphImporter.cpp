//===- GraphImporter.cpp - Walks graphs and inlines functions -------------===//

#include "GraphImporter.h"

#include "llvm/Support/SaveAndRestore.h"

namespace mlir::nn::importer {

static Emitter::Subject describe(Emitter &emitter, const Culprit &culprit) {
  auto loc = NameLoc::get(emitter.getBuilder().getStringAttr(culprit.name));
  return {emitter, loc, culprit};
}

static Emitter::Subject describe(Emitter &emitter, const NodeDef &def) {
  return describe(emitter, {"node", def.name, &def});
}

const Function *GraphImporter::findFunction(const NodeDef &def) const {
  auto found = model.functions.find({def.domain, def.op, def.overload});
  return found == model.functions.end() ? nullptr : &found->second;
}

void GraphImporter::checkOp(const NodeDef &def, const Opsets &opsets) {
  if (findFunction(def))
    return;
  if (!table.lookup(def.domain, def.op) || !def.overload.empty())
    emitter.fail("this op is not supported");
  else if (!opsets.count(def.domain))
    emitter.fail("the model declares no opset for its domain");
}

void GraphImporter::checkNested(const NodeDef &def, const Opsets &opsets) {
  llvm::SaveAndRestore nesting(depth, depth + 1);
  auto checkGraph = [&](const Graph &graph, const Opsets &graphOpsets) {
    for (const NodeDef &nested : graph.nodes) {
      if (depth > kMaxNesting || !checkedNodes.insert(&nested).second)
        continue;
      Emitter::Subject subject = describe(emitter, nested);
      checkOp(nested, graphOpsets);
      checkNested(nested, graphOpsets);
    }
  };
  if (const Function *function = findFunction(def))
    checkGraph(function->body, function->opsets);
  for (const auto &[name, value] : def.attributes)
    if (const auto *graph = std::get_if<std::shared_ptr<const Graph>>(&value))
      checkGraph(**graph, opsets);
}

Tensor GraphImporter::lookup(StringRef name, const Scope &scope) {
  if (name.empty())
    return {};
  for (const Scope *owner = &scope; owner; owner = owner->parent) {
    if (auto found = owner->values.find(name); found != owner->values.end()) {
      if (!found->second)
        emitter.abandon();
      return found->second;
    }
    if (auto found = owner->unsupported.find(name);
        found != owner->unsupported.end())
      return emitter.fail("'{0}' has the element type {1}, which is not "
                          "supported",
                          name, getName(found->second));
    if (owner->absent.contains(name))
      return {};
  }
  return emitter.fail("'{0}' is not defined by an input, an initializer or a "
                      "node",
                      name);
}

Node::Attributes GraphImporter::resolveAttributes(const NodeDef &def,
                                                  const Scope &scope) {
  Node::Attributes attributes;
  for (const auto &[name, value] : def.attributes) {
    const auto *reference = std::get_if<AttributeReference>(&value);
    if (!reference) {
      attributes[name] = &value;
    } else if (!scope.parameters) {
      emitter.fail("the attribute '{0}' is a reference outside a function",
                   name);
    } else if (auto found = scope.parameters->find(reference->name);
               found != scope.parameters->end()) {
      attributes[name] = found->second;
    }
  }
  return attributes;
}

Tensors GraphImporter::inlineCall(const Function &function, const NodeDef &def,
                                  ArrayRef<Tensor> inputs,
                                  Node::Attributes attributes) {
  const Graph &body = function.body;
  if (inputs.size() > body.inputs.size() ||
      def.outputs.size() > body.outputs.size())
    emitter.fail("it has more inputs or outputs than its function");
  for (const auto &[name, value] : attributes) {
    if (!function.attributes.count(name.str()))
      emitter.fail("its function has no attribute '{0}'", name);
    // The graph would see the function's names, and not its own.
    if (std::holds_alternative<std::shared_ptr<const Graph>>(*value))
      emitter.fail("passing the graph '{0}' to a function is not supported",
                   name);
  }
  if (emitter.hasFailed())
    return {};
  for (const auto &[name, value] : function.attributes)
    if (value)
      attributes.try_emplace(name, &*value);

  Scope scope{nullptr, function.opsets, &attributes, {}, {}, {}};
  for (auto [index, input] : llvm::enumerate(body.inputs)) {
    if (index < inputs.size() && inputs[index])
      scope.values[input.name] = inputs[index];
    else
      scope.absent.insert(input.name);
  }
  return importGraph(body, {}, std::move(scope));
}

/// Whether the op's result is elements of its first input.
static bool onlyMoves(const NodeDef &def) {
  return llvm::is_contained<StringRef>({"Flatten", "Gather", "Identity",
                                        "Reshape", "Slice", "Squeeze",
                                        "Transpose", "Unsqueeze"},
                                       def.op);
}

/// Other ops would take a storage type for the one that holds it.
static void checkStorageTypes(Emitter &emitter, const NodeDef &def,
                              ArrayRef<Tensor> inputs,
                              const Node::Attributes &attributes) {
  if (onlyMoves(def) ||
      llvm::is_contained<StringRef>({"Cast", "Constant", "DequantizeLinear",
                                     "GatherBlockQuantized", "QuantizeLinear",
                                     "Shape", "Size"},
                                    def.op))
    return;
  for (const Tensor &input : inputs)
    if (input.getStorage())
      emitter.getType(input.getStorage()->type);
  for (const auto &[name, value] : attributes)
    if (const auto *data = std::get_if<TensorData>(value))
      emitter.getType(data->type);
}

static Tensors checkOutputs(Emitter &emitter, Tensors outputs) {
  for (const Tensor &output : outputs)
    if (output.getStorage())
      emitter.getType(output.getStorage()->type);
  return outputs;
}

Tensors GraphImporter::translate(const NodeDef &def, const Scope &scope) {
  checkedNodes.insert(&def);
  checkOp(def, scope.opsets);
  Tensors inputs;
  for (const std::string &name : def.inputs)
    inputs.push_back(lookup(name, scope));
  Node::Attributes attributes = resolveAttributes(def, scope);
  if (emitter.hasFailed())
    return {};
  if (const Function *function = findFunction(def))
    return inlineCall(*function, def, inputs, std::move(attributes));

  auto importSubgraph = [&](const Graph &graph, ArrayRef<Tensor> arguments) {
    if (arguments.size() != graph.inputs.size())
      emitter.fail("its subgraph has {0} inputs, but must have {1}",
                   graph.inputs.size(), arguments.size());
    if (emitter.hasFailed())
      return Tensors(graph.outputs.size());
    return checkOutputs(
        emitter,
        importGraph(graph, arguments,
                    {&scope, scope.opsets, scope.parameters, {}, {}, {}}));
  };
  checkStorageTypes(emitter, def, inputs, attributes);
  const StorageType *moved =
      onlyMoves(def) && !inputs.empty() ? inputs[0].getStorage() : nullptr;
  Node node(emitter, def, scope.opsets.at(def.domain), std::move(inputs),
            std::move(attributes), importSubgraph);
  table.lookup(def.domain, def.op)->handler(node);
  Tensors outputs = node.finish();
  // A cast to the holding type gives its input back.
  if (!outputs.empty() && (moved || def.op == "Cast"))
    outputs[0] = outputs[0].withStorage(moved);
  return outputs;
}

void GraphImporter::importNode(const NodeDef &def, Scope &scope) {
  Emitter::Subject subject = describe(emitter, def);
  if (++nodeCount > kMaxNodes || depth > kMaxNesting) {
    overLimit = true;
    emitter.fail("the model is over the limit of {0} nodes, or of {1} nested "
                 "subgraphs and functions",
                 kMaxNodes, kMaxNesting);
    return;
  }
  Tensors outputs = translate(def, scope);
  numImported += !emitter.hasFailed();
  if (emitter.hasFailed()) {
    outputs.assign(def.outputs.size(), Tensor());
    checkNested(def, scope.opsets);
  }
  for (auto [name, output] : llvm::zip(def.outputs, outputs))
    if (!name.empty() && !scope.values.try_emplace(name, output).second)
      emitter.fail("'{0}' is defined twice", name);
}

Tensors GraphImporter::importGraph(const Graph &graph,
                                   ArrayRef<Tensor> arguments, Scope scope) {
  llvm::SaveAndRestore nesting(depth, depth + 1);
  auto opset = scope.opsets.find("");
  if (opset != scope.opsets.end() &&
      (opset->second < kOldestOpset || opset->second > kNewestOpset)) {
    emitter.fail("opset {0} is not supported, only {1} to {2} are; "
                 "onnx.version_converter can convert the model",
                 opset->second, kOldestOpset, kNewestOpset);
    return Tensors(graph.outputs.size());
  }

  for (const TensorData &data : graph.initializers) {
    Emitter::Subject subject =
        describe(emitter, Culprit{"initializer", data.name});
    if (getByteWidth(data.type) == 0 && !StorageType::get(data.type))
      scope.unsupported[data.name] = data.type;
    else
      scope.values[data.name] = emitter.constant(data);
  }
  for (auto [input, argument] : llvm::zip(graph.inputs, arguments)) {
    if (argument)
      scope.values[input.name] = argument;
    else if (!scope.unsupported.contains(input.name))
      scope.values.try_emplace(input.name);
  }

  for (const NodeDef &def : graph.nodes)
    if (!overLimit)
      importNode(def, scope);

  Tensors outputs;
  for (const ValueInfo &output : graph.outputs) {
    outputs.push_back(lookup(output.name, scope));
    if (!outputs.back())
      emitter.fail("the output '{0}' has no value", output.name);
  }
  return outputs;
}

Tensors GraphImporter::importMain(ArrayRef<Tensor> arguments) {
  return checkOutputs(
      emitter, importGraph(model.graph, arguments,
                           {nullptr, model.opsets, nullptr, {}, {}, {}}));
}

} // namespace mlir::nn::importer
