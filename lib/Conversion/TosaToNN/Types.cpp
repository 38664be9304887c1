//===- Types.cpp - TOSA's element types as nn's ---------------------------===//

#include "Conversions.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"

using namespace mlir;
using namespace mlir::nn;

static bool isUnsignedTensor(Type type) {
  Type element = getElementTypeOrSelf(type);
  auto quantized = dyn_cast<quant::QuantizedType>(element);
  return quantized ? !quantized.isSigned() : element.isUnsignedInteger();
}

/// TOSA's ops take their scales and zero points as operands, so a quantized
/// type says nothing more than its storage type.
static Type getPlainType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return type;
  Type element = tensor.getElementType();
  if (auto quantized = dyn_cast<quant::QuantizedType>(element))
    element = quantized.getStorageType();
  if (!isa<IntegerType>(element) || element.isInteger(1))
    return type;
  return tensor.clone(
      IntegerType::get(type.getContext(), 8 * getStorageBytes(element)));
}

static LogicalResult makeValuesPlain(tosa::ConstOp op) {
  ElementsAttr values = op.getValues();
  auto type = cast<ShapedType>(getPlainType(values.getType()));
  if (type == values.getType())
    return success();
  bool isUnsigned = isUnsignedTensor(op.getType());
  unsigned width = type.getElementTypeBitWidth();
  if (auto dense = dyn_cast<DenseIntElementsAttr>(values))
    op.setValuesAttr(
        dense.mapValues(type.getElementType(), [&](const APInt &x) {
          return isUnsigned ? x.zext(width) : x.sext(width);
        }));
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(values);
           resource && values.getElementType().isInteger(width))
    op.setValuesAttr(
        DenseResourceElementsAttr::get(type, resource.getRawHandle()));
  else
    return op.emitError("cannot read the values of this ") << op.getType();
  return success();
}

static void makeSignaturePlain(func::FuncOp function) {
  Builder b(function);
  SmallVector<Type> inputs(function.getArgumentTypes()),
      results(function.getResultTypes());
  for (auto [i, type] : llvm::enumerate(inputs))
    if (isUnsignedTensor(std::exchange(type, getPlainType(type))))
      function.setArgAttr(i, NNDialect::kUnsignedAttr, b.getUnitAttr());
  for (auto [i, type] : llvm::enumerate(results))
    if (isUnsignedTensor(std::exchange(type, getPlainType(type))))
      function.setResultAttr(i, NNDialect::kUnsignedAttr, b.getUnitAttr());
  function.setType(b.getFunctionType(inputs, results));
}

/// Whether `op` computes the same bits from signed and unsigned integers, or
/// says itself which it has.
static bool ignoresSign(Operation *op) {
  using namespace tosa;
  return isa<BitwiseAndOp, BitwiseNotOp, BitwiseOrOp, BitwiseXorOp,
             tosa::ConcatOp, ConstOp, tosa::EqualOp, tosa::GatherOp, IdentityOp,
             IfOp, tosa::PadOp, RescaleOp, tosa::ReshapeOp, ReverseOp,
             tosa::ScatterOp, tosa::SelectOp, tosa::SliceOp, tosa::TileOp,
             tosa::TransposeOp, WhileOp, YieldOp, func::CallOp, func::ReturnOp>(
      op);
}

LogicalResult nn::makeTypesPlain(Operation *root) {
  SmallVector<std::tuple<tosa::CastOp, bool, bool>> casts;
  WalkResult walk = root->walk([&](Operation *op) -> WalkResult {
    bool reads = llvm::any_of(op->getOperandTypes(), isUnsignedTensor);
    bool writes = llvm::any_of(op->getResultTypes(), isUnsignedTensor);
    if (auto constant = dyn_cast<tosa::ConstOp>(op))
      return makeValuesPlain(constant);
    if (auto cast = dyn_cast<tosa::CastOp>(op); cast && (reads || writes))
      casts.emplace_back(cast, reads, writes);
    else if ((reads || writes) && !ignoresSign(op))
      return op->emitOpError("does not take unsigned integers; make them "
                             "signed with tosa.rescale or tosa.cast");
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();

  root->walk([](Operation *op) {
    if (auto function = dyn_cast<func::FuncOp>(op))
      makeSignaturePlain(function);
    for (Value result : op->getResults())
      result.setType(getPlainType(result.getType()));
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Value argument : block.getArguments())
          argument.setType(getPlainType(argument.getType()));
  });
  for (auto [cast, fromUnsigned, toUnsigned] : casts) {
    if (!isTensor(cast.getInput().getType()) || !isTensor(cast.getType()))
      continue;
    OpKit b(cast.getLoc(), cast.getOperation());
    Value result = convertTosaCast(b, cast.getInput(), getElementType(cast),
                                   fromUnsigned, toUnsigned);
    cast.replaceAllUsesWith(b.castTo(result, cast.getType()));
    cast.erase();
  }
  return success();
}
