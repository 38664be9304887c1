//===- Scalars.cpp - The nn op for each op on numbers ---------------------===//

#include "Raiser.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

using RaiseFunction = Value (*)(OpKit &, Operation *, ValueRange);

template <typename OpT, bool... flags>
static Value unary(OpKit &b, Operation *, ValueRange x) {
  return b.build<OpT>(x[0], flags...);
}

template <typename OpT, bool... flags>
static Value binary(OpKit &b, Operation *, ValueRange x) {
  return b.build<OpT>(x[0], x[1], flags...);
}

template <bool fromUnsigned = false, bool toUnsigned = false>
static Value conversion(OpKit &b, Operation *op, ValueRange x) {
  // A true bit is 1 to nn, and any number but 0 is true.
  Type to = op->getResultTypes()[0];
  if (to.isInteger(1) || (isBoolTensor(x[0].getType()) && !fromUnsigned) ||
      op->getInherentAttr("roundingmode").value_or(nullptr))
    return {};
  return b.createOrFold<CastOp>(x[0], to, fromUnsigned, toUnsigned);
}

static Value compareFloats(OpKit &b, Operation *op, ValueRange x) {
  using P = arith::CmpFPredicate;
  auto unless = [&](RaiseFunction opposite) {
    return b.build<NotOp>(opposite(b, op, x));
  };
  // clang-format off
  switch (cast<arith::CmpFOp>(op).getPredicate()) {
  case P::OEQ: return binary<EqualOp>(b, op, x);
  case P::UNE: return binary<NotEqualOp>(b, op, x);
  case P::OGT: return binary<GreaterOp>(b, op, x);
  case P::OGE: return binary<GreaterEqualOp>(b, op, x);
  case P::OLT: return binary<LessOp>(b, op, x);
  case P::OLE: return binary<LessEqualOp>(b, op, x);
  case P::UGT: return unless(binary<LessEqualOp>);
  case P::UGE: return unless(binary<LessOp>);
  case P::ULT: return unless(binary<GreaterEqualOp>);
  case P::ULE: return unless(binary<GreaterOp>);
  default: return {};
  }
  // clang-format on
}

static Value compareIntegers(OpKit &b, Operation *op, ValueRange x) {
  using P = arith::CmpIPredicate;
  // clang-format off
  switch (cast<arith::CmpIOp>(op).getPredicate()) {
  case P::eq: return binary<EqualOp>(b, op, x);
  case P::ne: return binary<NotEqualOp>(b, op, x);
  case P::sgt: return binary<GreaterOp>(b, op, x);
  case P::sge: return binary<GreaterEqualOp>(b, op, x);
  case P::slt: return binary<LessOp>(b, op, x);
  case P::sle: return binary<LessEqualOp>(b, op, x);
  case P::ugt: return binary<GreaterOp, true>(b, op, x);
  case P::uge: return binary<GreaterEqualOp, true>(b, op, x);
  case P::ult: return binary<LessOp, true>(b, op, x);
  case P::ule: return binary<LessEqualOp, true>(b, op, x);
  }
  // clang-format on
  llvm_unreachable("unknown predicate");
}

static Value choice(OpKit &b, Operation *, ValueRange x) {
  return b.build<SelectOp>(x[0], x[1], x[2]);
}

static Value integralPower(OpKit &b, Operation *, ValueRange x) {
  // A large exponent would be rounded to an even one.
  std::optional<ConstantData> exponent = ConstantData::get(x[1]);
  if (!exponent || !exponent->isSplat() ||
      !llvm::isInt<8>(exponent->getInteger(0)))
    return {};
  return b.build<PowOp>(x[0], b.number(x[0], exponent->getDouble(0)));
}

/// Integer division stays, since nn's would add a check of its divisor.
static RaiseFunction findRaiseFunction(Operation *op) {
  using namespace arith;
  auto is = [](RaiseFunction function) {
    return [=](Operation *) { return function; };
  };
  return TypeSwitch<Operation *, RaiseFunction>(op)
      .Case<AddFOp, AddIOp>(is(binary<AddOp>))
      .Case<SubFOp, SubIOp>(is(binary<SubOp>))
      .Case<MulFOp, MulIOp>(is(binary<MulOp>))
      .Case<DivFOp>(is(binary<DivOp>))
      .Case<NegFOp>(is(unary<NegOp>))
      .Case<MaximumFOp, MaxSIOp>(is(binary<MaximumOp>))
      .Case<MinimumFOp, MinSIOp>(is(binary<MinimumOp>))
      .Case<MaxUIOp>(is(binary<MaximumOp, true>))
      .Case<MinUIOp>(is(binary<MinimumOp, true>))
      .Case<AndIOp>(is(binary<AndOp>))
      .Case<OrIOp>(is(binary<OrOp>))
      .Case<XOrIOp>(is(binary<XorOp>))
      .Case<CmpFOp>(is(compareFloats))
      .Case<CmpIOp>(is(compareIntegers))
      .Case<arith::SelectOp>(is(choice))
      .Case<ExtFOp, ExtSIOp, FPToSIOp, SIToFPOp, TruncFOp, TruncIOp>(
          is(conversion<>))
      .Case<ExtUIOp, UIToFPOp>(is(conversion<true>))
      .Case<FPToUIOp>(is(conversion<false, true>))
      .Case<math::AbsFOp, math::AbsIOp>(is(unary<AbsOp>))
      .Case<math::CeilOp>(is(unary<CeilOp>))
      .Case<math::CosOp>(is(unary<CosOp>))
      .Case<math::ErfOp>(is(unary<ErfOp>))
      .Case<math::ExpOp>(is(unary<ExpOp>))
      .Case<math::FloorOp>(is(unary<FloorOp>))
      .Case<math::FPowIOp>(is(integralPower))
      .Case<math::LogOp>(is(unary<LogOp>))
      .Case<math::PowFOp>(is(binary<PowOp>))
      .Case<math::RoundEvenOp>(is(unary<RoundOp>))
      .Case<math::RsqrtOp>(is(unary<RsqrtOp>))
      .Case<math::SinOp>(is(unary<SinOp>))
      .Case<math::SqrtOp>(is(unary<SqrtOp>))
      .Case<math::TanhOp>(is(unary<TanhOp>))
      .Default(RaiseFunction());
}

Value nn::raiseScalarOp(OpKit &b, Operation *op, ValueRange tensors) {
  RaiseFunction raise = findRaiseFunction(op);
  if (!raise)
    return {};
  // nn does no arithmetic on single bits.
  if (isBoolTensor(tensors.back().getType()) &&
      !isa<arith::AndIOp, arith::ExtUIOp, arith::OrIOp, arith::SelectOp,
           arith::UIToFPOp, arith::XOrIOp>(op))
    return {};
  return raise(b, op, tensors);
}
