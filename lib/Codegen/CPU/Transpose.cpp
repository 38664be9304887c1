// Turns a square of vectors in registers, with log2(side) rounds of shuffles.

#include "Transpose.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::nn::kernel {

/// Swaps one bit of the row number with that bit of the lane.
static void swapBit(Kit &b, Value &x, Value &y, int64_t bit, int64_t side) {
  SmallVector<int64_t> low, high;
  for (int64_t lane = 0; lane < side; ++lane) {
    low.push_back(lane & bit ? side + lane - bit : lane);
    high.push_back(low.back() + bit);
  }
  Value first = vector::ShuffleOp::create(b, x, y, low);
  y = vector::ShuffleOp::create(b, x, y, high);
  x = first;
}

Values transposeSquare(Kit &b, Values square) {
  int64_t side = square.size();
  for (int64_t bit = 1; bit < side; bit *= 2)
    for (int64_t row = 0; row < side; ++row)
      if (!(row & bit))
        swapBit(b, square[row], square[row + bit], bit, side);
  return square;
}

Value sumEachVector(Kit &b, Values square) {
  int64_t side = square.size();
  for (int64_t bit = 1; bit < side; bit *= 2)
    for (int64_t row = 0; row < side; row += 2 * bit) {
      swapBit(b, square[row], square[row + bit], bit, side);
      square[row] = b.scalar(square[row]) + b.scalar(square[row + bit]);
    }
  return square[0];
}

void emitTransposedCopy(Kit &b, const Pointer &from, Extent stride, Width rows,
                        Width along, const Pointer &to) {
  int64_t side = rows.lanes;
  Pointer corner = from.rebase(b);
  Values square;
  for (int64_t row = 0; row < side; ++row)
    square.push_back(
        (corner + min(row, rows.active - 1) * stride).load(b, along));
  for (auto [row, vector] : llvm::enumerate(transposeSquare(b, square)))
    (to + row * side).store(b, vector, side);
}

} // namespace mlir::nn::kernel
