//===- FoldConstants.cpp - Evaluates ops on constants of any size ---------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "nn/Dialect/NN/IR/Evaluator.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Support/Constants.h"

namespace mlir::nn {
#define GEN_PASS_DEF_FOLDCONSTANTSPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

Value nn::getNarrowConstant(Value tensor) {
  auto cast = tensor.getDefiningOp<CastOp>();
  if (!cast || !getElementType(tensor).isF32() ||
      !isa<Float16Type, BFloat16Type>(getElementType(cast.getInput())))
    return {};
  std::optional<ConstantData> data = ConstantData::get(cast.getInput());
  return data && !data->isSplat() &&
                 data->getNumElements() > kSmallConstantElements
             ? cast.getInput()
             : Value();
}

bool nn::isFiniteConstant(Value tensor) {
  Value narrow = getNarrowConstant(tensor);
  std::optional<ConstantData> data =
      ConstantData::get(narrow ? narrow : tensor);
  if (!data || !isFloatTensor(tensor.getType()))
    return false;
  if (data->getType().getElementType().isF32())
    return llvm::all_of(data->getValues<float>(),
                        [](float x) { return std::isfinite(x); });
  return llvm::all_of(
      llvm::seq(data->isSplat() ? 1 : data->getNumElements()),
      [&](int64_t i) { return std::isfinite(data->getDouble(i)); });
}

namespace {
class ConstantFolder {
public:
  /// Lets constants grow on their way to work that each call would otherwise
  /// repeat: a table of sines, or a product of weights. They may reach a
  /// million elements, or the size of the largest one there is.
  void findCostlyOps(Operation *root) {
    SetVector<Operation *> known;
    root->walk([&](Operation *op) {
      if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
        if (auto type = dyn_cast<RankedTensorType>(constant.getType());
            type && !isa<SplatElementsAttr>(constant.getValue()))
          mostElements = std::max(mostElements, type.getNumElements());
      } else if (!isa<ShapeRuleOpInterface>(op) ||
                 isa<DequantizeOp, DequantizeBlocksOp>(op) ||
                 !llvm::all_of(op->getOperands(), [&](Value x) {
                   return known.contains(x.getDefiningOp());
                 })) {
        return;
      }
      known.insert(op);
    });
    known.remove_if(llvm::IsaPred<arith::ConstantOp>);
    for (Operation *op : llvm::reverse(known))
      if (isa<CosOp, CumsumOp, ErfOp, ExpOp, LogOp, MatmulOp, PowOp, SinOp,
              TanhOp>(op) ||
          llvm::any_of(op->getUsers(),
                       [&](Operation *user) { return mayGrow.contains(user); }))
        mayGrow.insert(op);
  }

  /// `fold`, but large constants of 16-bit floats stay that narrow for as long
  /// as they are only moved, or read by what cannot be folded.
  void foldKeepingHalves(Operation *op) {
    if (isa<DequantizeBlocksOp>(op) || getNarrowConstant(op->getResult(0)) ||
        moveBeforeWidening(op))
      return;
    if (llvm::all_of(op->getOperands(), [](Value x) {
          return ConstantData::get(x) || getNarrowConstant(x);
        }))
      for (OpOperand &operand : op->getOpOperands())
        if (getNarrowConstant(operand.get()))
          fold(operand.get().getDefiningOp());
    fold(op);
  }

  /// Returns whether `op` was replaced.
  bool fold(Operation *op) {
    SmallVector<Attribute> operands;
    int64_t stored = 0;
    for (Value operand : op->getOperands()) {
      std::optional<ConstantData> data = ConstantData::get(operand);
      if (!data)
        return false;
      stored += data->isSplat() ? 1 : data->getNumElements();
      matchPattern(operand, m_Constant(&operands.emplace_back()));
    }
    FailureOr<SmallVector<TypedAttr>> results = evaluate(
        op, operands,
        std::max(2 * stored,
                 mayGrow.erase(op) ? mostElements : kSmallConstantElements));
    if (failed(results))
      return false;

    OpBuilder builder(op);
    for (auto [result, attribute] : llvm::zip(op->getResults(), *results)) {
      result.replaceAllUsesWith(
          arith::ConstantOp::create(builder, op->getLoc(), attribute));
      adopt(attribute, operands);
    }
    SetVector<Value> inputs(op->operand_begin(), op->operand_end());
    op->erase();
    for (Value input : inputs)
      if (input.use_empty())
        erase(input.getDefiningOp());
    return true;
  }

private:
  using Entry = DialectResourceBlobManager::BlobEntry;

  /// If `op` only moves widened constants, widens its result instead.
  bool moveBeforeWidening(Operation *op) {
    if (!isa<ConcatOp, EmbeddingOp, GatherElementsOp, GatherOp, ReshapeOp,
             SliceOp, TransposeOp>(op))
      return false;
    SmallVector<Value> wide = llvm::filter_to_vector(
        op->getOperands(), [](Value x) { return isFloatTensor(x.getType()); });
    if (wide.empty() || !llvm::all_of(wide, [&](Value x) {
          return getNarrowConstant(x) &&
                 getElementType(getNarrowConstant(x)) ==
                     getElementType(getNarrowConstant(wide[0]));
        }))
      return false;
    Type half = getElementType(getNarrowConstant(wide[0]));
    for (Value x : SetVector<Value>(llvm::from_range, wide)) {
      op->replaceUsesOfWith(x, getNarrowConstant(x));
      if (x.use_empty()) {
        mayGrow.erase(x.getDefiningOp());
        x.getDefiningOp()->erase();
      }
    }
    Value result = op->getResult(0);
    result.setType(getTensorType(result).clone(half));
    OpBuilder b(op->getNextNode());
    auto widened = CastOp::create(b, op->getLoc(), result, b.getF32Type());
    result.replaceAllUsesExcept(widened, widened);
    fold(op);
    foldKeepingHalves(widened);
    return true;
  }

  static Entry *getEntry(Attribute attribute) {
    auto resource = dyn_cast<DenseResourceElementsAttr>(attribute);
    return resource ? resource.getRawHandle().getResource() : nullptr;
  }

  /// Counts a new constant. A reshape shares the blob of its operand.
  void adopt(Attribute attribute, ArrayRef<Attribute> operands) {
    Entry *entry = getEntry(attribute);
    if (entry && (constantsPerBlob.contains(entry) || operands.empty() ||
                  entry != getEntry(operands.front())))
      ++constantsPerBlob[entry];
  }

  /// Frees intermediate results, which the context would keep for good. Blobs
  /// from before may have users in other modules.
  void erase(Operation *constant) {
    Attribute attribute;
    matchPattern(constant, m_Constant(&attribute));
    auto count = constantsPerBlob.find(getEntry(attribute));
    if (count != constantsPerBlob.end() && --count->second == 0)
      count->first->setBlob(AsmResourceBlob());
    constant->erase();
  }

  DenseMap<Entry *, int> constantsPerBlob;
  DenseSet<Operation *> mayGrow;
  int64_t mostElements = 1 << 20;
};
} // namespace

void nn::foldConstants(Operation *root) {
  foldConstants(root, /*keepHalves=*/true);
}

static void replaceByFoldedParts(ConstantFolder &folder, Operation *op) {
  // Widened operands are folded first, and that replaces them.
  for (OpOperand &operand : op->getOpOperands())
    if (getNarrowConstant(operand.get()))
      folder.fold(operand.get().getDefiningOp());
  Operation *before = op->getPrevNode(), *after = op->getNextNode();
  Block *block = op->getBlock();
  IRRewriter rewriter(op);
  TypeSwitch<Operation *>(op)
      .Case<AttentionOp, DequantizeBlocksOp, DequantizeOp,
            QuantizeLstmWeightsOp, QuantizeOp, RotaryOp>([&](auto op) {
        replaceWithCasts(rewriter, op, op.decompose(rewriter));
      });
  SmallVector<Operation *> parts;
  for (Operation *part = before ? before->getNextNode() : &block->front();
       part != after; part = part->getNextNode())
    if (isa<ShapeRuleOpInterface>(part))
      parts.push_back(part);
  for (Operation *part : parts)
    folder.fold(part);
}

void nn::decomposeAndFold(Operation *op) {
  ConstantFolder folder;
  replaceByFoldedParts(folder, op);
}

void nn::foldConstants(Operation *root, bool keepHalves) {
  ConstantFolder folder;
  folder.findCostlyOps(root);
  root->walk([&](ShapeRuleOpInterface op) {
    if (isa<QuantizeLstmWeightsOp, QuantizeOp>(*op) &&
        llvm::all_of(op->getOperands(), [](Value x) {
          return ConstantData::get(x) || getNarrowConstant(x);
        }))
      replaceByFoldedParts(folder, op);
    else if (!keepHalves || op->getNumResults() == 0)
      folder.fold(op);
    else
      folder.foldKeepingHalves(op);
  });
}

namespace {
struct FoldConstants : nn::impl::FoldConstantsPassBase<FoldConstants> {
  void runOnOperation() override { foldConstants(getOperation()); }
};
} // namespace
