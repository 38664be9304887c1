//===- Lowering.cpp - The pattern around the lowering of each op ----------===//

#include "Lowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nn/Dialect/NN/IR/Rewriting.h"

using namespace mlir;
using namespace mlir::nn;

Lowering::Lowering(RewriterBase &rewriter, Operation *op, bool named)
    : Kit(op->getLoc(), rewriter), named(named) {
  auto rule = dyn_cast<ShapeRuleOpInterface>(op);
  if (!rule)
    return;
  elementType = getElementType(op->getResult(0));
  computeType = Scalar::getComputeType(elementType);
  (void)rule.applyShapeRule(*this);
  for (auto [value, result] : llvm::zip(op->getResults(), takeResults())) {
    Shape &shape = resultShapes.emplace_back(result.shape);
    for (auto [extent, declared] :
         llvm::zip(shape, getTensorType(value).getShape()))
      if (ShapedType::isStatic(declared))
        extent = declared;
  }
}

Extent Lowering::emit(Extent::Operator kind, Extent lhs, Extent rhs) {
  // Folding could contradict the op's types.
  // NOLINTNEXTLINE(*-parent-virtual-call)
  return EmittingShapeContext::emit(kind, lhs, rhs);
}

Value Lowering::reshape(Value tensor, ArrayRef<Extent> shape) {
  Value result = Kit::reshape(tensor, shape);
  auto expand = result.getDefiningOp<tensor::ExpandShapeOp>();
  if (!named || !expand || result == tensor)
    return result;
  // MLIR 22 crashes on buffers where one axis expands into two dynamic ones.
  for (ArrayRef<int64_t> group : expand.getReassociationIndices())
    if (llvm::count_if(group, [&](int64_t axis) {
          return expand.getType().isDynamicDim(axis);
        }) > 1)
      return tensor::ReshapeOp::create(
          *this, expand.getType(), tensor,
          tensor::FromElementsOp::create(*this, materialize(shape)));
  return result;
}

Value Lowering::map(ArrayRef<Indexed> inputs, Body body) {
  return map(getResultShape(), elementType, inputs, body);
}

Value Lowering::generate(Body body) {
  return map({}, [&](ArrayRef<Scalar>) {
    return body(getIndices(getResultShape().size()));
  });
}

/// Of the ops between `before` and `op`, the last that has a body, or else the
/// last of all.
static Operation *findMainOp(Operation *before, Operation *op) {
  for (Operation *made = op->getPrevNode(); made != before;
       made = made->getPrevNode())
    if (made->getNumRegions() != 0)
      return made;
  return op->getPrevNode() == before ? nullptr : op->getPrevNode();
}

namespace {
class LoweringPattern : public RewritePattern {
public:
  LoweringPattern(MLIRContext *context, StringRef opName,
                  LoweringFunction lower, bool named)
      : RewritePattern(opName, /*benefit=*/1, context), lower(std::move(lower)),
        named(named) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    Operation *before = op->getPrevNode();
    Lowering l(rewriter, op, named);
    auto isEmpty = [&](OpResult result) {
      return llvm::any_of(l.getResultShape(result.getResultNumber()),
                          [](Extent extent) { return extent.is(0); });
    };
    Values results;
    if (op->getNumResults() == 0 || !llvm::all_of(op->getOpResults(), isEmpty))
      results = lower(l, op);
    else
      for (auto [index, result] : llvm::enumerate(op->getResults()))
        results.push_back(
            l.empty(l.getResultShape(index), getElementType(result)));
    if (!op->getDiscardableAttrDictionary().empty())
      if (Operation *heir = l.mainOp ? l.mainOp : findMainOp(before, op))
        for (NamedAttribute attribute : op->getDiscardableAttrs())
          heir->setDiscardableAttr(attribute.getName(), attribute.getValue());
    replaceWithCasts(rewriter, op, results);
    return success();
  }

private:
  LoweringFunction lower;
  bool named;
};
} // namespace

void nn::addLoweringPattern(LoweringSet patterns, StringRef opName,
                            LoweringFunction lower) {
  patterns.patterns.add<LoweringPattern>(patterns.patterns.getContext(), opName,
                                         std::move(lower), patterns.named);
}
