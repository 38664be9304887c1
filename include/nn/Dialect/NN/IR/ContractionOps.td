//===- ContractionOps.td - Products and convolutions -------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_CONTRACTIONOPS_TD
#define NN_DIALECT_NN_IR_CONTRACTIONOPS_TD

include "nn/Dialect/NN/IR/WindowBase.td"

def NN_MatmulOp : NN_Op<"matmul"> {
  let summary = "Batched matrix product";
  let description = [{
    `y[.., m, n] = sum over k of a[.., m, k] * b[.., k, n]`. Both operands have
    rank 2 or more, and the leading axes broadcast as in elementwise ops. `i8`
    operands give the exact `i32` sum; `lhs_unsigned` and `rhs_unsigned` apply to
    them.

    ```mlir
    %y = nn.matmul %a, %b : (tensor<?x5x3xf32>, tensor<3x4xf32>) -> tensor<?x5x4xf32>
    ```
  }];
  let arguments = (ins NN_NumberTensor:$lhs, NN_NumberTensor:$rhs,
                       UnitAttr:$lhs_unsigned, UnitAttr:$rhs_unsigned);
  let assemblyFormat = [{
    $lhs `,` $rhs
    oilist(`lhs_unsigned` $lhs_unsigned | `rhs_unsigned` $rhs_unsigned)
  }] # NN_Signature<>.text;
}

def NN_TensordotOp : NN_Op<"tensordot"> {
  let summary = "Contract pairs of axes";
  let description = [{
    Sums products over `lhs_axes[i]` of `a` paired with `rhs_axes[i]` of `b`. The
    result has the remaining axes of `a`, then those of `b`.

    ```mlir
    %y = nn.tensordot %a, %b lhs_axes = [1, 2] rhs_axes = [0, 1]
        : (tensor<?x3x4xf32>, tensor<3x4x6xf32>) -> tensor<?x6xf32>
    ```
  }];
  let arguments = (ins NN_NumberTensor:$lhs, NN_NumberTensor:$rhs,
                       DenseI64ArrayAttr:$lhs_axes, DenseI64ArrayAttr:$rhs_axes);
  let assemblyFormat = "$lhs `,` $rhs" # NN_Key<"lhs_axes">.text #
      NN_Key<"rhs_axes">.text # NN_Signature<>.text;
}

def NN_LinearOp : NN_Op<"linear"> {
  let summary = "Fully connected layer";
  let description = [{
    Contracts every axis but N, by name. The result is NC: the input's N, then
    the weights' N.

    ```mlir
    %y = nn.linear %x, %w order = NC weight_order = CN
        : (tensor<?x3xf32>, tensor<3x4xf32>) -> tensor<?x4xf32>
    ```
  }];
  let arguments = (ins NN_NumberTensor:$input, NN_NumberTensor:$weights,
                       NN_OrderAttr:$order, NN_OrderAttr:$weight_order);
  let assemblyFormat = "$input `,` $weights" # NN_OrderKey<"order">.text #
      NN_OrderKey<"weight_order">.text # NN_Signature<>.text;
  let declarations = [{
    /// The contracted axes of the input and of the weights, as `nn.tensordot`
    /// takes them.
    std::pair<SmallVector<int64_t>, SmallVector<int64_t>> getContractedAxes();
  }];
}

class NN_ConvolutionOp<string mnemonic, dag extra = (ins), string keys = "">
    : NN_Op<mnemonic> {
  let arguments = !con(
      (ins NN_NumberTensor:$input, NN_NumberTensor:$weights,
           NN_OrderAttr:$order, NN_OrderAttr:$weight_order),
      NN_WindowAttrs, (ins DefaultValuedAttr<NN_Int, "1">:$groups), extra);
  let assemblyFormat = "$input `,` $weights" # NN_OrderKey<"order">.text #
      NN_OrderKey<"weight_order">.text #
      NN_WindowKeys<"| `groups` `=` $groups" # keys>.text # NN_Signature<>.text;
  let declarations = [{
    /// The window, with the kernel taken from the weights and defaults filled in.
    Window getWindow();
  }];
}

def NN_ConvOp : NN_ConvolutionOp<"conv"> {
  let summary = "Convolution over one to three spatial axes";
  let description = [{
    `y[n, o.., f] = sum over k.., c of w[f, k.., c] *
    x[n, o * stride - pad_begin + k * dilation.., group(f) * w.C + c]`, with `x` 0
    outside. The weights' N is all output features, and their C the input
    features of one group; the kernel's extents are static. The result has the
    input's order. Strides and dilations default to 1, and padding to 0.

    ```mlir
    %y = nn.conv %x, %w order = NHWC weight_order = HWCN
        strides = [2, 2] pads_begin = [1, 1] pads_end = [1, 1]
        : (tensor<?x8x8x3xf32>, tensor<3x3x3x16xf32>) -> tensor<?x4x4x16xf32>
    ```
  }];
  let builders = [
    // Ignores `window.kernel`.
    OpBuilder<(ins "Value":$input, "Value":$weights, "OrderAttr":$order,
                   "OrderAttr":$weightOrder, "const Window &":$window,
                   CArg<"int64_t", "1">:$groups), [{
      detail::WindowAttrs attrs($_builder, window);
      build($_builder, $_state, input, weights, order, weightOrder,
            attrs.strides, attrs.dilations, attrs.padsBegin, attrs.padsEnd,
            groups);
    }]>
  ];
}

def NN_DeconvOp : NN_ConvolutionOp<"deconv",
    (ins OptionalAttr<DenseI64ArrayAttr>:$output_padding),
    " | `output_padding` `=` custom<List>($output_padding)"> {
  let summary = "Transposed convolution";
  let description = [{
    Adds `x[n, i.., c] * w[f, k.., c]` to
    `y[n, i * stride - pad_begin + k * dilation.., group(c) * w.N + f]`, dropping
    what falls outside. The weights' C is all input features, and their N the
    output features of one group. A spatial extent of the result is
    `(in - 1) * stride + (kernel - 1) * dilation + 1 - pad_begin - pad_end +
    output_padding`.

    ```mlir
    %y = nn.deconv %x, %w order = NCHW weight_order = CNHW strides = [2, 2]
        pads_begin = [1, 1] pads_end = [1, 1] output_padding = [1, 1]
        : (tensor<?x4x5x5xf32>, tensor<4x2x3x3xf32>) -> tensor<?x2x10x10xf32>
    ```
  }];
  let builders = [
    // Ignores `window.kernel`.
    OpBuilder<(ins "Value":$input, "Value":$weights, "OrderAttr":$order,
                   "OrderAttr":$weightOrder, "const Window &":$window,
                   CArg<"int64_t", "1">:$groups,
                   CArg<"ArrayRef<int64_t>", "{}">:$outputPadding), [{
      detail::WindowAttrs attrs($_builder, window);
      build($_builder, $_state, input, weights, order, weightOrder,
            attrs.strides, attrs.dilations, attrs.padsBegin, attrs.padsEnd,
            groups, detail::getListUnlessAll($_builder, outputPadding, 0));
    }]>
  ];
}

#endif // NN_DIALECT_NN_IR_CONTRACTIONOPS_TD
