// Separates what follows from the input shapes from what needs the data.
//
// A caller asks for the outputs' shapes before it has their buffers, so that
// function can read no data. Arithmetic is copied to it, and checks are moved.

#include "PassDetail.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_SPLITSHAPESPASS
#include "nn/Codegen/Host/Passes.h.inc"

namespace {
struct SplitShapesPass : impl::SplitShapesPassBase<SplitShapesPass> {
  void runOnOperation() override {
    HostOp run = HostOp::require(getOperation(), HostKind::Run);
    if (!run)
      return signalPassFailure();
    auto reports = run.getOps<ShapesOp>();
    if (!llvm::hasSingleElement(reports) ||
        !(*reports.begin()).getWorkspaceBytes()) {
      emitError(run.getLoc(), "expected one nnk.shapes, with the workspace "
                              "that --nnk-plan-memory gives it");
      return signalPassFailure();
    }
    OpBuilder b(run);
    auto shapes = HostOp::create(b, run.getLoc(), HostKind::Shapes,
                                 HostOp::getEntryName(HostKind::Shapes));
    b.createBlock(&shapes.getBody());

    // The report needs every extent and comes last, after all the checks.
    IRMapping known;
    for (Operation &op : llvm::make_early_inc_range(run.front())) {
      bool moves = isa<cf::AssertOp, ShapesOp>(op);
      bool computes = isShapeArithmetic(&op) || isa<ReturnOp>(op);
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
