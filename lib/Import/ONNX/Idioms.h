//===- Idioms.h - Ops that exporters spell out ------------------*- C++ -*-===//

#ifndef NN_LIB_IMPORT_ONNX_IDIOMS_H
#define NN_LIB_IMPORT_ONNX_IDIOMS_H

namespace mlir {
class Operation;
} // namespace mlir

namespace mlir::nn::importer {

/// Finds layer normalization and GELU within `root`, which older opsets write
/// as arithmetic, and builds their ops. Leaves the arithmetic behind, unused.
void raiseIdioms(Operation *root);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_IDIOMS_H
