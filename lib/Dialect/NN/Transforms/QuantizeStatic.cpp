//===- QuantizeStatic.cpp - int8 with scales from sample inputs -----------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

namespace mlir::nn {
#define GEN_PASS_DEF_OBSERVERANGESPASS
#define GEN_PASS_DEF_QUANTIZESTATICPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

/// Null, after an error, unless the module is one function of one block.
static func::FuncOp getOnlyFunction(ModuleOp module) {
  auto functions = module.getOps<func::FuncOp>();
  if (llvm::hasSingleElement(functions) &&
      (*functions.begin()).getBody().hasOneBlock())
    return *functions.begin();
  emitError(module.getLoc(), "this pass must come after --nn-select-entry");
  return nullptr;
}

static SmallVector<Operation *> findStaticLayers(func::FuncOp function) {
  SmallVector<Operation *> layers;
  for (Operation &op : function.getOps())
    if ((isa<ConvOp>(op) || multipliesByMatrix(&op)) &&
        isNarrowableLayer(&op) && getFloatConstant(op.getOperand(1)) &&
        getTensorType(op.getOperand(1)).getNumElements() != 0)
      layers.push_back(&op);
  return layers;
}

static Value buildRoundTrip(OpKit &b, Value x, Value scale, Value zero,
                            bool isUnsigned) {
  return b.build<DequantizeOp>(b.build<QuantizeOp>(x, scale, zero, isUnsigned),
                               scale, zero, isUnsigned);
}

static void quantizeWeights(Operation *layer) {
  OpKit b(layer->getLoc(), layer);
  OpOperand &use = layer->getOpOperand(1);
  Value weights = use.get();
  auto summed = llvm::to_vector(llvm::seq(getRank(weights)));
  llvm::erase(summed, WeightsUse::of(use)->featureAxis);
  Value largest =
      b.build<MaxOp>(b.build<AbsOp>(weights), summed, /*keep_dims=*/true);
  Value scale =
      b.build<MaximumOp>(b.build<DivOp>(largest, b.number(weights, INT8_MAX)),
                         b.number(weights, 1e-30));
  use.set(buildRoundTrip(b, weights, scale,
                         createSplat(b, b.getLoc(), b.getI8Type(), 0), false));
}

static Value quantizeData(Operation *layer, double least, double most) {
  Value data = layer->getOperand(0);
  OpKit b(layer->getLoc(), layer->getContext());
  b.setInsertionPointAfterValue(data);
  least = std::min(least, 0.0);
  double span = std::max(most, 0.0) - least,
         scale = span ? span / UINT8_MAX : 1;
  Value zero =
      createSplat(b, b.getLoc(), b.getI8Type(), std::round(-least / scale));
  Value rounded = buildRoundTrip(b, data, b.number(data, scale), zero, true);
  // With its residual in 8 bits too, an image is never stored as floats.
  if (isa<ConvOp>(layer) && llvm::none_of(data.getUsers(), [](Operation *user) {
        return user->hasAttr(NNDialect::kKeepFloatAttr);
      }))
    data.replaceUsesWithIf(
        rounded, [](OpOperand &use) { return isa<AddOp>(use.getOwner()); });
  return rounded;
}

namespace {
struct ObserveRanges : nn::impl::ObserveRangesPassBase<ObserveRanges> {
  void runOnOperation() override {
    func::FuncOp function = getOnlyFunction(getOperation());
    if (!function)
      return signalPassFailure();
    Operation *end = function.front().getTerminator();
    OpKit b(function.getLoc(), end);
    Values bounds = {createSplat(b, b.getLoc(), b.getF32Type(), 0, 0)};
    for (Operation *layer : findStaticLayers(function)) {
      Value data = layer->getOperand(0);
      // Beside the layer, the data need not outlive it.
      b.setInsertionPoint(layer);
      auto all = llvm::to_vector(llvm::seq(getRank(data)));
      bounds.push_back(b.reshape(b.build<MinOp>(data, all), Extent(1)));
      bounds.push_back(b.reshape(b.build<MaxOp>(data, all), Extent(1)));
    }
    b.setInsertionPoint(end);
    Value ranges = b.build<ConcatOp>(bounds, 0);
    end->setOperands(ranges);
    function.removeResAttrsAttr();
    function.setFunctionType(
        b.getFunctionType(function.getArgumentTypes(), ranges.getType()));
  }
};

struct QuantizeStatic : nn::impl::QuantizeStaticPassBase<QuantizeStatic> {
  using Base::Base;

  LogicalResult run(func::FuncOp function) {
    SmallVector<Operation *> layers = findStaticLayers(function);
    if (ranges.size() != 2 * layers.size())
      return emitError(function.getLoc(), "there are ")
             << ranges.size() << " bounds for " << layers.size() << " layers";
    DenseMap<Value, Value> rounded;
    for (auto [i, layer] : llvm::enumerate(layers)) {
      double least = ranges[2 * i], most = ranges[2 * i + 1];
      if (!products && !isa<ConvOp>(layer))
        continue;
      if (!std::isfinite(least) || !std::isfinite(most))
        return emitError(layer->getLoc(),
                         "on the calibration inputs, the data ")
               << "of " << describeOp(layer) << " is empty or not finite";
      Value &data = rounded[layer->getOperand(0)];
      if (!data)
        data = quantizeData(layer, least, most);
      layer->setOperand(0, data);
      quantizeWeights(layer);
    }
    foldConstants(function);
    fuseQuantized(function);
    return success();
  }

  void runOnOperation() override {
    func::FuncOp function = getOnlyFunction(getOperation());
    if (!function || failed(run(function)))
      signalPassFailure();
  }
};
} // namespace
