//===- TensorOps.cpp - Raises the ops that are not structured -------------===//

#include "Raiser.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

static Shape getExtents(OpKit &b, ArrayRef<OpFoldResult> sizes) {
  return llvm::map_to_vector<4>(sizes,
                                [&](OpFoldResult n) { return b.extent(n); });
}

static Value raiseCollapse(OpKit &b, tensor::CollapseShapeOp op) {
  Shape source = b.getShape(op.getSrc()), shape;
  for (ArrayRef<int64_t> group : op.getReassociationIndices())
    shape.push_back(product(ArrayRef(source).slice(group[0], group.size())));
  return b.reshape(op.getSrc(), shape);
}

static Value raiseReshape(OpKit &b, tensor::ReshapeOp op) {
  Shape shape(getTensorType(op).getShape());
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (!extent.isStatic()) {
      Value size =
          b.createOrFold<tensor::ExtractOp>(op.getShape(), b.materialize(axis));
      extent = b.extent(Value(b.scalar(size).to(b.getIndexType())));
    }
  return b.reshape(op.getSource(), shape);
}

/// nn's slices clamp, so that a computed offset would enter their extents.
static Value raiseSlice(OpKit &b, tensor::ExtractSliceOp op) {
  Shape offsets = getExtents(b, op.getMixedOffsets());
  Shape sizes = getExtents(b, op.getMixedSizes());
  Shape steps = getExtents(b, op.getMixedStrides());
  SmallVector<int64_t> axes, strides;
  Shape starts, ends, kept;
  llvm::SmallBitVector dropped = op.getDroppedDims();
  for (auto [axis, offset, size, step] :
       llvm::enumerate(offsets, sizes, steps)) {
    if (offset.getStatic() < 0 || step.getStatic() < 1)
      return {};
    // They also count from the end, which would hide a minimum's bound.
    if (size.getValue() && size.getValue().getDefiningOp<arith::MinSIOp>())
      return {};
    if (!dropped[axis])
      kept.push_back(size);
    if (offset.is(0) && size.isSameAs(op.getSourceType().getDimSize(axis)))
      continue;
    axes.push_back(axis);
    starts.push_back(offset);
    ends.push_back(offset + size * step);
    strides.push_back(step.getStatic());
  }
  Value part = b.build<SliceOp>(op.getSource(), axes, b.getMixed(starts),
                                b.getMixed(ends), strides);
  return dropped.any() ? b.reshape(part, kept) : part;
}

static Value raisePad(OpKit &b, tensor::PadOp op) {
  Value element = op.getConstantPaddingValue();
  if (!element)
    return {};
  if (op.getRegion().isAncestor(element.getParentRegion()))
    element = b.clone(*element.getDefiningOp())->getResult(0);
  return b.build<PadOp>(op.getSource(), op.getMixedLowPad(),
                        op.getMixedHighPad(), PadMode::Constant,
                        b.toTensor(element));
}

Value nn::raiseTensorOp(OpKit &b, Operation *op) {
  if (op->getNumResults() != 1 || op->getNumOperands() == 0 ||
      !isTensor(op->getOperandTypes()[0]) || !isTensor(op->getResultTypes()[0]))
    return {};
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](tensor::CollapseShapeOp op) { return raiseCollapse(b, op); })
      .Case([&](tensor::ExpandShapeOp op) {
        return b.reshape(op.getSrc(), getExtents(b, op.getMixedOutputShape()));
      })
      .Case([&](tensor::ReshapeOp op) { return raiseReshape(b, op); })
      .Case([&](tensor::ExtractSliceOp op) { return raiseSlice(b, op); })
      .Case([&](tensor::PadOp op) { return raisePad(b, op); })
      .Case([&](tensor::ConcatOp op) {
        return b.build<ConcatOp>(op.getInputs(), op.getDim());
      })
      .Case([&](linalg::SoftmaxOp op) -> Value {
        if (!isFloatTensor(op.getInput().getType()) ||
            getElementType(op.getInput()) != getElementType(op.getOutput()))
          return {};
        return b.build<SoftmaxOp>(op.getInput(), op.getDimension());
      })
      .Default({});
}
