// Reads a convolution's axes by name, so that its lowerings serve any order.

#include "ConvOperands.h"

#include "Products.h"

#include "nn/Dialect/NN/IR/NNOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::nn::kernel {

Shape getSpatialResultDims(Kit &b, ConvOp op) {
  Window window = op.getWindow();
  Shape input = b.getShape(op.getInput()), result;
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes())) {
    int64_t slack = window.padsBegin[i] + window.padsEnd[i] - window.getSpan(i);
    result.push_back((input[axis] + (slack + window.strides[i])) /
                     window.strides[i]);
  }
  return result;
}

ConvOperands::ConvOperands(Kit &b, ConvOp op)
    : b(b), op(op), window(op.getWindow()), image(op.getInput()),
      kernels(op.getWeights()), order(op.getOrder()), groups(op.getGroups()),
      element(op.getType().getElementType()),
      sumType(Scalar::getComputeType(element)) {
  Shape dims = b.getShape(op.getWeights());
  channels = dims[op.getWeightOrder().indexOf('C')];
  features = dims[op.getWeightOrder().indexOf('N')] / groups;
}

std::optional<int64_t> ConvOperands::findBytes() {
  std::optional<ConstantData> data = ConstantData::get(kernels);
  if (data)
    bytes = CenteredBytes::find(image);
  if (!bytes)
    return std::nullopt;
  image = bytes->getValues(b);
  ConstantData all = data->expand();
  ArrayRef<int64_t> shape =
      all.getType().getShape().drop_front(op.getWeightOrder().indexOf('N'));
  int64_t inner = computeProduct(shape.drop_front());
  SmallVector<int64_t> totals(shape[0]);
  for (ArrayRef<int32_t> rest = all.getValues<int32_t>(); !rest.empty();)
    for (int64_t &total : totals) {
      for (int64_t weight : rest.take_front(inner))
        total += std::abs(weight);
      rest = rest.drop_front(inner);
    }
  return std::min<int64_t>(*llvm::max_element(totals), INT32_MAX) * UINT8_MAX;
}

bool ConvOperands::narrowKernels() {
  if (!llvm::all_of(ConstantData::get(kernels)->getValues<int32_t>(),
                    llvm::isInt<8>))
    return false;
  kernels = convertConstant(b, kernels, b.getI8Type());
  return true;
}

void ConvOperands::centerImage() {
  Type i16 = b.getI16Type();
  SmallVector<Indexed> inputs = {image};
  if (bytes->zeroPoint)
    inputs.push_back(Indexed::broadcast(bytes->zeroPoint, getRank(image)));
  image = b.map(b.getShape(image), i16, inputs, [&](ArrayRef<Scalar> x) {
    Scalar wide = x[0].asUnsigned(bytes->isUnsigned).to(i16);
    return x.size() == 1 ? wide : wide - x[1].to(i16);
  });
}

OrderAttr ConvOperands::getStoredOrder() const {
  auto transpose = image.getDefiningOp<TransposeOp>();
  if (!transpose)
    return order;
  return order.permute(invertPermutationVector(transpose.getPermutation()));
}

void ConvOperands::skipTransposition() {
  order = getStoredOrder();
  if (auto transpose = image.getDefiningOp<TransposeOp>())
    image = transpose.getInput();
}

double ConvOperands::getShareInside(size_t i) const {
  int64_t axis = ConvOp(op).getOrder().getSpatialAxes()[i];
  int64_t size = getTensorType(op->getOperand(0)).getDimSize(axis),
          results = getTensorType(op->getResult(0)).getDimSize(axis);
  if (size <= 0 || results <= 0)
    return 1;
  int64_t stride = window.strides[i], inside = 0;
  for (int64_t tap = 0; tap < window.kernel[i]; ++tap) {
    int64_t start = tap * window.dilations[i] - window.padsBegin[i];
    auto countBefore = [&](int64_t end) {
      return std::clamp<int64_t>(llvm::divideCeilSigned(end - start, stride), 0,
                                 results);
    };
    inside += countBefore(size) - countBefore(0);
  }
  return double(inside) / double(results * window.kernel[i]);
}

bool ConvOperands::hasPadding() const {
  return llvm::any_of(
      llvm::concat<const int64_t>(window.padsBegin, window.padsEnd),
      [](int64_t pad) { return pad != 0; });
}

void ConvOperands::padImage(Extent surplus, Value value) {
  if (!hasPadding() && surplus.is(0))
    return;
  Shape low(order.getRank(), 0), high = low;
  for (auto [i, axis] : llvm::enumerate(order.getSpatialAxes())) {
    low[axis] = std::exchange(window.padsBegin[i], 0);
    high[axis] = std::exchange(window.padsEnd[i], 0);
  }
  high.back() = high.back() + surplus;
  image = PadOp::create(b, image, b.getMixed(low), b.getMixed(high),
                        PadMode::Constant, value);
}

size_t ConvOperands::getSpatialIndex(char name) const {
  SmallVector<int64_t> axes = order.getSpatialAxes();
  return llvm::find(axes, order.indexOf(name)) - axes.begin();
}

std::string ConvOperands::getSummedAxes() const {
  std::string axes = order.getAxes().str();
  llvm::erase(axes, 'N');
  return axes;
}

void ConvOperands::setSummedLoops(Weights &rhs, StringRef axes) const {
  for (char name : axes)
    rhs.window.push_back(name == 'C' ? channels
                                     : window.kernel[getSpatialIndex(name)]);
  rhs.depth = rhs.window.pop_back_val();
}

Value ConvOperands::finish(Contraction &product, OrderAttr computed,
                           function_ref<Scalars(ArrayRef<Scalar>)> tail) {
  Value result = product.create(sumType, tail)[0];
  if (computed == op.getOrder())
    return result;
  return TransposeOp::create(b, result,
                             computed.getPermutationTo(op.getOrder()));
}

} // namespace mlir::nn::kernel
