//===- Reduction.cpp - The TOSA of reductions and products ----------------===//

#include "TosaKit.h"

#include "nn/Dialect/NN/IR/Products.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

static TosaTensor getMean(TosaKit &b, TosaTensor x, ArrayRef<int64_t> axes) {
  double count = 1;
  for (int64_t axis : axes)
    count *= double(b.require(getTensorType(x).getDimSize(axis)));
  return x.reduce<tosa::ReduceSumOp>(axes) * (1 / count);
}

template <typename AnyOp, typename MaxOpT, typename OpT>
static TosaTensor getExtreme(TosaKit &b, OpT op) {
  TosaTensor x = b.operand(0);
  if (isBoolTensor(op.getInput().getType()))
    return x.reduce<AnyOp>(op.getAxes());
  return (op.getIsUnsigned() ? x.widenInteger(/*isUnsigned=*/true) : x)
      .template reduce<MaxOpT>(op.getAxes());
}

/// TOSA finds only the first maximum.
template <typename OpT>
static Value findIndex(TosaKit &b, OpT op) {
  TosaTensor x = b.operand(0);
  int64_t axis = op.getAxis();
  if (op.getIsUnsigned())
    x = x.widenInteger(/*isUnsigned=*/true);
  if (isa<ArgminOp>(op))
    x = x.isFloat() ? -x : x.apply<tosa::BitwiseNotOp>();
  RankedTensorType type = getTensorType(x);
  Value searched = op.getLast()
                       ? Value(tosa::ReverseOp::create(b, type, x, axis))
                       : Value(x);
  Type indices = RankedTensorType::Builder(type).dropDim(axis).setElementType(
      b.getI32Type());
  TosaTensor index =
      b.tensor(tosa::ArgMaxOp::create(b, indices, searched, uint32_t(axis)));
  if (op.getLast())
    index = index.like(double(b.require(type.getDimSize(axis)) - 1)) - index;
  return index;
}

static Value convertProduct(TosaKit &b, const Indexed &lhs, const Indexed &rhs,
                            bool lhsUnsigned = false,
                            bool rhsUnsigned = false) {
  Type element = getElementType(lhs.tensor);
  if (isa<IntegerType>(element) && !element.isInteger(8))
    return b.refuse("its integer products take i8");
  Shape shape(b.getResultType().getShape());
  auto result = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  ProductLoops loops(lhs, rhs, result);
  // An unsigned byte is a signed one with its top bit flipped, plus 128.
  auto getOperand = [&](const Indexed &operand, ArrayRef<LoopGroup> groups,
                        bool isUnsigned) -> std::pair<Value, Value> {
    TosaTensor x = b.tensor(b.arrange(operand, groups));
    return {isUnsigned ? x.apply<tosa::BitwiseXorOp>(-128) : x,
            b.splat(element, isUnsigned ? -128 : 0, 1)};
  };
  auto [x, xZero] =
      getOperand(lhs, {loops.batch, loops.rows, loops.summed}, lhsUnsigned);
  auto [y, yZero] =
      getOperand(rhs, {loops.batch, loops.summed, loops.columns}, rhsUnsigned);
  Numbers extents(getTensorType(x).getShape());
  extents.back() = getTensorType(y).getDimSize(2);
  Type sumType =
      element.isInteger(8) ? b.getI32Type() : Scalar::getComputeType(element);
  Value sums = tosa::MatMulOp::create(
      b, RankedTensorType::get(extents, sumType), x, y, xZero, yZero);
  return b.unarrange(sums, {loops.batch, loops.rows, loops.columns}, result,
                     shape);
}

Values nn::convertReductionToTosa(TosaKit &b, Operation *op) {
  auto widen = [&] { return b.operand(0).widenFloat().widenInteger(); };
  auto shifted = [&](int64_t axis) {
    TosaTensor x = widen();
    return x - x.reduce<tosa::ReduceMaxOp>(axis);
  };
  Value result =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](SumOp op) {
            return widen().reduce<tosa::ReduceSumOp>(op.getAxes());
          })
          .Case([&](ProdOp op) {
            return widen().reduce<tosa::ReduceProductOp>(op.getAxes());
          })
          .Case([&](MeanOp op) { return getMean(b, widen(), op.getAxes()); })
          .Case([&](MaxOp op) {
            return getExtreme<tosa::ReduceAnyOp, tosa::ReduceMaxOp>(b, op);
          })
          .Case([&](MinOp op) {
            return getExtreme<tosa::ReduceAllOp, tosa::ReduceMinOp>(b, op);
          })
          .Case<ArgmaxOp, ArgminOp>([&](auto op) { return findIndex(b, op); })
          .Case([&](SoftmaxOp op) {
            TosaTensor powers = shifted(op.getAxis()).apply<tosa::ExpOp>();
            return powers / powers.reduce<tosa::ReduceSumOp>(op.getAxis());
          })
          .Case([&](LogSoftmaxOp op) {
            TosaTensor x = shifted(op.getAxis());
            return x - x.apply<tosa::ExpOp>()
                           .reduce<tosa::ReduceSumOp>(op.getAxis())
                           .apply<tosa::LogOp>();
          })
          .Case([&](LayerNormOp op) {
            TosaTensor x = widen();
            auto axes = llvm::to_vector(llvm::seq(op.getAxis(), getRank(x)));
            x = x - getMean(b, x, axes);
            return x * (getMean(b, x * x, axes) + op.getEpsilon())
                           .apply<tosa::RsqrtOp>();
          })
          .Case([&](RmsNormOp op) {
            TosaTensor x = widen();
            auto axes = llvm::to_vector(llvm::seq(op.getAxis(), getRank(x)));
            return x * (getMean(b, x * x, axes) + op.getEpsilon())
                           .apply<tosa::RsqrtOp>();
          })
          .Case([&](NormalizeOp op) {
            TosaTensor x = widen();
            return x / ((x * x).reduce<tosa::ReduceSumOp>(op.getAxis()).sqrt() +
                        op.getEpsilon());
          })
          .Case([&](MatmulOp op) {
            auto [lhs, rhs] = indexProduct(op);
            return convertProduct(b, lhs, rhs, op.getLhsUnsigned(),
                                  op.getRhsUnsigned());
          })
          .Case<LinearOp, TensordotOp>([&](Operation *) {
            auto [lhs, rhs] = indexProduct(op);
            return convertProduct(b, lhs, rhs);
          })
          .Default({});
  if (!result)
    return {};
  RankedTensorType type = b.getResultType();
  result = b.tensor(result).to(type.getElementType());
  if (getRank(result) != type.getRank())
    result = b.reshape(result, Shape(type.getShape()));
  return {result};
}
