//===- Quantization.cpp - What the passes on low precision share ----------===//

#include "nn/Dialect/NN/Transforms/Quantization.h"

#include "nn/Dialect/NN/IR/Evaluator.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/IR/Products.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::nn;

static std::optional<WeightsUse> describeProduct(Operation *op) {
  auto [lhs, rhs] = indexProduct(op);
  int64_t results = getRank(op->getResult(0));
  auto summed = llvm::make_filter_range(
      llvm::reverse(lhs.loops), [&](int64_t loop) { return loop >= results; });
  const int64_t *feature = llvm::find(rhs.loops, results - 1);
  if (summed.empty() || feature == rhs.loops.end())
    return std::nullopt;
  return WeightsUse{llvm::find(rhs.loops, *summed.begin()) - rhs.loops.begin(),
                    feature - rhs.loops.begin()};
}

std::optional<WeightsUse> WeightsUse::of(OpOperand &use) {
  Operation *op = use.getOwner();
  auto byName = [](OrderAttr order) {
    return WeightsUse{order.indexOf('C'), order.indexOf('N')};
  };
  unsigned number = use.getOperandNumber();
  if (isa<GruOp, LstmOp, RnnOp>(op) && (number == 1 || number == 2))
    return WeightsUse{2, 1};
  if (auto gather = dyn_cast<GatherOp>(op);
      gather && number == 0 && gather.getAxis() == 0 && getRank(use.get()) == 2)
    return WeightsUse{1, 0};
  if (number != 1)
    return std::nullopt;
  if (auto conv = dyn_cast<ConvOp>(op))
    return byName(conv.getWeightOrder());
  if (auto lookup = dyn_cast<EmbeddingOp>(op))
    return WeightsUse{lookup.getOrder().indexOf('N'),
                      lookup.getOrder().indexOf('C')};
  if (isa<LinearOp, MatmulOp, TensordotOp>(op))
    return describeProduct(op);
  return std::nullopt;
}

bool nn::multipliesByMatrix(Operation *op) {
  if (!isa<LinearOp, MatmulOp, TensordotOp>(op) ||
      getRank(op->getOperand(0)) < 2 || getRank(op->getOperand(1)) != 2)
    return false;
  int64_t rank = getRank(op->getResult(0));
  return getRank(op->getOperand(0)) == rank &&
         indexProduct(op).first.loops.back() == rank &&
         WeightsUse::of(op->getOpOperand(1));
}

std::optional<ConstantData> nn::getFloatConstant(Value tensor) {
  if (!getElementType(tensor).isF32())
    return std::nullopt;
  Value narrow = getNarrowConstant(tensor);
  return ConstantData::get(narrow ? narrow : tensor);
}

ConstantData nn::readFloats(Value weights) {
  Value narrow = getNarrowConstant(weights);
  if (!narrow)
    return ConstantData::get(weights)->expand();
  Attribute stored;
  matchPattern(narrow, m_Constant(&stored));
  return ConstantData::get(
             evaluate(weights.getDefiningOp(), stored, INT64_MAX)->front())
      ->expand();
}

bool nn::isNarrowableLayer(Operation *op) {
  return !op->hasAttr(NNDialect::kKeepFloatAttr) &&
         llvm::any_of(op->getOpOperands(), [](OpOperand &use) {
           return WeightsUse::of(use) &&
                  (getFloatConstant(use.get()) || getConstantBlocks(use.get()));
         });
}

DequantizeBlocksOp nn::getConstantBlocks(Value tensor) {
  auto op = tensor.getDefiningOp<DequantizeBlocksOp>();
  return op && getElementType(op.getInput()).isInteger(8) &&
                 ConstantData::get(op.getInput()) &&
                 ConstantData::get(op.getZeroPoint()) &&
                 getFloatConstant(op.getScale())
             ? op
             : nullptr;
}

/// The cast that widens bytes to `tensor`, if there is one.
static CastOp getWidening(Value tensor) {
  auto cast = tensor.getDefiningOp<CastOp>();
  return cast && getElementType(cast.getInput()).isInteger(8) ? cast : nullptr;
}

static bool isByte(Value number, bool isUnsigned) {
  RankedTensorType type = getTensorType(number);
  if (!type.hasStaticShape() || type.getNumElements() != 1)
    return false;
  if (std::optional<ConstantData> data = ConstantData::get(number))
    return llvm::isInt<8>(data->getInteger(0) - (isUnsigned ? 128 : 0));
  CastOp cast = getWidening(number);
  return cast && cast.getFromUnsigned() == isUnsigned;
}

std::optional<CenteredBytes> CenteredBytes::find(Value tensor) {
  CenteredBytes bytes;
  if (!getElementType(tensor).isInteger(32))
    return std::nullopt;
  if (auto transpose = tensor.getDefiningOp<TransposeOp>()) {
    bytes.permutation = to_vector(transpose.getPermutation());
    tensor = transpose.getInput();
  }
  int64_t rank = getRank(tensor);
  if (auto sub = tensor.getDefiningOp<SubOp>()) {
    bytes.zeroPoint = sub.getRhs();
    tensor = sub.getLhs();
  }
  CastOp cast = getWidening(tensor);
  if (!cast || getRank(tensor) != rank ||
      (bytes.zeroPoint && !isByte(bytes.zeroPoint, cast.getFromUnsigned())))
    return std::nullopt;
  bytes.stored = cast.getInput();
  bytes.isUnsigned = cast.getFromUnsigned();
  return bytes;
}

Value CenteredBytes::getValues(ImplicitLocOpBuilder &b) const {
  return permutation.empty() ? stored
                             : TransposeOp::create(b, stored, permutation);
}
