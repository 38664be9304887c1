// Convolution between channels-first tensors, with the operands trading places:
// each feature is a row, and each pixel along the image's last axis a column.

#include "ConvOperands.h"
#include "Products.h"

#include "nn/Dialect/Kernel/Transforms/Panels.h"
#include "nn/Dialect/NN/IR/NNOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::nn::kernel {

/// The order in which a convolution's result is wanted: that of the
/// transposition, if any, that follows it and its elementwise tail.
static OrderAttr findWantedOrder(ConvOp op) {
  for (Operation *last = op; last->hasOneUse();) {
    last = *last->user_begin();
    if (auto transpose = dyn_cast<TransposeOp>(last))
      return op.getOrder().permute(transpose.getPermutation());
    bool isTail = last->hasTrait<Elementwise>() ||
                  isa<AxiswiseBiasOp, AxiswiseScaleOp>(last);
    if (!isTail || last->getResult(0).getType() != op.getType())
      break;
  }
  return op.getOrder();
}

/// Short sums cost less this way than transposing their results.
static bool shouldRunAlongPixels(TargetAttr target, ConvOperands &conv) {
  // A transposed element costs as much as this many products.
  constexpr int64_t transposition = 40, longestSum = 256;
  OrderAttr stored = conv.getStoredOrder();
  if (target.getGpu() || getConstantBlocks(conv.kernels) ||
      CenteredBytes::find(conv.image) || conv.groups != 1 ||
      !stored.getAxes().starts_with("NC") || findWantedOrder(conv.op) != stored)
    return false;
  size_t last = conv.getSpatialIndex(stored.getAxes().back());
  Extent width = getSpatialResultDims(conv.b, conv.op)[last];
  int64_t sum =
      (conv.channels * computeProduct(conv.window.kernel)).getStaticOr(INT_MAX);
  if (conv.window.strides[last] != 1 || !width.isStatic() || sum > longestSum)
    return false;
  int64_t panel = choosePanel(target, conv.sumType, width);
  return sum * roundUp(width, panel).getStatic() <
         (sum + transposition) * width.getStatic();
}

/// The image as the right operand, for a result of the extents `dims`.
static Weights describePixels(ConvOperands &conv, ArrayRef<Extent> dims) {
  Weights pixels;
  pixels.source = conv.b.convert(conv.image, conv.sumType);
  pixels.leading = {dims[0]};
  pixels.leading.append(dims.begin() + 2, dims.end() - 1);
  pixels.columns = dims.back();
  conv.setSummedLoops(pixels, conv.getSummedAxes());
  pixels.indices = {pixels.leadingAxis(0), pixels.windowAxis(0)};
  StringRef names = conv.order.getAxes();
  for (size_t axis = 2; axis < names.size(); ++axis) {
    size_t i = conv.getSpatialIndex(names[axis]);
    AffineExpr position = axis + 1 < names.size() ? pixels.leadingAxis(axis - 1)
                                                  : pixels.columnAxis();
    pixels.indices.push_back(position * conv.window.strides[i] +
                             pixels.windowAxis(axis - 1) *
                                 conv.window.dilations[i]);
  }
  return pixels;
}

/// A pointwise layer is its weights times the matrix of all pixels.
static Values multiplyPixels(TargetAttr target, ConvOperands &conv) {
  Kit &b = conv.b;
  OrderAttr stored = conv.getStoredOrder();
  Shape spatial = getSpatialResultDims(b, conv.op);
  auto isOne = [](int64_t n) { return n == 1; };
  if (!target.getCpu() || target.getOperandType() || !conv.element.isF32() ||
      !ConstantData::get(conv.kernels) || conv.groups != 1 ||
      conv.hasPadding() ||
      !llvm::all_of(
          llvm::concat<int64_t>(conv.window.kernel, conv.window.strides),
          isOne) ||
      conv.op.getWeightOrder().indexOf('N') >
          conv.op.getWeightOrder().indexOf('C') ||
      !stored.getAxes().starts_with("NC") ||
      findWantedOrder(conv.op) != stored ||
      product(spatial).getStaticOr(0) < 128 || conv.channels.getStatic() > 256)
    return {};
  conv.skipTransposition();
  Shape dims = b.getShape(conv.image);
  Weights pixels;
  pixels.source = b.reshape(conv.image, {dims[0], dims[1], product(spatial)});
  pixels.leading = {dims[0]};
  pixels.columns = product(spatial);
  pixels.depth = conv.channels;
  pixels.indices = {pixels.leadingAxis(0), pixels.depthAxis(),
                    pixels.columnAxis()};
  Contraction op(b, pixels.leading, conv.features, pixels);
  op.setUnpackedRhs(pixels);
  op.setLhs(b.reshape(conv.kernels, {conv.features, conv.channels}),
            {op.rowLoop(0), op.depthLoop()});
  op.addOutput(b.empty({dims[0], conv.features, pixels.columns}, conv.element),
               {op.batchLoop(0), op.rowLoop(0), op.columnLoop()});
  dims[1] = conv.features;
  return {
      b.createOrFold<TransposeOp>(b.reshape(op.create(conv.sumType)[0], dims),
                                  stored.getPermutationTo(conv.op.getOrder()))};
}

Values lowerConvAlongPixels(Kit &b, TargetAttr target, ConvOp op) {
  ConvOperands conv(b, op);
  if (Values results = multiplyPixels(target, conv); !results.empty())
    return results;
  if (!shouldRunAlongPixels(target, conv))
    return {};
  conv.skipTransposition();
  conv.padImage();

  Shape spatial = getSpatialResultDims(b, op);
  Shape dims = {b.getShape(conv.image)[0], conv.features};
  for (char name : conv.order.getAxes().drop_front(2))
    dims.push_back(spatial[conv.getSpatialIndex(name)]);
  Weights pixels = describePixels(conv, dims);
  Contraction product(b, pixels.leading, conv.features, pixels);
  product.setUnpackedRhs(pixels);

  std::string summed = conv.getSummedAxes();
  SmallVector<AffineExpr> indices;
  for (char name : op.getWeightOrder().getAxes())
    indices.push_back(name == 'N' ? product.rowLoop(0)
                                  : product.windowLoop(summed.find(name)));
  Value weights = findStored(op.getWeights(), indices);
  product.setLhs(b.convert(weights, conv.sumType), indices);

  indices = {product.batchLoop(0), product.rowLoop(0)};
  for (size_t i = 1; i < pixels.leading.size(); ++i)
    indices.push_back(product.batchLoop(i));
  indices.push_back(product.columnLoop());
  product.addOutput(b.empty(dims, conv.element), indices);
  return {conv.finish(product, conv.order)};
}

} // namespace mlir::nn::kernel
