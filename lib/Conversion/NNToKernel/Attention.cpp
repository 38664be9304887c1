// Attention becomes nnk.attend, which reads a cache where it lies.

#include "Products.h"

namespace mlir::nn::kernel {

bool isFusible(AttentionOp op) {
  return !op.getType().getElementType().isF64() &&
         AttendOp::fits(op.getQuery().getType().getShape(),
                        op.getValue().getType().getShape());
}

/// The tensor whose leading tokens `tensor` is, perhaps widened.
static Value findStoredHeads(Value tensor) {
  if (auto cast = tensor.getDefiningOp<CastOp>();
      cast && isa<Float16Type, BFloat16Type>(getElementType(cast.getInput())) &&
      getElementType(tensor).isF32())
    tensor = cast.getInput();
  auto slice = tensor.getDefiningOp<SliceOp>();
  bool isPrefix = slice && slice.getAxes() == ArrayRef<int64_t>{2} &&
                  slice.getStaticStarts()[0] == 0 && slice.getSteps()[0] == 1;
  return isPrefix ? slice.getInput() : tensor;
}

static Value toRankFour(Kit &b, Value tensor) {
  if (!tensor || getRank(tensor) == 4)
    return tensor;
  Shape shape = b.getShape(tensor);
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return b.reshape(tensor, shape);
}

Values lowerAttention(Kit &b, TargetAttr target, AttentionOp op) {
  // With more queries than this, they fill enough of a panel.
  constexpr int64_t fewQueries = 4, parts = 16;
  constexpr int64_t swap[] = {0, 2, 1, 3};
  Shape query = b.getShape(op.getQuery()), value = b.getShape(op.getValue());
  Shape shape = {query[0], query[1], query[2], value[3]};
  bool isTokensFirst = llvm::all_of(op->getUsers(), [&](Operation *user) {
    auto transpose = dyn_cast<TransposeOp>(user);
    return transpose && transpose.getPermutation() == ArrayRef(swap);
  });
  if (isTokensFirst)
    std::swap(shape[1], shape[2]);
  Values outputs = {b.empty(shape, op.getType().getElementType())};
  if (int64_t few = query[2].getStaticOr(fewQueries);
      target.getCpu() && few <= fewQueries)
    outputs.push_back(b.empty({query[0], query[1], few, parts, value[3] + 2},
                              b.getF32Type()));

  auto clamp = [&](Value diagonal) {
    return diagonal
               ? min(max(b.extent(diagonal), 0 - query[2]), value[2]).get(b)
               : Value();
  };
  Value key = findStoredHeads(op.getKey()),
        stored = findStoredHeads(op.getValue());
  if (failed(verifyCompatibleShape(getTensorType(key).getDimSize(2),
                                   getTensorType(stored).getDimSize(2)))) {
    key = op.getKey();
    stored = op.getValue();
  }
  Value bias = op.getBias();
  if (bias && getElementType(bias).isF64())
    bias = b.convert(bias, b.getF32Type());
  bias = toRankFour(b, bias);
  Value mask = toRankFour(b, op.getMask()), keys = value[2].get(b);
  Value lowest = clamp(op.getLowest()), highest = clamp(op.getHighest());
  Scoring scoring = op.getScoring();
  Value result =
      AttendOp::create(b, ValueRange(outputs).getTypes(), op.getQuery(), key,
                       stored, keys, mask, bias, lowest, highest, outputs,
                       APFloat(scoring.scale), APFloat(scoring.softCap),
                       APFloat(scoring.fill), scoring.replace,
                       scoring.zeroBlind, scoring.zeroNaN, isTokensFirst)
          .getResult(0);
  return {isTokensFirst ? TransposeOp::create(b, result, ArrayRef(swap))
                        : result};
}

} // namespace mlir::nn::kernel
