// Convolution as an implicit product: each output pixel is a row, and the taps
// of its window are read straight from the image.

#include "ConvOperands.h"
#include "Products.h"

#include "nn/Dialect/NN/Transforms/Passes.h"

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
    narrowIntegers();
    // A first layer reads its few channels in whatever order they come. So does
    // a pointwise one that reads them only once.
    CpuAttr cpu = target.getCpu();
    bool readsOnce =
        cpu && !bytes && !target.getOperandType() &&
        llvm::all_of(window.kernel, [](int64_t k) { return k == 1; }) &&
        features.getStaticOr(INT_MAX) <=
            cpu.getTileVectors() * cpu.getLanes(b.getF32Type());
    if (groups == 1 && (isShallow || readsOnce))
      skipTransposition();
    summed = getSummedAxes();
    // Many channels make the best depth; with few, the order of memory does.
    if (!isShallow)
      std::stable_partition(summed.begin(), summed.end(),
                            [](char name) { return name != 'C'; });
    if (bytes && !isDepthwise && !isDepthContiguous())
      moveChannelsLast();

    // Past its own channels, a group of floats could read an infinity.
    bool mayGroup = !isDepthwise && isDepthContiguous() &&
                    channels.isStatic() && (bytes || groups == 1);
    PackedWeights packed(b, target, describeWeights(), sumType, {mayGroup});
    prepareImage(packed);
    return {emitContraction(packed)};
  }

private:
  /// Finds the bytes of an integer convolution, if the tile can take them.
  void narrowIntegers() {
    std::optional<int64_t> bound = findBytes();
    if (bound && isDepthwise && *bound < 1 << 24) {
      // These sums are exact in f32, whose multiply-add is one instruction.
      sumType = b.getF32Type();
      kernels = convertConstant(b, kernels, sumType);
    } else if (!bound || isDepthwise || !narrowKernels()) {
      bytes.reset();
      image = op.getInput();
    }
  }

  /// Whether consecutive depths are neighbours in the image.
  bool isDepthContiguous() const {
    char name = summed.back();
    return name == order.getAxes().back() &&
           (name == 'C' || window.dilations[getSpatialIndex(name)] == 1);
  }

  void moveChannelsLast() {
    llvm::erase(summed, 'C');
    summed += 'C';
    OrderAttr last = OrderAttr::get(b.getContext(), 'N' + summed);
    image = TransposeOp::create(b, image, order.getPermutationTo(last));
    order = last;
  }

  /// Converts and pads the image for `packed`.
  void prepareImage(const PackedWeights &packed) {
    Value padding;
    if (!bytes) {
      image = b.convert(image, packed.lhsType);
    } else if (!packed.lhsType.isInteger(8)) {
      centerImage();
    } else {
      image = packed.convertLhs(b, image, bytes->isUnsigned);
      findZeroPoint(packed.getLhsOffset(bytes->isUnsigned));
      if (zeroPoint)
        padding = CastOp::create(b, zeroPoint, b.getI8Type());
    }
    // The tile reads padding as whole rows of zeros, which takes a static depth
    // that is the channels. Otherwise the image gets a padded copy.
    CpuAttr cpu = target.getCpu();
    Extent surplus = packed.getSurplusDepth();
    if (padding || !surplus.is(0) || order.getAxes().back() != 'C' ||
        ((cpu || target.hasWasmFallback()) &&
         (isShallow || !channels.isStatic())) ||
        (cpu && cpu.getMatrixUnit() && packed.group > 1))
      padImage(surplus, padding);
  }

  /// Sets `zeroPoint` for bytes to which `offset` was added.
  void findZeroPoint(int64_t offset) {
    zeroPoint = createSplat(b, b.getLoc(), b.getI32Type(), offset);
    if (bytes->zeroPoint)
      zeroPoint = b.createOrFold<AddOp>(
          b.createOrFold<ReshapeOp>(bytes->zeroPoint, ArrayRef<int64_t>()),
          zeroPoint);
    if (auto known = ConstantData::get(zeroPoint); known && known->isAll(0))
      zeroPoint = {};
  }

  Weights describeWeights() {
    Weights weights;
    weights.source = kernels;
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

  Value emitContraction(const PackedWeights &packed) {
    // The result is computed with its channels last.
    std::string rowNames = op.getOrder().getAxes().str();
    llvm::erase(rowNames, 'C');
    Shape spatial = getSpatialResultDims(b, op), rows;
    for (char name : rowNames)
      rows.push_back(name == 'N' ? b.getShape(image)[order.indexOf('N')]
                                 : spatial[getSpatialIndex(name)]);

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
      indices.push_back(window.kernel[i] == 1 &&
                                (name != summed.back() || packed.group == 1)
                            ? start
                            : start + tap * window.dilations[i]);
    }
    product.setLhs(image, indices, hasPadding());
    double read = 1;
    for (size_t i = 0; i < window.getRank(); ++i)
      read *= getShareInside(i);
    product.setSkipsPadding(hasPadding() && read < kShareWorthSkipping &&
                            !isDepthwise && isFiniteConstant(op.getWeights()));

    indices.clear();
    for (size_t i = 0; i < rows.size(); ++i)
      indices.push_back(product.rowLoop(i));
    indices.push_back(inGroup(features, product.columnLoop()));
    rows.push_back(features * groups);
    auto computed = OrderAttr::get(b.getContext(), rowNames + 'C');
    // Integers that were summed as floats need not become integers on the way.
    auto cast = op->hasOneUse() ? dyn_cast<CastOp>(*op->user_begin()) : nullptr;
    if (bytes && cast && cast.getElementType() == sumType && sumType.isF32() &&
        !cast.getFromUnsigned()) {
      product.addOutput(b.empty(rows, sumType), indices);
      Value reals = finish(product, computed);
      cast.replaceAllUsesWith(b.castTo(reals, cast.getType()));
      return CastOp::create(b, reals, element);
    }
    product.addOutput(b.empty(rows, element), indices);
    // Each weight was multiplied by the zero point too.
    Value surplus = zeroPoint ? evaluateIfKnown(MulOp::create(
                                    b, packed.weights.sumColumns(b), zeroPoint))
                              : Value();
    return finish(product, computed, [&](ArrayRef<Scalar> sums) -> Scalars {
      if (bytes && sums[0].isFloat())
        return {b.scalar(arith::FPToSIOp::create(b, element, sums[0]))};
      if (!surplus)
        return {sums[0]};
      return {sums[0] - product.read(surplus, {product.batchLoop(0),
                                               b.getAffineConstantExpr(0),
                                               product.columnLoop()})};
    });
  }

  TargetAttr target;
  bool isDepthwise, isShallow;
  /// The names of the window and depth loops.
  std::string summed;
  /// What the bytes of `image` hold for 0, as an i32. Null if that is 0.
  Value zeroPoint;
};
} // namespace

/// Makes a depthwise convolution of one with a few features for each channel,
/// which would leave most lanes empty, by repeating its channels.
static Value repeatChannels(Kit &b, TargetAttr target, ConvOp op) {
  ConvOperands conv(b, op);
  if (!target.getCpu() || conv.groups == 1 || !conv.channels.is(1) ||
      conv.features.is(1) || !isa<FloatType>(conv.element) ||
      conv.features.getStatic() >= target.getCpu().getLanes(conv.sumType) ||
      !conv.order.getAxes().ends_with("C"))
    return {};
  Shape dims = b.getShape(conv.image);
  dims.push_back(conv.features);
  Value repeated = b.map(dims, conv.element, Indexed(conv.image),
                         [](ArrayRef<Scalar> x) { return x[0]; });
  dims.pop_back();
  dims.back() = conv.features * conv.groups;
  return ConvOp::create(b, b.reshape(repeated, dims), conv.kernels, conv.order,
                        op.getWeightOrder(), conv.window,
                        dims.back().getStatic());
}

Values lowerConv(Kit &b, TargetAttr target, ConvOp op) {
  Type element = op.getType().getElementType();
  if (Scalar::getComputeType(element).getIntOrFloatBitWidth() < 32 ||
      (op.getGroups() > 1 && !op.getWeights().getType().hasStaticShape()))
    return {};
  if (Value depthwise = repeatChannels(b, target, op)) {
    Values results = lowerConv(b, target, depthwise.getDefiningOp<ConvOp>());
    return results.empty() ? Values{depthwise} : results;
  }
  if (Values results = lowerConvAlongPixels(b, target, op); !results.empty())
    return results;
  return ConvLowering(b, target, op).run();
}

} // namespace mlir::nn::kernel
