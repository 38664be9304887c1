//===- NodeOrder.h - Which nodes of a graph run, and when -------*- C++ -*-===//

#ifndef NN_LIB_IMPORT_ONNX_NODEORDER_H
#define NN_LIB_IMPORT_ONNX_NODEORDER_H

#include "Model.h"

namespace mlir::nn::importer {

/// Drops the nodes that no output needs, moves each of the others after those
/// that it reads from, and fills in `graph.captures`. Nodes that are in order
/// keep it. Subgraphs must have been ordered already.
llvm::Error orderNodes(Graph &graph);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_NODEORDER_H
