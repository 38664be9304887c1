//===- Evaluator.cpp - The elements of small tensors ----------------------===//

#include "Evaluator.h"

#include "nn/Dialect/NN/IR/ActivationOps.h"
#include "nn/Dialect/NN/IR/BinaryOps.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/MovementOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"
#include "nn/Support/Constants.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

namespace mlir::nn::importer {

/// Larger tensors are data, and are left to constant folding.
constexpr int64_t kMaxEvaluated = 256;
/// Only a constant that a handler asks for, such as the sizes of a split, is
/// read up to this size.
constexpr int64_t kMaxRead = 1 << 16;

using Position = SmallVector<int64_t>;

static bool isAtMost(Value value, int64_t limit) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.hasStaticShape() && type.getNumElements() <= limit;
}

//===----------------------------------------------------------------------===//
// Scalars
//===----------------------------------------------------------------------===//

static std::optional<Element> applyToIntegers(Operation *op, const Dim &a,
                                              const Dim &b) {
  bool isBool = getElementType(op->getOperand(0)).isInteger(1);
  if (isa<AddOp, SumOp>(op))
    return a + b;
  if (isa<SubOp>(op))
    return a - b;
  if (isa<MulOp, ProdOp>(op))
    return a * b;
  if (isa<NegOp>(op))
    return -a;
  if (isa<AbsOp>(op))
    return maxOf(a, -a);
  if (isa<ReluOp>(op))
    return maxOf(a, 0);
  if (isa<MinimumOp, MinOp>(op) || (isBool && isa<AndOp>(op)))
    return minOf(a, b);
  if (isa<MaximumOp, MaxOp>(op) || (isBool && isa<OrOp>(op)))
    return maxOf(a, b);
  if (isBool && isa<NotOp>(op))
    return 1 - a;
  if (isa<EqualOp>(op))
    return isEqual(a, b);
  if (isa<NotEqualOp>(op) || (isBool && isa<XorOp>(op)))
    return 1 - isEqual(a, b);
  if (isa<LessOp>(op))
    return isLess(a, b);
  if (isa<GreaterOp>(op))
    return isLess(b, a);
  if (isa<LessEqualOp>(op))
    return 1 - isLess(b, a);
  if (isa<GreaterEqualOp>(op))
    return 1 - isLess(a, b);
  constexpr int64_t kMaxExponent = 8;
  if (isa<PowOp>(op) && b.getConstant() && b.getOffset() >= 0 &&
      b.getOffset() <= kMaxExponent)
    return product(Dims(b.getOffset(), a));
  // A division by zero stays, to fail at run time.
  if (b == 0)
    return std::nullopt;
  if (isa<DivOp>(op))
    return truncDiv(a, b);
  if (isa<RemOp>(op))
    return a - b * truncDiv(a, b);
  if (isa<ModOp>(op))
    return a - b * floorDiv(a, b);
  return std::nullopt;
}

/// Only ops whose f32 result is the rounded f64 one.
static std::optional<Element> applyToReals(Operation *op, double a, double b) {
  auto real = Element::getReal;
  if (isa<AddOp>(op))
    return real(a + b);
  if (isa<SubOp>(op))
    return real(a - b);
  if (isa<MulOp>(op))
    return real(a * b);
  if (isa<DivOp>(op))
    return real(a / b);
  if (isa<NegOp>(op))
    return real(-a);
  if (isa<AbsOp>(op))
    return real(std::abs(a));
  if (isa<ReluOp>(op))
    return real(a < 0 ? 0 : a);
  if (isa<SqrtOp>(op) || (isa<PowOp>(op) && b == 0.5 && a > 0))
    return real(std::sqrt(a));
  if (isa<FloorOp>(op))
    return real(std::floor(a));
  if (isa<CeilOp>(op))
    return real(std::ceil(a));
  if (isa<RoundOp>(op))
    return real(std::nearbyint(a));
  if (std::isnan(a) || std::isnan(b))
    return std::nullopt;
  if (isa<MinimumOp, MinOp>(op))
    return real(std::min(a, b));
  if (isa<MaximumOp, MaxOp>(op))
    return real(std::max(a, b));
  if (isa<EqualOp, NotEqualOp, LessOp, GreaterOp, LessEqualOp, GreaterEqualOp>(
          op))
    return applyToIntegers(op, a > b, b > a);
  return std::nullopt;
}

/// Returns `element` as a ratio over a small power of two. Floats add and
/// multiply those exactly, at the sizes that extents have.
static std::optional<Element> getExactRatio(const Element &element) {
  constexpr int64_t kMaxDenominator = 256, kMaxNumerator = 1 << 24;
  if (!element.real) {
    int64_t denominator = element.denominator.getConstant().value_or(0);
    if (llvm::isPowerOf2_64(denominator) && denominator <= kMaxDenominator)
      return element;
    return std::nullopt;
  }
  for (int64_t denominator = 1; denominator <= kMaxDenominator;
       denominator *= 2) {
    double numerator = *element.real * denominator;
    if (std::abs(numerator) <= kMaxNumerator &&
        numerator == std::floor(numerator))
      return Element(static_cast<int64_t>(numerator), denominator);
  }
  return std::nullopt;
}

/// Exporters write `ceil(n / 7)` and `int(n * 0.5)` with floats.
static std::optional<Element> applyToRatios(Operation *op, const Element &lhs,
                                            const Element &rhs) {
  if (isa<FloorOp>(op))
    return floorDiv(lhs.numerator, lhs.denominator);
  if (isa<CeilOp>(op))
    return ceilDiv(lhs.numerator, lhs.denominator);
  if (isa<NegOp>(op))
    return Element(-lhs.numerator, lhs.denominator);
  std::optional<Element> a = getExactRatio(lhs), b = getExactRatio(rhs);
  if (!a || !b || op->getNumOperands() != 2)
    return std::nullopt;
  Dim left = a->numerator * b->denominator;
  Dim right = b->numerator * a->denominator;
  Dim denominator = a->denominator * b->denominator;
  if (isa<MulOp>(op))
    return Element(a->numerator * b->numerator, denominator);
  if (isa<DivOp>(op))
    return right == 0 ? std::nullopt : std::optional(Element(left, right));
  if (!isa<AddOp, SubOp, MinimumOp, MaximumOp, EqualOp, NotEqualOp, LessOp,
           GreaterOp, LessEqualOp, GreaterEqualOp>(op))
    return std::nullopt;
  std::optional<Element> result = applyToIntegers(op, left, right);
  if (isFloatTensor(op->getResult(0).getType()))
    result->denominator = denominator;
  return result;
}

/// Reads the bits of an integer of `type` as unsigned, if the result fits.
static std::optional<Element> dropSign(const Element &x, Type type) {
  if (isLess(x.numerator, 0) == 0)
    return x;
  unsigned bits = type.getIntOrFloatBitWidth();
  if (!x.numerator.getConstant() || bits == 64)
    return std::nullopt;
  return x.numerator + (int64_t{1} << bits);
}

static std::optional<Element> applyCast(CastOp op, Element x) {
  Type type = op.getElementType();
  if (op.getToUnsigned())
    return std::nullopt;
  if (op.getFromUnsigned()) {
    std::optional<Element> magnitude =
        dropSign(x, getElementType(op.getInput()));
    if (!magnitude)
      return std::nullopt;
    x = *magnitude;
  }
  if (isa<FloatType>(type)) {
    if (!x.real && x.denominator == 1 && x.numerator.getConstant()) {
      int64_t integer = x.numerator.getOffset();
      return Element::getReal(type.isF32() ? static_cast<float>(integer)
                                           : static_cast<double>(integer));
    }
    return x;
  }
  if (type.isInteger(1))
    return x.real ? Dim(*x.real != 0) : 1 - isEqual(x.numerator, 0);
  if (!x.real)
    return truncDiv(x.numerator, x.denominator);
  if (std::abs(*x.real) < std::ldexp(1.0, type.getIntOrFloatBitWidth() - 1))
    return Dim(static_cast<int64_t>(*x.real));
  return std::nullopt;
}

static std::optional<Element> apply(Operation *op, ArrayRef<Element> operands) {
  const Element &a = operands.front(), &b = operands.back();
  if (auto cast = dyn_cast<CastOp>(op))
    return applyCast(cast, a);
  if (isa<SelectOp>(op)) {
    if (a.numerator.getConstant())
      return operands[a.numerator == 0 ? 2 : 1];
    if (isFloatTensor(op->getResult(0).getType()))
      return std::nullopt;
    return selectOf(a.numerator, operands[1].numerator, b.numerator);
  }
  if (!isFloatTensor(op->getOperand(0).getType()))
    return applyToIntegers(op, a.numerator, b.numerator);
  if (a.real && b.real)
    return applyToReals(op, *a.real, *b.real);
  return applyToRatios(op, a, b);
}

/// Rounds or wraps a computed element to `type`.
static std::optional<Element> fit(Element x, Type type) {
  unsigned bits = type.getIntOrFloatBitWidth();
  if (isa<FloatType>(type)) {
    if (x.real && type.isF32())
      x.real = static_cast<float>(*x.real);
    return bits >= 32 ? std::optional(x) : std::nullopt;
  }
  if (bits == 1)
    return x;
  if (x.numerator.getConstant())
    return Dim(llvm::SignExtend64(x.numerator.getOffset(), bits));
  // A model that holds extents in 32 bits relies on their fitting.
  return bits >= 32 ? std::optional(x) : std::nullopt;
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

bool isFollowed(Value value) { return isAtMost(value, kMaxEvaluated); }

std::optional<Element> applyElementwise(Operation *op,
                                        ArrayRef<Element> operands) {
  std::optional<Element> scalar = apply(op, operands);
  return scalar ? fit(*scalar, getElementType(op->getResult(0))) : std::nullopt;
}

static ArrayRef<int64_t> getShape(Value tensor) {
  return nn::getTensorType(tensor).getShape();
}

Position getPosition(Place place) {
  return mlir::delinearize(place.second, computeStrides(getShape(place.first)));
}

/// Positions align at the end, and wrap around, which broadcasts and tiles.
static Place locate(Value tensor, ArrayRef<int64_t> position) {
  ArrayRef<int64_t> shape = getShape(tensor);
  int64_t linear = 0;
  for (auto [index, extent] :
       llvm::zip(position.take_back(shape.size()), shape))
    linear = linear * extent + index % extent;
  return {tensor, linear};
}

SmallVector<Place, 3> getOperandPlaces(Place result) {
  return llvm::map_to_vector<3>(
      result.first.getDefiningOp()->getOperands(),
      [&](Value operand) { return locate(operand, getPosition(result)); });
}

std::optional<Place> Evaluator::findSource(Place place) {
  Operation *op = place.first.getDefiningOp();
  if (!op || op->getNumOperands() == 0 ||
      !llvm::all_of(op->getOperands(), isFollowed))
    return std::nullopt;
  Value input = op->getOperand(0);
  Position position = getPosition(place);
  if (isa<ReshapeOp>(op))
    return Place(input, place.second);
  if (isa<BroadcastOp, TileOp>(op))
    return locate(input, position);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return locate(input,
                  applyPermutation(position, invertPermutationVector(
                                                 transpose.getPermutation())));
  if (auto slice = dyn_cast<SliceOp>(op)) {
    ShapeContext context;
    for (auto [index, offset, step] :
         llvm::zip(position, slice.getOffsets(context), slice.getAllSteps()))
      index = offset.getStatic() + index * step;
    return locate(input, position);
  }
  if (auto split = dyn_cast<SplitOp>(op)) {
    for (int64_t size : split.getStaticSizes().take_front(
             cast<OpResult>(place.first).getResultNumber()))
      position[split.getAxis()] += size;
    return locate(input, position);
  }
  if (auto concat = dyn_cast<ConcatOp>(op)) {
    int64_t &index = position[concat.getAxis()];
    auto piece = op->operand_begin();
    for (; index >= getShape(*piece)[concat.getAxis()]; ++piece)
      index -= getShape(*piece)[concat.getAxis()];
    return locate(*piece, position);
  }
  auto gather = dyn_cast<GatherOp>(op);
  const Elements *indices = gather ? lookup(gather.getIndices()) : nullptr;
  if (!indices)
    return std::nullopt;
  int64_t axis = gather.getAxis(), rank = getRank(gather.getIndices());
  int64_t extent = getShape(input)[axis];
  Place chosen =
      locate(gather.getIndices(), ArrayRef(position).slice(axis, rank));
  std::optional<int64_t> index =
      (*indices)[chosen.second].numerator.getConstant();
  if (!index || *index < -extent || *index >= extent)
    return std::nullopt;
  position.erase(position.begin() + axis, position.begin() + axis + rank);
  position.insert(position.begin() + axis, *index + extent);
  return locate(input, position);
}

static std::optional<Element> reduceAll(Operation *op, const Elements &input) {
  if (nn::getTensorType(op->getResult(0)).getNumElements() != 1 ||
      input.empty())
    return std::nullopt;
  std::optional<Element> total = input.front();
  for (const Element &element : llvm::drop_begin(input))
    if (total)
      total = applyElementwise(op, {*total, element});
  return total;
}

std::optional<Element> Evaluator::evaluate(Place place) {
  Operation *op = place.first.getDefiningOp();
  auto read = [&](Place source) {
    return (*lookup(source.first))[source.second];
  };
  if (op->hasTrait<Elementwise>())
    return applyElementwise(
        op, llvm::map_to_vector<3>(getOperandPlaces(place), read));
  if (std::optional<Place> source = findSource(place))
    return read(*source);
  if (auto iota = dyn_cast<IotaOp>(op)) {
    int64_t index = getPosition(place)[iota.getAxis()];
    Type type = iota.getElementType();
    return fit(isa<FloatType>(type) ? Element::getReal(index) : Element(index),
               type);
  }
  if (isa<SumOp, ProdOp, MaxOp, MinOp>(op))
    return reduceAll(op, *lookup(op->getOperand(0)));
  return std::nullopt;
}

const Elements *Evaluator::remember(Value tensor, Elements elements) {
  return (known[tensor] = std::make_unique<Elements>(std::move(elements)))
      .get();
}

void Evaluator::define(Value tensor, ArrayRef<Dim> elements) {
  remember(tensor, Elements(elements.begin(), elements.end()));
}

const Elements *Evaluator::lookup(Value tensor) {
  if (auto found = known.find(tensor); found != known.end())
    return found->second.get();
  std::optional<ConstantData> data =
      isAtMost(tensor, kMaxRead) ? ConstantData::get(tensor) : std::nullopt;
  if (!data)
    return nullptr;
  Type type = getElementType(tensor);
  Elements elements;
  for (int64_t i = 0; i < data->getNumElements(); ++i) {
    if (isa<FloatType>(type))
      elements.push_back(Element::getReal(data->getDouble(i)));
    else
      elements.emplace_back(type.isInteger(1) ? data->getInteger(i) != 0
                                              : data->getInteger(i));
  }
  return remember(tensor, std::move(elements));
}

const Elements *Evaluator::evaluate(OpResult result) {
  Operation *op = result.getOwner();
  if (!isFollowed(result) || op->hasAttr("is_unsigned") ||
      !llvm::all_of(op->getOperands(), isFollowed) ||
      !llvm::all_of(op->getOperands(), [&](Value x) { return lookup(x); }))
    return nullptr;

  Elements elements;
  for (int64_t i = 0; i < nn::getTensorType(result).getNumElements(); ++i) {
    std::optional<Element> element = evaluate(Place(result, i));
    if (!element)
      return nullptr;
    elements.push_back(std::move(*element));
  }
  return remember(result, std::move(elements));
}

} // namespace mlir::nn::importer
