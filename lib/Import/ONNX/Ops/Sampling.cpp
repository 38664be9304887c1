//===- Sampling.cpp - Sampling an image at computed points ----------------===//

#include "Node.h"
#include "Ops/Interpolation.h"

#include "nn/Dialect/NN/IR/IndexingOps.h"

namespace mlir::nn::importer {

namespace {
/// A neighbour of each sampled point.
struct Tap {
  Tensor index, weight;
};

struct Sampler {
  StringRef mode, padding;
  bool alignCorners;

  /// Folds `x` back into the image, as the padding mode asks.
  Tensor fold(const Tensor &x, const Dim &extent) const;
  /// The neighbours along one axis, from coordinates in [-1, 1].
  std::vector<Tap> getTaps(const Tensor &normalized, const Dim &extent) const;
};
} // namespace

Tensor Sampler::fold(const Tensor &x, const Dim &extent) const {
  if (padding != "reflection")
    return x;
  double low = alignCorners ? 0 : -0.5;
  Dim span = maxOf(alignCorners ? extent - 1 : extent, 1);
  return span - abs(modulo(x - low, 2 * span) - span) + low;
}

std::vector<Tap> Sampler::getTaps(const Tensor &normalized,
                                  const Dim &extent) const {
  Tensor x = alignCorners ? (normalized + 1) / 2 * (extent - 1)
                          : ((normalized + 1) * extent - 1) / 2;
  if (mode == "nearest")
    x = round(x);
  int64_t reach = mode == "cubic" ? 2 : 1;
  std::vector<Tap> taps;
  for (int64_t offset = 1 - reach; offset <= (mode == "nearest" ? 0 : reach);
       ++offset) {
    Tensor cell = floor(x) + offset;
    Tensor weight = mode == "cubic" ? getCubicWeight(cell - x, -0.75)
                                    : getLinearWeight(cell - x);
    if (padding == "zeros")
      weight = where(lessEqual(0, cell) & less(cell, extent), weight, 0);
    Tensor index = convert(round(fold(cell, extent)), DataType::Int32);
    taps.push_back({clamp(index, 0, extent - 1), weight});
  }
  return taps;
}

static void importGridSample(Node &node) {
  Tensor x = node.input(0), grid = widen(node.input(1));
  StringRef mode =
      node.opset < 20
          ? node.choiceAttr("mode", {"bilinear", "nearest", "bicubic"})
          : node.choiceAttr("mode", {"linear", "nearest", "cubic"});
  mode.consume_front("bi");
  Sampler sampler{
      mode, node.choiceAttr("padding_mode", {"zeros", "border", "reflection"}),
      node.boolAttr("align_corners")};
  int64_t rank = x.rank() - 2;
  node.checkRank(x, "'X'", 3, 5);
  node.checkRank(grid, "'grid'", x.rank());
  node.check(x.isFloat(), "it is supported only for floats");
  if (!node.check(grid.dim(-1) == rank, "the last extent of 'grid' must be {0}",
                  rank))
    return;
  node.emitter.requireEqual(grid.dim(0), x.dim(0), "the batch size of 'grid'");

  // Points are [N, 1, points], and list the innermost axis first.
  Tensor points = unsqueeze(mergeAxes(grid, 1, rank + 1), 1);
  std::vector<Tap> taps;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Dim extent = x.dim(axis + 2);
    std::vector<Tap> combined,
        next = sampler.getTaps(take(points, 3, rank - 1 - axis), extent);
    for (const Tap &outer : taps)
      for (const Tap &inner : next)
        combined.push_back(
            {outer.index * extent + inner.index, outer.weight * inner.weight});
    taps = axis == 0 ? next : combined;
  }
  Tensor cells = widen(mergeAxes(x, 2, x.rank())), y;
  for (const Tap &tap : taps) {
    Tensor indices =
        broadcastTo(tap.index, {x.dim(0), x.dim(1), points.dim(2)});
    Tensor term = emit<GatherElementsOp>(cells, indices, int64_t{2}) *
                  convert(tap.weight, cells.type());
    y = y ? y + term : term;
  }
  y = reshapeAxes(y, 2, 3, ArrayRef(grid.shape()).slice(1, rank));
  node.setOutput(convert(y, x.type()));
}

static void importAffineGrid(Node &node) {
  Tensor theta = node.input(0), matrix = widen(theta);
  Dims size = node.dimsInput(1, "size");
  bool alignCorners = node.boolAttr("align_corners");
  if (!node.check(size.size() == 4 || size.size() == 5,
                  "'size' must have 4 or 5 entries"))
    return;
  int64_t rank = size.size() - 2;
  matrix = reshape(matrix, {size[0], rank, rank + 1});
  // Each column of the matrix, as [N, 1..., coordinates].
  auto column = [&](int64_t index) {
    return reshapeAxes(take(matrix, 2, index), 1, 1, Dims(rank, 1));
  };
  Tensor grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Dim &extent = size[axis + 2];
    Tensor index = convert(arange(node.emitter, extent), matrix.type());
    Tensor normalized = alignCorners ? 2 * index / maxOf(extent - 1, 1) - 1
                                     : (2 * index + 1) / extent - 1;
    grid = grid +
           alongAxis(normalized, axis + 1, rank + 2) * column(rank - 1 - axis);
  }
  node.setOutput(convert(grid, theta.type()));
}

void addSamplingOps(OpTable &table) {
  table.add("AffineGrid", importAffineGrid, "`size` follows from shapes");
  table.add("GridSample", importGridSample, "Floats; 1 to 3 spatial axes");
}

} // namespace mlir::nn::importer
