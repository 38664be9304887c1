//===- Problems.h - The errors of one import --------------------*- C++ -*-===//

#ifndef NN_LIB_IMPORT_ONNX_PROBLEMS_H
#define NN_LIB_IMPORT_ONNX_PROBLEMS_H

#include "Model.h"

#include "mlir/IR/MLIRContext.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::nn::importer {

/// What an error is about.
struct Culprit {
  /// "node", "input" and so on.
  StringRef kind;
  std::string name;
  const NodeDef *node = nullptr;

  /// As in "node 'stem' (Conv)".
  std::string describe() const;
};

/// Collects errors, so that a problem that every layer has takes one line.
class Problems {
public:
  void add(const Culprit &culprit, StringRef message);
  int64_t count() const { return numAdded; }
  /// Emits an error for each kind of problem, in the order of their finding.
  void emit(MLIRContext *context) const;

private:
  struct Group {
    std::string first;
    /// Of all that have the problem, the first included.
    std::vector<std::string> names;
  };

  int64_t numAdded = 0;
  std::vector<Group> groups;
  llvm::StringMap<size_t> positions;
};

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_PROBLEMS_H
