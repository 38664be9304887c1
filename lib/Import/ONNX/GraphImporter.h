//===- GraphImporter.h - Walks graphs and inlines functions -----*- C++ -*-===//

#ifndef NN_LIB_IMPORT_ONNX_GRAPHIMPORTER_H
#define NN_LIB_IMPORT_ONNX_GRAPHIMPORTER_H

#include "Node.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::nn::importer {

/// Hands each node to its handler. After a node fails, those that need its
/// outputs are only checked for an unsupported op, and the others are imported
/// as usual, so that one run lists every problem it can.
class GraphImporter {
public:
  GraphImporter(Emitter &emitter, const Model &model)
      : emitter(emitter), model(model) {}

  /// Imports the main graph at the insertion point. There is an argument for
  /// each of its inputs: null for one that failed or that keeps its
  /// initializer. A failure leaves the emitter failed.
  Tensors importMain(ArrayRef<Tensor> arguments);
  /// The nodes that were imported without an error.
  int64_t getNumImported() const { return numImported; }

private:
  /// What the nodes of a graph can see.
  struct Scope {
    const Scope *parent;
    const Opsets &opsets;
    /// The attributes of the function that is being inlined, if any.
    const Node::Attributes *parameters;
    /// Null for the output of a node that failed.
    llvm::StringMap<Tensor> values;
    /// Initializers of an unsupported type.
    llvm::StringMap<DataType> unsupported;
    /// Optional inputs of a function that its caller left out.
    llvm::StringSet<> absent;
  };

  Tensors importGraph(const Graph &graph, ArrayRef<Tensor> arguments,
                      Scope scope);
  void importNode(const NodeDef &def, Scope &scope);
  Tensors translate(const NodeDef &def, const Scope &scope);
  Tensors inlineCall(const Function &function, const NodeDef &def,
                     ArrayRef<Tensor> inputs, Node::Attributes attributes);
  /// Null if the value is absent, or after a failure.
  Tensor lookup(StringRef name, const Scope &scope);
  Node::Attributes resolveAttributes(const NodeDef &def, const Scope &scope);
  const Function *findFunction(const NodeDef &def) const;
  /// Fails if the op of `def` is not supported.
  void checkOp(const NodeDef &def, const Opsets &opsets);
  /// Reports the unsupported ops within a node that cannot be imported.
  void checkNested(const NodeDef &def, const Opsets &opsets);

  Emitter &emitter;
  const Model &model;
  OpTable table;
  DenseSet<const NodeDef *> checkedNodes;
  int64_t nodeCount = 0, numImported = 0;
  int depth = 0;
  /// Set once a limit is passed, after which nothing more is imported.
  bool overLimit = false;
};

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_GRAPHIMPORTER_H
