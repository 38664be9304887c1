// Depthwise contractions. A tile is a run of neighbouring pixels by one vector
// of channels, so that the windows of its pixels share their loads.
//
// Three pixels under a line of three taps need five loads, and not nine:
//
//   input    x0  x1  x2  x3  x4
//   pixel 0  w0  w1  w2
//   pixel 1      w0  w1  w2
//   pixel 2          w0  w1  w2

#include "Kernels.h"
#include "PassDetail.h"

#include "nn/Support/Sums.h"

#include <map>

namespace mlir::nn::kernel {

namespace {
class DepthwiseEmitter {
public:
  DepthwiseEmitter(Kit &b, CpuAttr cpu, ContractOp op)
      : b(b), op(op), tail(b, op), sizes(b.extents(op.getSizes())),
        symbols(b.extents(op.getSymbols())),
        lanes(cpu.getLanes(op.getSumType())), pixelLoop(op.getColumnLoop() - 1),
        image(Access::of(b, op.getLhs(), op.getLhsMap(), symbols)),
        packed(Access::of(b, op.getRhs(), op.getRhsMap(), symbols)),
        run(getSchedule<PixelRunAttr>(op).getPixels()) {
    constexpr int64_t longestUnrolled = 32;
    tapLoop = op.getDepthLoop() - 1;
    // A long line stays a loop, and the depth of 1 is unrolled in its place.
    if (sizes[tapLoop].getStaticOr(longestUnrolled + 1) > longestUnrolled)
      ++tapLoop;
    for (auto [expr, size] :
         llvm::zip_equal(op.getLhsMap().getResults(), getSizes(b, op.getLhs())))
      if (!expr.isFunctionOfDim(op.getColumnLoop()))
        axes.push_back(
            {*LinearForm::of(expr, sizes.size()), size,
             expr.isFunctionOfDim(pixelLoop) || expr.isFunctionOfDim(tapLoop)});
  }

  void emit() {
    ArrayRef<Extent> lines = ArrayRef(sizes).take_front(pixelLoop);
    emitTasks(b, product(lines), product(sizes) / lanes,
              [&](Extent line) { emitLine(delinearize(line, lines)); });
  }

private:
  /// An axis of the image, other than its channels.
  struct Axis {
    LinearForm index;
    Extent size;
    /// Whether the index differs between a tile's unrolled loads.
    bool isInner;
  };

  /// Whether no load of the whole tile at pixel `first` leaves an inner axis.
  Value isInterior(Shape position, Extent first) {
    position.append({first, 0});
    Shape last = position;
    last[pixelLoop] = first + (run - 1);
    for (Extent size : llvm::drop_begin(sizes, position.size()))
      last.push_back(size - 1);
    Value interior = b.isLess(last[pixelLoop], sizes[pixelLoop]);
    for (const Axis &axis : axes)
      for (ArrayRef<Extent> corner : {ArrayRef(position), ArrayRef(last)})
        if (axis.isInner)
          interior =
              b.both(interior, b.isInside(axis.index.evaluate(corner, symbols),
                                          axis.size));
    return interior;
  }

  /// The tiles of one line. Those at its ends check each load, the others none.
  void emitLine(const Shape &line) {
    Extent pixels = sizes[pixelLoop];
    auto emitEither = [&](Extent first) {
      b.emitIf(
          isInterior(line, first), [&] { emitTile(line, first, false); },
          [&] { emitTile(line, first, true); });
    };
    // With a static width, the checks of the first and last tile fold away.
    Extent last = (ceilDiv(pixels, run) - 1) * run;
    bool peels = pixels.getStaticOr(0) > 0;
    if (peels)
      emitEither(0);
    if (peels && last.getStatic() > run &&
        matchPattern(isInterior(line, run), m_One()) &&
        matchPattern(isInterior(line, last - run), m_One()))
      b.emitFor(run, last, run,
                [&](Extent first) { emitTile(line, first, false); });
    else
      b.emitFor(peels ? run : 0, peels ? last : pixels, run, emitEither);
    if (peels && !last.is(0))
      emitEither(last);
  }

  /// One run of pixels, through all channels. With `checks`, loads may fall in
  /// the padding and pixels past the line's end.
  void emitTile(Shape position, Extent first, bool checks) {
    position.append({first, 0});
    int64_t count = min(sizes[pixelLoop] - first, run).getStaticOr(run);
    forEachVector(
        b, 0, sizes[op.getColumnLoop()], lanes, [&](Extent c, Width width) {
          position.back() = c;
          Value zero = b.constant(width.of(op.getSumType()), 0);
          Values sums =
              emitWindow(position, Values(count, zero), width, checks);
          bool areWhole = !checks || matchPattern(b.isLess(first + (count - 1),
                                                           sizes[pixelLoop]),
                                                  m_One());
          if (areWhole && width.isFull() && tail.countTogether() > 1)
            return finishTogether(position, sums);
          for (int64_t i = 0; i < count; ++i) {
            Shape pixel = position;
            pixel[pixelLoop] = first + i;
            auto finish = [&] { tail.emit(pixel, sums[i], width); };
            checks ? b.emitIf(b.isLess(first + i, sizes[pixelLoop]), finish)
                   : finish();
          }
        });
  }

  /// Finishes the pixels from `position` on, in even groups.
  void finishTogether(Shape position, ArrayRef<Value> sums) {
    for (size_t groups = llvm::divideCeil(sums.size(), tail.countTogether());
         groups > 0; --groups) {
      SmallVector<Shape> pixels(sums.size() / groups);
      for (Shape &pixel : pixels) {
        pixel = position;
        position[pixelLoop] = position[pixelLoop] + 1;
      }
      tail.emitTogether(pixels, sums.take_front(pixels.size()));
      sums = sums.drop_front(pixels.size());
    }
  }

  /// Whether `position` lies inside the inner axes, or inside the others.
  Value isInsideAxes(ArrayRef<Extent> position, bool inner) {
    Value inside;
    for (const Axis &axis : axes)
      if (axis.isInner == inner)
        inside =
            b.both(inside, b.isInside(axis.index.evaluate(position, symbols),
                                      axis.size));
    return inside;
  }

  /// The window loops after `position`. A line of taps that lies in the padding
  /// is skipped by a loop of one or no iteration, which `addInBlocks` sees
  /// through.
  Values emitWindow(const Shape &position, const Values &sums, Width width,
                    bool checks) {
    if (position.size() < tapLoop)
      return emitSum(b, 0, sizes[position.size()], 1, sums,
                     [&](Extent i, const Values &now) {
                       Shape inner = position;
                       inner.push_back(i);
                       return emitWindow(inner, now, width, checks);
                     });
    Value inside = op.getPadded() ? isInsideAxes(position, false) : Value();
    Extent times = inside ? b.select(inside, 1, 0) : 1;
    Values next = b.emitFor(0, times, 1, sums, [&](Extent, const Values &now) {
      return emitTaps(position, now, width, checks);
    });
    return b.emitFor(times, 1, 1, next, [&](Extent, const Values &now) {
      return emitPaddingTaps(position, now);
    });
  }

  /// A line of taps in the padding adds zero, unless a weight is not finite.
  Values emitPaddingTaps(const Shape &start, Values sums) {
    Value zero = b.constant(sums[0].getType(), 0), total = zero;
    Pointer weights = locateWeights(start);
    for (int64_t tap = 0; tap < sizes[tapLoop].getStatic(); ++tap)
      total = emitMultiplyAdd(
          b, zero, load(weights + tap * *op.getPanel(), lanes), total);
    for (Value &sum : sums)
      sum = emitMultiplyAdd(b, zero, total, sum);
    return sums;
  }

  /// A vector of either operand, in the type of the sums.
  Value load(const Pointer &pointer, Width width) {
    return b.scalar(pointer.load(b, width)).to(op.getSumType());
  }

  /// The first weights of a line of taps.
  Pointer locateWeights(const Shape &start) {
    int64_t panel = *op.getPanel();
    Extent channel = start[op.getColumnLoop()], block = channel / panel;
    for (unsigned loop = op.getColumnLoop() + 1; loop <= tapLoop; ++loop)
      block = block * sizes[loop] + (loop < tapLoop ? start[loop] : 0);
    return (Pointer::at(packed, {}) + (block * panel + channel % panel))
        .rebase(b);
  }

  /// One unrolled line of taps. An input that several pixels need loads once.
  Values emitTaps(const Shape &start, Values sums, Width width, bool checks) {
    Pointer weights = locateWeights(start);
    Pointer corner = Pointer::at(image, start).rebase(b);

    std::map<SmallVector<int64_t>, Value> loaded;
    for (int64_t tap = 0; tap < sizes[tapLoop].getStatic(); ++tap) {
      Value weight = load(weights + tap * *op.getPanel(), lanes);
      for (auto [i, sum] : llvm::enumerate(sums)) {
        // The input's place, relative to the tile's corner.
        SmallVector<int64_t> key;
        for (const Axis &axis : axes)
          key.push_back(axis.index.coefficients[pixelLoop] * i +
                        axis.index.coefficients[tapLoop] * tap);
        Value &input = loaded[key];
        if (!input) {
          Shape position = start;
          position[pixelLoop] = position[pixelLoop] + i;
          position.push_back(tap);
          Extent distance = image.distance(Extent(i), pixelLoop) +
                            image.distance(Extent(tap), tapLoop);
          Value inside = checks ? isInsideAxes(position, true) : Value();
          input = load((corner + distance).orZeros(b, inside, lanes), width);
        }
        sum = emitMultiplyAdd(b, input, weight, sum);
      }
    }
    return sums;
  }

  Kit &b;
  ContractOp op;
  Tail tail;
  Shape sizes, symbols;
  int64_t lanes;
  /// The last row loop, and the loop whose taps are unrolled.
  unsigned pixelLoop, tapLoop;
  Access image, packed;
  SmallVector<Axis> axes;
  /// The pixels of a tile.
  int64_t run;
};
} // namespace

LogicalResult emitDepthwise(Kit &b, CpuAttr cpu, ContractOp op) {
  if (int64_t lanes = cpu.getLanes(op.getSumType());
      *op.getPanel() % lanes != 0)
    return op.emitOpError("needs a panel of whole vectors of ") << lanes;
  DepthwiseEmitter(b, cpu, op).emit();
  return success();
}

} // namespace mlir::nn::kernel
