// Convolution by Winograd's algorithm, which trades multiplications for larger
// weights and two transforms. Between those is a product for each point.

#include "ConstantPacker.h"
#include "Products.h"
#include "WinogradPlan.h"

#include "nn/Dialect/Kernel/IR/Winograd.h"
#include "nn/Dialect/Kernel/Transforms/Panels.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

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

  /// The transformed weights, packed for the products. `sizes` are theirs.
  Value packPoints(const Weights &sizes) {
    // The taps are the window, unless they are packed for a later transform.
    Weights taps = sizes;
    taps.source = conv.kernels;
    if (transformsWeights)
      llvm::append_range(taps.leading, conv.window.kernel);
    else
      taps.window.assign(conv.window.kernel.begin(), conv.window.kernel.end());
    taps.indices = {taps.columnAxis()};
    for (size_t i = 0; i < plan.size(); ++i)
      taps.indices.push_back(transformsWeights ? taps.leadingAxis(i)
                                               : taps.windowAxis(i));
    taps.indices.push_back(taps.depthAxis());
    applyPermutationToVector(taps.indices,
                             invertPermutationVector(listWeightAxes(conv.op)));

    int64_t group = conv.bytes ? 2 : 1;
    Shape dims = {points, ceilDiv(sizes.columns, panel)};
    llvm::append_range(dims, sizes.window);
    dims.append({ceilDiv(sizes.depth, group), 1, panel, group});
    Type stored = getElementType(conv.kernels);
    if (transformsWeights) {
      Value packed = taps.pack(b, stored, panel, group);
      Value empty = b.empty(dims, getElementType(conv.image));
      return WinogradWeightsOp::create(b, empty.getType(), packed, empty, axes)
          .getResult(0);
    }
    ConstantPacker packer(b, taps, stored, panel);
    packer.op.winograd = axes;
    packer.addSource(conv.kernels);
    return packer.create(
        llvm::map_to_vector(dims, std::mem_fn(&Extent::getStatic)))[0];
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
