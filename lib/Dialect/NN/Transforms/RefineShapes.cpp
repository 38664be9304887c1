//===- RefineShapes.cpp - Makes types as static as possible ---------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "nn/Dialect/NN/IR/ExtentResolver.h"
#include "nn/Dialect/NN/IR/MovementOps.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_REFINESHAPESPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

/// `value` without a cast that hides static extents.
static Value stripCast(Value value) {
  auto cast = value.getDefiningOp<tensor::CastOp>();
  return tensor::canFoldIntoConsumerOp(cast) ? cast.getSource() : value;
}

namespace {
/// Gives a result of `scf.if` the static extents on which its branches agree.
struct RefineIfResults : OpRewritePattern<scf::IfOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(scf::IfOp op,
                                PatternRewriter &rewriter) const override {
    bool changed = false;
    for (OpResult result : op->getOpResults()) {
      auto type = dyn_cast<RankedTensorType>(result.getType());
      if (!type)
        continue;
      OpOperand *yields[] = {
          &op.thenYield()->getOpOperand(result.getResultNumber()),
          &op.elseYield()->getOpOperand(result.getResultNumber())};
      SmallVector<int64_t> shape;
      for (auto [a, b] :
           llvm::zip(getTensorType(stripCast(yields[0]->get())).getShape(),
                     getTensorType(stripCast(yields[1]->get())).getShape()))
        shape.push_back(a == b ? a : ShapedType::kDynamic);
      if (type.getShape() == ArrayRef(shape))
        continue;

      for (OpOperand *yield : yields) {
        rewriter.setInsertionPoint(yield->getOwner());
        Value value = rewriter.createOrFold<tensor::CastOp>(
            op.getLoc(), type.clone(shape), stripCast(yield->get()));
        rewriter.modifyOpInPlace(yield->getOwner(), [&] { yield->set(value); });
      }
      setTypeWithCast(rewriter, result, type.clone(shape));
      changed = true;
    }
    return success(changed);
  }
};
} // namespace

static bool areSame(const Shape &a, const Shape &b) {
  return llvm::equal(a, b, [](Extent x, Extent y) { return x.isSameAs(y); });
}

/// Whether `op` returns its input if it keeps the shape.
static bool onlyChangesShape(Operation *op) {
  auto slice = dyn_cast<SliceOp>(op);
  return isa<BroadcastOp, ReshapeOp>(op) ||
         (slice && llvm::all_of(slice.getSteps(),
                                [](int64_t step) { return step > 0; }));
}

/// Applies what symbolic extents show, and returns whether that was anything.
static bool refineSymbolically(FunctionOpInterface function) {
  SmallVector<Operation *> ops, identities;
  function.walk([&](ShapeRuleOpInterface op) {
    if (op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>() == function)
      ops.push_back(op);
  });

  IRRewriter rewriter(function.getContext());
  ExtentResolver resolver(rewriter, function.front());
  SmallVector<std::pair<OpResult, RankedTensorType>> refined;
  for (Operation *op : ops) {
    for (OpResult result : op->getOpResults()) {
      RankedTensorType type = ShapeContext::Result{resolver.getShape(result),
                                                   getElementType(result)}
                                  .getType();
      if (type != result.getType())
        refined.emplace_back(result, type);
    }
    if (onlyChangesShape(op) && areSame(resolver.getShape(op->getOperand(0)),
                                        resolver.getShape(op->getResult(0))))
      identities.push_back(op);
  }
  resolver.eraseUnused();

  for (auto [result, type] : refined)
    setTypeWithCast(rewriter, result, type);
  for (Operation *op : ops) {
    // A number, unlike -1, also works for an empty batch.
    auto reshape = dyn_cast<ReshapeOp>(op);
    if (!reshape || reshape.getInput().getType().hasStaticShape())
      continue;
    SmallVector<int64_t> shape(reshape.getStaticShape());
    for (auto [entry, extent] : llvm::zip(shape, reshape.getType().getShape()))
      if (entry == -1 && ShapedType::isStatic(extent))
        entry = extent;
    reshape.setStaticShape(shape);
  }
  for (Operation *op : identities) {
    rewriter.setInsertionPoint(op);
    replaceWithCasts(rewriter, op, op->getOperand(0));
  }
  return !refined.empty() || !identities.empty();
}

static void refineResults(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return;
  Operation *terminator = function.front().getTerminator();
  for (OpOperand &operand : terminator->getOpOperands()) {
    Operation *cast = operand.get().getDefiningOp();
    operand.set(stripCast(operand.get()));
    if (isa_and_present<tensor::CastOp>(cast) && cast->use_empty())
      cast->erase();
  }
  function.setType(FunctionType::get(function.getContext(),
                                     function.getArgumentTypes(),
                                     terminator->getOperandTypes()));
}

namespace {
struct RefineShapes : nn::impl::RefineShapesPassBase<RefineShapes> {
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    for (Dialect *dialect : context->getLoadedDialects())
      dialect->getCanonicalizationPatterns(set);
    for (RegisteredOperationName name : context->getRegisteredOperations())
      name.getCanonicalizationPatterns(set, context);
    set.add<RefineIfResults>(context);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    SmallVector<FunctionOpInterface> functions;
    getOperation()->walk([&](FunctionOpInterface function) {
      if (!function.isExternal())
        functions.push_back(function);
    });
    for (FunctionOpInterface function : functions) {
      refine(function);
      auto plain = dyn_cast<func::FuncOp>(*function);
      if (plain && plain.symbolKnownUseEmpty(plain->getParentOp()))
        refineResults(plain);
    }
  }

  // A round that decides a branch can uncover more. Stopping early is safe.
  void refine(FunctionOpInterface function) {
    constexpr int kMaxRounds = 4;
    for (int round = 1;; ++round) {
      (void)applyPatternsGreedily(
          function, patterns, GreedyRewriteConfig().setUseTopDownTraversal());
      if (round == kMaxRounds || !refineSymbolically(function))
        return;
    }
  }

  FrozenRewritePatternSet patterns;
};
} // namespace
