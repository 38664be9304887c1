// Reads a model in any of the formats that the compiler takes.

#ifndef NN_COMPILER_LOAD_H
#define NN_COMPILER_LOAD_H

#include "nn/Compiler/Compiler.h"

namespace llvm {
class SourceMgr;
} // namespace llvm

namespace mlir::nn {

/// Imports an ONNX model with its `inputs` pinned, or parses MLIR and keeps its
/// text in `sources`. Of any other file, a diagnostic says what it is and how
/// to convert it. Returns null on failure.
OwningOpRef<ModuleOp> loadModel(const ModelSource &source, MLIRContext &context,
                                llvm::SourceMgr &sources,
                                const ONNXImportOptions &inputs);

} // namespace mlir::nn

#endif // NN_COMPILER_LOAD_H
