// 3x3 convolution by Winograd's F(2x2, 3x3) and F(4x4, 3x3), which trade
// multiplications for larger weights and two transforms.

#include "Products.h"

#include "nn/Dialect/Kernel/IR/KernelOps.h"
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

/// The tile with the least estimated cycles; 1 stands for direct convolution.
static int64_t chooseTile(int64_t lanes, int64_t batch, int64_t height,
                          int64_t width, int64_t channels, int64_t features) {
  constexpr double memoryBytesPerCycle = 8, transformCycles = 5;
  auto cycles = [&](int64_t tile) {
    double points = (tile + 2) * (tile + 2);
    double tiles = double(batch) * llvm::divideCeil(height, tile) *
                   llvm::divideCeil(width, tile);
    double weights = points * channels * features;
    double multiply = tiles * weights / (2 * lanes);
    double stream = weights * sizeof(float) / memoryBytesPerCycle;
    double vectors =
        llvm::divideCeil(channels, lanes) + llvm::divideCeil(features, lanes);
    double transform =
        tile == 1 ? 0 : tiles * points * vectors * transformCycles;
    // Prefetching hides most of the shorter of the two.
    return std::max(multiply, stream) + 0.3 * std::min(multiply, stream) +
           transform;
  };
  int64_t best = cycles(4) < cycles(2) ? 4 : 2;
  return cycles(best) < 0.9 * cycles(1) ? best : 1;
}

/// G g G' of every kernel, as [feature, point, channel]. `strides` are those of
/// N, C and the two spatial axes. Null if a weight is not finite, since one
/// would spoil a whole tile.
static Value transformWeights(Kit &b, const ConstantData &data,
                              ArrayRef<int64_t> strides, int64_t features,
                              int64_t channels, int64_t tile) {
  ArrayRef<Row> g = getKernelTransform(tile);
  SmallVector<float> widened;
  if (!data.getType().getElementType().isF32())
    for (int64_t i = 0; i < data.getNumElements(); ++i)
      widened.push_back(data.getDouble(i));
  ArrayRef<float> values =
      widened.empty() ? data.getValues<float>() : ArrayRef(widened);
  if (!llvm::all_of(values, [](float value) { return std::isfinite(value); }))
    return {};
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
  return op.getType().getElementType().isF32() && op.getGroups() == 1 &&
         window.getRank() == 2 && all(window.kernel, 3) &&
         all(window.strides, 1) && all(window.dilations, 1) &&
         order.indexOf('N') == 0 && order.indexOf('C') == 3 &&
         order.getSpatialAxes()[0] == 1;
}

/// One product of tiles by features for each point of the transformed domain.
static Value multiplyPoints(Kit &b, TargetAttr target, Value image,
                            Value kernels) {
  Shape dims = b.getShape(image);
  Weights weights;
  weights.source = kernels;
  weights.leading = {dims[3]};
  weights.columns = b.getShape(kernels)[0];
  weights.depth = dims[4];
  weights.indices = {weights.columnAxis(), weights.leadingAxis(0),
                     weights.depthAxis()};
  Contraction op(b, weights.leading, ArrayRef(dims).take_front(3), weights);
  op.setRhs(PackedWeights(b, target, weights, b.getF32Type()));
  SmallVector<AffineExpr> indices = {op.rowLoop(0), op.rowLoop(1),
                                     op.rowLoop(2), op.batchLoop(0),
                                     op.depthLoop()};
  op.setLhs(image, indices);
  indices.back() = op.columnLoop();
  dims.back() = weights.columns;
  op.addOutput(b.empty(dims, b.getF32Type()), indices);
  return op.create(b.getF32Type())[0];
}

Values lowerConvToWinograd(Kit &b, TargetAttr target, ConvOp op) {
  Value narrow = getNarrowConstant(op.getWeights());
  std::optional<ConstantData> data =
      ConstantData::get(narrow ? narrow : op.getWeights());
  if (!data || !isEligible(op))
    return {};
  OrderAttr order = op.getWeightOrder();
  SmallVector<int64_t> axes = {order.indexOf('N'), order.indexOf('C')};
  llvm::append_range(axes, order.getSpatialAxes());
  ArrayRef<int64_t> shape = data->getType().getShape();
  int64_t features = shape[axes[0]], channels = shape[axes[1]];

  Extent batch = b.getShape(op.getInput())[0];
  Shape spatial = getSpatialResultDims(b, op);
  // Networks shrink their maps as they add channels.
  int64_t likelySide = std::max<int64_t>(4096 / channels, 8);
  int64_t tile =
      chooseTile(target.getCpu().getLanes(b.getF32Type()), batch.getStaticOr(1),
                 spatial[0].getStaticOr(likelySide),
                 spatial[1].getStaticOr(likelySide), channels, features);
  if (tile == 1)
    return {};
  Value kernels = transformWeights(
      b, data->expand(), applyPermutation(computeSuffixProduct(shape), axes),
      features, channels, tile);
  if (!kernels)
    return {};

  Type f32 = b.getF32Type();
  Window window = op.getWindow();
  Value points =
      b.empty({batch, ceilDiv(spatial[0], tile), ceilDiv(spatial[1], tile),
               (tile + 2) * (tile + 2), channels},
              f32);
  points =
      WinogradInputOp::create(b, points.getType(), op.getInput(), points, tile,
                              window.padsBegin[0], window.padsBegin[1])
          .getResult(0);
  Value products = multiplyPoints(b, target, points, kernels);

  Shape dims = {batch, spatial[0], spatial[1], features};
  Value empty = b.empty(dims, f32);
  auto output = WinogradOutputOp::create(
      b, empty.getType(), products, b.materialize(dims), ValueRange(),
      ValueRange(), empty, tile,
      b.getAffineMapArrayAttr(b.getMultiDimIdentityMap(4)));
  OpBuilder::InsertionGuard guard(b);
  YieldOp::create(
      b, b.createBlock(&output.getTail(), {}, f32, b.getLoc())->getArguments());
  return output.getResults();
}

} // namespace mlir::nn::kernel
