//===- NNOps.h - Every op of the nn dialect -------------------------------===//
//
// Builders infer their result types and never abort: operands that break an
// op's rule give an op that fails verification. `createChecked` does both
// steps. Each family also has a header of its own, which compiles faster.
//
//===----------------------------------------------------------------------===//

#ifndef NN_DIALECT_NN_IR_NNOPS_H
#define NN_DIALECT_NN_IR_NNOPS_H

#include "nn/Dialect/NN/IR/ActivationOps.h"
#include "nn/Dialect/NN/IR/AttentionOps.h"
#include "nn/Dialect/NN/IR/BinaryOps.h"
#include "nn/Dialect/NN/IR/ContractionOps.h"
#include "nn/Dialect/NN/IR/IndexingOps.h"
#include "nn/Dialect/NN/IR/MovementOps.h"
#include "nn/Dialect/NN/IR/QuantizationOps.h"
#include "nn/Dialect/NN/IR/RecurrentOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/SelectionOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"
#include "nn/Dialect/NN/IR/WindowOps.h"

namespace mlir::nn {

/// Builds an op from operands that may be invalid. If they are, emits the
/// verifier's diagnostic at `loc`, leaves the IR as it was, and fails.
template <typename OpT, typename... Args>
FailureOr<OpT> createChecked(OpBuilder &builder, Location loc, Args &&...args) {
  OpBuilder detached(builder.getContext());
  auto op = OpT::create(detached, loc, std::forward<Args>(args)...);
  if (failed(op->getName().verifyInvariants(op)) ||
      failed(op->getName().verifyRegionInvariants(op))) {
    op->erase();
    return failure();
  }
  builder.insert(op);
  return op;
}

} // namespace mlir::nn

#endif // NN_DIALECT_NN_IR_NNOPS_H
