//===- FoldConstants.cpp - Evaluates ops on constants of any size ---------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "nn/Dialect/Constants.h"
#include "nn/Dialect/Evaluator.h"
#include "nn/Dialect/RecurrentOps.h"
#include "nn/Dialect/Rewriting.h"
#include "nn/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_FOLDCONSTANTSPASS
#include "nn/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

namespace {
class ConstantFolder {
public:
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
    FailureOr<SmallVector<TypedAttr>> results =
        evaluate(op, operands, std::max(2 * stored, kSmallConstantElements));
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
};
} // namespace

void nn::foldConstants(Operation *root) {
  ConstantFolder folder;
  root->walk([&](ShapeRuleOpInterface op) {
    auto quantize = dyn_cast<QuantizeLstmWeightsOp>(*op);
    if (!quantize || !llvm::all_of(op->getOperands(), [](Value weights) {
          return ConstantData::get(weights).has_value();
        })) {
      folder.fold(op);
      return;
    }
    Operation *before = op->getPrevNode(), *after = op->getNextNode();
    Block *block = op->getBlock();
    IRRewriter rewriter(op);
    replaceWithCasts(rewriter, op, quantize.decompose(rewriter));
    SmallVector<Operation *> parts;
    for (Operation *part = before ? before->getNextNode() : &block->front();
         part != after; part = part->getNextNode())
      if (isa<ShapeRuleOpInterface>(part))
        parts.push_back(part);
    for (Operation *part : parts)
      folder.fold(part);
  });
}

namespace {
struct FoldConstants : nn::impl::FoldConstantsPassBase<FoldConstants> {
  void runOnOperation() override { foldConstants(getOperation()); }
};
} // namespace
