//===- Import.h - ONNX model to nn module -----------------------*- C++ -*-===//
//
// The importer honours every op, attribute and input of a model, or refuses the
// model with one diagnostic per node that it cannot translate.
//
//===----------------------------------------------------------------------===//

#ifndef NN_IMPORT_ONNX_IMPORT_H
#define NN_IMPORT_ONNX_IMPORT_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace mlir::nn {

/// The contents of a tensor: dense, row-major and little-endian, with one byte
/// per boolean.
struct RawTensor {
  /// NumPy's name for the element type, such as "float32", "int64" or "bool".
  /// It must be the type that the model declares.
  std::string dtype;
  std::vector<int64_t> shape;
  std::string bytes;
};

/// The value of a pinned input. Text is what a user types: numbers separated by
/// commas ("16000", "1,2.5", "true"), read in the input's element type. A
/// single number fills the input's declared shape.
using InputValue = std::variant<std::string, RawTensor>;

struct ONNXImportOptions {
  /// Pins the extents of inputs, by name. A negative extent stays as declared.
  std::map<std::string, std::vector<int64_t>> inputShapes;

  /// Turns inputs into constants, by name. They leave the function's signature,
  /// and branches that depend only on them fold away.
  std::map<std::string, InputValue> inputValues;
};

/// Imports the model at `path` as a module with one public function, `@main`.
/// External weights are read only from inside the model's folder. Loads the
/// dialects it needs. On failure, emits diagnostics and returns null.
OwningOpRef<ModuleOp> importONNXFile(StringRef path, MLIRContext *context,
                                     const ONNXImportOptions &options = {});

/// Imports a serialized `ModelProto`, which need not outlive the call. External
/// weights are read from inside `folder`, and refused if that is empty.
OwningOpRef<ModuleOp> importONNXBuffer(llvm::MemoryBufferRef buffer,
                                       MLIRContext *context,
                                       const ONNXImportOptions &options = {},
                                       StringRef folder = {});

/// An operator that the importer translates.
struct ONNXOpInfo {
  /// Empty for the default domain.
  std::string domain;
  std::string name;
  /// What is refused of the operator; empty if nothing is.
  std::string limits;
};

/// Returns the supported operators, sorted by domain and name.
std::vector<ONNXOpInfo> getSupportedONNXOps();

} // namespace mlir::nn

#endif // NN_IMPORT_ONNX_IMPORT_H
