// Convolution by Winograd's algorithm, which trades multiplications for larger
// weights and two transforms. Between those is a product for each point.

#include "Products.h"
#include "WinogradPlan.h"

#include "nn/Dialect/Kernel/IR/Winograd.h"
#include "nn/Dialect/Kernel/Transforms/Panels.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Support/Constants.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::nn::kernel {

/// The weights' axes for the features, the spatial axes and the channels.
static SmallVector<int64_t> listWeightAxes(ConvOp op) {
  OrderAttr order = op.getWeightOrder();
  SmallVector<int64_t> axes = order.getSpatialAxes();
  axes.insert(axes.begin(), order.indexOf('N'));
  axes.push_back(order.indexOf('C'));
  return axes;
}

/// Takes [outer, taps, inner] to [outer, piece, point, inner].
static std::vector<double> transformTaps(ArrayRef<double> from, int64_t taps,
                                         int64_t inner, const Matrix &matrix,
                                         int64_t pieces) {
  std::vector<double> to(from.size() / taps * pieces * matrix.size());
  double *point = to.data();
  for (; !from.empty(); from = from.drop_front(taps * inner))
    for (int64_t first = 0; first < taps; first += matrix[0].size())
      for (ArrayRef<double> shares : matrix) {
        for (auto [k, share] : llvm::enumerate(shares.take_front(taps - first)))
          for (int64_t i = 0; share != 0 && i < inner; ++i)
            point[i] += share * from[(first + k) * inner + i];
        point += inner;
      }
  return to;
}

/// As [feature, piece, point, piece, point..., channel].
static Value transformWeights(ConvOperands &conv, ArrayRef<AxisPlan> plan) {
  ConstantData data = ConstantData::get(conv.kernels)->expand();
  SmallVector<int64_t> strides = applyPermutation(
      computeSuffixProduct(data.getType().getShape()), listWeightAxes(conv.op));
  ArrayRef<int64_t> kernel = conv.window.kernel;
  SmallVector<int64_t> shape = {conv.features.getStatic()}, taps;
  std::vector<Matrix> matrices;
  for (const AxisPlan &axis : plan) {
    shape.append({axis.pieces, axis.transform.getPoints()});
    matrices.push_back(WinogradMatrices(axis.transform).kernel);
  }
  int64_t channels = shape.emplace_back(conv.channels.getStatic());
  for (int64_t tap = 0; tap < computeProduct(kernel); ++tap)
    taps.push_back(
        linearize(mlir::delinearize(tap, computeSuffixProduct(kernel)),
                  ArrayRef(strides).slice(1, plan.size())));

  auto type = RankedTensorType::get(shape, conv.b.getF32Type());
  AsmResourceBlob blob = allocateBlob(type);
  auto *result = reinterpret_cast<float *>(blob.getMutableData().data());
  for (int64_t n = 0; n < shape[0]; ++n) {
    const float *feature = &data.getValues<float>()[n * strides[0]];
    std::vector<double> box(taps.size() * channels);
    for (auto [i, tap] : llvm::enumerate(taps))
      for (int64_t c = 0; c < channels; ++c)
        box[i * channels + c] = feature[tap + c * strides.back()];
    int64_t inner = box.size();
    for (auto [axis, matrix, count] : llvm::zip_equal(plan, matrices, kernel))
      box = transformTaps(box, count, inner /= count, matrix, axis.pieces);
    result = llvm::copy(box, result);
  }
  return createConstant(conv.b, conv.b.getLoc(), type, std::move(blob));
}

namespace {
class WinogradLowering {
public:
  WinogradLowering(ConvOperands &conv, TargetAttr target,
                   ArrayRef<AxisPlan> plan, bool transformsWeights)
      : b(conv.b), conv(conv), plan(plan), transformsWeights(transformsWeights),
        axes(b.getArrayAttr(llvm::map_to_vector(
            plan, [](AxisPlan axis) -> Attribute { return axis.transform; }))),
        points(countPoints(getWinogradAxes(axes))),
        panel(choosePanel(target, conv.sumType, conv.features)),
        results(getSpatialResultDims(b, conv.op)) {}

  Values run() {
    if (conv.bytes)
      conv.centerImage();
    Shape dims = b.getShape(conv.image);
    Value products = multiply(transformImage(dims));
    llvm::copy(results, dims.begin() + 1);
    dims.back() = conv.features;
    Value empty = b.empty(dims, conv.sumType);
    auto output = WinogradOutputOp::create(
        b, empty.getType(), products, b.materialize(dims), ValueRange(),
        ValueRange(), empty, axes,
        b.getAffineMapArrayAttr(b.getMultiDimIdentityMap(dims.size())));
    OpBuilder::InsertionGuard guard(b);
    YieldOp::create(
        b, b.createBlock(&output.getTail(), {}, conv.sumType, b.getLoc())
               ->getArguments());
    return output.getResults();
  }

private:
  Value transformImage(Shape dims) {
    for (auto [i, axis] : llvm::enumerate(plan))
      if (axis.isTransformed())
        dims[i + 1] = axis.countTiles(results[i]) +
                      (axis.pieces - 1) * axis.transform.getDilation();
    dims.back() = points;
    dims.push_back(conv.channels);
    Value empty = b.empty(dims, getElementType(conv.image));
    return WinogradInputOp::create(b, empty.getType(), conv.image, ValueRange(),
                                   empty, axes)
        .getResult(0);
  }

  /// The transformed weights, packed for the products. `weights` has the sizes.
  Value packPoints(Weights weights) {
    Type stored = getElementType(conv.kernels);
    for (const AxisPlan &axis : plan)
      weights.leading.push_back(transformsWeights ? axis.transform.getTaps()
                                                  : axis.transform.getPoints());
    weights.source =
        transformsWeights ? conv.kernels : transformWeights(conv, plan);
    weights.indices = {weights.columnAxis()};
    for (size_t i = 0; i < plan.size(); ++i) {
      if (!transformsWeights)
        weights.indices.push_back(weights.windowAxis(i));
      weights.indices.push_back(weights.leadingAxis(i));
    }
    weights.indices.push_back(weights.depthAxis());
    if (transformsWeights)
      applyPermutationToVector(
          weights.indices, invertPermutationVector(listWeightAxes(conv.op)));
    Value packed = weights.pack(b, stored, panel, conv.bytes ? 2 : 1);
    SmallVector<int64_t> shape(
        getTensorType(packed).getShape().drop_front(plan.size() - 1));
    shape[0] = points;
    if (!transformsWeights)
      return evaluateIfKnown(ReshapeOp::create(b, packed, ArrayRef(shape)));
    Value empty = b.empty(Shape(ArrayRef(shape)), getElementType(conv.image));
    return WinogradWeightsOp::create(b, empty.getType(), packed, empty, axes)
        .getResult(0);
  }

  Value multiply(Value image) {
    Weights sizes;
    sizes.columns = conv.features;
    sizes.depth = conv.channels;
    Shape rows = {b.getShape(image)[0]};
    for (auto [axis, size] : llvm::zip_equal(plan, results)) {
      rows.push_back(axis.countTiles(size));
      sizes.window.push_back(axis.pieces);
    }
    Contraction op(b, Extent(points), rows, sizes);
    op.setRhs(packPoints(sizes), panel);

    const Window &window = conv.window;
    SmallVector<AffineExpr> from = {op.rowLoop(0)}, to = from;
    bool isPadded = false;
    double read = 1;
    for (auto [i, axis] : llvm::enumerate(plan)) {
      AffineExpr start = to.emplace_back(op.rowLoop(i + 1));
      if (!axis.isTransformed()) {
        start = start * window.strides[i] - window.padsBegin[i];
        isPadded |= window.padsBegin[i] || window.padsEnd[i];
        read *= conv.getShareInside(i);
      }
      from.push_back(axis.pieces == 1
                         ? start
                         : start + op.windowLoop(i) * window.dilations[i]);
    }
    from.append({op.batchLoop(0), op.depthLoop()});
    to.append({op.batchLoop(0), op.columnLoop()});
    op.setLhs(image, from, isPadded);
    op.setSkipsPadding(isPadded && read < ConvOperands::kShareWorthSkipping);
    rows.append({points, conv.features});
    op.addOutput(b.empty(rows, conv.sumType), to);
    return op.create(conv.sumType)[0];
  }

  Kit &b;
  ConvOperands &conv;
  ArrayRef<AxisPlan> plan;
  bool transformsWeights;
  ArrayAttr axes;
  int64_t points, panel;
  Shape results;
};
} // namespace

/// The largest tile that is right for the op's numbers, or 1. Makes `conv` hold
/// them as they are stored.
static int64_t findLargestTile(ConvOperands &conv, TargetAttr target) {
  CpuAttr cpu = target.getCpu();
  if (conv.element.isF32()) {
    // A matrix unit is faster without, and one infinity would spoil a tile.
    if ((cpu.getMatrixUnit() && target.getOperandType()) ||
        !isFiniteConstant(conv.kernels))
      return 1;
    if (Value narrow = getNarrowConstant(conv.kernels))
      conv.kernels = narrow;
    return 6;
  }
  // The transforms give i16, which halves the speed of a dot product of bytes.
  if (cpu.getIntegerDot() != IntegerDot::Pairs ||
      conv.window.kernel != SmallVector<int64_t>{3, 3} ||
      conv.window.strides != SmallVector<int64_t>{1, 1} ||
      !(conv.channels % cpu.getLanes(conv.b.getI16Type())).is(0))
    return 1;
  std::optional<int64_t> bound = conv.findBytes();
  if (!bound || *bound >= 1 << 29 || !conv.narrowKernels())
    return 1;
  return *bound < 1 << 25 ? 4 : 2;
}

Values lowerConvToWinograd(Kit &b, TargetAttr target, ConvOp op, bool compact) {
  ConvOperands conv(b, op);
  SmallVector<int64_t> spatial = conv.order.getSpatialAxes();
  if (conv.groups != 1 || spatial.size() > 3 ||
      !llvm::equal(spatial, llvm::seq<int64_t>(1, spatial.size() + 1)) ||
      conv.order.indexOf('N') != 0 || computeProduct(conv.window.kernel) == 1)
    return {};
  int64_t largest = findLargestTile(conv, target);
  if (largest == 1)
    return {};
  bool transformsWeights = compact || !getElementType(conv.kernels).isF32();
  SmallVector<AxisPlan> plan =
      planWinograd(conv, target.getCpu(), {largest, transformsWeights});
  if (plan.empty())
    return {};
  return WinogradLowering(conv, target, plan, transformsWeights).run();
}

} // namespace mlir::nn::kernel
