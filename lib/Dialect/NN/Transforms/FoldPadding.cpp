//===- FoldPadding.cpp - Merges zero padding into window ops --------------===//

#include "nn/Dialect/NN/IR/ContractionOps.h"
#include "nn/Dialect/NN/IR/MovementOps.h"
#include "nn/Dialect/NN/IR/WindowOps.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Support/Constants.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn {
#define GEN_PASS_DEF_FOLDPADDINGPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

static bool padsWithZeros(PadOp pad) {
  std::optional<ConstantData> value = ConstantData::get(pad.getValue());
  return pad.getMode() == PadMode::Constant &&
         (!pad.getValue() || (value && value->isAll(0)));
}

/// Returns whether `op` took over the padding of its input.
template <typename OpT>
static bool absorbPadding(OpT op) {
  auto pad = op.getInput().template getDefiningOp<PadOp>();
  if (!pad || !padsWithZeros(pad) ||
      llvm::is_contained(pad.getInput().getType().getShape(), 0))
    return false;
  ArrayRef<int64_t> low = pad.getStaticLow(), high = pad.getStaticHigh();
  for (char name : {'N', 'C'})
    if (int64_t axis = op.getOrder().indexOf(name); low[axis] || high[axis])
      return false;

  Window window = op.getWindow();
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes())) {
    if (!llvm::isUInt<24>(low[axis]) || !llvm::isUInt<24>(high[axis]))
      return false;
    window.padsBegin[i] += low[axis];
    window.padsEnd[i] += high[axis];
  }
  op.setPadsBegin(window.padsBegin);
  op.setPadsEnd(window.padsEnd);
  op.getInputMutable().assign(pad.getInput());
  if (pad->use_empty())
    pad.erase();
  return true;
}

static void absorbIntoAverage(AveragePoolOp op) {
  Window window = op.getWindow();
  bool isPadded =
      llvm::any_of(llvm::concat<int64_t>(window.padsBegin, window.padsEnd),
                   [](int64_t amount) { return amount != 0; });
  bool countsRealCells = op.getDivisor() == Divisor::Real;
  // `ceil` drops a window that starts in its own padding, but not in the zeros.
  if (op.getRounding() == Rounding::Ceil || (countsRealCells && isPadded))
    return;
  if (absorbPadding(op) && countsRealCells)
    op.setDivisor(Divisor::Padded);
}

namespace {
struct FoldPadding : nn::impl::FoldPaddingPassBase<FoldPadding> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<ConvOp, Im2ColOp>([](auto op) { absorbPadding(op); })
          .Case<AveragePoolOp>(absorbIntoAverage);
    });
  }
};
} // namespace
