//===- ReadElements.cpp - Extents from the elements of tensors ------------===//
//
// Where a node needs an integer that the evaluator does not know, this goes
// back through the ops that made it, as far as formulas reach. What remains is
// an atom. So in Concat(Shape(x), k) only k is unknown, and Min(k, 300) keeps
// its bound.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"

#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Support/Kit.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::nn::importer {

/// Beyond so many ops, an element is simply read.
constexpr unsigned kMaxDepth = 64;

/// The elements that an elementwise op or a whole minimum or maximum combines.
static SmallVector<Place, 3> getCombinedPlaces(Place place) {
  Operation *op = place.first.getDefiningOp();
  if (!op || op->hasAttr("is_unsigned") ||
      !llvm::all_of(op->getOperands(), isFollowed))
    return {};
  if (op->hasTrait<Elementwise>())
    return getOperandPlaces(place);
  SmallVector<Place, 3> all;
  if (isa<MaxOp, MinOp>(op) &&
      nn::getTensorType(place.first).getNumElements() == 1)
    for (int64_t i = 0;
         i < nn::getTensorType(op->getOperand(0)).getNumElements(); ++i)
      all.emplace_back(op->getOperand(0), i);
  return all;
}

std::optional<Dim> Emitter::followInteger(Place place) {
  if (std::optional<Place> source = evaluator.findSource(place))
    return readInteger(*source);
  Elements operands;
  for (Place operand : getCombinedPlaces(place)) {
    if (isFloatTensor(operand.first.getType()))
      return std::nullopt;
    operands.emplace_back(readInteger(operand));
  }
  // A divisor of 0 must fail the call, which only the op itself sees to.
  Operation *op = place.first.getDefiningOp();
  if (operands.empty() || (isa<DivOp, ModOp, RemOp>(op) &&
                           isEqual(operands.back().numerator, 0) != 0))
    return std::nullopt;
  std::optional<Element> result = operands.front();
  if (op->hasTrait<Elementwise>())
    result = applyElementwise(op, operands);
  else
    for (const Element &operand : llvm::drop_begin(operands))
      result = result ? applyElementwise(op, {*result, operand}) : result;
  return result ? std::optional(result->numerator) : std::nullopt;
}

Dim Emitter::readInteger(Place place) {
  if (const Elements *known = evaluator.lookup(place.first))
    return (*known)[place.second].numerator;
  if (auto found = integersRead.find(place); found != integersRead.end())
    return found->second;
  llvm::SaveAndRestore deeper(readDepth, readDepth + 1);
  std::optional<Dim> formula =
      readDepth < kMaxDepth ? followInteger(place) : std::nullopt;
  return integersRead[place] =
             formula ? *formula
                     : dimContext.makeElement(place.first, place.second);
}

std::optional<double> Emitter::findNumber(Place place) {
  for (std::optional<Place> next = place; next;
       next = evaluator.findSource(*next))
    if (const Elements *known = evaluator.lookup(next->first))
      return (*known)[next->second].real;
  return std::nullopt;
}

/// Repeats float arithmetic on single numbers, rounding as its ops do. If that
/// starts from shapes, so does the result, and no kernel has to run first.
class Emitter::ElementComputer {
public:
  explicit ElementComputer(Emitter &emitter)
      : b(emitter.loc, emitter.builder), emitter(emitter) {}

  /// Never asks the importer's own formulas for `place`, which may be their
  /// atom.
  Scalar compute(Place place) {
    llvm::SaveAndRestore deeper(depth, depth + 1);
    SmallVector<Place, 3> operands = getCombinedPlaces(place);
    auto isWideFloat = [](Place x) {
      Type type = getElementType(x.first);
      return type.isF32() || type.isF64();
    };
    if (depth < kMaxDepth && !operands.empty() &&
        (isWideFloat(place) || isWideFloat(operands[0])))
      if (Scalar result = apply(place.first.getDefiningOp(), operands))
        return result.to(getElementType(place.first));
    Shape position;
    llvm::append_range(position, getPosition(place));
    return b.read(place.first, position);
  }

  Kit b;

private:
  Scalar get(Place place) {
    Type type = getElementType(place.first);
    if (!isa<FloatType>(type))
      return b.scalar(emitter.materialize(emitter.readInteger(place))).to(type);
    if (std::optional<double> number = emitter.findNumber(place))
      return b.constant(type, *number);
    while (std::optional<Place> source = emitter.evaluator.findSource(place))
      place = *source;
    if (!computed.contains(place)) {
      Scalar result = compute(place);
      computed[place] = result;
    }
    return computed.lookup(place);
  }

  /// Null for an op that exporters do not use on extents.
  Scalar apply(Operation *op, ArrayRef<Place> operands) {
    auto fold = [&](auto combine) {
      Scalar result = get(operands[0]);
      for (Place operand : operands.drop_front())
        result = combine(result, get(operand));
      return result;
    };
    auto first = [&] { return get(operands[0]); };
    return TypeSwitch<Operation *, Scalar>(op)
        .Case([&](AddOp) { return fold(std::plus<>()); })
        .Case([&](SubOp) { return fold(std::minus<>()); })
        .Case([&](MulOp) { return fold(std::multiplies<>()); })
        .Case([&](DivOp) { return fold(std::divides<>()); })
        .Case([&](EqualOp) { return fold(std::equal_to<>()); })
        .Case([&](LessOp) { return fold(std::less<>()); })
        .Case([&](LessEqualOp) { return fold(std::less_equal<>()); })
        .Case([&](GreaterOp) { return fold(std::greater<>()); })
        .Case([&](GreaterEqualOp) { return fold(std::greater_equal<>()); })
        .Case<MinimumOp, MinOp>([&](auto) {
          return fold([](Scalar x, Scalar y) { return x.min(y); });
        })
        .Case<MaximumOp, MaxOp>([&](auto) {
          return fold([](Scalar x, Scalar y) { return x.max(y); });
        })
        .Case([&](NegOp) { return -first(); })
        .Case([&](FloorOp) { return first().apply<math::FloorOp>(); })
        .Case([&](CeilOp) { return first().apply<math::CeilOp>(); })
        .Case([&](RoundOp) { return first().apply<math::RoundEvenOp>(); })
        .Case([&](SqrtOp) { return first().apply<math::SqrtOp>(); })
        .Case([&](SelectOp) {
          Scalar condition = first(), ifTrue = get(operands[1]);
          return condition.select(ifTrue, get(operands[2]));
        })
        .Case([&](CastOp cast) {
          return first()
              .asUnsigned(cast.getFromUnsigned())
              .to(cast.getElementType(), cast.getToUnsigned())
              .asUnsigned(false);
        })
        .Default(Scalar());
  }

  Emitter &emitter;
  DenseMap<Place, Scalar> computed;
  unsigned depth = 0;
};

Value Emitter::materializeElement(Place place) {
  ElementComputer computer(*this);
  return computer.compute(place)
      .to(builder.getI64Type())
      .to(builder.getIndexType());
}

} // namespace mlir::nn::importer
