//===- Quantization.cpp - Lowers the ops between integers and reals -------===//

#include "Lowering.h"
#include "nn/Dialect/NN/IR/QuantizationOps.h"

using namespace mlir;
using namespace mlir::nn;

static SmallVector<Indexed> broadcastOperands(Lowering &l, Operation *op) {
  return llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return Indexed::broadcast(operand, l.getResultShape().size());
  });
}

/// The nearest i32 to `x`, whose magnitude is below 2^22.
static Scalar roundToInteger(Lowering &l, Scalar x) {
  Type i32 = l.getI32Type();
  if (l.named || !x.getType().isF32())
    return l.scalar(
        arith::FPToSIOp::create(l, i32, x.apply<math::RoundEvenOp>()));
  // The addition rounds, and leaves the integer in the low bits.
  constexpr float magic = 0x1.8p23;
  return l.scalar(arith::BitcastOp::create(l, i32, x + magic)) -
         llvm::bit_cast<int32_t>(magic);
}

static Value lower(Lowering &l, QuantizeOp op) {
  bool isUnsigned = op.getIsUnsigned();
  return l.map(broadcastOperands(l, op), [&](ArrayRef<Scalar> x) {
    Scalar stored = x[2].asUnsigned(isUnsigned);
    auto widen = [&](Scalar integer) { return integer.to(l.getI32Type()); };
    Scalar zero = widen(stored), steps = x[0] / x[1];
    Scalar low = (widen(stored.limit(false)) - zero).to(steps.getType());
    Scalar high = (widen(stored.limit(true)) - zero).to(steps.getType());
    steps = (steps > low).select(steps, low);
    steps = (steps < high).select(steps, high);
    auto narrow = arith::TruncIOp::create(l, l.elementType,
                                          roundToInteger(l, steps) + zero);
    // With this, a fused reader that widens again costs nothing.
    narrow.setOverflowFlags(isUnsigned ? arith::IntegerOverflowFlags::nuw
                                       : arith::IntegerOverflowFlags::nsw);
    return l.scalar(narrow);
  });
}

static Scalar toReal(Lowering &l, Scalar integer, Scalar scale, Scalar zero,
                     bool isUnsigned) {
  Scalar steps = integer.asUnsigned(isUnsigned).to(l.getI32Type());
  steps = steps - zero.asUnsigned(isUnsigned).to(l.getI32Type());
  return steps.to(scale.getType()) * scale;
}

static Value lower(Lowering &l, DequantizeOp op) {
  return l.map(broadcastOperands(l, op), [&](ArrayRef<Scalar> x) {
    return toReal(l, x[0], x[1], x[2], op.getIsUnsigned());
  });
}

static Value lower(Lowering &l, DequantizeBlocksOp op) {
  return l.map(Indexed(op.getInput()), [&](ArrayRef<Scalar> x) {
    Scalars block = l.getIndices(l.getResultShape().size());
    block[op.getAxis()] = block[op.getAxis()].asUnsigned() / op.getBlock();
    Scalar scale = l.extract(op.getScale(), block);
    return toReal(l, x[0], scale, l.extract(op.getZeroPoint(), block),
                  op.getIsUnsigned());
  });
}

void nn::populateQuantizationLowerings(LoweringSet patterns) {
  addLowerings<DequantizeBlocksOp, DequantizeOp, QuantizeOp>(
      patterns, [](Lowering &l, auto op) { return lower(l, op); });
}
