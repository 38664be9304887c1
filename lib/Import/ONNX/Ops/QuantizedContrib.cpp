//===- QuantizedContrib.cpp - What ONNX Runtime's quantizer writes --------===//
//
// These are in the domain `com.microsoft`. Most are a standard op between a
// dequantization and a quantization, which `--nn-fuse-quantized` takes apart.
//
//===----------------------------------------------------------------------===//

#include "Ops/Quantization.h"

#include "nn/Dialect/NN/IR/NNOps.h"

namespace mlir::nn::importer {

/// The real numbers of the input `index`, whose parameters come at `scale`.
static Tensor readReals(Node &node, size_t index, size_t scale) {
  Tensor x = node.input(index);
  if (!node.check(x && x.type().isInteger(8),
                  "input {0} must be 8-bit integers", index))
    return {};
  return dequantize(x, reshape(node.input(scale), {}),
                    node.scalarInput(scale + 1));
}

static Tensor readReals(Node &node, size_t index) {
  return readReals(node, index, index + 1);
}

/// Rounds the result to `type`, with the parameters that come at `scale`.
static void setQuantized(Node &node, const Tensor &y, size_t scale, Type type) {
  Tensor zeroPoint = node.scalarInput(scale + 1);
  if (node.check(!zeroPoint || zeroPoint.type() == type,
                 "the output's zero point must have the input's type"))
    node.setOutput(
        quantize(y, reshape(node.input(scale), {}), zeroPoint, type));
}

template <typename OpT>
static void importQLinearBinary(Node &node) {
  Tensor a = readReals(node, 0), b = readReals(node, 3);
  setQuantized(node, binary<OpT>(a, b), 6, node.input(0).type());
}

static void importQLinearWhere(Node &node) {
  Tensor a = readReals(node, 1), b = readReals(node, 4);
  setQuantized(node, where(node.input(0), a, b), 7, node.input(1).type());
}

static void importQLinearConcat(Node &node) {
  Tensors parts;
  for (size_t i = 2; i < std::max<size_t>(node.getNumInputs(), 3); i += 3)
    parts.push_back(readReals(node, i));
  setQuantized(node, concat(parts, node.axisAttr(parts[0].rank())), 0,
               node.input(2).type());
}

static void importQLinearSoftmax(Node &node) {
  Tensor x = readReals(node, 0);
  int64_t axis = node.axisAttr(x.rank(), -1);
  // Before opset 13, the axes from `axis` on are one.
  Tensor rows = node.intAttr("opset") < 13 ? mergeAxes(x, axis, x.rank()) : x;
  setQuantized(node, reshape(emit<SoftmaxOp>(rows, axis), x.shape()), 3,
               node.input(0).type());
}

static void importQLinearReduceMean(Node &node) {
  Tensor x = readReals(node, 0);
  Ints axes = node.resolveAxes(node.intsAttr("axes"), x.rank());
  Tensor y = mean(x, axes.empty() ? axisRange(0, x.rank()) : axes,
                  node.boolAttr("keepdims", true));
  setQuantized(node, y, 3, node.input(0).type());
}

/// Runs `handler`, which takes its channels first, on `x` as its first input.
static Tensor runOnImage(Node &node, const OpTable::Handler &handler,
                         const Tensor &x, bool mayBeChannelsLast) {
  bool isLast = mayBeChannelsLast && node.boolAttr("channels_last");
  node.replaceInput(0, isLast ? moveAxis(x, -1, 1) : x);
  handler(node);
  if (node.getNumOutputs() == 0)
    return {};
  return isLast ? moveAxis(node.getOutput(0), 1, -1) : node.getOutput(0);
}

static void importQGemm(Node &node) {
  Tensor a = node.input(0), b = node.input(3), bias = node.optionalInput(6);
  node.checkRank(a, "'A'", 2);
  node.checkRank(b, "'B'", 2);
  a = node.boolAttr("transA") ? transpose(a, {1, 0}) : a;
  b = node.boolAttr("transB") ? transpose(b, {1, 0}) : b;
  Tensor total =
      multiplyCentered(node, a, node.scalarInput(2), b, node.optionalInput(5));
  total = bias ? total + bias : total;
  Tensor unit = reshape(node.input(1), {}) * spread(node.input(4), b, -1) *
                node.floatAttr("alpha", 1);
  node.setOutput(node.hasInput(8)
                     ? requantize(total, unit, node.input(7), node.input(8))
                     : convert(total, DataType::Float) * unit);
}

static Tensor scaleAndAdd(const Tensor &total, const Tensor &unit,
                          const Tensor &bias) {
  Tensor y = convert(total, DataType::Float) * unit;
  return bias ? y + widen(bias) : y;
}

static void importDynamicQuantizeMatMul(Node &node) {
  DynamicQuantization a(node.input(0));
  Tensor b = node.input(1);
  Tensor total =
      multiplyCentered(node, a.values, a.zeroPoint, b, node.optionalInput(3));
  node.setOutput(scaleAndAdd(total, a.scale * spread(node.input(2), b, -1),
                             node.optionalInput(4)));
}

static void importMatMulIntegerToFloat(Node &node) {
  Tensor a = node.input(0), b = node.input(1), scale = node.input(2);
  // A list of scales runs along the result's columns, for either operand.
  Tensor total =
      multiplyCentered(node, a, node.scalarInput(4), b, node.optionalInput(5));
  Tensor unit = widen(scale) * widen(spread(node.input(3), b, -1));
  node.setOutput(
      convert(scaleAndAdd(total, unit, node.optionalInput(6)), scale.type()));
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

static int64_t readBits(Node &node) {
  int64_t bits = node.intAttr("bits", 4);
  return node.check(bits == 2 || bits == 4 || bits == 8,
                    "'bits' must be 2, 4 or 8, not {0}", bits)
             ? bits
             : 8;
}

/// The first `count` numbers of `bits` each along the last axis, lowest first.
static Tensor unpackBits(Node &node, const Tensor &bytes, int64_t bits,
                         const Dim &count) {
  if (!node.check(bytes && bytes.type().isUnsignedInteger(8),
                  "packed numbers must be uint8"))
    return {};
  node.emitter.requireAtLeast(bytes.dim(-1), ceilDiv(count * bits, 8),
                              "the bytes in a row of packed numbers");
  Tensors parts;
  for (int64_t shift = 0; shift < 8; shift += bits)
    parts.push_back(binary<ShiftRightOp, true>(bytes, double(shift)) &
                    double(llvm::maxUIntN(bits)));
  int64_t last = bytes.rank() - 1;
  Tensor all =
      bits == 8 ? bytes : mergeAxes(stack(parts, last + 1), last, last + 2);
  return slice(all, last, 0, count);
}

/// Rounds each block of a row to 8 bits, which `accuracy_level` 4 allows.
static Tensor roundInBlocks(const Tensor &x, int64_t block) {
  if (!x)
    return {};
  int64_t axis = x.rank() - 1;
  Tensor split =
      reshapeAxes(x, axis, axis + 1, {floorDiv(x.dim(axis), block), block});
  Tensor largest = max(abs(split), axis + 1, true);
  Tensor steps = split * where(equal(largest, 0), 0, 127.0 / largest);
  Tensor values = quantize(steps, fullLike(x, {}, 1), {},
                           x.getEmitter().getType(DataType::Int8));
  return dequantizeBlocks(reshape(values, x.shape()),
                          take(largest / 127.0, axis + 1, 0), {}, axis, block);
}

static void importMatMulNBits(Node &node) {
  Tensor a = node.input(0), zeroPoints = node.optionalInput(3);
  int64_t depth = node.intAttr("K"), columns = node.intAttr("N"),
          block = node.intAttr("block_size"), bits = readBits(node),
          accuracy = node.intAttr("accuracy_level", 0);
  node.checkRank(a, "'A'", 1, kMaxRank);
  node.check(a.isFloat(), "'A' must be floats");
  node.check(accuracy >= 0 && accuracy <= 4, "'accuracy_level' must be 0 to 4");
  if (!node.check(block >= 16 && llvm::isPowerOf2_64(block) && depth > 0 &&
                      columns > 0 && countElements({columns, depth}) &&
                      countElements({columns, block}),
                  "'K' and 'N' must be positive, and 'block_size' a power of "
                  "two from 16"))
    return;
  node.emitter.requireEqual(a.dim(-1), depth, "the last extent of 'A'");
  int64_t blocks = llvm::divideCeil(depth, block);
  auto toRows = [&](const Tensor &x, int64_t length, StringRef name) {
    node.emitter.requireEqual(product(x.shape()), columns * length,
                              "the number of elements of " + name);
    return reshape(x, {columns, length});
  };
  Tensor values =
      unpackBits(node, toRows(node.input(1), blocks * block * bits / 8, "'B'"),
                 bits, depth);
  Tensor scales = widen(toRows(node.input(2), blocks, "'scales'"));
  if (!zeroPoints)
    zeroPoints = fullLike(values, scales.shape(), double(1 << (bits - 1)));
  else if (zeroPoints.isFloat())
    zeroPoints = toRows(zeroPoints, blocks, "'zero_points'");
  else
    zeroPoints = unpackBits(
        node,
        toRows(zeroPoints, llvm::divideCeil(blocks * bits, 8), "'zero_points'"),
        bits, blocks);

  Tensor data = widen(a), weights;
  if (Tensor groups = node.optionalInput(4)) {
    groups = slice(groups, 0, 0, depth);
    weights = (convert(values, DataType::Float) -
               convert(gather(zeroPoints, groups, 1), DataType::Float)) *
              gather(scales, groups, 1);
  } else if (zeroPoints.isFloat()) {
    Tensor padded = padAxis(values, 1, 0, blocks * block - depth);
    weights =
        convert(reshape(padded, {columns, blocks, block}), DataType::Float);
    weights =
        (weights - unsqueeze(widen(zeroPoints), 2)) * unsqueeze(scales, 2);
    weights = slice(mergeAxes(weights, 1, 3), 1, 0, depth);
  } else {
    weights = dequantizeBlocks(values, scales, zeroPoints, 1, block);
    if (accuracy == 4 && depth % block == 0 && data.type().isF32())
      data = roundInBlocks(reshapeAxes(data, a.rank() - 1, a.rank(), {depth}),
                           block);
  }
  Tensor y = emit<TensordotOp>(data, weights, ArrayRef<int64_t>{a.rank() - 1},
                               ArrayRef<int64_t>{1});
  node.setOutput(
      convert(addBias(y, widen(node.optionalInput(5)), -1), a.type()));
}

static void importGatherBlockQuantized(Node &node) {
  Tensor table = node.input(0), scales = node.input(2),
         zeroPoints = node.optionalInput(3);
  int64_t gathered =
              node.resolveAxis(node.intAttr("gather_axis", 0), table.rank()),
          axis =
              node.resolveAxis(node.intAttr("quantize_axis", 1), table.rank()),
          block = node.intAttr("block_size", 128), bits = readBits(node);
  if (!node.check(
          table && table.type().isInteger(8) &&
              (!zeroPoints || (zeroPoints.type() == table.type() &&
                               zeroPoints.getStorage() == table.getStorage())),
          "'data' and 'zero_points' must be integers of one type"))
    return;
  if (!table.getStorage()) {
    node.check(bits == 8 || axis == table.rank() - 1,
               "packed bytes must be quantized along their last axis");
    table = unpackBits(node, table, bits, table.dim(-1) * (8 / bits));
    zeroPoints = zeroPoints ? unpackBits(node, zeroPoints, bits, scales.dim(-1))
                            : fullLike(table, {}, double(1 << (bits - 1)));
  }
  Tensor reals = dequantizeBlocks(table, scales, zeroPoints, axis, block);
  node.setOutput(
      convert(gather(reals, node.input(1), gathered), scales.type()));
}

void addQuantizedContribOps(OpTable &table) {
  auto add = [&](StringRef name, OpTable::Handler handler,
                 StringRef limits = {}) {
    table.add(name, std::move(handler), limits, "com.microsoft");
  };
  auto addUnary = [&](StringRef name, StringRef standard) {
    add(name, [handler = table.lookup("", standard)->handler,
               isPool = standard.ends_with("Pool")](Node &node) {
      Type type = node.input(0).type();
      setQuantized(node, runOnImage(node, handler, readReals(node, 0), isPool),
                   3, type);
    });
  };
  addUnary("QLinearAveragePool", "AveragePool");
  addUnary("QLinearGlobalAveragePool", "GlobalAveragePool");
  addUnary("QLinearLeakyRelu", "LeakyRelu");
  addUnary("QLinearSigmoid", "Sigmoid");
  for (StringRef name : {"DequantizeLinear", "QuantizeLinear"})
    add(name, table.lookup("", name)->handler);
  add("QLinearConv",
      [handler = table.lookup("", "QLinearConv")->handler](Node &node) {
        node.setOutput(runOnImage(node, handler, node.input(0), true));
      });
  add("DynamicQuantizeMatMul", importDynamicQuantizeMatMul);
  add("GatherBlockQuantized", importGatherBlockQuantized);
  add("MatMulIntegerToFloat", importMatMulIntegerToFloat);
  add("MatMulNBits", importMatMulNBits,
      "`accuracy_level` 4 rounds the data to 8 bits, and the others compute in "
      "f32. With `g_idx` or float zero points, the weights are widened");
  add("QGemm", importQGemm);
  add("QLinearAdd", importQLinearBinary<AddOp>);
  add("QLinearConcat", importQLinearConcat);
  add("QLinearMul", importQLinearBinary<MulOp>);
  add("QLinearReduceMean", importQLinearReduceMean);
  add("QLinearSoftmax", importQLinearSoftmax);
  add("QLinearWhere", importQLinearWhere);
}

} // namespace mlir::nn::importer
