//===- Passes.td - From linalg to the nn dialect -----------*- tablegen -*-===//

#ifndef NN_CONVERSION_LINALGTONN_PASSES_TD
#define NN_CONVERSION_LINALGTONN_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertLinalgToNNPass : Pass<"convert-linalg-to-nn"> {
  let summary = "Raise linalg on tensors to nn";
  let description = [{
    Named ops and generics alike are read by their maps and bodies. Products,
    convolutions, pools, reductions and elementwise arithmetic become nn ops, and
    so do `linalg.softmax`, `pack` and `unpack`, and `tensor.pad`, `concat`,
    reshapes and slices at fixed offsets. Every other op stays as it is.

    A sum over windows becomes a depthwise convolution with ones. A sum in 16-bit
    floats is then added in f32.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::nn::NNDialect"
  ];
}

def CheckLinalgPass : Pass<"nn-check-linalg"> {
  let summary = "Check at run time what linalg leaves undefined";
  let description = [{
    Asserts that the dynamic extents along each loop agree, and that slices lie
    within their tensors. A `cf.assert` in a body, and a `tensor.extract` at an index that comes from data and is not
    clamped, become an `nn.check` before the op.
  }];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::nn::NNDialect"
  ];
}

#endif // NN_CONVERSION_LINALGTONN_PASSES_TD
