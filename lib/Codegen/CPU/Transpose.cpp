// Turns a square of vectors in registers, with log2(side) rounds of shuffles.

#include "Transpose.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::nn::kernel {

void emitTransposedCopy(Kit &b, const Pointer &from, Extent stride, Width rows,
                        Width along, const Pointer &to) {
  int64_t side = rows.lanes;
  Pointer corner = from.rebase(b);
  Values square;
  for (int64_t row = 0; row < side; ++row)
    square.push_back(
        (corner + min(row, rows.active - 1) * stride).load(b, along));

  // Each round swaps one bit of the row number with that bit of the lane.
  for (int64_t bit = 1; bit < side; bit *= 2) {
    SmallVector<int64_t> low, high;
    for (int64_t lane = 0; lane < side; ++lane) {
      low.push_back(lane & bit ? side + lane - bit : lane);
      high.push_back(low.back() + bit);
    }
    for (int64_t row = 0; row < side; ++row) {
      if (row & bit)
        continue;
      Value x = square[row], y = square[row + bit];
      square[row] = vector::ShuffleOp::create(b, x, y, low);
      square[row + bit] = vector::ShuffleOp::create(b, x, y, high);
    }
  }
  for (auto [row, vector] : llvm::enumerate(square))
    (to + row * side).store(b, vector, side);
}

} // namespace mlir::nn::kernel
