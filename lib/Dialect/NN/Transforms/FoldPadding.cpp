//===- FoldPadding.cpp - Merges padding into window ops -------------------===//

#include "nn/Dialect/NN/IR/ContractionOps.h"
#include "nn/Dialect/NN/IR/MovementOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"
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

/// Whether `op` would itself pad as `pad` does.
static bool padsAlike(PadOp pad, Operation *op) {
  std::optional<ConstantData> value = ConstantData::get(pad.getValue());
  if (pad.getMode() != PadMode::Constant || (pad.getValue() && !value))
    return false;
  double neutral = 0;
  Type element = getElementType(pad);
  if (auto pool = dyn_cast<MaxPoolOp>(op); pool && !pool.getIsUnsigned())
    neutral = isa<FloatType>(element)
                  ? -INFINITY
                  : double(llvm::minIntN(element.getIntOrFloatBitWidth()));
  // A double cannot tell the lowest i64 from its neighbours.
  if (neutral != 0 && element.isInteger(64))
    return false;
  return value ? value->isAll(neutral) : neutral == 0;
}

/// Returns whether `op` took over the padding of its input.
template <typename OpT>
static bool absorbPadding(OpT op) {
  // A convolution of narrow operands widens them after they are padded.
  auto cast = op.getInput().template getDefiningOp<CastOp>();
  if (std::is_same_v<OpT, MaxPoolOp>)
    cast = nullptr;
  auto pad =
      (cast ? cast.getInput() : op.getInput()).template getDefiningOp<PadOp>();
  if (!pad || !padsAlike(pad, op) ||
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
  Value input = pad.getInput();
  if (cast) {
    OpBuilder b(op);
    input = CastOp::create(b, cast.getLoc(), input, cast.getElementType(),
                           cast.getFromUnsigned(), cast.getToUnsigned());
  }
  op.getInputMutable().assign(input);
  if (cast && cast->use_empty())
    cast.erase();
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

/// Drops the outer taps that read only padding, as those of a wide dilation do
/// on a small image. Returns whether there were any.
static bool dropIdleTaps(ConvOp op) {
  Window window = op.getWindow();
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value weights = op.getWeights();
  for (auto [i, axis] : llvm::enumerate(op.getOrder().getSpatialAxes())) {
    int64_t size = op.getInput().getType().getDimSize(axis),
            results = op.getType().getDimSize(axis), step = window.dilations[i];
    if (size <= 0 || results <= 0)
      continue;
    int64_t reach = (results - 1) * window.strides[i];
    auto countIdle = [&](int64_t beyond, int64_t pad) {
      return std::clamp<int64_t>(llvm::divideCeilSigned(beyond, step), 0,
                                 pad / step);
    };
    int64_t first = countIdle(window.padsBegin[i] - reach, window.padsBegin[i]);
    int64_t last = countIdle(window.getSpan(i) - window.padsBegin[i] - size,
                             window.padsEnd[i]);
    if (first + last == 0 || first + last >= window.kernel[i] ||
        !isFiniteConstant(op.getWeights()))
      continue;
    weights =
        SliceOp::create(b, weights, op.getWeightOrder().getSpatialAxes()[i],
                        first, window.kernel[i] - last);
    window.padsBegin[i] -= first * step;
    window.padsEnd[i] -= last * step;
  }
  if (weights == op.getWeights())
    return false;
  op.getWeightsMutable().assign(weights);
  op.setPadsBegin(window.padsBegin);
  op.setPadsEnd(window.padsEnd);
  return true;
}

namespace {
struct FoldPadding : nn::impl::FoldPaddingPassBase<FoldPadding> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<ConvOp, Im2ColOp>([](auto op) { absorbPadding(op); })
          .Case([](MaxPoolOp op) {
            if (op.getRounding() != Rounding::Ceil)
              absorbPadding(op);
          })
          .Case<AveragePoolOp>(absorbIntoAverage);
    });
    bool hasSlices = false;
    getOperation()->walk([&](ConvOp op) { hasSlices |= dropIdleTaps(op); });
    if (hasSlices)
      foldConstants(getOperation());
  }
};
} // namespace
