//===- Inputs.h - The model's inputs, as declared and as pinned -*- C++ -*-===//

#ifndef NN_LIB_IMPORT_ONNX_INPUTS_H
#define NN_LIB_IMPORT_ONNX_INPUTS_H

#include "Emitter.h"

#include "nn/Import/ONNX/Import.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::nn::importer {

/// Gives `function` an argument for each input of `graph` that has no value.
/// Returns a tensor per input: that argument, the pinned value, or null for an
/// input that failed or that keeps its initializer.
Tensors importInputs(Emitter &emitter, func::FuncOp function,
                     const Graph &graph, const ONNXImportOptions &options);

/// The attributes that describe an argument or a result.
DictionaryAttr describeTensor(const ValueInfo &info, const Tensor &tensor);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_INPUTS_H
