//===- Raiser.cpp - Reads a structured op by its maps and its body --------===//

#include "Raiser.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::nn;

Value nn::getFillValue(Value tensor) {
  while (auto cast = tensor.getDefiningOp<tensor::CastOp>())
    tensor = cast.getSource();
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  return fill && fill.value().getType() == getElementTypeOrSelf(tensor)
             ? fill.value()
             : Value();
}

static bool isElement(Type type) {
  return type.isIntOrFloat() && isTensor(RankedTensorType::get({}, type));
}

Raiser::Raiser(linalg::LinalgOp op, OpResult result,
               const Unbroadcast &unbroadcast)
    : OpKit(op.getLoc(), op.getOperation()), op(op),
      init(*op.getDpsInitOperand(result.getResultNumber())), output(init.get()),
      ranges(op.getStaticLoopRanges()),
      yielded(op.getMatchingYieldValue(&init)->get()),
      unbroadcast(unbroadcast) {
  output = getAccess(init);
  for (int64_t loop : llvm::seq<int64_t>(ranges.size()))
    if (!llvm::is_contained(output.loops, loop))
      summed.push_back(loop);
  Operation *last = yielded.getDefiningOp();
  if (!last || last->getNumOperands() != 2)
    return;
  for (unsigned side : {0, 1})
    if (getOperandOf(last->getOperand(side)) == &init &&
        last->hasTrait<OpTrait::IsCommutative>()) {
      combiner = last;
      term = last->getOperand(1 - side);
    }
}

bool Raiser::isOrdinary() {
  return isPlain(output) && llvm::all_of(op->getOperandTypes(), [](Type type) {
           return isElement(type) ||
                  (isTensor(type) &&
                   !llvm::is_contained(cast<ShapedType>(type).getShape(), 0));
         });
}

OpOperand *Raiser::getOperandOf(Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  return argument && argument.getOwner() == op.getBlock()
             ? op.getMatchingOpOperand(argument)
             : nullptr;
}

Indexed Raiser::getAccess(OpOperand &operand) {
  if (!isa<TensorType>(operand.get().getType()))
    return toTensor(operand.get());
  Indexed access(operand.get());
  AffineMap map = op.getMatchingIndexingMap(&operand);
  for (auto [axis, index] : llvm::enumerate(map.getResults())) {
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      access.loops[axis] = loop.getPosition();
    else if (index == 0 && op.getShape(&operand)[axis] == 1)
      access.loops[axis] = Indexed::kBroadcast;
    else
      access.loops[axis] = ranges.size() + axis;
  }
  return access;
}

Indexed Raiser::getCompactAccess(OpOperand &operand) {
  Indexed access = getAccess(operand);
  if (!isPlain(access))
    return access;
  if (Value element = getFillValue(access.tensor))
    return toTensor(element);
  Value compact = unbroadcast.lookup(access.tensor);
  if (!compact)
    return access;
  if (getRank(compact) == 0)
    return compact;
  for (auto [loop, extent] :
       llvm::zip_equal(access.loops, getTensorType(compact).getShape()))
    if (extent == 1 && loop != Indexed::kBroadcast && !isUnit(loop))
      loop = Indexed::kBroadcast;
  return {compact, access.loops};
}

bool Raiser::isPlain(const Indexed &access) {
  return llvm::all_of(access.loops, [&](int64_t loop) {
    return loop == Indexed::kBroadcast ||
           (loop < int64_t(ranges.size()) &&
            llvm::count(access.loops, loop) == 1);
  });
}

/// The ops of the body that `scalar` needs, in order.
static SetVector<Operation *> getDependencies(Value scalar, Block *body) {
  SetVector<Operation *> needed, ordered;
  if (Operation *last = scalar.getDefiningOp())
    needed.insert(last);
  for (Operation &op : llvm::reverse(*body))
    if (needed.contains(&op))
      for (Value operand : op.getOperands())
        if (Operation *source = operand.getDefiningOp())
          needed.insert(source);
  for (Operation &op : *body)
    if (needed.contains(&op))
      ordered.insert(&op);
  return ordered;
}

Value Raiser::raiseScalar(
    Value scalar, ArrayRef<int64_t> loops,
    function_ref<std::optional<Indexed>(OpOperand &)> read) {
  auto groups =
      llvm::map_to_vector(loops, [](int64_t i) { return LoopGroup{i}; });
  DenseMap<Value, Value> tensors;
  auto getTensor = [&](Value value) -> Value {
    Value &tensor = tensors[value];
    if (tensor || !isElement(value.getType()))
      return tensor;
    OpOperand *operand = getOperandOf(value);
    if (!operand)
      return tensor = toTensor(value);
    std::optional<Indexed> access = read(*operand);
    if (!access)
      return {};
    if (getRank(access->tensor) == 0 || ArrayRef(access->loops) == loops)
      return tensor = access->tensor;
    return tensor = arrange(*access, groups);
  };
  for (Operation *step : getDependencies(scalar, op.getBlock())) {
    if (step->getNumResults() != 1 || !isElement(step->getResultTypes()[0]))
      return {};
    Values operands = llvm::map_to_vector(step->getOperands(), getTensor);
    if (llvm::is_contained(operands, Value()))
      return {};
    Value raised = isa<arith::ConstantOp>(step)
                       ? toTensor(clone(*step)->getResult(0))
                       : raiseScalarOp(*this, step, operands);
    if (!raised)
      return {};
    tensors[step->getResult(0)] = raised;
  }
  return getTensor(scalar);
}

std::optional<Indexed> Raiser::raiseTerm(Value scalar, OpOperand *&main,
                                         bool compact) {
  SetVector<Value> leaves;
  leaves.insert(scalar);
  for (Operation *step : getDependencies(scalar, op.getBlock()))
    leaves.insert_range(step->getOperands());
  llvm::MapVector<OpOperand *, Indexed> accesses;
  for (Value leaf : leaves)
    if (OpOperand *operand = getOperandOf(leaf)) {
      if (op.isDpsInit(operand))
        return std::nullopt;
      accesses.try_emplace(operand, compact ? getCompactAccess(*operand)
                                            : getAccess(*operand));
    }

  for (auto &[candidate, own] : accesses) {
    auto isCovered = [&, &own = own](auto &other) {
      return &other.second == &own ||
             (isPlain(other.second) &&
              llvm::all_of(other.second.loops, [&](int64_t loop) {
                return loop == Indexed::kBroadcast || isUnit(loop) ||
                       llvm::is_contained(own.loops, loop);
              }));
    };
    if (!llvm::all_of(accesses, isCovered))
      continue;
    main = candidate;
    Value tensor = raiseScalar(scalar, own.loops, [&](OpOperand &operand) {
      return accesses.find(&operand)->second;
    });
    return tensor ? std::optional<Indexed>({tensor, own.loops}) : std::nullopt;
  }
  return std::nullopt;
}

/// Whether combining with `start` changes nothing.
static bool isNeutral(Operation *combiner, Value start) {
  Attribute value;
  if (Value element = getFillValue(start))
    matchPattern(element, m_Constant(&value));
  else if (SplatElementsAttr splat; matchPattern(start, m_Constant(&splat)))
    value = splat.getSplatValue<Attribute>();
  return value && value == arith::getNeutralElement(combiner).value_or(nullptr);
}

Value Raiser::finish(Value reduced, ArrayRef<LoopGroup> groups) {
  Value result = unarrange(reduced, groups, output.loops, getShape(init.get()));
  if (isNeutral(combiner, init.get()))
    return result;
  return raiseScalarOp(*this, combiner,
                       {result, getCompactAccess(init).tensor});
}
