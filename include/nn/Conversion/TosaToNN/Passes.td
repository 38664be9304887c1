//===- Passes.td - From TOSA to the nn dialect -------------*- tablegen -*-===//

#ifndef NN_CONVERSION_TOSATONN_PASSES_TD
#define NN_CONVERSION_TOSATONN_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTosaToNNPass : Pass<"convert-tosa-to-nn"> {
  let summary = "Convert TOSA to nn, and what nn lacks to linalg";
  let description = [{
    Products, convolutions, pools, reductions, data movement, `rescale` and most
    elementwise ops become nn ops. The rest, such as `table`, `resize` and control
    flow, take upstream's way to linalg and scf. Custom ops, variables,
    block-scaled types and shapes that are not constant are errors.

    Unsigned and quantized element types become signless, with `nn.unsigned` in
    the signature. `i4` becomes `i8`, and `i48` becomes `i64`.
  }];
  let dependentDialects = [
    "::mlir::index::IndexDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::nn::NNDialect",
    "::mlir::scf::SCFDialect"
  ];
}

#endif // NN_CONVERSION_TOSATONN_PASSES_TD
