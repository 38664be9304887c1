//===- Random.cpp - Random numbers ----------------------------------------===//
//
// A key comes from the call's seed, the node, and the counters of the loops
// around it. An element's bits come from that key and its row-major position.
//
//===----------------------------------------------------------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/BinaryOps.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"

namespace mlir::nn::importer {

static Tensor drawBits(Node &node, const Dims &shape) {
  Emitter &emitter = node.emitter;
  // Nodes with equal seeds draw equal numbers, as they do elsewhere.
  int64_t stream = emitter.countRandomNode();
  if (node.hasAttr("seed"))
    stream = -1 - int64_t{llvm::bit_cast<uint32_t>(
                      static_cast<float>(node.floatAttr("seed")))};
  Tensor key = emit<RandomBitsOp>(emitter.getSeed(), toTensor(emitter, stream));
  for (const Dim &counter : emitter.getCounters())
    key = emit<RandomBitsOp>(key, toTensor(emitter, counter));
  Tensor counters = reshape(arange(emitter, product(shape)), shape);
  return emit<RandomBitsOp>(key, counters).withUnsigned(true);
}

/// The top `count` bits of unsigned integers, as a fraction in [0, 1).
static Tensor toFraction(const Tensor &bits, int count, Type type) {
  if (!bits)
    return {};
  Tensor top = binary<ShiftRightOp, true>(
      bits, bits.type().getIntOrFloatBitWidth() - count);
  return convert(top.withUnsigned(false), type) * std::ldexp(1.0, -count);
}

/// f64 for that type, and else f32.
static Type getDrawnType(Node &node, Type type) {
  return node.emitter.getType(type && type.isF64() ? DataType::Double
                                                   : DataType::Float);
}

static Tensor drawUniform(Node &node, const Dims &shape, Type type) {
  Tensor bits = drawBits(node, shape);
  type = getDrawnType(node, type);
  return type.isF64() ? toFraction(bits, 53, type)
                      : toFraction(convert(bits, DataType::UInt32), 24, type);
}

/// Box and Muller's transform, of the two halves of the bits.
static Tensor drawNormal(Node &node, const Dims &shape, Type type) {
  Tensor bits = drawBits(node, shape);
  type = getDrawnType(node, type);
  auto half = [&](const Tensor &x) {
    return toFraction(convert(x, DataType::UInt32), type.isF64() ? 31 : 24,
                      type);
  };
  Tensor radius = sqrt(log(1.0 - half(bits)) * -2.0);
  Tensor turn = half(binary<ShiftRightOp, true>(bits, 32));
  return radius * emit<CosOp>(turn * (2 * llvm::numbers::pi));
}

/// The shape and type come from the input, if the op has one.
static OpTable::Handler drawWith(bool isNormal, bool hasInput) {
  return [=](Node &node) {
    Dims shape;
    Type type = node.emitter.getType(DataType::Float);
    if (hasInput) {
      shape = node.input(0).shape();
      type = node.input(0).type();
    } else {
      node.check(node.hasAttr("shape"), "the attribute 'shape' is missing");
      llvm::append_range(shape, node.intsAttr("shape"));
    }
    type = node.typeAttr("dtype", type);
    if (!node.check(isa<FloatType>(type), "its type must be a float"))
      return;
    double offset = node.floatAttr(isNormal ? "mean" : "low", 0);
    double scale = isNormal ? node.floatAttr("scale", 1)
                            : node.floatAttr("high", 1) - offset;
    Tensor drawn = (isNormal ? drawNormal : drawUniform)(node, shape, type);
    node.setOutput(roundTo(drawn * scale + offset, type));
  };
}

static void importBernoulli(Node &node) {
  Tensor x = node.input(0), chance = widen(x);
  node.check(x.isFloat(), "the input must be a float");
  node.setOutput(convert(less(drawUniform(node, x.shape(), x.type()), chance),
                         node.typeAttr("dtype", x.type())));
}

/// A sample's class is the number of running totals that it has reached.
static void importMultinomial(Node &node) {
  Tensor x = widen(node.input(0));
  node.checkRank(x, "the input", 2);
  node.emitter.requireAtLeast(x.dim(1), 1, "the number of classes");
  Type type = node.typeAttr("dtype", node.emitter.getType(DataType::Int32));
  node.check(type.isSignlessInteger(32) || type.isSignlessInteger(64),
             "'dtype' must be int32 or int64");
  Tensor totals = emit<CumsumOp>(exp(x - max(x, 1, /*keepDims=*/true)),
                                 int64_t{1}, false, false);
  Tensor total = slice(totals, 1, -1, kToEnd);
  checkData(less(0, total), "node '" + node.getName() +
                                "': a row's largest input is not finite");
  Tensor samples =
      drawUniform(node, {x.dim(0), node.intAttr("sample_size", 1)}, x.type());
  Tensor isReached =
      lessEqual(unsqueeze(totals, 1), unsqueeze(samples * total, 2));
  node.setOutput(minimum(sum(convert(isReached, type), 2, /*keepDims=*/false),
                         x.dim(1) - 1));
}

void addRandomOps(OpTable &table) {
  table.add("Bernoulli", importBernoulli);
  table.add("Multinomial", importMultinomial);
  table.add("RandomNormal", drawWith(/*isNormal=*/true, /*hasInput=*/false));
  table.add("RandomNormalLike", drawWith(/*isNormal=*/true, /*hasInput=*/true));
  table.add("RandomUniform", drawWith(/*isNormal=*/false, /*hasInput=*/false));
  table.add("RandomUniformLike",
            drawWith(/*isNormal=*/false, /*hasInput=*/true));
}

} // namespace mlir::nn::importer
