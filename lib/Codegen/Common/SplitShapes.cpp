// Separates what follows from the input shapes from what needs the data.

#include "PassDetail.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_SPLITSHAPESPASS
#include "nn/Codegen/Common/Passes.h.inc"

namespace {
struct SplitShapesPass : impl::SplitShapesPassBase<SplitShapesPass> {
  void runOnOperation() override {
    auto run = getOperation().lookupSymbol<func::FuncOp>(runFunctionName);
    if (!run)
      return;
    OpBuilder b(run);
    auto shapes = func::FuncOp::create(b, run.getLoc(), shapesFunctionName,
                                       run.getFunctionType());
    b.setInsertionPointToStart(shapes.addEntryBlock());

    // The report needs every extent and comes last, after all the checks.
    IRMapping known;
    for (Operation &op : llvm::make_early_inc_range(run.front())) {
      bool moves = isa<cf::AssertOp, ShapesOp>(op);
      bool computes = isShapeArithmetic(&op) || isa<func::ReturnOp>(op);
      if (!(moves || computes) ||
          !llvm::all_of(op.getOperands(),
                        [&](Value operand) { return known.contains(operand); }))
        continue;
      b.clone(op, known);
      if (moves)
        op.erase();
    }
  }
};
} // namespace

} // namespace mlir::nn::kernel
