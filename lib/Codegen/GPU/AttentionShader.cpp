// Attention with an online softmax. A workgroup has a few queries of one head,
// and goes through the keys a block at a time. Each invocation scores one key
// of the block, and then adds the whole block's values to its own features.
// With too few workgroups to fill the device, each takes a part of the keys.

#include "ShaderBuilder.h"

#include "nn/Dialect/Kernel/IR/Attention.h"

namespace mlir::nn::kernel {

namespace {
class AttentionShader {
public:
  AttentionShader(ShaderBuilder &shader, AttendOp op)
      : shader(shader), b(shader.b), shape(b, op), f32(b.getF32Type()),
        threads(getSchedule<WorkgroupAttr>(op).getInvocations()),
        fill(getSchedule<WorkgroupAttr>(op).getFill()),
        rows(std::clamp<int64_t>(shape.queries.getStaticOr(4), 1, 4)),
        features(llvm::divideCeil(shape.width, threads)) {}

  void run() {
    sizes = {shape.batch, shape.keyHeads * shape.group,
             ceilDiv(shape.queries, rows)};
    Extent groups = product(sizes);
    parts = shader.countParts(groups, fill, shape.keys);
    if (!parts.is(1)) {
      int64_t bytes = rows * (shape.width + 2) * getBytes(f32);
      buffer = shader.getParts(b.select(isSplit(), groups * parts * bytes, 0),
                               fill * bytes);
    }
    shader.launch("attention", groups * parts, threads,
                  [&](Extent group, Extent invocation) {
                    enter(group / parts, invocation);
                    emitGroup(group);
                  });
    b.emitIf(isSplit(), [&] {
      shader.launch("join", groups, threads,
                    [&](Extent group, Extent invocation) {
                      enter(group, invocation);
                      store(joinParts(group));
                    });
    });
  }

private:
  Scalar load(const Access &access, ArrayRef<Extent> position) {
    return b.scalar(shader.load(access, position)).widen();
  }
  Scalar loadShared(Value memory, Extent index) {
    return b.scalar(shader.loadShared(memory, f32, index));
  }

  Value isSplit() { return b.isLess(1, parts); }

  void enter(Extent group, Extent invocation) {
    Shape position = delinearize(group, sizes);
    row = position[0];
    head = position[1];
    thread = invocation;
    // Queries past the last repeat it.
    queries.clear();
    for (int64_t i = 0; i < rows; ++i)
      queries.push_back(min(position[2] * rows + i, shape.queries - 1));
  }

  /// The maxima, the total weights, and for each feature the weighted sums.
  Values getEmptyState() {
    Values state(rows, b.constant(f32, AttendShape::kLeastMaximum));
    state.append(rows * (1 + features), b.constant(f32, 0));
    return state;
  }

  /// Where a part keeps the invocation's `i`-th number of its state, and
  /// whether that invocation is the one to store it.
  std::pair<Extent, Value> locate(Extent part, int64_t i) {
    Extent start = (part * rows + i % rows) * (shape.width + 2);
    if (i < 2 * rows)
      return {start + i / rows, b.isEqual(thread, 0)};
    Extent feature = thread + (i / rows - 2) * threads;
    return {start + 2 + min(feature, shape.width - 1),
            b.isLess(feature, shape.width)};
  }

  void storePart(Extent part, const Values &state) {
    for (auto [i, number] : llvm::enumerate(state)) {
      auto [index, isOwn] = locate(part, i);
      b.emitIf(isOwn, [&, index = index, number = number] {
        shader.store(number, buffer, index);
      });
    }
  }

  Values joinParts(Extent group) {
    auto add = [&](Extent part, Values state) {
      auto read = [&](int64_t i) {
        return b.scalar(
            shader.load(buffer, f32, locate(group * parts + part, i).first));
      };
      for (int64_t i = 0; i < rows; ++i) {
        Scalar old = b.scalar(state[i]), other = read(i);
        Scalar best = (other > old).select(other, old);
        state[i] = best;
        old = (old - best).apply<math::ExpOp>();
        other = (other - best).apply<math::ExpOp>();
        for (size_t j = rows + i; j < state.size(); j += rows)
          state[j] = b.scalar(state[j]) * old + read(j) * other;
      }
      return state;
    };
    return b.emitFor(0, min(parts, countMostParts(INT32_MAX)), 1,
                     getEmptyState(), add);
  }

  void emitGroup(Extent part) {
    staged = shader.allocateShared(f32, rows * shape.depth);
    scores = shader.allocateShared(f32, rows * threads);
    Value skips;
    for (auto [i, query] : llvm::enumerate(queries)) {
      b.emitFor(thread, shape.depth, threads,
                [&, i = i, query = query](Extent k) {
                  shader.storeShared(load(shape.query, {row, head, query, k}) *
                                         shape.factor,
                                     staged, k + i * shape.depth);
                });
      skips = b.both(skips, shape.maySkipBeyondBand(
                                row, head, query,
                                [&](const Access &access, ArrayRef<Extent> at) {
                                  return shader.load(access, at);
                                }));
    }

    Extent begin, end;
    std::tie(begin, end) =
        shape.getKeys(queries.front(), queries.back(), skips);
    if (!parts.is(1)) {
      Extent span = roundUp(ceilDiv(max(end - begin, 0), parts), threads);
      begin = begin + part % parts * span;
      end = min(begin + span, end);
    }
    Values state = b.emitFor(
        begin, end, threads, getEmptyState(), [&](Extent first, Values now) {
          return addBlock(first, min(end - first, threads), std::move(now));
        });
    b.emitIf(isSplit(), [&] { storePart(part, state); }, [&] { store(state); });
  }

  void store(const Values &state) {
    for (int64_t j = 0; j < features; ++j) {
      Extent feature = thread + j * threads;
      b.emitIf(b.isLess(feature, shape.width), [&] {
        for (auto [i, query] : llvm::enumerate(queries))
          shader.store(shape
                           .finish(b.scalar(state[(2 + j) * rows + i]),
                                   b.scalar(state[rows + i]))
                           .to(shape.output.elementType),
                       shape.output, {row, head, query, feature});
      });
    }
  }

  Scalars score(Extent key) {
    Values dots = b.emitFor(
        0, shape.depth, 1, Values(rows, b.constant(f32, 0)),
        [&](Extent k, Values now) {
          Scalar x = load(shape.key, {row, head / shape.group, key, k});
          for (auto [i, dot] : llvm::enumerate(now))
            dot = b.scalar(dot) + x * loadShared(staged, k + i * shape.depth);
          return now;
        });
    Scalars result;
    for (auto [dot, query] : llvm::zip_equal(dots, queries)) {
      Shape position = {row, head, query, key};
      Scalar isSeen = shape.mask ? load(*shape.mask, position) : Scalar();
      Scalar added = shape.bias ? load(*shape.bias, position) : Scalar();
      result.push_back(shape.adjust(b.scalar(dot),
                                    b.index(key - query).to(b.getI32Type()),
                                    isSeen, added));
    }
    return result;
  }

  /// Gives every invocation's numbers to all, once the last ones are read.
  void share(ArrayRef<Scalar> numbers) {
    gpu::BarrierOp::create(b);
    for (auto [i, number] : llvm::enumerate(numbers))
      shader.storeShared(number, scores, thread + i * threads);
    gpu::BarrierOp::create(b);
  }

  Values addBlock(Extent first, Extent count, Values state) {
    // The first time, this waits for the queries.
    gpu::BarrierOp::create(b);
    Scalars own = score(first + min(thread, count - 1));
    share(own);
    Values maxima = b.emitFor(
        0, count, 1, ValueRange(state).take_front(rows),
        [&](Extent key, Values now) {
          for (auto [i, best] : llvm::enumerate(now)) {
            Scalar other = loadShared(scores, key + i * threads);
            best = (other > b.scalar(best)).select(other, b.scalar(best));
          }
          return now;
        });
    for (auto [weight, maximum] : llvm::zip_equal(own, maxima))
      weight = (weight - b.scalar(maximum)).apply<math::ExpOp>();
    share(own);

    Values zeros(rows * (1 + features), b.constant(f32, 0));
    Values sums = b.emitFor(0, count, 1, zeros, [&](Extent key, Values now) {
      Scalars values = {b.constant(f32, 1)};
      for (int64_t j = 0; j < features; ++j)
        values.push_back(
            load(shape.value, {row, head / shape.group, first + key,
                               min(thread + j * threads, shape.width - 1)}));
      for (auto [i, sum] : llvm::enumerate(now))
        sum = b.scalar(sum) +
              values[i / rows] * loadShared(scores, key + i % rows * threads);
      return now;
    });
    for (int64_t i = 0; i < rows; ++i) {
      Scalar factor =
          (b.scalar(state[i]) - b.scalar(maxima[i])).apply<math::ExpOp>();
      state[i] = maxima[i];
      for (size_t j = i; j < sums.size(); j += rows)
        state[rows + j] =
            b.scalar(state[rows + j]) * factor + b.scalar(sums[j]);
    }
    return state;
  }

  ShaderBuilder &shader;
  Kit &b;
  AttendShape shape;
  Type f32;
  int64_t threads, fill;
  /// The queries of a workgroup, and the features of an invocation.
  int64_t rows, features;
  Shape sizes;
  Extent parts;
  /// [workgroup, part, query, 2 + feature]
  Value buffer;
  Extent row, head, thread;
  Shape queries;
  Value staged, scores;
};
} // namespace

void emitAttentionShader(ShaderBuilder &shader, AttendOp op) {
  AttentionShader(shader, op).run();
}

} // namespace mlir::nn::kernel
