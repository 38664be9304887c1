// One conversion of everything that is left to the LLVM dialect.

#include "PassDetail.h"

#include "nn/Codegen/Host/RuntimeCalls.h"

#include "nn/Support/Halves.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_CONVERTTOLLVMPASS
#include "nn/Codegen/CPU/Passes.h.inc"

constexpr StringLiteral zerosSymbol = "nn_zeros";

namespace {
struct ConvertOffset : ConvertOpToLLVMPattern<OffsetOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult
  matchAndRewrite(OffsetOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<LLVM::GEPOp>(
        op, getPtrType(), rewriter.getI8Type(), adaptor.getBuffer(),
        adaptor.getBytes());
    return success();
  }
};

struct ConvertDiffer : ConvertOpToLLVMPattern<DifferOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult
  matchAndRewrite(DifferOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<LLVM::ICmpOp>(
        op, LLVM::ICmpPredicate::ne, adaptor.getLhs(), adaptor.getRhs());
    return success();
  }
};

struct ConvertZeros : ConvertOpToLLVMPattern<ZerosOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult
  matchAndRewrite(ZerosOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<LLVM::AddressOfOp>(op, getPtrType(),
                                                   zerosSymbol);
    return success();
  }
};

struct ConvertScratch : ConvertOpToLLVMPattern<ScratchOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult
  matchAndRewrite(ScratchOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Value bytes = createIndexAttrConstant(rewriter, op.getLoc(), getIndexType(),
                                          op.getBytes());
    rewriter.replaceOpWithNewOp<LLVM::AllocaOp>(
        op, getPtrType(), rewriter.getI8Type(), bytes, bufferAlignment);
    return success();
  }
};

struct ConvertView : ConvertOpToLLVMPattern<ViewOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;
  LogicalResult
  matchAndRewrite(ViewOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    MemRefType type = op.getType();
    auto descriptor = MemRefDescriptor::poison(
        rewriter, loc, typeConverter->convertType(type));
    descriptor.setAlignedPtr(rewriter, loc, adaptor.getBuffer());
    // An unsized view is only ever indexed, which takes the pointer alone.
    if (adaptor.getDynamicSizes().size() == type.getNumDynamicDims()) {
      SmallVector<Value> sizes, strides;
      Value count;
      getMemRefDescriptorSizes(loc, type, adaptor.getDynamicSizes(), rewriter,
                               sizes, strides, count, /*sizeInBytes=*/false);
      descriptor =
          createMemRefDescriptor(loc, type, adaptor.getBuffer(),
                                 adaptor.getBuffer(), sizes, strides, rewriter);
    }
    rewriter.replaceOp(op, Value(descriptor));
    return success();
  }
};

struct ConvertToLLVMPass : impl::ConvertToLLVMPassBase<ConvertToLLVMPass> {
  void defineZeros() {
    int64_t bytes = -1;
    getOperation().walk(
        [&](ZerosOp op) { bytes = std::max<int64_t>(bytes, op.getBytes()); });
    if (bytes < 0)
      return;
    auto b = OpBuilder::atBlockBegin(getOperation().getBody());
    LLVM::GlobalOp::create(
        b, b.getUnknownLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), bytes),
        /*isConstant=*/false, LLVM::Linkage::Internal, zerosSymbol,
        b.getAttr<LLVM::ZeroAttr>(), bufferAlignment);
  }

  /// Rewrites the ops that LLVM lacks, or would compute imprecisely.
  LogicalResult expand() {
    getOperation().walk(widenHalves);
    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    target.addIllegalOp<math::AcoshOp, math::AsinhOp, math::AtanhOp,
                        math::CbrtOp, math::ErfOp, math::ErfcOp, math::ExpM1Op,
                        math::Log1pOp, arith::CeilDivSIOp, arith::CeilDivUIOp,
                        arith::FloorDivSIOp>();
    // For bf16, LLVM would make a call per element.
    target.addDynamicallyLegalOp<arith::ExtFOp, arith::TruncFOp>(
        [](Operation *op) {
          return !getElementTypeOrSelf(op->getOperand(0)).isBF16() &&
                 !getElementTypeOrSelf(op->getResult(0)).isBF16();
        });
    RewritePatternSet patterns(&getContext());
    arith::populateExpandBFloat16Patterns(patterns);
    populateMathToLibmConversionPatterns(patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    ConversionConfig config;
    config.foldingMode = DialectConversionFoldingMode::Never;
    return applyPartialConversion(getOperation(), target, std::move(patterns),
                                  config);
  }

  void runOnOperation() override {
    if (!getOperation()->hasAttr("nn.messages")) {
      emitError(getOperation().getLoc(),
                "this pass must come after --nnk-lower-host");
      return signalPassFailure();
    }
    defineZeros();
    if (failed(expand()))
      return signalPassFailure();

    LLVMTypeConverter converter(&getContext());
    converter.addConversion([](BufferType type) { return getLLVMType(type); });
    RewritePatternSet patterns(&getContext());
    SymbolTableCollection symbols;
    patterns.add<ConvertDiffer, ConvertOffset, ConvertScratch, ConvertZeros,
                 ConvertView>(converter);
    arith::populateArithToLLVMConversionPatterns(converter, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
    populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns,
                                                   &symbols);
    populateFuncToLLVMConversionPatterns(converter, patterns, &symbols);
    populateMathToLLVMConversionPatterns(converter, patterns);
    populateVectorToLLVMConversionPatterns(converter, patterns);
    vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
    ub::populateUBToLLVMConversionPatterns(converter, patterns);
    LLVMConversionTarget target(getContext());
    target.addLegalOp<ModuleOp>();
    ConversionConfig config;
    config.allowPatternRollback = false;
    if (failed(applyFullConversion(getOperation(), target, std::move(patterns),
                                   config)))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
