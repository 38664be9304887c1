#include "nn/Codegen/Common/Access.h"

#include "nn/Codegen/Common/KernelOps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::nn::kernel {

Monomial Monomial::of(OpFoldResult value) {
  if (std::optional<int64_t> number = getConstantIntValue(value))
    return *number;
  Monomial result(1);
  result.factors.push_back(cast<Value>(value));
  return result;
}

Index Monomial::get(ImplicitLocOpBuilder &b) const {
  return product(toIndices(b, factors)) * coefficient;
}

Monomial Monomial::operator*(const Monomial &other) const {
  Monomial result(coefficient * other.coefficient);
  if (result.coefficient != 0) {
    result.factors = factors;
    llvm::append_range(result.factors, other.factors);
  }
  return result;
}

bool Monomial::operator==(const Monomial &other) const {
  return coefficient == other.coefficient &&
         std::is_permutation(factors.begin(), factors.end(),
                             other.factors.begin(), other.factors.end());
}

Axes Axes::of(Value memref) {
  Axes axes;
  if (auto subview = memref.getDefiningOp<memref::SubViewOp>()) {
    Axes whole = of(subview.getSource());
    llvm::SmallBitVector dropped = subview.getDroppedDims();
    for (auto [axis, stride] : llvm::enumerate(whole.strides)) {
      if (dropped[axis])
        continue;
      axes.sizes.push_back(Monomial::of(subview.getMixedSizes()[axis]));
      axes.strides.push_back(stride *
                             Monomial::of(subview.getMixedStrides()[axis]));
    }
    return axes;
  }
  auto view = cast<ViewOp>(memref.getDefiningOp());
  for (OpFoldResult size :
       getMixedValues(view.getType().getShape(), view.getDynamicSizes(),
                      view.getContext()))
    axes.sizes.push_back(Monomial::of(size));
  axes.strides.assign(axes.sizes.size(), 1);
  for (size_t axis = axes.sizes.size(); axis-- > 1;)
    axes.strides[axis - 1] = axes.strides[axis] * axes.sizes[axis];
  return axes;
}

Layout Layout::of(ImplicitLocOpBuilder &b, Value memref) {
  if (auto view = memref.getDefiningOp<ViewOp>())
    return {Axes::of(view), view.getBuffer(), view.getType().getElementType(),
            0};
  auto subview = cast<memref::SubViewOp>(memref.getDefiningOp());
  Layout whole = of(b, subview.getSource());
  Index offset = whole.offset;
  for (auto [start, stride] :
       llvm::zip_equal(subview.getMixedOffsets(), whole.strides))
    offset = offset + Index(b, start) * stride.get(b);
  return {Axes::of(subview), whole.buffer, whole.elementType, offset};
}

static bool accumulate(AffineExpr expr, int64_t scale, LinearForm &form) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
    form.coefficients[dim.getPosition()] += scale;
    return true;
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary) {
    form.rest = form.rest + expr * scale;
    return true;
  }
  if (expr.getKind() == AffineExprKind::Add)
    return accumulate(binary.getLHS(), scale, form) &&
           accumulate(binary.getRHS(), scale, form);
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return expr.getKind() == AffineExprKind::Mul && factor &&
         accumulate(binary.getLHS(), scale * factor.getValue(), form);
}

std::optional<LinearForm> LinearForm::of(AffineExpr expr, unsigned numDims) {
  LinearForm form{SmallVector<int64_t>(numDims, 0),
                  getAffineConstantExpr(0, expr.getContext())};
  if (!accumulate(expr, 1, form))
    return std::nullopt;
  return form;
}

static Index evaluateRest(AffineExpr expr, ArrayRef<Index> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Index lhs = evaluateRest(binary.getLHS(), symbols);
  Index rhs = evaluateRest(binary.getRHS(), symbols);
  return expr.getKind() == AffineExprKind::Add ? lhs + rhs : lhs * rhs;
}

Index LinearForm::evaluate(ArrayRef<Index> position,
                           ArrayRef<Index> symbols) const {
  Index sum = evaluateRest(rest, symbols);
  for (auto [index, coefficient] : llvm::zip(position, coefficients))
    sum = sum + index * coefficient;
  return sum;
}

bool isLinear(AffineMap map) {
  return llvm::all_of(map.getResults(), [&](AffineExpr expr) {
    return LinearForm::of(expr, map.getNumDims()).has_value();
  });
}

/// Adds strides that may involve different extents.
static Monomial add(ImplicitLocOpBuilder &b, const Monomial &x, Monomial y) {
  if (x.is(0) || y.is(0))
    return x.is(0) ? y : x;
  return Monomial::of((x.get(b) + y.get(b)).getFolded(b));
}

Access Access::of(ImplicitLocOpBuilder &b, Value memref, AffineMap map,
                  ArrayRef<Index> symbols) {
  Layout layout = Layout::of(b, memref);
  Access access{layout.buffer, layout.elementType, layout.offset,
                SmallVector<Monomial>(map.getNumDims())};
  for (auto [expr, stride] : llvm::zip(map.getResults(), layout.strides)) {
    LinearForm form = *LinearForm::of(expr, map.getNumDims());
    if (Index start = form.evaluate({}, symbols); !start.is(0))
      access.offset = access.offset + start * stride.get(b);
    for (auto [sum, coefficient] : llvm::zip(access.strides, form.coefficients))
      sum = add(b, sum, stride * coefficient);
  }
  return access;
}

Index Access::distance(ImplicitLocOpBuilder &b, ArrayRef<Index> position,
                       unsigned firstLoop) const {
  Index sum = 0;
  for (auto [loop, index] : llvm::enumerate(position))
    if (!index.is(0))
      sum = sum + index * strides[firstLoop + loop].get(b);
  return sum;
}

bool areContiguous(ArrayRef<Access> accesses, unsigned outer, unsigned inner,
                   const Monomial &innerSize) {
  return llvm::all_of(accesses, [&](const Access &access) {
    return access.strides[outer] == access.strides[inner] * innerSize;
  });
}

SmallVector<Monomial> getLoopSizes(Operation *linalgOp) {
  auto op = cast<linalg::LinalgOp>(linalgOp);
  SmallVector<std::optional<Monomial>> sizes(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    Axes axes = Axes::of(operand.get());
    for (auto [expr, size] : llvm::zip_equal(
             op.getMatchingIndexingMap(&operand).getResults(), axes.sizes))
      if (auto dim = dyn_cast<AffineDimExpr>(expr))
        if (!sizes[dim.getPosition()] || size.factors.empty())
          sizes[dim.getPosition()] = size;
  }
  return llvm::map_to_vector(sizes, [](auto &size) { return *size; });
}

} // namespace mlir::nn::kernel
