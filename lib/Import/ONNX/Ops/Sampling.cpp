//===- Sampling.cpp - Sampling an image at computed points ----------------===//

#include "Node.h"
#include "Ops/Interpolation.h"
#include "Ops/Window.h"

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
  /// The same, from coordinates in pixels.
  std::vector<Tap> getTapsAt(Tensor x, const Dim &extent) const;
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
  return getTapsAt(alignCorners ? (normalized + 1) / 2 * (extent - 1)
                                : ((normalized + 1) * extent - 1) / 2,
                   extent);
}

std::vector<Tap> Sampler::getTapsAt(Tensor x, const Dim &extent) const {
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

/// The taps over some axes and one more, whose extent is `extent`.
static std::vector<Tap> combine(ArrayRef<Tap> outer, ArrayRef<Tap> inner,
                                const Dim &extent) {
  std::vector<Tap> taps;
  for (const Tap &a : outer)
    for (const Tap &b : inner)
      taps.push_back({a.index * extent + b.index, a.weight * b.weight});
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

  // Points are [N, points], and list the innermost axis first.
  Tensor points = mergeAxes(grid, 1, rank + 1);
  std::vector<Tap> taps;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Dim extent = x.dim(axis + 2);
    std::vector<Tap> next =
        sampler.getTaps(take(points, 2, rank - 1 - axis), extent);
    taps = axis == 0 ? next : combine(taps, next, extent);
  }
  // With the channels last, a tap reads one run of memory.
  Tensor cells = moveAxis(widen(mergeAxes(x, 2, x.rank())), 1, 2), y;
  Tensor starts = unsqueeze(arange(node.emitter, x.dim(0)) * cells.dim(1), 1);
  cells = mergeAxes(cells, 0, 2);
  for (const Tap &tap : taps) {
    Tensor term =
        gather(cells, convert(tap.index, DataType::Int64) + starts, 0) *
        unsqueeze(convert(tap.weight, cells.type()), 2);
    y = y ? y + term : term;
  }
  y = moveAxis(y, 2, 1);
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

/// The index along `axis` of each row-major position in `shape`.
static Tensor getIndicesAlong(Emitter &emitter, const Dims &shape, int64_t axis,
                              Type type) {
  Tensor along = alongAxis(arange(emitter, shape[axis]), axis, shape.size());
  return convert(mergeAxes(broadcastTo(along, shape), 0, shape.size()), type);
}

/// Samples the input where each tap of each window lands, and multiplies those
/// columns by the weights.
static void importDeformConv(Node &node) {
  Emitter &emitter = node.emitter;
  Tensor x = node.input(0), weights = widen(node.input(1));
  Tensor offsets = widen(node.input(2)), mask = widen(node.optionalInput(4));
  node.check(x.isFloat(), "it is supported only for floats");
  std::optional<NodeWindow> read = readKernelWindow(node, x, weights);
  int64_t groups = node.intAttr("group", 1),
          parts = node.intAttr("offset_group", 1);
  if (!read ||
      !node.check(groups > 0 && parts > 0 && !read->isSame(),
                  "its groups must be positive, and its padding explicit"))
    return;
  const Window &window = read->window;
  int64_t rank = window.getRank();
  Dims kernel(window.kernel.begin(), window.kernel.end()), size;
  for (int64_t i = 0; i < rank; ++i)
    size.push_back(1 + floorDiv(x.dim(i + 2) + window.padsBegin[i] +
                                    window.padsEnd[i] - window.getSpan(i),
                                window.strides[i]));
  Dim batch = x.dim(0), taps = product(kernel), pixels = product(size);
  auto withSize = [&](const Dim &channels) {
    Dims shape = {batch, channels};
    shape.append(size);
    return shape;
  };
  node.requireShape(offsets, withSize(taps * parts * rank), "'offset'");
  emitter.requireEqual(x.dim(1), weights.dim(1) * groups,
                       "the input's channels");
  offsets = reshape(offsets, {batch, parts, taps, rank, pixels});

  // Each index is that of a row of `cells`, in [batch, part, tap, pixel].
  Tensor images = reshape(arange(emitter, batch * parts, DataType::Int32),
                          {batch, parts, 1, 1});
  std::vector<Tap> corners = {{images, fullLike(offsets, {}, 1)}};
  if (mask) {
    node.requireShape(mask, withSize(taps * parts), "'mask'");
    corners[0].weight = reshape(mask, {batch, parts, taps, pixels});
  }
  for (int64_t i = 0; i < rank; ++i) {
    Tensor tap = getIndicesAlong(emitter, kernel, i, offsets.type());
    Tensor start = getIndicesAlong(emitter, size, i, offsets.type()) *
                       Dim(window.strides[i]) -
                   Dim(window.padsBegin[i]);
    Tensor position = start + unsqueeze(tap * Dim(window.dilations[i]), 1) +
                      take(offsets, 3, i);
    corners = combine(
        corners,
        Sampler{"linear", "zeros", false}.getTapsAt(position, x.dim(i + 2)),
        x.dim(i + 2));
  }
  Tensor cells = reshapeAxes(mergeAxes(widen(x), 2, x.rank()), 1, 2,
                             {parts, floorDiv(x.dim(1), parts)});
  cells = mergeAxes(moveAxis(cells, 2, 3), 0, 3);
  Tensor columns;
  for (const Tap &corner : corners) {
    Tensor term = gather(cells, corner.index, 0) * unsqueeze(corner.weight, 4);
    columns = columns ? columns + term : term;
  }
  Dim depth = weights.dim(1) * taps;
  Dim features = floorDiv(weights.dim(0), groups);
  columns = reshape(transpose(columns, {0, 3, 2, 1, 4}),
                    {batch, pixels, taps, groups, weights.dim(1)});
  columns = reshape(moveAxis(columns, 3, 1), {batch, groups, pixels, depth});
  Tensor matrices = transpose(
      reshape(weights, {groups, features, weights.dim(1), taps}), {0, 3, 2, 1});
  Tensor y = moveAxis(matmul(columns, mergeAxes(matrices, 1, 3)), 3, 2);
  node.setOutput(convert(addBias(reshape(y, withSize(weights.dim(0))),
                                 widen(node.optionalInput(3)), 1),
                         x.type()));
}

static void importRoiAlign(Node &node) {
  Tensor x = node.input(0), corners = widen(node.input(1));
  node.checkRank(x, "'X'", 4);
  node.checkRank(corners, "'rois'", 2);
  node.emitter.requireEqual(corners.dim(1), 4, "the last extent of 'rois'");
  StringRef modes[] = {"half_pixel", "output_half_pixel"};
  if (node.opset < 16)
    std::swap(modes[0], modes[1]);
  bool isShifted =
      node.choiceAttr("coordinate_transformation_mode", modes) == "half_pixel";
  corners =
      corners * node.floatAttr("spatial_scale", 1) - (isShifted ? 0.5 : 0);
  // ONNX has x before y.
  Tensor start = slice(corners, 1, 1, -kToEnd, -1);
  Tensor extent = slice(corners, 1, 3, 1, -1) - start;
  if (!isShifted)
    extent = maximum(extent, 1);
  Ints size = {node.intAttr("output_height", 1),
               node.intAttr("output_width", 1)};
  int64_t samples = node.intAttr("sampling_ratio", 0);
  if (samples <= 0)
    for (int64_t axis : {0, 1})
      checkData(~less(Dim(size[axis]) * RoiAlignOp::kMaxSamples,
                      take(extent, 1, axis)),
                "node '" + node.getName() + "': a region is too large");
  Tensor y = emit<RoiAlignOp>(
      moveAxis(widen(x), 1, 3), concat({start, extent}, 1), node.input(2),
      ArrayRef<int64_t>(size), std::max<int64_t>(samples, 0),
      node.choiceAttr("mode", {"avg", "max"}) == "max");
  node.setOutput(convert(moveAxis(y, 3, 1), x.type()));
}

void addSamplingOps(OpTable &table) {
  table.add("AffineGrid", importAffineGrid);
  table.add("DeformConv", importDeformConv, "1 to 3 spatial axes");
  table.add("RoiAlign", importRoiAlign, "Up to 4,096 samples along a cell");
  table.add("GridSample", importGridSample, "Floats; 1 to 3 spatial axes");
}

} // namespace mlir::nn::importer
