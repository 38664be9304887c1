//===- Reduction.cpp - Lowers reductions and normalizations ---------------===//

#include "Lowering.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"

using namespace mlir;
using namespace mlir::nn;

using Elements = ArrayRef<Scalar>;

namespace {
/// Reduces over some axes of one input, and broadcasts the results back.
struct Reducer {
  Reducer(Lowering &l, Value input, ArrayRef<int64_t> reduced)
      : l(l), input(input), shape(l.getShape(input)),
        type(Scalar::getComputeType(getElementType(input))) {
    for (int64_t axis : llvm::seq<int64_t>(shape.size())) {
      if (llvm::is_contained(reduced, axis)) {
        axes.push_back(axis);
        reducedShape.push_back(shape[axis]);
      } else {
        keptAxes.push_back(axis);
        keptShape.push_back(shape[axis]);
      }
    }
  }

  Indexed reduce(ArrayRef<Indexed> inputs, Scalar initial,
                 Lowering::Body body) {
    Indexed output(l.fill(keptShape, initial), keptAxes);
    return {l.reduce(shape.size(), inputs, output, body), keptAxes};
  }

  Indexed sum(ArrayRef<Indexed> inputs, Lowering::Body term) {
    return reduce(inputs, l.constant(type, 0),
                  [&](Elements x) { return x.back() + term(x); });
  }

  /// `combine` takes the accumulator, then an element of `terms`.
  Indexed fold(const Indexed &terms, Scalar initial,
               function_ref<Scalar(Scalar, Scalar)> combine) {
    if (!l.named || axes.empty())
      return reduce(terms, initial,
                    [&](Elements x) { return combine(x[1], x[0]); });
    l.mainOp = linalg::ReduceOp::create(
        l, terms.tensor, l.fill(keptShape, initial), axes,
        [&](OpBuilder &body, Location, ValueRange x) {
          OpBuilder::InsertionGuard guard(l);
          l.setInsertionPointToEnd(body.getInsertionBlock());
          linalg::YieldOp::create(
              l, Value(combine(l.scalar(x[1]), l.scalar(x[0]).widen())));
        });
    return {l.mainOp->getResult(0), keptAxes};
  }

  Indexed sum(const Indexed &terms) {
    return fold(terms, l.constant(type, 0), std::plus<Scalar>());
  }

  Indexed extreme(bool isMax, bool isUnsigned = false) {
    Scalar zero = l.constant(type, 0).asUnsigned(isUnsigned);
    return fold(input, zero.limit(/*highest=*/!isMax),
                [&](Scalar best, Scalar x) {
                  best = best.asUnsigned(isUnsigned);
                  return isMax ? best.max(x) : best.min(x);
                });
  }

  Scalar getCount() { return l.index(product(reducedShape)).to(type); }

  /// Gives a reduced tensor the type of the op's result.
  Value finish(Value reduced) {
    reduced = l.convert(reduced, l.elementType);
    if (l.getResultShape().size() == keptShape.size())
      return reduced;
    return l.reshape(reduced, l.getResultShape());
  }

  Lowering &l;
  Indexed input;
  Shape shape, keptShape, reducedShape;
  SmallVector<int64_t> axes, keptAxes;
  Type type;
};
} // namespace

static Value lower(Lowering &l, SumOp op) {
  Reducer r(l, op.getInput(), op.getAxes());
  return r.finish(r.sum(r.input).tensor);
}

static Value lower(Lowering &l, ProdOp op) {
  Reducer r(l, op.getInput(), op.getAxes());
  return r.finish(
      r.fold(r.input, l.constant(r.type, 1), std::multiplies<Scalar>()).tensor);
}

static Value lower(Lowering &l, MeanOp op) {
  Reducer r(l, op.getInput(), op.getAxes());
  return r.finish(l.map(r.keptShape, l.elementType, {r.sum(r.input).tensor},
                        [&](Elements x) { return x[0] / r.getCount(); }));
}

static Value lower(Lowering &l, MaxOp op) {
  Reducer r(l, op.getInput(), op.getAxes());
  return r.finish(r.extreme(/*isMax=*/true, op.getIsUnsigned()).tensor);
}

static Value lower(Lowering &l, MinOp op) {
  Reducer r(l, op.getInput(), op.getAxes());
  return r.finish(r.extreme(/*isMax=*/false, op.getIsUnsigned()).tensor);
}

//===----------------------------------------------------------------------===//
// Normalizations
//===----------------------------------------------------------------------===//

static Value lower(Lowering &l, SoftmaxOp op) {
  if (l.named) {
    Value input = l.convert(op.getInput(), l.computeType);
    Value init =
        l.castTo(l.empty(l.getResultShape(), l.computeType), input.getType());
    l.mainOp =
        linalg::SoftmaxOp::create(l, init.getType(), input, init, op.getAxis());
    return l.convert(l.mainOp->getResult(0), l.elementType);
  }
  Reducer r(l, op.getInput(), op.getAxis());
  Indexed powers =
      l.map(r.shape, r.type, {r.input, r.extreme(/*isMax=*/true)},
            [](Elements x) { return (x[0] - x[1]).apply<math::ExpOp>(); });
  return l.map({powers, r.sum(powers)},
               [](Elements x) { return x[0] * (x[1].like(1) / x[1]); });
}

static Value lower(Lowering &l, LogSoftmaxOp op) {
  Reducer r(l, op.getInput(), op.getAxis());
  Indexed largest = r.extreme(/*isMax=*/true);
  // The winners' terms are exactly 1, and would round the others away.
  auto sumOver =
      [&](function_ref<Scalar(Scalar isWinner, Scalar shifted)> term) {
        return r.sum({r.input, largest}, [&](Elements x) {
          Scalar shifted = x[0] - x[1];
          return term(shifted == 0, shifted);
        });
      };
  Indexed winners = sumOver(
      [](Scalar isWinner, Scalar x) { return isWinner.select(x.like(1), 0); });
  Indexed others = sumOver([](Scalar isWinner, Scalar x) {
    return isWinner.select(0, x.apply<math::ExpOp>());
  });
  Indexed logarithm(l.map(r.keptShape, r.type, {winners.tensor, others.tensor},
                          [](Elements x) {
                            return (x[0] - 1 + x[1]).apply<math::Log1pOp>();
                          }),
                    r.keptAxes);
  return l.map({r.input, largest, logarithm},
               [](Elements x) { return x[0] - x[1] - x[2]; });
}

static Value lower(Lowering &l, LayerNormOp op) {
  Reducer r(l, op.getInput(),
            llvm::to_vector(llvm::seq(op.getAxis(), getRank(op.getInput()))));
  // Measuring from the row's first element keeps a common offset out of the
  // sums, and makes a flat row give exactly 0.
  Indexed first(op.getInput());
  std::fill(first.loops.begin() + op.getAxis(), first.loops.end(),
            Indexed::kBroadcast);
  auto center = [&](Elements x) { return x[0] - x[1] - x[2] / r.getCount(); };
  Indexed sum = r.sum({r.input, first}, [](Elements x) { return x[0] - x[1]; });
  Indexed squares = r.sum({r.input, first, sum}, [&](Elements x) {
    Scalar centered = center(x);
    return centered * centered;
  });
  return l.map({r.input, first, sum, squares}, [&](Elements x) {
    Scalar deviation =
        (x[3] / r.getCount() + op.getEpsilon()).apply<math::SqrtOp>();
    Scalar scale = deviation.like(1) / deviation;
    return center(x) * scale;
  });
}

static Value lower(Lowering &l, RmsNormOp op) {
  Reducer r(l, op.getInput(),
            llvm::to_vector(llvm::seq(op.getAxis(), getRank(op.getInput()))));
  Indexed squares = r.sum(r.input, [](Elements x) { return x[0] * x[0]; });
  return l.map({r.input, squares}, [&](Elements x) {
    Scalar root = (x[1] / r.getCount() + op.getEpsilon()).apply<math::SqrtOp>();
    return x[0] * (root.like(1) / root);
  });
}

static Value lower(Lowering &l, NormalizeOp op) {
  Reducer r(l, op.getInput(), op.getAxis());
  Indexed squares = r.sum(r.input, [](Elements x) { return x[0] * x[0]; });
  return l.map({r.input, squares}, [&](Elements x) {
    return x[0] / (x[1].apply<math::SqrtOp>() + op.getEpsilon());
  });
}

static Scalars replace(Elements indices, int64_t axis, Scalar index) {
  Scalars result(indices);
  result[axis] = index;
  return result;
}

static Value lower(Lowering &l, LrnOp op) {
  int64_t axis = op.getAxis();
  return l.map(Indexed(op.getInput()), [&](Elements x) {
    Scalars at = l.getIndices(l.getResultShape().size());
    Scalar extent = l.index(l.getResultShape()[axis]);
    Scalar squares = l.accumulate(
        Extent(op.getSize()), x[0].like(0), [&](Elements k, Scalar sum) {
          Scalar c = at[axis] + (k[0] - (op.getSize() - 1) / 2);
          Scalar near =
              l.extract(op.getInput(), replace(at, axis, c.clampIndex(extent)));
          Scalar added = sum + near * near;
          return c.isWithin(extent).select(added, sum);
        });
    Scalar base = squares * op.getAlpha() + op.getBias();
    return x[0] * base.apply<math::PowFOp>(base.like(-op.getBeta()));
  });
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

/// Along a long row, the extreme and then its position are two reductions, and
/// those run on vectors.
template <typename OpT>
static Value lowerArgOfRows(Lowering &l, Reducer &r, OpT op, bool isMax) {
  Type type = l.getIntegerType(
      r.shape.back().getStaticOr(INT32_MAX) < INT32_MAX ? 32 : 64);
  Indexed best = r.extreme(isMax, op.getIsUnsigned());
  Scalar none = l.constant(type, 0).limit(/*highest=*/!op.getLast());
  Indexed position = r.reduce({r.input, best}, none, [&](Elements x) {
    Scalar wins = x[0].isNaN();
    wins = wins | (x[0] == x[1]);
    Scalar own =
        wins.select(l.getIndices(r.shape.size()).back().to(type), none);
    return op.getLast() ? x[2].max(own) : x[2].min(own);
  });
  return r.finish(position.tensor);
}

template <typename OpT>
static Value lowerArg(Lowering &l, OpT op, bool isMax) {
  int64_t axis = op.getAxis();
  Reducer r(l, op.getInput(), axis);
  if (!l.named && size_t(axis) + 1 == r.shape.size() &&
      r.shape.back().getStaticOr(INT_MAX) >= 64 && !r.type.isInteger(1))
    return lowerArgOfRows(l, r, op, isMax);
  return r.finish(l.map(r.keptShape, l.elementType, {}, [&](Elements) {
    Scalars at = l.getIndices(r.keptShape.size());
    at.insert(at.begin() + axis, l.index(0));
    auto step = [&](Elements i, ValueRange carried) {
      Scalar best = l.scalar(carried[0]);
      Scalar x = l.extract(op.getInput(), replace(at, axis, i[0]))
                     .asUnsigned(op.getIsUnsigned());
      Scalar wins = x.isNaN();
      if (op.getLast()) {
        wins = wins | (isMax ? x >= best : x <= best);
      } else {
        wins = wins & !best.isNaN();
        wins = wins | (isMax ? x > best : x < best);
      }
      return Values{wins.select(x, best),
                    wins.select(i[0], l.scalar(carried[1]))};
    };
    return l.scalar(l.loop(r.shape[axis],
                           {l.extract(op.getInput(), at), at[axis]}, step)[1]);
  }));
}

static Value lower(Lowering &l, ArgmaxOp op) { return lowerArg(l, op, true); }
static Value lower(Lowering &l, ArgminOp op) { return lowerArg(l, op, false); }

/// Runs `body` once for each line of `shape` along `axis`.
static Values
forEachLine(Lowering &l, Shape shape, int64_t axis, ValueRange initial,
            function_ref<Values(ArrayRef<Scalar>, ValueRange)> body) {
  shape[axis] = 1;
  return l.loop(shape, initial, body);
}

/// Scans all lines at once, in the order of memory.
static Value scanAcrossRows(Lowering &l, CumsumOp op) {
  Shape shape = l.getResultShape(), lines = shape;
  int64_t axis = op.getAxis();
  Extent length = std::exchange(lines[axis], 1);
  bool compensates = mayRoundTooOften(l.computeType, length);
  Values tensors = {l.empty(shape, l.elementType)};
  for (int i = 0; i <= int(compensates); ++i)
    tensors.push_back(l.fill(lines, l.constant(l.computeType, 0)));
  return l.loop(shape, tensors, [&](Elements i, ValueRange now) {
    Scalars line = replace(i, axis, l.index(0));
    Scalars at = replace(
        i, axis, op.getReverse() ? l.index(length - 1) - i[axis] : i[axis]);
    Scalar before = l.extract(now[1], line), x = l.extract(op.getInput(), at);
    CompensatedSum after =
        compensates ? CompensatedSum{before, l.extract(now[2], line)} + x
                    : CompensatedSum{before + x, {}};
    Values next = {l.insert(op.getExclusive() ? before : after.sum, now[0], at),
                   l.insert(after.sum, now[1], line)};
    if (compensates)
      next.push_back(l.insert(after.excess, now[2], line));
    return next;
  })[0];
}

static Values lower(Lowering &l, CumsumOp op) {
  const Shape &shape = l.getResultShape();
  int64_t axis = op.getAxis();
  if (size_t(axis) + 1 < shape.size() && shape.back().getStaticOr(8) >= 8)
    return {scanAcrossRows(l, op)};
  Extent length = shape[axis];
  Scalar zero = l.constant(l.computeType, 0);
  // Scans `count` elements from `first` on. Returns the result and their sum.
  auto scanBlock = [&](Elements line, Value result, Scalar first, Extent count,
                       Scalar offset) {
    return l.loop(count, {result, zero}, [&](Elements i, ValueRange carried) {
      Scalar position = first + i[0];
      Scalars at =
          replace(line, axis,
                  op.getReverse() ? l.index(length - 1) - position : position);
      Scalar before = l.scalar(carried[1]);
      Scalar after = before + l.extract(op.getInput(), at);
      Scalar sum = op.getExclusive() ? before : after;
      return Values{l.insert(offset ? offset + sum : sum, carried[0], at),
                    after};
    });
  };
  auto scan = [&](Elements line, ValueRange result) -> Values {
    if (!mayRoundTooOften(l.computeType, length))
      return {scanBlock(line, result[0], l.index(0), length, {})[0]};
    constexpr int64_t block = 256;
    auto step = [&](Elements i, ValueRange carried) {
      Scalar first = i[0] * block;
      CompensatedSum total{l.scalar(carried[1]), l.scalar(carried[2])};
      Values scanned = scanBlock(
          line, carried[0], first,
          l.getExtent((l.index(length) - first).min(block)), total.sum);
      total = total + l.scalar(scanned[1]);
      return Values{scanned[0], total.sum, total.excess};
    };
    return {l.loop(floorDiv(length + (block - 1), block),
                   {result[0], zero, zero}, step)[0]};
  };
  return forEachLine(l, shape, axis, l.empty(shape, l.elementType), scan);
}

void nn::populateReductionLowerings(LoweringSet patterns) {
  addLowerings<ArgmaxOp, ArgminOp, CumsumOp, LayerNormOp, LogSoftmaxOp, LrnOp,
               MaxOp, MeanOp, MinOp, NormalizeOp, ProdOp, RmsNormOp, SoftmaxOp,
               SumOp>(patterns,
                      [](Lowering &l, auto op) { return lower(l, op); });
}
