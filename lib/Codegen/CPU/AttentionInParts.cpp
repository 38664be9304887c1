// Attention for a few queries, as in a decoding step. Here the keys lie along
// the lanes, and are read once, in place, for all the heads that share them.
//
// The keys are cut into parts by their number alone, so the result does not
// depend on the threads. Each part leaves its weighted sums, its maximum and
// its total weight, and a second step merges those.

#include "PassDetail.h"
#include "RegisterTile.h"
#include "Transpose.h"

#include "nn/Dialect/Kernel/IR/Attention.h"

namespace mlir::nn::kernel {

namespace {
class PartEmitter {
public:
  PartEmitter(CpuAttr cpu, const AttendShape &shape, Value room)
      : b(shape.b), cpu(cpu), shape(shape), lanes(cpu.getLanes(b.getF32Type())),
        depth(llvm::alignTo(shape.depth, lanes)),
        width(llvm::alignTo(shape.width, lanes)),
        type(Width(lanes).of(b.getF32Type())),
        parts(Access::of(b, room, b.getMultiDimIdentityMap(5))),
        length(max(roundUp(ceilDiv(shape.keys, getSizes(b, room)[3]), block),
                   2 * block)),
        count(ceilDiv(shape.keys, length)) {}

  void run() {
    Shape sizes = {shape.batch, shape.keyHeads, shape.queries, count};
    Extent rows = shape.batch * shape.queries * (shape.keyHeads * shape.group);
    emitTasks(b, product(sizes), rows * shape.keys * ((depth + width) / lanes),
              [&](Extent task) { emitPart(delinearize(task, sizes)); });
    sizes = {shape.batch, shape.keyHeads * shape.group, shape.queries};
    emitTasks(b, rows, rows * count * width,
              [&](Extent task) { merge(delinearize(task, sizes)); });
  }

private:
  static constexpr int64_t block = 64;

  /// The memory of one head of the group.
  struct Head {
    Extent number;
    Pointer query, sums, total, maximum, factor, scores;
  };

  int64_t getHeadFloats() const { return depth + width + 3 * lanes + block; }
  Scalar load(const Pointer &from) const {
    return b.scalar(from.load(b, lanes));
  }
  Scalar reduce(vector::CombiningKind kind, Value vector) const {
    return b.scalar(
        splat(b, vector::ReductionOp::create(b, kind, vector), lanes));
  }

  Head locate(Extent member) const {
    Head head;
    head.number = keyHead * shape.group + member;
    head.query = memory + member * getHeadFloats();
    head.sums = head.query + depth;
    head.total = head.sums + width;
    head.maximum = head.total + lanes;
    head.factor = head.maximum + lanes;
    head.scores = head.factor + lanes;
    return head;
  }

  void forEachHead(function_ref<void(const Head &)> body) {
    b.emitFor(0, shape.group, 1, [&](Extent member) { body(locate(member)); });
  }

  void emitPart(ArrayRef<Extent> position) {
    row = position[0];
    keyHead = position[1];
    query = position[2];
    memory =
        Pointer::allocate(b, b.getF32Type(), shape.group * getHeadFloats());
    forEachHead([&](const Head &head) {
      forEachVector(b, 0, shape.depth, lanes, [&](Extent i, Width active) {
        Value stored = Pointer::at(shape.query, {row, head.number, query, i})
                           .load(b, active);
        (head.query + i)
            .store(b, b.scalar(stored).widen() * shape.factor, lanes);
      });
      // The total follows the sums.
      b.emitFor(0, width + lanes, lanes, [&](Extent i) {
        (head.sums + i).store(b, b.constant(type, 0), lanes);
      });
      head.maximum.store(b, b.constant(type, AttendShape::kLeastMaximum),
                         lanes);
    });

    auto [begin, end] = shape.getKeys(query, query, maySkip());
    end = min(end, (position[3] + 1) * length);
    b.emitFor(max(begin, position[3] * length), end, block,
              [&, end = end](Extent first) {
                Extent keys = min(end - first, block);
                forEachVector(b, 0, keys, lanes, [&](Extent key, Width active) {
                  prefetch(shape.key, first + key + lanes, shape.depth);
                  prefetch(shape.value, first + key, shape.width);
                  forEachHead([&](const Head &head) {
                    (head.scores + key)
                        .store(b, score(head, first + key, active), lanes);
                  });
                });
                forEachHead([&](const Head &head) { weigh(head, keys); });
                addValues(first, keys);
              });

    forEachHead([&](const Head &head) {
      Pointer to = Pointer::at(parts, {row, head.number, query, position[3]});
      forEachVector(b, 0, shape.width, lanes, [&](Extent i, Width active) {
        (to + i).store(b, load(head.sums + i), active);
      });
      (to + shape.width).storeScalar(b, head.maximum.loadScalar(b));
      (to + (shape.width + 1))
          .storeScalar(b, vector::ReductionOp::create(
                              b, vector::CombiningKind::ADD, load(head.total)));
    });
  }

  /// Fetches a vector's worth of tokens. Memory serves keys and values together
  /// faster than in turns.
  void prefetch(const Access &access, Extent token, int64_t features) {
    if (!cpu.getPrefetches())
      return;
    Pointer first = Pointer::at(access, {row, keyHead, token}).rebase(b);
    b.emitFor(0, lanes * features,
              cacheLineBytes / getStorageBytes(access.elementType),
              [&](Extent i) { (first + i).prefetch(b, /*level=*/1); });
  }

  Value maySkip() {
    auto read = [&](const Access &access, ArrayRef<Extent> position) {
      return Pointer::at(access, position).loadScalar(b);
    };
    return b.emitFor(
        0, shape.group, 1, {b.constant(b.getI1Type(), 1)},
        [&](Extent member, Values all) {
          return Values{
              b.both(all[0], shape.maySkipBeyondBand(row, locate(member).number,
                                                     query, read))};
        })[0];
  }

  /// A vector of scores, with minus infinity in the lanes that have no key.
  Value score(const Head &head, Extent first, Width active) {
    Pointer keys = Pointer::at(shape.key, {row, keyHead, first}).rebase(b);
    Values dots = forEachVector(
        b, 0, shape.depth, lanes, Values(lanes, b.constant(type, 0)),
        [&](Extent i, Width features, Values now) {
          Value x = load(head.query + i);
          for (auto [key, dot] : llvm::enumerate(now)) {
            Pointer place =
                keys + (min(key, active.active - 1) * shape.depth + i);
            dot = emitMultiplyAdd(
                b, x, b.scalar(place.load(b, features)).widen(), dot);
          }
          return now;
        });
    auto read = [&](const std::optional<Access> &access) {
      return access ? b.scalar(Pointer::at(*access,
                                           {row, head.number, query, first})
                                   .load(b, active, access->strides.back()))
                          .widen()
                    : Scalar();
    };
    Scalar diagonal =
        b.scalar(splat(b, b.index(first - query).to(b.getI32Type()), lanes));
    diagonal = diagonal + b.scalar(emitLaneNumbers(b, lanes, b.getI32Type()));
    Scalar isSeen = read(shape.mask), added = read(shape.bias);
    Scalar scores =
        shape.adjust(b.scalar(sumEachVector(b, dots)), diagonal, isSeen, added);
    return active.isFull()
               ? scores
               : b.scalar(active.getMask(b)).select(scores, -HUGE_VAL);
  }

  void weigh(const Head &head, Extent keys) {
    Scalar before = load(head.maximum);
    Value largest =
        b.emitFor(0, keys, lanes, {before}, [&](Extent key, Values now) {
          Scalar scores = load(head.scores + key);
          return Values{
              (scores > b.scalar(now[0])).select(scores, b.scalar(now[0]))};
        })[0];
    Scalar maximum = reduce(vector::CombiningKind::MAXNUMF, largest);
    Scalar factor = (before - maximum).apply<math::ExpOp>();
    Value total = b.emitFor(
        0, keys, lanes, {load(head.total) * factor},
        [&](Extent key, Values now) {
          Scalar weights =
              (load(head.scores + key) - maximum).apply<math::ExpOp>();
          (head.scores + key).store(b, weights, lanes);
          return Values{b.scalar(now[0]) + weights};
        })[0];
    head.total.store(b, total, lanes);
    head.maximum.store(b, maximum, lanes);
    head.factor.store(b, factor, lanes);
  }

  void addValues(Extent first, Extent keys) {
    int64_t rows = 4;
    while (shape.group % rows != 0)
      --rows;
    int64_t most =
        std::min<int64_t>(
            llvm::bit_floor<uint64_t>((cpu.getRegisters() - 4) / rows), 8) *
        lanes;
    Pointer values = Pointer::at(shape.value, {row, keyHead, first});
    b.emitFor(0, shape.group, rows, [&](Extent member) {
      for (int64_t feature = 0; feature < shape.width; feature += most) {
        Values sums =
            emitPlainTile(b, cpu, {locate(member).scores, getHeadFloats()},
                          {values + feature, shape.width}, rows,
                          std::min(most, shape.width - feature), keys);
        int64_t vectors = sums.size() / rows;
        for (auto [i, sum] : llvm::enumerate(sums)) {
          Head head = locate(member + i / vectors);
          Pointer place = head.sums + (feature + i % vectors * lanes);
          place.store(b,
                      emitMultiplyAdd(b, load(place), load(head.factor), sum),
                      lanes);
        }
      }
    });
  }

  void merge(ArrayRef<Extent> position) {
    Pointer first = Pointer::at(parts, position);
    auto read = [&](Extent part, int64_t offset) {
      return b.scalar((first + (part * parts.strides[3] + offset))
                          .load(b, lanes, /*stride=*/0));
    };
    Scalar maximum =
        b.accumulate(count, b.constant(type, AttendShape::kLeastMaximum),
                     [&](ArrayRef<Scalar> part, Scalar best) {
                       Scalar own = read(b.extent(Value(part[0])), shape.width);
                       return (own > best).select(own, best);
                     });
    forEachVector(b, 0, shape.width, lanes, [&](Extent i, Width active) {
      Values merged = b.emitFor(
          0, count, 1, Values(2, b.constant(type, 0)),
          [&](Extent part, Values now) {
            Scalar factor =
                (read(part, shape.width) - maximum).apply<math::ExpOp>();
            Value sums =
                (first + (part * parts.strides[3] + i)).load(b, active);
            return Values{emitMultiplyAdd(b, sums, factor, now[0]),
                          emitMultiplyAdd(b, read(part, shape.width + 1),
                                          factor, now[1])};
          });
      Scalar result = shape.finish(b.scalar(merged[0]), b.scalar(merged[1]));
      (Pointer::at(shape.output, position) + i)
          .store(b, result.to(shape.output.elementType), active);
    });
  }

  Kit &b;
  CpuAttr cpu;
  const AttendShape &shape;
  /// The features are rounded up to whole vectors.
  int64_t lanes, depth, width;
  VectorType type;
  Access parts;
  /// The keys of a part, and the parts in use.
  Extent length, count;
  // Of the task being emitted.
  Extent row, keyHead, query;
  Pointer memory;
};
} // namespace

void emitAttentionInParts(CpuAttr cpu, const AttendShape &shape, Value parts) {
  PartEmitter(cpu, shape, parts).run();
}

} // namespace mlir::nn::kernel
