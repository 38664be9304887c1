//===- Sums.cpp - Evaluates products of matrices and running sums ---------===//

#include "Kernels.h"
#include "Numbers.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nn/Dialect/NN/IR/NNOps.h"

using namespace mlir;
using namespace mlir::nn;

static std::vector<Number> loadAll(const ConstantData &data) {
  std::vector<Number> numbers(data.getNumElements());
  loadNumbers(data, 0, data.isSplat() ? 0 : 1, false, numbers);
  return numbers;
}

LogicalResult nn::evaluateMatmul(Operation *op, ArrayRef<ConstantData> operands,
                                 char *result) {
  constexpr int64_t mostProducts = int64_t{1} << 31;
  RankedTensorType type = getTensorType(op->getResult(0));
  int64_t depth = operands[0].getType().getShape().back();
  if (!isFloatTensor(type) || type.getNumElements() == 0 || depth == 0 ||
      depth > mostProducts / type.getNumElements() ||
      std::max(operands[0].getNumElements(), operands[1].getNumElements()) >
          1 << 26)
    return failure();
  ConstantData lhs = operands[0].expand(), rhs = operands[1].expand();
  std::vector<Number> left = loadAll(lhs), right = loadAll(rhs);
  SmallVector<int64_t> rowStrides = getBroadcastStrides(lhs, type.getRank()),
                       matrixStrides = getBroadcastStrides(rhs, type.getRank());
  rowStrides.pop_back();
  matrixStrides.pop_back();
  matrixStrides.back() = 0;
  SmallVector<int64_t> places =
      computeSuffixProduct(type.getShape().drop_back());
  int64_t columns = type.getShape().back();
  for (int64_t row = 0; row < type.getNumElements() / columns; ++row) {
    SmallVector<int64_t> at = mlir::delinearize(row, places);
    const Number *x = &left[linearize(at, rowStrides)],
                 *y = &right[linearize(at, matrixStrides)];
    std::vector<Number> sums(columns);
    for (int64_t k = 0; k < depth; ++k)
      for (int64_t n = 0; n < columns; ++n)
        sums[n].real += x[k].real * y[k * columns + n].real;
    storeNumbers(sums, type.getElementType(), result, row * columns);
  }
  return success();
}

LogicalResult nn::evaluateCumsum(Operation *operation,
                                 const ConstantData &input, char *result) {
  auto op = cast<CumsumOp>(operation);
  ArrayRef<int64_t> shape = input.getType().getShape();
  int64_t length = shape[op.getAxis()],
          inner = computeSuffixProduct(shape)[op.getAxis()];
  bool isReal = isFloatTensor(input.getType());
  std::vector<Number> numbers = loadAll(input);
  for (size_t line = 0; length && line < numbers.size() / length; ++line) {
    Number sum = {};
    for (int64_t i = 0; i < length; ++i) {
      int64_t step = op.getReverse() ? length - 1 - i : i;
      Number &x =
          numbers[(line / inner * length + step) * inner + line % inner];
      Number before = sum;
      if (isReal)
        sum.real += x.real;
      else
        sum.integer = uint64_t(sum.integer) + x.integer;
      x = op.getExclusive() ? before : sum;
    }
  }
  storeNumbers(numbers, input.getType().getElementType(), result, 0);
  return success();
}
