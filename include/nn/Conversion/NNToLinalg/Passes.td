//===- Passes.td - Conversions out of the nn dialect -------*- tablegen -*-===//

#ifndef NN_CONVERSION_NNTOLINALG_PASSES_TD
#define NN_CONVERSION_NNTOLINALG_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertNNToLinalgPass : Pass<"convert-nn-to-linalg"> {
  let summary = "Lower nn ops to linalg on tensors";
  let description = [{
    Lowers every nn op, plainly and for no particular target, and leaves other
    ops alone. Padding, gathers and sliding windows become parallel generics that
    read with `tensor.extract`, so that elementwise ops fuse with them.

    With `named`, it emits what other compilers look for: `linalg.matmul`,
    `batch_matmul`, convolutions, pools, `transpose`, `broadcast`, `reduce`,
    `softmax` and `tensor.pad`. A loop then updates the tensors that it carries
    in place, as One-Shot Bufferize asks.

    An op's discardable attributes go to the one op that does its main work.

    Indices are clamped and divisors guarded, but extents are trusted: run
    `--nn-insert-checks` first if they may be wrong.
  }];
  let options = [
    Option<"named", "named", "bool", "false", "Use upstream's named ops">,
    Option<"keepResizable", "keep-resizable", "bool", "false",
           "Leave nn.resizable for --nnk-bufferize">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"
  ];
}

#endif // NN_CONVERSION_NNTOLINALG_PASSES_TD
