//===- RoiAlign.cpp - Lowers the resampling of regions --------------------===//

#include "Lowering.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
/// The samples of one cell along one axis. They are the same for all channels,
/// which are therefore read as vectors.
struct CellSamples {
  CellSamples(Lowering &l, RoiAlignOp op, ArrayRef<Scalar> at, int64_t axis)
      : l(l), extent(l.index(l.getShape(op.getInput())[axis + 1])),
        count(op.getSamples()) {
    auto read = [&](int64_t column) {
      return l.extract(op.getBoxes(), {at[0], l.index(column)});
    };
    length = read(axis + 2) / op.getSize()[axis];
    start = read(axis);
    start = start + at[axis + 1].to(l.computeType) * length;
    if (count.is(0))
      count = l.getExtent(length.apply<math::CeilOp>()
                              .clamp(0, RoiAlignOp::kMaxSamples)
                              .to(l.getI32Type())
                              .to(l.getIndexType()));
  }

  struct Neighbours {
    Scalar isInside;
    std::array<Scalar, 2> pixels, weights;
  };

  Neighbours locate(Scalar sample) const {
    Scalar x = (sample.to(l.computeType) + 0.5) * length;
    x = start + x / l.index(count).to(l.computeType);
    Scalar end = extent.to(l.computeType), isInside = x >= -1;
    isInside = isInside & (x <= end);
    x = isInside.select(x.atLeast(0), 0);
    x = (x < end - 1).select(x, end - 1);
    Scalar low = x.apply<math::FloorOp>(), fraction = x - low;
    Scalar pixel = low.to(l.getI32Type()).to(l.getIndexType());
    return {isInside,
            {pixel.clampIndex(extent), (pixel + 1).clampIndex(extent)},
            {fraction.like(1) - fraction, fraction}};
  }

  Lowering &l;
  Scalar extent, start, length;
  Extent count;
};
} // namespace

static Value lowerRoiAlign(Lowering &l, RoiAlignOp op) {
  Extent batch = l.getShape(op.getInput())[0];
  return l.generate([&](ArrayRef<Scalar> at) {
    Scalar image = l.extract(op.getImages(), at[0])
                       .to(l.getIndexType())
                       .clampIndex(l.index(batch));
    CellSamples rows(l, op, at, 0), columns(l, op, at, 1);
    Scalar zero = l.constant(l.computeType, 0);
    auto join = [&](Scalar x, Scalar y) {
      return op.getMax() ? x.max(y) : x + y;
    };
    auto addSample = [&](ArrayRef<Scalar> sample, Scalar total) {
      CellSamples::Neighbours y = rows.locate(sample[0]),
                              x = columns.locate(sample[1]);
      Scalar value;
      for (int i : {0, 1})
        for (int j : {0, 1}) {
          Scalar term = l.extract(op.getInput(),
                                  {image, y.pixels[i], x.pixels[j], at[3]});
          term = y.weights[i] * x.weights[j] * term;
          value = value ? join(value, term) : term;
        }
      return join(total, (y.isInside & x.isInside).select(value, zero));
    };
    Scalar total = l.accumulate(
        {rows.count, columns.count},
        op.getMax() ? zero.limit(/*highest=*/false) : zero, addSample);
    Scalar count = l.index(rows.count * columns.count);
    return op.getMax() ? (count > 0).select(total, zero)
                       : total / count.max(1).to(l.computeType);
  });
}

void nn::populateRoiAlignLowering(LoweringSet patterns) {
  addLowerings<RoiAlignOp>(patterns, lowerRoiAlign);
}
