//===- RemoveLastSoftmax.cpp - Returns logits -----------------------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_REMOVELASTSOFTMAXPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

namespace {
struct RemoveLastSoftmax
    : nn::impl::RemoveLastSoftmaxPassBase<RemoveLastSoftmax> {
  void runOnOperation() override {
    SmallVector<SoftmaxOp> last;
    getOperation()->walk([&](SoftmaxOp op) {
      auto function = op->getParentOfType<func::FuncOp>();
      if (function &&
          llvm::all_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>) &&
          function.symbolKnownUseEmpty(function->getParentOp()))
        last.push_back(op);
    });
    for (SoftmaxOp op : last) {
      IRRewriter rewriter(op);
      replaceWithCasts(rewriter, op, op.getInput());
    }
  }
};
} // namespace
