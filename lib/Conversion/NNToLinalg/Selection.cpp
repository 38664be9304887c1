//===- Selection.cpp - Lowers sorting, compaction and suppression ---------===//
//
// These are serial algorithms, which update tensors element by element.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nn/Conversion/NNToLinalg/Indexing.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/SelectionOps.h"

using namespace mlir;
using namespace mlir::nn;

Scalar nn::toSortKey(Kit &b, Scalar x, bool isUnsigned) {
  Type type = b.getIntegerType(
      std::max(x.getType().getIntOrFloatBitWidth(), unsigned{32}));
  Scalar zero = b.constant(type, 0), highest = zero.limit(/*highest=*/true);
  if (!x.isFloat()) {
    Scalar key = x.asUnsigned(isUnsigned).to(type).asUnsigned(false);
    return isUnsigned ? key.apply<arith::XOrIOp>(!highest) : key;
  }
  Scalar bits = b.scalar(arith::BitcastOp::create(b, type, x));
  Scalar magnitude = bits & highest;
  return x.isNaN().select(highest, (bits < 0).select(-magnitude, magnitude));
}

/// Runs `body` on the carried values if `condition` holds. Unlike a branch, a
/// loop updates its tensors in place.
static Values emitOnlyIf(Kit &b, Scalar condition, ValueRange carried,
                         function_ref<Values(Values)> body) {
  return b.emitFor(0, b.select(condition, 1, 0), 1, carried,
                   [&](Extent, const Values &now) { return body(now); });
}

namespace {
/// An element to be sorted: a larger key comes first, or else a lower index.
struct Entry {
  Scalar key, index;

  Scalar precedes(Entry other) const {
    Scalar ties = key == other.key;
    ties = ties & (index < other.index);
    return (key > other.key) | ties;
  }
};

/// A binary heap of entries, whose state is a tensor of keys and one of
/// indices. Those are the first two of the values that its methods carry.
struct Heap {
  Entry get(ValueRange state, Scalar place) const {
    return {b.extract(state[0], place), b.extract(state[1], place)};
  }

  Values set(Values state, Scalar place, Entry entry) const {
    state[0] = b.insert(entry.key, state[0], place);
    state[1] = b.insert(entry.index, state[1], place);
    return state;
  }

  Scalar isAbove(Entry x, Entry y) const {
    return hasFirstOnTop ? x.precedes(y) : y.precedes(x);
  }

  /// Puts `entry` at `place`, or as far below it as it belongs.
  Values sink(const Values &state, Scalar place, Entry entry,
              Scalar size) const {
    // Carries the hole, the end of the places that it may still move to, and
    // the entry's place. The next loads thus wait for one comparison, and not
    // for two.
    Values last = b.emitWhile(
        {state[0], state[1], place, size, place},
        [&](Values now) { return b.scalar(now[2]) * 2 + 1 < b.scalar(now[3]); },
        [&](Values now) {
          Scalar hole = b.scalar(now[2]), left = hole * 2 + 1;
          Scalar right = (left + 1).min(size - 1);
          Entry x = get(now, left), y = get(now, right);
          Scalar takesRight = isAbove(y, x),
                 child = takesRight.select(right, left);
          Entry risen{takesRight.select(y.key, x.key),
                      takesRight.select(y.index, x.index)};
          Scalar moves = isAbove(risen, entry);
          now = set(now, hole, risen);
          now[2] = child;
          now[3] = moves.select(size, 0);
          now[4] = moves.select(child, hole);
          return now;
        });
    return set({last[0], last[1]}, b.scalar(last[4]), entry);
  }

  /// Makes a heap of `size` entries, which `read` gives.
  Values build(const Values &state, Extent size,
               function_ref<Entry(ValueRange, Scalar)> read) const {
    return b.emitFor(0, size, 1, state, [&](Extent i, const Values &now) {
      Scalar place = b.index(size - 1 - i);
      return sink(now, place, read(now, place), b.index(size));
    });
  }

  /// Removes the top of a heap that then has `size` entries.
  Values pop(const Values &state, Scalar size) const {
    return sink(state, b.index(0), get(state, size), size);
  }

  Kit &b;
  bool hasFirstOnTop;
};
} // namespace

/// A heap holds the best k so far with the worst on top, which is all that most
/// elements are compared with.
template <typename OpT>
static Values lowerSort(Lowering &l, OpT op) {
  int64_t axis = op.getAxis();
  Value input = op.getInput();
  Shape lines = l.getShape(input);
  Extent k = l.getResultShape()[axis];
  Extent length = std::exchange(lines[axis], 1);
  Type i64 = l.getI64Type();
  Type keyType =
      l.computeType.getIntOrFloatBitWidth() == 64 ? i64 : l.getI32Type();
  Heap heap{l, /*hasFirstOnTop=*/false};

  auto readKey = [&](ArrayRef<Scalar> indices) {
    Scalar key = toSortKey(l, l.extract(input, indices), op.getIsUnsigned());
    return op.getSmallest() ? !key : key;
  };
  // For a few of many, vectors first find the best of each group, which rules
  // most groups out. A group's members lie `groups` apart.
  constexpr int64_t members = 16;
  Extent groups = ceilDiv(length, members);
  Value peaks;
  if (!l.named && k.isStatic() &&
      groups.getStaticOr(1024) >= std::max<int64_t>(2 * k.getStatic(), 32)) {
    Shape shape = lines;
    shape[axis] = groups;
    peaks = l.map(shape, keyType, {}, [&](ArrayRef<Scalar>) {
      Scalars indices = l.getIndices(shape.size());
      Scalar group = indices[axis];
      return l.accumulate(
          Extent(members), l.constant(keyType, 0).limit(/*highest=*/false),
          [&](ArrayRef<Scalar> member, Scalar best) {
            indices[axis] =
                (group + member[0] * l.index(groups)).min(l.index(length - 1));
            return best.max(readKey(indices));
          });
    });
  }

  auto sortLine = [&](ArrayRef<Scalar> line, ValueRange carried) {
    auto at = [&](Scalar position) {
      Scalars indices(line);
      indices[axis] = position;
      return indices;
    };
    auto read = [&](ValueRange, Scalar position) {
      Scalar key = readKey(at(position));
      return Entry{key, position.to(i64)};
    };
    Scalar top = l.index(0);
    auto offer = [&](Extent i, const Values &now) {
      Entry entry = read(now, l.index(i));
      // In the order of their indices, the later of two equals loses.
      Scalar wins = peaks ? entry.precedes(heap.get(now, top))
                          : entry.key > l.extract(now[0], top);
      return emitOnlyIf(l, wins, now, [&](const Values &full) {
        return heap.sink(full, top, entry, l.index(k));
      });
    };
    auto offerGroup = [&](Extent group, const Values &now) {
      Scalar peak = l.extract(peaks, at(l.index(group)));
      return emitOnlyIf(
          l, peak >= l.extract(now[0], top), now, [&](const Values &full) {
            return l.emitFor(ceilDiv(max(k - group, 0), groups),
                             ceilDiv(length - group, groups), 1, full,
                             [&](Extent member, const Values &last) {
                               return offer(group + member * groups, last);
                             });
          });
    };
    Values state = heap.build(carried.take_front(2), k, read);
    state = peaks ? l.emitFor(0, groups, 1, state, offerGroup)
                  : l.emitFor(k, l.select(l.isLess(0, k), length, 0), 1, state,
                              offer);
    llvm::append_range(state, carried.drop_front(2));
    return l.emitFor(0, k, 1, state, [&](Extent i, const Values &now) {
      Scalar place = l.index(k - 1 - i), index = l.extract(now[1], top);
      Scalar value = l.extract(input, at(index.to(l.getIndexType())));
      Values next = heap.pop(now, place);
      next.push_back(l.insert(value, now[2], at(place)));
      next.push_back(l.insert(index, now[3], at(place)));
      return next;
    });
  };
  Values tensors = {l.empty(k, keyType), l.empty(k, i64),
                    l.empty(l.getResultShape(), l.elementType),
                    l.empty(l.getResultShape(), i64)};
  return l.emitSerial([&] {
    return Values(ArrayRef(l.loop(lines, tensors, sortLine)).drop_front(2));
  });
}

static Values lowerCompact(Lowering &l, CompactOp op) {
  Extent length = l.getResultShape()[0];
  Value positions = l.empty(length, l.elementType);
  if (length.is(0))
    return {positions, l.fill({}, l.constant(l.elementType, 0))};
  Value total = l.empty({}, l.elementType);
  return l.emitSerial([&] {
    // Every position is written, and only a true one is kept.
    Values found = l.loop(
        length, {positions, l.index(0)},
        [&](ArrayRef<Scalar> i, ValueRange now) {
          Scalar count = l.scalar(now[1]);
          return Values{l.insert(i[0], now[0], count),
                        l.extract(op.getMask(), i).select(count + 1, count)};
        });
    Values cleared = l.emitFor(
        l.getExtent(found[1]), length, 1, found[0], [&](Extent i, Values now) {
          return Values{l.insert(l.index(0), now[0], l.index(i))};
        });
    return Values{cleared[0], l.insert(l.scalar(found[1]), total, {})};
  });
}

namespace {
/// Takes candidates from a heap only until enough are kept, and compares each
/// with those that are.
class Suppressor {
public:
  Suppressor(Lowering &l, SuppressOp op)
      : l(l), op(op), heap{l, /*hasFirstOnTop=*/true},
        count(l.getShape(op.getScores())[2]), limit(l.getResultShape()[2]) {}

  Value run() {
    Type i64 = l.elementType;
    if (count.is(0))
      return l.fill(l.getResultShape(), l.constant(i64, -1));
    Type number = Scalar::getComputeType(getElementType(op.getScores()));
    Values tensors = {
        l.empty(count, l.getIntegerType(number.getIntOrFloatBitWidth())),
        l.empty(count, i64), l.empty({4, limit}, number),
        l.empty(l.getResultShape(), i64)};
    return l.emitSerial([&] {
      return Values{l.loop(ArrayRef(l.getResultShape()).drop_back(), tensors,
                           [&](ArrayRef<Scalar> line, ValueRange carried) {
                             return suppress(line[0], line[1], carried);
                           })[kResult]};
    })[0];
  }

private:
  /// The carried values that follow the heap's.
  enum : uint8_t { kKeptBoxes = 2, kResult, kWaiting, kKept };

  /// Returns the state of the heap, and its size.
  Values collect(Scalar batch, Scalar category, ValueRange state) {
    Values found = l.loop(
        count, {state[0], state[1], l.index(0)},
        [&](ArrayRef<Scalar> i, ValueRange now) {
          Scalar score = l.extract(op.getScores(), {batch, category, i[0]});
          Scalar size = l.scalar(now[2]), next = size + 1;
          Values grown =
              heap.set(now, size, {toSortKey(l, score, false), i[0]});
          grown[2] =
              op.getAbove()
                  ? (score > l.extract(op.getAbove(), {})).select(next, size)
                  : next;
          return grown;
        });
    Values built = heap.build(
        {found[0], found[1]}, l.getExtent(found[2]),
        [&](ValueRange now, Scalar place) { return heap.get(now, place); });
    built.push_back(found[2]);
    return built;
  }

  Scalar overlaps(ArrayRef<Scalar> box, Value keptBoxes, Scalar kept) {
    auto other = [&](int64_t i) {
      return l.extract(keptBoxes, {l.index(i), kept});
    };
    auto shared = [&](int64_t axis) {
      Scalar low = other(axis), high = other(axis + 2);
      low = (low > box[axis]).select(low, box[axis]);
      return (high < box[axis + 2]).select(high, box[axis + 2]) - low;
    };
    auto measure = [&]() -> Value {
      Scalar height = shared(0), width = shared(1);
      Scalar intersection = height * width;
      Scalar areas = box[2] - box[0], rest = other(2);
      areas = areas * (box[3] - box[1]);
      rest = rest - other(0);
      Scalar right = other(3);
      areas = areas + rest * (right - other(1));
      Scalar ratio = intersection / (areas - intersection);
      Scalar exceeds = ratio > l.extract(op.getOverlap(), {});
      exceeds = exceeds & (height > 0);
      return exceeds & (width > 0);
    };
    // Most pairs lie apart, which one axis shows.
    return l.scalar(l.emitIfValue(
        shared(0) > 0, measure, [&] { return l.constant(l.getI1Type(), 0); }));
  }

  Values suppress(Scalar batch, Scalar category, ValueRange carried) {
    Values found = collect(batch, category, carried);
    auto goesOn = [&](Values now) {
      Scalar hasRoom = l.scalar(now[kKept]) < l.index(limit);
      return hasRoom & (l.scalar(now[kWaiting]) > 0);
    };
    auto takeNext = [&](Values now) {
      Scalar index = l.extract(now[1], l.index(0)).to(l.getIndexType());
      Scalar waiting = l.scalar(now[kWaiting]) - 1, kept = l.scalar(now[kKept]);
      Values next = heap.pop(now, waiting);
      Scalars box;
      for (int64_t i = 0; i < 4; ++i)
        box.push_back(l.extract(op.getBoxes(), {batch, index, l.index(i)}));
      // Ends at `kept`, or one past it if a box overlaps.
      Scalar end = l.scalar(l.emitWhile(
          Value(l.index(0)), [&](Values i) { return l.scalar(i[0]) < kept; },
          [&](Values i) {
            Scalar other = l.scalar(i[0]);
            return Values{
                overlaps(box, now[kKeptBoxes], other).select(kept, other) + 1};
          })[0]);
      Value boxes = now[kKeptBoxes];
      for (auto [i, coordinate] : llvm::enumerate(box))
        boxes = l.insert(coordinate, boxes, {l.index(i), kept});
      Value result = l.insert(index, now[kResult], {batch, category, kept});
      next.append(
          {boxes, result, waiting, (end > kept).select(kept, kept + 1)});
      return next;
    };
    Values last = l.emitWhile({found[0], found[1], carried[kKeptBoxes],
                               carried[kResult], found[2], l.index(0)},
                              goesOn, takeNext);
    last[kResult] =
        l.emitFor(l.getExtent(last[kKept]), limit, 1, last[kResult],
                  [&](Extent i, Values now) {
                    return Values{l.insert(l.index(-1), now[0],
                                           {batch, category, l.index(i)})};
                  })[0];
    last.truncate(kWaiting);
    return last;
  }

  Lowering &l;
  SuppressOp op;
  Heap heap;
  Extent count, limit;
};
} // namespace

void nn::populateSelectionLowerings(LoweringSet patterns) {
  addLowerings<PartialSortOp, TopKOp>(
      patterns, [](Lowering &l, auto op) { return lowerSort(l, op); });
  addLowerings<CompactOp>(patterns, lowerCompact);
  addLowerings<SuppressOp>(patterns, [](Lowering &l, SuppressOp op) {
    return Suppressor(l, op).run();
  });
}
