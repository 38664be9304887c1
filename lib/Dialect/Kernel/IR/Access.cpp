// Takes views, subviews and indexing maps down to a buffer, an offset and a
// stride for each loop. Generators address memory only in those terms.

#include "nn/Dialect/Kernel/IR/Access.h"

#include "nn/Dialect/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::nn::kernel {

bool isView(Operation *op) {
  return isa<ViewOp, memref::CastOp, memref::SubViewOp>(op);
}

/// Folding a subview's extents leaves a cast, which changes nothing here.
static Value skipCasts(Value memref) {
  while (auto cast = memref.getDefiningOp<memref::CastOp>())
    memref = cast.getSource();
  return memref;
}

Value getBuffer(Value memref) {
  memref = skipCasts(memref);
  if (auto subview = memref.getDefiningOp<memref::SubViewOp>())
    return getBuffer(subview.getSource());
  auto view = memref.getDefiningOp<ViewOp>();
  return view ? view.getBuffer() : Value();
}

static bool hasKnownLayout(Value memref) {
  memref = skipCasts(memref);
  if (auto subview = memref.getDefiningOp<memref::SubViewOp>())
    return hasKnownLayout(subview.getSource());
  auto view = memref.getDefiningOp<ViewOp>();
  return view &&
         view.getDynamicSizes().size() == view.getType().getNumDynamicDims();
}

bool hasKnownLayouts(Operation *root) {
  WalkResult walk = root->walk([](Operation *op) {
    for (Value operand : op->getOperands())
      if (isa<TensorType>(operand.getType()) ||
          (isa<BaseMemRefType>(operand.getType()) && !hasKnownLayout(operand)))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return !walk.wasInterrupted();
}

/// Whether `memref`, or a subview of it, is written.
static bool isWritten(Value memref) {
  return llvm::any_of(memref.getUsers(), [&](Operation *user) {
    if (isView(user))
      return isWritten(user->getResult(0));
    auto effects = dyn_cast<MemoryEffectOpInterface>(user);
    // A prefetch claims to write only so that nothing removes it.
    return effects && !isa<memref::PrefetchOp>(user) &&
           effects.getEffectOnValue<MemoryEffects::Write>(memref);
  });
}

SmallVector<BlockArgument> findWrittenArguments(FuncOp kernel) {
  return llvm::filter_to_vector(
      kernel.getArguments(), [](BlockArgument buffer) {
        return isa<BufferType>(buffer.getType()) &&
               llvm::any_of(buffer.getUsers(), [](Operation *user) {
                 return isa<ViewOp>(user) && isWritten(user->getResult(0));
               });
      });
}

Shape getSizes(Kit &b, Value memref) {
  memref = skipCasts(memref);
  Shape sizes;
  if (auto subview = memref.getDefiningOp<memref::SubViewOp>()) {
    llvm::SmallBitVector dropped = subview.getDroppedDims();
    for (auto [axis, size] : llvm::enumerate(subview.getMixedSizes()))
      if (!dropped[axis])
        sizes.push_back(b.extent(size));
    return sizes;
  }
  auto view = cast<ViewOp>(memref.getDefiningOp());
  for (OpFoldResult size :
       getMixedValues(view.getType().getShape(), view.getDynamicSizes(), b))
    sizes.push_back(b.extent(size));
  return sizes;
}

Layout Layout::of(Kit &b, Value memref) {
  Layout layout{getBuffer(memref),
                getElementTypeOrSelf(memref),
                0,
                getSizes(b, memref),
                {}};
  auto subview = skipCasts(memref).getDefiningOp<memref::SubViewOp>();
  if (!subview) {
    for (size_t axis = 0; axis < layout.sizes.size(); ++axis)
      layout.strides.push_back(
          product(ArrayRef(layout.sizes).drop_front(axis + 1)));
    return layout;
  }
  Layout whole = of(b, subview.getSource());
  llvm::SmallBitVector dropped = subview.getDroppedDims();
  layout.offset = whole.offset;
  for (auto [axis, stride, start, step] :
       llvm::enumerate(whole.strides, subview.getMixedOffsets(),
                       subview.getMixedStrides())) {
    layout.offset = layout.offset + b.extent(start) * stride;
    if (!dropped[axis])
      layout.strides.push_back(stride * b.extent(step));
  }
  return layout;
}

/// Adds `scale * expr` to `form`. Returns false if that is not linear.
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

static Extent evaluateRest(AffineExpr expr, ArrayRef<Extent> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Extent lhs = evaluateRest(binary.getLHS(), symbols);
  Extent rhs = evaluateRest(binary.getRHS(), symbols);
  return expr.getKind() == AffineExprKind::Add ? lhs + rhs : lhs * rhs;
}

Extent LinearForm::evaluate(ArrayRef<Extent> position,
                            ArrayRef<Extent> symbols) const {
  Extent sum = evaluateRest(rest, symbols);
  for (auto [index, coefficient] : llvm::zip(position, coefficients))
    sum = sum + index * coefficient;
  return sum;
}

bool isLinear(AffineMap map) {
  return llvm::all_of(map.getResults(), [&](AffineExpr expr) {
    return LinearForm::of(expr, map.getNumDims()).has_value();
  });
}

Access Access::of(Kit &b, Value memref, AffineMap map,
                  ArrayRef<Extent> symbols) {
  Layout layout = Layout::of(b, memref);
  Access access{layout.buffer, layout.elementType, layout.offset,
                Shape(map.getNumDims(), 0)};
  for (auto [expr, stride] : llvm::zip(map.getResults(), layout.strides)) {
    LinearForm form = *LinearForm::of(expr, map.getNumDims());
    if (Extent start = form.evaluate({}, symbols); !start.is(0))
      access.offset = access.offset + start * stride;
    for (auto [sum, coefficient] : llvm::zip(access.strides, form.coefficients))
      sum = sum + stride * coefficient;
  }
  return access;
}

Extent Access::distance(ArrayRef<Extent> position, unsigned firstLoop) const {
  Extent sum = 0;
  for (auto [loop, index] : llvm::enumerate(position))
    if (!index.is(0))
      sum = sum + index * strides[firstLoop + loop];
  return sum;
}

bool areContiguous(ArrayRef<Access> accesses, unsigned outer, unsigned inner,
                   Extent innerSize) {
  return llvm::all_of(accesses, [&](const Access &access) {
    return Factors(access.strides[outer]) ==
           Factors(access.strides[inner] * innerSize);
  });
}

Shape getLoopSizes(Kit &b, Operation *linalgOp) {
  auto op = cast<linalg::LinalgOp>(linalgOp);
  SmallVector<std::optional<Extent>> sizes(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    for (auto [expr, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(),
                         getSizes(b, operand.get())))
      if (auto dim = dyn_cast<AffineDimExpr>(expr))
        if (!sizes[dim.getPosition()] || size.isStatic())
          sizes[dim.getPosition()] = size;
  }
  return llvm::map_to_vector(sizes, [](auto &size) { return *size; });
}

} // namespace mlir::nn::kernel
