//===- Quantization.cpp - Quantized arithmetic ----------------------------===//

#include "Ops/Window.h"

#include "nn/Dialect/NN/IR/ReductionOps.h"

namespace mlir::nn::importer {

static Tensor toInt32(const Tensor &x) { return convert(x, DataType::Int32); }

/// Subtracts a zero point, which may be null, in 32 bits.
static Tensor center(const Tensor &x, const Tensor &zeroPoint) {
  return !zeroPoint || isAll(zeroPoint, 0) ? toInt32(x)
                                           : toInt32(x) - toInt32(zeroPoint);
}

/// Rounds `x`, adds a zero point that may be null, and saturates to `type`.
static Tensor quantize(const Tensor &x, const Tensor &zeroPoint, Type type) {
  Tensor rounded = round(widen(x));
  return convert(
      zeroPoint ? rounded + convert(zeroPoint, rounded.type()) : rounded, type);
}

/// Makes a scale or zero point, for a tensor or for each index of an axis of
/// `x`, broadcast against `x`.
static Tensor spread(const Tensor &parameter, const Tensor &x, int64_t axis) {
  if (product(parameter.shape()) == 1)
    return reshape(parameter, {});
  return parameter.rank() == 1
             ? alongAxis(broadcastTo(parameter, {x.dim(axis)}), axis, x.rank())
             : parameter;
}

/// Reads the scale and zero point of (De)QuantizeLinear, ready to broadcast.
static std::pair<Tensor, Tensor> readParameters(Node &node, const Tensor &x) {
  Tensor scale = node.input(1), zeroPoint = node.optionalInput(2);
  int64_t axis = node.intAttr("axis", 1), block = node.intAttr("block_size", 0);
  node.check(block >= 0, "'block_size' is negative");
  auto expand = [&](const Tensor &parameter) {
    if (!parameter)
      return parameter;
    if (block == 0) {
      node.checkRank(parameter, "without blocks, a scale or zero point", 0, 1);
      return spread(parameter, x, axis);
    }
    node.checkRank(parameter, "with blocks, a scale or zero point", x.rank());
    node.emitter.requireEqual(parameter.dim(axis), ceilDiv(x.dim(axis), block),
                              "for this 'block_size', the number of scales");
    return gather(parameter, arange(node.emitter, x.dim(axis)) / Dim(block),
                  axis);
  };
  return {expand(scale), expand(zeroPoint)};
}

static void importQuantizeLinear(Node &node) {
  Tensor x = node.input(0);
  auto [scale, zeroPoint] = readParameters(node, x);
  // This concerns only 8-bit floats, which are refused.
  node.ignoreAttr("saturate");
  Type type = node.typeAttr("output_dtype",
                            zeroPoint ? zeroPoint.type()
                                      : node.emitter.getType(DataType::UInt8));
  node.check(isa<IntegerType>(type) && (!zeroPoint || zeroPoint.type() == type),
             "the output must be an integer, of the zero point's type");
  Type precision = node.typeAttr("precision", scale.type());
  // The quotient of integers is rounded too, and f64 holds every int32.
  if (precision && !isa<FloatType>(precision))
    precision = node.emitter.getType(DataType::Double);
  node.setOutput(quantize(convert(x, precision) / convert(scale, precision),
                          zeroPoint, type));
}

static void importDequantizeLinear(Node &node) {
  Tensor x = node.input(0);
  auto [scale, zeroPoint] = readParameters(node, x);
  node.check(!x.isFloat(), "the input must be an integer");
  Tensor y = convert(center(x, zeroPoint), DataType::Float) *
             convert(scale, DataType::Float);
  node.setOutput(convert(y, node.typeAttr("output_dtype", scale.type())));
}

static void importDynamicQuantizeLinear(Node &node) {
  Tensor x = node.input(0), all = mergeAxes(x, 0, x.rank());
  Type u8 = node.emitter.getType(DataType::UInt8);
  Tensor low = minimum(emit<MinOp>(all, ArrayRef<int64_t>{0}, false, false), 0);
  Tensor range = maximum(max(all, 0, false), 0) - low;
  Tensor scale = where(equal(range, 0), 1, range / 255);
  Tensor zeroPoint = quantize(0.0 - low / scale, {}, u8);
  node.setOutput(0, quantize(x / scale, zeroPoint, u8));
  node.setOutput(1, scale);
  node.setOutput(2, zeroPoint);
}

static void checkBytes(Node &node, const Tensor &a, const Tensor &b) {
  node.check(a && b && a.type().isInteger(8) && b.type().isInteger(8),
             "both operands must be 8-bit integers");
}

/// (a - za) * (b - zb), expanded so that the product itself stays in 8 bits.
static Tensor multiplyCentered(Node &node, const Tensor &a, const Tensor &aZero,
                               const Tensor &b, const Tensor &bZero) {
  checkBytes(node, a, b);
  Tensor za = spread(aZero, a, -2), zb = spread(bZero, b, -1);
  if (a.rank() < 2 || b.rank() < 2)
    return matmul(center(a, za), center(b, zb));
  Tensor y = matmul(a, b);
  if (zb && !isAll(zb, 0))
    y = y - sum(center(a, za), a.rank() - 1, true) * toInt32(zb);
  if (za && !isAll(za, 0))
    y = y - toInt32(za) * sum(toInt32(b), b.rank() - 2, true);
  return y;
}

static void importMatMulInteger(Node &node) {
  node.setOutput(multiplyCentered(node, node.input(0), node.optionalInput(2),
                                  node.input(1), node.optionalInput(3)));
}

/// Takes a sum in units of `scale` to the type and scale of inputs 6 and 7.
static Tensor requantize(Node &node, const Tensor &total, const Tensor &scale) {
  Tensor zeroPoint = reshape(node.input(7), {});
  Tensor multiplier = scale / widen(reshape(node.input(6), {}));
  return quantize(convert(total, DataType::Float) * multiplier, zeroPoint,
                  zeroPoint.type());
}

static void importQLinearMatMul(Node &node) {
  Tensor a = node.input(0), b = node.input(3);
  Tensor total = multiplyCentered(node, a, node.input(2), b, node.input(5));
  node.setOutput(requantize(node, total,
                            widen(spread(node.input(1), a, -2)) *
                                widen(spread(node.input(4), b, -1))));
}

static Tensor convolveCentered(Node &node, const Tensor &x, const Tensor &xZero,
                               const Tensor &w, const Tensor &wZero) {
  checkBytes(node, x, w);
  return convolve(node, center(x, reshape(xZero, {})),
                  center(w, spread(wZero, w, 0)));
}

static void importConvInteger(Node &node) {
  node.setOutput(convolveCentered(node, node.input(0), node.optionalInput(2),
                                  node.input(1), node.optionalInput(3)));
}

static void importQLinearConv(Node &node) {
  Tensor total = convolveCentered(node, node.input(0), node.input(2),
                                  node.input(3), node.input(5));
  total = addBias(total, node.optionalInput(8), 1);
  node.setOutput(
      requantize(node, total,
                 reshape(node.input(1), {}) * spread(node.input(4), total, 1)));
}

void addQuantizationOps(OpTable &table) {
  table.add("ConvInteger", importConvInteger,
            "1 to 3 spatial axes; computed in 32 bits");
  table.add("DequantizeLinear", importDequantizeLinear,
            "Integers of 8 bits or more");
  table.add("DynamicQuantizeLinear", importDynamicQuantizeLinear);
  table.add("MatMulInteger", importMatMulInteger);
  table.add("QLinearConv", importQLinearConv,
            "1 to 3 spatial axes; computed in 32 bits");
  table.add("QLinearMatMul", importQLinearMatMul);
  table.add("QuantizeLinear", importQuantizeLinear,
            "Integers of 8 bits or more");
}

} // namespace mlir::nn::importer
