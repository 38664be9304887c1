//===- ValueBoundsOpInterfaceImpl.cpp - Shape rules as constraints --------===//

#include "mlir/Interfaces/ValueBoundsOpInterface.h"
#include "nn/Dialect/NN/IR/MovementOps.h"
#include "nn/Dialect/NN/Transforms/ExternalModels.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
/// Affine expressions around an extent. Those of an exact one are the same.
struct Bounds {
  SmallVector<AffineExpr, 2> lower, upper;
};

/// Runs a shape rule on bounds, and emits no IR. Each extent's value is only a
/// key, an argument of a block that belongs to no op.
class BoundsContext : public ShapeContext {
public:
  BoundsContext(ValueBoundsConstraintSet &constraints, Location loc)
      : constraints(constraints), loc(loc) {}

  Shape getShape(Value tensor) override {
    Shape shape = ShapeContext::getShape(tensor);
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (!extent.isStatic())
        extent = getExact(constraints.getExpr(tensor, axis));
    return shape;
  }
  Extent getExtent(Value index) override {
    return getExact(constraints.getExpr(index));
  }

  Bounds getBounds(Extent extent) {
    if (!extent.isStatic())
      return known.lookup(extent.getValue());
    AffineExpr number = constraints.getExpr(extent.getStatic());
    return {{number}, {number}};
  }

protected:
  Extent emit(Extent::Operator kind, Extent lhs, Extent rhs) override;

private:
  Extent remember(Bounds bounds) {
    Value key = keys.addArgument(IndexType::get(loc.getContext()), loc);
    known[key] = std::move(bounds);
    return {*this, key};
  }
  Extent getExact(AffineExpr expr) { return remember({{expr}, {expr}}); }

  ValueBoundsConstraintSet &constraints;
  Location loc;
  Block keys;
  DenseMap<Value, Bounds> known;
};
} // namespace

Extent BoundsContext::emit(Extent::Operator kind, Extent lhs, Extent rhs) {
  using Operator = Extent::Operator;
  Bounds a = getBounds(lhs), b = getBounds(rhs), result;
  auto combine = [&](auto function) {
    // Keeps a long concatenation from multiplying its operands' bounds.
    constexpr size_t most = 4;
    for (auto side : {&Bounds::lower, &Bounds::upper})
      for (AffineExpr x : llvm::ArrayRef(a.*side).take_front(most))
        for (AffineExpr y : b.*side)
          (result.*side).push_back(function(x, y));
  };
  if (kind == Operator::Add) {
    combine(std::plus<AffineExpr>());
  } else if (kind == Operator::Sub) {
    std::swap(b.lower, b.upper);
    combine(std::minus<AffineExpr>());
  } else if (kind == Operator::Mul && rhs.getStatic() > 0) {
    combine(std::multiplies<AffineExpr>());
  } else if (kind == Operator::Div && rhs.getStatic() > 0) {
    combine([](AffineExpr x, AffineExpr y) { return x.floorDiv(y); });
  } else if (kind == Operator::Min) {
    result.upper =
        llvm::to_vector<2>(llvm::concat<AffineExpr>(a.upper, b.upper));
  } else if (kind == Operator::Max) {
    result.lower =
        llvm::to_vector<2>(llvm::concat<AffineExpr>(a.lower, b.lower));
  }
  return remember(result);
}

namespace {
struct ShapeRuleBounds
    : ValueBoundsOpInterface::ExternalModel<ShapeRuleBounds,
                                            ShapeRuleOpInterface> {
  void populateBoundsForShapedValueDim(Operation *op, Value value, int64_t axis,
                                       ValueBoundsConstraintSet &set) const {
    BoundsContext context(set, op->getLoc());
    if (failed(cast<ShapeRuleOpInterface>(op).applyShapeRule(context)))
      return;
    unsigned number = cast<OpResult>(value).getResultNumber();
    Bounds bounds =
        context.getBounds(context.takeResults()[number].shape[axis]);
    for (AffineExpr bound : bounds.upper) {
      if (llvm::is_contained(bounds.lower, bound))
        set.bound(value)[axis] == bound;
      else
        set.bound(value)[axis] <= bound;
    }
    for (AffineExpr bound : bounds.lower)
      if (!llvm::is_contained(bounds.upper, bound))
        set.bound(value)[axis] >= bound;
    if (auto slice = dyn_cast<SliceOp>(op))
      set.bound(value)[axis] <= set.getExpr(slice.getInput(), axis);
  }
};
} // namespace

void nn::registerValueBoundsOpInterfaceExternalModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, NNDialect *) {
    for (RegisteredOperationName name : context->getRegisteredOperations())
      if (name.hasInterface<ShapeRuleOpInterface>())
        name.attachInterface<ShapeRuleBounds>();
  });
}
