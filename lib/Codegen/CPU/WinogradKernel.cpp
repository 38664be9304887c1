// The input and output transforms of Winograd convolution, on vectors of
// channels. The points are 0, 1, -1, for the larger tile also 2 and -2, and
// infinity.

#include "Kernels.h"
#include "PassDetail.h"

namespace mlir::nn::kernel {

namespace {
struct Arithmetic {
  Value add(Value x, Value y) const { return arith::AddFOp::create(b, x, y); }
  Value subtract(Value x, Value y) const {
    return arith::SubFOp::create(b, x, y);
  }
  /// x + factor * y
  Value add(Value x, double factor, Value y) const {
    return vector::FMAOp::create(b, b.constant(y.getType(), factor), y, x);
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
    return {add(add(m[0], even1), even2), add(odd1, 2, odd2),
            add(even1, 4, even2), add(add(odd1, 8, odd2), m[5])};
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
          lanes = cpu.getLanes(b.getF32Type());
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
                  tail.emit({at[0], top + y, left + x, c}, value, width);
                };
                Value inside = exists(top, y, sizes[1]);
                inside = b.both(inside, exists(left, x, sizes[2]));
                inside ? b.emitIf(inside, finish) : finish();
              });
        });
      });
}

} // namespace mlir::nn::kernel
