// The transforms of Winograd convolution, on vectors of channels.

#include "Kernels.h"
#include "PassDetail.h"

#include "nn/Dialect/Kernel/IR/Winograd.h"

namespace mlir::nn::kernel {

/// The sum of `shares` times `values`, not all of which are 0.
static Value emitCombination(Kit &b, ArrayRef<double> shares,
                             ArrayRef<Value> values) {
  const double *first = llvm::find(shares, 1);
  if (first == shares.end())
    first = llvm::find_if(shares, [](double share) { return share != 0; });
  Scalar sum = b.scalar(values[first - shares.begin()]) * *first;
  for (auto [share, value] : llvm::zip_equal(shares, values)) {
    if (share == 0 || &share == first)
      continue;
    sum = share == 1 ? sum + b.scalar(value)
          : share == -1
              ? sum - b.scalar(value)
              : b.scalar(emitMultiplyAdd(b, sum.like(share), value, sum));
  }
  return sum;
}

/// Whether two lines of a matrix differ, but only in some of their signs, as
/// those of the points x and -x do.
static bool areMirrored(ArrayRef<double> x, ArrayRef<double> y) {
  return x != y &&
         !llvm::equal(x, y, [](double p, double q) { return p == -q; }) &&
         llvm::equal(x, y, [](double p, double q) {
           return std::abs(p) == std::abs(q);
         });
}

/// `matrix` times `line`. Mirrored columns, or else rows, share their work.
static Values emitLine(Kit &b, Matrix matrix, Values line, bool byColumns) {
  auto getColumn = [&](size_t j) {
    return llvm::map_to_vector(matrix, [&](auto &row) { return row[j]; });
  };
  for (size_t j = 0; byColumns && j + 1 < line.size(); ++j) {
    if (!areMirrored(getColumn(j), getColumn(j + 1)))
      continue;
    Scalar x = b.scalar(line[j]), y = b.scalar(line[j + 1]);
    line[j] = x + y;
    line[j + 1] = x - y;
    for (std::vector<double> &row : matrix)
      std::tie(row[j], row[j + 1]) =
          std::pair((row[j] + row[j + 1]) / 2, (row[j] - row[j + 1]) / 2);
    ++j;
  }
  Values results;
  while (results.size() < matrix.size()) {
    size_t i = results.size();
    if (byColumns || i + 1 == matrix.size() ||
        !areMirrored(matrix[i], matrix[i + 1])) {
      results.push_back(emitCombination(b, matrix[i], line));
      continue;
    }
    SmallVector<double> same, opposite;
    double factor = 0;
    for (auto [x, y] : llvm::zip_equal(matrix[i], matrix[i + 1])) {
      same.push_back(x == y ? x : 0);
      opposite.push_back(x == y ? 0 : x);
      factor = x == y ? factor : x;
    }
    for (double &share : opposite)
      share /= factor;
    Value even = emitCombination(b, same, line),
          odd = emitCombination(b, opposite, line);
    for (double share : {factor, -factor})
      results.push_back(emitCombination(b, {1, share}, {even, odd}));
  }
  return results;
}

/// Applies one of the matrices of each axis to a box, whose elements `read` and
/// `write` know by their row-major positions.
static void transformBox(Kit &b, ArrayAttr axes, Type element,
                         Matrix WinogradMatrices::*which,
                         function_ref<Value(int64_t)> read,
                         function_ref<void(int64_t, Value)> write) {
  std::vector<Matrix> matrices;
  int64_t outer = 1, inner = 1;
  for (WinogradAxisAttr axis : getWinogradAxes(axes))
    if (axis.getPoints() > 1) {
      matrices.push_back(WinogradMatrices(axis, element.isInteger()).*which);
      inner *= matrices.back()[0].size();
    }
  Values box;
  for (auto [axis, matrix] : llvm::enumerate(matrices)) {
    int64_t from = matrix[0].size(), to = matrix.size();
    inner /= from;
    Values next(outer * to * inner);
    for (int64_t n = 0; n < outer * inner; ++n) {
      auto locate = [&](int64_t length, int64_t k) {
        return (n / inner * length + k) * inner + n % inner;
      };
      Values line;
      for (int64_t k = 0; k < from; ++k)
        line.push_back(axis ? box[locate(from, k)] : read(locate(from, k)));
      line = emitLine(b, matrix, line, which == &WinogradMatrices::output);
      for (auto [k, value] : llvm::enumerate(line)) {
        next[locate(to, k)] = value;
        if (axis + 1 == matrices.size())
          write(locate(to, k), value);
      }
    }
    box = std::move(next);
    outer *= to;
  }
}

/// Emits a task for each tile of `points`. `body` takes its batch and the
/// position of its first result, and its elements.
static void forEachTile(Kit &b, int64_t lanes, Value points, ArrayAttr axes,
                        ValueRange first,
                        function_ref<void(Shape, Pointer)> body) {
  Layout layout = Layout::of(b, points);
  ArrayRef<Extent> tiles = ArrayRef(layout.sizes).drop_back(2);
  emitTasks(b, product(tiles), product(layout.sizes) / lanes * 4,
            [&](Extent tile) {
              Shape start = delinearize(tile, tiles);
              Pointer own{layout.buffer, layout.elementType, layout.offset};
              for (auto [index, stride] : llvm::zip(start, layout.strides))
                own = own + index * stride;
              for (auto [index, offset] : llvm::zip(start, first))
                index = index + b.extent(offset);
              for (auto [i, axis] : llvm::enumerate(getWinogradAxes(axes)))
                start[i + 1] = axis.getStart(start[i + 1]);
              body(start, own.rebase(b));
            });
}

/// The offsets, in the image, of the elements of a box of `count` along each
/// axis. Each starts with a 0 for the batch.
static std::vector<Shape> listBox(ArrayRef<WinogradAxisAttr> axes,
                                  int64_t (WinogradAxisAttr::*count)() const) {
  std::vector<Shape> offsets = {{0}};
  for (WinogradAxisAttr axis : axes)
    for (const Shape &outer : std::exchange(offsets, {}))
      for (int64_t i = 0; i < (axis.*count)(); ++i)
        offsets.emplace_back(outer).push_back(i * axis.getDilation());
  return offsets;
}

void emitWinogradInput(Kit &b, CpuAttr cpu, WinogradInputOp op) {
  ShapedType type = op.getOutput().getType();
  int64_t lanes = cpu.getLanes(type.getElementType()),
          channels = type.getShape().back();
  SmallVector<WinogradAxisAttr> axes = getWinogradAxes(op.getAxes());
  Shape sizes = getSizes(b, op.getImage());
  Access image =
      Access::of(b, op.getImage(), b.getMultiDimIdentityMap(sizes.size()));
  auto transformTile = [&](Shape start, Pointer points) {
    for (auto [i, axis] : llvm::enumerate(axes))
      start[i + 1] = start[i + 1] * axis.getStride() - axis.getBefore();
    Pointer corner = Pointer::at(image, start).rebase(b);
    SmallVector<Pointer> pixels;
    for (const Shape &offset : listBox(axes, &WinogradAxisAttr::getPoints)) {
      Value inside;
      for (size_t i = 1; i < offset.size(); ++i)
        inside = b.both(inside, b.isInside(start[i] + offset[i], sizes[i]));
      pixels.push_back(
          (corner + image.distance(offset)).orZeros(b, inside, channels));
    }
    forEachVector(b, 0, channels, lanes, [&](Extent c, Width width) {
      transformBox(
          b, op.getAxes(), image.elementType, &WinogradMatrices::input,
          [&](int64_t i) { return (pixels[i] + c).load(b, width); },
          [&](int64_t i, Value value) {
            (points + (c + i * channels)).store(b, value, width);
          });
    });
  };
  forEachTile(b, lanes, op.getOutput(), op.getAxes(), op.getFirst(),
              transformTile);
}

void emitWinogradWeights(Kit &b, CpuAttr cpu, WinogradWeightsOp op) {
  constexpr int64_t chunk = 4096;
  Layout from = Layout::of(b, op.getKernels()),
         to = Layout::of(b, op.getOutput());
  int64_t lanes = cpu.getLanes(to.elementType);
  Extent length = product(ArrayRef(to.sizes).drop_front());
  auto transform = [&](Extent i, Width width) {
    transformBox(
        b, op.getAxes(), to.elementType, &WinogradMatrices::kernel,
        [&](int64_t tap) -> Value {
          Pointer stored{from.buffer, from.elementType, length * tap + i};
          return b.scalar(stored.load(b, width)).to(to.elementType);
        },
        [&](int64_t point, Value value) {
          Pointer{to.buffer, to.elementType, length * point + i}.store(b, value,
                                                                       width);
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

/// Takes the matrices' scale out of an integer result, which may have wrapped.
static Value unscale(Scalar x, ArrayRef<WinogradAxisAttr> axes) {
  if (x.isFloat())
    return x;
  APInt scale(32, 1);
  for (WinogradAxisAttr axis : axes)
    scale *= WinogradMatrices(axis, /*whole=*/true).scale;
  unsigned twos = scale.countr_zero();
  x = x * scale.lshr(twos).multiplicativeInverse().getSExtValue();
  return x.apply<arith::ShRSIOp>(x.like(twos));
}

void emitWinogradOutput(Kit &b, CpuAttr cpu, WinogradOutputOp op) {
  int64_t lanes = cpu.getLanes(b.getF32Type());
  SmallVector<WinogradAxisAttr> axes = getWinogradAxes(op.getAxes());
  std::vector<Shape> offsets = listBox(axes, &WinogradAxisAttr::getOutputs);
  Shape sizes = b.extents(op.getSizes());
  Tail tail(b, op);
  auto finish = [&](Shape position, const Shape &offset, Extent channel,
                    Value value, Width width) {
    Value inside;
    for (auto [i, axis] : llvm::enumerate(axes)) {
      position[i + 1] = position[i + 1] + offset[i + 1];
      // Only the last tiles along an axis can overhang the image.
      Extent rest = sizes[i + 1] % (axis.getOutputs() * axis.getDilation());
      int64_t furthest = offset[i + 1].getStatic() + axis.getDilation() - 1;
      if (!rest.is(0) && furthest >= rest.getStaticOr(1))
        inside = b.both(inside, b.isLess(position[i + 1], sizes[i + 1]));
    }
    position.push_back(channel);
    auto emit = [&] {
      tail.emit(position, unscale(b.scalar(value), axes), width);
    };
    inside ? b.emitIf(inside, emit) : emit();
  };
  auto transformTile = [&](Shape start, Pointer points) {
    forEachVector(b, 0, sizes.back(), lanes, [&](Extent c, Width width) {
      transformBox(
          b, op.getAxes(), points.element, &WinogradMatrices::output,
          [&](int64_t i) {
            return (points + (c + sizes.back() * i)).load(b, width);
          },
          [&](int64_t i, Value value) {
            finish(start, offsets[i], c, value, width);
          });
    });
  };
  forEachTile(b, lanes, op.getProducts(), op.getAxes(), {}, transformTile);
}

} // namespace mlir::nn::kernel
