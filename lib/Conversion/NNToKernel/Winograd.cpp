// 3x3 convolution by Winograd's F(2x2, 3x3) and F(4x4, 3x3), which trade
// multiplications for larger weights and two transforms.

#include "ConvOperands.h"
#include "Products.h"

#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Dialect/Kernel/Transforms/Panels.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Support/Constants.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::nn::kernel {

using Row = std::array<double, 3>;

/// The matrix G that takes a kernel's row to its values at the interpolation
/// points: 0, 1, -1, for the larger tile also 2 and -2, and infinity.
static ArrayRef<Row> getKernelTransform(int64_t tile) {
  static constexpr Row small[] = {
      {1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
  static constexpr Row large[] = {{1. / 4, 0, 0},
                                  {-1. / 6, -1. / 6, -1. / 6},
                                  {-1. / 6, 1. / 6, -1. / 6},
                                  {1. / 24, 1. / 12, 1. / 6},
                                  {1. / 24, -1. / 12, 1. / 6},
                                  {0, 0, 1}};
  return tile == 2 ? ArrayRef<Row>(small) : ArrayRef<Row>(large);
}

namespace {
/// A layer's sizes, and how fast its kind of numbers goes.
struct WinogradCosts {
  /// A tile of 1 stands for direct convolution.
  double estimateCycles(int64_t tile) const {
    constexpr double memoryBytesPerCycle = 8, transformCycles = 5;
    double points = (tile + 2) * (tile + 2);
    double tiles = double(batch) * llvm::divideCeil(height, tile) *
                   llvm::divideCeil(width, tile);
    double weights = points * channels * features;
    double perCycle = lanes * (!isInteger ? 2 : tile == 1 ? 4.2 : 3);
    double multiply = tiles * weights / perCycle;
    bool transformsWeights = tile != 1 && storedBytes < 4;
    double bytes = tile == 1 ? storedBytes : isInteger ? 2 : 4;
    double stream = weights * bytes / memoryBytesPerCycle;
    double vectors = llvm::divideCeil(channels, isInteger ? 2 * lanes : lanes) +
                     llvm::divideCeil(features, lanes);
    double transform =
        tile == 1 ? 0 : tiles * points * vectors * transformCycles;
    if (transformsWeights)
      transform += stream;
    // Prefetching hides most of the shorter of the two.
    return std::max(multiply, stream) + 0.3 * std::min(multiply, stream) +
           transform;
  }

  int64_t chooseTile(int64_t largest) const {
    int64_t best =
        largest == 4 && estimateCycles(4) < estimateCycles(2) ? 4 : 2;
    return estimateCycles(best) < 0.9 * estimateCycles(1) ? best : 1;
  }

  int64_t lanes, batch, height, width, channels, features, storedBytes;
  bool isInteger;
};
} // namespace

/// G g G' of every kernel, as [feature, point, channel]. `strides` are those of
/// N, C and the two spatial axes.
static Value transformWeights(Kit &b, const ConstantData &data,
                              ArrayRef<int64_t> strides, int64_t features,
                              int64_t channels, int64_t tile) {
  ArrayRef<Row> g = getKernelTransform(tile);
  ArrayRef<float> values = data.getValues<float>();
  int64_t side = g.size();
  auto type =
      RankedTensorType::get({features, side * side, channels}, b.getF32Type());
  AsmResourceBlob blob = allocateBlob(type);
  auto *result = reinterpret_cast<float *>(blob.getMutableData().data());
  for (int64_t n = 0; n < features; ++n)
    for (int64_t c = 0; c < channels; ++c) {
      const float *kernel = &values[n * strides[0] + c * strides[1]];
      for (int64_t i = 0; i < side; ++i) {
        Row half;
        for (int64_t x = 0; x < 3; ++x) {
          const float *column = kernel + x * strides[3];
          half[x] = g[i][0] * column[0] + g[i][1] * column[strides[2]] +
                    g[i][2] * column[2 * strides[2]];
        }
        for (int64_t j = 0; j < side; ++j)
          result[((n * side + i) * side + j) * channels + c] =
              g[j][0] * half[0] + g[j][1] * half[1] + g[j][2] * half[2];
      }
    }
  return createConstant(b, b.getLoc(), type, std::move(blob));
}

static bool isEligible(ConvOp op) {
  Window window = op.getWindow();
  auto all = [](ArrayRef<int64_t> list, int64_t value) {
    return llvm::all_of(list, [&](int64_t entry) { return entry == value; });
  };
  OrderAttr order = op.getOrder();
  return op.getGroups() == 1 && window.getRank() == 2 &&
         all(window.kernel, 3) && all(window.strides, 1) &&
         all(window.dilations, 1) && order.indexOf('N') == 0 &&
         order.indexOf('C') == 3 && order.getSpatialAxes()[0] == 1;
}

/// The transformed weights, packed for the products. Those that are stored
/// narrow stay so, and each call transforms them.
static Value packPoints(ConvOperands &conv, int64_t tile, int64_t panel) {
  Kit &b = conv.b;
  OrderAttr order = conv.op.getWeightOrder();
  SmallVector<int64_t> axes = {order.indexOf('N'), order.indexOf('C')};
  llvm::append_range(axes, order.getSpatialAxes());
  Weights weights;
  weights.columns = conv.features;
  weights.depth = conv.channels;
  Type stored = getElementType(conv.kernels);
  if (stored.isF32()) {
    ConstantData data = ConstantData::get(conv.kernels)->expand();
    weights.source = transformWeights(
        b, data,
        applyPermutation(computeSuffixProduct(data.getType().getShape()), axes),
        conv.features.getStatic(), conv.channels.getStatic(), tile);
    weights.leading = {(tile + 2) * (tile + 2)};
    weights.indices = {weights.columnAxis(), weights.leadingAxis(0),
                       weights.depthAxis()};
    return weights.pack(b, stored, panel, 1);
  }
  weights.source = conv.kernels;
  weights.leading = {3, 3};
  weights.indices = applyPermutation(
      SmallVector<AffineExpr>{weights.columnAxis(), weights.depthAxis(),
                              weights.leadingAxis(0), weights.leadingAxis(1)},
      invertPermutationVector(axes));
  Value kernels = weights.pack(b, stored, panel, conv.bytes ? 2 : 1);
  Shape dims(getTensorType(kernels).getShape().drop_front());
  dims[0] = (tile + 2) * (tile + 2);
  Value points = b.empty(dims, getElementType(conv.image));
  return WinogradWeightsOp::create(b, points.getType(), kernels, points, tile)
      .getResult(0);
}

/// One product of tiles by features for each point of the transformed domain.
static Value multiplyPoints(ConvOperands &conv, TargetAttr target, Value image,
                            int64_t tile) {
  Kit &b = conv.b;
  Shape dims = b.getShape(image);
  Weights sizes;
  sizes.columns = conv.features;
  sizes.depth = conv.channels;
  Contraction op(b, dims[3], ArrayRef(dims).take_front(3), sizes);
  int64_t panel = choosePanel(target, conv.sumType, conv.features);
  op.setRhs(packPoints(conv, tile, panel), panel);
  SmallVector<AffineExpr> indices = {op.rowLoop(0), op.rowLoop(1),
                                     op.rowLoop(2), op.batchLoop(0),
                                     op.depthLoop()};
  op.setLhs(image, indices);
  indices.back() = op.columnLoop();
  dims.back() = conv.features;
  op.addOutput(b.empty(dims, conv.sumType), indices);
  return op.create(conv.sumType)[0];
}

/// The largest tile that is right for the op's numbers, or 1. Makes `conv` hold
/// them as they are stored.
static int64_t findLargestTile(ConvOperands &conv, TargetAttr target) {
  CpuAttr cpu = target.getCpu();
  if (conv.element.isF32()) {
    // A matrix unit is faster without, and one infinity would spoil a tile.
    if (!getFloatConstant(conv.kernels) ||
        (cpu.getMatrixUnit() && target.getOperandType()) ||
        !llvm::all_of(readFloats(conv.kernels).getValues<float>(),
                      [](float value) { return std::isfinite(value); }))
      return 1;
    if (Value narrow = getNarrowConstant(conv.kernels))
      conv.kernels = narrow;
    return 4;
  }
  // The transforms give i16, which halves the speed of a dot product of bytes.
  if (cpu.getIntegerDot() != IntegerDot::Pairs ||
      !(conv.channels % cpu.getLanes(conv.b.getI16Type())).is(0))
    return 1;
  std::optional<int64_t> bound = conv.findBytes(target);
  if (!bound || *bound >= 1 << 29 || !conv.narrowKernels())
    return 1;
  return *bound < 1 << 25 ? 4 : 2;
}

Values lowerConvToWinograd(Kit &b, TargetAttr target, ConvOp op) {
  ConvOperands conv(b, op);
  int64_t largest = isEligible(op) ? findLargestTile(conv, target) : 1;
  if (largest == 1)
    return {};
  Extent batch = b.getShape(op.getInput())[0];
  Shape spatial = getSpatialResultDims(b, op);
  int64_t channels = conv.channels.getStatic();
  // Networks shrink their maps as they add channels.
  int64_t likelySide = std::max<int64_t>(4096 / channels, 8);
  WinogradCosts costs{target.getCpu().getLanes(conv.sumType),
                      batch.getStaticOr(1),
                      spatial[0].getStaticOr(likelySide),
                      spatial[1].getStaticOr(likelySide),
                      channels,
                      conv.features.getStatic(),
                      getStorageBytes(getElementType(conv.kernels)),
                      conv.bytes.has_value()};
  int64_t tile = costs.chooseTile(largest);
  if (tile == 1)
    return {};

  if (conv.bytes)
    conv.centerImage();
  Value points =
      b.empty({batch, ceilDiv(spatial[0], tile), ceilDiv(spatial[1], tile),
               (tile + 2) * (tile + 2), channels},
              getElementType(conv.image));
  points = WinogradInputOp::create(b, points.getType(), conv.image, points,
                                   tile, conv.window.padsBegin[0],
                                   conv.window.padsBegin[1])
               .getResult(0);
  Value products = multiplyPoints(conv, target, points, tile);
  Shape dims = {batch, spatial[0], spatial[1], conv.features};
  Value empty = b.empty(dims, conv.sumType);
  auto output = WinogradOutputOp::create(
      b, empty.getType(), products, b.materialize(dims), ValueRange(),
      ValueRange(), empty, tile,
      b.getAffineMapArrayAttr(b.getMultiDimIdentityMap(4)));
  OpBuilder::InsertionGuard guard(b);
  YieldOp::create(b,
                  b.createBlock(&output.getTail(), {}, conv.sumType, b.getLoc())
                      ->getArguments());
  return output.getResults();
}

} // namespace mlir::nn::kernel
