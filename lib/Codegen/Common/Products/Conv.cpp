// Convolution as an implicit product: each output pixel is a row, and the taps
// of its window are read straight from the image.

#include "Products.h"

#include "nn/Codegen/Common/Generics.h"
#include "nn/Codegen/Common/Panels.h"
#include "nn/Dialect/NNOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::nn::kernel {

// With fewer channels, finding each tap's pixel costs more than its products.
constexpr int64_t fewChannels = 16;

SmallVector<Index> getSpatialResultDims(ImplicitLocOpBuilder &b, ConvOp op) {
  Window window = op.getWindow();
  SmallVector<Index> input = getDims(b, op.getInput()), result;
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes())) {
    int64_t slack = window.padsBegin[i] + window.padsEnd[i] - window.getSpan(i);
    result.push_back((input[axis] + (slack + window.strides[i])) /
                     window.strides[i]);
  }
  return result;
}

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

namespace {
class ConvLowering {
public:
  ConvLowering(ImplicitLocOpBuilder &b, const Target &target, ConvOp op)
      : b(b), target(target), op(op), window(op.getWindow()),
        image(op.getInput()), order(op.getOrder()), groups(op.getGroups()) {
    SmallVector<Index> dims = getDims(b, op.getWeights());
    channels = dims[op.getWeightOrder().indexOf('C')];
    features = dims[op.getWeightOrder().indexOf('N')] / groups;
    isDepthwise = groups > 1 && channels.is(1) && features.is(1);
    isShallow = !isDepthwise && channels.getStaticOr(fewChannels) < fewChannels;
  }

  Values run() {
    // The depthwise kernel runs along channels, and along a spatial axis.
    if (isDepthwise && (target.vulkan || !order.getAxes().starts_with("N") ||
                        !order.getAxes().ends_with("C")))
      return {};
    // A first layer reads its few channels in whatever order they come. So does
    // a pointwise one that reads them only once.
    bool readsOnce =
        llvm::all_of(window.kernel, [](int64_t k) { return k == 1; }) &&
        features.getStaticOr(INT_MAX) <= target.tileVectors * target.lanes();
    auto transpose = image.getDefiningOp<TransposeOp>();
    OrderAttr stored =
        transpose
            ? order.permute(invertPermutationVector(transpose.getPermutation()))
            : order;
    bool alongPixels = shouldRunAlongPixels(stored);
    if (transpose && groups == 1 &&
        (alongPixels || isShallow || (readsOnce && !target.vulkan))) {
      image = transpose.getInput();
      order = stored;
    }
    if (isShallow || !channels.isStatic() || order.getAxes().back() != 'C')
      padImage();
    // The summed loops follow the image's memory.
    for (char name : order.getAxes())
      if (name != 'N')
        summed.push_back(name);
    if (alongPixels)
      return {emitAlongPixels()};
    if (isDepthwise || !isShallow)
      std::stable_partition(summed.begin(), summed.end(),
                            [](char name) { return name != 'C'; });
    return {emitContraction()};
  }

private:
  /// The position of a spatial axis in the window's lists.
  size_t getSpatialIndex(char name) const {
    SmallVector<int64_t> axes = order.getSpatialAxes();
    return llvm::find(axes, order.indexOf(name)) - axes.begin();
  }

  /// Between channels-first tensors, short sums cost less than transposing
  /// their results. Vectors then run along the image's last axis.
  bool shouldRunAlongPixels(OrderAttr stored) {
    // A transposed element costs as much as this many products.
    constexpr int64_t transposition = 40, longestSum = 256;
    if (target.vulkan || groups != 1 || !stored.getAxes().starts_with("NC") ||
        findWantedOrder(op) != stored)
      return false;
    size_t last = getSpatialIndex(stored.getAxes().back());
    Index width = getSpatialResultDims(b, op)[last];
    int64_t sum =
        (channels * computeProduct(window.kernel)).getStaticOr(INT_MAX);
    if (window.strides[last] != 1 || !width.isStatic() || sum > longestSum)
      return false;
    int64_t panel =
        choosePanel(target, getSumType(getElementType(image)), width);
    return sum * roundUp(width, panel).getStatic() <
           (sum + transposition) * width.getStatic();
  }

  /// The operands trade places: each feature is a row, each pixel a column.
  Value emitAlongPixels() {
    StringRef names = order.getAxes();
    SmallVector<Index> spatial = getSpatialResultDims(b, op);
    SmallVector<Index> dims = {getDims(b, image)[0], features};
    for (char name : names.drop_front(2))
      dims.push_back(spatial[getSpatialIndex(name)]);

    Type element = op.getType().getElementType(), sumType = getSumType(element);
    Weights pixels;
    pixels.source = convertTensor(b, image, sumType);
    pixels.leading = {dims[0]};
    pixels.leading.append(dims.begin() + 2, dims.end() - 1);
    pixels.columns = dims.back();
    setSummedLoops(pixels);
    pixels.indices = {pixels.leadingAxis(0), pixels.windowAxis(0)};
    for (size_t axis = 2; axis < names.size(); ++axis) {
      size_t i = getSpatialIndex(names[axis]);
      AffineExpr position = axis + 1 < names.size()
                                ? pixels.leadingAxis(axis - 1)
                                : pixels.columnAxis();
      pixels.indices.push_back(position * window.strides[i] +
                               pixels.windowAxis(axis - 1) *
                                   window.dilations[i]);
    }

    Contraction product(b, pixels.leading, features, pixels);
    product.setUnpackedRhs(pixels);
    SmallVector<AffineExpr> indices;
    for (char name : op.getWeightOrder().getAxes())
      indices.push_back(name == 'N' ? product.rowLoop(0)
                                    : product.windowLoop(summed.find(name)));
    Value weights = skipTransposes(op.getWeights(), indices);
    product.setLhs(convertTensor(b, weights, sumType), indices);

    indices = {product.batchLoop(0), product.rowLoop(0)};
    for (size_t i = 1; i < pixels.leading.size(); ++i)
      indices.push_back(product.batchLoop(i));
    indices.push_back(product.columnLoop());
    product.addOutput(createEmpty(b, dims, element), indices);
    return finish(product, sumType, order);
  }

  /// Creates `product`, whose result is in the order `computed`.
  Value finish(Contraction &product, Type sumType, OrderAttr computed) {
    Value result = product.create(
        sumType, [](ValueRange sums) { return Values(sums); })[0];
    if (computed == op.getOrder())
      return result;
    return TransposeOp::create(b, result,
                               computed.getPermutationTo(op.getOrder()));
  }

  void setSummedLoops(Weights &rhs) {
    for (char name : summed)
      rhs.window.push_back(name == 'C' ? channels
                                       : window.kernel[getSpatialIndex(name)]);
    rhs.depth = rhs.window.pop_back_val();
  }

  bool hasPadding() const {
    return llvm::any_of(
        llvm::concat<const int64_t>(window.padsBegin, window.padsEnd),
        [](int64_t pad) { return pad != 0; });
  }

  void padImage() {
    if (!hasPadding() || (target.vulkan && order.getAxes().back() == 'C'))
      return;
    SmallVector<OpFoldResult> low(order.getRank(), b.getIndexAttr(0)),
        high = low;
    for (auto [i, axis] : llvm::enumerate(order.getSpatialAxes())) {
      low[axis] = b.getIndexAttr(std::exchange(window.padsBegin[i], 0));
      high[axis] = b.getIndexAttr(std::exchange(window.padsEnd[i], 0));
    }
    image = PadOp::create(b, image, low, high);
  }

  Weights describeWeights() {
    Weights weights;
    weights.source = op.getWeights();
    weights.columns = isDepthwise ? groups : features;
    if (!isDepthwise)
      weights.leading.push_back(groups);
    setSummedLoops(weights);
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
    weights.source = skipTransposes(weights.source, weights.indices);
    return weights;
  }

  Value emitContraction() {
    // The result is computed with its channels last.
    std::string rowNames = op.getOrder().getAxes().str();
    llvm::erase(rowNames, 'C');
    SmallVector<Index> spatial = getSpatialResultDims(b, op), rows;
    for (char name : rowNames)
      rows.push_back(name == 'N' ? getDims(b, image)[order.indexOf('N')]
                                 : spatial[getSpatialIndex(name)]);

    Type element = op.getType().getElementType(), sumType = getSumType(element);
    PackedWeights packed(b, target, describeWeights(), sumType);
    Contraction product(b, packed.weights.leading, rows, packed.weights);
    product.setRhs(packed);
    auto inGroup = [&](Index width, AffineExpr index) {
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
    product.setLhs(convertTensor(b, image, sumType), indices, hasPadding());

    indices.clear();
    for (size_t i = 0; i < rows.size(); ++i)
      indices.push_back(product.rowLoop(i));
    indices.push_back(inGroup(features, product.columnLoop()));
    rows.push_back(features * groups);
    product.addOutput(createEmpty(b, rows, element), indices);
    return finish(product, sumType,
                  OrderAttr::get(b.getContext(), rowNames + 'C'));
  }

  ImplicitLocOpBuilder &b;
  const Target &target;
  ConvOp op;
  Window window;
  Value image;
  OrderAttr order;
  int64_t groups;
  /// The input and output features of one group.
  Index channels, features;
  bool isDepthwise, isShallow;
  /// The names of the window and depth loops.
  std::string summed;
};
} // namespace

Values lowerConv(ImplicitLocOpBuilder &b, const Target &target, ConvOp op) {
  Type element = op.getType().getElementType();
  if (getSumType(element).getIntOrFloatBitWidth() < 32 ||
      (op.getGroups() > 1 && !op.getWeights().getType().hasStaticShape()))
    return {};
  return ConvLowering(b, target, op).run();
}

} // namespace mlir::nn::kernel
