#include "nn/Dialect/Kernel/Transforms/Hyperbolics.h"

#include "nn/Support/Kit.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::nn::kernel {

/// In terms of exp(|x| / 2), which stays finite for as long as the result does.
static Scalar emitSinh(Scalar x) {
  Scalar a = x.apply<math::AbsFOp>();
  Scalar u = (a * 0.5).apply<math::ExpM1Op>(), root = u + 1;
  Scalar factor = u.like(0.5) / (root * root) + 0.5;
  Scalar result = (u + 2) * factor * u;
  // Halved, the smallest numbers would be lost.
  return (a < 1e-20).select(x, result.apply<math::CopySignOp>(x));
}

static Scalar emitCosh(Scalar x) {
  Scalar root = (x.apply<math::AbsFOp>() * 0.5).apply<math::ExpOp>();
  Scalar larger = root * 0.5 * root;
  return larger + root.like(0.25) / larger;
}

/// log(1 + near), or where the square of `x` could overflow, log(2 x).
static Scalar emitLogOfSum(Scalar x, Scalar near) {
  Scalar isLarge = x > 0x1p30;
  Scalar logarithm = isLarge.select(x, near).apply<math::Log1pOp>();
  return logarithm + isLarge.select(llvm::numbers::ln2, x.like(0));
}

static Scalar emitAsinh(Scalar x) {
  Scalar a = x.apply<math::AbsFOp>(), square = a * a;
  Scalar near = a + square / ((square + 1).apply<math::SqrtOp>() + 1);
  return emitLogOfSum(a, near).apply<math::CopySignOp>(x);
}

static Scalar emitAcosh(Scalar x) {
  Scalar t = x - 1;
  Scalar result = emitLogOfSum(x, t + ((t + 2) * t).apply<math::SqrtOp>());
  return (t < 0).select(NAN, result);
}

static Scalar emitAtanh(Scalar x) {
  Scalar a = x.apply<math::AbsFOp>(), rest = a.like(1) - a;
  return ((a * 2 / rest).apply<math::Log1pOp>() * 0.5)
      .apply<math::CopySignOp>(x);
}

template <typename Op, Scalar (*emit)(Scalar)>
static LogicalResult expandHyperbolic(Op op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32())
    return failure();
  Kit b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, Value(emit(b.scalar(op.getOperand()))));
  return success();
}

void populateHyperbolicPatterns(RewritePatternSet &patterns) {
  patterns.add(expandHyperbolic<math::SinhOp, emitSinh>)
      .add(expandHyperbolic<math::CoshOp, emitCosh>)
      .add(expandHyperbolic<math::AsinhOp, emitAsinh>)
      .add(expandHyperbolic<math::AcoshOp, emitAcosh>)
      .add(expandHyperbolic<math::AtanhOp, emitAtanh>);
}

} // namespace mlir::nn::kernel
