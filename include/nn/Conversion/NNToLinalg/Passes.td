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

    Indices are clamped and divisors guarded, but extents are trusted: run
    `--nn-insert-checks` first if they may be wrong.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"
  ];
}

#endif // NN_CONVERSION_NNTOLINALG_PASSES_TD
