//===- Activation.cpp - Activations and softmax ---------------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/ActivationOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"

namespace mlir::nn::importer {

/// A handler that computes `formula` in f32 or better.
static OpTable::Handler inFloat(Tensor (*formula)(Node &, const Tensor &)) {
  return [formula](Node &node) {
    Tensor x = node.input(0);
    node.check(x.isFloat(), "the input must be a float");
    node.setOutput(convert(formula(node, widen(x)), x.type()));
  };
}

static Tensor selu(Node &node, const Tensor &x) {
  double alpha = node.floatAttr("alpha", 1.67326319217681884765625F);
  return emit<EluOp>(x, alpha) *
         node.floatAttr("gamma", 1.05070102214813232421875F);
}

static Tensor celu(Node &node, const Tensor &x) {
  double alpha = node.floatAttr("alpha", 1);
  return where(less(x, 0), (exp(x / alpha) - 1) * alpha, x);
}

static Tensor hardSwish(Node &, const Tensor &x) {
  return x * emit<HardSigmoidOp>(x, 1.0 / 6, 0.5);
}

static Tensor mish(Node &, const Tensor &x) {
  return x * tanh(emit<SoftplusOp>(x, 1.0));
}

static Tensor swish(Node &node, const Tensor &x) {
  return x * sigmoid(x * node.floatAttr("alpha", 1));
}

static Tensor gelu(Node &node, const Tensor &x) {
  return emit<GeluOp>(x, node.choiceAttr("approximate", {"none", "tanh"}) ==
                             "tanh");
}

/// A handler that multiplies its second input by `gate` of its first.
static OpTable::Handler gatedBy(Tensor (*gate)(Node &, const Tensor &)) {
  return [gate](Node &node) {
    Tensor a = node.input(0), b = node.input(1);
    node.requireShape(b, a.shape(), "'B'");
    node.setOutput(gate(node, a) * b);
  };
}

static void importHardSigmoid(Node &node) {
  node.setOutput(emit<HardSigmoidOp>(node.input(0),
                                     node.floatAttr("alpha", 0.2F),
                                     node.floatAttr("beta", 0.5F)));
}

static void importRelu(Node &node) {
  Tensor x = node.input(0);
  node.setOutput(x.isUnsigned() ? x : emit<ReluOp>(x));
}

static void importPRelu(Node &node) {
  Tensor x = node.input(0);
  node.setOutput(where(less(x, 0), x * node.input(1), x));
}

static void importShrink(Node &node) {
  Tensor input = node.input(0);
  Tensor x = input.isFloat() ? input : convert(input, DataType::Double);
  double bias = node.floatAttr("bias", 0),
         bound = node.floatAttr("lambd", 0.5F);
  Tensor y =
      where(less(x, -bound), x + bias, where(less(bound, x), x - bias, 0));
  node.setOutput(convert(y, input.type()));
}

static void importClip(Node &node) {
  Tensor x = node.input(0);
  auto getBound = [&](StringRef name, size_t index) {
    if (node.opset >= 11)
      return node.scalarInput(index);
    return node.hasAttr(name) ? Operand(node.floatAttr(name)).resolve(x)
                              : Tensor();
  };
  Tensor low = getBound("min", 1), high = getBound("max", 2);
  const Elements *cap = node.peek(high);
  if (x.isFloat() && high.type() == x.type() && isAll(low, 0) && cap &&
      cap->front().real > 0.0 && cap->front().real < kInfinity)
    return node.setOutput(emit<ClippedReluOp>(x, *cap->front().real));
  x = low ? maximum(x, low) : x;
  node.setOutput(high ? minimum(x, high) : x);
}

static void importDropout(Node &node) {
  // Outside training, nothing is dropped.
  node.ignoreAttr("ratio");
  node.ignoreAttr("seed");
  Tensor x = node.input(0), ratio = node.optionalInput(1);
  if (node.hasInput(2) && !isAll(ratio, 0))
    node.check(node.intInput(2, "training_mode") == 0,
               "training is not supported");
  node.optionalInput(2);
  node.setOutput(x);
  if (node.hasOutput(1))
    node.setOutput(1, fullLike(node.opset < 10 ? x : convert(x, DataType::Bool),
                               x.shape(), 1));
}

/// Before opset 13, these ops work on all axes from `axis` on, taken together.
static OpTable::Handler alongAxes(Tensor (*formula)(const Tensor &,
                                                    const int64_t &)) {
  return [formula](Node &node) {
    Tensor x = node.input(0);
    int64_t axis = node.axisAttr(x.rank(), node.opset < 13 ? 1 : -1);
    Tensor rows = node.opset < 13 ? mergeAxes(x, axis, x.rank()) : x;
    node.setOutput(reshape(formula(rows, axis), x.shape()));
  };
}

static Tensor hardmax(const Tensor &x, const int64_t &axis) {
  if (!x)
    return x;
  Tensor positions =
      alongAxis(arange(x.getEmitter(), x.dim(axis)), axis, x.rank());
  Tensor winner = emit<ArgmaxOp>(x, axis, /*keepDims=*/true, false, false);
  return convert(equal(positions, winner), x.type());
}

template <typename OpT>
static OpTable::Handler withAlpha(float otherwise) {
  return [otherwise](Node &node) {
    node.setOutput(
        emit<OpT>(node.input(0), node.floatAttr("alpha", otherwise)));
  };
}

void addActivationOps(OpTable &table) {
  table.add("Celu", inFloat(celu));
  table.add("Clip", importClip);
  table.add("Dropout", importDropout,
            "Not in training mode, unless the ratio is 0");
  table.add("Elu", withAlpha<EluOp>(1));
  table.add("GeGLU", gatedBy(gelu));
  table.add("Gelu", inFloat(gelu));
  table.add("HardSigmoid", importHardSigmoid);
  table.add("HardSwish", inFloat(hardSwish));
  table.add("LeakyRelu", withAlpha<LeakyReluOp>(0.01F));
  table.add("Mish", inFloat(mish));
  table.add("PRelu", importPRelu);
  table.add("Relu", importRelu);
  table.add("Selu", inFloat(selu));
  table.add("Shrink", importShrink);
  table.add("Sigmoid",
            [](Node &node) { node.setOutput(sigmoid(node.input(0))); });
  table.add("Softplus", [](Node &node) {
    node.setOutput(emit<SoftplusOp>(node.input(0), 1.0));
  });
  table.add("Softsign", [](Node &node) {
    node.setOutput(emit<SoftsignOp>(node.input(0)));
  });
  table.add("SwiGLU", gatedBy(swish));
  table.add("Swish", inFloat(swish));
  table.add("ThresholdedRelu", withAlpha<ThresholdReluOp>(1));

  table.add("Hardmax", alongAxes(hardmax));
  table.add("LogSoftmax", alongAxes(emit<LogSoftmaxOp, int64_t>));
  table.add("Softmax", alongAxes(emit<SoftmaxOp, int64_t>));
}

} // namespace mlir::nn::importer
