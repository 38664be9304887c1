// Chooses among the packed forms, and fits the left operand to the choice.

#include "PackedWeights.h"

#include "nn/Dialect/Kernel/Transforms/Panels.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

namespace mlir::nn::kernel {

/// The floats of constant blocks, which other readers keep.
static Value widenBlocks(Kit &b, Value blocks) {
  Operation *copy = b.clone(*blocks.getDefiningOp());
  auto handle = tensor::CastOp::create(b, blocks.getType(), copy->getResult(0));
  decomposeAndFold(copy);
  return handle.getSource();
}

PackedWeights::PackedWeights(Kit &b, TargetAttr target, Weights source,
                             Type sumType, LhsForm lhs)
    : weights(std::move(source)), sumType(sumType), lhsType(sumType),
      panel(choosePanel(target, sumType, weights.columns, weights.sums)),
      mayRound(target.getGpu() && target.getPrecision() == "f16" &&
               sumType.isF32()) {
  CpuAttr cpu = target.getCpu();
  blocks = PackedBlocks::pack(b, cpu, weights, panel, lhs);
  if (blocks) {
    tensor = blocks->tensor;
    if (blocks->isScaled)
      lhsType = b.getIntegerType(32 / blocks->format.getGroup());
    return;
  }
  if (getConstantBlocks(weights.source))
    weights.source = widenBlocks(b, weights.source);
  Type stored = getElementType(weights.source);
  if (sumType.isInteger(32) && stored.isInteger(8)) {
    packBytes(b, cpu);
    return;
  }
  // What is packed at run time is read once, and widened on the way.
  Type element = Scalar::getComputeType(stored) == sumType &&
                         ConstantData::get(weights.source)
                     ? stored
                     : sumType;
  if (Type narrow = target.getOperandType();
      narrow && sumType.isF32() && lhs.endsInDepth) {
    element = lhsType = narrow;
    group = narrow.isBF16() ? cpu.getBFloatGroup() : 1;
  }
  tensor = weights.pack(b, element, panel, group);
}

void PackedWeights::packBytes(Kit &b, CpuAttr cpu) {
  if (cpu && cpu.hasShortSums())
    shortSums = ShortSums::pack(b, weights, panel);
  if (cpu) {
    group = shortSums ? 4 : cpu.getDotGroup();
    takesUnsigned =
        shortSums || cpu.getIntegerDot() == IntegerDot::UnsignedQuads;
  }
  lhsType = b.getIntegerType(!cpu || group >= 4 ? 8 : 16);
  tensor = shortSums ? shortSums->tensor
                     : weights.pack(b, b.getI8Type(), panel, group);
}

int64_t PackedWeights::getLhsOffset(bool isUnsigned) const {
  // x86 takes unsigned bytes, and AArch64 signed ones. Flipping the top bit
  // converts, and the tail takes the offset out again.
  if (takesUnsigned)
    return isUnsigned ? 0 : 128;
  return isUnsigned && lhsType.isInteger(8) ? -128 : 0;
}

Value PackedWeights::convertLhs(Kit &b, Value lhs, bool isUnsigned) const {
  lhs = b.convert(lhs, lhsType, isUnsigned);
  if (getLhsOffset(isUnsigned) == 0)
    return lhs;
  return b.map(b.getShape(lhs), lhsType, {lhs}, [](ArrayRef<Scalar> x) {
    return x[0].apply<arith::XOrIOp>(x[0].like(-128));
  });
}

Extent PackedWeights::getSurplusDepth() const {
  int64_t unit = blocks ? blocks->depth : group;
  return unit == 1 ? 0 : roundUp(weights.depth, unit) - weights.depth;
}

Value PackedWeights::prepareLhs(Kit &b, Value lhs, bool isUnsigned) const {
  lhs = convertLhs(b, lhs, isUnsigned);
  Shape low(getRank(lhs), 0), high = low;
  high.back() = getSurplusDepth();
  if (high.back().is(0))
    return lhs;
  return PadOp::create(b, lhs, b.getMixed(low), b.getMixed(high));
}

} // namespace mlir::nn::kernel
