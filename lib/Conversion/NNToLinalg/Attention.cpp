//===- Attention.cpp - Lowers attention and its companions ----------------===//

#include "Lowering.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "nn/Dialect/NN/IR/AttentionOps.h"

using namespace mlir;
using namespace mlir::nn;

static Value lower(Lowering &l, AttentionOp op) { return op.decompose(l); }

static Value lower(Lowering &l, RotaryOp op) {
  int64_t rank = l.getResultShape().size();
  Extent width = l.getResultShape().back();
  auto spread = [&](Value x) { return Indexed::broadcast(x, rank); };
  return l.map({op.getInput(), spread(op.getCos()), spread(op.getSin())},
               [&](ArrayRef<Scalar> x) {
                 Scalars at = l.getIndices(rank);
                 Scalar i = at.back().asUnsigned(), isFirst;
                 if (op.getInterleaved()) {
                   isFirst = i % 2 == 0;
                   at.back() = i.apply<arith::XOrIOp>(i.like(1));
                 } else {
                   Scalar half = l.index(floorDiv(width, 2));
                   isFirst = i < half;
                   at.back() = (i + half) % l.index(width);
                 }
                 Scalar partner = l.extract(op.getInput(), at);
                 Scalar turned = isFirst.select(-partner, partner) * x[2];
                 return x[0] * x[1] + turned;
               });
}

static Value lower(Lowering &l, OverwriteOp op) {
  Shape offsets(l.getResultShape().size(), 0);
  offsets[op.getAxis()] = l.extent(op.getOffset());
  return l.insertSlice(op.getPart(), op.getInput(), offsets,
                       l.getShape(op.getPart()));
}

/// The element of `tensor` that broadcasts to `position`.
static Scalar extractSpread(Lowering &l, Value tensor,
                            ArrayRef<Scalar> position) {
  Scalars at(position.take_back(getRank(tensor)));
  for (auto [index, size] : llvm::zip(at, getTensorType(tensor).getShape()))
    if (size == 1)
      index = l.index(0);
  return l.extract(tensor, at).to(l.computeType);
}

static Values lower(Lowering &l, LinearAttentionOp op) {
  Shape sequence = l.getResultShape(0), matrices = l.getResultShape(1);
  Extent batch = sequence[0], heads = matrices[1], width = matrices[3];
  Extent group = floorDiv(sequence[2], heads);
  Type type = l.computeType;
  Value initial = op.getInitial() ? l.convert(op.getInitial(), type)
                                  : l.fill(matrices, l.constant(type, 0));
  Value outputs = l.empty(sequence, l.elementType);

  Values last = l.emitFor(
      0, sequence[1], 1, {outputs, initial}, [&](Extent t, Values now) {
        // This token's features, for each row and head.
        auto take = [&](Value tensor, Extent count, Extent features) {
          return l.map({batch, count, features}, type, {},
                       [&](ArrayRef<Scalar>) {
                         Scalars at = l.getIndices(3);
                         return extractSpread(
                             l, tensor, {at[0], l.index(t), at[1], at[2]});
                       });
        };
        auto addProduct = [](ArrayRef<Scalar> x) { return x[2] + x[0] * x[1]; };
        Value state = now[1];
        Indexed key(take(op.getKey(), heads, matrices[2]), {0, 1, 2});
        Value value = take(op.getValue(), heads, width);
        if (op.getDecay()) {
          Indexed decay(take(op.getDecay(), heads, matrices[2]), {0, 1, 2});
          state = l.map(matrices, type, {state, decay}, [](ArrayRef<Scalar> x) {
            return x[0] * x[1].apply<math::ExpOp>();
          });
        }
        if (op.getRate()) {
          Indexed zeros(l.fill({batch, heads, width}, l.constant(type, 0)),
                        {0, 1, 3});
          Value recalled = l.reduce(4, {state, key}, zeros, addProduct);
          value =
              l.map({batch, heads, width}, type,
                    {value, recalled, take(op.getRate(), heads, width)},
                    [](ArrayRef<Scalar> x) { return (x[0] - x[1]) * x[2]; });
        }
        state =
            l.map(matrices, type, {key, {value, {0, 1, 3}}, state}, addProduct);

        Value query = l.reshape(take(op.getQuery(), sequence[2], matrices[2]),
                                {batch, heads, group, matrices[2]});
        Indexed zeros(l.fill({batch, heads, group, width}, l.constant(type, 0)),
                      {0, 1, 2, 4});
        Value y =
            l.reduce(5, {query, {state, {0, 1, 3, 4}}}, zeros, addProduct);
        Shape step = {batch, 1, sequence[2], width};
        y = l.map(step, l.elementType, {l.reshape(y, step)},
                  [&](ArrayRef<Scalar> x) { return x[0] * op.getScale(); });
        // One-Shot Bufferize wants the buffer that the loop was given.
        if (l.named && !getTensorType(now[1]).hasStaticShape())
          state = l.insertSlice(state, now[1], Shape(4, 0), matrices);
        return Values{l.insertSlice(y, now[0], {0, t, 0, 0}, step),
                      l.castTo(state, now[1].getType())};
      });
  return {last[0], l.convert(last[1], l.elementType)};
}

void nn::populateAttentionLowerings(LoweringSet patterns) {
  addLowerings<AttentionOp, LinearAttentionOp, OverwriteOp, RotaryOp>(
      patterns, [](Lowering &l, auto op) { return lower(l, op); });
}
