//===- Problems.cpp - The errors of one import ----------------------------===//

#include "Problems.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::nn::importer {

static std::string getOpName(const NodeDef &node) {
  return node.domain.empty() ? node.op : node.domain + "." + node.op;
}

std::string Culprit::describe() const {
  std::string text = kind.str() + " '" + name + "'";
  return node ? text + " (" + getOpName(*node) + ")" : text;
}

/// What two errors of one kind share: all but the names of a node's own values.
/// Advice on what to pin differs in just those, and is kept apart.
static std::string getKey(const Culprit &culprit, StringRef message) {
  if (!culprit.node)
    return (culprit.kind + message).str();
  std::string key = getOpName(*culprit.node);
  for (StringRef part : llvm::split(message, '\''))
    if (message.contains("--input-") ||
        (!llvm::is_contained(culprit.node->inputs, part) &&
         !llvm::is_contained(culprit.node->outputs, part)))
      key += "'" + part.str();
  return key;
}

void Problems::add(const Culprit &culprit, StringRef message) {
  ++numAdded;
  auto [entry, isNew] =
      positions.try_emplace(getKey(culprit, message), groups.size());
  if (isNew)
    groups.push_back({culprit.describe() + ": " + message.str(), {}});
  groups[entry->second].names.push_back(culprit.name);
}

void Problems::emit(MLIRContext *context) const {
  constexpr size_t kMostNamed = 3;
  for (const Group &group : groups) {
    // The text already has the name that a location would repeat.
    InFlightDiagnostic error = emitError(UnknownLoc::get(context), group.first);
    ArrayRef<std::string> others = ArrayRef(group.names).drop_front();
    if (others.empty())
      continue;
    error << "; likewise '" << llvm::join(others.take_front(kMostNamed), "', '")
          << "'";
    if (others.size() > kMostNamed)
      error << " and " << others.size() - kMostNamed << " more";
  }
}

} // namespace mlir::nn::importer
