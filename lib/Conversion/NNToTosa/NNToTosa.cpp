//===- NNToTosa.cpp - Conversion of nn to TOSA ----------------------------===//

#include "nn/Conversion/NNToTosa/NNToTosa.h"

#include "TosaKit.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_CONVERTNNTOTOSAPASS
#include "nn/Conversion/NNToTosa/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

static Values buildTosa(TosaKit &b, Operation *op) {
  for (Type type :
       llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        tensor && llvm::is_contained(tensor.getShape(), 0))
      return {b.refuse("it has no empty tensors")};
  if (isa<CheckOp>(op))
    return {b.refuse("it has no run-time checks")};
  for (auto *convert : {convertElementwiseToTosa, convertMovementToTosa,
                        convertReductionToTosa, convertWindowToTosa})
    if (Values results = convert(b, op); !results.empty())
      return results;
  return {b.refuse("it has no such op")};
}

static LogicalResult convertToTosa(Operation *op) {
  TosaKit b(op);
  Values results = buildTosa(b, op);
  if (!b.getRefusal().empty())
    return op->emitOpError("cannot become TOSA: ") << b.getRefusal();
  for (auto [result, type] : llvm::zip_equal(results, op->getResultTypes()))
    result = b.castTo(result, type);
  op->replaceAllUsesWith(results);
  op->erase();
  return success();
}

namespace {
struct ConvertNNToTosa : nn::impl::ConvertNNToTosaPassBase<ConvertNNToTosa> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (isa<AttentionOp, DequantizeBlocksOp, DequantizeOp, QuantizeOp,
              RotaryOp>(op))
        decomposeAndFold(op);
    });
    getOperation()->walk([&](Operation *op) {
      if (isa_and_present<NNDialect>(op->getDialect()) &&
          failed(convertToTosa(op)))
        signalPassFailure();
    });
    eraseDeadOps(getOperation());
    getOperation()->walk([&](arith::ConstantOp op) {
      if (!isTensor(op.getType()))
        return;
      if (getTensorType(op).getNumElements() == 0) {
        op.emitOpError("cannot become TOSA: it has no empty tensors");
        return signalPassFailure();
      }
      op.replaceAllUsesWith(TosaKit(op).constant(op.getValue()));
      op.erase();
    });
  }
};
} // namespace

void nn::buildToTosaPipeline(OpPassManager &pm) {
  pm.addPass(createRefineShapesPass());
  pm.addPass(createFoldConstantsPass());
  pm.addPass(createConvertNNToTosaPass());
  pm.addPass(createCSEPass());
}

void nn::registerNNToTosaPasses() {
  registerPass(createConvertNNToTosaPass);
  PassPipelineRegistration<>("nn-to-tosa", "Convert nn to TOSA",
                             buildToTosaPipeline);
}
