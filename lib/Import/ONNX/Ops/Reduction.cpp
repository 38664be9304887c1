//===- Reduction.cpp - Reductions, scans and sorting ----------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/ReductionOps.h"

namespace mlir::nn::importer {

using Reducer = Tensor (*)(const Tensor &, ArrayRef<int64_t>, bool);

/// `axes` became an input at opset `since`.
static OpTable::Handler reduceWith(Reducer reducer, int64_t since = 18) {
  return [reducer, since](Node &node) {
    Tensor x = node.input(0);
    Ints axes = node.resolveAxes(
        node.movedInts("axes", 1, since).value_or(Ints()), x.rank());
    if (!node.boolAttr("noop_with_empty_axes") && axes.empty())
      axes = axisRange(0, x.rank());
    llvm::sort(axes);
    node.setOutput(
        convert(reducer(x, axes, node.boolAttr("keepdims", true)), x.type()));
  };
}

static Tensor toFloat(const Tensor &x) {
  return x.isFloat() ? widen(x) : convert(x, DataType::Double);
}

static Tensor reduceMin(const Tensor &x, ArrayRef<int64_t> axes,
                        bool keepDims) {
  return axes.empty() ? x : emit<MinOp>(x, axes, keepDims, x.isUnsigned());
}

static Tensor reduceProd(const Tensor &x, ArrayRef<int64_t> axes,
                         bool keepDims) {
  return axes.empty() ? x : emit<ProdOp>(x, axes, keepDims);
}

static Tensor reduceL1(const Tensor &x, ArrayRef<int64_t> axes, bool keepDims) {
  return sum(abs(x), axes, keepDims);
}

static Tensor reduceSumSquare(const Tensor &x, ArrayRef<int64_t> axes,
                              bool keepDims) {
  Tensor wide = widen(x);
  return sum(wide * wide, axes, keepDims);
}

static Tensor reduceL2(const Tensor &x, ArrayRef<int64_t> axes, bool keepDims) {
  return sqrt(reduceSumSquare(toFloat(x), axes, keepDims));
}

static Tensor reduceLogSum(const Tensor &x, ArrayRef<int64_t> axes,
                           bool keepDims) {
  return log(sum(toFloat(x), axes, keepDims));
}

static Tensor reduceLogSumExp(const Tensor &input, ArrayRef<int64_t> axes,
                              bool keepDims) {
  Tensor x = toFloat(input), peak = max(x, axes, /*keepDims=*/true);
  // Subtracting an infinite maximum would give NaN.
  peak = where(less(abs(peak), kInfinity), peak, 0);
  Tensor total = sum(exp(x - peak), axes, keepDims);
  return log(total) + reshape(peak, total.shape());
}

template <typename OpT>
static void importArgReduction(Node &node) {
  Tensor x = node.input(0);
  node.setOutput(emit<OpT>(x, node.axisAttr(x.rank(), 0),
                           node.boolAttr("keepdims", true),
                           node.boolAttr("select_last_index"), x.isUnsigned())
                     .withUnsigned(false));
}

static void importCumSum(Node &node) {
  Tensor x = node.input(0);
  node.setOutput(
      emit<CumsumOp>(x, node.resolveAxis(node.intInput(1, "axis"), x.rank()),
                     node.boolAttr("exclusive"), node.boolAttr("reverse")));
}

/// Doubles the span of each partial product, in a logarithmic number of steps.
static void importCumProd(Node &node) {
  Tensor input = node.input(0), x = widen(input);
  int64_t axis = node.resolveAxis(node.intInput(1, "axis"), x.rank());
  int64_t extent = node.staticDim(x, axis, "the extent of 'axis'");
  int64_t direction = node.boolAttr("reverse") ? -1 : 1;
  auto shift = [&](int64_t distance) {
    return padAxis(x, axis, direction * distance, -direction * distance, 1);
  };
  if (node.boolAttr("exclusive") && extent > 0)
    x = shift(1);
  for (int64_t span = 1; span < extent; span *= 2)
    x = x * shift(span);
  node.setOutput(convert(x, input.type()));
}

void addReductionOps(OpTable &table) {
  StringRef limits = "Constant `axes`";
  table.add("ReduceL1", reduceWith(reduceL1), limits);
  table.add("ReduceL2", reduceWith(reduceL2), limits);
  table.add("ReduceLogSum", reduceWith(reduceLogSum), limits);
  table.add("ReduceLogSumExp", reduceWith(reduceLogSumExp), limits);
  table.add("ReduceMax", reduceWith(max), limits);
  table.add("ReduceMean", reduceWith(mean), limits);
  table.add("ReduceMin", reduceWith(reduceMin), limits);
  table.add("ReduceProd", reduceWith(reduceProd), limits);
  table.add("ReduceSum", reduceWith(sum, 13), limits);
  table.add("ReduceSumSquare", reduceWith(reduceSumSquare), limits);
  table.add("ArgMax", importArgReduction<ArgmaxOp>);
  table.add("ArgMin", importArgReduction<ArgminOp>);
  table.add("CumProd", importCumProd, "Constant `axis`, of static extent");
  table.add("CumSum", importCumSum, "Constant `axis`");
}

} // namespace mlir::nn::importer
