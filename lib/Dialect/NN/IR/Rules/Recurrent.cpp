//===- Recurrent.cpp - Shape rules of the recurrent ops -------------------===//

#include "RecurrentLayer.h"
#include "Rules/Support.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
/// What the input and the weights say about a layer.
struct LayerShape {
  Extent steps, batch, hidden, gateRows;
  Shape sequence, state;
};
} // namespace

/// Checks the operands that every recurrent op has. `real` is the element type
/// of biases and states.
static FailureOr<LayerShape> checkCore(ShapeContext &context, OrderAttr order,
                                       const RecurrentLayer &layer,
                                       unsigned numGates, Type weightType,
                                       Type real) {
  if (order.getAxes() != "TNC" && order.getAxes() != "NTC")
    return context.fail("order must be TNC or NTC, got ", order.getAxes());
  if (failed(checkOrder(context, layer.input, order)) ||
      failed(
          checkRank(context, layer.recurrentWeights, 3, "recurrent_weights")))
    return failure();

  Shape input = context.getShape(layer.input);
  Extent directions = layer.getNumDirections();
  LayerShape shape;
  shape.steps = input[order.indexOf('T')];
  shape.batch = input[order.indexOf('N')];
  shape.hidden = context.getShape(layer.recurrentWeights)[2];
  shape.gateRows = shape.hidden * numGates;
  shape.sequence = {input[0], input[1], directions * shape.hidden};
  shape.state = {directions, shape.batch, shape.hidden};

  if (failed(checkOperand(context, layer.recurrentWeights,
                          {directions, shape.gateRows, shape.hidden},
                          weightType, "recurrent_weights")) ||
      failed(checkOperand(context, layer.weights,
                          {directions, shape.gateRows, input[2]}, weightType,
                          "weights")) ||
      failed(checkOperand(context, layer.bias, {directions, shape.gateRows},
                          real, "bias")) ||
      failed(checkOperand(context, layer.initialH, shape.state, real,
                          "initial_h")) ||
      failed(checkOperand(context, layer.initialC, shape.state, real,
                          "initial_c")))
    return failure();
  return shape;
}

static LogicalResult checkOptions(ShapeContext &context,
                                  const RecurrentLayer &layer,
                                  unsigned numGates) {
  if (!layer.weightScales != !layer.recurrentScales)
    return context.fail("weight_scales and recurrent_scales go together, got "
                        "only ",
                        layer.weightScales ? "the first" : "the second");
  if (layer.weightScales && !getElementType(layer.input).isF32())
    return context.fail("scales need an f32 input, got ",
                        getElementType(layer.input));
  if (layer.lengths && layer.mask)
    return context.fail("takes lengths or a mask, got both");
  if (layer.clip && !(*layer.clip > 0))
    return context.fail("clip must be positive, got ", *layer.clip);
  size_t expected =
      layer.getNumDirections() * getDefaultActivations(numGates).size();
  if (layer.activations.size() != expected)
    return context.fail("expected ", expected, " activations, got ",
                        layer.activations.size());
  return success();
}

template <typename OpT>
static LogicalResult recurrentRule(ShapeContext &context,
                                   typename OpT::Adaptor op) {
  RecurrentLayer layer = readLayer(op);
  Builder builder(layer.input.getContext());
  Type real = getElementType(layer.input);
  if (failed(checkOptions(context, layer, OpT::kNumGates)))
    return failure();
  FailureOr<LayerShape> shape =
      checkCore(context, op.getOrder(), layer, OpT::kNumGates,
                layer.weightScales ? builder.getI8Type() : real, real);
  if (failed(shape))
    return failure();

  Extent directions = layer.getNumDirections();
  Shape rows = {directions, shape->gateRows};
  if (failed(checkOperand(context, layer.weightScales, rows, real,
                          "weight_scales")) ||
      failed(checkOperand(context, layer.recurrentScales, rows, real,
                          "recurrent_scales")) ||
      failed(checkOperand(context, layer.recurrentBias,
                          {directions, shape->hidden}, real,
                          "recurrent_bias")) ||
      failed(checkOperand(context, layer.peephole,
                          {directions, shape->hidden * 3}, real, "peephole")) ||
      failed(checkOperand(context, layer.mask, {shape->batch, shape->steps},
                          builder.getI1Type(), "mask")) ||
      (layer.lengths &&
       failed(checkOperand(context, layer.lengths, shape->batch,
                           getElementType(layer.lengths), "lengths"))))
    return failure();

  context.addResult(shape->sequence, real);
  if (std::is_same_v<OpT, LstmOp>)
    context.addResult(shape->state, real);
  return context.finish(shape->state, real);
}

LogicalResult RnnOp::shapeRule(ShapeContext &context, Adaptor op) {
  return recurrentRule<RnnOp>(context, op);
}

LogicalResult GruOp::shapeRule(ShapeContext &context, Adaptor op) {
  return recurrentRule<GruOp>(context, op);
}

LogicalResult LstmOp::shapeRule(ShapeContext &context, Adaptor op) {
  return recurrentRule<LstmOp>(context, op);
}

LogicalResult QuantizedLstmOp::shapeRule(ShapeContext &context, Adaptor op) {
  Builder builder(op.getInput().getContext());
  Type i8 = builder.getI8Type(), f32 = builder.getF32Type();
  FailureOr<LayerShape> shape = checkCore(context, op.getOrder(), readLayer(op),
                                          LstmOp::kNumGates, i8, f32);
  if (failed(shape) ||
      failed(checkElementType(context, op.getInput(), i8, "the input")) ||
      failed(checkOperand(context, op.getScales(), shape->gateRows, f32,
                          "scales")))
    return failure();
  for (auto [operand, name] : {std::pair(op.getInputScale(), "input_scale"),
                               std::pair(op.getInputShift(), "input_shift"),
                               std::pair(op.getHiddenScale(), "hidden_scale"),
                               std::pair(op.getHiddenShift(), "hidden_shift")})
    if (failed(checkOperand(context, operand, {}, f32, name)))
      return failure();

  context.addResult(shape->sequence, op.getQuantizedOutput() ? i8 : f32);
  context.addResult(shape->state, f32);
  return context.finish(shape->state, f32);
}

LogicalResult QuantizeLstmWeightsOp::shapeRule(ShapeContext &context,
                                               Adaptor op) {
  if (op.getWeights().empty())
    return context.fail("needs at least 1 operand, got 0");
  Builder builder(op.getWeights().front().getContext());
  Extent rows;
  for (auto [index, weights] : llvm::enumerate(op.getWeights())) {
    std::string what = "operand " + std::to_string(index);
    if (failed(checkRank(context, weights, 3, what)) ||
        failed(checkElementType(context, weights, builder.getF32Type(), what)))
      return failure();
    Extent own = context.getShape(weights)[1];
    rows = index ? context.requireEqual(own, rows, "extent 1 of " + what) : own;
  }
  context.requireMultiple(rows, LstmOp::kNumGates, "extent 1 of the operands");

  context.addResult({rows}, builder.getF32Type());
  for (Value weights : op.getWeights())
    context.addResult(context.getShape(weights), builder.getI8Type());
  return success(context.getError().empty());
}
