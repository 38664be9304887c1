// The generators of CPU kernels. Each emits the loops that replace its ops.

#ifndef NN_LIB_CODEGEN_CPU_KERNELS_H
#define NN_LIB_CODEGEN_CPU_KERNELS_H

#include "Memory.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::nn::kernel {

/// Below this, waking a thread and moving data to it costs what it would save.
constexpr int64_t minSharedCycles = 40000;
/// From here on, it pays for threads to take over each other's tasks.
constexpr int64_t minBalancedCycles = 200000;

/// Emits `ops` in turn for each iteration of their first `rowRank` loops.
/// Fails, without an error, if one has no schedule or cannot be vectorized.
LogicalResult emitGenerics(Kit &b, ArrayRef<linalg::GenericOp> ops,
                           unsigned rowRank);
/// These fail, after an error, if the op's schedule does not fit it.
LogicalResult emitContract(Kit &b, CpuAttr cpu, ContractOp op);
LogicalResult emitDepthwise(Kit &b, CpuAttr cpu, ContractOp op);
void emitAttention(Kit &b, CpuAttr cpu, AttendOp op);
void emitWinogradInput(Kit &b, CpuAttr cpu, WinogradInputOp op);
void emitWinogradWeights(Kit &b, CpuAttr cpu, WinogradWeightsOp op);
void emitWinogradOutput(Kit &b, CpuAttr cpu, WinogradOutputOp op);

struct AttendShape;

/// Emits attention for as few queries as `parts` has room for.
void emitAttentionInParts(CpuAttr cpu, const AttendShape &shape, Value parts);

/// Gives `kernel` a tiling, if it has none and one pays.
void chooseTiling(CpuAttr cpu, KernelOp kernel);

/// Roughly how many vector instructions one run of `body` takes.
int64_t estimateInstructions(Block &body);

/// Whether `body` has a long chain of steps, such as a polynomial.
bool hasLongChain(Block &body);

/// Finishes vectors of sums along the last of the result's loops.
class Tail {
public:
  Tail(Kit &b, TailOpInterface op);
  void emit(ArrayRef<Extent> position, ValueRange sums, Width width) const;
  /// The same for whole vectors, one sum at each position. The steps of a long
  /// tail wait for each other, so those of several vectors take turns.
  void emitTogether(ArrayRef<Shape> positions, ArrayRef<Value> sums) const;
  /// How many vectors are best finished together.
  int64_t countTogether() const;

  /// `lanes`, or for `columns` of small integers twice that: packing two
  /// registers takes no more instructions than packing one.
  int64_t chooseLanes(int64_t lanes, Extent columns) const;

  /// The tail's inputs, then its outputs.
  SmallVector<Access> accesses;

private:
  Kit &b;
  Block &body;
  size_t numInputs;
};

struct ContractShape;

/// The bytes of depth that the matrix unit takes at a time, or 0 if it cannot
/// multiply the operands of `op`.
int64_t getMatrixDepthBytes(CpuAttr cpu, ContractOp op);

/// Emits a contraction on the matrix unit, in tasks of about `blockRows` rows.
/// `otherwise` emits it for extents with too few rows that lie evenly apart.
void emitMatrixTiles(Kit &b, const ContractShape &shape, const Tail &tail,
                     int64_t blockRows, function_ref<void()> otherwise);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_KERNELS_H
