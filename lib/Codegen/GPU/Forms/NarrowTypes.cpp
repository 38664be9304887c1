// A value of 8 or 16 bits becomes the low bits of an i32. The high bits mean
// nothing, so an op that would see them first extends its operands. Tensors
// stay packed, and atomics store into them, since invocations share words.

#include "../IntegerBits.h"
#include "Forms.h"

#include "nn/Support/Halves.h"

namespace mlir::nn::kernel {

/// 0 unless `type` is narrow, or a memref of such.
static unsigned getNarrowBits(Type type) {
  type = getElementTypeOrSelf(type);
  unsigned bits = type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 0;
  return bits == 8 || bits == 16 ? bits : 0;
}

static Scalar extendBits(Scalar x, unsigned bits, bool isSigned) {
  if (!isSigned)
    return x & x.like(llvm::maxUIntN(bits));
  return (x << (32 - bits)).apply<arith::ShRSIOp>(x.like(32 - bits));
}

/// The bits of the nearest f16, and of the even one in a tie.
static Scalar roundToHalf(Kit &b, Scalar x) {
  Scalar bits = b.scalar(arith::BitcastOp::create(b, b.getI32Type(), x));
  Scalar magnitude = bits & bits.like(INT32_MAX);
  Scalar isOdd = (magnitude >> 13) & bits.like(1);
  Scalar normal =
      ((magnitude - (((127 - 15) << 23) - 0xfff) + isOdd) >> 13).min(0x7c00);
  Scalar steps = (x.apply<math::AbsFOp>() * 0x1p24).apply<math::RoundEvenOp>();
  Scalar denormal = b.scalar(arith::FPToUIOp::create(b, bits.getType(), steps));
  Scalar half = (magnitude < ((127 - 14) << 23)).select(denormal, normal);
  half = (magnitude > 0x7f800000).select(0x7e00, half);
  return half | ((bits >> 16) & bits.like(0x8000));
}

/// The word that holds an element, and where in it.
static std::pair<Value, Scalar> locateBits(Kit &b, Value index, unsigned bits) {
  Extent element = b.extent(index);
  return {(element / (32 / bits)).get(b),
          b.index(element % (32 / bits) * bits).to(b.getI32Type())};
}

/// Repairs an op whose values have become words. `bits` was the width of its
/// narrow operands.
static void repair(Operation *op, unsigned bits) {
  Kit b(op->getLoc(), op);
  auto replace = [&](Value value) { IRRewriter(b).replaceOp(op, value); };
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    auto number = dyn_cast<FloatAttr>(constant.getValue());
    APInt value = number ? number.getValue().bitcastToAPInt()
                         : cast<IntegerAttr>(constant.getValue()).getValue();
    return replace(b.constant(b.getI32Type(), value.getSExtValue()));
  }
  if (auto load = dyn_cast<memref::LoadOp>(op);
      load && isBinding(load.getMemRef())) {
    auto [index, shift] = locateBits(b, load.getIndices()[0], bits);
    Scalar word = b.scalar(memref::LoadOp::create(b, load.getMemRef(), index));
    return replace(word >> shift);
  }
  if (auto store = dyn_cast<memref::StoreOp>(op);
      store && isBinding(store.getMemRef())) {
    auto [index, shift] = locateBits(b, store.getIndices()[0], bits);
    Scalar mask = shift.like(llvm::maxUIntN(bits)) << shift;
    Scalar value = (b.scalar(store.getValue()) << shift) & mask;
    memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::andi, value | !mask,
                                store.getMemRef(), index);
    memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::ori, value,
                                store.getMemRef(), index);
    return store.erase();
  }
  if (isa<arith::ExtFOp>(op))
    return replace(widenBits(b, b.scalar(op->getOperand(0)), b.getF16Type()));
  if (isa<arith::TruncFOp>(op))
    return replace(roundToHalf(b, b.scalar(op->getOperand(0))));
  if (std::optional<bool> isSigned = readsSigned(op); isSigned && bits)
    for (OpOperand &operand : op->getOpOperands())
      operand.set(extendBits(b.scalar(operand.get()), bits, *isSigned));
  if (isa<arith::BitcastOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(
          op) &&
      op->getOperand(0).getType() == op->getResult(0).getType())
    replace(op->getOperand(0));
}

void emulateNarrowTypes(gpu::GPUFuncOp shader) {
  SmallVector<std::pair<Operation *, unsigned>> ops;
  Values values;
  // Folding may have made conversions between integers and f16 again.
  shader.walk(widenHalves);
  shader.walk([&](Operation *op) {
    unsigned bits = 0;
    for (Type type : op->getOperandTypes())
      bits = std::max(bits, getNarrowBits(type));
    if (bits || llvm::any_of(op->getResultTypes(), getNarrowBits))
      ops.emplace_back(op, bits);
    llvm::append_range(values, op->getResults());
    for (Region &region : op->getRegions())
      if (!region.empty())
        llvm::append_range(values, region.getArguments());
  });
  Type word = IntegerType::get(shader.getContext(), 32);
  for (Value value : values)
    if (getNarrowBits(value.getType())) {
      auto memory = dyn_cast<MemRefType>(value.getType());
      value.setType(memory ? memory.clone(word) : word);
    }
  shader.setType(FunctionType::get(shader.getContext(),
                                   shader.front().getArgumentTypes(), {}));
  // Definitions first, so that nothing folds with an op that is still broken.
  for (auto [op, bits] : ops)
    repair(op, bits);
}

} // namespace mlir::nn::kernel
