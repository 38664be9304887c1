// Attention with an online softmax, and the queries along the lanes. Keys and
// values are then what the register tile broadcasts, so neither is packed, and
// the softmax never reduces across a vector.
//
//   for each head of the keys, and some panels of its queries     one task
//     for each block of keys that one of them sees
//       for each panel that sees the block
//         scores[key, query]  = keys * queries
//         weights             = exp(scores - the maximum so far)
//         sums[feature, query] = rescaled sums + values^T * weights

#include "PassDetail.h"
#include "RegisterTile.h"
#include "Transpose.h"

#include "nn/Dialect/Kernel/IR/Attention.h"

namespace mlir::nn::kernel {

namespace {
class AttentionEmitter {
public:
  AttentionEmitter(CpuAttr cpu, const AttendShape &shape,
                   ScoreTileAttr schedule)
      : b(shape.b), cpu(cpu), shape(shape), lanes(cpu.getLanes(b.getF32Type())),
        vectors(schedule.getVectors()), panel(vectors * lanes),
        tileRows(schedule.getRows()), mostPanels(schedule.getPanels()),
        block(schedule.getBlock()), type(Width(lanes).of(b.getF32Type())) {}

  void run() {
    Extent all = ceilDiv(shape.queries, panel) * shape.group;
    Shape sizes = {shape.batch, shape.keyHeads, ceilDiv(all, mostPanels)};
    Extent cycles =
        shape.batch * all * shape.keys *
        (shape.keyHeads * vectors * (shape.depth + shape.width) / 2);
    emitTasks(b, product(sizes), cycles, [&](Extent task) {
      Shape position = delinearize(task, sizes);
      row = position[0];
      keyHead = position[1];
      // Early queries see fewer keys, so they alternate with late ones.
      Extent half = position[2] / 2;
      firstPanel =
          b.select(b.isEqual(position[2] % 2, 0), half, sizes[2] - 1 - half) *
          mostPanels;
      panels = min(all - firstPanel, mostPanels);
      emitTask();
    });
  }

private:
  /// One panel of the task, and its memory.
  struct Panel {
    Extent head, first, last;
    Pointer queries, sums, maximum, total;
  };

  int64_t roundToLanes(int64_t count) const {
    return llvm::alignTo(count, lanes);
  }
  int64_t getPanelFloats() const {
    return (roundToLanes(shape.depth) + roundToLanes(shape.width) + 2) * panel;
  }
  Scalar load(const Pointer &from) const {
    return b.scalar(from.load(b, lanes));
  }

  Panel locate(Extent number) const {
    Panel p;
    p.head = keyHead * shape.group + (firstPanel + number) % shape.group;
    p.first = (firstPanel + number) / shape.group * panel;
    p.last = min(p.first + panel, shape.queries) - 1;
    p.queries = (memory + number * getPanelFloats()).rebase(b);
    p.sums = p.queries + roundToLanes(shape.depth) * panel;
    p.total = p.sums + roundToLanes(shape.width) * panel;
    p.maximum = p.total + panel;
    return p;
  }

  void forEachPanel(function_ref<void(const Panel &)> body) {
    b.emitFor(0, panels, 1, [&](Extent number) { body(locate(number)); });
  }

  void emitTask() {
    auto allocate = [&](int64_t count) {
      return Pointer::allocate(b, b.getF32Type(), count);
    };
    memory = allocate(mostPanels * getPanelFloats());
    keys = allocate(llvm::alignTo(block, tileRows) * shape.depth);
    values = allocate(block * shape.width);
    scores = allocate(llvm::alignTo(block, tileRows) * panel);
    if (shape.mask)
      mask = allocate(roundToLanes(block) * panel);
    if (shape.bias)
      bias = allocate(roundToLanes(block) * panel);

    forEachPanel([&](const Panel &p) {
      turnIn(shape.query, p, 0, shape.depth, p.queries, shape.factor);
    });
    if (!shape.maySkipKeys() || !shape.blindRowsNeedKeys()) {
      sweep(b.constant(b.getI1Type(), shape.maySkipKeys()));
    } else {
      // If a query saw nothing, the task starts again with every key.
      b.emitFor(0, 2, 1, [&](Extent turn) {
        Value isFirst = b.isEqual(turn, 0);
        b.emitIf(b.emitIfValue(
                     isFirst, [&] { return isFirst; },
                     [&] { return hasBlindQuery(); }),
                 [&] { sweep(isFirst); });
      });
    }
    forEachPanel([&](const Panel &p) { turnOut(p); });
  }

  Value hasBlindQuery() {
    return b.emitFor(
        0, panels, 1, {b.constant(b.getI1Type(), 0)},
        [&](Extent number, Values found) {
          Scalar isBlind = b.scalar(locate(number).maximum.load(b, panel)) <
                           shape.scoring.fill / 2;
          return Values{b.scalar(found[0]) |
                        b.scalar(vector::ReductionOp::create(
                            b, vector::CombiningKind::OR, isBlind))};
        })[0];
  }

  /// Copies `count` columns of the panel's rows to `to`, as [column, query].
  /// Rows past the last repeat it.
  void turnIn(const Access &access, const Panel &p, Extent begin, Extent count,
              const Pointer &to, double factor = 1) {
    b.emitFor(0, panel, lanes, [&](Extent lane) {
      forEachVector(b, 0, count, lanes, [&](Extent column, Width width) {
        Values square;
        for (int64_t i = 0; i < lanes; ++i)
          square.push_back(
              loadFloats(access,
                         {row, p.head, min(p.first + lane + i, p.last),
                          begin + column},
                         width) *
              factor);
        for (auto [i, vector] : llvm::enumerate(transposeSquare(b, square)))
          (to + ((column + i) * panel + lane)).store(b, vector, lanes);
      });
    });
  }

  void turnOut(const Panel &p) {
    Pointer turned = Pointer::allocate(b, b.getF32Type(), lanes * lanes);
    b.emitFor(0, p.last + 1 - p.first, lanes, [&](Extent lane) {
      Scalar total = load(p.total + lane);
      forEachVector(b, 0, shape.width, lanes, [&](Extent column, Width width) {
        Values square;
        for (int64_t i = 0; i < lanes; ++i)
          square.push_back(shape.finish(
              load(p.sums + ((column + i) * panel + lane)), total));
        for (auto [i, vector] : llvm::enumerate(transposeSquare(b, square)))
          (turned + i * lanes).store(b, vector, lanes);
        Extent first = p.first + lane;
        b.emitFor(0, min(p.last + 1 - first, lanes), 1, [&](Extent i) {
          Pointer::at(shape.output, {row, p.head, first + i, column})
              .store(b, load(turned + i * lanes).to(shape.output.elementType),
                     width);
        });
      });
    });
  }

  Scalar loadFloats(const Access &access, ArrayRef<Extent> position,
                    Width width) {
    Scalar stored = b.scalar(
        Pointer::at(access, position).load(b, width, access.strides.back()));
    if (stored.isFloat())
      return stored.to(b.getF32Type());
    return stored.select(b.constant(type, 1), 0);
  }

  /// Takes every panel through its keys.
  void sweep(Value skips) {
    forEachPanel([&](const Panel &p) {
      // The totals follow the sums.
      b.emitFor(
          0, (roundToLanes(shape.width) + 1) * panel, lanes,
          [&](Extent i) { (p.sums + i).store(b, b.constant(type, 0), lanes); });
      p.maximum.store(b,
                      b.constant(Width(panel).of(b.getF32Type()),
                                 AttendShape::kLeastMaximum),
                      panel);
    });
    auto [begin, end] =
        shape.getKeys(locate(0).first, locate(panels - 1).last, skips);
    b.emitFor(begin, end, block, [&, end = end](Extent first) {
      Extent count = min(end - first, block);
      stage(shape.key, first, count, shape.depth, keys);
      stage(shape.value, first, count, shape.width, values);
      forEachPanel([&](const Panel &p) {
        auto [from, to] = shape.getKeys(p.first, p.last, skips);
        Extent seen = shape.highest ? min(to - first, count) : count;
        b.emitIf(b.both(b.isLess(0, seen), b.isLess(from, first + count)),
                 [&] { meet(p, first, seen, skips); });
      });
    });
  }

  /// Copies a block, as f32.
  void stage(const Access &access, Extent first, Extent count, int64_t features,
             const Pointer &to) {
    Pointer from = Pointer::at(access, {row, keyHead, first}).rebase(b);
    forEachVector(b, 0, count * features, lanes, [&](Extent i, Width width) {
      (to + i).store(b, b.scalar((from + i).load(b, width)).widen(), width);
    });
  }

  /// Whether the lanes of a panel read the same mask or bias.
  static bool isShared(const Access &access) { return access.strides[2].is(0); }

  void stageTerm(const Access &access, const Panel &p, Extent first,
                 Extent count, const Pointer &to) {
    if (!isShared(access))
      return turnIn(access, p, first, count, to);
    forEachVector(b, 0, count, lanes, [&](Extent key, Width width) {
      (to + key).store(
          b, loadFloats(access, {row, p.head, 0, first + key}, width), lanes);
    });
  }

  Scalar loadTerm(const Access &access, const Pointer &staged, Extent key,
                  int64_t vector) {
    return isShared(access)
               ? b.scalar((staged + key).load(b, lanes, /*stride=*/0))
               : load(staged + (key * panel + vector * lanes));
  }

  Value showsAnyKey(Extent count) {
    Extent floats = isShared(*shape.mask) ? count : count * panel;
    Value shown = b.emitFor(0, floats, lanes, {b.constant(type, 0)},
                            [&](Extent i, Values sum) {
                              return Values{b.scalar(sum[0]) + load(mask + i)};
                            })[0];
    return vector::ReductionOp::create(b, vector::CombiningKind::OR,
                                       b.scalar(shown) > 0);
  }

  void meet(const Panel &p, Extent first, Extent count, Value skips) {
    Value isNeeded = b.constant(b.getI1Type(), 1);
    if (shape.mask) {
      stageTerm(*shape.mask, p, first, count, mask);
      isNeeded = (!b.scalar(skips)) | b.scalar(showsAnyKey(count));
    }
    b.emitIf(isNeeded, [&] {
      if (shape.bias)
        stageTerm(*shape.bias, p, first, count, bias);
      // What the last tile computes past `count` is never read.
      b.emitFor(0, count, tileRows, [&](Extent key) {
        Values sums =
            emitPlainTile(b, cpu, {keys + key * shape.depth, shape.depth},
                          {p.queries, panel}, tileRows, panel, shape.depth);
        for (auto [i, sum] : llvm::enumerate(sums))
          (scores + (key * panel + i * lanes)).store(b, sum, lanes);
      });
      addValues(p, count, weigh(p, count, adjustScores(p, first, count)));
    });
  }

  Values loadPanel(const Pointer &from) {
    Values loaded;
    for (int64_t j = 0; j < vectors; ++j)
      loaded.push_back(load(from + j * lanes));
    return loaded;
  }

  /// Returns the new maxima, which ignore NaN.
  Values adjustScores(const Panel &p, Extent first, Extent count) {
    auto toLanes = [&](Extent number) {
      return b.scalar(splat(b, b.index(number).to(b.getI32Type()), lanes));
    };
    Values initial = loadPanel(p.maximum);
    for (int64_t j = 0; j < vectors; ++j) {
      Scalar query = toLanes(p.first + j * lanes) +
                     b.scalar(emitLaneNumbers(b, lanes, b.getI32Type()));
      initial.push_back(toLanes(first) - query.min(toLanes(p.last)));
    }
    Values maxima =
        b.emitFor(0, count, 1, initial, [&](Extent key, Values now) {
          for (int64_t j = 0; j < vectors; ++j) {
            Pointer place = scores + (key * panel + j * lanes);
            Scalar product = load(place), diagonal = b.scalar(now[vectors + j]);
            Scalar isSeen =
                shape.mask ? loadTerm(*shape.mask, mask, key, j) > 0 : Scalar();
            Scalar score = shape.adjust(
                product, diagonal, isSeen,
                shape.bias ? loadTerm(*shape.bias, bias, key, j) : Scalar());
            if (Value(score) != product)
              place.store(b, score, lanes);
            now[j] = (score > b.scalar(now[j])).select(score, b.scalar(now[j]));
            now[vectors + j] = diagonal + 1;
          }
          return now;
        });
    maxima.truncate(vectors);
    return maxima;
  }

  /// Turns the scores into weights, and returns what rescales the earlier ones.
  Values weigh(const Panel &p, Extent count, const Values &maxima) {
    Values totals = b.emitFor(
        0, count, 1, Values(vectors, b.constant(type, 0)),
        [&](Extent key, Values now) {
          for (int64_t j = 0; j < vectors; ++j) {
            Pointer place = scores + (key * panel + j * lanes);
            Scalar weight =
                (load(place) - b.scalar(maxima[j])).apply<math::ExpOp>();
            place.store(b, weight, lanes);
            now[j] = b.scalar(now[j]) + weight;
          }
          return now;
        });
    Values factors;
    for (int64_t j = 0; j < vectors; ++j) {
      Pointer maximum = p.maximum + j * lanes, total = p.total + j * lanes;
      factors.push_back(
          (load(maximum) - b.scalar(maxima[j])).apply<math::ExpOp>());
      maximum.store(b, maxima[j], lanes);
      total.store(b, emitMultiplyAdd(b, load(total), factors[j], totals[j]),
                  lanes);
    }
    return factors;
  }

  void addValues(const Panel &p, Extent count, const Values &factors) {
    auto addTile = [&](Extent feature, int64_t rows) {
      Values sums = emitPlainTile(
          b, cpu, {values + feature, shape.width, /*isTransposed=*/true},
          {scores, panel}, rows, panel, count);
      for (auto [i, sum] : llvm::enumerate(sums)) {
        Pointer place = p.sums + (feature * panel + i * lanes);
        place.store(b,
                    emitMultiplyAdd(b, load(place), factors[i % vectors], sum),
                    lanes);
      }
    };
    // Tiles differ by a row at most, since a short one would wait on its sums.
    int64_t tiles = llvm::divideCeil(shape.width, tileRows),
            rows = shape.width / tiles;
    int64_t split = shape.width % tiles * (rows + 1);
    b.emitFor(0, split, rows + 1,
              [&](Extent feature) { addTile(feature, rows + 1); });
    b.emitFor(split, shape.width, rows,
              [&](Extent feature) { addTile(feature, rows); });
  }

  Kit &b;
  CpuAttr cpu;
  const AttendShape &shape;
  int64_t lanes, vectors, panel, tileRows, mostPanels, block;
  VectorType type;
  // Of the task being emitted.
  Extent row, keyHead, firstPanel, panels;
  Pointer memory, keys, values, scores, mask, bias;
};
} // namespace

void emitAttention(Kit &b, CpuAttr cpu, AttendOp op) {
  AttendShape shape(b, op);
  auto emitPanels = [&] {
    AttentionEmitter(cpu, shape, getSchedule<ScoreTileAttr>(op)).run();
  };
  Value parts = op.getParts();
  if (!parts)
    emitPanels();
  else
    b.emitIf(b.isLess(getSizes(b, parts)[2], shape.queries), emitPanels,
             [&] { emitAttentionInParts(cpu, shape, parts); });
}

} // namespace mlir::nn::kernel
