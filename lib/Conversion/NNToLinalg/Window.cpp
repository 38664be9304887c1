//===- Window.cpp - Lowers the ops that slide a window --------------------===//
//
// Each is a parallel generic whose body loops over the window's taps and
// gathers, even where the op's definition scatters. NamedWindow.cpp has the
// forms that upstream names.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::nn;

using Indices = ArrayRef<Scalar>;

namespace {
/// The cell of the input that one tap reads for one element of the result.
struct Cell {
  /// Always within the input.
  Scalars indices;
  /// False if the tap reads nothing.
  Scalar isReal;
};

/// Relates the positions of a window op's result to those of its input.
struct Taps {
  template <typename OpT>
  Taps(Lowering &l, OpT op)
      : l(l), window(op.getWindow()), axes(op.getOrder().getSpatialAxes()),
        input(l.getShape(op.getInput())),
        kernel(window.kernel.begin(), window.kernel.end()),
        channelAxis(op.getOrder().indexOf('C')) {
    if constexpr (llvm::is_one_of<OpT, MaxPoolOp, AveragePoolOp>::value)
      overhangs = op.getRounding() != Rounding::Floor;
  }

  /// Where `tap` of window `at` lies along spatial axis `i` of the input.
  Scalar getPosition(Indices at, Indices tap, size_t i) const {
    Scalar offset = tap[i] * window.dilations[i] - window.padsBegin[i];
    return at[axes[i]] * window.strides[i] + offset;
  }

  /// For an op whose result has an element per window.
  Cell forward(Indices at, Indices tap) const {
    Cell cell{Scalars(at), l.constant(l.getI1Type(), 1)};
    for (auto [i, axis] : llvm::enumerate(axes)) {
      if (only.value_or(i) != i)
        continue;
      Scalar &position = cell.indices[axis] = getPosition(at, tap, i);
      if (!overhangs && !window.padsBegin[i] && !window.padsEnd[i])
        continue;
      Scalar extent = l.index(input[axis]);
      cell.isReal = cell.isReal & position.isWithin(extent);
      position = position.clampIndex(extent);
    }
    return cell;
  }

  /// For an op whose input has an element per window.
  Cell backward(Indices at, Indices tap) const {
    Cell cell{Scalars(at), l.constant(l.getI1Type(), 1)};
    for (auto [i, axis] : llvm::enumerate(axes)) {
      Scalar start =
          at[axis] + window.padsBegin[i] - tap[i] * window.dilations[i];
      Scalar position =
          (start / window.strides[i]).clampIndex(l.index(input[axis]));
      cell.isReal = cell.isReal & (position * window.strides[i] == start);
      cell.indices[axis] = position;
    }
    return cell;
  }

  /// `Kit::accumulate` over those taps that can reach `at` from a window of
  /// the input. Along an axis they lie a stride apart, unless it is dilated.
  Scalar accumulateBackward(
      Indices at, Scalar initial,
      function_ref<Scalar(Indices tap, const Cell &, Scalar)> body) const {
    Shape counts;
    SmallVector<int64_t> steps;
    for (auto [size, stride, dilation] :
         llvm::zip(kernel, window.strides, window.dilations)) {
      steps.push_back(dilation == 1 ? stride : 1);
      counts.push_back(ceilDiv(size, steps.back()));
    }
    return l.accumulate(counts, initial, [&](Indices turn, Scalar sum) {
      Scalars tap;
      Scalar exists = l.constant(l.getI1Type(), 1);
      for (auto [i, axis] : llvm::enumerate(axes)) {
        Scalar phase = (at[axis] + window.padsBegin[i]).asUnsigned() % steps[i];
        tap.push_back(turn[i] * steps[i] + phase);
        if (window.kernel[i] % steps[i] == 0)
          continue;
        exists = exists & (tap[i] < window.kernel[i]);
        tap[i] = tap[i].min(window.kernel[i] - 1);
      }
      Cell cell = backward(at, tap);
      cell.isReal = cell.isReal & exists;
      return body(tap, cell, sum);
    });
  }

  /// Whether a tap in the padding may read the nearest cell instead, because
  /// its window holds that one too.
  bool holdsNearestCells() const {
    for (size_t i = 0; i < axes.size(); ++i)
      if (window.dilations[i] != 1 ||
          std::max(window.padsBegin[i], window.padsEnd[i]) >= window.kernel[i])
        return false;
    return !overhangs;
  }

  /// Whether pooling along one axis at a time takes fewer reads.
  bool paysToSeparate() const {
    constexpr double write = 4;
    double reads = 0, cells = 1, cost = 1;
    for (size_t i = 0; i < axes.size(); ++i) {
      // Along the last axis of memory, a read is shuffled or tested for the
      // edge.
      cost = size_t(axes[i]) + 1 == input.size() ? 4 : 1;
      reads = reads * window.strides[i] + window.kernel[i] * cost + write;
      cells *= window.kernel[i];
    }
    return reads < cells * cost + write;
  }

  /// Joins what `read` gives for each cell of a window of `image`, and makes
  /// the op's result with `finish`.
  Value pool(Value image, Scalar neutral,
             function_ref<Scalar(Scalar, Scalar)> join,
             function_ref<Scalar(Scalar, const Cell &)> read,
             function_ref<Scalar(Scalar, Indices)> finish) const {
    Taps pass = *this;
    auto joinWindow = [&](Indices at) {
      return l.accumulate(pass.kernel, neutral, [&](Indices tap, Scalar all) {
        Cell cell = pass.forward(at, tap);
        return join(all, read(l.extract(image, cell.indices), cell));
      });
    };
    for (size_t i = 0; paysToSeparate() && i < axes.size(); ++i) {
      pass.only = i;
      pass.kernel.assign(axes.size(), 1);
      pass.kernel[i] = kernel[i];
      if (i + 1 == axes.size())
        break;
      Shape shape = pass.input;
      shape[axes[i]] = l.getResultShape()[axes[i]];
      image = l.map(shape, l.computeType, {}, [&](Indices) {
        return joinWindow(l.getIndices(shape.size()));
      });
      pass.input = shape;
    }
    return l.generate([&](Indices at) { return finish(joinWindow(at), at); });
  }

  Scalar readOrZero(Value tensor, const Cell &cell) const {
    return cell.isReal.select(l.extract(tensor, cell.indices), 0);
  }

  Lowering &l;
  Window window;
  SmallVector<int64_t> axes;
  Shape input, kernel;
  int64_t channelAxis;
  bool overhangs = false;
  /// If set, the window slides along this spatial axis alone.
  std::optional<size_t> only;
};
} // namespace

template <typename OpT>
static Value lowerConvolution(Lowering &l, OpT op) {
  constexpr bool isTransposed = std::is_same_v<OpT, DeconvOp>;
  Taps taps(l, op);
  OrderAttr order = op.getWeightOrder();
  Extent inputs = floorDiv(taps.input[taps.channelAxis], op.getGroups());
  Extent outputs =
      max(floorDiv(l.getResultShape()[taps.channelAxis], op.getGroups()), 1);

  return l.generate([&](Indices at) {
    Scalar feature = at[taps.channelAxis];
    Scalar group =
        op.getGroups() == 1 ? l.index(0) : feature / l.index(outputs);
    Scalar firstChannel = group * l.index(inputs);
    Scalars weight(order.getRank());
    weight[order.indexOf('N')] =
        isTransposed ? feature - group * l.index(outputs) : feature;

    auto addTap = [&](Indices tap, Cell cell, Scalar sum) {
      for (auto [axis, index] : llvm::zip(order.getSpatialAxes(), tap))
        weight[axis] = index;
      return l.accumulate(inputs, sum, [&](Indices c, Scalar partial) {
        Scalar channel = cell.indices[taps.channelAxis] = firstChannel + c[0];
        weight[order.indexOf('C')] = isTransposed ? channel : c[0];
        Scalar w = l.extract(op.getWeights(), weight);
        // A tap that reads nothing adds nothing, even if its weight is
        // infinite.
        if (isTransposed)
          w = cell.isReal.select(w, 0);
        return partial + taps.readOrZero(op.getInput(), cell) * w;
      });
    };
    Scalar zero = l.constant(l.computeType, 0);
    if (isTransposed)
      return taps.accumulateBackward(at, zero, addTap);
    return l.accumulate(taps.kernel, zero, [&](Indices tap, Scalar sum) {
      return addTap(tap, taps.forward(at, tap), sum);
    });
  });
}

static Value lower(Lowering &l, ConvOp op) {
  return l.named ? lowerToNamedOp(l, op) : lowerConvolution(l, op);
}

static Value lower(Lowering &l, DeconvOp op) { return lowerConvolution(l, op); }

static Value lower(Lowering &l, MaxPoolOp op) {
  if (Value result = l.named ? lowerToNamedOp(l, op) : Value())
    return result;
  Taps taps(l, op);
  bool isUnsigned = op.getIsUnsigned(), clamps = taps.holdsNearestCells();
  Scalar lowest = l.constant(l.computeType, 0)
                      .asUnsigned(isUnsigned)
                      .limit(/*highest=*/false);
  return taps.pool(
      op.getInput(), lowest,
      [&](Scalar best, Scalar x) { return best.asUnsigned(isUnsigned).max(x); },
      [&](Scalar x, const Cell &cell) {
        return clamps ? x : cell.isReal.select(x, lowest);
      },
      [](Scalar best, Indices) { return best; });
}

static Value lower(Lowering &l, AveragePoolOp op) {
  Taps taps(l, op);
  const Window &window = taps.window;
  bool countsPadding = op.getDivisor() != Divisor::Real;
  auto countsAll = [&](size_t i) {
    bool isPadded = window.padsBegin[i] || window.padsEnd[i];
    return op.getDivisor() == Divisor::Window ||
           (!taps.overhangs && (countsPadding || !isPadded));
  };
  // The cells of one spatial axis that count, for the window at `at`.
  auto countCells = [&](Indices at, size_t i) {
    if (countsAll(i))
      return l.constant(l.computeType, window.kernel[i]);
    int64_t begin = countsPadding ? window.padsBegin[i] : 0;
    int64_t end = countsPadding ? window.padsEnd[i] : 0;
    Scalar extent = l.index(taps.input[taps.axes[i]] + (begin + end));
    if (window.dilations[i] == 1) {
      Scalar first =
          taps.getPosition(at, Scalars(i + 1, l.index(0)), i) + begin;
      Scalar last = (first + window.kernel[i]).min(extent);
      return (last - first.max(0)).max(0).to(l.getI32Type()).to(l.computeType);
    }
    return l.accumulate(
        taps.kernel[i], l.constant(l.computeType, 0), [&](Indices k, Scalar n) {
          Scalar position = taps.getPosition(at, Scalars(i + 1, k[0]), i);
          return (position + begin).isWithin(extent).select(n + 1, n);
        });
  };

  auto countAll = [&](Indices at) {
    Scalar count = countCells(at, 0);
    for (size_t i = 1; i < window.getRank(); ++i)
      count = count * countCells(at, i);
    return count;
  };

  if (!l.named)
    return taps.pool(
        op.getInput(), l.constant(l.computeType, 0), std::plus<Scalar>(),
        [](Scalar x, const Cell &cell) { return cell.isReal.select(x, 0); },
        [&](Scalar sum, Indices at) { return sum / countAll(at); });
  Value sums = lowerToNamedOp(l, op);
  if (llvm::all_of(llvm::seq(window.getRank()), countsAll))
    return l.map({sums}, [&](Indices x) { return x[0] / countAll({}); });
  Shape pixels = l.getResultShape();
  pixels[taps.channelAxis] = pixels[op.getOrder().indexOf('N')] = 1;
  Value counts = l.map(pixels, l.computeType, {}, [&](Indices) {
    return countAll(l.getIndices(pixels.size()));
  });
  return l.map({sums, Indexed::broadcast(counts, pixels.size())},
               [](Indices x) { return x[0] / x[1]; });
}

static Value lower(Lowering &l, UnpoolOp op) {
  Taps taps(l, op);
  return l.generate([&](Indices at) {
    return taps.accumulateBackward(at, l.constant(l.computeType, 0),
                                   [&](Indices, const Cell &cell, Scalar sum) {
                                     return sum + taps.readOrZero(op.getInput(),
                                                                  cell);
                                   });
  });
}

template <typename OpT>
static Scalars toInputOrder(OpT op, Indices at) {
  return applyPermutation(at,
                          op.getResultOrder().getPermutationTo(op.getOrder()));
}

static Value lower(Lowering &l, Im2ColOp op) {
  Taps taps(l, op);
  return l.generate([&](Indices resultAt) {
    Scalars at = toInputOrder(op, resultAt), tap(taps.kernel.size());
    Scalar channels = l.index(max(taps.input[taps.channelAxis], 1));
    Scalar rest = at[taps.channelAxis] / channels;
    at[taps.channelAxis] = at[taps.channelAxis] % channels;
    for (size_t i = tap.size(); i-- > 0;) {
      tap[i] = rest % taps.window.kernel[i];
      rest = rest / taps.window.kernel[i];
    }
    return taps.readOrZero(op.getInput(), taps.forward(at, tap));
  });
}

static Value lower(Lowering &l, Col2ImOp op) {
  Taps taps(l, op);
  Extent channels = l.getResultShape()[op.getResultOrder().indexOf('C')];
  return l.generate([&](Indices resultAt) {
    Scalars at = toInputOrder(op, resultAt);
    auto addTap = [&](Indices tap, Cell cell, Scalar sum) {
      Scalar number = tap[0];
      for (size_t i = 1; i < tap.size(); ++i)
        number = number * taps.window.kernel[i] + tap[i];
      cell.indices[taps.channelAxis] =
          at[taps.channelAxis] + number * l.index(channels);
      return sum + taps.readOrZero(op.getInput(), cell);
    };
    return taps.accumulateBackward(at, l.constant(l.computeType, 0), addTap);
  });
}

void nn::populateWindowLowerings(LoweringSet patterns) {
  addLowerings<AveragePoolOp, Col2ImOp, ConvOp, DeconvOp, Im2ColOp, MaxPoolOp,
               UnpoolOp>(patterns,
                         [](Lowering &l, auto op) { return lower(l, op); });
}
