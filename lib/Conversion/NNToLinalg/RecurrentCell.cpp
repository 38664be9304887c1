//===- RecurrentCell.cpp - One unit of a recurrent step -------------------===//

#include "nn/Conversion/NNToLinalg/RecurrentCell.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "nn/Conversion/NNToLinalg/Activation.h"
#include "nn/Dialect/NN/IR/RecurrentOps.h"

using namespace mlir;
using namespace mlir::nn;

Scalar RecurrentCell::gate(unsigned index, Scalar product,
                           unsigned activation) {
  Scalar sum = readInput(index) + product;
  return activate(activations[activation],
                  layer.clip ? sum.clamp(-*layer.clip, *layer.clip) : sum);
}

Scalars RecurrentCell::stepLstm(ArrayRef<Scalar> products) {
  Scalar c = readState(1);
  auto peepingGate = [&](unsigned index, unsigned peephole) {
    Scalar sum = products[index];
    if (layer.peephole)
      sum = sum + readParameter(layer.peephole, peephole) * c;
    return gate(index, sum, 0);
  };
  Scalar input = peepingGate(0, 0);
  Scalar forget = layer.inputForget ? input.like(1) - input : peepingGate(1, 1);
  Scalar added = input * gate(2, products[2], 1);
  c = forget * c + added;
  Scalar output = peepingGate(3, 2);
  return {output * activate(activations[2], c), c};
}

Scalar RecurrentCell::resetState(Scalar product) {
  Scalar reset = gate(1, product, 0);
  return reset * readState(0);
}

Scalar RecurrentCell::finishGru(Scalar update, Scalar product, Scalar reset) {
  if (layer.recurrentBias)
    product = product + readParameter(layer.recurrentBias, 0);
  Scalar candidate = gate(2, reset ? reset * product : product, 1);
  Scalar fresh = (update.like(1) - update) * candidate;
  return fresh + update * readState(0);
}

Scalars RecurrentCell::step(ArrayRef<Scalar> products) {
  if (products.size() == LstmOp::kNumGates)
    return stepLstm(products);
  if (products.size() != GruOp::kNumGates)
    return {gate(0, products[0], 0)};
  Scalar update = updateGate(products[0]);
  return {finishGru(update, products[2], gate(1, products[1], 0))};
}

Scalar RecurrentCell::applyMask(Scalar isActive, MutableArrayRef<Scalar> next,
                                Scalar output) {
  for (auto [index, state] : llvm::enumerate(next))
    state = isActive.select(state, readState(index));
  return isActive.select(output, layer.repeatMasked ? readState(next.size())
                                                    : output.like(0));
}

Scalar nn::quantizeUnsigned(Scalar real, Scalar scale, Scalar shift) {
  return (real * scale + shift)
      .apply<math::RoundEvenOp>()
      .to(IntegerType::get(real.getType().getContext(), 8),
          /*toUnsigned=*/true);
}

Scalar nn::dequantizeUnsigned(Scalar byte, Scalar scale, Scalar shift) {
  return (byte.asUnsigned().to(scale.getType()) - shift) / scale;
}

Scalar nn::dequantizeProduct(Scalar sum, Scalar weightSum, Scalar divisor,
                             Scalar scale, Scalar shift) {
  Scalar real = sum.to(scale.getType());
  real = real - weightSum.to(scale.getType()) * shift;
  return real / (divisor * scale);
}
