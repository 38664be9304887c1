//===- Recurrent.cpp - LSTM, GRU and RNN ----------------------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/RecurrentOps.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::nn::importer {

namespace {
struct Activation {
  StringRef name;
  ActivationKind kind;
  float alpha, beta;
};

/// The operands of a layer, in the dialect's layouts but ONNX's order of gates.
struct Weights {
  Tensor input, recurrent, inputScales, recurrentScales;
};
} // namespace

/// With the defaults of the ONNX ops of the same names.
static constexpr Activation kActivations[] = {
    {"Sigmoid", ActivationKind::Sigmoid, 0, 0},
    {"Tanh", ActivationKind::Tanh, 0, 0},
    {"Relu", ActivationKind::Relu, 0, 0},
    {"Affine", ActivationKind::Affine, 1, 0},
    {"LeakyRelu", ActivationKind::LeakyRelu, 0.01F, 0},
    {"ThresholdedRelu", ActivationKind::ThresholdRelu, 1, 0},
    {"ScaledTanh", ActivationKind::ScaledTanh, 1, 1},
    {"HardSigmoid", ActivationKind::HardSigmoid, 0.2F, 0.5F},
    {"Elu", ActivationKind::Elu, 1, 0},
    {"Softsign", ActivationKind::Softsign, 0, 0},
    {"Softplus", ActivationKind::Softplus, 0, 0}};

/// Each activation takes the next alpha and beta, if it has a use for them. An
/// RNN may also list one for each direction, as ONNX Runtime 1.26 needs.
static SmallVector<ActivationAttr> readActivations(Node &node, bool isRnn) {
  SmallVector<double> alphas = node.floatsAttr("activation_alpha");
  SmallVector<double> betas = node.floatsAttr("activation_beta");
  auto names = node.stringsAttr("activations");
  bool alphasForAll = isRnn && alphas.size() == names.size();
  bool betasForAll = isRnn && betas.size() == names.size();
  auto next = [](SmallVector<double> &list, bool takes, double otherwise) {
    if (!takes || list.empty())
      return otherwise;
    double value = list.front();
    list.erase(list.begin());
    return value;
  };
  SmallVector<ActivationAttr> activations;
  for (StringRef name : names) {
    const Activation *found =
        llvm::find_if(kActivations, [&](const Activation &entry) {
          return entry.name.equals_insensitive(name);
        });
    if (!node.check(found != std::end(kActivations),
                    "the activation '{0}' is not supported", name))
      break;
    unsigned count = ActivationAttr::getNumParameters(found->kind);
    double alpha = next(alphas, count > 0 || alphasForAll, found->alpha);
    double beta = next(betas, count > 1 || betasForAll, found->beta);
    activations.push_back(
        ActivationAttr::get(node.emitter.getBuilder().getContext(), found->kind,
                            count > 0 ? alpha : 0, count > 1 ? beta : 0));
  }
  return activations;
}

/// Cuts axis 1 into as many blocks as `order` has, and rearranges them.
static Tensor reorderBlocks(const Tensor &x, ArrayRef<int64_t> order) {
  if (!x)
    return x;
  int64_t count = order.size();
  Dim size = floorDiv(x.dim(1), count);
  x.getEmitter().require(isEqual(size * count, x.dim(1)),
                         "a parameter of shape " + toString(x.shape()) +
                             " does not divide into " + Twine(count) +
                             " gates");
  Tensors blocks;
  for (int64_t block : order)
    blocks.push_back(slice(x, 1, size * block, size * (block + 1)));
  return concat(blocks, 1);
}

template <typename OpT>
static void importLayer(Node &node, Weights weights) {
  constexpr bool kIsLstm = std::is_same_v<OpT, LstmOp>;
  constexpr bool kIsGru = std::is_same_v<OpT, GruOp>;
  Tensor x = node.input(0);
  node.checkRank(x, "'X'", 3);
  node.checkRank(weights.input, "'W'", 3);
  node.checkRank(weights.recurrent, "'R'", 3);
  Dim hidden = weights.recurrent.dim(2), width = hidden * OpT::kNumGates;
  if (node.hasAttr("hidden_size"))
    node.emitter.requireEqual(hidden, node.intAttr("hidden_size"),
                              "for this 'hidden_size', extent 2 of 'R'");

  RecurrentLayer layer;
  layer.batchMajor = node.boolAttr("layout");
  layer.direction = *symbolizeDirection(
      node.choiceAttr("direction", {"forward", "reverse", "bidirectional"}));
  layer.activations = readActivations(node, !kIsLstm && !kIsGru);
  // The default that the specification lists for RNN has two entries.
  if (!kIsLstm && !kIsGru && layer.activations.size() == 2)
    layer.activations.truncate(layer.getNumDirections());
  if (double clip = node.floatAttr("clip", 0); clip != 0 && clip != kInfinity)
    layer.clip = clip;

  // ONNX orders an LSTM's gates i o f g, and its peepholes i o f.
  auto gates = [](const Tensor &parameter) {
    return (kIsLstm ? reorderBlocks(parameter, {0, 2, 3, 1}) : parameter)
        .getValue();
  };
  auto swapStateAxes = [&](const Tensor &state) {
    return layer.batchMajor ? transpose(state, {1, 0, 2}) : state;
  };
  auto initialState = [&](size_t index) {
    return swapStateAxes(node.optionalInput(index)).getValue();
  };
  layer.input = x.getValue();
  layer.weights = gates(weights.input);
  layer.recurrentWeights = gates(weights.recurrent);
  layer.weightScales = gates(weights.inputScales);
  layer.recurrentScales = gates(weights.recurrentScales);
  layer.initialH = initialState(5);
  Tensor lengths = node.optionalInput(4);
  layer.lengths = lengths.getValue();
  if (kIsGru)
    layer.linearBeforeReset = node.intAttr("linear_before_reset", 0) != 0;
  if (kIsLstm) {
    layer.initialC = initialState(6);
    layer.peephole = reorderBlocks(node.optionalInput(7), {0, 2, 1}).getValue();
    layer.inputForget = node.boolAttr("input_forget");
  }
  if (Tensor both = node.optionalInput(3)) {
    node.emitter.requireEqual(both.dim(1), 2 * width, "extent 1 of 'B'");
    Tensor recurrent = slice(both, 1, width, 2 * width);
    // The reset gate scales the last third of the recurrent bias.
    if (layer.linearBeforeReset) {
      layer.recurrentBias = slice(recurrent, 1, 2 * hidden, width).getValue();
      recurrent = padAxis(slice(recurrent, 1, 0, 2 * hidden), 1, 0, hidden);
    }
    layer.bias = gates(slice(both, 1, 0, width) + recurrent);
  }

  Tensors results = node.emitter.createAll<OpT>(layer);
  Tensor sequence =
      reshapeAxes(results[0], 2, 3, {layer.getNumDirections(), hidden});
  if (layer.batchMajor)
    node.setOutput(0, sequence);
  else if (layer.getNumDirections() == 1)
    node.setOutput(0, unsqueeze(results[0], 1));
  else
    node.setOutput(0, moveAxis(sequence, 2, 1));
  for (size_t i = 1; i < (kIsLstm ? 3 : 2); ++i) {
    // The op keeps the state of an empty row, where ONNX Runtime zeroes it.
    Tensor state = lengths
                       ? where(unsqueeze(equal(lengths, 0), 1), 0, results[i])
                       : results[i];
    node.setOutput(i, swapStateAxes(state));
  }
}

template <typename OpT>
static void importRecurrent(Node &node) {
  importLayer<OpT>(node, {node.input(1), node.input(2), {}, {}});
}

/// Weights are [D, K, 4*H] here, with a scale and a zero point per direction or
/// per column.
static void importDynamicQuantizeLSTM(Node &node) {
  struct Matrix {
    Tensor values, scale, zeroPoint;

    Tensor centered() const {
      return convert(values, DataType::Int32) -
             convert(zeroPoint, DataType::Int32);
    }
    Tensor dequantized() const {
      return convert(centered(), DataType::Float) * scale;
    }
    Tensor rowScales() const {
      return take(broadcastTo(scale, {values.dim(0), values.dim(1), 1}), 2, 0);
    }
  };
  bool symmetric = true;
  auto read = [&](size_t index, size_t scaleIndex) {
    Tensor values = node.input(index), zeroPoint = node.input(scaleIndex + 1);
    node.check(values && values.type().isInteger(8),
               "'W' and 'R' must have 8 bits");
    // An unsigned 128 reads as -128.
    symmetric &= isAll(zeroPoint, values.isUnsigned() ? -128 : 0);
    return Matrix{transpose(values, {0, 2, 1}),
                  alongAxis(node.input(scaleIndex), 0, 3),
                  alongAxis(zeroPoint, 0, 3)};
  };
  Matrix w = read(1, 8), r = read(2, 10);
  if (!symmetric)
    return importLayer<LstmOp>(node,
                               {w.dequantized(), r.dequantized(), {}, {}});
  importLayer<LstmOp>(node, {convert(w.centered(), DataType::Int8),
                             convert(r.centered(), DataType::Int8),
                             w.rowScales(), r.rowScales()});
}

void addRecurrentOps(OpTable &table) {
  table.add("GRU", importRecurrent<GruOp>);
  table.add("LSTM", importRecurrent<LstmOp>);
  table.add("RNN", importRecurrent<RnnOp>);
  table.add(
      "DynamicQuantizeLSTM", importDynamicQuantizeLSTM,
      "Data is quantized per row and step, so it rounds differently from ONNX "
      "Runtime; weights that are not symmetric run in f32",
      "com.microsoft");
}

} // namespace mlir::nn::importer
