//===- Decompose.cpp - Rewrites convolutions as contractions --------------===//

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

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

static void decompose(DeconvOp op) {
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
  Value columns =
      TensordotOp::create(b, op.getInput(), getMatrix(b, op, 'C', 'N'),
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
  void runOnOperation() override {
    getOperation()->walk([](DeconvOp op) { decompose(op); });
    foldConstants(getOperation());
  }
};
} // namespace
