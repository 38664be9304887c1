// Upstream's vector dialect has none of these, so they are LLVM's intrinsics.

#include "DotProducts.h"

#include "Memory.h"
#include "PassDetail.h"

namespace mlir::nn::kernel {

bool canMultiply(CpuAttr cpu, ContractOp op) {
  int64_t group = op.getGroup();
  if (op.getRun())
    return cpu.hasShortSums();
  if (group == 1)
    return true;
  if (op.getBlocks())
    return group == cpu.getBlockGroup(op.getBlocksAttr().getBits());
  return group ==
         (op.getSumType().isF32() ? cpu.getBFloatGroup() : cpu.getDotGroup());
}

static Value callIntrinsic(Kit &b, Type type, const Twine &name,
                           ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(b, type, b.getStringAttr("llvm." + name),
                                       operands)
      .getResult(0);
}

/// The name for vectors of 16, 32 or 64 bytes.
static StringRef byWidth(CpuAttr cpu, std::array<StringRef, 3> names) {
  return names[llvm::Log2_64(cpu.getVectorBytes() / 16)];
}

Value emitDot(Kit &b, CpuAttr cpu, Value lhs, Value rhs, Value sum) {
  Type type = sum.getType(), element = getElementTypeOrSelf(lhs);
  if (lhs.getType() == type)
    return emitMultiplyAdd(b, lhs, rhs, sum);
  bool isX86 = cpu.getArchitecture() == Architecture::X86;
  if (element.isF16()) {
    // fmlal reads the low half of each register.
    auto extend = [&](Value x) -> Value {
      return vector::ShuffleOp::create(
          b, x, x, ArrayRef<int64_t>{0, 1, 2, 3, -1, -1, -1, -1});
    };
    lhs = extend(lhs);
    return callIntrinsic(b, type, "aarch64.neon.fmlal",
                         {sum, extend(rhs), lhs});
  }
  if (element.isBF16())
    return callIntrinsic(
        b, type, isX86 ? "x86.avx512bf16.dpbf16ps.512" : "aarch64.neon.bfmmla",
        {sum, lhs, rhs});
  if (element.isInteger(16)) {
    StringRef name =
        isX86 ? byWidth(cpu, {"x86.sse2.pmadd.wd", "x86.avx2.pmadd.wd",
                              "x86.avx512.pmaddw.d.512"})
              : "wasm.dot";
    return arith::AddIOp::create(b, sum,
                                 callIntrinsic(b, type, name, {lhs, rhs}));
  }
  if (cpu.getIntegerDot() == IntegerDot::SignedBlocks)
    return callIntrinsic(b, type, "aarch64.neon.smmla", {sum, lhs, rhs});
  return isX86 ? emitMixedDot(b, cpu, lhs, rhs, sum)
               : emitMixedDot(b, cpu, rhs, lhs, sum);
}

Value emitMixedDot(Kit &b, CpuAttr cpu, Value magnitudes, Value bytes,
                   Value sum) {
  std::string name =
      cpu.getIntegerDot() == IntegerDot::SignedQuads ? "aarch64.neon.sdot"
      : cpu.getIntegerDot() == IntegerDot::SignedBlocks
          ? "aarch64.neon.usdot"
          : "x86.avx512.vpdpbusd." + std::to_string(cpu.getVectorBytes() * 8);
  return callIntrinsic(b, sum.getType(), name, {sum, magnitudes, bytes});
}

void ShortSum::add(Kit &b, CpuAttr cpu, Value magnitudes, Value bytes) {
  Value next = callIntrinsic(
      b, Width(cpu.getVectorBytes() / 2).of(b.getI16Type()),
      byWidth(cpu, {"x86.ssse3.pmadd.ub.sw.128", "x86.avx2.pmadd.ub.sw",
                    "x86.avx512.pmaddubs.w.512"}),
      {magnitudes, bytes});
  pairs = pairs ? arith::AddIOp::create(b, pairs, next) : next;
}

Value ShortSum::drainInto(Kit &b, CpuAttr cpu, Value sum) {
  if (!pairs)
    return sum;
  Value ones = b.constant(pairs.getType(), 1);
  return emitDot(b, cpu, std::exchange(pairs, {}), ones, sum);
}

} // namespace mlir::nn::kernel
