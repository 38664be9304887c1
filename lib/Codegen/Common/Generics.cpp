#include "nn/Codegen/Common/Generics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::nn::kernel {

Value emitTensor(ImplicitLocOpBuilder &b, ArrayRef<Index> dims, Type element,
                 function_ref<Value(ArrayRef<Index>)> body) {
  Value empty = createEmpty(b, dims, element);
  auto generic = linalg::GenericOp::create(
      b, empty.getType(), ValueRange(), empty,
      b.getMultiDimIdentityMap(dims.size()),
      SmallVector<utils::IteratorType>(dims.size(),
                                       utils::IteratorType::parallel));
  OpBuilder::InsertionGuard guard(b);
  b.createBlock(&generic.getRegion(), {}, element, b.getLoc());
  SmallVector<Index> position;
  for (size_t loop = 0; loop < dims.size(); ++loop)
    position.emplace_back(b, linalg::IndexOp::create(b, loop).getResult());
  linalg::YieldOp::create(b, body(position));
  return generic.getResult(0);
}

Value emitElementwise(ImplicitLocOpBuilder &b, ValueRange inputs, Type element,
                      function_ref<Value(ValueRange)> body) {
  Value empty = createEmpty(b, getDims(b, inputs[0]), element);
  int64_t rank = cast<ShapedType>(empty.getType()).getRank();
  SmallVector<AffineMap> maps;
  for (Value input : inputs) {
    int64_t own = cast<ShapedType>(input.getType()).getRank();
    maps.push_back(b.getMultiDimIdentityMap(rank).getSliceMap(0, own));
  }
  maps.push_back(b.getMultiDimIdentityMap(rank));
  return linalg::GenericOp::create(
             b, empty.getType(), inputs, empty, maps,
             SmallVector<utils::IteratorType>(rank,
                                              utils::IteratorType::parallel),
             [&](OpBuilder &inner, Location, ValueRange elements) {
               OpBuilder::InsertionGuard guard(b);
               b.setInsertionPointToEnd(inner.getInsertionBlock());
               linalg::YieldOp::create(b, body(elements.drop_back()));
             })
      .getResult(0);
}

Value convertScalar(ImplicitLocOpBuilder &b, Value scalar, Type type,
                    bool isUnsigned) {
  return convertScalarToDtype(b, b.getLoc(), scalar, type, isUnsigned);
}

Value convertTensor(ImplicitLocOpBuilder &b, Value tensor, Type element,
                    bool isUnsigned) {
  if (getElementTypeOrSelf(tensor) == element)
    return tensor;
  return emitElementwise(b, tensor, element, [&](ValueRange elements) {
    return convertScalar(b, elements[0], element, isUnsigned);
  });
}

Value emitNumber(ImplicitLocOpBuilder &b, Type type, double number) {
  Type element = getElementTypeOrSelf(type);
  TypedAttr value = isa<FloatType>(element)
                        ? TypedAttr(b.getFloatAttr(element, number))
                        : b.getIntegerAttr(element, int64_t(number));
  if (auto shaped = dyn_cast<ShapedType>(type))
    value = DenseElementsAttr::get(shaped, value);
  return arith::ConstantOp::create(b, value);
}

Value emitAdd(ImplicitLocOpBuilder &b, Value x, Value y) {
  if (isa<FloatType>(getElementTypeOrSelf(x)))
    return arith::AddFOp::create(b, x, y);
  return arith::AddIOp::create(b, x, y);
}

Value emitLimit(ImplicitLocOpBuilder &b, Value x, arith::CmpFPredicate beyond,
                double bound) {
  Value limit = emitNumber(b, x.getType(), bound);
  return arith::SelectOp::create(b, arith::CmpFOp::create(b, beyond, x, limit),
                                 limit, x);
}

void replaceWithCast(RewriterBase &rewriter, Operation *op, ValueRange values) {
  Values results;
  for (auto [type, value] : llvm::zip_equal(op->getResultTypes(), values))
    results.push_back(
        rewriter.createOrFold<tensor::CastOp>(op->getLoc(), type, value));
  rewriter.replaceOp(op, results);
}

Operation *getCombiner(linalg::GenericOp op) {
  if (op.getNumDpsInits() != 1)
    return nullptr;
  BlockArgument sum = op.getRegionOutputArgs().front();
  Operation *combiner = op.getBody()->back().getOperand(0).getDefiningOp();
  if (!combiner || !sum.hasOneUse() || *sum.user_begin() != combiner ||
      !combiner->hasOneUse())
    return nullptr;
  return isa<arith::AddFOp, arith::MulFOp, arith::MaximumFOp, arith::MinimumFOp,
             arith::AddIOp, arith::MulIOp, arith::MaxSIOp, arith::MinSIOp,
             arith::MaxUIOp, arith::MinUIOp, arith::AndIOp, arith::OrIOp>(
             combiner)
             ? combiner
             : nullptr;
}

} // namespace mlir::nn::kernel
