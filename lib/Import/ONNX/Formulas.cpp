//===- Formulas.cpp - NumPy-like operations on tensors --------------------===//

#include "Formulas.h"

#include "nn/Dialect/NN/IR/ActivationOps.h"
#include "nn/Dialect/NN/IR/BinaryOps.h"
#include "nn/Dialect/NN/IR/ContractionOps.h"
#include "nn/Dialect/NN/IR/Evaluator.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/MovementOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/SelectionOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"
#include "nn/Support/Constants.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::nn::importer {

/// Makes a negative `axis` count from `rank`. Fails if it is out of range.
static bool resolveAxis(const Tensor &x, int64_t &axis, int64_t rank) {
  if (x && (axis < -rank || axis >= rank))
    x.getEmitter().fail("axis {0} is out of range for rank {1}", axis, rank);
  if (!x || x.getEmitter().hasFailed())
    return false;
  axis += axis < 0 ? rank : 0;
  return true;
}

Tensor Operand::resolve(const Operand &other) const {
  if (const auto *tensor = std::get_if<Tensor>(&value))
    return *tensor;
  const auto *like = std::get_if<Tensor>(&other.value);
  if (!like || !*like)
    return {};
  Emitter &emitter = like->getEmitter();
  if (const auto *dim = std::get_if<Dim>(&value))
    return convert(toTensor(emitter, *dim), like->type());
  return emitter.constant(*std::get_if<double>(&value), {}, like->type());
}

//===----------------------------------------------------------------------===//
// Broadcasting
//===----------------------------------------------------------------------===//

Dims broadcastShapes(Emitter &emitter, ArrayRef<Dim> a, ArrayRef<Dim> b) {
  Dims shape(a.size() < b.size() ? b : a);
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim &x = a[a.size() - back], &y = b[b.size() - back];
    if (x.getConstant() && y.getConstant() && x != y && x != 1 && y != 1)
      emitter.fail("the shapes {0} and {1} do not broadcast", toString(a),
                   toString(b));
    shape[shape.size() - back] = broadcastOf(x, y);
  }
  return shape;
}

Tensor stretch(const Tensor &x, ArrayRef<Dim> shape) {
  Dims target = x.shape();
  for (auto [dim, wanted] :
       llvm::zip(llvm::reverse(target), llvm::reverse(shape)))
    if (!dim.getConstant() && mayStretch(dim, wanted))
      dim = wanted;
  return broadcastTo(x, target);
}

Tensor broadcastTo(const Tensor &x, const Dims &shape) {
  return x.shape() == shape ? x : emit<BroadcastOp>(x, shape);
}

static bool haveSameType(const Tensor &a, const Tensor &b) {
  if (a && b && a.type() != b.type())
    a.getEmitter().fail("the element types {0} and {1} differ",
                        getName(a.type()), getName(b.type()));
  return a && b && !a.getEmitter().hasFailed();
}

std::optional<Dims> prepareBinary(Tensor &a, Tensor &b) {
  if (!haveSameType(a, b))
    return std::nullopt;
  Dims shape = broadcastShapes(a.getEmitter(), a.shape(), b.shape());
  a = stretch(a, shape);
  b = stretch(b, shape);
  return a && b ? std::optional(shape) : std::nullopt;
}

Tensor withShape(const Tensor &x, Dims shape) {
  if (!x || x.shape() == shape)
    return x;
  return x.getEmitter().define(x.getValue(), std::move(shape), x.isUnsigned());
}

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

Tensor operator+(const Operand &a, const Operand &b) {
  return binary<AddOp>(a, b);
}
Tensor operator-(const Operand &a, const Operand &b) {
  return binary<SubOp>(a, b);
}
Tensor operator*(const Operand &a, const Operand &b) {
  return binary<MulOp>(a, b);
}
Tensor operator/(const Operand &a, const Operand &b) {
  return binary<DivOp, true>(a, b);
}
Tensor operator&(const Operand &a, const Operand &b) {
  return binary<AndOp>(a, b);
}
Tensor operator|(const Operand &a, const Operand &b) {
  return binary<OrOp>(a, b);
}
Tensor operator~(const Tensor &x) { return emit<NotOp>(x); }
Tensor equal(const Operand &a, const Operand &b) {
  return binary<EqualOp>(a, b);
}
Tensor less(const Operand &a, const Operand &b) {
  return binary<LessOp, true>(a, b);
}
Tensor lessEqual(const Operand &a, const Operand &b) {
  return binary<LessEqualOp, true>(a, b);
}
Tensor minimum(const Operand &a, const Operand &b) {
  return binary<MinimumOp, true>(a, b);
}
Tensor maximum(const Operand &a, const Operand &b) {
  return binary<MaximumOp, true>(a, b);
}
Tensor power(const Operand &a, const Operand &b) { return binary<PowOp>(a, b); }
Tensor modulo(const Operand &a, const Operand &b) {
  return binary<ModOp, true>(a, b);
}

Tensor clamp(const Tensor &x, const Operand &low, const Operand &high) {
  return minimum(maximum(x, low), high);
}

Tensor where(const Tensor &condition, const Operand &ifTrue,
             const Operand &ifFalse) {
  Tensor a = ifTrue.resolve(ifFalse), b = ifFalse.resolve(ifTrue);
  if (!condition || !haveSameType(a, b))
    return {};
  Emitter &emitter = a.getEmitter();
  Dims shape = broadcastShapes(emitter, condition.shape(),
                               broadcastShapes(emitter, a.shape(), b.shape()));
  Tensor mask = stretch(condition, shape);
  a = stretch(a, shape);
  b = stretch(b, shape);
  return withShape(emit<SelectOp>(mask, a, b), shape)
      .withUnsigned(a.isUnsigned());
}

Tensor abs(const Tensor &x) { return x.isUnsigned() ? x : emit<AbsOp>(x); }
Tensor floor(const Tensor &x) { return emit<FloorOp>(x); }
Tensor round(const Tensor &x) { return emit<RoundOp>(x); }
Tensor sqrt(const Tensor &x) { return emit<SqrtOp>(x); }
Tensor exp(const Tensor &x) { return emit<ExpOp>(x); }
Tensor log(const Tensor &x) { return emit<LogOp>(x); }
Tensor tanh(const Tensor &x) { return emit<TanhOp>(x); }
Tensor sigmoid(const Tensor &x) { return emit<SigmoidOp>(x); }

Tensor roundTo(const Tensor &x, Type type) {
  if (!x || !type)
    return {};
  bool toUnsigned = type.isUnsignedInteger();
  if (getSignless(type) == getSignless(x.type()))
    return x.withUnsigned(toUnsigned);
  // Only a float's conversion depends on the sign of its result.
  return emit<CastOp>(x, getSignless(type), x.isUnsigned(),
                      toUnsigned && x.isFloat())
      .withUnsigned(toUnsigned);
}

/// `x`, which is a 16-bit float, as f32.
static Tensor toSingles(const Tensor &x) {
  Emitter &emitter = x.getEmitter();
  if (Tensor exact = emitter.getUnrounded(x))
    return exact;
  // Handlers and idioms look for small constants.
  Type single = emitter.getType(DataType::Float);
  std::optional<ConstantData> data = ConstantData::get(x.getValue());
  if (!data || data->getNumElements() > kSmallConstantElements)
    return roundTo(x, single);
  SmallVector<double> values;
  for (int64_t i = 0; i < data->getNumElements(); ++i)
    values.push_back(data->getDouble(i));
  return emitter.constant(values, data->getType().getShape(), single);
}

Tensor convert(const Tensor &x, Type type) {
  if (x.isHalf() && type && (type.isF32() || type.isF64()))
    return roundTo(toSingles(x), type);
  Tensor result = roundTo(x, type);
  if (result.isHalf() && x.type().isF32())
    x.getEmitter().setUnrounded(result, x);
  return result;
}

Tensor convert(const Tensor &x, DataType type) {
  return x ? convert(x, x.getEmitter().getType(type)) : x;
}

Tensor widen(const Tensor &x) { return x.isHalf() ? toSingles(x) : x; }

//===----------------------------------------------------------------------===//
// Making and moving
//===----------------------------------------------------------------------===//

Tensor fullLike(const Tensor &like, const Dims &shape, const Operand &value) {
  return broadcastTo(value.resolve(like), shape);
}

Tensor toTensor(Emitter &emitter, const Dim &value) {
  return emitter.fromDims(value, {}, emitter.getType(DataType::Int64));
}

Tensor arange(Emitter &emitter, const Dim &count, DataType type) {
  Type element = emitter.getType(type);
  return emitter.create<IotaOp>(Dims{count}, int64_t{0}, element);
}

Tensor reshape(const Tensor &x, const Dims &shape) {
  // To the op, a -1 would ask for inference.
  if (x && llvm::is_contained(shape, Dim(-1)))
    return x.getEmitter().fail("the shape {0} is negative", toString(shape));
  return x.shape() == shape ? x : emit<ReshapeOp>(x, shape);
}

Tensor transpose(const Tensor &x, ArrayRef<int64_t> permutation) {
  if (ArrayRef<int64_t>(axisRange(0, x.rank())) == permutation)
    return x;
  return emit<TransposeOp>(x, permutation);
}

Tensor moveAxis(const Tensor &x, int64_t from, int64_t to) {
  if (!resolveAxis(x, from, x.rank()) || !resolveAxis(x, to, x.rank()))
    return {};
  Ints permutation = axisRange(0, x.rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(x, permutation);
}

Tensor unsqueeze(const Tensor &x, int64_t axis) {
  if (!resolveAxis(x, axis, x.rank() + 1))
    return {};
  return reshapeAxes(x, axis, axis, Dim(1));
}

Tensor alongAxis(const Tensor &x, int64_t axis, int64_t rank) {
  if (x.rank() == 0)
    return x;
  if (!resolveAxis(x, axis, rank))
    return {};
  Dims shape = x.shape();
  shape.append(std::max<int64_t>(rank - axis - x.rank(), 0), 1);
  return reshape(x, shape);
}

Tensor reshapeAxes(const Tensor &x, int64_t begin, int64_t end,
                   ArrayRef<Dim> extents) {
  if (!x)
    return {};
  if (begin < 0 || begin > end || end > x.rank())
    return x.getEmitter().fail("a tensor of shape {0} has too few axes",
                               toString(x.shape()));
  Dims shape(ArrayRef(x.shape()).take_front(begin));
  llvm::append_range(shape, extents);
  llvm::append_range(shape, ArrayRef(x.shape()).drop_front(end));
  return reshape(x, shape);
}

Tensor mergeAxes(const Tensor &x, int64_t begin, int64_t end) {
  Dim extent = 1;
  for (int64_t axis = begin; axis < end; ++axis)
    extent = extent * x.dim(axis);
  return reshapeAxes(x, begin, end, extent);
}

Tensor slice(const Tensor &x, int64_t axis, const Dim &start, const Dim &end,
             int64_t step) {
  if (!resolveAxis(x, axis, x.rank()))
    return {};
  if (step == 1 && start == 0 && (end == kToEnd || end == x.dim(axis)))
    return x;
  return emit<SliceOp>(x, ArrayRef(axis), Dims{start}, Dims{end},
                       ArrayRef(step));
}

Tensor take(const Tensor &x, int64_t axis, int64_t index) {
  if (!resolveAxis(x, axis, x.rank()))
    return {};
  Tensor piece = slice(x, axis, index, index == -1 ? kToEnd : index + 1);
  return reshapeAxes(piece, axis, axis + 1, {});
}

Tensor concat(const Tensors &inputs, int64_t axis) {
  const Tensor &first = inputs.front();
  if (!llvm::all_of(inputs,
                    [&](const Tensor &x) { return haveSameType(first, x); }) ||
      !resolveAxis(first, axis, first.rank()))
    return {};
  return inputs.size() == 1 ? first
                            : first.getEmitter().create<ConcatOp>(inputs, axis);
}

Tensor stack(const Tensors &inputs, int64_t axis) {
  Tensors pieces;
  for (const Tensor &input : inputs)
    pieces.push_back(unsqueeze(input, axis));
  return concat(pieces, axis);
}

Tensor gather(const Tensor &x, const Tensor &indices, int64_t axis) {
  if (!resolveAxis(x, axis, x.rank()))
    return {};
  return emit<GatherOp>(x, indices, axis);
}

Tensor findTrue(const Tensor &mask) {
  if (!mask)
    return {};
  Emitter &emitter = mask.getEmitter();
  Tensor flat = mergeAxes(mask, 0, mask.rank());
  Tensors found = emitter.createAll<CompactOp>(flat);
  if (emitter.hasFailed())
    return {};
  // The clamp changes nothing, and states the bound.
  Dim count = emitter.readInteger({found[1].getValue(), 0});
  return slice(found[0], 0, 0, minOf(maxOf(count, 0), flat.dim(0)));
}

Tensor argsort(const Tensor &x) {
  if (!x)
    return {};
  Emitter &emitter = x.getEmitter();
  return emitter
      .createAll<PartialSortOp>(x, int64_t{0}, emitter.materialize(x.dim(0)),
                                /*smallest=*/true, x.isUnsigned())[1]
      .withUnsigned(false);
}

Tensor padAxis(const Tensor &x, int64_t axis, const Dim &low, const Dim &high,
               double value) {
  if (!resolveAxis(x, axis, x.rank()))
    return {};
  if (low == 0 && high == 0)
    return x;
  Dims lows(x.rank(), 0), highs(x.rank(), 0);
  lows[axis] = low;
  highs[axis] = high;
  Tensor fill = value == 0 ? Tensor() : Operand(value).resolve(x);
  return emit<PadOp>(x, lows, highs, PadMode::Constant, fill);
}

//===----------------------------------------------------------------------===//
// Contracting
//===----------------------------------------------------------------------===//

Ints axisRange(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, std::max(begin, end)));
}

Tensor sum(const Tensor &x, ArrayRef<int64_t> axes, bool keepDims) {
  return axes.empty() ? x : emit<SumOp>(x, axes, keepDims);
}

Tensor mean(const Tensor &x, ArrayRef<int64_t> axes, bool keepDims) {
  if (!x || axes.empty())
    return x;
  if (x.isFloat())
    return emit<MeanOp>(x, axes, keepDims);
  Dim count = 1;
  for (int64_t axis : axes)
    count = count * x.dim(axis);
  if (x.type().getIntOrFloatBitWidth() < 64)
    return convert(sum(convert(x, DataType::Int64), axes, keepDims) / count,
                   x.type());
  // No type is wider, so quotients and remainders are summed apart.
  Tensor quotients = x / maxOf(count, 1);
  Tensor rest = sum(x - quotients * count, axes, keepDims);
  Tensor whole = sum(quotients, axes, keepDims) + rest / count;
  if (x.isUnsigned())
    return whole;
  // A fraction of the other sign takes the mean one step toward zero.
  Tensor direction = emit<SignOp>(binary<RemOp, true>(rest, count));
  return where(less(emit<SignOp>(whole) * direction, 0), whole + direction,
               whole);
}

Tensor max(const Tensor &x, ArrayRef<int64_t> axes, bool keepDims) {
  return axes.empty() ? x : emit<MaxOp>(x, axes, keepDims, x.isUnsigned());
}

Tensor matmul(const Tensor &a, const Tensor &b) {
  if (!a || !b)
    return {};
  Emitter &emitter = a.getEmitter();
  if (a.rank() == 0 || b.rank() == 0)
    return emitter.fail("a matrix product takes no scalars");
  if (a.rank() == 1)
    return take(matmul(unsqueeze(a, 0), b), b.rank() == 1 ? -1 : -2, 0);
  if (b.rank() == 1)
    return take(matmul(a, unsqueeze(b, 1)), -1, 0);

  Dims batch = broadcastShapes(emitter, ArrayRef(a.shape()).drop_back(2),
                               ArrayRef(b.shape()).drop_back(2));
  auto withMatrix = [&](const Dim &rows, const Dim &columns) {
    Dims shape = batch;
    shape.append({rows, columns});
    return shape;
  };
  Tensor lhs = stretch(a, withMatrix(a.dim(-2), a.dim(-1)));
  Tensor rhs = stretch(b, withMatrix(b.dim(-2), b.dim(-1)));
  // Wider products wrap, which is the same with either sign.
  bool isBytes = a.type().isInteger(8);
  Tensor product = emit<MatmulOp>(lhs, rhs, isBytes && a.isUnsigned(),
                                  isBytes && b.isUnsigned());
  return withShape(product, withMatrix(a.dim(-2), b.dim(-1)));
}

Tensor addBias(const Tensor &x, const Tensor &bias, int64_t axis) {
  if (!bias)
    return x;
  if (!resolveAxis(x, axis, x.rank()))
    return {};
  return emit<AxiswiseBiasOp>(x, bias, axis);
}

void checkData(const Tensor &condition, const Twine &message) {
  if (condition && !isAll(condition, 1))
    emit<CheckOp>(condition, StringRef(message.str()));
}

bool isAll(const Tensor &x, double number) {
  std::optional<ConstantData> data =
      x ? ConstantData::get(x.getValue()) : std::nullopt;
  return data && data->isAll(number);
}

} // namespace mlir::nn::importer
