//===- Activation.cpp - Activations on scalars ----------------------------===//

#include "nn/Conversion/NNToLinalg/Activation.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "nn/Conversion/NNToLinalg/NNToLinalg.h"

using namespace mlir;
using namespace mlir::nn;

Scalar nn::activate(ActivationKind kind, Scalar x, double alpha, double beta) {
  switch (kind) {
  case ActivationKind::Sigmoid:
    return x.like(1) / ((-x).apply<math::ExpOp>() + 1);
  case ActivationKind::Tanh:
    return x.apply<math::TanhOp>();
  case ActivationKind::Relu:
    return (x < 0).select(0, x);
  case ActivationKind::Affine:
    return beta == 0 ? x * alpha : x * alpha + beta;
  case ActivationKind::LeakyRelu:
    return (x < 0).select(x * alpha, x);
  case ActivationKind::ThresholdRelu:
    return (x > alpha).select(x, 0);
  case ActivationKind::ScaledTanh:
    return (x * beta).apply<math::TanhOp>() * alpha;
  case ActivationKind::HardSigmoid:
    return (x * alpha + beta).clamp(0, 1);
  case ActivationKind::Elu:
    return (x < 0).select(x.apply<math::ExpM1Op>() * alpha, x);
  case ActivationKind::Softsign:
    return x / (x.apply<math::AbsFOp>() + 1);
  case ActivationKind::Softplus: {
    Scalar decay = (-x.apply<math::AbsFOp>()).apply<math::ExpOp>();
    return activate(ActivationKind::Relu, x) + decay.apply<math::Log1pOp>();
  }
  }
  llvm_unreachable("unknown activation");
}

Value nn::buildActivation(OpBuilder &builder, Location loc,
                          ActivationAttr activation, Value scalar) {
  ImplicitLocOpBuilder b(loc, builder);
  return activate(activation, {b, scalar});
}
