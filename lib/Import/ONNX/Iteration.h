//===- Iteration.h - Loops, from a function that builds their body --------===//

#ifndef NN_LIB_IMPORT_ONNX_ITERATION_H
#define NN_LIB_IMPORT_ONNX_ITERATION_H

#include "Node.h"

namespace mlir::nn::importer {

/// What one iteration gives. Without `goesOn`, the loop always does.
struct Step {
  Tensors state, rows;
  Tensor goesOn = {};
};

/// May be called several times, of which the last counts.
using BodyBuilder =
    function_ref<Step(const Tensor &counter, ArrayRef<Tensor> state)>;

/// Runs a body `count` times, on tensors that keep their shapes. Returns the
/// final state, then each row of all iterations, stacked.
Tensors repeat(Node &node, const Dim &count, const Tensors &initial,
               BodyBuilder build);

/// The same for any loop: one that starts if `starts`, runs at most `limit`
/// times, and may carry sequences and tensors that change their extents.
Tensors iterate(Node &node, const std::optional<Dim> &limit, const Dim &starts,
                Tensors initial, BodyBuilder build);

/// `x` as a value of the type that `shape` has, which may say less.
Value castToShape(const Tensor &x, ArrayRef<Dim> shape);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_ITERATION_H
