//===- Masks.cpp - What a tensor says about which keys a query sees -------===//

#include "Masks.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Support/Constants.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::nn;

constexpr int kMostMaskSteps = 500;

bool TwoValues::orient(double wanted) {
  if (yes != wanted && no == wanted && conditions.size() == 1) {
    conditions[0].isNegated ^= true;
    std::swap(yes, no);
  }
  return yes == wanted;
}

bool MaskAnalysis::onlySpreads(Operation *op) {
  auto slice = dyn_cast<SliceOp>(op);
  if (!isa<BroadcastOp, ReshapeOp, tensor::CastOp>(op) &&
      !(slice &&
        llvm::all_of(slice.getSteps(), [](int64_t step) { return step == 1; })))
    return false;
  Value source = op->getOperand(0);
  if (!isTensor(source.getType()))
    return false;
  Shape from = prover.getShape(source), to = prover.getShape(op->getResult(0));
  if (from.size() > to.size())
    return false;
  for (auto [size, x, y] :
       llvm::zip(llvm::reverse(getTensorType(source).getShape()),
                 llvm::reverse(from), llvm::reverse(to)))
    if (!(size == 1 && isa<BroadcastOp>(op)) && !prover.areEqual(x, y))
      return false;
  return true;
}

//===----------------------------------------------------------------------===//
// Positions
//===----------------------------------------------------------------------===//

/// The first operand, plus `sign` times the second.
std::optional<MaskAnalysis::Ramp> MaskAnalysis::subtractRamps(Operation *op,
                                                              int64_t sign) {
  std::optional<Ramp> a = findRamp(op->getOperand(0)),
                      b = findRamp(op->getOperand(1));
  if (!a || !b)
    return std::nullopt;
  a->steps.insert(a->steps.begin(), getRank(op->getResult(0)) - a->steps.size(),
                  0);
  for (auto [x, y] :
       llvm::zip(llvm::reverse(a->steps), llvm::reverse(b->steps)))
    x += sign * y;
  a->offset = sign < 0 ? a->offset - b->offset : a->offset + b->offset;
  return a;
}

std::optional<MaskAnalysis::Ramp> MaskAnalysis::findRamp(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (!op || !isIntegerTensor(tensor.getType()) ||
      getElementType(tensor).getIntOrFloatBitWidth() < 32 ||
      ++steps > kMostMaskSteps)
    return std::nullopt;
  ArrayRef<int64_t> shape = getTensorType(tensor).getShape();
  Ramp ramp{SmallVector<int64_t>(shape.size(), 0)};

  if (std::optional<ConstantData> data = ConstantData::get(tensor)) {
    int64_t count = data->isSplat() ? 1 : data->getNumElements();
    for (int64_t i = 0; i < count; ++i)
      if (!llvm::isInt<31>(data->getInteger(i)))
        return std::nullopt;
    if (count == 0)
      return std::nullopt;
    int64_t first = data->getInteger(0);
    SmallVector<int64_t> strides = computeStrides(shape);
    for (auto [step, size, stride] : llvm::zip(ramp.steps, shape, strides))
      step = size > 1 && count > 1 ? data->getInteger(stride) - first : 0;
    for (int64_t i = 1; i < count; ++i)
      if (data->getInteger(i) !=
          first + linearize(mlir::delinearize(i, strides), ramp.steps))
        return std::nullopt;
    ramp.offset = first;
    return ramp;
  }
  if (auto iota = dyn_cast<IotaOp>(op)) {
    ramp.steps[iota.getAxis()] = shape[iota.getAxis()] != 1;
    return ramp;
  }
  if (isa<tensor::FromElementsOp>(op) && op->getNumOperands() == 1) {
    auto cast = op->getOperand(0).getDefiningOp<arith::IndexCastOp>();
    if (!cast)
      return std::nullopt;
    ramp.offset = prover.getExtent(cast.getIn());
    return ramp;
  }
  if (isa<AddOp, SubOp>(op))
    return subtractRamps(op, isa<AddOp>(op) ? 1 : -1);

  bool spreads = onlySpreads(op);
  auto cast = dyn_cast<CastOp>(op);
  if (!spreads && !isa<ReshapeOp>(op) && !(cast && !cast.getFromUnsigned()))
    return std::nullopt;
  std::optional<Ramp> source = findRamp(op->getOperand(0));
  if (!source)
    return std::nullopt;
  ramp.offset = source->offset;
  if (spreads || cast) {
    llvm::copy(source->steps, ramp.steps.end() - source->steps.size());
    return ramp;
  }
  // A reshape may add and drop axes of extent 1.
  Shape from = prover.getShape(op->getOperand(0));
  size_t next = 0;
  for (auto [step, extent] : llvm::zip(ramp.steps, prover.getShape(tensor))) {
    if (extent.is(1))
      continue;
    while (next < from.size() && from[next].is(1))
      ++next;
    if (next == from.size() || !prover.areEqual(from[next], extent))
      return std::nullopt;
    step = source->steps[next++];
  }
  return ramp;
}

/// A comparison of the columns' positions with the rows'.
std::optional<TwoValues> MaskAnalysis::compare(Operation *op) {
  std::optional<Ramp> gap = subtractRamps(op, -1);
  if (!gap || gap->steps.size() < 2 ||
      op->getInherentAttr("is_unsigned").value_or(nullptr))
    return std::nullopt;
  int64_t sign = gap->steps.pop_back_val();
  if (std::abs(sign) != 1 || gap->steps.pop_back_val() != -sign ||
      llvm::any_of(gap->steps, [](int64_t step) { return step != 0; }))
    return std::nullopt;
  // Each is `sign * (j - i) <= bound`, or the opposite.
  Extent bound = (isa<LessOp, GreaterEqualOp>(op) ? -1 : 0) - gap->offset;
  bool isOpposite = isa<GreaterOp, GreaterEqualOp>(op);
  return TwoValues{
      {{Value(), sign > 0 ? bound : -1 - bound, isOpposite != (sign < 0)}}};
}

/// A constant matrix with one value within a band of diagonals, and another
/// outside it.
static std::optional<TwoValues> findBand(const ConstantData &data) {
  ArrayRef<int64_t> shape = data.getType().getShape();
  int64_t count = data.getNumElements();
  if (shape.size() < 2 || count == 0 ||
      count != shape.end()[-2] * shape.back() || shape.end()[-2] == 1 ||
      shape.back() == 1)
    return std::nullopt;
  int64_t columns = shape.back(), rows = count / columns;
  for (int64_t i = columns; i < count; ++i)
    if (i % columns != 0 &&
        data.getDouble(i) != data.getDouble(i - columns - 1))
      return std::nullopt;
  auto read = [&](int64_t diagonal) {
    return data.getDouble(diagonal < 0 ? -diagonal * columns : diagonal);
  };
  SmallVector<int64_t> edges;
  for (int64_t diagonal = 1 - rows; diagonal + 1 < columns; ++diagonal)
    if (read(diagonal) != read(diagonal + 1))
      edges.push_back(diagonal);
  if (edges.empty() || edges.size() > 2 ||
      (edges.size() == 2 && read(edges[0]) != read(edges[1] + 1)))
    return std::nullopt;
  TwoValues band{
      {{Value(), edges.back()}}, read(edges.back()), read(edges.back() + 1)};
  if (edges.size() == 2)
    band.conditions.push_back({Value(), edges[0], /*isNegated=*/true});
  return band;
}

//===----------------------------------------------------------------------===//
// Logic
//===----------------------------------------------------------------------===//

/// NaN if `op` is not known here.
static double evaluateOn(Operation *op, ArrayRef<double> x) {
  Type type = getElementType(op->getResult(0));
  double result =
      TypeSwitch<Operation *, double>(op)
          .Case([&](CastOp) { return type.isInteger(1) ? x[0] != 0 : x[0]; })
          .Case([&](NotOp) { return type.isInteger(1) ? x[0] == 0 : NAN; })
          .Case([&](AndOp) { return type.isInteger(1) ? x[0] * x[1] : NAN; })
          .Case([&](OrOp) {
            return type.isInteger(1) ? std::max(x[0], x[1]) : NAN;
          })
          .Case([&](EqualOp) { return x[0] == x[1]; })
          .Case([&](NotEqualOp) { return x[0] != x[1]; })
          .Case([&](AddOp) { return x[0] + x[1]; })
          .Case([&](SubOp) { return x[0] - x[1]; })
          .Case([&](MulOp) { return x[0] * x[1]; })
          .Case([&](SelectOp) { return x[0] != 0 ? x[1] : x[2]; })
          .Default([](Operation *) { return NAN; });
  auto real = dyn_cast<FloatType>(type);
  if (!real)
    return result == 0 || result == 1 ? result : NAN;
  APFloat rounded(result);
  bool losesDigits = false;
  rounded.convert(real.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                  &losesDigits);
  return rounded.convertToDouble();
}

/// An elementwise op has two values if one combination of its operands' stands
/// apart from all others.
std::optional<TwoValues> MaskAnalysis::combine(Operation *op) {
  SmallVector<TwoValues> operands;
  for (Value operand : op->getOperands()) {
    std::optional<TwoValues> values = analyze(operand);
    // An integer's sign would have to be known.
    if (!values || (isIntegerTensor(operand.getType()) &&
                    std::min(values->yes, values->no) < 0))
      return std::nullopt;
    operands.push_back(*values);
  }
  // Bit `i` of a combination is set for the `no` of operand `i`.
  SmallVector<std::pair<unsigned, double>> table;
  for (unsigned bits : llvm::seq(1U << operands.size())) {
    SmallVector<double> x;
    for (auto [i, operand] : llvm::enumerate(operands))
      if (!(bits >> i & 1) || !operand.conditions.empty())
        x.push_back(bits >> i & 1 ? operand.no : operand.yes);
    if (x.size() == operands.size() &&
        std::isnan(table.emplace_back(bits, evaluateOn(op, x)).second))
      return std::nullopt;
  }
  auto count = [&](double value) {
    return size_t(llvm::count(llvm::make_second_range(table), value));
  };
  if (count(table[0].second) == table.size())
    return TwoValues{{}, table[0].second, table[0].second};
  for (auto [bits, yes] : table) {
    TwoValues result{{}, yes, (bits == 0 ? table[1] : table[0]).second};
    if (result.no == yes || count(result.no) + 1 != table.size())
      continue;
    for (auto [i, operand] : llvm::enumerate(operands)) {
      if (!operand.orient(bits >> i & 1 ? operand.no : operand.yes))
        return std::nullopt;
      result.conditions.append(operand.conditions);
    }
    constexpr size_t mostConditions = 16;
    return result.conditions.size() <= mostConditions ? std::optional(result)
                                                      : std::nullopt;
  }
  return std::nullopt;
}

std::optional<TwoValues> MaskAnalysis::compute(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (!op || ++steps > kMostMaskSteps)
    return std::nullopt;
  if (std::optional<ConstantData> data = ConstantData::get(tensor)) {
    if (data->getNumElements() != 0 && data->isAll(data->getDouble(0)))
      return TwoValues{{}, data->getDouble(0), data->getDouble(0)};
    return findBand(*data);
  }
  if (onlySpreads(op))
    return analyze(op->getOperand(0));
  if (isa<BroadcastOp, GatherOp, ReshapeOp, SliceOp, TransposeOp>(op))
    if (std::optional<TwoValues> source = analyze(op->getOperand(0));
        source && source->conditions.empty())
      return source;
  if (isa<GreaterEqualOp, GreaterOp, LessEqualOp, LessOp>(op))
    return compare(op);
  if (isa<AddOp, AndOp, CastOp, EqualOp, MulOp, NotEqualOp, NotOp, OrOp,
          SelectOp, SubOp>(op))
    return combine(op);

  // Part of a band is a band, unless it is a row or a column that broadcasts.
  auto slice = dyn_cast<SliceOp>(op);
  if (!slice || getRank(tensor) < 2 ||
      llvm::is_contained(slice.getType().getShape().take_back(2), 1) ||
      llvm::any_of(slice.getSteps(), [](int64_t step) { return step != 1; }))
    return std::nullopt;
  std::optional<TwoValues> band = analyze(slice.getInput());
  if (!band || llvm::any_of(band->conditions,
                            [](auto &each) { return bool(each.mask); }))
    return std::nullopt;
  Shape offsets = slice.getOffsets(prover);
  for (Condition &condition : band->conditions)
    condition.diagonal =
        condition.diagonal + offsets.end()[-2] - offsets.back();
  return band;
}

std::optional<TwoValues> MaskAnalysis::analyze(Value tensor) {
  if (auto found = known.find(tensor); found != known.end())
    return found->second;
  if (depth == 0)
    steps = 0;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  std::optional<TwoValues> values = compute(tensor);
  if (!values && isBoolTensor(tensor.getType()))
    values = TwoValues{{{tensor}}};
  // Arithmetic that was emitted for one user need not dominate the next.
  if (!values || llvm::all_of(values->conditions, [](const Condition &each) {
        return each.diagonal.isStatic();
      }))
    known[tensor] = values;
  return values;
}
