// Transposition of a square of elements in registers.

#ifndef NN_LIB_CODEGEN_CPU_TRANSPOSE_H
#define NN_LIB_CODEGEN_CPU_TRANSPOSE_H

#include "Memory.h"

namespace mlir::nn::kernel {

/// Transposes as many vectors as each has lanes.
Values transposeSquare(Kit &b, Values square);

/// The sums of such vectors, one to a lane.
Value sumEachVector(Kit &b, Values square);

/// Reads a run of `along` from each of `rows.active` rows, `stride` apart, and
/// writes their transposition to `to`, a square of `rows.lanes` a side.
void emitTransposedCopy(Kit &b, const Pointer &from, Extent stride, Width rows,
                        Width along, const Pointer &to);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_TRANSPOSE_H
