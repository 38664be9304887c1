//===- Structured.cpp - Converts TOSA's products, windows and movement ----===//

#include "Conversions.h"

#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

using Numbers = SmallVector<int64_t>;

/// TOSA lists each axis's two amounts of padding together.
static std::pair<Numbers, Numbers> splitPadding(ArrayRef<int64_t> pairs) {
  Numbers low, high;
  for (auto [i, amount] : llvm::enumerate(pairs))
    (i % 2 ? high : low).push_back(amount);
  return {low, high};
}

static Window toWindow(ArrayRef<int64_t> kernel, ArrayRef<int64_t> strides,
                       ArrayRef<int64_t> dilations, ArrayRef<int64_t> padding) {
  auto [low, high] = splitPadding(padding);
  return {Numbers(kernel), Numbers(strides), Numbers(dilations), low, high};
}

static OrderAttr getOrderOf(Value image) {
  return OrderAttr::getChannelsLast(image.getContext(), getRank(image) - 2);
}

/// `tensor - zeroPoint`, in the element type of the result of `op`.
static Value center(OpKit &b, Operation *op, Value tensor, Value zeroPoint) {
  Type type = getElementType(op->getResult(0));
  tensor = b.castElements(tensor, type);
  return isZero(zeroPoint)
             ? tensor
             : b.build<SubOp>(tensor, b.castElements(zeroPoint, type));
}

static Value addBias(OpKit &b, Value sums, Value bias) {
  return b.build<AddOp>(sums, b.castElements(bias, getElementType(sums)));
}

template <typename OpT>
static Value convertConv(OpKit &b, OpT op) {
  Value input = center(b, op, op.getInput(), op.getInputZp());
  Value weights = center(b, op, op.getWeight(), op.getWeightZp());
  OrderAttr order = getOrderOf(input), weightOrder = order;
  int64_t groups = 1;
  if (isa<tosa::DepthwiseConv2DOp>(op)) {
    Shape shape = b.getShape(weights);
    if (!shape[2].isStatic())
      return {};
    groups = shape[2].getStatic();
    weights = b.reshape(weights, {shape[0], shape[1], 1, shape[2] * shape[3]});
    weightOrder = OrderAttr::get(b.getContext(), "HWCN");
  }
  Window window = toWindow({}, op.getStride(), op.getDilation(), op.getPad());
  return addBias(
      b, b.build<ConvOp>(input, weights, order, weightOrder, window, groups),
      op.getBias());
}

/// TOSA pads the result where nn crops it.
static Value convertDeconv(OpKit &b, tosa::TransposeConv2DOp op) {
  Numbers cropped;
  Shape low(4, 0), high = low;
  for (auto [i, amount] : llvm::enumerate(op.getOutPad())) {
    cropped.push_back(std::max<int64_t>(-amount, 0));
    (i % 2 ? high : low)[1 + i / 2] = std::max<int64_t>(amount, 0);
  }
  Value input = center(b, op, op.getInput(), op.getInputZp());
  Value weights = center(b, op, op.getWeight(), op.getWeightZp());
  OrderAttr order = getOrderOf(input);
  Value sums = b.build<DeconvOp>(input, weights, order, order,
                                 toWindow({}, op.getStride(), {}, cropped));
  return addBias(b,
                 b.createOrFold<PadOp>(sums, b.getMixed(low), b.getMixed(high)),
                 op.getBias());
}

static Value convertMatmul(OpKit &b, tosa::MatMulOp op) {
  Value lhs = op.getA(), rhs = op.getB();
  if (!getElementType(lhs).isInteger(8) || !isZero(op.getAZp()) ||
      !isZero(op.getBZp())) {
    lhs = center(b, op, lhs, op.getAZp());
    rhs = center(b, op, rhs, op.getBZp());
  }
  // Weights that no batch indexes are a matrix, which can be quantized.
  if (Shape shape = b.getShape(rhs); shape[0].is(1))
    rhs = b.reshape(rhs, ArrayRef(shape).drop_front());
  return b.build<MatmulOp>(lhs, rhs);
}

/// All batches as one list of rows.
static Value convertScatter(OpKit &b, tosa::ScatterOp op) {
  Shape shape = b.getShape(op.getValuesIn());
  Shape counts = b.getShape(op.getIndices());
  Type i64 = b.getI64Type();
  Value rows = b.toTensor(b.index(shape[1]).to(i64));
  Value indices = b.castElements(op.getIndices(), i64);
  CheckOp::create(b, b.build<LessOp>(indices, rows, /*is_unsigned=*/true),
                  "tosa.scatter: an index is out of range");
  Value firsts =
      b.build<MulOp>(b.build<IotaOp>(b.getMixed(counts), 0, i64), rows);
  Extent count = product(counts);
  Value all = b.reshape(op.getValuesIn(), {shape[0] * shape[1], shape[2]});
  indices = b.reshape(b.build<AddOp>(indices, firsts), count);
  Value updates = b.reshape(op.getInput(), {count, shape[2]});
  return b.reshape(b.build<ScatterOp>(all, indices, updates), shape);
}

/// The ops whose `!tosa.shape` operands are the constants `lists`.
static Value convertMovement(OpKit &b, Operation *op, ArrayRef<Numbers> lists) {
  Value x = op->getOperand(0);
  auto toMixed = [&](ArrayRef<int64_t> list) {
    return getAsIndexOpFoldResult(b.getContext(), list);
  };
  constexpr int64_t beyond = std::numeric_limits<int64_t>::max();
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](tosa::IdentityOp) { return x; })
      .Case([&](tosa::ReshapeOp) { return b.build<ReshapeOp>(x, lists[0]); })
      .Case([&](tosa::TileOp) { return b.build<TileOp>(x, lists[0]); })
      .Case([&](tosa::TransposeOp op) {
        return b.transpose(x, llvm::to_vector_of<int64_t>(op.getPerms()));
      })
      .Case([&](tosa::ConcatOp op) {
        return b.build<ConcatOp>(op.getInput1(), op.getAxis());
      })
      .Case([&](tosa::ReverseOp op) {
        return b.build<SliceOp>(x, op.getAxis(), -1, -beyond, -1);
      })
      .Case([&](tosa::PadOp op) {
        auto [low, high] = splitPadding(lists[0]);
        return b.build<PadOp>(x, toMixed(low), toMixed(high), PadMode::Constant,
                              b.reshape(op.getPadConst(), {}));
      })
      .Case([&](tosa::SliceOp) {
        Numbers ends;
        for (auto [start, size] : llvm::zip_equal(lists[0], lists[1]))
          ends.push_back(size < 0 ? beyond : start + size);
        return b.build<SliceOp>(x, llvm::to_vector(llvm::seq(getRank(x))),
                                toMixed(lists[0]), toMixed(ends),
                                Numbers(ends.size(), 1));
      })
      .Default({});
}

Value nn::convertTosaStructured(OpKit &b, Operation *op) {
  SmallVector<Numbers> lists;
  for (Value operand : op->getOperands())
    if (isa<tosa::shapeType>(operand.getType()) &&
        !tosa::getConstShapeValues(operand.getDefiningOp(),
                                   lists.emplace_back()))
      return {};
  Value x = op->getOperand(0);
  auto reduce = [&](auto kind, int64_t axis) {
    return b.build<decltype(kind)>(x, ArrayRef(axis), /*keep_dims=*/true);
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case<tosa::Conv2DOp, tosa::Conv3DOp, tosa::DepthwiseConv2DOp>(
          [&](auto op) { return convertConv(b, op); })
      .Case([&](tosa::TransposeConv2DOp op) { return convertDeconv(b, op); })
      .Case([&](tosa::MatMulOp op) { return convertMatmul(b, op); })
      .Case([&](tosa::MaxPool2dOp op) {
        Window window =
            toWindow(op.getKernel(), op.getStride(), {}, op.getPad());
        return propagatesNaN(op) ? b.build<MaxPoolOp>(x, getOrderOf(x), window)
                                 : Value();
      })
      .Case([&](tosa::AvgPool2dOp op) {
        Window window =
            toWindow(op.getKernel(), op.getStride(), {}, op.getPad());
        return isFloatTensor(x.getType())
                   ? b.build<AveragePoolOp>(x, getOrderOf(x), window)
                   : Value();
      })
      .Case([&](tosa::ReduceSumOp op) { return reduce(SumOp(), op.getAxis()); })
      .Case([&](tosa::ReduceProductOp op) {
        return reduce(ProdOp(), op.getAxis());
      })
      .Case([&](tosa::ReduceAnyOp op) { return reduce(MaxOp(), op.getAxis()); })
      .Case([&](tosa::ReduceAllOp op) { return reduce(MinOp(), op.getAxis()); })
      .Case([&](tosa::ReduceMaxOp op) {
        return propagatesNaN(op) ? reduce(MaxOp(), op.getAxis()) : Value();
      })
      .Case([&](tosa::ReduceMinOp op) {
        return propagatesNaN(op) ? reduce(MinOp(), op.getAxis()) : Value();
      })
      .Case([&](tosa::ArgMaxOp op) {
        return propagatesNaN(op)
                   ? b.castElements(b.build<ArgmaxOp>(x, op.getAxis()),
                                    getElementType(op))
                   : Value();
      })
      .Case([&](tosa::ScatterOp op) { return convertScatter(b, op); })
      .Default([&](Operation *) { return convertMovement(b, op, lists); });
}
