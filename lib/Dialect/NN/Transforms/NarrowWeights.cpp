//===- NarrowWeights.cpp - Stores weights in fewer bits -------------------===//

#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

namespace mlir::nn {
#define GEN_PASS_DEF_NARROWWEIGHTSPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

constexpr int64_t kWeightsPerBlock = 32;

/// The nearest bf16, with ties away from zero, as its bits.
static uint16_t toBFloat(float number) {
  return (llvm::bit_cast<uint32_t>(number) + 0x8000) >> 16;
}

/// Quantizes one block, whose elements lie `stride` apart. Returns its scale.
static uint16_t quantizeBlock(const float *weights, int8_t *integers,
                              int64_t count, int64_t stride, int bits) {
  float extreme = 0;
  for (int64_t i = 0; i < count; ++i)
    if (std::abs(weights[i * stride]) > std::abs(extreme))
      extreme = weights[i * stride];
  // The scale's sign gives the extreme the side that has one more level.
  auto lowest = static_cast<float>(llvm::minIntN(bits));
  uint16_t rounded = toBFloat(extreme / lowest);
  auto scale = llvm::bit_cast<float>(uint32_t{rounded} << 16);
  float inverse = std::isnormal(scale) ? 1 / scale : 0;
  for (int64_t i = 0; i < count; ++i) {
    float steps =
        std::clamp(weights[i * stride] * inverse, lowest, -lowest - 1);
    integers[i * stride] = static_cast<int8_t>(std::lrint(steps));
  }
  return rounded;
}

static Value buildBlocks(OpKit &b, const ConstantData &weights, int64_t axis,
                         int bits) {
  SmallVector<int64_t> shape(weights.getType().getShape());
  int64_t depth = shape[axis],
          inner = computeProduct(ArrayRef(shape).drop_front(axis + 1));
  auto valuesType = RankedTensorType::get(shape, b.getI8Type());
  shape[axis] = llvm::divideCeil(depth, kWeightsPerBlock);
  auto scalesType = RankedTensorType::get(shape, b.getBF16Type());
  AsmResourceBlob values = allocateBlob(valuesType),
                  scales = allocateBlob(scalesType);

  const float *from = weights.getValues<float>().data();
  auto *to = reinterpret_cast<int8_t *>(values.getMutableData().data());
  auto *scale = reinterpret_cast<uint16_t *>(scales.getMutableData().data());
  for (int64_t line = 0; line < weights.getNumElements(); line += depth * inner)
    for (int64_t k = 0; k < depth; k += kWeightsPerBlock)
      for (int64_t i = 0, at = line + k * inner; i < inner; ++i, ++at)
        *scale++ =
            quantizeBlock(from + at, to + at,
                          std::min(kWeightsPerBlock, depth - k), inner, bits);

  Value integers = createConstant(b, b.getLoc(), valuesType, std::move(values));
  Value wide = b.build<CastOp>(
      createConstant(b, b.getLoc(), scalesType, std::move(scales)),
      b.getF32Type());
  return b.build<DequantizeBlocksOp>(
      integers, wide, createSplat(b, b.getLoc(), b.getI8Type(), 0, shape), axis,
      kWeightsPerBlock);
}

namespace {
struct NarrowWeights : nn::impl::NarrowWeightsPassBase<NarrowWeights> {
  using Base::Base;

  /// `axis` is that of the blocks, or -1 for 16-bit floats.
  Value narrow(Operation *layer, Value weights, int64_t axis) {
    OpKit b(layer->getLoc(), &getContext());
    b.setInsertionPointAfterValue(weights);
    if (axis < 0 && getNarrowConstant(weights))
      return weights;
    ConstantData data = readFloats(weights);
    Type half = type == "bf16" ? Type(b.getBF16Type()) : b.getF16Type();
    // Infinity and NaN are floats like any other, but have no integer.
    float largest = axis < 0 && half.isF16() ? 65504 : 3e38F;
    if (llvm::any_of(data.getValues<float>(), [&](float x) {
          return !(std::abs(x) <= largest) && (axis >= 0 || std::isfinite(x));
        })) {
      emitWarning(layer->getLoc(),
                  "these weights stay in f32: some are beyond ")
          << "the range of " << type;
      return weights;
    }
    if (axis >= 0)
      return buildBlocks(b, data, axis, type == "int4" ? 4 : 8);
    // Folding narrows the constant, and leaves its widening.
    return b.build<CastOp>(b.build<CastOp>(weights, half), b.getF32Type());
  }

  void runOnOperation() override {
    constexpr int64_t shortestDepth = 16;
    bool hasBlocks = type == "int8" || type == "int4";
    if (!hasBlocks && type != "f16" && type != "bf16") {
      emitError(getOperation()->getLoc(),
                "the type of weights must be f16, bf16, int8 or int4, not '")
          << type << "'";
      return signalPassFailure();
    }
    DenseMap<std::pair<Value, int64_t>, Value> narrowed;
    getOperation()->walk([&](ShapeRuleOpInterface layer) {
      if (!isNarrowableLayer(layer))
        return;
      for (OpOperand &use : layer->getOpOperands()) {
        std::optional<WeightsUse> role = WeightsUse::of(use);
        std::optional<ConstantData> data =
            role ? getFloatConstant(use.get()) : std::nullopt;
        if (!data || data->isSplat() ||
            data->getNumElements() <= kSmallConstantElements)
          continue;
        int64_t axis = role->depthAxis;
        if (!hasBlocks || data->getType().getDimSize(axis) < shortestDepth)
          axis = -1;
        Value &result = narrowed[{use.get(), axis}];
        if (!result)
          result = narrow(layer, use.get(), axis);
        use.set(result);
      }
    });
    eraseDeadOps(getOperation());
    foldConstants(getOperation());
  }
};
} // namespace
