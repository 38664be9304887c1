//===- OpSupport.cpp - Inference, verification and reification ------------===//

#include "nn/Dialect/NN/IR/OpSupport.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::nn;

#include "nn/Dialect/NN/IR/NNInterfaces.cpp.inc"

/// Rules may rely on this, even for an op that is not verified yet.
static bool areTensorsOrIndices(ValueRange operands) {
  return llvm::all_of(operands, [](Value operand) {
    return isTensor(operand.getType()) || operand.getType().isIndex();
  });
}

void nn::detail::inferTypes(MLIRContext *context, ValueRange operands,
                            unsigned count, SmallVectorImpl<Type> &types,
                            ShapeRule rule) {
  ShapeContext shapes;
  if (!areTensorsOrIndices(operands) || failed(rule(shapes))) {
    types.assign(count, RankedTensorType::get({}, Float32Type::get(context)));
    return;
  }
  types.clear();
  for (const ShapeContext::Result &result : shapes.takeResults())
    types.push_back(result.getType());
}

LogicalResult nn::detail::refineTypes(StringRef opName,
                                      std::optional<Location> location,
                                      ValueRange operands,
                                      SmallVectorImpl<Type> &types,
                                      ShapeRule rule) {
  auto fail = [&](auto &&...args) {
    return emitOptionalError(location, "'", opName, "' op ", args...);
  };
  if (!areTensorsOrIndices(operands))
    return fail("expected ranked tensors, got ", operands.getTypes());
  ShapeContext shapes;
  if (failed(rule(shapes)))
    return fail(shapes.getError());

  SmallVector<ShapeContext::Result, 1> results = shapes.takeResults();
  if (types.empty())
    for (const ShapeContext::Result &result : results)
      types.push_back(result.getType());
  if (types.size() != results.size())
    return fail("expected ", results.size(), " results, got ", types.size());

  for (auto [index, type, result] : llvm::enumerate(types, results)) {
    RankedTensorType inferred = result.getType();
    auto declared = dyn_cast<RankedTensorType>(type);
    if (!declared || declared.getElementType() != inferred.getElementType() ||
        failed(verifyCompatibleShape(declared, inferred)))
      return fail("result ", index, " must be ", inferred, ", got ", type);
    SmallVector<int64_t> shape(declared.getShape());
    for (auto [extent, known] : llvm::zip(shape, inferred.getShape()))
      if (ShapedType::isDynamic(extent))
        extent = known;
    type = declared.clone(shape);
  }
  return success();
}

LogicalResult nn::detail::verifyTensorTypes(Operation *op) {
  for (TypeRange types :
       {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())})
    for (Type type : types)
      if (std::string advice = suggestTensorType(type); !advice.empty())
        return op->emitOpError() << "does not take " << type << "; " << advice;
  return success();
}

// Upstream's verifier would apply the rule too, but adds a second, vague error.
LogicalResult nn::detail::verifyOp(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (!attribute.getName().strref().contains('.'))
      return op->emitOpError() << "has no attribute " << attribute.getName();
  if (op->getInherentAttr("is_unsigned").value_or(nullptr) &&
      isFloatTensor(op->getOperand(0).getType()) &&
      llvm::none_of(op->getOperandTypes(), isIntegerTensor))
    return op->emitOpError() << "unsigned needs integers, got "
                             << getElementType(op->getOperand(0));

  SmallVector<Type> types(op->getResultTypes());
  if (types.empty())
    return op->emitOpError() << "needs at least 1 result, got 0";
  return refineTypes(op->getName().getStringRef(), op->getLoc(),
                     op->getOperands(), types, [&](ShapeContext &context) {
                       return cast<ShapeRuleOpInterface>(op).applyShapeRule(
                           context);
                     });
}

LogicalResult nn::detail::reifyShapes(Operation *op, OpBuilder &builder,
                                      ReifiedRankedShapedTypeDims &shapes) {
  EmittingShapeContext context(builder, op->getLoc());
  if (failed(cast<ShapeRuleOpInterface>(op).applyShapeRule(context)))
    return failure();
  for (auto [value, result] :
       llvm::zip(op->getResults(), context.takeResults())) {
    // The interface wants a value exactly where the type is dynamic.
    SmallVector<OpFoldResult> &shape = shapes.emplace_back();
    for (auto [declared, extent] :
         llvm::zip(getTensorType(value).getShape(), result.shape)) {
      if (ShapedType::isStatic(declared))
        shape.push_back(builder.getIndexAttr(declared));
      else
        shape.push_back(context.materialize(extent));
    }
  }
  return success();
}

std::pair<SmallVector<int64_t>, SmallVector<Value>>
nn::detail::splitMixed(ArrayRef<OpFoldResult> list) {
  SmallVector<int64_t> numbers;
  SmallVector<Value> values;
  for (OpFoldResult entry : list) {
    if (std::optional<int64_t> number = getConstantIntValue(entry)) {
      // The lowest number marks a dynamic entry. As a slice bound, which is
      // where it occurs, the next one means the same.
      numbers.push_back(std::max(*number, ShapedType::kDynamic + 1));
    } else {
      numbers.push_back(ShapedType::kDynamic);
      values.push_back(cast<Value>(entry));
    }
  }
  return {numbers, values};
}

OrderAttr nn::detail::getOrderWithChannelsAt(Value tensor, int64_t position) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  int64_t rank = type ? type.getRank() : 0;
  std::string axes(std::max<int64_t>(rank, 1), '_');
  if (position >= 0 && position < rank)
    axes[position] = 'C';
  return OrderAttr::get(tensor.getContext(), axes);
}

DenseI64ArrayAttr nn::detail::getListUnlessAll(Builder &builder,
                                               ArrayRef<int64_t> list,
                                               int64_t omitted) {
  if (llvm::all_of(list, [&](int64_t entry) { return entry == omitted; }))
    return {};
  return builder.getDenseI64ArrayAttr(list);
}

nn::detail::WindowAttrs::WindowAttrs(Builder &builder, const Window &window)
    : strides(getListUnlessAll(builder, window.strides, 1)),
      dilations(getListUnlessAll(builder, window.dilations, 1)),
      padsBegin(getListUnlessAll(builder, window.padsBegin, 0)),
      padsEnd(getListUnlessAll(builder, window.padsEnd, 0)) {}
