//===- Folds.cpp - Removal of ops that have no effect ---------------------===//
//
// Every fold keeps values exactly, the sign of zero aside.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Interfaces/FoldInterfaces.h"
#include "nn/Dialect/NN/IR/Evaluator.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Support/Constants.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
/// Evaluates small constants, for every op whose own fold did nothing.
struct SmallConstantFolder : DialectFoldInterface {
  using DialectFoldInterface::DialectFoldInterface;
  LogicalResult fold(Operation *op, ArrayRef<Attribute> operands,
                     SmallVectorImpl<OpFoldResult> &results) const final {
    FailureOr<SmallVector<TypedAttr>> values =
        evaluate(op, operands, kSmallConstantElements);
    if (failed(values))
      return failure();
    llvm::append_range(results, *values);
    return success();
  }
};
} // namespace

void NNDialect::registerFoldInterface() {
  addInterfaces<SmallConstantFolder>();
}

/// Folds `op` to `value` if `condition` holds. A differing type means that the
/// op broadcasts `value`, or says something new about its extents.
static OpFoldResult forwardIf(bool condition, Operation *op, Value value) {
  if (condition && value.getType() == op->getResult(0).getType())
    return value;
  return {};
}

static bool isAll(Attribute constant, double number) {
  std::optional<ConstantData> data = ConstantData::get(constant);
  return data && data->isAll(number);
}

static bool isAll(ArrayRef<int64_t> list, int64_t number) {
  return llvm::all_of(list, [&](int64_t entry) { return entry == number; });
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

template <typename OpT>
static OpFoldResult foldIdentityElement(OpT op, typename OpT::FoldAdaptor data,
                                        double identity) {
  if (auto lhs = forwardIf(isAll(data.getRhs(), identity), op, op.getLhs()))
    return lhs;
  return forwardIf(OpT::template hasTrait<OpTrait::IsCommutative>() &&
                       isAll(data.getLhs(), identity),
                   op, op.getRhs());
}

OpFoldResult AddOp::fold(FoldAdaptor adaptor) {
  return foldIdentityElement(*this, adaptor, 0);
}

OpFoldResult SubOp::fold(FoldAdaptor adaptor) {
  return foldIdentityElement(*this, adaptor, 0);
}

OpFoldResult MulOp::fold(FoldAdaptor adaptor) {
  return foldIdentityElement(*this, adaptor, 1);
}

OpFoldResult DivOp::fold(FoldAdaptor adaptor) {
  return foldIdentityElement(*this, adaptor, 1);
}

OpFoldResult PowOp::fold(FoldAdaptor adaptor) {
  return foldIdentityElement(*this, adaptor, 1);
}

OpFoldResult ScalarAffineOp::fold(FoldAdaptor) {
  return forwardIf(getScale() == 1 && getBias() == 0, *this, getInput());
}

OpFoldResult AxiswiseScaleOp::fold(FoldAdaptor adaptor) {
  return forwardIf(isAll(adaptor.getValues(), 1), *this, getInput());
}

OpFoldResult AxiswiseBiasOp::fold(FoldAdaptor adaptor) {
  return forwardIf(isAll(adaptor.getValues(), 0), *this, getInput());
}

OpFoldResult SelectOp::fold(FoldAdaptor adaptor) {
  if (auto negation = getCondition().getDefiningOp<NotOp>();
      negation && negation.getInput().getType() == negation.getType()) {
    (*this)->setOperands({negation.getInput(), getOnFalse(), getOnTrue()});
    return getResult();
  }
  if (isAll(adaptor.getCondition(), 0))
    return forwardIf(true, *this, getOnFalse());
  return forwardIf(isAll(adaptor.getCondition(), 1) ||
                       getOnTrue() == getOnFalse(),
                   *this, getOnTrue());
}

/// Whether the result of `op`, read as unsigned or not, is the number that its
/// input was.
static bool keepsEveryValue(CastOp op, bool readAsUnsigned) {
  Type from = nn::getElementType(op.getInput()), to = op.getElementType();
  auto toFloat = dyn_cast<FloatType>(to);
  if (auto fromFloat = dyn_cast<FloatType>(from))
    return toFloat &&
           llvm::APFloatBase::isRepresentableBy(fromFloat.getFloatSemantics(),
                                                toFloat.getFloatSemantics());
  unsigned width = from.getIntOrFloatBitWidth();
  if (toFloat)
    return width <= toFloat.getFPMantissaWidth();
  bool fromUnsigned = op.getFromUnsigned() || width == 1;
  return width < to.getIntOrFloatBitWidth() &&
         (fromUnsigned || !readAsUnsigned);
}

OpFoldResult CastOp::fold(FoldAdaptor) {
  if (getInput().getType() == getType())
    return getInput();
  auto previous = getInput().getDefiningOp<CastOp>();
  if (!previous || !keepsEveryValue(previous, getFromUnsigned()))
    return {};
  // From a float an integer saturates, but from an integer it wraps.
  if (isFloatTensor(previous.getType()) && isIntegerTensor(getType()) &&
      !isFloatTensor(previous.getInput().getType()))
    return {};
  setFromUnsigned(previous.getFromUnsigned());
  getInputMutable().assign(previous.getInput());
  return getResult();
}

//===----------------------------------------------------------------------===//
// Ops that change nothing the second time, or undo themselves
//===----------------------------------------------------------------------===//

/// Folds `op` to its input if that comes from one of `Producers`.
template <typename... Producers>
static OpFoldResult forwardAfter(Operation *op) {
  Value input = op->getOperand(0);
  return forwardIf(isa_and_present<Producers...>(input.getDefiningOp()), op,
                   input);
}

/// The op behind `value`, if it is a `Producer` with the attributes of `op`.
template <typename Producer>
static Producer getTwin(Operation *op, Value value) {
  auto twin = value.getDefiningOp<Producer>();
  return twin && twin->getPropertiesAsAttribute() ==
                     op->getPropertiesAsAttribute()
             ? twin
             : nullptr;
}

template <typename OpT>
static OpFoldResult foldRepetition(OpT op) {
  return forwardIf(getTwin<OpT>(op, op.getInput()), op, op.getInput());
}

template <typename Inverse>
static OpFoldResult foldInverse(Operation *op) {
  auto inverse = getTwin<Inverse>(op, op->getOperand(0));
  return inverse ? forwardIf(true, op, inverse.getInput()) : nullptr;
}

OpFoldResult NegOp::fold(FoldAdaptor) { return foldInverse<NegOp>(*this); }
OpFoldResult NotOp::fold(FoldAdaptor) { return foldInverse<NotOp>(*this); }
OpFoldResult SignOp::fold(FoldAdaptor) { return foldRepetition(*this); }
OpFoldResult ClippedReluOp::fold(FoldAdaptor) { return foldRepetition(*this); }
OpFoldResult ThresholdReluOp::fold(FoldAdaptor) {
  return foldRepetition(*this);
}

OpFoldResult AbsOp::fold(FoldAdaptor) {
  auto negation = getInput().getDefiningOp<NegOp>();
  if (!negation || negation.getInput().getType() != negation.getType())
    return forwardAfter<AbsOp, ReluOp>(*this);
  getInputMutable().assign(negation.getInput());
  return getResult();
}

OpFoldResult ReluOp::fold(FoldAdaptor) {
  // The lowest integer is its own absolute value.
  return isFloatTensor(getType()) ? forwardAfter<AbsOp, ReluOp>(*this)
                                  : foldRepetition(*this);
}

static OpFoldResult foldRounding(Operation *op) {
  return forwardAfter<CeilOp, FloorOp, RoundOp, SignOp>(op);
}

OpFoldResult CeilOp::fold(FoldAdaptor) { return foldRounding(*this); }
OpFoldResult FloorOp::fold(FoldAdaptor) { return foldRounding(*this); }
OpFoldResult RoundOp::fold(FoldAdaptor) { return foldRounding(*this); }

/// Folds f(x, x) to x, and f(f(x, y), y) to f(x, y), in any order.
template <typename OpT>
static OpFoldResult foldAbsorption(OpT op) {
  for (unsigned side : {0, 1}) {
    Value kept = op->getOperand(side), other = op->getOperand(1 - side);
    auto twin = getTwin<OpT>(op, kept);
    if (kept == other ||
        (twin && llvm::is_contained(twin->getOperands(), other)))
      return forwardIf(true, op, kept);
  }
  return {};
}

OpFoldResult AndOp::fold(FoldAdaptor) { return foldAbsorption(*this); }
OpFoldResult OrOp::fold(FoldAdaptor) { return foldAbsorption(*this); }
OpFoldResult MaximumOp::fold(FoldAdaptor) { return foldAbsorption(*this); }
OpFoldResult MinimumOp::fold(FoldAdaptor) { return foldAbsorption(*this); }

OpFoldResult XorOp::fold(FoldAdaptor) {
  for (unsigned side : {0, 1})
    if (auto twin = getOperand(side).getDefiningOp<XorOp>())
      for (unsigned inner : {0, 1})
        if (twin.getOperand(inner) == getOperand(1 - side))
          return forwardIf(true, *this, twin.getOperand(1 - inner));
  return {};
}

/// A reduction of single elements, as when it is repeated, gives them back.
template <typename OpT>
static OpFoldResult foldReduction(OpT op) {
  ArrayRef<int64_t> shape = op.getInput().getType().getShape();
  return forwardIf(llvm::all_of(op.getAxes(),
                                [&](int64_t axis) { return shape[axis] == 1; }),
                   op, op.getInput());
}

OpFoldResult MaxOp::fold(FoldAdaptor) { return foldReduction(*this); }
OpFoldResult MeanOp::fold(FoldAdaptor) { return foldReduction(*this); }
OpFoldResult MinOp::fold(FoldAdaptor) { return foldReduction(*this); }
OpFoldResult ProdOp::fold(FoldAdaptor) { return foldReduction(*this); }
OpFoldResult SumOp::fold(FoldAdaptor) { return foldReduction(*this); }

OpFoldResult Space2DepthOp::fold(FoldAdaptor) {
  return foldInverse<Depth2SpaceOp>(*this);
}

OpFoldResult Depth2SpaceOp::fold(FoldAdaptor) {
  return foldInverse<Space2DepthOp>(*this);
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  auto previous = getInput().getDefiningOp<TransposeOp>();
  if (!previous)
    return forwardIf(isIdentityPermutation(getPermutation()), *this,
                     getInput());
  setPermutation(applyPermutation(previous.getPermutation(), getPermutation()));
  getInputMutable().assign(previous.getInput());
  return getResult();
}

OpFoldResult ReinterpretOp::fold(FoldAdaptor) {
  return forwardIf(true, *this, getInput());
}

/// Whether `size` is known to be the extent of `tensor` along `axis`.
static bool isExtentOf(OpFoldResult size, Value tensor, int64_t axis) {
  if (std::optional<int64_t> number = getConstantIntValue(size))
    return *number == getTensorType(tensor).getDimSize(axis);
  auto dim = cast<Value>(size).getDefiningOp<tensor::DimOp>();
  return dim && dim.getSource() == tensor && dim.getConstantIndex() == axis;
}

/// Counts the entries of `shape` that may differ from the extents of `tensor`.
static size_t countDifferences(ArrayRef<OpFoldResult> shape, Value tensor) {
  size_t count = 0;
  for (auto [axis, size] : llvm::enumerate(shape))
    count += !isExtentOf(size, tensor, axis);
  return count;
}

/// Whether `op` leaves the elements in the same row-major order.
static bool movesOnlyUnitAxes(TransposeOp op) {
  return llvm::is_sorted(
      llvm::filter_to_vector(op.getPermutation(), [&](int64_t axis) {
        return getTensorType(op.getInput()).getDimSize(axis) != 1;
      }));
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  Operation *previous = getInput().getDefiningOp();
  auto transpose = dyn_cast_if_present<TransposeOp>(previous);
  if (isa_and_present<ReshapeOp>(previous) ||
      (transpose && movesOnlyUnitAxes(transpose))) {
    // A dynamic shape in between may hide that the two ends do not match.
    auto source = getTensorType(previous->getOperand(0));
    if (!source.hasStaticShape() || getInput().getType().hasStaticShape()) {
      getInputMutable().assign(previous->getOperand(0));
      return getResult();
    }
  }
  if (getInput().getType() != getType())
    return {};
  return forwardIf(countDifferences(getMixedShape(), getInput()) ==
                       static_cast<size_t>(llvm::count(getStaticShape(), -1)),
                   *this, getInput());
}

OpFoldResult BroadcastOp::fold(FoldAdaptor) {
  if (getInput().getType() != getType())
    return {};
  return forwardIf(countDifferences(getMixedShape(), getInput()) == 0, *this,
                   getInput());
}

OpFoldResult TileOp::fold(FoldAdaptor) {
  return forwardIf(isAll(getStaticRepeats(), 1), *this, getInput());
}

/// Whether `op` does nothing but reverse its axes.
static bool reverses(SliceOp op) {
  return isAll(op.getSteps(), -1) &&
         llvm::all_of(
             llvm::zip(op.getAxes(), op.getStaticStarts(), op.getStaticEnds()),
             [&](auto range) {
               auto [axis, start, end] = range;
               int64_t extent = op.getInput().getType().getDimSize(axis);
               if (ShapedType::isStatic(extent))
                 return op.getType().getDimSize(axis) == extent;
               return start == -1 && ShapedType::isStatic(end) &&
                      end <= -(int64_t(1) << 56);
             });
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  if (auto previous = getInput().getDefiningOp<SliceOp>();
      previous && previous.getAxes() == getAxes() && reverses(previous) &&
      reverses(*this))
    return forwardIf(true, *this, previous.getInput());
  if (getInput().getType() != getType() || !isAll(getSteps(), 1))
    return {};
  for (auto [axis, start, end] :
       llvm::zip(getAxes(), getStaticStarts(), getMixedEnds())) {
    bool reachesEnd = isExtentOf(end, getInput(), axis) ||
                      getConstantIntValue(end) >= int64_t(1) << 56;
    // A static extent that stays the same was taken whole.
    if (getType().isDynamicDim(axis) && !(start == 0 && reachesEnd))
      return {};
  }
  return getInput();
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  return forwardIf(isAll(getStaticLow(), 0) && isAll(getStaticHigh(), 0), *this,
                   getInput());
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  Value first = getInputs().front();
  if (getInputs().size() == 1)
    return forwardIf(true, *this, first);
  auto split = first.getDefiningOp<SplitOp>();
  if (!split)
    return {};
  return forwardIf(split.getAxis() == getAxis() &&
                       llvm::equal(split.getPieces(), getInputs()),
                   *this, split.getInput());
}

LogicalResult SplitOp::fold(FoldAdaptor,
                            SmallVectorImpl<OpFoldResult> &results) {
  if (getNumResults() != 1 || getType(0) != getInput().getType())
    return failure();
  results.push_back(getInput());
  return success();
}
