//===- Pooling.cpp - Pooling ----------------------------------------------===//

#include "Ops/Window.h"

#include "nn/Dialect/NN/IR/BinaryOps.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/WindowOps.h"

namespace mlir::nn::importer {

namespace {
struct Pool : NodeWindow {
  Rounding rounding;

  Tensor average(const Tensor &x, Divisor divisor) const {
    return emit<AveragePoolOp>(addExtraPadding(x, 0), order, window, rounding,
                               divisor);
  }
};
} // namespace

static std::optional<Pool> readPool(Node &node, const Tensor &x) {
  std::optional<NodeWindow> window =
      readWindow(node, node.intsAttr("kernel_shape"));
  if (!window || !node.checkRank(x, "the input", window->window.getRank() + 2))
    return std::nullopt;
  window->padToSame(x);
  // SAME fixes the size of the output, whichever way it is asked to round.
  bool roundUp = node.boolAttr("ceil_mode") && !window->isSame();
  return Pool{*window, roundUp ? Rounding::Ceil : Rounding::Floor};
}

static void importAveragePool(Node &node) {
  Tensor x = node.input(0);
  std::optional<Pool> pool = readPool(node, x);
  if (!pool)
    return;
  bool countPadding = node.boolAttr("count_include_pad");
  Tensor y = pool->average(x, countPadding ? Divisor::Padded : Divisor::Real);
  // The op takes dynamic padding for real cells, so divide by their share.
  if (!countPadding && pool->hasExtraPadding()) {
    Dims shape = x.shape();
    shape[0] = shape[1] = 1;
    y = y / pool->average(fullLike(x, shape, 1), Divisor::Real);
  }
  node.setOutput(y);
}

static Tensor raise(const Tensor &x, int64_t p) {
  return p == 1 ? abs(x) : p == 2 ? x * x : power(abs(x), p);
}

static Tensor root(const Tensor &x, int64_t p) {
  return p == 1 ? x : p == 2 ? sqrt(x) : power(x, 1.0 / p);
}

static int64_t readExponent(Node &node) {
  int64_t p = node.intAttr("p", 2);
  node.check(p > 0, "'p' must be positive");
  return p;
}

static void importLpPool(Node &node) {
  Tensor x = node.input(0);
  std::optional<Pool> pool = readPool(node, x);
  if (!pool)
    return;
  int64_t p = readExponent(node);
  Dim cells =
      product(Dims(pool->window.kernel.begin(), pool->window.kernel.end()));
  Tensor total = pool->average(raise(widen(x), p), Divisor::Window) * cells;
  node.setOutput(convert(root(total, p), x.type()));
}

/// The position in the whole of `x` of the first cell in each window that holds
/// its maximum `y`.
static Tensor locateMaxima(Node &node, const Pool &pool, const Tensor &x,
                           const Tensor &y, bool columnMajor) {
  const Window &window = pool.window;
  int64_t rank = window.getRank();
  Emitter &emitter = node.emitter;
  // These have the axes [outputs..., taps...].
  Tensor rowMajor, reported, inside;
  Dim columnStride = 1;
  for (int64_t i = 0; i < rank; ++i) {
    Dim extent = x.dim(i + 2);
    Tensor starts = arange(emitter, y.dim(i + 2)) * Dim(window.strides[i]) -
                    (pool.extraBegin[i] + window.padsBegin[i]);
    Tensor taps = arange(emitter, window.kernel[i]) * Dim(window.dilations[i]);
    Tensor index =
        alongAxis(starts, i, 2 * rank) + alongAxis(taps, rank + i, 2 * rank);
    Tensor clamped = clamp(index, 0, extent - 1);
    inside = i ? inside & equal(index, clamped) : equal(index, clamped);
    rowMajor = i ? rowMajor * extent + clamped : clamped;
    reported =
        !columnMajor || !i ? rowMajor : reported + clamped * columnStride;
    columnStride = columnStride * extent;
  }
  auto mergeTaps = [&](const Tensor &cells) {
    return mergeAxes(cells, rank, 2 * rank);
  };
  Tensor values = gather(mergeAxes(x, 2, x.rank()), mergeTaps(rowMajor), 2);
  Tensor wins = mergeTaps(inside) & (equal(values, unsqueeze(y, -1)) |
                                     binary<NotEqualOp>(values, values));
  Tensor tap = emit<ArgmaxOp>(convert(wins, DataType::Int32), rank + 2,
                              /*keepDims=*/true, false, false);
  Tensor position = emit<GatherElementsOp>(
      broadcastTo(mergeTaps(reported), values.shape()), tap, rank + 2);
  Tensor planes =
      reshape(arange(emitter, x.dim(0) * x.dim(1)), {x.dim(0), x.dim(1)});
  return alongAxis(planes, 0, y.rank()) * columnStride +
         reshape(position, y.shape());
}

static void importMaxPool(Node &node) {
  Tensor x = node.input(0);
  std::optional<Pool> pool = readPool(node, x);
  if (!pool)
    return;
  Tensor y = emit<MaxPoolOp>(pool->addExtraPadding(x, -kInfinity), pool->order,
                             pool->window, pool->rounding, x.isUnsigned());
  node.setOutput(y);
  bool columnMajor = node.boolAttr("storage_order");
  if (node.hasOutput(1))
    node.setOutput(1, locateMaxima(node, *pool, x, y, columnMajor));
}

static void importMaxUnpool(Node &node) {
  Tensor x = node.input(0), indices = node.input(1);
  std::optional<Pool> pool = readPool(node, x);
  if (!pool)
    return;
  const Window &window = pool->window;
  Dims shape = x.shape();
  for (size_t i = 0; i < window.getRank(); ++i)
    shape[i + 2] = (shape[i + 2] - 1) * window.strides[i] + window.getSpan(i) -
                   window.padsBegin[i] - window.padsEnd[i];
  // The specification's example and ONNX Runtime disagree on whether indices
  // count within a given shape or within the inferred one.
  if (node.hasInput(2)) {
    Dims given = node.dimsInput(2, "output_shape");
    node.check(given.size() == shape.size(),
               "'output_shape' has the wrong rank");
    for (auto [a, b] : llvm::zip(given, shape))
      node.emitter.require(isEqual(a, b), "an 'output_shape' other than the "
                                          "inferred one is not supported: " +
                                              toString(given) + " is not " +
                                              toString(shape));
  }
  Tensor y = emit<ScatterOp>(
      fullLike(x, {product(shape)}, 0), mergeAxes(indices, 0, indices.rank()),
      mergeAxes(x, 0, x.rank()), ScatterReduction::None, false);
  node.setOutput(reshape(y, shape));
}

static Ints getSpatialAxes(Node &node) {
  Tensor x = node.input(0);
  node.checkRank(x, "the input", 2, kMaxRank);
  return axisRange(2, x.rank());
}

static void importGlobalLpPool(Node &node) {
  Tensor x = node.input(0);
  int64_t p = readExponent(node);
  Tensor total = sum(raise(widen(x), p), getSpatialAxes(node), true);
  node.setOutput(convert(root(total, p), x.type()));
}

void addPoolingOps(OpTable &table) {
  StringRef limits = "1 to 3 spatial axes";
  table.add("AveragePool", importAveragePool, limits);
  table.add("LpPool", importLpPool, limits);
  table.add("MaxPool", importMaxPool, limits);
  table.add("MaxUnpool", importMaxUnpool,
            "1 to 3 spatial axes; `output_shape` is the inferred one");
  table.add("GlobalAveragePool", [](Node &node) {
    node.setOutput(mean(node.input(0), getSpatialAxes(node), true));
  });
  table.add("GlobalLpPool", importGlobalLpPool);
  table.add("GlobalMaxPool", [](Node &node) {
    node.setOutput(max(node.input(0), getSpatialAxes(node), true));
  });
}

} // namespace mlir::nn::importer
