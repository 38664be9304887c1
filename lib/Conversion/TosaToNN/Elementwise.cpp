//===- Elementwise.cpp - Converts TOSA's elementwise ops ------------------===//

#include "Conversions.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

/// In TOSA a dynamic extent may turn out to be 1 and broadcast. In nn that
/// takes an op, which `--nn-refine-shapes` drops where the extents are the
/// same.
static Values stretchDynamicExtents(OpKit &b, ValueRange operands) {
  SmallVector<Shape> shapes =
      llvm::map_to_vector(operands, [&](Value x) { return b.getShape(x); });
  Values stretched(operands);
  for (auto [operand, own] : llvm::zip(stretched, shapes)) {
    Shape wanted = own;
    for (auto [axis, extent] : llvm::enumerate(wanted))
      for (const Shape &other : shapes)
        if (!extent.isStatic() && &other != &own && !other[axis].is(1))
          extent =
              other[axis].isStatic() ? other[axis] : max(extent, other[axis]);
    if (!llvm::equal(own, wanted, std::mem_fn(&Extent::isSameAs)))
      operand = b.broadcast(operand, wanted);
  }
  return stretched;
}

template <typename OpT, typename... Flags>
static Value buildBinary(OpKit &b, Operation *op, Flags... flags) {
  Values x = stretchDynamicExtents(b, op->getOperands().take_front(2));
  Type result = getElementType(op->getResult(0));
  // A product of narrow integers is an i32.
  if (!result.isInteger(1))
    for (Value &operand : x)
      operand = b.castElements(operand, result);
  return b.build<OpT>(x[0], x[1], flags...);
}

Value nn::convertTosaCast(OpKit &b, Value input, Type elementType,
                          bool fromUnsigned, bool toUnsigned) {
  if (isFloatTensor(input.getType()) && isa<IntegerType>(elementType) &&
      !elementType.isInteger(1))
    input = b.build<RoundOp>(input);
  return b.build<CastOp>(input, elementType, fromUnsigned, toUnsigned);
}

static Value convertClamp(OpKit &b, tosa::ClampOp op) {
  Value x = op.getInput();
  auto getBound = [&](Attribute bound) {
    Type element = getElementType(x);
    if (auto integer = dyn_cast<IntegerAttr>(bound))
      bound = b.getIntegerAttr(element, integer.getValue().getSExtValue());
    return b.toTensor(b.build<arith::ConstantOp>(cast<TypedAttr>(bound)));
  };
  Value raised = b.build<MaximumOp>(x, getBound(op.getMinVal()));
  auto high = dyn_cast<FloatAttr>(op.getMaxVal());
  if (high && high.getValue().isPosInfinity())
    return raised;
  return b.build<MinimumOp>(raised, getBound(op.getMaxVal()));
}

/// y = clamp((((x - input_zp) * multiplier + half) >> shift) + output_zp)
static Value convertRescale(OpKit &b, tosa::RescaleOp op) {
  auto widen = [&](Value tensor, bool isUnsigned = false) {
    return b.createOrFold<CastOp>(tensor, b.getI64Type(), isUnsigned);
  };
  // All but per-channel operands have one element, and must not add an axis.
  auto getParameter = [&](Value tensor, bool isUnsigned = false) {
    tensor = widen(tensor, isUnsigned);
    return getTensorType(tensor).getDimSize(0) == 1 ? b.reshape(tensor, {})
                                                    : tensor;
  };
  Value x =
      b.build<SubOp>(widen(op.getInput(), op.getInputUnsigned()),
                     getParameter(op.getInputZp(), op.getInputUnsigned()));
  Value shift = getParameter(op.getShift());
  Value one = b.number(x, 1), zero = b.number(x, 0);
  Value half = b.build<ShiftLeftOp>(one, b.build<SubOp>(shift, one));
  if (op.getRoundingMode() == tosa::RoundingMode::DOUBLE_ROUND) {
    Value nudge = b.build<SelectOp>(b.build<GreaterOp>(shift, b.number(x, 31)),
                                    b.number(x, 1 << 30), zero);
    Value down = b.build<SubOp>(half, nudge), up = b.build<AddOp>(half, nudge);
    half = b.build<SelectOp>(b.build<LessOp>(x, zero), down, up);
  }
  Value scaled = b.build<MulOp>(x, getParameter(op.getMultiplier()));
  Value y = b.build<ShiftRightOp>(b.build<AddOp>(scaled, half), shift);
  y = b.build<AddOp>(y, getParameter(op.getOutputZp(), op.getOutputUnsigned()));

  Type element = getElementType(op);
  unsigned width = element.getIntOrFloatBitWidth();
  int64_t lowest = op.getOutputUnsigned() ? 0 : llvm::minIntN(width);
  y = b.build<MaximumOp>(y, b.number(x, double(lowest)));
  y = b.build<MinimumOp>(
      y, b.number(x, double(lowest) + std::ldexp(1.0, width) - 1));
  return b.castElements(y, element);
}

Value nn::convertTosaElementwise(OpKit &b, Operation *op) {
  auto unary = [&](auto kind) {
    return
        [&](Operation *) { return b.build<decltype(kind)>(op->getOperand(0)); };
  };
  auto binary = [&](auto kind, auto... flags) {
    return [&, flags...](Operation *) {
      return buildBinary<decltype(kind)>(b, op, flags...);
    };
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case<tosa::AbsOp>(unary(AbsOp()))
      .Case<tosa::BitwiseNotOp, tosa::LogicalNotOp>(unary(NotOp()))
      .Case<tosa::CeilOp>(unary(CeilOp()))
      .Case<tosa::CosOp>(unary(CosOp()))
      .Case<tosa::ErfOp>(unary(ErfOp()))
      .Case<tosa::ExpOp>(unary(ExpOp()))
      .Case<tosa::FloorOp>(unary(FloorOp()))
      .Case<tosa::LogOp>(unary(LogOp()))
      .Case<tosa::RsqrtOp>(unary(RsqrtOp()))
      .Case<tosa::SigmoidOp>(unary(SigmoidOp()))
      .Case<tosa::SinOp>(unary(SinOp()))
      .Case<tosa::TanhOp>(unary(TanhOp()))
      .Case<tosa::AddOp>(binary(AddOp()))
      .Case<tosa::SubOp>(binary(SubOp()))
      .Case<tosa::IntDivOp>(binary(DivOp()))
      .Case<tosa::PowOp>(binary(PowOp()))
      .Case<tosa::BitwiseAndOp, tosa::LogicalAndOp>(binary(AndOp()))
      .Case<tosa::BitwiseOrOp, tosa::LogicalOrOp>(binary(OrOp()))
      .Case<tosa::BitwiseXorOp, tosa::LogicalXorOp>(binary(XorOp()))
      .Case<tosa::LogicalLeftShiftOp>(binary(ShiftLeftOp()))
      .Case<tosa::LogicalRightShiftOp>(binary(ShiftRightOp(), true))
      .Case<tosa::EqualOp>(binary(EqualOp()))
      .Case<tosa::GreaterOp>(binary(GreaterOp()))
      .Case<tosa::GreaterEqualOp>(binary(GreaterEqualOp()))
      .Case([&](tosa::ArithmeticRightShiftOp shift) {
        return shift.getRound() ? Value() : buildBinary<ShiftRightOp>(b, op);
      })
      .Case([&](tosa::MulOp mul) {
        return isZero(mul.getShift()) ? buildBinary<MulOp>(b, op) : Value();
      })
      .Case([&](tosa::MaximumOp max) {
        return propagatesNaN(max) ? buildBinary<MaximumOp>(b, op) : Value();
      })
      .Case([&](tosa::MinimumOp min) {
        return propagatesNaN(min) ? buildBinary<MinimumOp>(b, op) : Value();
      })
      .Case([&](tosa::ClampOp clamp) {
        return propagatesNaN(clamp) ? convertClamp(b, clamp) : Value();
      })
      .Case([&](tosa::NegateOp negate) {
        // Integers saturate.
        Value x = negate.getInput1();
        return isFloatTensor(x.getType()) ? b.build<NegOp>(x) : Value();
      })
      .Case([&](tosa::ReciprocalOp reciprocal) {
        Value x = reciprocal.getInput1();
        return isFloatTensor(x.getType()) ? b.build<DivOp>(b.number(x, 1), x)
                                          : Value();
      })
      .Case([&](tosa::SelectOp) {
        Values x = stretchDynamicExtents(b, op->getOperands());
        return b.build<SelectOp>(x[0], x[1], x[2]);
      })
      .Case([&](tosa::CastOp cast) {
        return convertTosaCast(b, cast.getInput(), getElementType(cast));
      })
      .Case([&](tosa::RescaleOp rescale) { return convertRescale(b, rescale); })
      .Default({});
}
