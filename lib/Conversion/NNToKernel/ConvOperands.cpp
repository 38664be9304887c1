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
      order(op.getOrder()), groups(op.getGroups()),
      element(op.getType().getElementType()),
      sumType(Scalar::getComputeType(element)) {
  Shape dims = b.getShape(op.getWeights());
  channels = dims[op.getWeightOrder().indexOf('C')];
  features = dims[op.getWeightOrder().indexOf('N')] / groups;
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

bool ConvOperands::hasPadding() const {
  return llvm::any_of(
      llvm::concat<const int64_t>(window.padsBegin, window.padsEnd),
      [](int64_t pad) { return pad != 0; });
}

void ConvOperands::padImage() {
  if (!hasPadding())
    return;
  SmallVector<OpFoldResult> low(order.getRank(), b.getIndexAttr(0)), high = low;
  for (auto [i, axis] : llvm::enumerate(order.getSpatialAxes())) {
    low[axis] = b.getIndexAttr(std::exchange(window.padsBegin[i], 0));
    high[axis] = b.getIndexAttr(std::exchange(window.padsEnd[i], 0));
  }
  image = PadOp::create(b, image, low, high);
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

Value ConvOperands::finish(Contraction &product, OrderAttr computed) {
  Value result = product.create(sumType)[0];
  if (computed == op.getOrder())
    return result;
  return TransposeOp::create(b, result,
                             computed.getPermutationTo(op.getOrder()));
}

} // namespace mlir::nn::kernel
