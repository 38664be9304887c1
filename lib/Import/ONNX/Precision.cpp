//===- Precision.cpp - Which ops keep 16-bit floats in f32 ----------------===//
//
// A model in 16-bit floats computes in f32 from one op to the next, as it does
// on ONNX Runtime's CPU kernels. Otherwise the squares of a spelled-out norm,
// or attention scores before their scale, would overflow. Each such op still
// gives a rounded result, which `convert` sees through and which is erased if
// nothing else reads it. Only arithmetic sees through a Cast node, so a round
// trip through 16 bits still rounds.
//
// Ops that neither list names either widen for themselves, or must see the
// declared type: comparisons, roundings and control flow.
//
//===----------------------------------------------------------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/Evaluator.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::nn::importer {

/// These round, so they always run in f32.
static constexpr StringLiteral kArithmetic =
    "Acos Acosh Add Asin Asinh Atan Atanh AveragePool CausalConvWithState "
    "Col2Im Conv ConvTranspose Cos Cosh CumSum DFT Div Einsum Elu Erf Exp "
    "Expm1 "
    "GeGLU Gemm GlobalAveragePool HardSigmoid LRN LeakyRelu Log Log1p "
    "LogSoftmax MatMul Mean Mul NegativeLogLikelihoodLoss PRelu Pow Reciprocal "
    "ReduceL1 ReduceMean ReduceProd ReduceSum STFT Shrink Sigmoid Sin Sinh "
    "Softmax SoftmaxCrossEntropyLoss Softplus Softsign Sqrt Sub Sum SwiGLU Tan "
    "Tanh Clip Max Min";

/// These only pick among values, so they run in f32 if that is what they get.
static constexpr StringLiteral kExact =
    "Abs ArgMax ArgMin CenterCropPad Concat DepthToSpace Expand Flatten Gather "
    "GatherElements GatherND GlobalMaxPool Hardmax MaxPool Neg Pad ReduceMax "
    "ReduceMin Relu Reshape Resize ReverseSequence Slice SpaceToDepth Split "
    "Squeeze ThresholdedRelu Tile TopK Transpose Trilu Unsqueeze Upsample "
    "Where";

/// Whether widening `x` costs next to nothing, unlike a table or a cache.
static bool isSmall(const Tensor &x) {
  return product(x.shape()).getConstant().value_or(kMaxElements) <=
         kSmallConstantElements;
}

static void runInSingles(Node &node, const OpTable::Handler &handler,
                         bool isExact) {
  Type half;
  bool hasUnrounded = false, hasLargeRounded = false;
  SmallVector<size_t> positions;
  for (size_t i = 0; i < node.getNumInputs(); ++i) {
    Tensor x = node.peekInput(i);
    // A mismatch of types is left for the handler to report.
    if (x.isFloat() && !half && !x.isHalf())
      return handler(node);
    if (!x.isHalf() || (half && x.type() != half))
      continue;
    half = x.type();
    positions.push_back(i);
    if (node.emitter.getUnrounded(x) && !node.emitter.isCastResult(x))
      hasUnrounded = true;
    else
      hasLargeRounded |= !isSmall(x);
  }
  if (!half || (isExact && (hasLargeRounded || !hasUnrounded)))
    return handler(node);
  for (size_t i : positions) {
    Tensor x = node.peekInput(i);
    node.replaceInput(i, isExact && node.emitter.isCastResult(x)
                             ? roundTo(x, node.emitter.getType(DataType::Float))
                             : widen(x));
  }
  handler(node);
  for (size_t i = 0; i < node.getNumOutputs(); ++i)
    if (Tensor y = node.getOutput(i); y.isFloat())
      node.setOutput(i, convert(y, half));
}

void addWideArithmetic(OpTable &table) {
  for (bool isExact : {false, true})
    for (StringRef name : llvm::split(isExact ? kExact : kArithmetic, ' '))
      table.wrap(name, [isExact](Node &node, const OpTable::Handler &handler) {
        runInSingles(node, handler, isExact);
      });
}

} // namespace mlir::nn::importer
