// The instructions that multiply narrow numbers and add them in 32 bits.

#ifndef NN_LIB_CODEGEN_CPU_DOTPRODUCTS_H
#define NN_LIB_CODEGEN_CPU_DOTPRODUCTS_H

#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Support/Kit.h"

namespace mlir::nn::kernel {

/// Whether `cpu` has the instruction that the operands of `op` are packed for.
bool canMultiply(CpuAttr cpu, ContractOp op);

/// `sum` plus the products of `lhs` and `rhs`, which are vectors of one type
/// with as many elements for each of its lanes as the instruction takes.
Value emitDot(Kit &b, CpuAttr cpu, Value lhs, Value rhs, Value sum);

/// The same for groups of 4, where `magnitudes` are unsigned bytes. If
/// `SignedQuads` multiplies them, they must be signed too.
Value emitMixedDot(Kit &b, CpuAttr cpu, Value magnitudes, Value bytes,
                   Value sum);

/// x86's sums of pairs of unsigned times signed bytes, while they fit in i16.
class ShortSum {
public:
  void add(Kit &b, CpuAttr cpu, Value magnitudes, Value bytes);
  /// Returns `sum` with what was added since the last time.
  Value drainInto(Kit &b, CpuAttr cpu, Value sum);

private:
  Value pairs;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_DOTPRODUCTS_H
