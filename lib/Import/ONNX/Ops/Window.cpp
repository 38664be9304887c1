//===- Window.cpp - What convolution and pooling share --------------------===//

#include "Ops/Window.h"

namespace mlir::nn::importer {

bool NodeWindow::hasExtraPadding() const {
  return llvm::any_of(llvm::concat<const Dim>(extraBegin, extraEnd),
                      [](const Dim &dim) { return dim != 0; });
}

std::pair<Dim, Dim> NodeWindow::split(const Dim &total) const {
  Dim half = floorDiv(total, 2);
  return autoPad == "SAME_UPPER" ? std::pair(half, total - half)
                                 : std::pair(total - half, half);
}

void NodeWindow::padToSame(const Tensor &x) {
  for (size_t i = 0; isSame() && i < window.getRank(); ++i) {
    Dim extent = x.dim(i + 2);
    int64_t stride = window.strides[i];
    auto [begin, end] = split(maxOf((ceilDiv(extent, stride) - 1) * stride +
                                        window.getSpan(i) - extent,
                                    0));
    if (begin.getConstant() && end.getConstant()) {
      window.padsBegin[i] = begin.getOffset();
      window.padsEnd[i] = end.getOffset();
    } else {
      extraBegin[i] = begin;
      extraEnd[i] = end;
    }
  }
}

Tensor NodeWindow::addExtraPadding(Tensor x, double value) const {
  for (size_t i = 0; i < window.getRank(); ++i)
    x = padAxis(x, i + 2, extraBegin[i], extraEnd[i], value);
  return x;
}

std::optional<NodeWindow> readWindow(Node &node, ArrayRef<int64_t> kernel) {
  size_t rank = kernel.size();
  // This bound keeps a window's span from overflowing.
  constexpr int64_t kLargest = int64_t{1} << 24;
  auto validate = [&](StringRef name, ArrayRef<int64_t> list, int64_t least) {
    node.check(
        llvm::all_of(list,
                     [&](int64_t n) { return n >= least && n <= kLargest; }),
        "the entries of '{0}' must be from {1} to {2}", name, least, kLargest);
  };
  auto read = [&](StringRef name, size_t count, int64_t least) {
    Ints list = node.intsAttr(name);
    if (list.empty())
      list.assign(count, least);
    node.check(list.size() == count, "'{0}' has {1} entries, but needs {2}",
               name, list.size(), count);
    validate(name, list, least);
    return list;
  };
  node.check(rank >= 1 && rank <= 3,
             "it has {0} spatial axes, and 1 to 3 are supported", rank);
  validate("kernel_shape", kernel, 1);

  NodeWindow result;
  result.window.kernel = Ints(kernel);
  result.window.strides = read("strides", rank, 1);
  result.window.dilations = read("dilations", rank, 1);
  Ints pads = read("pads", 2 * rank, 0);
  if (node.stringAttr("auto_pad", "").empty())
    node.ignoreAttr("auto_pad");
  result.autoPad = node.choiceAttr(
      "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (!node.check(result.autoPad == "NOTSET" ||
                      llvm::count(pads, 0) == 2 * static_cast<int64_t>(rank),
                  "it has both 'auto_pad' and 'pads'"))
    return std::nullopt;
  result.window.padsBegin.assign(pads.begin(), pads.begin() + rank);
  result.window.padsEnd.assign(pads.begin() + rank, pads.end());
  result.extraBegin = result.extraEnd = Dims(rank, 0);
  result.order =
      OrderAttr::getChannelsFirst(node.emitter.getBuilder().getContext(), rank);
  return result;
}

} // namespace mlir::nn::importer
