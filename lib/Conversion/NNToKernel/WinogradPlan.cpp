// Tries every combination of transforms under a model of the multipliers and of
// the memory that the weights come from.

#include "WinogradPlan.h"

#include "nn/Dialect/Kernel/IR/Access.h"
#include "nn/Dialect/Kernel/IR/Winograd.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::nn::kernel {

/// The stride of a convolution that is a contraction by now.
static int64_t getRowStride(ContractOp op) {
  int64_t stride = 1;
  for (AffineExpr index : op.getLhsMap().getResults())
    for (unsigned loop = op.getBatchRank(); loop < op.getColumnLoop(); ++loop)
      stride = std::max(
          stride,
          LinearForm::of(index, op.getSizes().size())->coefficients[loop]);
  return stride;
}

/// The length of a signal whose extent is dynamic. A stream's chunks are short.
static int64_t guessLength(ConvOp op) {
  auto function = op->getParentOfType<FunctionOpInterface>();
  for (unsigned i = 0; function && i < function.getNumArguments(); ++i)
    if (function.getArgAttr(i, NNDialect::kStateAttr))
      return 1;
  double length = 1024;
  Operation *source = op;
  for (int steps = 0; steps < 256 && source && source->getNumOperands();
       ++steps) {
    if (isa<ConvOp, AveragePoolOp, MaxPoolOp>(source)) {
      if (auto strides = source->getAttrOfType<DenseI64ArrayAttr>("strides"))
        length /= strides[0];
    } else if (auto contract = dyn_cast<ContractOp>(source)) {
      length /= getRowStride(contract);
    } else if (auto input = dyn_cast<WinogradInputOp>(source)) {
      length /= getWinogradAxes(input.getAxes())[0].getStride();
    } else if (isa<Col2ImOp, GatherOp, DeconvOp>(source)) {
      break;
    }
    source = source->getOperand(0).getDefiningOp();
  }
  return std::max<int64_t>(length, 1);
}

namespace {
class Planner {
public:
  Planner(const ConvOperands &conv, CpuAttr cpu, WinogradLimits limits)
      : conv(conv), window(conv.window), limits(limits),
        lanes(cpu.getLanes(conv.sumType)), l2Bytes(cpu.getL2Bytes()),
        channels(conv.channels.getStatic()),
        features(conv.features.getStatic()) {
    // Networks shrink their maps as they add channels.
    int64_t likely = window.getRank() == 1
                         ? guessLength(conv.op)
                         : std::max<int64_t>(4096 / channels, 8);
    for (Extent size :
         getTensorType(conv.op->getResult(0)).getShape().drop_back())
      results.push_back(size.getStaticOr(results.empty() ? 1 : likely));
    batch = results.front();
    results.erase(results.begin());
  }

  SmallVector<AxisPlan> run() {
    for (size_t i = 0; i < window.getRank(); ++i)
      options.push_back(listOptions(i));
    SmallVector<AxisPlan> direct;
    for (ArrayRef<Option> list : options)
      direct.push_back(list.front().plan);
    leastCycles = 0.9 * estimateCycles(direct);
    search({}, 1);
    return best;
  }

private:
  struct Option {
    AxisPlan plan;
    double amplification;
  };

  /// The first leaves the axis to the product.
  SmallVector<Option> listOptions(size_t i) const {
    MLIRContext *context = conv.b.getContext();
    int64_t kernel = window.kernel[i], stride = window.strides[i],
            dilation = window.dilations[i];
    SmallVector<Option> list = {
        {{WinogradAxisAttr::get(context, 1, 1, 1, 1, 0), kernel}, 1}};
    if (kernel <= stride || stride > 4 ||
        dilation > (stride == 1 ? 1 << 20 : 1) ||
        window.padsBegin[i] > INT32_MAX)
      return list;
    auto add = [&](int64_t outputs, int64_t taps) {
      if (taps > stride * (WinogradAxisAttr::kMostPoints + 1 - outputs))
        return;
      auto axis = WinogradAxisAttr::get(context, outputs, taps, stride,
                                        dilation, window.padsBegin[i]);
      list.push_back({{axis, int64_t(llvm::divideCeil(kernel, taps))},
                      WinogradMatrices(axis).getAmplification()});
    };
    for (int64_t outputs = 2; outputs <= limits.largestTile;
         outputs += conv.bytes ? 2 : 1) {
      add(outputs, kernel);
      // Each piece then reads the tile after that of the piece before.
      if (stride == 1 && outputs < kernel && !limits.transformsWeights)
        add(outputs, outputs);
    }
    return list;
  }

  void search(const SmallVector<AxisPlan> &plan, double amplification) {
    // This keeps a layer's error at a few millionths of its largest result.
    constexpr double mostAmplification = 14;
    if (amplification > mostAmplification && !conv.bytes)
      return;
    if (plan.size() == options.size()) {
      double cycles = estimateCycles(plan);
      if (cycles < leastCycles && isAllowed(plan)) {
        leastCycles = cycles;
        best = plan;
      }
      return;
    }
    for (const Option &option : options[plan.size()]) {
      SmallVector<AxisPlan> longer = plan;
      longer.push_back(option.plan);
      search(longer, amplification * option.amplification);
    }
  }

  bool isAllowed(ArrayRef<AxisPlan> plan) const {
    constexpr int64_t mostPoints = 64, mostGrowth = 4;
    int64_t points = 1, pieces = 1;
    for (const AxisPlan &axis : plan) {
      points *= axis.transform.getPoints();
      pieces *= axis.pieces;
    }
    return points > 1 && points <= mostPoints &&
           points * pieces <= mostGrowth * computeProduct(window.kernel) &&
           (pieces == 1 || !limits.transformsWeights);
  }

  double estimateCycles(ArrayRef<AxisPlan> plan) const {
    constexpr double memoryBytesPerCycle = 6;
    double tiles = batch, points = 1, pieces = 1, read = 1, transformed = 0;
    for (auto [i, axis] : llvm::enumerate(plan)) {
      tiles *= axis.countTiles(results[i]).getStatic();
      points *= axis.transform.getPoints();
      pieces *= axis.pieces;
      transformed += axis.isTransformed();
      if (!axis.isTransformed() && !conv.bytes)
        read *= conv.getShareInside(i);
    }
    bool isInteger = conv.bytes.has_value(), isDirect = transformed == 0;
    double weights = points * pieces * channels * features;
    double perCycle = lanes * (!isInteger ? 2 : isDirect ? 4.2 : 3);
    double multiply = tiles * read * weights / perCycle;
    // The product's depth is the channels alone, and each run of it has a cost.
    if (!isDirect && !isInteger)
      multiply *= 1 + 8.0 / channels;
    double bytes = isDirect    ? getStorageBytes(getElementType(conv.kernels))
                   : isInteger ? 2
                               : 4;
    double stream = weights * bytes / memoryBytesPerCycle;
    double vectors = llvm::divideCeil(channels, isInteger ? 2 * lanes : lanes) +
                     llvm::divideCeil(features, lanes);
    // Points that neither fit in the caches nor can go in strips pass through
    // memory.
    double tileBytes = points * (channels + features) * 4;
    bool spills =
        tileBytes > l2Bytes / 32.0 && tiles * tileBytes > 32.0 * l2Bytes;
    double transform =
        isDirect ? 0
                 : tiles * points * vectors * (3 + transformed + 6 * spills);
    if (!isDirect && limits.transformsWeights)
      transform += stream;
    // Prefetching hides most of the shorter of the two.
    return std::max(multiply, stream) + 0.3 * std::min(multiply, stream) +
           transform;
  }

  const ConvOperands &conv;
  const Window &window;
  WinogradLimits limits;
  int64_t lanes, l2Bytes, channels, features, batch;
  /// The extents of the result, or guesses.
  SmallVector<int64_t> results;
  SmallVector<SmallVector<Option>, 3> options;
  SmallVector<AxisPlan> best;
  double leastCycles = 0;
};
} // namespace

SmallVector<AxisPlan> planWinograd(const ConvOperands &conv, CpuAttr cpu,
                                   WinogradLimits limits) {
  return Planner(conv, cpu, limits).run();
}

} // namespace mlir::nn::kernel
