//===- TilingInterfaceImpl.cpp - Tiles of nn ops --------------------------===//
//
// A tile of an op is the same op on slices of its operands. Only the result's
// axes are loops: no nn op starts from a partial sum.
//
//===----------------------------------------------------------------------===//

#include "mlir/Interfaces/TilingInterface.h"
#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/Transforms/ExternalModels.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nn;

namespace {
/// A range along one axis.
struct Span {
  Extent offset, size;
};
/// A range for each axis of a tensor, or nothing for all of it.
using Spans = SmallVector<std::optional<Span>>;

class TileBuilder : OpKit {
public:
  TileBuilder(OpBuilder &builder, Operation *op, ArrayRef<OpFoldResult> offsets,
              ArrayRef<OpFoldResult> sizes);

  TilingResult run();

private:
  Value take(Value tensor, const Spans &spans);
  void takeOperand(unsigned number, const Spans &spans) {
    operands[number] = take(operands[number], spans);
  }
  /// The tile's spans for an operand that broadcasts to the result.
  Spans getAligned(Value operand);
  /// Has the op compute all of `axis`, for the tile to be cut out afterwards.
  void computeWhole(int64_t axis) {
    leftover[axis] = std::exchange(tile[axis], {});
  }
  /// The op on `operands`, with the tile's type.
  Operation *cloneOp();

  void tileContraction(ArrayRef<int64_t> lhsAxes, ArrayRef<int64_t> rhsAxes);
  void tileConv(ConvOp op);
  template <typename OpT>
  void tileWindows(OpT op, OrderAttr resultOrder, std::optional<Span> channels,
                   Value outside);
  Value correctAverage(AveragePoolOp op, Value average);

  Operation *original;
  Values operands;
  NamedAttrList attributes;
  Spans tile, leftover;
  /// What a window op's tile adds around its part of the input.
  Shape low, high;
  Spans reach;
  SmallVector<Operation *> slices;
};
} // namespace

TileBuilder::TileBuilder(OpBuilder &builder, Operation *op,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes)
    : OpKit(op->getLoc(), builder), original(op), operands(op->getOperands()),
      attributes(op->getAttrDictionary()), leftover(sizes.size()) {
  for (auto [offset, size, whole] : llvm::zip_equal(
           offsets, sizes, getTensorType(op->getResult(0)).getShape())) {
    Span span{extent(offset), extent(size)};
    tile.push_back(span.size.isSameAs(whole) ? std::nullopt
                                             : std::optional(span));
  }
}

Value TileBuilder::take(Value tensor, const Spans &spans) {
  if (llvm::none_of(spans, [](auto &span) { return span.has_value(); }))
    return tensor;
  Shape offsets(spans.size(), 0), sizes = getShape(tensor);
  for (auto [span, offset, size] : llvm::zip_equal(spans, offsets, sizes))
    if (span)
      std::tie(offset, size) = std::pair(span->offset, span->size);
  Value part = slice(tensor, offsets, sizes);
  slices.push_back(part.getDefiningOp());
  return part;
}

Spans TileBuilder::getAligned(Value operand) {
  Spans spans(ArrayRef(tile).take_back(getRank(operand)));
  for (auto [span, length] :
       llvm::zip(spans, getTensorType(operand).getShape()))
    if (length == 1)
      span.reset();
  return spans;
}

Operation *TileBuilder::cloneOp() {
  RankedTensorType type = getTensorType(original->getResult(0));
  SmallVector<int64_t> shape(type.getShape());
  for (auto [length, span] : llvm::zip_equal(shape, tile))
    if (span)
      length = span->size.getStatic();
  return create(OperationState(getLoc(), original->getName(), operands,
                               type.clone(shape), attributes));
}

/// The result has the free axes of the left operand, then those of the right.
void TileBuilder::tileContraction(ArrayRef<int64_t> lhsAxes,
                                  ArrayRef<int64_t> rhsAxes) {
  const std::optional<Span> *next = tile.begin();
  for (unsigned side : {0, 1}) {
    Spans spans(getRank(operands[side]));
    for (auto [axis, span] : llvm::enumerate(spans))
      if (!llvm::is_contained(side ? rhsAxes : lhsAxes, int64_t(axis)))
        span = *next++;
    takeOperand(side, spans);
  }
}

/// An op's own padding is static, and a tile's depends on where it lies. So
/// along a tiled axis the tile reads the part of its windows that the input
/// has, and pads that with `outside`.
template <typename OpT>
void TileBuilder::tileWindows(OpT op, OrderAttr resultOrder,
                              std::optional<Span> channels, Value outside) {
  OrderAttr order = op.getOrder();
  Window window = op.getWindow();
  Shape shape = getShape(op.getInput());
  Spans spans(shape.size());
  spans[order.indexOf('N')] = tile[resultOrder.indexOf('N')];
  spans[order.indexOf('C')] = channels;
  low = high = Shape(shape.size(), 0);
  reach.resize(shape.size());
  bool overhangs = false, isPadded = false;
  if constexpr (llvm::is_one_of<OpT, AveragePoolOp, MaxPoolOp>::value)
    overhangs = op.getRounding() != Rounding::Floor;
  for (auto [i, axis, resultAxis] :
       llvm::enumerate(order.getSpatialAxes(), resultOrder.getSpatialAxes())) {
    std::optional<Span> pixels = tile[resultAxis];
    if (!pixels)
      continue;
    Extent start = pixels->offset * window.strides[i] - window.padsBegin[i];
    Extent length = (pixels->size - 1) * window.strides[i] + window.getSpan(i);
    spans[axis] = reach[axis] = {start, length};
    if (!overhangs && !window.padsBegin[i] && !window.padsEnd[i])
      continue;
    isPadded = true;
    window.padsBegin[i] = window.padsEnd[i] = 0;
    Extent first = min(max(start, 0), shape[axis]);
    Extent count = min(max(start + length, 0), shape[axis]) - first;
    spans[axis] = {first, count};
    low[axis] = min(max(0 - start, 0), length);
    high[axis] = length - count - low[axis];
  }
  takeOperand(0, spans);
  if (!isPadded)
    return reach.clear();
  SmallVector<int64_t> padded(getTensorType(operands[0]).getShape());
  for (auto [length, span] : llvm::zip(padded, reach))
    if (span)
      length = span->size.getStatic();
  operands[0] = build<PadOp>(operands[0], getMixed(low), getMixed(high),
                             PadMode::Constant, outside);
  operands[0].setType(getTensorType(operands[0]).clone(padded));
  attributes.set(op.getPadsBeginAttrName(),
                 getDenseI64ArrayAttr(window.padsBegin));
  attributes.set(op.getPadsEndAttrName(), getDenseI64ArrayAttr(window.padsEnd));
}

void TileBuilder::tileConv(ConvOp op) {
  int64_t axis = op.getOrder().indexOf('C');
  OrderAttr order = op.getWeightOrder();
  ArrayRef<int64_t> shape = op.getWeights().getType().getShape();
  std::optional<Span> channels;
  // The number of groups is an attribute, so a tile's must be static.
  if (op.getGroups() > 1 && tile[axis]) {
    if (shape[order.indexOf('C')] == 1 &&
        shape[order.indexOf('N')] == op.getGroups() &&
        tile[axis]->size.isStatic()) {
      channels = tile[axis];
      attributes.set(op.getGroupsAttrName(),
                     getI64IntegerAttr(channels->size.getStatic()));
    } else {
      computeWhole(axis);
    }
  }
  Spans filters(shape.size());
  filters[order.indexOf('N')] = tile[axis];
  takeOperand(1, filters);
  tileWindows(op, op.getOrder(), channels, /*outside=*/{});
}

/// The tile's op counted the zeros around its input. This divides by the share
/// of each window that should have counted, an average of ones.
Value TileBuilder::correctAverage(AveragePoolOp op, Value average) {
  if (reach.empty() || op.getDivisor() == Divisor::Window)
    return average;
  Window window = op.getWindow();
  Shape shape = getShape(op.getInput()), ones(shape.size(), 1);
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes())) {
    if (!reach[axis]) {
      window.kernel[i] = 1;
      continue;
    }
    auto [start, length] = *reach[axis];
    if (op.getDivisor() == Divisor::Padded) {
      low[axis] = 0;
      high[axis] = max(start + length - shape[axis] - window.padsEnd[i], 0);
    }
    ones[axis] = length - low[axis] - high[axis];
  }
  window.padsBegin = window.padsEnd = {};
  Value cells = build<PadOp>(broadcast(number(average, 1), ones), getMixed(low),
                             getMixed(high));
  Value share = build<AveragePoolOp>(cells, op.getOrder(), window);
  SmallVector<int64_t> lengths(getTensorType(average).getShape());
  for (auto [length, span] : llvm::zip(lengths, reach))
    length = span ? length : 1;
  share.setType(getTensorType(average).clone(lengths));
  return build<DivOp>(average, share);
}

TilingResult TileBuilder::run() {
  TypeSwitch<Operation *>(original)
      .Case<AxiswiseBiasOp, AxiswiseScaleOp>([&](auto op) {
        takeOperand(0, tile);
        takeOperand(1, {tile[op.getAxisPosition()]});
      })
      .Case([&](MatmulOp) {
        for (unsigned side : {0, 1}) {
          Spans spans = getAligned(operands[side]);
          spans.end()[side ? -2 : -1].reset();
          takeOperand(side, spans);
        }
      })
      .Case([&](TensordotOp op) {
        tileContraction(op.getLhsAxes(), op.getRhsAxes());
      })
      .Case([&](LinearOp op) {
        auto [inputAxes, weightAxes] = op.getContractedAxes();
        tileContraction(inputAxes, weightAxes);
      })
      .Case([&](ConvOp op) { tileConv(op); })
      .Case([&](MaxPoolOp op) {
        Scalar zero = constant(nn::getElementType(op), 0);
        tileWindows(
            op, op.getOrder(), tile[op.getOrder().indexOf('C')],
            toTensor(
                zero.asUnsigned(op.getIsUnsigned()).limit(/*highest=*/false)));
      })
      .Case([&](AveragePoolOp op) {
        tileWindows(op, op.getOrder(), tile[op.getOrder().indexOf('C')], {});
      })
      .Case([&](Im2ColOp op) {
        computeWhole(op.getResultOrder().indexOf('C'));
        tileWindows(op, op.getResultOrder(), std::nullopt, {});
      })
      .Default([&](Operation *) {
        for (unsigned i = 0; i < operands.size(); ++i)
          takeOperand(i, getAligned(operands[i]));
      });
  Operation *tiled = cloneOp();
  SmallVector<Operation *> operandSlices = slices;
  Value value = tiled->getResult(0);
  if (auto average = dyn_cast<AveragePoolOp>(original))
    value = correctAverage(average, value);
  return {{tiled}, {take(value, leftover)}, operandSlices};
}

namespace {
struct ResultTiling
    : TilingInterface::ExternalModel<ResultTiling, ShapeRuleOpInterface> {
  using Sizes = ArrayRef<OpFoldResult>;

  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector<utils::IteratorType>(getRank(op->getResult(0)),
                                            utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(op);
    ReifiedRankedShapedTypeDims shapes;
    (void)reifyResultShapes(b, op, shapes);
    return llvm::map_to_vector(shapes[0], [&](OpFoldResult size) {
      return Range{b.getIndexAttr(0), size, b.getIndexAttr(1)};
    });
  }

  FailureOr<TilingResult> getTiledImplementation(Operation *op, OpBuilder &b,
                                                 Sizes offsets,
                                                 Sizes sizes) const {
    return TileBuilder(b, op, offsets, sizes).run();
  }

  LogicalResult
  getResultTilePosition(Operation *, OpBuilder &, unsigned, Sizes offsets,
                        Sizes sizes, SmallVector<OpFoldResult> &resultOffsets,
                        SmallVector<OpFoldResult> &resultSizes) const {
    resultOffsets.assign(offsets);
    resultSizes.assign(sizes);
    return success();
  }

  FailureOr<TilingResult> generateResultTileValue(Operation *op, OpBuilder &b,
                                                  unsigned, Sizes offsets,
                                                  Sizes sizes) const {
    return getTiledImplementation(op, b, offsets, sizes);
  }

  LogicalResult getIterationDomainTileFromResultTile(
      Operation *, OpBuilder &, unsigned, Sizes offsets, Sizes sizes,
      SmallVectorImpl<OpFoldResult> &loopOffsets,
      SmallVectorImpl<OpFoldResult> &loopSizes) const {
    loopOffsets.assign(offsets.begin(), offsets.end());
    loopSizes.assign(sizes.begin(), sizes.end());
    return success();
  }
};
} // namespace

template <typename... OpTs>
static void attachTiling(MLIRContext *context) {
  (RegisteredOperationName::lookup(TypeID::get<OpTs>(), context)
       ->template attachInterface<ResultTiling>(),
   ...);
}

void nn::registerTilingInterfaceExternalModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, NNDialect *) {
    for (RegisteredOperationName name : context->getRegisteredOperations())
      if (name.hasTrait<Elementwise>())
        name.attachInterface<ResultTiling>();
    attachTiling<AveragePoolOp, AxiswiseBiasOp, AxiswiseScaleOp, ConvOp,
                 Im2ColOp, LinearOp, MatmulOp, MaxPoolOp, TensordotOp>(context);
  });
}
