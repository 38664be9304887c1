// The transforms of Winograd convolution, on vectors of
// channels. The points are 0, 1, -1, for the larger tile also 2 and -2, and
// infinity.

#include "Kernels.h"
#include "PassDetail.h"

namespace mlir::nn::kernel {

namespace {
struct Arithmetic {
  Value add(Value x, Value y) const { return b.scalar(x) + b.scalar(y); }
  Value subtract(Value x, Value y) const { return b.scalar(x) - b.scalar(y); }
  /// x + factor * y
  Value add(Value x, double factor, Value y) const {
    return emitMultiplyAdd(b, b.constant(y.getType(), factor), y, x);
  }

  /// G g. For integers it is scaled by 2, or by 24 but for the last row's 12.
  Values transformKernel(ArrayRef<Value> g, int64_t tile) const {
    bool isFloat = b.scalar(g[0]).isFloat();
    double whole = isFloat ? 1 : tile == 2 ? 2 : 24;
    auto scale = [&](Value x, double divisor) -> Value {
      return b.scalar(x) * (whole / divisor);
    };
    Value even = add(g[0], g[2]);
    if (tile == 2)
      return {scale(g[0], 1), scale(add(even, g[1]), 2),
              scale(subtract(even, g[1]), 2), scale(g[2], 1)};
    Value far = add(g[0], 4, g[2]);
    return {scale(g[0], 4),
            scale(add(even, g[1]), -6),
            scale(subtract(even, g[1]), -6),
            scale(add(far, 2, g[1]), 24),
            scale(add(far, -2, g[1]), 24),
            scale(g[2], isFloat ? 1 : 2)};
  }

  /// Takes that scale out of an integer result, which may have wrapped.
  Value unscale(Value value, int64_t tile) const {
    Scalar x = b.scalar(value);
    if (x.isFloat())
      return x;
    // 24 * 24 is 9 * 64, and 9 times this is 1 in 32 bits.
    constexpr int32_t inverseOfNine = 0x38e38e39;
    x = tile == 2 ? x : x * inverseOfNine;
    return x.apply<arith::ShRSIOp>(x.like(tile == 2 ? 2 : 6));
  }

  /// B' d
  Values transformInput(ArrayRef<Value> d) const {
    if (d.size() == 4)
      return {subtract(d[0], d[2]), add(d[1], d[2]), subtract(d[2], d[1]),
              subtract(d[1], d[3])};
    Value even1 = add(d[4], -4, d[2]), odd1 = add(d[3], -4, d[1]);
    Value even2 = subtract(d[4], d[2]), odd2 = subtract(d[3], d[1]);
    return {add(even2, 4, subtract(d[0], d[2])),
            add(even1, odd1),
            subtract(even1, odd1),
            add(even2, 2, odd2),
            add(even2, -2, odd2),
            add(subtract(d[5], d[3]), -4, odd2)};
  }

  /// A' m
  Values transformOutput(ArrayRef<Value> m) const {
    Value even1 = add(m[1], m[2]), odd1 = subtract(m[1], m[2]);
    if (m.size() == 4)
      return {add(m[0], even1), subtract(odd1, m[3])};
    Value even2 = add(m[3], m[4]), odd2 = subtract(m[3], m[4]);
    Value last = b.scalar(m[5]).isFloat() ? m[5] : add(m[5], m[5]);
    return {add(add(m[0], even1), even2), add(odd1, 2, odd2),
            add(even1, 4, even2), add(add(odd1, 8, odd2), last)};
  }

  Kit &b;
};
} // namespace

/// Applies `transform` along both axes of a square that `read` gives.
static void transformSquare(int64_t side,
                            function_ref<Values(ArrayRef<Value>)> transform,
                            function_ref<Value(int64_t, int64_t)> read,
                            function_ref<void(int64_t, int64_t, Value)> write) {
  SmallVector<Values> columns;
  for (int64_t x = 0; x < side; ++x) {
    Values column;
    for (int64_t y = 0; y < side; ++y)
      column.push_back(read(y, x));
    columns.push_back(transform(column));
  }
  for (size_t y = 0; y < columns[0].size(); ++y) {
    Values row = llvm::map_to_vector(columns, [&](Values &c) { return c[y]; });
    for (auto [x, value] : llvm::enumerate(transform(row)))
      write(y, x, value);
  }
}

/// Emits a task for each tile of `points`, with its position and its elements.
static void forEachTile(Kit &b, int64_t lanes, Value points,
                        function_ref<void(ArrayRef<Extent>, Pointer)> body) {
  Layout layout = Layout::of(b, points);
  ArrayRef<Extent> tiles = ArrayRef(layout.sizes).take_front(3);
  emitTasks(b, product(tiles), product(layout.sizes) / lanes * 4,
            [&](Extent tile) {
              Pointer first{layout.buffer, layout.elementType,
                            tile * layout.strides[2]};
              body(delinearize(tile, tiles), first.rebase(b));
            });
}

void emitWinogradInput(Kit &b, CpuAttr cpu, WinogradInputOp op) {
  int64_t tile = op.getTile(), side = tile + 2,
          lanes = cpu.getLanes(op.getOutput().getType().getElementType());
  int64_t channels = op.getOutput().getType().getShape().back();
  Access image = Access::of(b, op.getImage(), b.getMultiDimIdentityMap(4));
  Shape sizes = getSizes(b, op.getImage());
  Arithmetic arithmetic{b};
  forEachTile(
      b, lanes, op.getOutput(), [&](ArrayRef<Extent> at, Pointer points) {
        Extent top = at[1] * tile - op.getTop(),
               left = at[2] * tile - op.getLeft();
        Pointer corner = Pointer::at(image, {at[0], top, left}).rebase(b);
        SmallVector<Pointer> pixels;
        for (int64_t y = 0; y < side; ++y)
          for (int64_t x = 0; x < side; ++x) {
            Value inside = b.isInside(top + y, sizes[1]);
            inside = b.both(inside, b.isInside(left + x, sizes[2]));
            pixels.push_back((corner + image.distance({0, y, x}))
                                 .orZeros(b, inside, channels));
          }
        forEachVector(b, 0, channels, lanes, [&](Extent c, Width width) {
          transformSquare(
              side,
              [&](ArrayRef<Value> d) { return arithmetic.transformInput(d); },
              [&](int64_t y, int64_t x) {
                return (pixels[y * side + x] + c).load(b, width);
              },
              [&](int64_t y, int64_t x, Value value) {
                (points + (c + (y * side + x) * channels))
                    .store(b, value, width);
              });
        });
      });
}

void emitWinogradWeights(Kit &b, CpuAttr cpu, WinogradWeightsOp op) {
  constexpr int64_t chunk = 4096;
  Layout from = Layout::of(b, op.getKernels()),
         to = Layout::of(b, op.getOutput());
  int64_t side = op.getTile() + 2, lanes = cpu.getLanes(to.elementType);
  Extent length = product(ArrayRef(to.sizes).drop_front());
  Arithmetic arithmetic{b};
  auto transform = [&](Extent i, Width width) {
    transformSquare(
        3,
        [&](ArrayRef<Value> g) {
          return arithmetic.transformKernel(g, op.getTile());
        },
        [&](int64_t y, int64_t x) -> Value {
          Pointer tap{from.buffer, from.elementType, length * (y * 3 + x) + i};
          return b.scalar(tap.load(b, width)).to(to.elementType);
        },
        [&](int64_t y, int64_t x, Value value) {
          Pointer{to.buffer, to.elementType, length * (y * side + x) + i}.store(
              b, value, width);
        });
  };
  Extent whole = length - length % lanes;
  emitTasks(b, ceilDiv(whole, chunk), product(to.sizes) / lanes * 2,
            [&](Extent task) {
              b.emitFor(task * chunk, min(task * chunk + chunk, whole), lanes,
                        [&](Extent i) { transform(i, lanes); });
            });
  forEachVector(b, whole, length, lanes, transform);
}

void emitWinogradOutput(Kit &b, CpuAttr cpu, WinogradOutputOp op) {
  int64_t tile = op.getTile(), side = tile + 2,
          lanes = cpu.getLanes(b.getF32Type());
  Shape sizes = b.extents(op.getSizes());
  Tail tail(b, op);
  Arithmetic arithmetic{b};
  // Only the last tiles along an axis can overhang the image.
  auto exists = [&](Extent start, int64_t offset, Extent size) -> Value {
    Extent rest = size % tile;
    if (offset == 0 || rest.is(0) || offset < rest.getStaticOr(0))
      return {};
    return b.isLess(start + offset, size);
  };
  forEachTile(
      b, lanes, op.getProducts(), [&](ArrayRef<Extent> at, Pointer points) {
        Extent top = at[1] * tile, left = at[2] * tile;
        forEachVector(b, 0, sizes[3], lanes, [&](Extent c, Width width) {
          transformSquare(
              side,
              [&](ArrayRef<Value> m) { return arithmetic.transformOutput(m); },
              [&](int64_t y, int64_t x) {
                return (points + (c + sizes[3] * (y * side + x)))
                    .load(b, width);
              },
              [&](int64_t y, int64_t x, Value value) {
                auto finish = [&] {
                  tail.emit({at[0], top + y, left + x, c},
                            arithmetic.unscale(value, tile), width);
                };
                Value inside = exists(top, y, sizes[1]);
                inside = b.both(inside, exists(left, x, sizes[2]));
                inside ? b.emitIf(inside, finish) : finish();
              });
        });
      });
}

} // namespace mlir::nn::kernel
