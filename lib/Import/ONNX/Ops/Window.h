//===- Window.h - What convolution and pooling share ------------*- C++ -*-===//

#ifndef NN_LIB_IMPORT_ONNX_OPS_WINDOW_H
#define NN_LIB_IMPORT_ONNX_OPS_WINDOW_H

#include "Node.h"

#include "nn/Dialect/NN/IR/OpSupport.h"

namespace mlir::nn::importer {

/// A node's sliding window over the spatial axes of a channels-first input.
struct NodeWindow {
  /// Without the padding that depends on a dynamic extent.
  Window window;
  /// That padding, for each spatial axis.
  Dims extraBegin, extraEnd;
  StringRef autoPad;
  OrderAttr order;

  bool isSame() const { return autoPad.starts_with("SAME"); }
  bool hasExtraPadding() const;
  /// Splits `total` padding into its begin and end, as `auto_pad` asks.
  std::pair<Dim, Dim> split(const Dim &total) const;
  /// Works out SAME padding for the input `x`.
  void padToSame(const Tensor &x);
  /// Adds the dynamic padding to `x`.
  Tensor addExtraPadding(Tensor x, double value) const;
};

/// Reads `strides`, `dilations`, `pads` and `auto_pad` for `kernel`. Returns
/// nothing after a failure.
std::optional<NodeWindow> readWindow(Node &node, ArrayRef<int64_t> kernel);

/// The convolution of `x` with `weights`, under the attributes of `node`.
Tensor convolve(Node &node, const Tensor &x, const Tensor &weights);

/// Reads the window whose kernel is that of `weights`.
std::optional<NodeWindow> readKernelWindow(Node &node, const Tensor &x,
                                           const Tensor &weights);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_OPS_WINDOW_H
