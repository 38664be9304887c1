//===- NodeOrder.cpp - Which nodes of a graph run, and when ---------------===//

#include "NodeOrder.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::nn::importer {

/// The names that `node` and its subgraphs read.
static SmallVector<StringRef> getReadNames(const NodeDef &node) {
  SmallVector<StringRef> names(node.inputs.begin(), node.inputs.end());
  for (const auto &[name, value] : node.attributes)
    if (const auto *graph = std::get_if<std::shared_ptr<const Graph>>(&value))
      names.append((*graph)->captures.begin(), (*graph)->captures.end());
  return names;
}

namespace {
class NodeSorter {
public:
  explicit NodeSorter(Graph &graph)
      : graph(graph), sources(graph.nodes.size()), needed(graph.nodes.size()) {}

  llvm::Error run() {
    for (const ValueInfo &input : graph.inputs)
      declared.insert(input.name);
    for (const TensorData &data : graph.initializers)
      declared.insert(data.name);
    for (auto [index, node] : llvm::enumerate(graph.nodes))
      for (const std::string &name : node.outputs)
        if (!name.empty() && !producers.try_emplace(name, index).second)
          return llvm::createStringError("'" + name + "' is defined twice");
    findNeeded();
    return sort();
  }

private:
  /// Returns the node, other than `reader`, that gives `name` its value.
  std::optional<size_t> resolve(StringRef name, size_t reader) {
    auto found = producers.find(name);
    if (found != producers.end() && found->second != reader)
      return found->second;
    if (!name.empty() && declared.insert(name).second)
      graph.captures.push_back(name.str());
    return std::nullopt;
  }

  void findNeeded() {
    SmallVector<size_t> pending;
    for (const ValueInfo &output : graph.outputs)
      if (std::optional<size_t> node = resolve(output.name, SIZE_MAX))
        pending.push_back(*node);
    // A node without outputs is there for its effect.
    for (auto [index, node] : llvm::enumerate(graph.nodes))
      if (node.outputs.empty())
        pending.push_back(index);
    while (!pending.empty()) {
      size_t index = pending.pop_back_val();
      if (needed[index])
        continue;
      needed.set(index);
      for (StringRef name : getReadNames(graph.nodes[index]))
        if (std::optional<size_t> source = resolve(name, index))
          sources[index].push_back(*source);
      llvm::append_range(pending, sources[index]);
    }
  }

  /// Depth first, with a stack of its own: a chain may be a million nodes long.
  llvm::Error sort() {
    std::vector<NodeDef> sorted;
    llvm::BitVector entered(needed.size()), placed(needed.size());
    for (size_t root : needed.set_bits()) {
      for (SmallVector<size_t> path = {root}; !placed[root];) {
        size_t index = path.back();
        entered.set(index);
        if (sources[index].empty()) {
          sorted.push_back(std::move(graph.nodes[index]));
          placed.set(path.pop_back_val());
          continue;
        }
        size_t source = sources[index].pop_back_val();
        if (placed[source])
          continue;
        if (entered[source])
          return llvm::createStringError("node '" + graph.nodes[source].name +
                                         "' depends on its own output");
        path.push_back(source);
      }
    }
    graph.nodes = std::move(sorted);
    return llvm::Error::success();
  }

  Graph &graph;
  llvm::StringMap<size_t> producers;
  /// Inputs, initializers, and the captures so far.
  llvm::StringSet<> declared;
  /// For each node, the nodes that it reads from.
  std::vector<SmallVector<size_t, 2>> sources;
  llvm::BitVector needed;
};
} // namespace

llvm::Error orderNodes(Graph &graph) { return NodeSorter(graph).run(); }

} // namespace mlir::nn::importer
