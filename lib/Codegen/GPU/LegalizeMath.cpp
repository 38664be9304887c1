// Leaves in a shader only arithmetic that SPIR-V has, and that Vulkan promises
// enough precision for.

#include "ExactMath.h"
#include "PassDetail.h"
#include "SoftDoubles.h"

#include "nn/Dialect/Kernel/Transforms/Hyperbolics.h"
#include "nn/Support/Halves.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_LEGALIZESHADERMATHPASS
#include "nn/Codegen/GPU/Passes.h.inc"

/// An index has 32 bits here, and a clamp that follows must see a large value
/// as large.
static void saturate(Operation *op) {
  Value wide = op->getOperand(0);
  if (!wide.getType().isInteger(64))
    return;
  Kit b(op->getLoc(), op);
  auto limit = [&](int64_t value) {
    return arith::ConstantIntOp::create(b, value, 64);
  };
  if (isa<arith::IndexCastUIOp>(op))
    wide = arith::MinUIOp::create(b, wide, limit(INT32_MAX));
  else
    wide = arith::MaxSIOp::create(
        b, arith::MinSIOp::create(b, wide, limit(INT32_MAX)), limit(INT32_MIN));
  op->setOperand(0, wide);
}

static LogicalResult expandTrunc(math::TruncOp op, PatternRewriter &rewriter) {
  Kit b(op.getLoc(), rewriter);
  Value x = op.getOperand();
  Value negative = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, x,
                                         b.constant(x.getType(), 0));
  Value up = math::CeilOp::create(b, x), down = math::FloorOp::create(b, x);
  rewriter.replaceOpWithNewOp<arith::SelectOp>(op, negative, up, down);
  return success();
}

/// Upstream's form needs a logarithm that is precise near 1, which Vulkan does
/// not promise. Near 0 this takes the Taylor series.
static LogicalResult expandExpM1(math::ExpM1Op op, PatternRewriter &rewriter) {
  Kit b(op.getLoc(), rewriter);
  Value x = op.getOperand(), one = b.constant(x.getType(), 1), series = one;
  for (int power = 7; power > 1; --power) {
    Value ratio =
        arith::MulFOp::create(b, x, b.constant(x.getType(), 1.0 / power));
    series = math::FmaOp::create(b, series, ratio, one);
  }
  Value near = arith::MulFOp::create(b, series, x);
  Value far = arith::SubFOp::create(b, math::ExpOp::create(b, x), one);
  Value magnitude = math::AbsFOp::create(b, x);
  Value isNear = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, magnitude,
                                       b.constant(x.getType(), 0.35));
  rewriter.replaceOpWithNewOp<arith::SelectOp>(op, isNear, near, far);
  return success();
}

/// The same for its inverse: near 0 it is 2 atanh(x / (2 + x)).
static LogicalResult expandLog1p(math::Log1pOp op, PatternRewriter &rewriter) {
  Kit b(op.getLoc(), rewriter);
  Scalar x = b.scalar(op.getOperand()), ratio = x / (x + 2);
  Scalar square = ratio * ratio, series = x.like(0);
  for (int power = 11; power > 0; power -= 2)
    series = series * square + 2.0 / power;
  Scalar near = series * ratio, far = (x + 1).apply<math::LogOp>();
  rewriter.replaceOp(op,
                     Value((x.apply<math::AbsFOp>() < 0.4).select(near, far)));
  return success();
}

/// Upstream takes absolute values, which is wrong for the lowest integer.
static LogicalResult expandRemainder(arith::RemSIOp op,
                                     PatternRewriter &rewriter) {
  Kit b(op.getLoc(), rewriter);
  Value quotient = arith::DivSIOp::create(b, op.getLhs(), op.getRhs());
  rewriter.replaceOpWithNewOp<arith::SubIOp>(
      op, op.getLhs(), arith::MulIOp::create(b, quotient, op.getRhs()));
  return success();
}

/// SPIR-V has no arithmetic on booleans.
template <typename Arithmetic, typename Logic>
static LogicalResult useLogic(Arithmetic op, PatternRewriter &rewriter) {
  if (!op.getType().isInteger(1))
    return failure();
  rewriter.replaceOpWithNewOp<Logic>(op, op.getLhs(), op.getRhs());
  return success();
}

static unsigned getWidth(Type type) {
  return type.isIndex() ? 32 : type.getIntOrFloatBitWidth();
}

/// Compares a widened integer with a constant at its own width. That often
/// spares a shader 64-bit integers, and Mesa 22.3 gets the wide comparison
/// wrong.
static LogicalResult narrowComparison(arith::CmpIOp op,
                                      PatternRewriter &rewriter) {
  using Predicate = arith::CmpIPredicate;
  Operation *cast = op.getLhs().getDefiningOp();
  Predicate predicate = op.getPredicate();
  bool isSigned = isa_and_nonnull<arith::ExtSIOp, arith::IndexCastOp>(cast);
  bool ordersSigned =
      predicate >= Predicate::slt && predicate <= Predicate::sge;
  APInt constant;
  if (!(isSigned ||
        isa_and_nonnull<arith::ExtUIOp, arith::IndexCastUIOp>(cast)) ||
      (predicate > Predicate::ne && ordersSigned != isSigned) ||
      !matchPattern(op.getRhs(), m_ConstantInt(&constant)))
    return failure();
  Value narrow = cast->getOperand(0);
  unsigned width = getWidth(narrow.getType());
  if (width == 1 || width >= getWidth(op.getLhs().getType()))
    return failure();
  if (isSigned ? !constant.isSignedIntN(width) : !constant.isIntN(width)) {
    bool holds = arith::applyCmpPredicate(
        predicate, APInt::getZero(constant.getBitWidth()), constant);
    rewriter.replaceOpWithNewOp<arith::ConstantIntOp>(op, holds, 1);
    return success();
  }
  Value bound = arith::ConstantOp::create(
      rewriter, op.getLoc(),
      rewriter.getIntegerAttr(narrow.getType(),
                              constant.trunc(width).getSExtValue()));
  rewriter.replaceOpWithNewOp<arith::CmpIOp>(op, predicate, narrow, bound);
  return success();
}

namespace {
struct LegalizeShaderMathPass
    : impl::LegalizeShaderMathPassBase<LegalizeShaderMathPass> {
  LogicalResult refuseDoubles(bool isWeb) {
    WalkResult walk = getOperation().walk([&](Operation *op) -> WalkResult {
      if (!isa<math::MathDialect>(op->getDialect()) ||
          !op->getOperand(0).getType().isF64() ||
          isa<math::AbsFOp, math::CeilOp, math::CopySignOp, math::FloorOp,
              math::FmaOp, math::IsFiniteOp, math::IsInfOp, math::IsNaNOp,
              math::RoundEvenOp, math::RoundOp, math::RsqrtOp, math::SqrtOp,
              math::TruncOp>(op))
        return WalkResult::advance();
      return emitError(op->getLoc(), isWeb ? "WebGPU" : "Vulkan")
             << " has no float64 '" << op->getName().stripDialect()
             << "'; use float32, or a CPU target";
    });
    return failure(walk.wasInterrupted());
  }

  void runOnOperation() override {
    auto target = getOperation()->getParentOp()->getAttrOfType<TargetAttr>(
        TargetAttr::kName);
    bool isWeb = target && target.isWebGpu();
    if (failed(refuseDoubles(isWeb)))
      return signalPassFailure();
    getOperation().walk(widenHalves);
    getOperation().walk([](math::TanhOp op) { guardLimits(op); });
    getOperation().walk([](Operation *op) {
      if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
        saturate(op);
    });

    RewritePatternSet patterns(&getContext());
    patterns.add(expandTrunc)
        .add(expandExpM1)
        .add(expandLog1p)
        .add(expandRemainder)
        .add(narrowComparison);
    patterns.add(useLogic<arith::AddIOp, arith::XOrIOp>)
        .add(useLogic<arith::SubIOp, arith::XOrIOp>)
        .add(useLogic<arith::MulIOp, arith::AndIOp>)
        .add(useLogic<arith::MinUIOp, arith::AndIOp>)
        .add(useLogic<arith::MaxUIOp, arith::OrIOp>)
        .add(useLogic<arith::MinSIOp, arith::OrIOp>)
        .add(useLogic<arith::MaxSIOp, arith::AndIOp>);
    arith::CmpIOp::getCanonicalizationPatterns(patterns, &getContext());
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateExpandBFloat16Patterns(patterns);
    math::populateExpansionPatterns(patterns, {"exp2", "fpowi"});
    populateMathAlgebraicSimplificationPatterns(patterns);
    // SPIR-V lacks these, or may overflow or be off by 1e-3 in them.
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      name.consume_front("math.");
      return llvm::is_contained<StringRef>(
          {"acos", "asin", "atan", "atan2", "cbrt", "erf", "erfc", "tanh"},
          name);
    });
    populateHyperbolicPatterns(patterns);
    (void)applyPatternsGreedily(getOperation(), std::move(patterns));
    // After the powers that are products or roots have become those.
    getOperation().walk(guardLimits);
    getOperation().walk(makeExact);
    retypeBFloats(getOperation());
    for (auto shader : getOperation().getOps<gpu::GPUFuncOp>())
      if (isWeb && failed(emulateDoubles(shader)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
