//===- Convolution.cpp - Convolutions -------------------------------------===//

#include "Ops/Window.h"

#include "nn/Dialect/NN/IR/ContractionOps.h"
#include "nn/Dialect/NN/IR/WindowOps.h"

namespace mlir::nn::importer {

std::optional<NodeWindow> readKernelWindow(Node &node, const Tensor &x,
                                           const Tensor &weights) {
  node.checkRank(x, "the input", 3, 5);
  node.checkRank(weights, "the weights", x.rank());
  Ints kernel;
  for (int64_t axis = 2; axis < weights.rank(); ++axis)
    kernel.push_back(node.staticDim(weights, axis, "the kernel's shape"));
  node.check(!node.hasAttr("kernel_shape") ||
                 node.intsAttr("kernel_shape") == kernel,
             "'kernel_shape' disagrees with the weights' shape {0}",
             toString(weights.shape()));
  return readWindow(node, kernel);
}

Tensor convolve(Node &node, const Tensor &x, const Tensor &weights) {
  std::optional<NodeWindow> window = readKernelWindow(node, x, weights);
  if (!window)
    return {};
  window->padToSame(x);
  return emit<ConvOp>(window->addExtraPadding(x, 0), weights, window->order,
                      window->order, window->window, node.intAttr("group", 1));
}

static void importConv(Node &node) {
  Tensor x = node.input(0), weights = node.input(1);
  node.setOutput(addBias(convolve(node, x, weights), node.optionalInput(2), 1));
}

static void importConvTranspose(Node &node) {
  Tensor x = node.input(0), weights = node.input(1);
  std::optional<NodeWindow> read = readKernelWindow(node, x, weights);
  if (!read)
    return;
  Window &window = read->window;
  size_t rank = window.getRank();
  Ints outputPadding = node.intsAttr("output_padding");
  if (outputPadding.empty())
    outputPadding.assign(rank, 0);
  Ints sizes = node.intsAttr("output_shape");
  // Some exporters include the batch and the channels.
  if (sizes.size() == rank + 2)
    sizes.erase(sizes.begin(), sizes.begin() + 2);
  if (!node.check(outputPadding.size() == rank &&
                      (sizes.empty() || sizes.size() == rank),
                  "'output_padding' and 'output_shape' need {0} entries", rank))
    return;

  // A given output size decides the padding. Where that is negative, zeros
  // extend the result.
  for (size_t i = 0; i < rank && (read->isSame() || !sizes.empty()); ++i) {
    Dim extent = x.dim(i + 2);
    Dim full =
        (extent - 1) * window.strides[i] + window.getSpan(i) + outputPadding[i];
    Dim total =
        full - (sizes.empty() ? extent * window.strides[i] : Dim(sizes[i]));
    auto [begin, end] = read->split(maxOf(total, 0));
    bool isStatic = total.getConstant().has_value();
    window.padsBegin[i] = isStatic ? begin.getOffset() : 0;
    window.padsEnd[i] = isStatic ? end.getOffset() : 0;
    read->extraBegin[i] = isStatic ? 0 : -begin;
    read->extraEnd[i] = (isStatic ? 0 : -end) - minOf(total, 0);
  }
  Ints swap = axisRange(0, rank + 2);
  std::swap(swap[0], swap[1]);
  Tensor y = emit<DeconvOp>(x, weights, read->order, read->order.permute(swap),
                            window, node.intAttr("group", 1),
                            ArrayRef<int64_t>(outputPadding));
  node.setOutput(
      addBias(read->addExtraPadding(y, 0), node.optionalInput(2), 1));
}

static void importCausalConvWithState(Node &node) {
  Tensor x = node.input(0), weights = node.input(1),
         past = node.optionalInput(3);
  node.checkRank(x, "the input", 3);
  int64_t dilation = node.intAttr("dilation", 1);
  Dim history =
      Dim(node.staticDim(weights, 2, "the kernel's shape") - 1) * dilation;
  int64_t channels = node.staticDim(weights, 0, "the number of channels");
  if (past)
    node.emitter.requireEqual(past.dim(2), history,
                              "the length of 'past_state'");
  Tensor padded = past ? concat({past, x}, 2) : padAxis(x, 2, history, 0);
  auto order =
      OrderAttr::getChannelsFirst(node.emitter.getBuilder().getContext(), 1);
  Window window;
  window.dilations = {dilation};
  // With no input, the padded one is shorter than a window.
  Tensor y = addBias(x.dim(2) == 0 ? x
                                   : emit<ConvOp>(padded, weights, order, order,
                                                  window, channels),
                     node.optionalInput(2), 1);
  if (node.choiceAttr("activation", {"none", "silu", "swish"}) != "none")
    y = y * sigmoid(y);
  node.setOutput(0, y);
  node.setOutput(1, slice(padded, 2, x.dim(2), kToEnd));
}

static void importCol2Im(Node &node) {
  Tensor x = node.input(0);
  Dims size = node.dimsInput(1, "image_shape");
  std::optional<NodeWindow> read =
      readWindow(node, node.intsInput(2, "block_shape"));
  node.checkRank(x, "the input", 3);
  if (!read ||
      !node.check(size.size() == read->window.getRank() && !read->isSame(),
                  "'image_shape' does not fit 'block_shape'"))
    return;
  const Window &window = read->window;
  Dims positions;
  for (auto [i, extent] : llvm::enumerate(size))
    positions.push_back(1 + floorDiv(extent + window.padsBegin[i] +
                                         window.padsEnd[i] - window.getSpan(i),
                                     window.strides[i]));
  // A column runs over the channels first in ONNX, and over the taps first in
  // nn.
  Dims kernel(window.kernel.begin(), window.kernel.end());
  Dim taps = product(kernel), channels = floorDiv(x.dim(1), taps);
  Tensor columns = reshapeAxes(x, 1, 2, {channels, taps});
  int64_t rank = window.getRank();
  bool arePatches = window.kernel == window.strides;
  for (int64_t i = 0; i < rank; ++i)
    arePatches &= window.dilations[i] == 1 && !window.padsBegin[i] &&
                  !window.padsEnd[i] && size[i] == positions[i] * kernel[i];
  if (arePatches && 2 * rank + 2 <= kMaxRank) {
    Tensor y = reshapeAxes(reshapeAxes(columns, 3, 4, positions), 2, 3, kernel);
    for (int64_t i = 0; i < rank; ++i)
      y = moveAxis(y, 2 + rank + i, 2 + 2 * i);
    return node.setOutput(reshapeAxes(y, 2, y.rank(), size));
  }
  // Vectors along the channels meet neither an edge nor a stride.
  if (isLess(channels, 8) == 0) {
    Ints permutation = axisRange(2, rank + 2);
    permutation.insert(permutation.begin(), 0);
    permutation.push_back(1);
    OrderAttr last = read->order.permute(permutation);
    columns = mergeAxes(transpose(columns, {0, 3, 2, 1}), 2, 4);
    return node.setOutput(
        moveAxis(emit<Col2ImOp>(reshapeAxes(columns, 1, 2, positions), last,
                                last, window, size),
                 -1, 1));
  }
  columns =
      reshapeAxes(mergeAxes(moveAxis(columns, 2, 1), 1, 3), 2, 3, positions);
  node.setOutput(
      emit<Col2ImOp>(columns, read->order, read->order, window, size));
}

void addConvolutionOps(OpTable &table) {
  StringRef limits = "1 to 3 spatial axes";
  table.add("CausalConvWithState", importCausalConvWithState);
  table.add("Col2Im", importCol2Im,
            "1 to 3 spatial axes; constant `block_shape`");
  table.add("Conv", importConv, limits);
  table.add("ConvTranspose", importConvTranspose, limits);
}

} // namespace mlir::nn::importer
