//===- Decompose.cpp - Rewrites convolutions as contractions --------------===//

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Support/Constants.h"

namespace mlir::nn {
#define GEN_PASS_DEF_DECOMPOSECONVPASS
#define GEN_PASS_DEF_DECOMPOSEDECONVPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

/// The weights as a matrix. Its rows are their axis `rows`, and its columns run
/// over the kernel and, fastest, over their axis `columns`.
template <typename OpT>
static Value getMatrix(ImplicitLocOpBuilder &b, OpT op, char rows,
                       char columns) {
  OrderAttr order = op.getWeightOrder();
  SmallVector<int64_t> permutation = order.getSpatialAxes();
  permutation.insert(permutation.begin(), order.indexOf(rows));
  permutation.push_back(order.indexOf(columns));
  Value weights = TransposeOp::create(b, op.getWeights(), permutation);
  ArrayRef<int64_t> shape = getTensorType(weights).getShape();
  return ReshapeOp::create(
      b, weights,
      ArrayRef<int64_t>{shape[0], computeProduct(shape.drop_front())});
}

/// `order` with C moved to the end, where a contraction leaves it.
static OrderAttr moveChannelsLast(OrderAttr order) {
  std::string axes = order.getAxes().str();
  axes.erase(order.indexOf('C'), 1);
  return OrderAttr::get(order.getContext(), axes + "C");
}

template <typename OpT>
static bool isPlain(OpT op) {
  RankedTensorType weights = op.getWeights().getType();
  return op.getGroups() == 1 && weights.hasStaticShape() &&
         weights.getNumElements() > 0;
}

static void decompose(ConvOp op) {
  if (!isPlain(op))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  OrderAttr order = op.getOrder(), last = moveChannelsLast(order);
  Value columns =
      Im2ColOp::create(b, op.getInput(), order, last, op.getWindow());
  Value product = TensordotOp::create(b, columns, getMatrix(b, op, 'N', 'C'),
                                      order.getRank() - 1, int64_t(1));
  product.getDefiningOp()->setDiscardableAttrs(
      op->getDiscardableAttrDictionary());
  IRRewriter rewriter(b);
  replaceWithCasts(
      rewriter, op,
      b.createOrFold<TransposeOp>(product, last.getPermutationTo(order)));
}

/// Where windows overlap by whole strides, the results that lie a stride apart
/// are one convolution. This computes all of them, and leaves in `window` what
/// then puts them in their places. Returns null if it would not pay.
static Value convolvePhases(ImplicitLocOpBuilder &b, DeconvOp op,
                            Window &window) {
  OrderAttr order = op.getOrder(), stored = op.getWeightOrder();
  size_t rank = window.getRank();
  Window inner = window, outer = window;
  SmallVector<int64_t> split, permutation = stored.getSpatialAxes();
  double work = 1;
  for (auto [i, axis] : llvm::enumerate(order.getSpatialAxes())) {
    int64_t stride = window.strides[i], taps = window.kernel[i] / stride;
    if (window.kernel[i] % stride != 0 || window.dilations[i] != 1)
      return {};
    split.append({taps, stride});
    inner.kernel[i] = taps;
    inner.strides[i] = 1;
    outer.kernel[i] = stride;
    for (auto pads : {&Window::padsBegin, &Window::padsEnd}) {
      int64_t cropped = std::min((window.*pads)[i] / stride, taps - 1);
      (inner.*pads)[i] = taps - 1 - cropped;
      (outer.*pads)[i] -= cropped * stride;
    }
    double size =
        Extent(op.getInput().getType().getDimSize(axis)).getStaticOr(16);
    work *= (size + inner.padsBegin[i] + inner.padsEnd[i] + 1 - taps) / size;
  }
  // The convolution multiplies its padding too.
  if (computeProduct(inner.kernel) == 1 || work > 1.3 ||
      order != moveChannelsLast(order) || !isFiniteConstant(op.getWeights()))
    return {};

  // [tap, phase, tap, phase..., N, C] becomes [phases and N, taps..., C].
  permutation.append({stored.indexOf('N'), stored.indexOf('C')});
  Value weights = TransposeOp::create(b, op.getWeights(), permutation);
  llvm::append_range(split, getTensorType(weights).getShape().take_back(2));
  weights = ReshapeOp::create(b, weights, ArrayRef(split));
  SmallVector<int64_t> phases, taps, shape = inner.kernel;
  for (size_t i = 0; i < rank; ++i) {
    weights = SliceOp::create(b, weights, 2 * i, -1, INT64_MIN, -1);
    taps.push_back(2 * i);
    phases.push_back(2 * i + 1);
  }
  phases.push_back(2 * rank);
  phases.append(taps);
  phases.push_back(2 * rank + 1);
  shape.insert(shape.begin(), computeProduct(window.strides) * split[2 * rank]);
  shape.push_back(split.back());
  weights = ReshapeOp::create(b, TransposeOp::create(b, weights, phases),
                              ArrayRef(shape));
  std::string names = "N";
  for (int64_t axis : stored.getSpatialAxes())
    names += stored.getAxes()[axis];
  window = outer;
  return ConvOp::create(b, op.getInput(), weights, order,
                        OrderAttr::get(b.getContext(), names + "C"), inner);
}

/// The channels of a result that has them last then find their weights side by
/// side.
static void storeChannelsLast(DeconvOp op) {
  OrderAttr stored = op.getWeightOrder(), last = moveChannelsLast(stored);
  if (op.getOrder() != moveChannelsLast(op.getOrder()) || stored == last ||
      !ConstantData::get(op.getWeights()))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.getWeightsMutable().assign(
      TransposeOp::create(b, op.getWeights(), stored.getPermutationTo(last)));
  op.setWeightOrderAttr(last);
}

static void decompose(DeconvOp op, bool phases) {
  if (phases && op.getGroups() > 1)
    return storeChannelsLast(op);
  Window window = op.getWindow();
  ArrayRef<int64_t> extra = op.getOutputPadding().value_or(ArrayRef<int64_t>());
  for (auto [amount, stride] : llvm::zip(extra, window.strides))
    if (amount >= stride)
      return;
  OrderAttr order = op.getOrder();
  if (!isPlain(op) || llvm::any_of(order.getSpatialAxes(), [&](int64_t axis) {
        return op.getType().getDimSize(axis) == 0;
      }))
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<OpFoldResult> size;
  ReifiedRankedShapedTypeDims shapes;
  if (!extra.empty() && succeeded(op.reifyResultShapes(b, shapes)))
    for (int64_t axis : order.getSpatialAxes())
      size.push_back(shapes[0][axis]);
  Value columns;
  if (phases && llvm::all_of(extra, [](int64_t amount) { return amount == 0; }))
    columns = convolvePhases(b, op, window);
  if (!columns)
    columns = TensordotOp::create(b, op.getInput(), getMatrix(b, op, 'C', 'N'),
                                  order.indexOf('C'), int64_t(0));
  columns.getDefiningOp()->setDiscardableAttrs(
      op->getDiscardableAttrDictionary());
  Value image = Col2ImOp::create(b, columns, moveChannelsLast(order), order,
                                 window, size);
  IRRewriter rewriter(b);
  replaceWithCasts(rewriter, op, image);
}

namespace {
struct DecomposeConv : nn::impl::DecomposeConvPassBase<DecomposeConv> {
  void runOnOperation() override {
    getOperation()->walk([](ConvOp op) { decompose(op); });
    foldConstants(getOperation());
  }
};

struct DecomposeDeconv : nn::impl::DecomposeDeconvPassBase<DecomposeDeconv> {
  using Base::Base;

  void runOnOperation() override {
    getOperation()->walk([&](DeconvOp op) { decompose(op, phases); });
    foldConstants(getOperation());
  }
};
} // namespace
