// Convolution as an implicit product: each output pixel is a row, and the taps
// of its window are read straight from the image.

#include "ConvOperands.h"
#include "Products.h"

namespace mlir::nn::kernel {

// With fewer channels, finding each tap's pixel costs more than its products.
constexpr int64_t fewChannels = 16;

namespace {
class ConvLowering : ConvOperands {
public:
  ConvLowering(Kit &b, TargetAttr target, ConvOp op)
      : ConvOperands(b, op), target(target),
        isDepthwise(groups > 1 && channels.is(1) && features.is(1)),
        isShallow(!isDepthwise &&
                  channels.getStaticOr(fewChannels) < fewChannels) {}

  Values run() {
    // The depthwise kernel runs along channels, and along a spatial axis.
    if (isDepthwise && (target.getGpu() || !order.getAxes().starts_with("N") ||
                        !order.getAxes().ends_with("C")))
      return {};
    // A first layer reads its few channels in whatever order they come. So does
    // a pointwise one that reads them only once.
    CpuAttr cpu = target.getCpu();
    bool readsOnce =
        cpu && llvm::all_of(window.kernel, [](int64_t k) { return k == 1; }) &&
        features.getStaticOr(INT_MAX) <=
            cpu.getTileVectors() * cpu.getLanes(b.getF32Type());
    if (groups == 1 && (isShallow || readsOnce))
      skipTransposition();
    bool isChannelsLast = order.getAxes().back() == 'C';
    // The tile reads padding as whole rows of zeros, which takes a static depth
    // that is the channels. Otherwise the image gets a padded copy.
    if (!isChannelsLast || (cpu && (isShallow || !channels.isStatic())))
      padImage();
    summed = getSummedAxes();
    // Many channels make the best depth; with few, the order of memory does.
    if (!isShallow)
      std::stable_partition(summed.begin(), summed.end(),
                            [](char name) { return name != 'C'; });
    return {emitContraction()};
  }

private:
  Weights describeWeights() {
    Weights weights;
    weights.source = op.getWeights();
    weights.columns = isDepthwise ? groups : features;
    if (!isDepthwise)
      weights.leading.push_back(groups);
    setSummedLoops(weights, summed);
    for (char name : op.getWeightOrder().getAxes()) {
      if (name != 'N')
        weights.indices.push_back(weights.windowAxis(summed.find(name)));
      else if (isDepthwise || groups == 1)
        weights.indices.push_back(weights.columnAxis());
      else
        weights.indices.push_back(weights.leadingAxis(0) *
                                      features.getStatic() +
                                  weights.columnAxis());
    }
    weights.source = findStored(weights.source, weights.indices);
    return weights;
  }

  Value emitContraction() {
    // The result is computed with its channels last.
    std::string rowNames = op.getOrder().getAxes().str();
    llvm::erase(rowNames, 'C');
    Shape spatial = getSpatialResultDims(b, op), rows;
    for (char name : rowNames)
      rows.push_back(name == 'N' ? b.getShape(image)[order.indexOf('N')]
                                 : spatial[getSpatialIndex(name)]);

    PackedWeights packed(b, target, describeWeights(), sumType);
    Contraction product(b, packed.weights.leading, rows, packed.weights);
    product.setRhs(packed);
    auto inGroup = [&](Extent width, AffineExpr index) {
      return isDepthwise || groups == 1
                 ? index
                 : product.batchLoop(0) * width.getStatic() + index;
    };

    SmallVector<AffineExpr> indices;
    for (char name : order.getAxes()) {
      if (name == 'N') {
        indices.push_back(product.rowLoop(rowNames.find(name)));
        continue;
      }
      AffineExpr tap = product.windowLoop(summed.find(name));
      if (name == 'C') {
        indices.push_back(isDepthwise ? product.columnLoop()
                                      : inGroup(channels, tap));
        continue;
      }
      size_t i = getSpatialIndex(name);
      AffineExpr start =
          product.rowLoop(rowNames.find(name)) * window.strides[i] -
          window.padsBegin[i];
      indices.push_back(
          window.kernel[i] == 1 ? start : start + tap * window.dilations[i]);
    }
    product.setLhs(b.convert(image, sumType), indices, hasPadding());

    indices.clear();
    for (size_t i = 0; i < rows.size(); ++i)
      indices.push_back(product.rowLoop(i));
    indices.push_back(inGroup(features, product.columnLoop()));
    rows.push_back(features * groups);
    product.addOutput(b.empty(rows, element), indices);
    return finish(product, OrderAttr::get(b.getContext(), rowNames + 'C'));
  }

  TargetAttr target;
  bool isDepthwise, isShallow;
  /// The names of the window and depth loops.
  std::string summed;
};
} // namespace

Values lowerConv(Kit &b, TargetAttr target, ConvOp op) {
  Type element = op.getType().getElementType();
  if (Scalar::getComputeType(element).getIntOrFloatBitWidth() < 32 ||
      (op.getGroups() > 1 && !op.getWeights().getType().hasStaticShape()))
    return {};
  if (Values results = lowerConvAlongPixels(b, target, op); !results.empty())
    return results;
  return ConvLowering(b, target, op).run();
}

} // namespace mlir::nn::kernel
