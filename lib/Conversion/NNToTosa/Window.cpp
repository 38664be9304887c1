//===- Window.cpp - The TOSA of convolutions and pools --------------------===//

#include "TosaKit.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
/// A window op's input and result with the channels last, and at least two
/// spatial axes.
class ChannelsLast {
public:
  template <typename OpT>
  ChannelsLast(TosaKit &b, OpT op);

  /// The loops along N, the spatial axes and C of a tensor in `order`.
  SmallVector<LoopGroup> getGroups(OrderAttr order) const;
  /// Sets the window's padding so that the last window ends with it, as TOSA
  /// asks. It may turn out negative.
  void fitPadding();
  /// Moves the padding for which `isInvalid` holds from the window to `input`.
  void padInput(Value element,
                function_ref<bool(int64_t amount, size_t axis)> isInvalid);
  /// The padding as TOSA lists it.
  Numbers getPadding() const;
  /// The type of a result with `channels`.
  Type getType(int64_t channels, Type element) const {
    Numbers extents = shape;
    extents.back() = channels;
    return RankedTensorType::get(extents, element);
  }
  /// Gives a result the order and element type of the op's.
  Value finish(Value result);

  TosaKit &b;
  OrderAttr order;
  Window window;
  Value input;
  /// The result's extents.
  Numbers shape;
};
} // namespace

template <typename OpT>
ChannelsLast::ChannelsLast(TosaKit &b, OpT op)
    : b(b), order(op.getOrder()), window(op.getWindow()) {
  if (window.getRank() == 1)
    for (auto [list, entry] : {std::pair(&window.kernel, 1),
                               {&window.strides, 1},
                               {&window.dilations, 1},
                               {&window.padsBegin, 0},
                               {&window.padsEnd, 0}})
      list->insert(list->begin(), entry);
  input = b.arrange(Value(op.getInput()), getGroups(order));
  for (const LoopGroup &group : getGroups(order))
    shape.push_back(group.empty() ? 1 : op.getType().getDimSize(group[0]));
}

SmallVector<LoopGroup> ChannelsLast::getGroups(OrderAttr order) const {
  SmallVector<LoopGroup> groups = {{order.indexOf('N')}};
  groups.resize(order.getRank() == 3 ? 2 : 1);
  for (int64_t axis : order.getSpatialAxes())
    groups.push_back({axis});
  groups.push_back({order.indexOf('C')});
  return groups;
}

void ChannelsLast::fitPadding() {
  for (size_t i : llvm::seq(window.getRank()))
    if (window.strides[i] > 1)
      window.padsEnd[i] = (b.require(shape[i + 1]) - 1) * window.strides[i] +
                          window.getSpan(i) - window.padsBegin[i] -
                          b.require(getTensorType(input).getDimSize(i + 1));
}

void ChannelsLast::padInput(
    Value element, function_ref<bool(int64_t amount, size_t axis)> isInvalid) {
  Numbers low(shape.size(), 0), high = low;
  for (size_t i : llvm::seq(window.getRank()))
    for (auto [own, moved] :
         {std::pair(&window.padsBegin, &low), {&window.padsEnd, &high}})
      if (isInvalid((*own)[i], i))
        std::swap((*own)[i], (*moved)[i + 1]);
  input = b.pad(input, low, high, element);
}

Numbers ChannelsLast::getPadding() const {
  Numbers pairs;
  for (auto [low, high] : llvm::zip_equal(window.padsBegin, window.padsEnd))
    pairs.append({low, high});
  return pairs;
}

Value ChannelsLast::finish(Value result) {
  RankedTensorType type = b.getResultType();
  return b.unarrange(
      b.tensor(result).to(type.getElementType()), getGroups(order),
      llvm::to_vector(llvm::seq(type.getRank())), Shape(type.getShape()));
}

static bool isNegative(int64_t amount, size_t) { return amount < 0; }

/// Builds one group's convolution from its input and weights.
using GroupBuilder = function_ref<Value(Type type, Value input, Value weights,
                                        Value bias, Value zero, Type sumType)>;

/// `weights` has its groups one after another along `groupAxis`.
static Value convolve(ChannelsLast &image, Value weights, int64_t groups,
                      int64_t groupAxis, GroupBuilder build) {
  TosaKit &b = image.b;
  Type element = getElementType(weights);
  if (isa<IntegerType>(element) && !element.isInteger(8))
    return b.refuse("its integer convolutions take i8");
  if (element.isF64())
    return b.refuse("its convolutions do not sum in f64");
  Type sumType = element.isInteger(8) ? Type(b.getI32Type()) : b.getF32Type();
  Type resultType = element.isInteger(8) ? sumType : element;
  auto getPart = [&](Value tensor, int64_t axis, int64_t group) {
    if (groups == 1)
      return tensor;
    int64_t size = b.require(getTensorType(tensor).getDimSize(axis)) / groups;
    return b.sliceAlong(tensor, axis, group * size, size);
  };
  int64_t last = getRank(image.input) - 1;
  int64_t features = b.require(image.shape.back()) / groups;
  Value bias = b.splat(resultType, 0, std::max<int64_t>(features, 1));
  Value zero = b.getZeroPoint(weights);
  Values parts;
  for (int64_t group = 0; group < groups; ++group) {
    Value input = getPart(image.input, last, group);
    parts.push_back(build(image.getType(features, resultType), input,
                          getPart(weights, groupAxis, group), bias, zero,
                          sumType));
  }
  return b.concat(parts, last);
}

static Value convertConv(TosaKit &b, ConvOp op) {
  ChannelsLast image(b, op);
  const Window &window = image.window;
  image.fitPadding();
  image.padInput({}, isNegative);
  SmallVector<LoopGroup> groups = image.getGroups(op.getWeightOrder());
  Value weights = b.arrange(Value(op.getWeights()), groups);
  Shape shape = b.getShape(weights);
  bool isDepthwise =
      op.getGroups() > 1 && shape.back().is(1) && window.getRank() == 2;
  if (isDepthwise)
    weights = b.reshape(b.transpose(weights, {1, 2, 0, 3}),
                        {shape[1], shape[2], op.getGroups(),
                         floorDiv(shape[0], op.getGroups())});
  Value result =
      convolve(image, weights, isDepthwise ? 1 : op.getGroups(), 0,
               [&](Type type, Value input, Value weights, Value bias,
                   Value zero, Type sumType) {
                 auto build = [&](auto kind) -> Value {
                   return decltype(kind)::create(b, type, input, weights, bias,
                                                 zero, zero, image.getPadding(),
                                                 window.strides,
                                                 window.dilations, sumType);
                 };
                 return isDepthwise ? build(tosa::DepthwiseConv2DOp())
                        : window.getRank() == 2 ? build(tosa::Conv2DOp())
                                                : build(tosa::Conv3DOp());
               });
  return result ? image.finish(result) : Value();
}

static bool isDilated(const Window &window) {
  return llvm::any_of(llvm::seq(window.getRank()), [&](size_t i) {
    return window.getSpan(i) != window.kernel[i];
  });
}

static Value convertDeconv(TosaKit &b, DeconvOp op) {
  ChannelsLast image(b, op);
  Window &window = image.window;
  if (window.getRank() > 2 || isDilated(window))
    return b.refuse(
        "its transposed convolution has two spatial axes, and no dilation");
  ArrayRef<int64_t> extra = op.getOutputPadding().value_or(ArrayRef<int64_t>());
  for (auto [end, amount] :
       llvm::zip(llvm::reverse(window.padsEnd), llvm::reverse(extra)))
    end -= amount;
  // TOSA's padding adds to the result, and takes away less than a kernel.
  Numbers low(4, 0), high = low;
  for (size_t i : {0, 1})
    for (auto [own, rest] :
         {std::pair(&window.padsBegin, &low), {&window.padsEnd, &high}}) {
      int64_t cut = std::min((*own)[i], window.kernel[i] - 1);
      (*rest)[i + 1] = cut - std::exchange((*own)[i], -cut);
      if ((*rest)[i + 1])
        image.shape[i + 1] = b.require(image.shape[i + 1]) - (*rest)[i + 1];
    }
  Value weights =
      b.arrange(Value(op.getWeights()), image.getGroups(op.getWeightOrder()));
  Value result = convolve(image, weights, op.getGroups(), 3,
                          [&](Type type, Value input, Value weights, Value bias,
                              Value zero, Type sumType) {
                            return tosa::TransposeConv2DOp::create(
                                b, type, input, weights, bias, zero, zero,
                                image.getPadding(), window.strides, sumType);
                          });
  return result ? image.finish(b.pad(result, low, high, {})) : Value();
}

static Value poolMaxima(ChannelsLast &image, MaxPoolOp op) {
  TosaKit &b = image.b;
  const Window &window = image.window;
  Type element = getElementType(image.input);
  if (op.getIsUnsigned() || element.isInteger(32) || element.isInteger(64))
    return b.refuse("its max pool takes floats, and signed i8 and i16");
  image.fitPadding();
  Value lowest =
      b.splat(element,
              isa<FloatType>(element)
                  ? -INFINITY
                  : double(llvm::minIntN(element.getIntOrFloatBitWidth())),
              1);
  image.padInput(lowest, [&](int64_t amount, size_t i) {
    return amount < 0 || amount >= window.kernel[i];
  });
  return tosa::MaxPool2dOp::create(
      b, image.getType(image.shape.back(), element), image.input, window.kernel,
      window.strides, image.getPadding());
}

/// TOSA counts the real cells, so zeros that count are added beforehand.
static Value poolAverages(ChannelsLast &image, AveragePoolOp op) {
  TosaKit &b = image.b;
  const Window &window = image.window;
  Type element = getElementType(image.input);
  if (element.isF64())
    return b.refuse("its average pool does not sum in f64");
  Value zero = b.getZeroPoint(image.input);
  auto always = [](int64_t, size_t) { return true; };
  if (op.getDivisor() == Divisor::Padded)
    image.padInput(zero, always);
  image.fitPadding();
  if (op.getDivisor() == Divisor::Window)
    image.padInput(zero, always);
  image.padInput(zero, isNegative);
  for (auto [i, amount] : llvm::enumerate(image.getPadding()))
    if (amount >= window.kernel[i / 2])
      return b.refuse("its average pool pads by less than the kernel");
  return tosa::AvgPool2dOp::create(
      b, image.getType(image.shape.back(), element), image.input, zero, zero,
      window.kernel, window.strides, image.getPadding(), b.getF32Type());
}

template <typename OpT>
static Value convertPool(TosaKit &b, OpT op,
                         Value (*pool)(ChannelsLast &, OpT)) {
  ChannelsLast image(b, op);
  if (image.window.getRank() > 2 || isDilated(image.window))
    return b.refuse("its pools have two spatial axes, and no dilation");
  Value result = pool(image, op);
  return result ? image.finish(result) : Value();
}

Values nn::convertWindowToTosa(TosaKit &b, Operation *op) {
  Value result =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](ConvOp op) { return convertConv(b, op); })
          .Case([&](DeconvOp op) { return convertDeconv(b, op); })
          .Case([&](MaxPoolOp op) { return convertPool(b, op, poolMaxima); })
          .Case([&](AveragePoolOp op) {
            return convertPool(b, op, poolAverages);
          })
          .Default({});
  return result ? Values{result} : Values();
}
