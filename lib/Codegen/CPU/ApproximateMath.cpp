// Faster floating point that rounds differently: polynomials in place of calls
// to libm, and fused multiply-adds. NaN and infinity still propagate.

#include "Approximation.h"

#include "nn/Dialect/Kernel/Transforms/Hyperbolics.h"

#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/Threading.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_APPROXIMATEMATHPASS
#include "nn/Codegen/CPU/Passes.h.inc"

template <typename Op, Value (Approximation::*function)(Value)>
static LogicalResult approximate(Op op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32())
    return failure();
  rewriter.replaceOp(op,
                     (Approximation(op, rewriter).*function)(op.getOperand()));
  return success();
}

/// For a single number, libm is as fast.
template <typename Op, Value (Approximation::*function)(Value)>
static LogicalResult approximateVector(Op op, PatternRewriter &rewriter) {
  return isa<VectorType>(op.getType()) ? approximate<Op, function>(op, rewriter)
                                       : failure();
}

template <typename Op, Value (Approximation::*function)(Value, Value)>
static LogicalResult approximateBinary(Op op, PatternRewriter &rewriter) {
  if (!isa<VectorType>(op.getType()) ||
      !getElementTypeOrSelf(op.getType()).isF32())
    return failure();
  rewriter.replaceOp(
      op, (Approximation(op, rewriter).*function)(op.getLhs(), op.getRhs()));
  return success();
}

/// A true fma would be a library call on targets without the instruction.
static LogicalResult relaxFma(math::FmaOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<LLVM::FMulAddOp>(op, op.getA(), op.getB(),
                                               op.getC());
  return success();
}

/// Subtractions stay unfused, so that a * a - a * a is exactly zero.
static LogicalResult formFma(arith::AddFOp op, PatternRewriter &rewriter) {
  if (!isa<VectorType>(op.getType()))
    return failure();
  for (unsigned i : {0, 1}) {
    auto product = op->getOperand(i).getDefiningOp<arith::MulFOp>();
    if (!product || !product->hasOneUse())
      continue;
    rewriter.replaceOpWithNewOp<vector::FMAOp>(
        op, product.getLhs(), product.getRhs(), op->getOperand(1 - i));
    return success();
  }
  return failure();
}

static LogicalResult multiplySmallPower(math::PowFOp op,
                                        PatternRewriter &rewriter) {
  APFloat exponent(0.0);
  if (!matchPattern(op.getRhs(), m_ConstantFloat(&exponent)))
    return failure();
  for (int count : {2, 3, 4}) {
    if (!exponent.isExactlyValue(count))
      continue;
    Value power = op.getLhs();
    for (int i = 1; i < count; ++i)
      power = arith::MulFOp::create(rewriter, op.getLoc(), power, op.getLhs());
    rewriter.replaceOp(op, power);
    return success();
  }
  return failure();
}

/// Telling -0 from 0 would double the cost of a maximum on x86.
template <typename Op>
static LogicalResult ignoreSignOfZero(Op op, PatternRewriter &rewriter) {
  if (op.getFastmath() != arith::FastMathFlags::none)
    return failure();
  rewriter.modifyOpInPlace(op,
                           [&] { op.setFastmath(arith::FastMathFlags::nsz); });
  return success();
}

namespace {
struct ApproximateMathPass
    : impl::ApproximateMathPassBase<ApproximateMathPass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    // Upstream's versions of these take half as many instructions again.
    patterns.add(approximate<math::ExpOp, &Approximation::exp>)
        .add(approximate<math::TanhOp, &Approximation::tanh>)
        .add(approximate<math::ErfOp, &Approximation::erf>)
        .add(approximate<math::ErfcOp, &Approximation::erfc>)
        .add(approximateVector<math::SinOp, &Approximation::sin>)
        .add(approximateVector<math::CosOp, &Approximation::cos>)
        .add(approximateVector<math::TanOp, &Approximation::tan>)
        .add(approximate<math::ExpM1Op, &Approximation::expm1>)
        .add(approximateVector<math::AsinOp, &Approximation::asin>)
        .add(approximateVector<math::AcosOp, &Approximation::acos>)
        .add(approximateVector<math::AtanOp, &Approximation::atan>)
        .add(approximateBinary<math::PowFOp, &Approximation::pow>)
        .add(approximateBinary<arith::RemFOp, &Approximation::remainder>)
        .add(relaxFma)
        .add(formFma)
        .add(multiplySmallPower, /*benefit=*/2)
        .add(ignoreSignOfZero<arith::MaximumFOp>)
        .add(ignoreSignOfZero<arith::MinimumFOp>);
    populateHyperbolicPatterns(patterns);
    populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
      name.consume_front("math.");
      return llvm::is_contained<StringRef>({"log", "log1p"}, name);
    });
    FrozenRewritePatternSet frozen(std::move(patterns));
    parallelForEach(
        &getContext(), llvm::to_vector(getOperation().getOps<FuncOp>()),
        [&](FuncOp kernel) { (void)applyPatternsGreedily(kernel, frozen); });
  }
};
} // namespace

} // namespace mlir::nn::kernel
