// Depthwise contractions. A tile is a run of neighbouring pixels by one vector
// of channels, so that the windows of its pixels share their loads.

#include "Kernels.h"
#include "PassDetail.h"

#include "nn/Codegen/Common/Generics.h"
#include "nn/Codegen/Common/Sums.h"

#include <map>

namespace mlir::nn::kernel {

namespace {
class DepthwiseEmitter {
public:
  DepthwiseEmitter(ImplicitLocOpBuilder &b, const Target &target, ContractOp op)
      : b(b), op(op), tail(b, op), sizes(toIndices(b, op.getSizes())),
        lanes(target.lanes(getStorageBytes(op.getSumType()))),
        pixelLoop(op.getColumnLoop() - 1),
        image(Access::of(b, op.getLhs(), op.getLhsMap())) {
    constexpr int64_t longestUnrolled = 32;
    tapLoop = op.getDepthLoop() - 1;
    if (sizes[tapLoop].getStaticOr(longestUnrolled + 1) > longestUnrolled)
      ++tapLoop;
    for (auto [expr, size] : llvm::zip_equal(op.getLhsMap().getResults(),
                                             Axes::of(op.getLhs()).sizes))
      if (!expr.isFunctionOfDim(op.getColumnLoop()))
        axes.push_back(
            {*LinearForm::of(expr, sizes.size()), size.get(b),
             expr.isFunctionOfDim(pixelLoop) || expr.isFunctionOfDim(tapLoop)});
    // Each pixel holds a sum and, for the next tap, an input.
    run = std::min<int64_t>(target.vectorRegisters / 2 - 2, 8);
    if (Index pixels = sizes[pixelLoop]; pixels.getStaticOr(0) > 0)
      run = ceilDiv(pixels, ceilDiv(pixels, run)).getStatic();
  }

  void emit() {
    ArrayRef<Index> lines = ArrayRef(sizes).take_front(pixelLoop);
    emitParallel(
        b, product(lines), product(sizes) / lanes, [&](Index begin, Index end) {
          emitFor(b, begin, end, 1,
                  [&](Index line) { emitLine(delinearize(line, lines)); });
        });
  }

private:
  /// An axis of the image, other than its channels.
  struct Axis {
    LinearForm index;
    Index size;
    /// Whether the index differs between a tile's unrolled loads.
    bool isInner;
  };

  /// Whether no load of the whole tile at pixel `first` leaves an inner axis.
  Value isInterior(SmallVector<Index> position, Index first) {
    position.append({first, 0});
    SmallVector<Index> last = position;
    last[pixelLoop] = first + (run - 1);
    for (Index size : llvm::drop_begin(sizes, position.size()))
      last.push_back(size - 1);
    Value interior = isLess(b, last[pixelLoop], sizes[pixelLoop]);
    for (const Axis &axis : axes)
      for (ArrayRef<Index> corner : {ArrayRef(position), ArrayRef(last)})
        if (axis.isInner)
          interior =
              emitBoth(b, interior,
                       isInside(b, axis.index.evaluate(corner, {}), axis.size));
    return interior;
  }

  void emitLine(const SmallVector<Index> &line) {
    Index pixels = sizes[pixelLoop];
    auto emitEither = [&](Index first) {
      emitIf(
          b, isInterior(line, first), [&] { emitTile(line, first, false); },
          [&] { emitTile(line, first, true); });
    };
    // With a static width, the checks of the first and last tile fold away.
    Index last = (ceilDiv(pixels, run) - 1) * run;
    bool peels = pixels.getStaticOr(0) > 0;
    if (peels)
      emitEither(0);
    if (peels && last.getStatic() > run &&
        matchPattern(isInterior(line, run), m_One()) &&
        matchPattern(isInterior(line, last - run), m_One()))
      emitFor(b, run, last, run,
              [&](Index first) { emitTile(line, first, false); });
    else
      emitFor(b, peels ? run : 0, peels ? last : pixels, run, emitEither);
    if (peels && !last.is(0))
      emitEither(last);
  }

  void emitTile(SmallVector<Index> position, Index first, bool checks) {
    position.append({first, 0});
    int64_t count = min(sizes[pixelLoop] - first, run).getStaticOr(run);
    forEachVector(
        b, 0, sizes[op.getColumnLoop()], lanes, [&](Index c, Width width) {
          position.back() = c;
          Value zero = emitNumber(b, width.of(op.getSumType()), 0);
          Values sums =
              emitWindow(position, Values(count, zero), width, checks);
          for (int64_t i = 0; i < count; ++i) {
            SmallVector<Index> pixel = position;
            pixel[pixelLoop] = first + i;
            auto finish = [&] { tail.emit(pixel, sums[i], width); };
            checks ? emitIf(b, isLess(b, first + i, sizes[pixelLoop]), finish)
                   : finish();
          }
        });
  }

  /// Whether `position` lies inside the inner axes, or inside the others.
  Value isInsideAxes(ArrayRef<Index> position, bool inner) {
    Value inside;
    for (const Axis &axis : axes)
      if (axis.isInner == inner)
        inside =
            emitBoth(b, inside,
                     isInside(b, axis.index.evaluate(position, {}), axis.size));
    return inside;
  }

  Values emitWindow(const SmallVector<Index> &position, const Values &sums,
                    Width width, bool checks) {
    if (position.size() < tapLoop)
      return emitSum(b, 0, sizes[position.size()], 1, sums,
                     [&](Index i, const Values &now) {
                       SmallVector<Index> inner = position;
                       inner.push_back(i);
                       return emitWindow(inner, now, width, checks);
                     });
    Value inside = op.getPadded() ? isInsideAxes(position, false) : Value();
    Index times = inside ? select(b, inside, 1, 0) : 1;
    Values next = emitFor(b, 0, times, 1, sums, [&](Index, const Values &now) {
      return emitTaps(position, now, width, checks);
    });
    return emitFor(b, times, 1, 1, next, [&](Index, const Values &now) {
      return emitPaddingTaps(position, now);
    });
  }

  /// A line of taps in the padding adds zero, unless a weight is not finite.
  Values emitPaddingTaps(const SmallVector<Index> &start, Values sums) {
    Value zero = emitNumber(b, sums[0].getType(), 0), total = zero;
    Pointer weights = locateWeights(start);
    for (int64_t tap = 0; tap < sizes[tapLoop].getStatic(); ++tap)
      total = emitMultiplyAdd(
          b, zero, (weights + tap * *op.getPanel()).load(b, lanes), total);
    for (Value &sum : sums)
      sum = emitMultiplyAdd(b, zero, total, sum);
    return sums;
  }

  /// The first weights of a line of taps.
  Pointer locateWeights(const SmallVector<Index> &start) {
    int64_t panel = *op.getPanel();
    Index channel = start[op.getColumnLoop()], block = channel / panel;
    for (unsigned loop = op.getColumnLoop() + 1; loop <= tapLoop; ++loop)
      block = block * sizes[loop] + (loop < tapLoop ? start[loop] : 0);
    return Pointer{Layout::of(b, op.getRhs()).buffer, op.getSumType(),
                   block * panel + channel % panel}
        .rebase(b);
  }

  Values emitTaps(const SmallVector<Index> &start, Values sums, Width width,
                  bool checks) {
    Pointer weights = locateWeights(start);
    Pointer corner = Pointer::at(b, image, start).rebase(b);

    std::map<SmallVector<int64_t>, Value> loaded;
    for (int64_t tap = 0; tap < sizes[tapLoop].getStatic(); ++tap) {
      Value weight = (weights + tap * *op.getPanel()).load(b, lanes);
      for (auto [i, sum] : llvm::enumerate(sums)) {
        SmallVector<int64_t> key;
        for (const Axis &axis : axes)
          key.push_back(axis.index.coefficients[pixelLoop] * i +
                        axis.index.coefficients[tapLoop] * tap);
        Value &input = loaded[key];
        if (!input) {
          SmallVector<Index> position = start;
          position[pixelLoop] = position[pixelLoop] + i;
          position.push_back(tap);
          Index distance = image.distance(b, Index(i), pixelLoop) +
                           image.distance(b, Index(tap), tapLoop);
          input =
              (corner + distance)
                  .orZeros(b, checks ? isInsideAxes(position, true) : Value(),
                           lanes)
                  .load(b, width);
        }
        sum = emitMultiplyAdd(b, input, weight, sum);
      }
    }
    return sums;
  }

  ImplicitLocOpBuilder &b;
  ContractOp op;
  Tail tail;
  SmallVector<Index> sizes;
  int64_t lanes;
  /// The last row loop, and the loop whose taps are unrolled.
  unsigned pixelLoop, tapLoop;
  Access image;
  SmallVector<Axis> axes;
  /// The pixels of a tile.
  int64_t run;
};
} // namespace

void emitDepthwise(ImplicitLocOpBuilder &b, const Target &target,
                   ContractOp op) {
  DepthwiseEmitter(b, target, op).emit();
}

} // namespace mlir::nn::kernel
