//===- NNToLinalg.h - Lowering of nn to upstream dialects -----------------===//

#ifndef NN_CONVERSION_NNTOLINALG_NNTOLINALG_H
#define NN_CONVERSION_NNTOLINALG_NNTOLINALG_H

#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassOptions.h"
#include "nn/Dialect/NN/IR/NNDialect.h"

namespace mlir::nn {

#define GEN_PASS_DECL
#include "nn/Conversion/NNToLinalg/Passes.h.inc"

/// Adds a plain rewrite pattern for every nn op. They create no nn ops, so any
/// driver will do. Extents come out simplest when producers are lowered first.
void populateNNToLinalgPatterns(RewritePatternSet &patterns);
/// With `named`, the patterns use upstream's named ops where it has them.
void populateNNToLinalgPatterns(RewritePatternSet &patterns, bool named);
/// Adds the dialects whose ops those patterns create.
void getNNToLinalgDependentDialects(DialectRegistry &registry);

/// Applies `activation` to an f32 or f64 scalar.
Value buildActivation(OpBuilder &builder, Location loc,
                      ActivationAttr activation, Value scalar);

struct ToLinalgOptions : PassPipelineOptions<ToLinalgOptions> {
  Option<bool> checks{
      *this, "checks",
      llvm::cl::desc("Check extents and indices at run time, with cf.assert"),
      llvm::cl::init(true)};
  Option<bool> named{*this, "named",
                     llvm::cl::desc("Use upstream's named ops, such as matmul"),
                     llvm::cl::init(true)};
};

/// `--nn-to-linalg`: leaves only upstream dialects and foreign ops.
void buildToLinalgPipeline(OpPassManager &pm,
                           const ToLinalgOptions &options = {});

/// Registers `--convert-nn-to-linalg` and `--nn-to-linalg`.
void registerConversionPasses();

} // namespace mlir::nn

#endif // NN_CONVERSION_NNTOLINALG_NNTOLINALG_H
