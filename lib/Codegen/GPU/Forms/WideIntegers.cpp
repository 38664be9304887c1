// Upstream's patterns make an i64 a pair of words. They have no division, and
// round twice on the way to a float, so those are spelt out first.

#include "../IntegerBits.h"
#include "Forms.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/WideIntEmulationConverter.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::nn::kernel {

static Scalar getLowWord(Kit &b, Scalar x) {
  return x.to(b.getI32Type()).asUnsigned();
}
static Scalar getHighWord(Kit &b, Scalar x) {
  return getLowWord(b, x.apply<arith::ShRUIOp>(x.like(32)));
}

/// Of unsigned numbers. Most fit in a word; the rest go a bit at a time.
static Scalar divideWide(Kit &b, Scalar x, Scalar y) {
  auto byWords = [&]() -> Value {
    return (getLowWord(b, x) / getLowWord(b, y)).to(x.getType());
  };
  auto byBits = [&] {
    return b.emitFor(0, 64, 1, {x, x.like(0)}, [&](Extent, Values now) {
      Scalar bits = b.scalar(now[0]), rest = b.scalar(now[1]);
      Scalar overflows = rest < 0;
      rest = (bits < 0).select(rest + rest + 1, rest + rest);
      Scalar fits = overflows | (rest.asUnsigned() >= y);
      return Values{fits.select(bits + bits + 1, bits + bits),
                    fits.select(rest - y, rest)};
    })[0];
  };
  return b.scalar(b.emitIfValue(getHighWord(b, x | y) == 0, byWords, byBits));
}

/// Keeps the highest 31 or 32 bits, and whether any below them was set, so that
/// one rounding is all.
static Scalar wideToFloat(Kit &b, Scalar x) {
  Type f32 = b.getF32Type(), i32 = b.getI32Type();
  Scalar high =
      b.scalar(arith::BitcastOp::create(b, i32, getHighWord(b, x).to(f32)));
  Scalar shift = (high.apply<arith::ShRUIOp>(high.like(23)) - 126).max(0);
  Scalar wideShift = shift.to(x.getType());
  Scalar top = x.apply<arith::ShRUIOp>(wideShift);
  Scalar isInexact = top.apply<arith::ShLIOp>(wideShift) != x;
  Scalar scale = (shift + 127).apply<arith::ShLIOp>(shift.like(23));
  return (getLowWord(b, top) | isInexact.to(i32)).asUnsigned().to(f32) *
         b.scalar(arith::BitcastOp::create(b, f32, scale));
}

static Scalar floatToWide(Kit &b, Scalar x) {
  Scalar magnitude = x.apply<math::AbsFOp>();
  Scalar high = (magnitude * 0x1p-32).apply<math::FloorOp>();
  auto convert = [&](Scalar word) {
    return b.scalar(arith::FPToUIOp::create(b, b.getI32Type(), word))
        .asUnsigned()
        .to(b.getI64Type());
  };
  Scalar low = convert(magnitude - high * 0x1p32);
  return negateIf(x < 0,
                  convert(high).apply<arith::ShLIOp>(low.like(32)) | low);
}

/// Null if upstream can take `op` as it is.
static Value spellOut(Kit &b, Operation *op) {
  if (op->getNumResults() != 1)
    return {};
  Type result = op->getResult(0).getType();
  if (isa<ub::PoisonOp>(op) && result.isInteger(64))
    return b.constant(result, 0);
  if (isa<arith::FPToSIOp, arith::FPToUIOp>(op) && result.isInteger(64))
    return floatToWide(b, b.scalar(op->getOperand(0)));
  if (op->getNumOperands() == 0 || !op->getOperand(0).getType().isInteger(64))
    return {};
  Scalar x = b.scalar(op->getOperand(0)),
         y = b.scalar(op->getOperands().back());
  auto abs = [](Scalar value) { return negateIf(value < 0, value); };
  if (isa<math::AbsIOp>(op))
    return abs(x);
  if (isa<arith::UIToFPOp>(op))
    return wideToFloat(b, x);
  if (isa<arith::SIToFPOp>(op)) {
    Scalar magnitude = wideToFloat(b, abs(x));
    return (x < 0).select(-magnitude, magnitude);
  }
  if (isa<arith::DivUIOp>(op))
    return divideWide(b, x, y);
  if (isa<arith::RemUIOp>(op))
    return x - divideWide(b, x, y) * y;
  if (isa<arith::DivSIOp>(op))
    return negateIf(x.apply<arith::XOrIOp>(y) < 0,
                    divideWide(b, abs(x), abs(y)));
  return {};
}

/// For a shift by 0, upstream shifts a word by 32.
static void guardShift(Operation *op) {
  if (!isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op) ||
      !op->getResult(0).getType().isInteger(64))
    return;
  Kit b(op->getLoc(), op);
  Value isNone = getLowWord(b, b.scalar(op->getOperand(1))) == 0;
  b.setInsertionPointAfter(op);
  auto guarded =
      arith::SelectOp::create(b, isNone, op->getOperand(0), op->getResult(0));
  op->getResult(0).replaceAllUsesExcept(guarded, guarded);
}

LogicalResult emulateWideIntegers(gpu::GPUFuncOp shader) {
  shader.walk([](Operation *op) {
    Kit b(op->getLoc(), op);
    if (Value value = spellOut(b, op))
      IRRewriter(b).replaceOp(op, value);
  });
  shader.walk(guardShift);
  arith::WideIntEmulationConverter converter(32);
  memref::populateMemRefWideIntEmulationConversions(converter);
  RewritePatternSet patterns(shader.getContext());
  arith::populateArithWideIntEmulationPatterns(converter, patterns);
  memref::populateMemRefWideIntEmulationPatterns(converter, patterns);
  populateFunctionOpInterfaceTypeConversionPattern<gpu::GPUFuncOp>(patterns,
                                                                   converter);
  ConversionTarget target(*shader.getContext());
  target.markUnknownOpDynamicallyLegal([&](Operation *op) {
    auto function = dyn_cast<gpu::GPUFuncOp>(op);
    return converter.isLegal(op) &&
           (!function ||
            converter.isSignatureLegal(function.getFunctionType()));
  });
  scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                       target);
  return applyPartialConversion(shader, target, std::move(patterns));
}

} // namespace mlir::nn::kernel
