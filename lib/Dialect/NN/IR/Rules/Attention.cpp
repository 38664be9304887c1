//===- Attention.cpp - Shape rules and definitions of attention -----------===//

#include "Rules/Support.h"
#include "nn/Dialect/NN/IR/OpKit.h"

using namespace mlir;
using namespace mlir::nn;

/// Requires that the optional `tensor` broadcasts to `shape`.
static LogicalResult checkSpread(ShapeContext &context, Value tensor,
                                 ArrayRef<Extent> shape, const Twine &what) {
  if (!tensor)
    return success();
  Shape own = context.getShape(tensor);
  if (own.size() > shape.size())
    return context.fail(what, " must have a rank of at most ", shape.size(),
                        ", got ", own.size());
  for (auto [axis, extent] : llvm::enumerate(own))
    if (getTensorType(tensor).getDimSize(axis) != 1)
      context.requireEqual(extent, shape.take_back(own.size())[axis],
                           "extent " + Twine(axis) + " of " + what);
  return success();
}

/// Checks the query, the key and the value, and returns their shapes.
template <typename Adaptor>
static FailureOr<std::array<Shape, 3>> checkHeads(ShapeContext &context,
                                                  Adaptor op, int headAxis) {
  Type type = getElementType(op.getQuery());
  if (failed(checkRank(context, op.getQuery(), 4, "the query")) ||
      failed(checkRank(context, op.getKey(), 4, "the key")) ||
      failed(checkRank(context, op.getValue(), 4, "the value")) ||
      failed(checkElementType(context, op.getKey(), type, "the key")) ||
      failed(checkElementType(context, op.getValue(), type, "the value")))
    return failure();
  Shape q = context.getShape(op.getQuery()), k = context.getShape(op.getKey()),
        v = context.getShape(op.getValue());
  q[0] = k[0] = context.requireEqual(k[0], q[0], "the key's batch");
  q[3] = k[3] = context.requireEqual(k[3], q[3], "the key's features");
  for (int axis : {0, 1, 2})
    k[axis] = v[axis] = context.requireEqual(
        v[axis], k[axis], "extent " + Twine(axis) + " of the value");
  context.requireAtLeast(k[headAxis], 1, "the key's heads");
  context.requireMultiple(q[headAxis], k[headAxis], "the query's heads");
  return std::array{q, k, v};
}

LogicalResult AttentionOp::shapeRule(ShapeContext &context, Adaptor op) {
  auto shapes = checkHeads(context, op, /*headAxis=*/1);
  if (failed(shapes))
    return failure();
  auto [q, k, v] = *shapes;
  if (double cap = op.getSoftCap().value_or(1); !(cap > 0) || std::isinf(cap))
    return context.fail("soft_cap must be positive and finite, got ", cap);
  Shape scores = {q[0], q[1], q[2], k[2]};
  if (failed(checkSpread(context, op.getMask(), scores, "the mask")) ||
      failed(checkSpread(context, op.getBias(), scores, "the bias")))
    return failure();
  return context.finish({q[0], q[1], q[2], v[3]},
                        getElementType(op.getQuery()));
}

LogicalResult LinearAttentionOp::shapeRule(ShapeContext &context, Adaptor op) {
  auto shapes = checkHeads(context, op, /*headAxis=*/2);
  if (failed(shapes))
    return failure();
  auto [q, k, v] = *shapes;
  q[1] = context.requireEqual(k[1], q[1], "the key's tokens");
  Type type = getElementType(op.getQuery());
  Shape state = {k[0], k[2], k[3], v[3]};
  if (failed(checkOperand(context, op.getInitial(), state, type,
                          "the initial state")) ||
      failed(checkSpread(context, op.getDecay(), k, "the decay")) ||
      failed(checkSpread(context, op.getRate(), v, "the rate")))
    return failure();
  context.addResult({q[0], q[1], q[2], v[3]}, type);
  return context.finish(state, type);
}

LogicalResult RotaryOp::shapeRule(ShapeContext &context, Adaptor op) {
  Shape shape = context.getShape(op.getInput());
  Type type = getElementType(op.getInput());
  if (shape.empty())
    return context.fail("the input must have an axis");
  context.requireMultiple(shape.back(), 2, "the input's last extent");
  for (auto [factor, what] :
       {std::pair<Value, StringRef>(op.getCos(), "cos"), {op.getSin(), "sin"}})
    if (failed(checkElementType(context, factor, type, what)) ||
        failed(checkSpread(context, factor, shape, what)))
      return failure();
  return context.finish(shape, type);
}

LogicalResult OverwriteOp::shapeRule(ShapeContext &context, Adaptor op) {
  Value input = op.getInput();
  if (failed(checkAxes(context, input, op.getAxis())) ||
      failed(checkRank(context, op.getPart(), getRank(input), "the part")))
    return failure();
  Shape shape = context.getShape(input), part = shape;
  Extent offset = context.getExtent(op.getOffset());
  part[op.getAxis()] = context.getShape(op.getPart())[op.getAxis()];
  context.requireAtLeast(offset, 0, "the offset");
  context.requireAtLeast(shape[op.getAxis()] - part[op.getAxis()], offset,
                         "the room that the part leaves");
  if (failed(checkOperand(context, op.getPart(), part, getElementType(input),
                          "the part")))
    return failure();
  return context.finish(shape, getElementType(input));
}

//===----------------------------------------------------------------------===//
// Definitions
//===----------------------------------------------------------------------===//

static Value toComputeType(OpKit &b, Value x) {
  return b.castElements(x, Scalar::getComputeType(getElementType(x)));
}

/// Which keys each query sees. Null if all.
static Value buildVisibility(OpKit &b, AttentionOp op, Extent queries,
                             Extent keys) {
  Value visible = op.getMask();
  if (!op.getLowest() && !op.getHighest())
    return visible;
  Type i32 = b.getI32Type();
  Value columns = b.build<IotaOp>(b.getMixed({1, keys}), 1, i32);
  Value diagonal = b.build<SubOp>(
      columns, b.build<IotaOp>(b.getMixed({queries, 1}), 0, i32));
  auto readBound = [&](Value bound) {
    return b.toTensor(
        b.index(min(max(b.extent(bound), 0 - queries), keys)).to(i32));
  };
  auto require = [&](Value x, Value y) {
    Value holds = b.build<LessEqualOp>(x, y);
    visible = visible ? b.build<AndOp>(visible, holds) : holds;
  };
  if (op.getLowest())
    require(readBound(op.getLowest()), diagonal);
  if (op.getHighest())
    require(diagonal, readBound(op.getHighest()));
  return visible;
}

Value AttentionOp::decompose(OpBuilder &builder) {
  OpKit b(getLoc(), builder);
  Scoring scoring = getScoring();
  Shape q = b.getShape(getQuery()), v = b.getShape(getValue());
  // The heads of a group are more rows of the same product.
  auto multiply = [&](Value rows, Extent depth, Value matrix, Extent columns) {
    if (q[1].isSameAs(v[1]))
      return b.build<MatmulOp>(rows, matrix);
    rows = b.reshape(rows, {q[0], v[1], floorDiv(q[1], v[1]) * q[2], depth});
    return b.reshape(b.build<MatmulOp>(rows, matrix),
                     {q[0], q[1], q[2], columns});
  };
  Value keys = b.transpose(toComputeType(b, getKey()), {0, 1, 3, 2});
  Value scores = multiply(toComputeType(b, getQuery()), q[3], keys, v[2]);
  auto number = [&](double value) { return b.number(scores, value); };
  auto scale = [&](double factor) {
    scores = b.build<MulOp>(scores, number(factor));
  };
  scale(scoring.scale / getSoftCap().value_or(1));
  if (getSoftCap()) {
    scores = b.build<TanhOp>(scores);
    scale(scoring.softCap);
  }
  if (getBias())
    scores = b.build<AddOp>(scores,
                            b.castElements(getBias(), getElementType(scores)));
  if (Value visible = buildVisibility(b, *this, q[2], v[2])) {
    Value hidden = number(scoring.fill);
    if (!scoring.replace && std::isfinite(scoring.fill))
      hidden = b.build<AddOp>(scores, hidden);
    scores = b.build<SelectOp>(visible, scores, hidden);
  }

  Value shares = b.build<SoftmaxOp>(scores, int64_t{3}), isCleared;
  if (scoring.zeroNaN)
    isCleared = b.build<NotEqualOp>(shares, shares);
  else if (scoring.zeroBlind)
    isCleared = b.build<MinOp>(b.build<EqualOp>(scores, number(-HUGE_VAL)),
                               ArrayRef<int64_t>{3}, /*keep_dims=*/true);
  if (isCleared)
    shares = b.build<SelectOp>(isCleared, number(0), shares);
  return b.castElements(
      multiply(shares, v[2], toComputeType(b, getValue()), v[3]),
      getType().getElementType());
}

Value RotaryOp::decompose(OpBuilder &builder) {
  OpKit b(getLoc(), builder);
  Value x = toComputeType(b, getInput());
  Shape shape = b.getShape(x), pairs = shape;
  pairs.back() = floorDiv(shape.back(), 2);
  int64_t axis = shape.size() - (getInterleaved() ? 0 : 1);
  pairs.insert(pairs.begin() + axis, 2);
  Value split = b.reshape(x, pairs);
  Value second = b.build<NegOp>(b.build<SliceOp>(split, axis, 1, 2));
  Value first = b.build<SliceOp>(split, axis, 0, 1);
  Value turned =
      b.reshape(b.build<ConcatOp>(ValueRange{second, first}, axis), shape);
  Value kept = b.build<MulOp>(x, toComputeType(b, getCos()));
  return b.castElements(
      b.build<AddOp>(kept, b.build<MulOp>(turned, toComputeType(b, getSin()))),
      getType().getElementType());
}
