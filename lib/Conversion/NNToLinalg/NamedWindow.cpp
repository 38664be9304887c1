//===- NamedWindow.cpp - Convolutions and pools as upstream names them ----===//
//
// Upstream has an op for each of a few layouts, and none of them pads:
//
//   nn.conv order = NCHW pads_begin = [1, 1]  ->  tensor.pad
//                                                 linalg.conv_2d_nchw_fchw
//
// A layout here is a string, whose letters are also the numbers of the loops: N
// the batch, G the group, C and F the input and output features of a group, and
// 0 to 2 the spatial axes.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
using CreateFunction = Operation *(*)(Lowering &, ValueRange, Value,
                                      const Window &);

struct NamedForm {
  StringLiteral input, weights, result;
  /// Null for a generic.
  CreateFunction create;
};
} // namespace

template <typename OpT>
static Operation *createNamed(Lowering &l, ValueRange inputs, Value init,
                              const Window &window) {
  return OpT::create(l, init.getType(), inputs, init,
                     l.getI64TensorAttr(window.strides),
                     l.getI64TensorAttr(window.dilations));
}

// Each table has, for one to three spatial axes, channels last and then first.
using NamedForms = NamedForm[3][2];

// clang-format off
static constexpr NamedForms plainForms = {
    {{"N0C", "0CF", "N0F", createNamed<linalg::Conv1DNwcWcfOp>},
     {"NC0", "FC0", "NF0", createNamed<linalg::Conv1DNcwFcwOp>}},
    {{"N01C", "01CF", "N01F", createNamed<linalg::Conv2DNhwcHwcfOp>},
     {"NC01", "FC01", "NF01", createNamed<linalg::Conv2DNchwFchwOp>}},
    {{"N012C", "012CF", "N012F", createNamed<linalg::Conv3DNdhwcDhwcfOp>},
     {"NC012", "FC012", "NF012", createNamed<linalg::Conv3DNcdhwFcdhwOp>}}};
static constexpr NamedForms depthwiseForms = {
    {{"N0G", "0G", "N0G", createNamed<linalg::DepthwiseConv1DNwcWcOp>},
     {"NG0", "G0", "NG0", createNamed<linalg::DepthwiseConv1DNcwCwOp>}},
    {{"N01G", "01G", "N01G", createNamed<linalg::DepthwiseConv2DNhwcHwcOp>},
     {"NG01", "G01", "NG01", createNamed<linalg::DepthwiseConv2DNchwChwOp>}},
    {{"N012G", "012G", "N012G", createNamed<linalg::DepthwiseConv3DNdhwcDhwcOp>},
     {"NG012", "G012", "NG012", createNamed<linalg::DepthwiseConv3DNcdhwCdhwOp>}}};
static constexpr NamedForms groupedForms = {
    {{"N0GC", "GF0C", "N0GF", nullptr}, {"NGC0", "GFC0", "NGF0", nullptr}},
    {{"N01GC", "GF01C", "N01GF", createNamed<linalg::Conv2DNhwgcGfhwcOp>},
     {"NGC01", "GFC01", "NGF01", createNamed<linalg::Conv2DNgchwGfchwOp>}},
    {{"N012GC", "GF012C", "N012GF", nullptr}, {"NGC012", "GFC012", "NGF012", nullptr}}};
static constexpr NamedForms maxForms = {
    {{"N0G", "0", "N0G", createNamed<linalg::PoolingNwcMaxOp>},
     {"NG0", "0", "NG0", createNamed<linalg::PoolingNcwMaxOp>}},
    {{"N01G", "01", "N01G", createNamed<linalg::PoolingNhwcMaxOp>},
     {"NG01", "01", "NG01", createNamed<linalg::PoolingNchwMaxOp>}},
    {{"N012G", "012", "N012G", createNamed<linalg::PoolingNdhwcMaxOp>},
     {"N012G", "012", "N012G", createNamed<linalg::PoolingNdhwcMaxOp>}}};
static constexpr NamedForms sumForms = {
    {{"N0G", "0", "N0G", createNamed<linalg::PoolingNwcSumOp>},
     {"NG0", "0", "NG0", createNamed<linalg::PoolingNcwSumOp>}},
    {{"N01G", "01", "N01G", createNamed<linalg::PoolingNhwcSumOp>},
     {"NG01", "01", "NG01", createNamed<linalg::PoolingNchwSumOp>}},
    {{"N012G", "012", "N012G", createNamed<linalg::PoolingNdhwcSumOp>},
     {"N012G", "012", "N012G", createNamed<linalg::PoolingNdhwcSumOp>}}};
static constexpr NamedForm unsignedMaxForms[] = {
    {"N0G", "0", "N0G", createNamed<linalg::PoolingNwcMaxUnsignedOp>},
    {"N01G", "01", "N01G", createNamed<linalg::PoolingNhwcMaxUnsignedOp>}};
// clang-format on

static const NamedForm &chooseForm(const NamedForms &forms, OrderAttr order) {
  return forms[order.getRank() - 3][order.getAxes().back() != 'C'];
}

static LoopGroup toLoops(StringRef layout) {
  return {layout.begin(), layout.end()};
}

/// The loops along each axis of `order`, given those along its N and C.
static SmallVector<LoopGroup> getGroups(OrderAttr order, StringRef n,
                                        StringRef c) {
  SmallVector<LoopGroup> groups(order.getRank());
  groups[order.indexOf('N')] = toLoops(n);
  groups[order.indexOf('C')] = toLoops(c);
  for (auto [i, axis] : llvm::enumerate(order.getSpatialAxes()))
    groups[axis] = {'0' + int64_t(i)};
  return groups;
}

/// The extents in `layout` of a tensor whose `shape` runs over `groups`.
static Shape getExtents(StringRef layout, ArrayRef<Extent> shape,
                        ArrayRef<LoopGroup> groups, int64_t numGroups) {
  Shape extents(layout.size(), 1);
  for (auto [extent, group] : llvm::zip_equal(shape, groups)) {
    bool isSplit = group.size() == 2 && layout.contains(char(group[0])) &&
                   layout.contains(char(group[1]));
    for (int64_t loop : group)
      if (size_t axis = layout.find(char(loop)); axis != StringRef::npos)
        extents[axis] = !isSplit      ? extent
                        : loop == 'G' ? numGroups
                                      : floorDiv(extent, numGroups);
  }
  return extents;
}

/// A convolution that upstream recognizes by its maps.
static Operation *createGeneric(Lowering &l, const NamedForm &form,
                                ValueRange inputs, Value init,
                                const Window &window) {
  // The loops are the result's axes, the taps, and C.
  size_t rank = form.result.size();
  auto getMap = [&](StringRef layout, bool hasPixels, bool hasTaps) {
    SmallVector<AffineExpr> results;
    for (char name : layout) {
      AffineExpr index = l.getAffineDimExpr(
          name == 'C' ? rank + window.getRank() : form.result.find(name));
      if (size_t i = name - '0'; llvm::isDigit(name) && hasTaps) {
        AffineExpr tap = l.getAffineDimExpr(rank + i);
        index = hasPixels
                    ? index * window.strides[i] + tap * window.dilations[i]
                    : tap;
      }
      results.push_back(index);
    }
    return AffineMap::get(rank + window.getRank() + 1, 0, results,
                          l.getContext());
  };
  SmallVector<utils::IteratorType> iterators(rank,
                                             utils::IteratorType::parallel);
  iterators.append(window.getRank() + 1, utils::IteratorType::reduction);
  return linalg::GenericOp::create(
      l, init.getType(), inputs, init,
      ArrayRef{getMap(form.input, true, true),
               getMap(form.weights, false, true),
               getMap(form.result, true, false)},
      iterators, [](OpBuilder &body, Location loc, ValueRange x) {
        ImplicitLocOpBuilder b(loc, body);
        Scalar product = Scalar(b, x[0]).widen() * Scalar(b, x[1]).widen();
        linalg::YieldOp::create(b, Value(Scalar(b, x[2]) + product));
      });
}

/// Pads the input of `op` with `outside`, slides `form` over it, and gives the
/// result the order of `op`.
template <typename OpT>
static Value slide(Lowering &l, OpT op, const NamedForm &form, Value weights,
                   Scalar outside, Scalar initial, int64_t numGroups,
                   bool overhangs) {
  OrderAttr order = op.getOrder();
  Window window = op.getWindow();
  Shape shape = l.getShape(op.getInput()), low(shape.size(), 0), high = low;
  for (auto [i, axis] : llvm::enumerate(order.getSpatialAxes())) {
    low[axis] = window.padsBegin[i];
    high[axis] = window.padsEnd[i];
    if (overhangs)
      high[axis] =
          max((l.getResultShape()[axis] - 1) * window.strides[i] +
                  (window.getSpan(i) - window.padsBegin[i]) - shape[axis],
              0);
  }
  Value input = pad(l, op.getInput(), low, high, outside);
  SmallVector<LoopGroup> groups = getGroups(order, "N", "GC");
  input =
      l.unarrange(input, groups, toLoops(form.input),
                  getExtents(form.input, l.getShape(input), groups, numGroups));

  groups = getGroups(order, "N", "GF");
  Value init = l.fill(
      getExtents(form.result, l.getResultShape(), groups, numGroups), initial);
  l.mainOp = form.create
                 ? form.create(l, {input, weights}, init, window)
                 : createGeneric(l, form, {input, weights}, init, window);
  return l.arrange({l.mainOp->getResult(0), toLoops(form.result)}, groups);
}

Value nn::lowerToNamedOp(Lowering &l, ConvOp op) {
  OrderAttr order = op.getWeightOrder();
  Shape shape = l.getShape(op.getWeights());
  int64_t numGroups = op.getGroups();
  bool isDepthwise = shape[order.indexOf('C')].is(1) &&
                     shape[order.indexOf('N')].is(numGroups);
  const NamedForm &form = chooseForm(numGroups == 1 ? plainForms
                                     : isDepthwise  ? depthwiseForms
                                                    : groupedForms,
                                     op.getOrder());
  SmallVector<LoopGroup> groups = getGroups(order, "GF", "C");
  Value weights =
      l.unarrange(op.getWeights(), groups, toLoops(form.weights),
                  getExtents(form.weights, shape, groups, numGroups));
  return l.convert(slide(l, op, form, weights, l.constant(l.elementType, 0),
                         l.constant(l.computeType, 0), numGroups,
                         /*overhangs=*/false),
                   l.elementType);
}

template <typename OpT>
static Value pool(Lowering &l, OpT op, const NamedForm &form, Scalar outside,
                  Scalar initial) {
  ArrayRef<int64_t> kernel = op.getKernel();
  Value window = l.empty(Shape(kernel.begin(), kernel.end()), l.elementType);
  return slide(l, op, form, window, outside, initial, /*numGroups=*/1,
               op.getRounding() != Rounding::Floor);
}

Value nn::lowerToNamedOp(Lowering &l, MaxPoolOp op) {
  size_t rank = op.getKernel().size();
  if (op.getIsUnsigned() && rank > std::size(unsignedMaxForms))
    return {};
  Scalar lowest = l.constant(l.elementType, 0)
                      .asUnsigned(op.getIsUnsigned())
                      .limit(/*highest=*/false);
  return pool(l, op,
              op.getIsUnsigned() ? unsignedMaxForms[rank - 1]
                                 : chooseForm(maxForms, op.getOrder()),
              lowest, lowest);
}

Value nn::lowerToNamedOp(Lowering &l, AveragePoolOp op) {
  return pool(l, op, chooseForm(sumForms, op.getOrder()),
              l.constant(l.elementType, 0), l.constant(l.computeType, 0));
}
