//===- Normalization.cpp - Normalizations ---------------------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/ActivationOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"

namespace mlir::nn::importer {

static double readEpsilon(Node &node) {
  return node.floatAttr("epsilon", 1e-5F);
}

/// Converts `x` to the type that statistics are kept in, unless that is
/// narrower.
static Tensor toStashType(Node &node, const Tensor &x) {
  Type type =
      node.typeAttr("stash_type", node.emitter.getType(DataType::Float));
  node.check(x.isFloat() && isa<FloatType>(type), "it works only on floats");
  return type.isF64() ? convert(x, type) : widen(x);
}

static Tensor scaleAndShift(const Tensor &x, const Tensor &scale,
                            const Tensor &bias) {
  Tensor scaled =
      emit<AxiswiseScaleOp>(x, convert(scale, x.type()), int64_t{1});
  return addBias(scaled, convert(bias, x.type()), 1);
}

static void importBatchNormalization(Node &node) {
  Tensor input = node.input(0), x = widen(input);
  auto parameter = [&](size_t index) {
    return convert(node.input(index), x.type());
  };
  node.check(!node.boolAttr("training_mode") && !node.hasOutput(1),
             "training is not supported");
  node.ignoreAttr("momentum");
  Tensor scale = parameter(1) / sqrt(parameter(4) + readEpsilon(node));
  // The mean goes first. Affine folding merges it if that loses no digits.
  Tensor shift = 0.0 - parameter(3), bias = parameter(2);
  // A vector is one channel, and without `spatial` each cell has its
  // statistics.
  bool perChannel = node.boolAttr("spatial", true) && x.rank() > 1;
  auto spread = [&](const Tensor &p) { return broadcastTo(p, x.shape()); };
  Tensor y = perChannel ? scaleAndShift(addBias(x, shift, 1), scale, bias)
                        : (x + spread(shift)) * spread(scale) + spread(bias);
  node.setOutput(convert(y, input.type()));
}

static void importInstanceNormalization(Node &node) {
  Tensor x = node.input(0);
  Tensor y = emit<LayerNormOp>(widen(x), int64_t{2}, readEpsilon(node));
  node.setOutput(
      convert(scaleAndShift(y, node.input(1), node.input(2)), x.type()));
}

static void importGroupNormalization(Node &node) {
  Tensor x = node.input(0);
  int64_t groups = node.intAttr("num_groups");
  node.check(groups > 0, "'num_groups' must be positive");
  Tensor y = reshapeAxes(toStashType(node, x), 1, 2,
                         {groups, floorDiv(x.dim(1), groups)});
  y = emit<LayerNormOp>(y, int64_t{2}, readEpsilon(node));
  // Before opset 21, scale and bias have an entry per group.
  y = scaleAndShift(node.opset < 21 ? y : reshape(y, x.shape()), node.input(1),
                    node.input(2));
  node.setOutput(convert(reshape(y, x.shape()), x.type()));
}

/// Checks that `parameter` does not enlarge `x`, and gives it the type of `x`.
static Tensor fitTo(Node &node, const Tensor &parameter, const Tensor &x) {
  node.check(broadcastShapes(node.emitter, x.shape(), parameter.shape()) ==
                     x.shape() ||
                 !product(parameter.shape()).getConstant() ||
                 !product(x.shape()).getConstant(),
             "a parameter of shape {0} does not fit an input of shape {1}",
             toString(parameter.shape()), toString(x.shape()));
  return convert(parameter, x.type());
}

static void importLayerNormalization(Node &node) {
  Tensor input = node.input(0), x = toStashType(node, input);
  int64_t axis = node.axisAttr(x.rank(), -1);
  double epsilon = readEpsilon(node);
  Tensor y =
      emit<LayerNormOp>(x, axis, epsilon) * fitTo(node, node.input(1), x);
  if (node.hasInput(2))
    y = y + fitTo(node, node.input(2), x);
  node.setOutput(convert(y, input.type()));
  if (node.getNumOutputs() < 2)
    return;
  Ints axes = axisRange(axis, x.rank());
  Type type =
      node.typeAttr("stash_type", node.emitter.getType(DataType::Float));
  Tensor average = mean(x, axes, true), centered = x - average;
  node.setOutput(1, convert(average, type));
  node.setOutput(
      2, convert(emit<RsqrtOp>(mean(centered * centered, axes, true) + epsilon),
                 type));
}

static void importRMSNormalization(Node &node) {
  Tensor x = toStashType(node, node.input(0)), scale = node.input(1);
  int64_t axis = node.axisAttr(x.rank(), -1);
  double epsilon = readEpsilon(node);
  Tensor y = emit<RmsNormOp>(x, axis, epsilon);
  node.setOutput(convert(y * fitTo(node, scale, x), scale.type()));
  if (node.hasOutput(1))
    node.setOutput(
        1,
        emit<RsqrtOp>(mean(x * x, axisRange(axis, x.rank()), true) + epsilon));
}

static void importMeanVarianceNormalization(Node &node) {
  Tensor input = node.input(0), x = widen(input);
  Ints axes = node.resolveAxes(
      node.hasAttr("axes") ? node.intsAttr("axes") : Ints{0, 2, 3}, x.rank());
  if (axes.empty())
    axes = axisRange(0, x.rank());
  llvm::sort(axes);
  Tensor centered = x - mean(x, axes, true);
  Tensor deviation = sqrt(mean(centered * centered, axes, true)) +
                     node.floatAttr("epsilon", 1e-9F);
  node.setOutput(convert(centered / deviation, input.type()));
}

static void importLpNormalization(Node &node) {
  Tensor input = node.input(0), x = widen(input);
  int64_t axis = node.axisAttr(x.rank(), -1), p = node.intAttr("p", 2);
  node.check(p == 1 || p == 2, "'p' is {0}, but must be 1 or 2", p);
  Tensor norm = p == 1 ? sum(abs(x), axis, true) : sqrt(sum(x * x, axis, true));
  node.setOutput(convert(where(equal(norm, 0), 0, x / norm), input.type()));
}

static void importLRN(Node &node) {
  int64_t size = node.intAttr("size");
  node.setOutput(emit<LrnOp>(
      node.input(0), int64_t{1}, size, node.floatAttr("bias", 1),
      node.floatAttr("alpha", 1e-4F) / size, node.floatAttr("beta", 0.75F)));
}

void addNormalizationOps(OpTable &table) {
  table.add("BatchNormalization", importBatchNormalization,
            "Not in training mode");
  table.add("GroupNormalization", importGroupNormalization);
  table.add("InstanceNormalization", importInstanceNormalization);
  table.add("LRN", importLRN);
  table.add("LayerNormalization", importLayerNormalization);
  table.add("LpNormalization", importLpNormalization);
  table.add("MeanVarianceNormalization", importMeanVarianceNormalization);
  table.add("RMSNormalization", importRMSNormalization);
  // ONNX Runtime's name for it, which it writes in ONNX's own domain.
  table.add("SimplifiedLayerNormalization", importRMSNormalization);
}

} // namespace mlir::nn::importer
