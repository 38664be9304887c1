//===- Quantization.cpp - Quantized arithmetic ----------------------------===//

#include "Ops/Quantization.h"

#include "Ops/Window.h"
#include "nn/Dialect/NN/IR/NNOps.h"

namespace mlir::nn::importer {

static Tensor toInt32(const Tensor &x) { return convert(x, DataType::Int32); }

/// Subtracts a zero point, which may be null, in 32 bits.
static Tensor center(const Tensor &x, const Tensor &zeroPoint) {
  return !zeroPoint || isAll(zeroPoint, 0) ? toInt32(x)
                                           : toInt32(x) - toInt32(zeroPoint);
}

static Tensor orZero(Emitter &emitter, const Tensor &zeroPoint, Type type) {
  return zeroPoint ? zeroPoint : emitter.constant(0.0, {}, type);
}

Tensor quantize(const Tensor &x, const Tensor &scale, const Tensor &zeroPoint,
                Type type) {
  if (!x)
    return {};
  Emitter &emitter = x.getEmitter();
  if (x.type().isF32() && type.getIntOrFloatBitWidth() <= 16)
    return emit<QuantizeOp>(
               x, stretch(scale, x.shape()),
               stretch(orZero(emitter, zeroPoint, type), x.shape()),
               type.isUnsignedInteger())
        .withUnsigned(type.isUnsignedInteger());
  Tensor rounded = round(widen(x / scale));
  return convert(
      zeroPoint ? rounded + convert(zeroPoint, rounded.type()) : rounded, type);
}

Tensor dequantize(const Tensor &x, const Tensor &scale,
                  const Tensor &zeroPoint) {
  if (!x)
    return {};
  Emitter &emitter = x.getEmitter();
  Tensor unit = convert(scale, DataType::Float);
  if (zeroPoint && zeroPoint.type() != x.type())
    return emitter.fail("the zero point must be {0}, as its tensor is, not {1}",
                        getName(x.type()), getName(zeroPoint.type()));
  if (x.isFloat())
    return (zeroPoint ? widen(x) - widen(zeroPoint) : widen(x)) * unit;
  // A short list may be another node's parameter, which must stay known.
  if (x.type().getIntOrFloatBitWidth() > 32 ||
      (x.rank() < 2 && emitter.getEvaluator().lookup(x.getValue())))
    return convert(center(x, zeroPoint), DataType::Float) * unit;
  return emit<DequantizeOp>(
      x, stretch(unit, x.shape()),
      stretch(orZero(emitter, zeroPoint, x.type()), x.shape()), x.isUnsigned());
}

Tensor dequantizeBlocks(const Tensor &x, const Tensor &scale,
                        const Tensor &zeroPoint, int64_t axis, int64_t block) {
  if (!x)
    return {};
  Tensor zeros =
      broadcastTo(orZero(x.getEmitter(), zeroPoint, x.type()), scale.shape());
  return emit<DequantizeBlocksOp>(x, convert(scale, DataType::Float), zeros,
                                  axis, block, x.isUnsigned());
}

Tensor spread(const Tensor &parameter, const Tensor &x, int64_t axis) {
  if (product(parameter.shape()) == 1)
    return reshape(parameter, {});
  return parameter.rank() == 1
             ? alongAxis(broadcastTo(parameter, {x.dim(axis)}), axis, x.rank())
             : parameter;
}

namespace {
/// The scale and zero point of (De)QuantizeLinear.
struct LinearParameters {
  LinearParameters(Node &node, const Tensor &x)
      : node(node), x(x), scale(node.input(1)),
        zeroPoint(node.optionalInput(2)), axis(node.intAttr("axis", 1)),
        block(node.intAttr("block_size", 0)) {
    node.check(block >= 0, "'block_size' is negative");
    for (const Tensor &parameter : {scale, zeroPoint}) {
      if (parameter && block == 0)
        node.checkRank(parameter, "without blocks, a scale or zero point", 0,
                       1);
      if (!parameter || block <= 0)
        continue;
      node.checkRank(parameter, "with blocks, a scale or zero point", x.rank());
      node.emitter.requireEqual(parameter.dim(axis),
                                ceilDiv(x.dim(axis), block),
                                "for this 'block_size', the number of scales");
    }
  }

  /// Either of the two, ready to broadcast.
  Tensor expand(const Tensor &parameter) const {
    if (block <= 0 || !parameter)
      return spread(parameter, x, axis);
    return gather(parameter, arange(node.emitter, x.dim(axis)) / Dim(block),
                  axis);
  }

  Node &node;
  Tensor x, scale, zeroPoint;
  int64_t axis, block;
};
} // namespace

/// The nearest number of an 8-bit float type, with ties to even.
static Tensor roundToFloat8(Node &node, const Tensor &x,
                            const StorageType &type, bool saturates) {
  const llvm::fltSemantics &format = type.getSemantics();
  int lowest = APFloat::semanticsMinExponent(format),
      highest = APFloat::semanticsMaxExponent(format);
  double largest = APFloat::getLargest(format).convertToDouble();
  SmallVector<double> steps;
  for (int exponent = lowest; exponent <= highest; ++exponent)
    steps.push_back(std::ldexp(
        1,
        exponent + 1 - static_cast<int>(APFloat::semanticsPrecision(format))));
  // Near a power of two, the steps on both sides round to it.
  Tensor exponent = log(abs(x)) * llvm::numbers::log2e - double(lowest);
  Tensor step =
      gather(node.emitter.constant(steps, steps.size(), x.type()),
             toInt32(clamp(exponent, 0.0, double(highest - lowest))), 0);
  Tensor y = round(x / step) * step;
  if (saturates)
    return clamp(y, -largest, largest);
  return where(lessEqual(abs(y), largest), y,
               y * (APFloat::semanticsHasInf(format) ? kInfinity : NAN));
}

static void importQuantizeLinear(Node &node) {
  Tensor x = node.input(0);
  LinearParameters parameters(node, x);
  Tensor zeroPoint = parameters.zeroPoint;
  bool saturates = node.boolAttr("saturate", true);
  const StorageType *storage = zeroPoint.getStorage();
  Type type =
      zeroPoint ? zeroPoint.type() : node.emitter.getType(DataType::UInt8);
  if (int64_t number = node.intAttr("output_dtype", 0)) {
    auto declared = static_cast<DataType>(number);
    storage = StorageType::get(declared);
    type = node.emitter.getType(storage ? storage->holder : declared);
  }
  if (!node.check((storage || (isa<IntegerType>(type) && !type.isInteger(1))) &&
                      (!zeroPoint || (zeroPoint.type() == type &&
                                      zeroPoint.getStorage() == storage)),
                  "the output must be an integer, of the zero point's type"))
    return;
  Type precision = node.typeAttr("precision", parameters.scale.type());
  // The quotient of integers is rounded too, and f64 holds every int32.
  if (!isa<FloatType>(precision))
    precision = node.emitter.getType(DataType::Double);
  x = convert(x, precision);
  Tensor scale = convert(parameters.expand(parameters.scale), precision);
  zeroPoint = parameters.expand(zeroPoint);

  if (storage && storage->getSemantics) {
    Tensor y = convert(x / scale, DataType::Float);
    y = roundToFloat8(node, zeroPoint ? y + widen(zeroPoint) : y, *storage,
                      saturates);
    return node.setOutput(convert(y, type).withStorage(storage));
  }
  Tensor y = quantize(x, scale, zeroPoint, type);
  if (storage) {
    double low = type.isUnsignedInteger() ? 0 : llvm::minIntN(storage->bits);
    y = clamp(y, low, low + llvm::maxUIntN(storage->bits));
  }
  node.setOutput(y.withStorage(storage));
}

static void importDequantizeLinear(Node &node) {
  Tensor x = node.input(0);
  LinearParameters p(node, x);
  node.check(x.getStorage() || !(x.isFloat() || x.isBool()),
             "the input must be an integer");
  Tensor y;
  if (p.block > 0 && x && x.type().isInteger(8) &&
      (!p.zeroPoint || p.zeroPoint.type() == x.type()))
    y = dequantizeBlocks(x, p.scale, p.zeroPoint,
                         node.resolveAxis(p.axis, x.rank()), p.block);
  else
    y = dequantize(x, p.expand(p.scale), p.expand(p.zeroPoint));
  node.setOutput(convert(y, node.typeAttr("output_dtype", p.scale.type())));
}

DynamicQuantization::DynamicQuantization(const Tensor &x) {
  if (!x)
    return;
  Tensor all = mergeAxes(x, 0, x.rank());
  Type u8 = x.getEmitter().getType(DataType::UInt8);
  Tensor low = minimum(emit<MinOp>(all, ArrayRef<int64_t>{0}, false, false), 0);
  Tensor range = maximum(max(all, 0, false), 0) - low;
  scale = where(equal(range, 0), 1, range / 255);
  zeroPoint = quantize(0.0 - low, scale, {}, u8);
  values = quantize(x, scale, zeroPoint, u8);
}

static void importDynamicQuantizeLinear(Node &node) {
  DynamicQuantization result(node.input(0));
  node.setOutputs({result.values, result.scale, result.zeroPoint});
}

static bool checkBytes(Node &node, const Tensor &a, const Tensor &b) {
  return node.check(a && b && a.type().isInteger(8) && b.type().isInteger(8),
                    "both operands must be 8-bit integers");
}

// It is expanded so that the product itself stays in 8 bits.
Tensor multiplyCentered(Node &node, const Tensor &a, const Tensor &aZero,
                        const Tensor &b, const Tensor &bZero) {
  if (!checkBytes(node, a, b))
    return {};
  Tensor za = spread(aZero, a, -2), zb = spread(bZero, b, -1);
  if (a.rank() < 2 || b.rank() < 2)
    return matmul(center(a, za), center(b, zb));
  // Dot products take signed weights, and flipping the top bit subtracts 128.
  Tensor weights = b;
  zb = toInt32(zb);
  if (b.isUnsigned()) {
    weights = binary<XorOp>(b, 128.0).withUnsigned(false);
    zb =
        orZero(node.emitter, zb, node.emitter.getType(DataType::Int32)) - 128.0;
  }
  Tensor y = matmul(a, weights);
  if (zb && !isAll(zb, 0))
    y = y - sum(center(a, za), a.rank() - 1, true) * zb;
  if (za && !isAll(za, 0))
    y = y - toInt32(za) * sum(toInt32(weights), b.rank() - 2, true);
  return y;
}

static void importMatMulInteger(Node &node) {
  node.setOutput(multiplyCentered(node, node.input(0), node.optionalInput(2),
                                  node.input(1), node.optionalInput(3)));
}

Tensor requantize(const Tensor &total, const Tensor &unit, const Tensor &scale,
                  const Tensor &zeroPoint) {
  if (!zeroPoint)
    return {};
  Tensor steps =
      convert(total, DataType::Float) * (unit / widen(reshape(scale, {})));
  return quantize(steps, fullLike(steps, {}, 1), reshape(zeroPoint, {}),
                  zeroPoint.type());
}

static void importQLinearMatMul(Node &node) {
  Tensor a = node.input(0), b = node.input(3);
  Tensor total = multiplyCentered(node, a, node.input(2), b, node.input(5));
  Tensor unit =
      widen(spread(node.input(1), a, -2)) * widen(spread(node.input(4), b, -1));
  node.setOutput(requantize(total, unit, node.input(6), node.input(7)));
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
  Tensor unit = reshape(node.input(1), {}) * spread(node.input(4), total, 1);
  node.setOutput(requantize(total, unit, node.input(6), node.input(7)));
}

void addQuantizationOps(OpTable &table) {
  StringRef axes = "1 to 3 spatial axes";
  StringRef types = "No 4-bit floats. Types of under 8 bits and 8-bit floats "
                    "cannot be inputs or outputs of the model";
  table.add("ConvInteger", importConvInteger, axes);
  table.add("DequantizeLinear", importDequantizeLinear, types);
  table.add("DynamicQuantizeLinear", importDynamicQuantizeLinear);
  table.add("MatMulInteger", importMatMulInteger);
  table.add("QLinearConv", importQLinearConv, axes);
  table.add("QLinearMatMul", importQLinearMatMul);
  table.add("QuantizeLinear", importQuantizeLinear, types);
}

} // namespace mlir::nn::importer
