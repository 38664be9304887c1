//===- LinalgToNN.cpp - Raising of linalg to nn ---------------------------===//

#include "nn/Conversion/LinalgToNN/LinalgToNN.h"

#include "Raiser.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_CONVERTLINALGTONNPASS
#include "nn/Conversion/LinalgToNN/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

/// Sends the users of `result` to `raised`, and returns what they now see.
static Value redirect(OpKit &b, Value result, Value raised) {
  if (Operation *op = raised.getDefiningOp();
      op && isa<ShapeRuleOpInterface>(op) && !obeysShapeRule(op))
    return {};
  if (failed(verifyCompatibleShape(raised.getType(), result.getType())))
    return {};
  raised = b.castTo(raised, result.getType());
  result.replaceAllUsesWith(raised);
  return raised;
}

/// An op that only counts along one axis, as the positions of a mask do.
static Value raiseIota(Raiser &r) {
  auto cast = r.yielded.getDefiningOp<arith::IndexCastOp>();
  auto index = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
  if (!index || !r.summed.empty() || !isIntegerTensor(r.init.get().getType()))
    return {};
  int64_t axis = llvm::find(r.output.loops, int64_t(index.getDim())) -
                 r.output.loops.begin();
  return r.build<IotaOp>(r.getMixed(r.getShape(r.init.get())), axis,
                         cast.getType());
}

static void raiseStructured(linalg::LinalgOp op, Unbroadcast &unbroadcast) {
  // A maximum often comes with its index, unused. Several used results share
  // their work, and stay together. A fill marks where a reduction starts.
  auto used = llvm::make_filter_range(
      op->getOpResults(), [](OpResult result) { return !result.use_empty(); });
  if (!llvm::hasSingleElement(used) || isa<linalg::FillOp>(op) ||
      !op.hasPureTensorSemantics() ||
      !llvm::all_of(op.getBlock()->without_terminator(),
                    [](Operation &step) { return isMemoryEffectFree(&step); }))
    return;
  OpResult result = *used.begin();
  Raiser r(op, result, unbroadcast);
  if (!r.isOrdinary())
    return;
  if (r.combiner && !r.summed.empty())
    for (auto *raise : {raiseProduct, raiseWindow, raiseReduction})
      if (Value raised = raise(r); raised && redirect(r, result, raised))
        return;

  if (Value iota = raiseIota(r); iota && redirect(r, result, iota))
    return;

  Value compact = raiseElementwise(r);
  if (!compact)
    return;
  auto isStretched = [&](int64_t axis) {
    return getTensorType(compact).getDimSize(axis) == 1 &&
           getTensorType(result).getDimSize(axis) != 1;
  };
  if (getRank(compact) == getRank(result) &&
      llvm::none_of(llvm::seq(getRank(result)), isStretched))
    redirect(r, result, compact);
  else if (Value whole = redirect(
               r, result, r.broadcast(compact, r.getShape(r.init.get()))))
    unbroadcast[whole] = compact;
}

/// Lets a loop that has the attribute `nn.resizable` change any dynamic extent.
static void raiseResizable(scf::WhileOp loop) {
  if (!loop->removeDiscardableAttr(ResizableOp::getOperationName()))
    return;
  OpBuilder b(loop.getBefore());
  for (Value carried : loop.getBeforeArguments()) {
    if (!isTensor(carried.getType()))
      continue;
    SmallVector<int64_t> axes =
        llvm::filter_to_vector(llvm::seq(getRank(carried)), [&](int64_t axis) {
          return getTensorType(carried).isDynamicDim(axis);
        });
    if (!axes.empty())
      ResizableOp::create(b, loop.getLoc(), carried, axes);
  }
}

namespace {
struct ConvertLinalgToNN
    : nn::impl::ConvertLinalgToNNPassBase<ConvertLinalgToNN> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](linalg::RelayoutOpInterface op) {
      rewriter.setInsertionPoint(op);
      if (auto pack = dyn_cast<linalg::PackOp>(*op))
        (void)linalg::lowerPack(rewriter, pack,
                                /*lowerPadLikeWithInsertSlice=*/false);
      else
        (void)linalg::lowerUnPack(rewriter, cast<linalg::UnPackOp>(op),
                                  /*lowerUnpadLikeWithExtractSlice=*/false);
    });

    getOperation()->walk(raiseResizable);
    Unbroadcast unbroadcast;
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
        raiseStructured(structured, unbroadcast);
        return WalkResult::skip();
      }
      OpKit b(op->getLoc(), op);
      if (Value raised = raiseTensorOp(b, op))
        redirect(b, op->getResult(0), raised);
      return WalkResult::advance();
    });
    eraseDeadOps(getOperation());
  }
};
} // namespace
