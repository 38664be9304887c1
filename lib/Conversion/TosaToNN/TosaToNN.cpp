//===- TosaToNN.cpp - Conversion of TOSA to nn ----------------------------===//

#include "nn/Conversion/TosaToNN/TosaToNN.h"

#include "Conversions.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/DialectConversion.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"

namespace mlir::nn {
#define GEN_PASS_DEF_CONVERTTOSATONNPASS
#include "nn/Conversion/TosaToNN/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

static SmallVector<Operation *> findTosaOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa_and_present<tosa::TosaDialect>(op->getDialect()))
      ops.push_back(op);
  });
  return ops;
}

static LogicalResult checkSupported(Operation *op) {
  if (auto custom = dyn_cast<tosa::CustomOp>(op))
    return op->emitError("cannot compile the custom op '")
           << custom.getOperatorName() << "' of domain '"
           << custom.getDomainName() << "'";
  for (Type type :
       llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
    if (std::string advice = suggestTensorType(type); !advice.empty())
      return op->emitOpError("has a ")
             << type << "; "
             << (isa<RankedTensorType>(type) ? advice
                                             : "run --tosa-infer-shapes first");
  return success();
}

static void convertToNN(Operation *op) {
  OpKit b(op->getLoc(), op);
  Value result;
  if (auto constant = dyn_cast<tosa::ConstOp>(op))
    result = b.build<arith::ConstantOp>(constant.getValues());
  else if (op->getNumOperands() != 0 && op->getNumResults() == 1)
    if (result = convertTosaElementwise(b, op); !result)
      result = convertTosaStructured(b, op);
  if (!result || getElementType(result) != getElementType(op->getResult(0)))
    return;
  IRRewriter rewriter(b);
  replaceWithCasts(rewriter, op, result);
}

/// Upstream's Fourier transforms use the `index` dialect, where arith will do.
template <typename IndexOp, typename ArithOp>
static LogicalResult toArith(IndexOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<ArithOp>(op, op->getResultTypes(),
                                       op->getOperands());
  return success();
}

static LogicalResult convertWithUpstream(Operation *root) {
  MLIRContext *context = root->getContext();
  RewritePatternSet controlFlow(context);
  tosa::populateTosaToSCFConversionPatterns(&controlFlow);
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  target.addIllegalOp<tosa::IfOp, tosa::WhileOp>();
  if (failed(applyPartialConversion(root, target, std::move(controlFlow))))
    return failure();

  TypeConverter types;
  tosa::populateTosaTypeConversion(types);
  RewritePatternSet patterns(context);
  tosa::populateTosaToLinalgNamedConversionPatterns(types, &patterns, {});
  tosa::populateTosaToLinalgConversionPatterns(types, &patterns);
  tosa::populateTosaToTensorConversionPatterns(types, &patterns);
  tosa::populateTosaToArithConversionPatterns(&patterns);
  tosa::populateTosaRescaleToArithConversionPatterns(&patterns);
  patterns.add(toArith<index::CastUOp, arith::IndexCastUIOp>)
      .add(toArith<index::MulOp, arith::MulIOp>)
      .add(toArith<index::RemUOp, arith::RemUIOp>);
  target.addIllegalDialect<tosa::TosaDialect, index::IndexDialect>();
  target.addLegalOp<tosa::ConstShapeOp>();
  return applyPartialConversion(root, target, std::move(patterns));
}

namespace {
struct ConvertTosaToNN : nn::impl::ConvertTosaToNNPassBase<ConvertTosaToNN> {
  LogicalResult run(Operation *root) {
    if (findTosaOps(root).empty())
      return success();
    if (failed(makeTypesPlain(root)))
      return failure();
    for (Operation *op : findTosaOps(root)) {
      if (failed(checkSupported(op)))
        return failure();
      convertToNN(op);
    }
    eraseDeadOps(root);
    if (!findTosaOps(root).empty() && failed(convertWithUpstream(root)))
      return failure();
    eraseDeadOps(root);
    return success();
  }

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }
};
} // namespace
