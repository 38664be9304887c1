//===- KeepFloat.cpp - Exempts layers from low precision ------------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::nn {
#define GEN_PASS_DEF_KEEPFLOATPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

static std::string getLayerName(Operation *op) {
  auto node = op->getLoc()->findInstanceOf<NameLoc>();
  return node ? node.getName().str() : describeOp(op);
}

static void markKept(Operation *op) {
  op->setAttr(NNDialect::kKeepFloatAttr, UnitAttr::get(op->getContext()));
}

static void insertSwitches(func::FuncOp function) {
  llvm::StringMap<Value> switches;
  function.walk([&](ShapeRuleOpInterface layer) {
    if (!isNarrowableLayer(layer))
      return;
    OpKit b(layer.getLoc(), &*layer);
    std::string name = "layer:" + getLayerName(layer);
    Value &isNarrow = switches[name];
    if (!isNarrow) {
      (void)function.insertArgument(
          function.getNumArguments(), RankedTensorType::get({}, b.getI1Type()),
          b.getDictionaryAttr(
              b.getNamedAttr(NNDialect::kNameAttr, b.getStringAttr(name))),
          b.getLoc());
      isNarrow = function.getArguments().back();
    }
    Operation *exact = b.clone(*layer);
    markKept(exact);
    b.setInsertionPointAfter(layer);
    for (auto [narrow, wide] :
         llvm::zip(layer->getResults(), exact->getResults())) {
      auto chosen =
          SelectOp::create(b, narrow.getType(), isNarrow, narrow, wide);
      narrow.replaceAllUsesExcept(chosen, chosen);
    }
  });
}

namespace {
struct KeepFloat : nn::impl::KeepFloatPassBase<KeepFloat> {
  using Base::Base;

  void runOnOperation() override {
    llvm::StringSet<> wanted(llvm::from_range, names), found;
    getOperation().walk([&](ShapeRuleOpInterface op) {
      if (llvm::none_of(op->getOpOperands(), [](OpOperand &use) {
            return WeightsUse::of(use).has_value();
          }))
        return;
      if (std::string name = getLayerName(op); wanted.contains(name)) {
        markKept(op);
        found.insert(name);
      }
    });
    for (const std::string &name : names) {
      if (found.contains(name))
        continue;
      emitError(getOperation().getLoc(), "no convolution, product, recurrent ")
          << "layer or table is named '" << name << "'";
      signalPassFailure();
    }
    if (addSwitches)
      getOperation().walk(insertSwitches);
  }
};
} // namespace
