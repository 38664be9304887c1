//===- Elementwise.cpp - Arithmetic, logic and casts ----------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/ActivationOps.h"
#include "nn/Dialect/NN/IR/BinaryOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"

namespace mlir::nn::importer {

template <typename OpT>
static void importUnary(Node &node) {
  node.setOutput(emit<OpT>(node.input(0)));
}

template <typename OpT, bool HasSign = false>
static void importBinary(Node &node) {
  node.setOutput(binary<OpT, HasSign>(node.input(0), node.input(1)));
}

template <typename OpT, bool HasSign = false>
static Tensor foldInputs(Node &node) {
  Tensors inputs = node.allInputs();
  Tensor result = inputs.front();
  for (const Tensor &input : llvm::drop_begin(inputs))
    result = binary<OpT, HasSign>(result, input);
  return result;
}

template <typename OpT, bool HasSign = false>
static void importVariadic(Node &node) {
  node.setOutput(foldInputs<OpT, HasSign>(node));
}

static void importMean(Node &node) {
  node.setOutput(foldInputs<AddOp>(node) / node.getNumInputs());
}

static void importSign(Node &node) {
  Tensor x = node.input(0);
  node.setOutput(x.isUnsigned() ? minimum(x, 1) : emit<SignOp>(x));
}

static void importPow(Node &node) {
  Tensor base = node.input(0), exponent = node.input(1);
  node.check(!base.isUnsigned(), "the base cannot be unsigned");
  // The result has the base's type, but neither operand may lose precision.
  Tensor x = base;
  if (base.type() != exponent.type()) {
    if (base.isFloat())
      x = widen(base);
    else
      x = convert(base,
                  exponent.isFloat() ? DataType::Double : DataType::Int64);
  }
  node.setOutput(convert(power(x, convert(exponent, x.type())), base.type()));
}

/// The ELU has exp(x) - 1 for negative x, which gives the other half too.
static void importExpm1(Node &node) {
  Tensor x = node.input(0), below = emit<EluOp>(0.0 - abs(x), 1.0);
  node.setOutput(
      where(equal(x, 0), x, where(less(x, 0), below, (0.0 - below) * exp(x))));
}

/// Corrects log(1 + x) by the share of x that the addition kept.
static void importLog1p(Node &node) {
  Tensor x = node.input(0), sum = x + 1;
  node.setOutput(where(equal(sum, 1) | equal(x, kInfinity), x,
                       log(sum) * (x / (sum - 1))));
}

static void importMod(Node &node) {
  Tensor a = node.input(0), b = node.input(1);
  node.setOutput(node.boolAttr("fmod") ? binary<RemOp, true>(a, b)
                                       : modulo(a, b));
}

static void importBitShift(Node &node) {
  Tensor a = node.input(0), b = node.input(1);
  node.stringAttr("direction");
  node.setOutput(node.choiceAttr("direction", {"LEFT", "RIGHT"}) == "LEFT"
                     ? binary<ShiftLeftOp>(a, b)
                     : binary<ShiftRightOp, true>(a, b));
}

static void importIsInf(Node &node) {
  Tensor x = node.input(0);
  bool positive = node.boolAttr("detect_positive", true);
  bool negative = node.boolAttr("detect_negative", true);
  node.check(x.isFloat(), "the input must be a float");
  if (positive == negative)
    node.setOutput(positive ? equal(abs(x), kInfinity) : less(x, -kInfinity));
  else
    node.setOutput(equal(x, positive ? kInfinity : -kInfinity));
}

static void importIsNaN(Node &node) {
  node.setOutput(binary<NotEqualOp>(node.input(0), node.input(0)));
}

static void importWhere(Node &node) {
  node.setOutput(where(node.input(0), node.input(1), node.input(2)));
}

static void castTo(Node &node, Type type) {
  // These concern only 8-bit floats, which are refused.
  node.ignoreAttr("saturate");
  node.ignoreAttr("round_mode");
  Tensor x = node.input(0);
  Tensor y = node.emitter.isCastResult(x) ? roundTo(x, type) : convert(x, type);
  if (y.isHalf() && y.type() != x.type())
    node.emitter.markCastResult(y);
  node.setOutput(y);
}

static void importBitCast(Node &node) {
  Emitter &emitter = node.emitter;
  Type type = node.typeAttr("to");
  Tensor x = node.input(0);
  x = x.isBool() ? convert(x, DataType::UInt8) : x;
  if (node.hasFailed() ||
      !node.check(getStorageBytes(type) == getStorageBytes(x.type()),
                  "{0} and {1} differ in size", getName(x.type()),
                  getName(type)))
    return;
  if (!x.isFloat() && !isa<FloatType>(type))
    return node.setOutput(convert(x, type));
  node.setOutput(emitter.define(
      tensor::BitcastOp::create(emitter.getBuilder(), emitter.getLoc(),
                                getTensorType(x.shape(), type), x.getValue()),
      x.shape(), type.isUnsignedInteger()));
}

void addElementwiseOps(OpTable &table) {
  table.add("Abs", [](Node &node) { node.setOutput(abs(node.input(0))); });
  table.add("Acos", importUnary<AcosOp>);
  table.add("Acosh", importUnary<AcoshOp>);
  table.add("Asin", importUnary<AsinOp>);
  table.add("Asinh", importUnary<AsinhOp>);
  table.add("Atan", importUnary<AtanOp>);
  table.add("Atanh", importUnary<AtanhOp>);
  table.add("Ceil", importUnary<CeilOp>);
  table.add("Cos", importUnary<CosOp>);
  table.add("Cosh", importUnary<CoshOp>);
  table.add("Erf", importUnary<ErfOp>);
  table.add("Exp", importUnary<ExpOp>);
  table.add("Expm1", importExpm1);
  table.add("Floor", importUnary<FloorOp>);
  table.add("IsInf", importIsInf);
  table.add("IsNaN", importIsNaN);
  table.add("Log", importUnary<LogOp>);
  table.add("Log1p", importLog1p);
  table.add("Neg", importUnary<NegOp>);
  table.add("Reciprocal",
            [](Node &node) { node.setOutput(1.0 / node.input(0)); });
  table.add("Round", importUnary<RoundOp>);
  table.add("Sign", importSign);
  table.add("Sin", importUnary<SinOp>);
  table.add("Sinh", importUnary<SinhOp>);
  table.add("Sqrt", importUnary<SqrtOp>);
  table.add("Tan", importUnary<TanOp>);
  table.add("Tanh", importUnary<TanhOp>);

  table.add("Add", importBinary<AddOp>);
  table.add("Div", importBinary<DivOp, true>);
  table.add("Mod", importMod);
  table.add("Mul", importBinary<MulOp>);
  table.add("Pow", importPow);
  table.add("Sub", importBinary<SubOp>);
  table.add("Max", importVariadic<MaximumOp, true>);
  table.add("Mean", importMean);
  table.add("Min", importVariadic<MinimumOp, true>);
  table.add("Sum", importVariadic<AddOp>);

  table.add("Equal", importBinary<EqualOp>);
  table.add("Greater", importBinary<GreaterOp, true>);
  table.add("GreaterOrEqual", importBinary<GreaterEqualOp, true>);
  table.add("Less", importBinary<LessOp, true>);
  table.add("LessOrEqual", importBinary<LessEqualOp, true>);
  table.add("Where", importWhere);

  table.add("And", importBinary<AndOp>);
  table.add("Not", importUnary<NotOp>);
  table.add("Or", importBinary<OrOp>);
  table.add("Xor", importBinary<XorOp>);
  table.add("BitShift", importBitShift);
  table.add("BitwiseAnd", importBinary<AndOp>);
  table.add("BitwiseNot", importUnary<NotOp>);
  table.add("BitwiseOr", importBinary<OrOp>);
  table.add("BitwiseXor", importBinary<XorOp>);

  table.add("BitCast", importBitCast);
  table.add("Cast", [](Node &node) { castTo(node, node.typeAttr("to")); });
  table.add("CastLike", [](Node &node) { castTo(node, node.input(1).type()); });
}

} // namespace mlir::nn::importer
