#include "nn/Dialect/Kernel/IR/Attention.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::nn::kernel {

bool AttendOp::fits(ArrayRef<int64_t> query, ArrayRef<int64_t> value) {
  return std::min({query[1], query[3], value[1], value[3]}) > 0 &&
         query[1] % value[1] == 0 && query[3] + value[3] <= kMostFeatures &&
         query[1] / value[1] <=
             kMostGroupFeatures / (query[3] + value[3] + 128);
}

LogicalResult AttendOp::verify() {
  for (Type type : getOperandTypes()) {
    auto shaped = dyn_cast<ShapedType>(type);
    if (shaped && (!shaped.hasRank() || shaped.getRank() < 4))
      return emitOpError("needs operands of rank 4");
  }
  auto getType = [](Value x) { return cast<ShapedType>(x.getType()); };
  if (getOutputs().empty() || getOutputs().size() > 2)
    return emitOpError("needs an output, and perhaps room for parts");
  for (Value x :
       Values{getQuery(), getKey(), getValue(), getBias(), getOutputs()[0]})
    if (x && (getType(x).getRank() != 4 ||
              !Scalar::getComputeType(getType(x).getElementType()).isF32()))
      return emitOpError("needs floats of up to 32 bits, of rank 4");
  ArrayRef<int64_t> query = getType(getQuery()).getShape(),
                    value = getType(getValue()).getShape();
  if (!fits(query, value))
    return emitOpError("needs static heads and features, and not too many");
  SmallVector<int64_t> output = {query[0], query[1], query[2], value[3]};
  if (getTokensFirst())
    std::swap(output[1], output[2]);
  if (failed(verifyCompatibleShape(getType(getKey()).getShape(),
                                   {value[0], value[1], value[2], query[3]})) ||
      failed(
          verifyCompatibleShape(getType(getOutputs()[0]).getShape(), output)))
    return emitOpError("has operands whose shapes disagree");
  if (getMask() && (getType(getMask()).getRank() != 4 ||
                    !getType(getMask()).getElementType().isInteger(1)))
    return emitOpError("needs a mask of i1, of rank 4");
  if (ShapedType parts = getParts() ? getType(getParts()) : nullptr;
      parts && (parts.getRank() != 5 || !parts.getElementType().isF32() ||
                parts.getDimSize(1) != query[1] || parts.getDimSize(2) < 1 ||
                parts.getDimSize(3) < 1 || parts.getDimSize(4) != value[3] + 2))
    return emitOpError(
        "needs parts of f32, as [batch, heads, queries, parts, features + 2]");
  return success();
}

/// An access that stays at 0 along the axes of extent 1.
static Access accessHeads(Kit &b, Value memref) {
  Access access = Access::of(b, memref, b.getMultiDimIdentityMap(4));
  for (auto [stride, size] :
       llvm::zip_equal(access.strides, getSizes(b, memref)))
    stride = size.is(1) ? 0 : stride;
  return access;
}

AttendShape::AttendShape(Kit &b, AttendOp op)
    : b(b), scoring{op.getScale().convertToDouble(),
                    op.getSoftCap().convertToDouble(),
                    op.getFill().convertToDouble(),
                    op.getReplace(),
                    op.getZeroBlind(),
                    op.getZeroNan()},
      keys(b.extent(op.getKeys())),
      factor(scoring.scale / (scoring.softCap != 0 ? scoring.softCap : 1)) {
  Shape q = getSizes(b, op.getQuery()), v = getSizes(b, op.getValue());
  batch = q[0];
  queries = q[2];
  keyHeads = v[1].getStatic();
  group = q[1].getStatic() / keyHeads;
  depth = q[3].getStatic();
  width = v[3].getStatic();
  for (auto [access, memref] :
       {std::pair<Access *, Value>(&query, op.getQuery()),
        {&key, op.getKey()},
        {&value, op.getValue()},
        {&output, op.getOutputs()[0]}})
    *access = Access::of(b, memref, b.getMultiDimIdentityMap(4));
  if (op.getTokensFirst())
    std::swap(output.strides[1], output.strides[2]);
  if (op.getMask())
    mask = accessHeads(b, op.getMask());
  if (op.getBias())
    bias = accessHeads(b, op.getBias());
  if (op.getLowest())
    lowest = b.extent(op.getLowest());
  if (op.getHighest())
    highest = b.extent(op.getHighest());
}

std::pair<Extent, Extent> AttendShape::getKeys(Extent first, Extent last,
                                               Value skips) const {
  return {lowest ? b.select(skips, max(first + *lowest, 0), 0) : 0,
          highest ? b.select(skips, min(last + *highest + 1, keys), keys)
                  : keys};
}

Value AttendShape::maySkipBeyondBand(
    Extent row, Extent head, Extent query,
    function_ref<Value(const Access &, ArrayRef<Extent>)> load) const {
  Scalar answer = b.constant(b.getI1Type(), hasBand() && maySkipKeys());
  if (!hasBand() || !maySkipKeys() || !blindRowsNeedKeys())
    return answer;
  // It may if it sees the last key of its band, which most queries do.
  auto [begin, end] = getKeys(query, query, answer);
  return b.emitIfValue(
      b.isLess(begin, end),
      [&, end = end] {
        Shape position = {row, head, query, end - 1};
        if (mask)
          answer = b.scalar(load(*mask, position));
        if (bias)
          answer = answer &
                   (b.scalar(load(*bias, position)).widen() > scoring.fill / 2);
        return answer;
      },
      [&] { return b.constant(b.getI1Type(), 0); });
}

/// `number`, repeated if `like` is a vector.
static Scalar spreadLike(Kit &b, Scalar number, Scalar like) {
  auto vector = dyn_cast<VectorType>(like.getType());
  return vector ? b.scalar(b.createOrFold<vector::BroadcastOp>(
                      vector.clone(number.getType()), number))
                : number;
}

Scalar AttendShape::adjust(Scalar product, Scalar diagonal, Scalar isSeen,
                           Scalar added) const {
  Scalar score = product;
  if (scoring.softCap != 0)
    score = score.apply<math::TanhOp>() * scoring.softCap;
  if (added)
    score = score + added;
  auto require = [&](Scalar holds) {
    isSeen = isSeen ? isSeen & holds : holds;
  };
  auto getBound = [&](Extent bound) {
    return spreadLike(b, b.index(bound).to(b.getI32Type()), diagonal);
  };
  if (lowest)
    require(diagonal >= getBound(*lowest));
  if (highest)
    require(diagonal <= getBound(*highest));
  if (!Value(isSeen))
    return score;
  return scoring.replace || !std::isfinite(scoring.fill)
             ? isSeen.select(score, scoring.fill)
             : isSeen.select(score, score + scoring.fill);
}

Scalar AttendShape::finish(Scalar sum, Scalar weights) const {
  Scalar result = sum * (weights.like(1) / weights);
  if (scoring.zeroNaN)
    return (weights > 0).select(result, 0);
  if (scoring.zeroBlind)
    return (weights == 0).select(0, result);
  // Without keys, the product with the values is an empty sum.
  return b.scalar(b.isEqual(keys, 0)).select(0, result);
}

} // namespace mlir::nn::kernel
