//===- Pipelines.h - The optimizations that need no target ----------------===//

#ifndef NN_DIALECT_NN_TRANSFORMS_PIPELINES_H
#define NN_DIALECT_NN_TRANSFORMS_PIPELINES_H

#include "mlir/Pass/PassOptions.h"

namespace mlir::nn {

struct OptimizeOptions : PassPipelineOptions<OptimizeOptions> {
  Option<bool> foldAffine{
      *this, "fold-affine",
      llvm::cl::desc("Merge scales and biases, which rounds differently"),
      llvm::cl::init(true)};
  Option<bool> channelsLast{
      *this, "channels-last",
      llvm::cl::desc("Run convolutions and pools with the channels innermost"),
      llvm::cl::init(false)};
  Option<bool> removeLastSoftmax{
      *this, "remove-last-softmax",
      llvm::cl::desc("Return logits instead of probabilities"),
      llvm::cl::init(false)};
};

/// `--nn-optimize`: refines shapes, folds constants, padding and affine chains,
/// and cancels transposes. Takes time linear in the number of ops.
void buildOptimizePipeline(OpPassManager &pm,
                           const OptimizeOptions &options = {});

} // namespace mlir::nn

#endif // NN_DIALECT_NN_TRANSFORMS_PIPELINES_H
