// Hands each product to its lowering.

#include "Products.h"

#include "nn/Conversion/NNToKernel/Passes.h"
#include "nn/Dialect/Kernel/IR/PassDialects.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_LOWERPRODUCTSPASS
#include "nn/Conversion/NNToKernel/Passes.h.inc"

static bool hasEmptyOperand(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && llvm::is_contained(tensor.getShape(), 0);
  });
}

/// Evaluates the constant blocks that are still read.
static void widenRemainingBlocks(Operation *root) {
  SmallVector<Operation *> blocks;
  eraseDeadOps(root);
  root->walk([&](DequantizeBlocksOp op) {
    if (getConstantBlocks(op))
      blocks.push_back(op);
  });
  llvm::for_each(blocks, decomposeAndFold);
  // For the transposes between them and their layers.
  if (!blocks.empty())
    foldConstants(root);
}

static int64_t countConstantBytes(Operation *op) {
  int64_t bytes = 0;
  for (Value operand : op->getOperands())
    if (std::optional<ConstantData> data = ConstantData::get(operand))
      bytes += data->getBytes().size();
  return bytes;
}

static void eraseDeadConstants(Operation *root) {
  root->walk([](arith::ConstantOp op) {
    if (op->use_empty())
      op.erase();
  });
}

namespace {
struct LowerProductsPass : impl::LowerProductsPassBase<LowerProductsPass> {
  using Base::Base;

  Values lower(Kit &b, TargetAttr target, Operation *op) {
    if (target.getGpu()) {
      if (Values results = lowerToParallelSteps(b, op); !results.empty())
        return results;
      // Not every GPU has these, and tiles are not emulated.
      Type element = op->getNumResults() ? getElementType(op->getResult(0))
                                         : b.getNoneType();
      if (element.isInteger(64) || (element.isF64() && target.isWebGpu()))
        return {};
    }
    return TypeSwitch<Operation *, Values>(op)
        .Case([&](AttentionOp op) { return lowerAttention(b, target, op); })
        .Case([&](MatmulOp op) { return lowerMatmul(b, target, op); })
        .Case([&](TensordotOp op) {
          return lowerTensordot(b, target, op.getLhs(), op.getRhs(),
                                op.getLhsAxes(), op.getRhsAxes());
        })
        .Case([&](LinearOp op) {
          auto [lhsAxes, rhsAxes] = op.getContractedAxes();
          return lowerTensordot(b, target, op.getInput(), op.getWeights(),
                                lhsAxes, rhsAxes);
        })
        .Case([&](ConvOp op) {
          Values results;
          if (winograd && target.getCpu())
            results = lowerConvToWinograd(b, target, op, compact);
          return results.empty() ? lowerConv(b, target, op) : results;
        })
        .Case<RecurrentOpInterface, QuantizedLstmOp>(
            [&](Operation *op) { return lowerRecurrent(b, target, op); })
        .Default({});
  }

  void runOnOperation() override {
    TargetAttr target = TargetAttr::require(getOperation());
    if (!target)
      return signalPassFailure();
    getOperation().walk([](AttentionOp op) {
      if (!isFusible(op))
        decomposeAndFold(op);
    });
    SmallVector<Operation *> ops;
    getOperation().walk([&](ShapeRuleOpInterface op) { ops.push_back(op); });
    IRRewriter rewriter(&getContext());
    int64_t packedBytes = 0;
    for (Operation *op : ops) {
      if (hasEmptyOperand(op))
        continue;
      Kit b(op->getLoc(), op);
      bool isKept = op->hasAttr(NNDialect::kKeepFloatAttr);
      Values results = lower(b, isKept ? target.withPrecision("") : target, op);
      if (results.empty())
        continue;
      packedBytes += countConstantBytes(op);
      rewriter.setInsertionPoint(op);
      replaceWithCasts(rewriter, op, results);
      // Otherwise all the weights would be in memory twice.
      constexpr int64_t mostGarbage = 32 << 20;
      if (packedBytes > mostGarbage) {
        packedBytes = 0;
        eraseDeadConstants(getOperation());
        releaseUnusedBlobs(getOperation());
      }
    }
    lowerTables(getOperation(), target);
    widenRemainingBlocks(getOperation());
  }
};
} // namespace

} // namespace mlir::nn::kernel
