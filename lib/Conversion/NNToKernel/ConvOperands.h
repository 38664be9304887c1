// What the lowerings of a convolution to an implicit product share.

#ifndef NN_LIB_CONVERSION_NNTOKERNEL_CONVOPERANDS_H
#define NN_LIB_CONVERSION_NNTOKERNEL_CONVOPERANDS_H

#include "Contraction.h"

#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

namespace mlir::nn::kernel {

/// A convolution's image and window, which a lowering may restate before it
/// describes its product.
struct ConvOperands {
  ConvOperands(Kit &b, ConvOp op);

  /// If the op sums bytes times constants in i32, on a CPU, makes `image` those
  /// bytes and returns a bound on the magnitude of its sums.
  std::optional<int64_t> findBytes();
  /// Makes `kernels` bytes too, if they fit.
  bool narrowKernels();
  /// Makes `image` the bytes less their zero point, in i16.
  void centerImage();

  /// The order of the image before the transposition, if any, that makes it.
  OrderAttr getStoredOrder() const;
  /// Reads the image in that order.
  void skipTransposition();

  /// The share of the taps along a spatial axis that lie inside the image, or 1
  /// if its extent is dynamic.
  double getShareInside(size_t i) const;
  /// Above this share, testing for the padding costs what skipping it saves.
  static constexpr double kShareWorthSkipping = 0.9;

  bool hasPadding() const;
  /// Moves the padding from the window into the image, with `surplus` more at
  /// the end of its last axis. A null `value` is zero.
  void padImage(Extent surplus = 0, Value value = {});

  /// The position of a spatial axis in the window's lists.
  size_t getSpatialIndex(char name) const;
  /// The axes that are summed over, in the order of the image's memory.
  std::string getSummedAxes() const;
  /// Makes the last of `axes` the depth of `rhs`, and the others its window.
  void setSummedLoops(Weights &rhs, StringRef axes) const;

  /// Creates `product`, whose result is in the order `computed`, and gives that
  /// result the op's order.
  Value finish(Contraction &product, OrderAttr computed,
               function_ref<Scalars(ArrayRef<Scalar>)> tail = {});

  Kit &b;
  ConvOp op;
  Window window;
  Value image, kernels;
  std::optional<CenteredBytes> bytes;
  OrderAttr order;
  int64_t groups;
  Type element, sumType;
  /// The input and output features of one group.
  Extent channels, features;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CONVERSION_NNTOKERNEL_CONVOPERANDS_H
