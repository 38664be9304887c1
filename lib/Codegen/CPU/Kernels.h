// The generators of CPU kernels. Each emits the loops that replace its ops.

#ifndef NN_LIB_CODEGEN_CPU_KERNELS_H
#define NN_LIB_CODEGEN_CPU_KERNELS_H

#include "Memory.h"

#include "nn/Codegen/Common/KernelOps.h"
#include "nn/Target/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::nn::kernel {

/// Emits `ops` in turn for each iteration of their first `rowRank` loops. Fails
/// if one cannot be vectorized.
LogicalResult emitGenerics(ImplicitLocOpBuilder &b, const Target &target,
                           ArrayRef<linalg::GenericOp> ops, unsigned rowRank);
void emitContract(ImplicitLocOpBuilder &b, const Target &target, ContractOp op);
void emitDepthwise(ImplicitLocOpBuilder &b, const Target &target,
                   ContractOp op);
void emitWinogradInput(ImplicitLocOpBuilder &b, const Target &target,
                       WinogradInputOp op);
void emitWinogradOutput(ImplicitLocOpBuilder &b, const Target &target,
                        WinogradOutputOp op);

/// Roughly how many vector instructions one run of `body` takes.
int64_t estimateInstructions(Block &body);

/// Finishes vectors of sums along the last of the result's loops.
class Tail {
public:
  Tail(ImplicitLocOpBuilder &b, TailOpInterface op);
  void emit(ArrayRef<Index> position, ValueRange sums, Width width) const;

  /// The tail's inputs, then its outputs.
  SmallVector<Access> accesses;

private:
  ImplicitLocOpBuilder &b;
  Block &body;
  size_t numInputs;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_KERNELS_H
