//===- RecurrentLayer.cpp - Reading and building the recurrent ops --------===//

#include "RecurrentLayer.h"

#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Support/Constants.h"

using namespace mlir;
using namespace mlir::nn;

ArrayRef<ActivationKind> nn::getDefaultActivations(unsigned numGates) {
  static constexpr ActivationKind kinds[] = {
      ActivationKind::Sigmoid, ActivationKind::Tanh, ActivationKind::Tanh};
  return numGates == 1 ? ArrayRef(kinds).take_back()
                       : ArrayRef(kinds).take_front(numGates - 1);
}

static SmallVector<ActivationAttr> getLayerDefaults(const RecurrentLayer &layer,
                                                    unsigned numGates) {
  SmallVector<ActivationAttr> activations;
  for (unsigned i = 0; i < layer.getNumDirections(); ++i)
    for (ActivationKind kind : getDefaultActivations(numGates))
      activations.push_back(
          ActivationAttr::get(layer.input.getContext(), kind));
  return activations;
}

/// Reads what even the quantized LSTM has.
template <typename Adaptor>
static RecurrentLayer readCore(Adaptor op, unsigned numGates) {
  RecurrentLayer layer;
  layer.input = op.getInput();
  layer.weights = op.getWeights();
  layer.recurrentWeights = op.getRecurrentWeights();
  layer.bias = op.getBias();
  layer.initialH = op.getInitialH();
  layer.batchMajor = op.getOrder().getAxes() == "NTC";
  layer.direction = op.getDirection();
  layer.activations = getLayerDefaults(layer, numGates);
  return layer;
}

template <typename Adaptor>
static RecurrentLayer readCommon(Adaptor op, unsigned numGates) {
  RecurrentLayer layer = readCore(op, numGates);
  layer.weightScales = op.getWeightScales();
  layer.recurrentScales = op.getRecurrentScales();
  layer.lengths = op.getLengths();
  layer.mask = op.getMask();
  layer.clip = op.getClip();
  layer.repeatMasked = op.getRepeatMasked();
  if (ArrayAttr list = op.getActivationsAttr())
    layer.activations = llvm::to_vector(list.getAsRange<ActivationAttr>());
  return layer;
}

RecurrentLayer nn::readLayer(RnnOp::Adaptor op) {
  return readCommon(op, RnnOp::kNumGates);
}

RecurrentLayer nn::readLayer(GruOp::Adaptor op) {
  RecurrentLayer layer = readCommon(op, GruOp::kNumGates);
  layer.recurrentBias = op.getRecurrentBias();
  layer.linearBeforeReset = op.getLinearBeforeReset();
  return layer;
}

RecurrentLayer nn::readLayer(LstmOp::Adaptor op) {
  RecurrentLayer layer = readCommon(op, LstmOp::kNumGates);
  layer.initialC = op.getInitialC();
  layer.peephole = op.getPeephole();
  layer.inputForget = op.getInputForget();
  return layer;
}

RecurrentLayer nn::readLayer(QuantizedLstmOp::Adaptor op) {
  RecurrentLayer layer = readCore(op, LstmOp::kNumGates);
  layer.initialC = op.getInitialC();
  return layer;
}

RecurrentLayer RnnOp::getLayer() { return readLayer(Adaptor(*this)); }
RecurrentLayer GruOp::getLayer() { return readLayer(Adaptor(*this)); }
RecurrentLayer LstmOp::getLayer() { return readLayer(Adaptor(*this)); }
RecurrentLayer QuantizedLstmOp::getLayer() { return readLayer(Adaptor(*this)); }

/// `operands` and `flags` are those that only `OpT` has.
template <typename OpT, typename... Operands, typename... Flags>
static void buildLayer(OpBuilder &builder, OperationState &state,
                       const RecurrentLayer &layer,
                       std::tuple<Operands...> operands, Flags... flags) {
  ArrayAttr activations;
  if (!layer.activations.empty() &&
      layer.activations != getLayerDefaults(layer, OpT::kNumGates))
    activations = builder.getArrayAttr(
        SmallVector<Attribute>(ArrayRef(layer.activations)));
  auto order =
      OrderAttr::get(builder.getContext(), layer.batchMajor ? "NTC" : "TNC");
  FloatAttr clip = layer.clip ? builder.getF64FloatAttr(*layer.clip) : nullptr;
  std::apply(
      [&](auto... extra) {
        OpT::build(builder, state, layer.input, layer.weights,
                   layer.recurrentWeights, layer.weightScales,
                   layer.recurrentScales, layer.bias, layer.initialH, extra...,
                   layer.lengths, layer.mask, order, layer.direction, clip,
                   activations, layer.repeatMasked, flags...);
      },
      operands);
}

void RnnOp::build(OpBuilder &builder, OperationState &state,
                  const RecurrentLayer &layer) {
  buildLayer<RnnOp>(builder, state, layer, std::tuple());
}

void GruOp::build(OpBuilder &builder, OperationState &state,
                  const RecurrentLayer &layer) {
  buildLayer<GruOp>(builder, state, layer, std::tuple(layer.recurrentBias),
                    layer.linearBeforeReset);
}

void LstmOp::build(OpBuilder &builder, OperationState &state,
                   const RecurrentLayer &layer) {
  buildLayer<LstmOp>(builder, state, layer,
                     std::tuple(layer.initialC, layer.peephole),
                     layer.inputForget);
}

SmallVector<Value> QuantizeLstmWeightsOp::decompose(OpBuilder &builder) {
  ImplicitLocOpBuilder b(getLoc(), builder);
  Value zero = createSplat(b, getLoc(), b.getF32Type(), 0);
  Value limit = createSplat(b, getLoc(), b.getF32Type(), 127);

  Value largest = zero;
  for (Value weights : getWeights())
    largest = MaximumOp::create(
        b, largest,
        MaxOp::create(b, AbsOp::create(b, weights), ArrayRef<int64_t>{0, 2}));
  largest =
      SelectOp::create(b, EqualOp::create(b, largest, zero), limit, largest);

  Value scales = DivOp::create(b, limit, largest);
  SmallVector<Value> results = {scales};
  for (Value weights : getWeights()) {
    Value scaled = AxiswiseScaleOp::create(b, weights, scales, 1);
    results.push_back(
        CastOp::create(b, RoundOp::create(b, scaled), b.getI8Type()));
  }
  return results;
}
