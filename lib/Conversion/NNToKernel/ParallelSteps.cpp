// Sorts, scans and scatters for a GPU. Each is a few ops in which every element
// finds its own value, so nothing waits or races, and a result is the same on
// every run.

#include "Products.h"

#include "nn/Conversion/NNToLinalg/Indexing.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn::kernel {

static Scalars moveAlong(ArrayRef<Scalar> at, int64_t axis, Scalar position) {
  Scalars moved(at);
  moved[axis] = position;
  return moved;
}

/// The first position in [low, high) at which `isBefore` is false, or `high`.
static Scalar bisect(Kit &b, Scalar low, Scalar high,
                     function_ref<Scalar(Scalar)> isBefore) {
  return b.scalar(b.emitWhile(
      {low, high},
      [&](Values range) { return b.scalar(range[0]) < b.scalar(range[1]); },
      [&](Values range) {
        Scalar first = b.scalar(range[0]), end = b.scalar(range[1]);
        Scalar middle = first + (end - first).asUnsigned() / 2;
        Scalar goesUp = isBefore(middle);
        return Values{goesUp.select(middle + 1, first),
                      goesUp.select(end, middle)};
      })[0]);
}

/// The running sums of `read`, which takes a position in `shape`.
/// `countTerms` says how long each prefix is. Each level has the sums of 16
/// elements of the level below, so a prefix is at most 15 terms from each.
static Value scan(Kit &b, const Shape &shape, int64_t axis, Type result,
                  function_ref<Scalar(ArrayRef<Scalar>)> read,
                  function_ref<Scalar(Scalar)> countTerms) {
  // A length that is not known gets levels enough for a million.
  constexpr int64_t radix = 16, mostLevels = 4;
  Scalar zero = b.constant(Scalar::getComputeType(result), 0);
  Values levels;
  auto addRange = [&](size_t level, ArrayRef<Scalar> at, Scalar first,
                      Extent count, Scalar sum) {
    return b.accumulate(count, sum, [&](ArrayRef<Scalar> i, Scalar now) {
      Scalars from = moveAlong(at, axis, first + i[0]);
      return now + (level ? b.extract(levels[level - 1], from) : read(from));
    });
  };
  for (Shape sizes = shape; sizes[axis].isStatic()
                                ? sizes[axis].getStatic() > 2 * radix
                                : levels.size() < mostLevels;) {
    sizes[axis] = sizes[axis] / radix;
    levels.push_back(b.map(sizes, zero.getType(), {}, [&](ArrayRef<Scalar>) {
      Scalars at = b.getIndices(sizes.size());
      return addRange(levels.size(), at, at[axis] * radix, radix, zero);
    }));
  }
  return b.map(shape, result, {}, [&](ArrayRef<Scalar>) {
    Scalars at = b.getIndices(shape.size());
    Extent end = b.extent(Value(countTerms(at[axis])));
    Scalar sum = zero;
    for (size_t level = 0; level <= levels.size(); ++level, end = end / radix) {
      Extent count = level < levels.size() ? end % radix : end;
      sum = addRange(level, at, b.index(end - count), count, sum);
    }
    return sum;
  });
}

static Value scanInLevels(Kit &b, CumsumOp op) {
  Shape shape = b.getShape(op.getInput());
  int64_t axis = op.getAxis();
  Scalar last = b.index(shape[axis] - 1);
  auto orient = [&](Scalar i) { return op.getReverse() ? last - i : i; };
  return scan(
      b, shape, axis, op.getType().getElementType(),
      [&](ArrayRef<Scalar> at) {
        return b.extract(op.getInput(), moveAlong(at, axis, orient(at[axis])));
      },
      [&](Scalar i) { return orient(i) + (op.getExclusive() ? 0 : 1); });
}

static Values compactByScan(Kit &b, CompactOp op) {
  Extent length = b.getShape(op.getMask())[0];
  Type i32 = b.getI32Type(), result = getElementType(op.getPositions());
  // How many are true up to each position.
  Value counts = scan(
      b, {length}, 0, i32,
      [&](ArrayRef<Scalar> at) { return b.extract(op.getMask(), at).to(i32); },
      [](Scalar i) { return i + 1; });
  Value positions = b.map(length, result, {}, [&](ArrayRef<Scalar>) {
    Scalar rank = b.getIndices(1)[0].to(i32), end = b.index(length);
    Scalar found = bisect(b, b.index(0), end, [&](Scalar i) {
      return b.extract(counts, i) <= rank;
    });
    return (found < end).select(found, 0);
  });
  Value total = b.map({}, result, {}, [&](ArrayRef<Scalar>) {
    return b.scalar(b.emitIfValue(
        b.isLess(0, length), [&] { return b.read(counts, length - 1); },
        [&] { return b.constant(i32, 0); }));
  });
  return {positions, total};
}

/// The i32 positions along `axis` in the order of falling keys, and equal keys
/// in their own. Only the first `k` count. Each pass merges pairs of runs, and
/// an element finds its place in the pair by bisection.
static Value sortByMerging(Kit &b, Value keys, int64_t axis, Extent k) {
  Shape shape = b.getShape(keys);
  Extent length = shape[axis], passes = 0;
  for (int64_t run = 1; run < length.getStaticOr(int64_t{1} << 30); run *= 2)
    passes = passes + min(max(length - run, 0), 1);
  Type i32 = b.getI32Type();
  auto merge = [&](Value order, Scalar run) {
    Scalars at = b.getIndices(shape.size());
    auto read = [&](Scalar i) {
      return b.extract(order, moveAlong(at, axis, i));
    };
    auto key = [&](Scalar i) {
      return b.extract(keys, moveAlong(at, axis, read(i).to(b.getIndexType())));
    };
    Scalar rank = at[axis] & (run * 2 - 1), left = at[axis] - rank,
           right = left + run;
    auto count = [&](Scalar start) {
      return (b.index(length) - start).max(0).min(run).min(b.index(k));
    };
    Scalar lefts = count(left), rights = count(right);
    auto find = [&]() -> Value {
      // How many of the elements before this one come from each run.
      Scalar i =
          bisect(b, (rank - rights).max(0), rank.min(lefts), [&](Scalar n) {
            return key(left + n) >= key(right + (rank - n - 1));
          });
      Scalar j = rank - i, x = left + i.min(lefts - 1);
      Scalar y = (j < rights).select(right + j, x);
      Scalar takesLeft = key(x) >= key(y);
      return read((takesLeft & (i < lefts)).select(x, y));
    };
    return b.scalar(b.emitIfValue(rank < b.index(k), find,
                                  [&] { return b.constant(i32, 0); }));
  };
  Value identity = b.map(shape, i32, {}, [&](ArrayRef<Scalar>) {
    return b.getIndices(shape.size())[axis];
  });
  return b.emitFor(0, passes, 1, identity, [&](Extent pass, Values now) {
    Scalar run = b.index(1).apply<arith::ShLIOp>(b.index(pass));
    return Values{b.map(shape, i32, {},
                        [&](ArrayRef<Scalar>) { return merge(now[0], run); })};
  })[0];
}

template <typename OpT>
static Values takeBest(Kit &b, OpT op, Extent k) {
  Value input = op.getInput();
  Shape shape = b.getShape(input);
  Type element = getElementType(input);
  Type keyType =
      b.getIntegerType(std::max(element.getIntOrFloatBitWidth(), 32u));
  Value keys = b.map(shape, keyType, Indexed(input), [&](ArrayRef<Scalar> x) {
    Scalar key = toSortKey(b, x[0], op.getIsUnsigned());
    return op.getSmallest() ? !key : key;
  });
  Value order = sortByMerging(b, keys, op.getAxis(), k);
  shape[op.getAxis()] = k;
  return b.mapMany(
      shape, {element, b.getI64Type()}, {}, [&](ArrayRef<Scalar>) -> Scalars {
        Scalars at = b.getIndices(shape.size());
        Scalar position = b.extract(order, at).to(b.getIndexType());
        return {b.extract(input, moveAlong(at, op.getAxis(), position)),
                position};
      });
}

/// Each element goes through the updates of its row, in their order. Many are
/// first sorted by row, so that those are a range.
static Value scatterByRows(Kit &b, ScatterOp op) {
  constexpr int64_t fewUpdates = 32;
  Shape shape = b.getShape(op.getInput());
  Extent count = b.getShape(op.getUpdates())[0];
  Type i32 = b.getI32Type();
  Value keys = b.map(count, i32, Indexed(op.getIndices()), [&](auto x) {
    return !resolveIndex(b, x[0], shape[0]).to(i32);
  });
  Value order;
  if (count.getStaticOr(INT32_MAX) > fewUpdates)
    order = sortByMerging(b, keys, 0, count);
  auto getUpdate = [&](Scalar i) {
    return order ? b.extract(order, i).to(b.getIndexType()) : i;
  };
  Type element = op.getType().getElementType();
  bool compensates = op.getReduction() == ScatterReduction::Add &&
                     isa<FloatType>(element) && order;
  return b.map(shape, element, Indexed(op.getInput()), [&](ArrayRef<Scalar> x) {
    Scalars at = b.getIndices(shape.size());
    Scalar own = !at[0].to(i32), first = b.index(0), end = b.index(count);
    auto key = [&](Scalar i) { return b.extract(keys, getUpdate(i)); };
    if (order) {
      first = bisect(b, first, end, [&](Scalar i) { return key(i) > own; });
      end = bisect(b, first, end, [&](Scalar i) { return key(i) == own; });
      if (op.getReduction() == ScatterReduction::None)
        first = first.max(end - 1);
    }
    Values state = {x[0]};
    if (compensates)
      state.push_back(x[0].like(0));
    auto apply = [&](ArrayRef<Scalar> turn, ValueRange now) -> Values {
      Scalar i = first + turn[0];
      Scalar old = b.scalar(now[0]).asUnsigned(op.getIsUnsigned());
      Scalar update =
          b.extract(op.getUpdates(), moveAlong(at, 0, getUpdate(i)));
      if (compensates) {
        CompensatedSum next = CompensatedSum{old, b.scalar(now[1])} + update;
        return {next.sum, next.excess};
      }
      Scalar next = applyUpdate(op.getReduction(), old, update);
      return {order ? next : (key(i) == own).select(next, old)};
    };
    return b.scalar(b.loop(b.extent(Value(end - first)), state, apply)[0]);
  });
}

Values lowerToParallelSteps(Kit &b, Operation *op) {
  return TypeSwitch<Operation *, Values>(op)
      .Case([&](CumsumOp op) { return Values{scanInLevels(b, op)}; })
      .Case([&](CompactOp op) { return compactByScan(b, op); })
      .Case([&](TopKOp op) { return takeBest(b, op, op.getK()); })
      .Case([&](PartialSortOp op) {
        return takeBest(b, op, b.extent(op.getK()));
      })
      .Case([&](ScatterOp op) { return Values{scatterByRows(b, op)}; })
      .Default({});
}

} // namespace mlir::nn::kernel
