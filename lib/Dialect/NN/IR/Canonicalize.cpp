//===- Canonicalize.cpp - Canonicalization patterns -----------------------===//

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nn/Dialect/NN/IR/ExtentResolver.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Support/Constants.h"

using namespace mlir;
using namespace mlir::nn;

void nn::replaceWithCasts(RewriterBase &rewriter, Operation *op,
                          ValueRange values) {
  SmallVector<Value> replacements(values);
  for (auto [value, type] : llvm::zip(replacements, op->getResultTypes()))
    if (value.getType() != type)
      value = tensor::CastOp::create(rewriter, op->getLoc(), type, value);
  rewriter.replaceOp(op, replacements);
}

void nn::setTypeWithCast(RewriterBase &rewriter, OpResult result, Type type) {
  if (result.getType() == type)
    return;
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPointAfter(result.getOwner());
  auto cast = tensor::CastOp::create(rewriter, result.getLoc(),
                                     result.getType(), result);
  rewriter.replaceAllUsesExcept(result, cast, cast);
  rewriter.modifyOpInPlace(result.getOwner(), [&] { result.setType(type); });
}

/// The result types of `op` with every extent that its operands' types imply.
static FailureOr<SmallVector<Type>> getRefinedTypes(Operation *op) {
  SmallVector<Type> types(op->getResultTypes());
  if (failed(cast<InferTypeOpInterface>(op).refineReturnTypes(
          op->getContext(), std::nullopt, op->getOperands(),
          op->getRawDictionaryAttrs(), op->getPropertiesStorage(), {}, types)))
    return failure();
  return types;
}

bool nn::obeysShapeRule(Operation *op) {
  return succeeded(getRefinedTypes(op));
}

namespace {

/// Looks through casts that hide static extents, and passes those on. An op
/// that they would make invalid stays as it is, since it may never run.
struct PropagateStaticExtents
    : OpInterfaceRewritePattern<ShapeRuleOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(ShapeRuleOpInterface op,
                                PatternRewriter &rewriter) const override {
    SmallVector<Value> original(op->getOperands());
    rewriter.startOpModification(op);
    bool absorbed = succeeded(tensor::foldTensorCast(op));
    FailureOr<SmallVector<Type>> types = getRefinedTypes(op);
    if (failed(types) ||
        (!absorbed && llvm::equal(*types, op->getResultTypes()))) {
      if (absorbed)
        op->setOperands(original);
      rewriter.cancelOpModification(op);
      return rewriter.notifyMatchFailure(op, "no new static extents");
    }
    rewriter.finalizeOpModification(op);
    for (auto [result, type] : llvm::zip(op->getOpResults(), *types))
      setTypeWithCast(rewriter, result, type);
    return success();
  }
};

/// Moves constant index operands into the op's lists of numbers.
template <typename OpT>
struct InlineConstantExtents : OpRewritePattern<OpT> {
  using OpRewritePattern<OpT>::OpRewritePattern;

  LogicalResult matchAndRewrite(OpT op,
                                PatternRewriter &rewriter) const override {
    SmallVector<int64_t> constants;
    for (Value operand : op->getOperands())
      if (operand.getType().isIndex())
        if (std::optional<int64_t> number = getConstantIntValue(operand))
          constants.push_back(*number);
    // In a reshape only a literal -1 is inferred.
    if (constants.empty() ||
        (std::is_same_v<OpT, ReshapeOp> && llvm::is_contained(constants, -1)))
      return rewriter.notifyMatchFailure(op, "no constant extents");

    OpBuilder detached(op.getContext());
    OwningOpRef<Operation *> rebuilt = rebuild(detached, op).getOperation();
    if (!obeysShapeRule(*rebuilt) ||
        failed(verifyCompatibleShapes(rebuilt->getResultTypes(),
                                      op->getResultTypes())))
      return rewriter.notifyMatchFailure(op, "the constants are invalid");
    rebuilt->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    replaceWithCasts(rewriter, op,
                     rewriter.insert(rebuilt.release())->getResults());
    return success();
  }

  static OpT rebuild(OpBuilder &b, OpT op) {
    Location loc = op.getLoc();
    if constexpr (std::is_same_v<OpT, TileOp>)
      return OpT::create(b, loc, op.getInput(), op.getMixedRepeats());
    else if constexpr (std::is_same_v<OpT, SliceOp>)
      return OpT::create(b, loc, op.getInput(), op.getAxes(),
                         op.getMixedStarts(), op.getMixedEnds(), op.getSteps());
    else if constexpr (std::is_same_v<OpT, PadOp>)
      return OpT::create(b, loc, op.getInput(), op.getMixedLow(),
                         op.getMixedHigh(), op.getMode(), op.getValue());
    else if constexpr (std::is_same_v<OpT, SplitOp>)
      return OpT::create(b, loc, op.getInput(), op.getAxis(),
                         op.getMixedSizes());
    else if constexpr (std::is_same_v<OpT, IotaOp>)
      return OpT::create(b, loc, op.getMixedShape(), op.getAxis(),
                         op.getElementType());
    else if constexpr (std::is_same_v<OpT, Col2ImOp>)
      return OpT::create(b, loc, op.getInput(), op.getOrder(),
                         op.getResultOrder(), op.getWindow(),
                         getMixedValues(*op.getStaticSize(), op.getSize(), b));
    else
      return OpT::create(b, loc, op.getInput(), op.getMixedShape());
  }
};

/// Replaces `tensor.dim` of an nn result by arithmetic on the arguments. The
/// first match does so for the whole function: one at a time, each would walk
/// back to the arguments on its own, in quadratic time.
struct ResolveDims : OpRewritePattern<tensor::DimOp> {
  using OpRewritePattern::OpRewritePattern;

  static bool isCandidate(tensor::DimOp dim) {
    return dim.getSource().getDefiningOp<ShapeRuleOpInterface>() &&
           dim.getConstantIndex();
  }

  LogicalResult matchAndRewrite(tensor::DimOp root,
                                PatternRewriter &rewriter) const override {
    if (!isCandidate(root))
      return rewriter.notifyMatchFailure(root, "not an extent of an nn op");
    Region *scope = root->getParentRegion();
    while (
        scope->getParentRegion() &&
        !scope->getParentOp()->mightHaveTrait<OpTrait::IsIsolatedFromAbove>())
      scope = scope->getParentRegion();

    SmallVector<tensor::DimOp> dims;
    scope->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto dim = dyn_cast<tensor::DimOp>(op); dim && isCandidate(dim))
        dims.push_back(dim);
      return op->mightHaveTrait<OpTrait::IsIsolatedFromAbove>()
                 ? WalkResult::skip()
                 : WalkResult::advance();
    });

    ExtentResolver resolver(rewriter, scope->front());
    SmallVector<std::pair<tensor::DimOp, Value>> replacements;
    for (tensor::DimOp dim : dims) {
      Value value = resolver.materialize(resolver.getExtent(dim));
      auto again = value.getDefiningOp<tensor::DimOp>();
      if (!again || !isCandidate(again))
        replacements.emplace_back(dim, value);
    }
    for (auto [dim, value] : replacements)
      rewriter.replaceOp(dim, value);
    return success(!replacements.empty());
  }
};

/// split(piece of split) -> one split, when both cut the same axis.
struct MergeSplits : OpRewritePattern<SplitOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(SplitOp inner,
                                PatternRewriter &rewriter) const override {
    auto outer = inner.getInput().getDefiningOp<SplitOp>();
    if (!outer || outer.getAxis() != inner.getAxis() ||
        !inner.getInput().hasOneUse())
      return rewriter.notifyMatchFailure(inner, "not a nested split");
    size_t piece = cast<OpResult>(inner.getInput()).getResultNumber();
    if (!inner.getSizes().empty() ||
        ShapedType::isDynamic(outer.getStaticSizes()[piece]))
      return rewriter.notifyMatchFailure(inner, "dynamic sizes");

    SmallVector<OpFoldResult> sizes = outer.getMixedSizes();
    SmallVector<OpFoldResult> innerSizes = inner.getMixedSizes();
    sizes.insert(sizes.erase(sizes.begin() + piece), innerSizes.begin(),
                 innerSizes.end());
    rewriter.setInsertionPoint(outer);
    ValueRange pieces =
        SplitOp::create(rewriter, outer.getLoc(), outer.getInput(),
                        outer.getAxis(), sizes)
            .getPieces();
    replaceWithCasts(rewriter, inner, pieces.slice(piece, innerSizes.size()));

    SmallVector<Value> others(pieces.take_front(piece));
    others.push_back(outer.getResult(piece)); // Unused by now.
    llvm::append_range(others, pieces.drop_front(piece + innerSizes.size()));
    replaceWithCasts(rewriter, outer, others);
    return success();
  }
};

/// Drops a check whose condition is constant and true.
struct EraseSatisfiedCheck : OpRewritePattern<CheckOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(CheckOp op,
                                PatternRewriter &rewriter) const override {
    std::optional<ConstantData> data = ConstantData::get(op.getCondition());
    if (!data || !data->isAll(1))
      return rewriter.notifyMatchFailure(op, "the check may fail");
    rewriter.eraseOp(op);
    return success();
  }
};

} // namespace

void NNDialect::getCanonicalizationPatterns(RewritePatternSet &patterns) const {
  patterns.add<EraseSatisfiedCheck, InlineConstantExtents<BroadcastOp>,
               InlineConstantExtents<Col2ImOp>, InlineConstantExtents<IotaOp>,
               InlineConstantExtents<PadOp>, InlineConstantExtents<ReshapeOp>,
               InlineConstantExtents<SliceOp>, InlineConstantExtents<SplitOp>,
               InlineConstantExtents<TileOp>, MergeSplits,
               PropagateStaticExtents, ResolveDims>(getContext());
}
