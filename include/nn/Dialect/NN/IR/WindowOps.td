//===- WindowOps.td - Pooling, im2col and col2im -----------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_WINDOWOPS_TD
#define NN_DIALECT_NN_IR_WINDOWOPS_TD

include "nn/Dialect/NN/IR/WindowBase.td"

class NN_WindowOp<string mnemonic> : NN_Op<mnemonic> {
  let declarations = [{
    /// The window, with defaults filled in.
    Window getWindow() { return detail::getWindow(*this, getKernel()); }
  }];
}

class NN_PoolOp<string mnemonic, Type type, dag extra = (ins), string keys = "">
    : NN_WindowOp<mnemonic> {
  let arguments = !con(
      (ins type:$input, NN_OrderAttr:$order, DenseI64ArrayAttr:$kernel),
      NN_WindowAttrs, extra);
  let assemblyFormat = "$input" # NN_OrderKey<"order">.text #
      NN_Key<"kernel">.text # NN_WindowKeys<keys>.text # NN_Signature<>.text;
}

def NN_MaxPoolOp : NN_PoolOp<"max_pool", NN_NumberTensor,
    (ins DefaultValuedAttr<NN_Rounding, "Rounding::Floor">:$rounding,
         UnitAttr:$is_unsigned),
    "| `rounding` `=` $rounding | `unsigned` $is_unsigned"> {
  let summary = "The maximum of each window";
  let description = [{
    `y[n, o.., c] = max over k.. of x[n, o * stride - pad_begin + k * dilation.., c]`.
    Padding is ignored, and a window of nothing else gives the lowest value.

    With `rounding = floor`, the default, windows lie within the padded input.
    `cover_all` adds one that overhangs if cells are left over. So does `ceil`,
    but it drops a last window that starts past the input.

    ```mlir
    %y = nn.max_pool %x order = NHWC kernel = [3, 3] strides = [2, 2] rounding = cover_all
        : (tensor<?x8x8x3xf32>) -> tensor<?x4x4x3xf32>
    ```
  }];
  let builders = [
    OpBuilder<(ins "Value":$input, "OrderAttr":$order, "const Window &":$window,
                   CArg<"Rounding", "Rounding::Floor">:$rounding,
                   CArg<"bool", "false">:$isUnsigned), [{
      detail::WindowAttrs attrs($_builder, window);
      build($_builder, $_state, input, order, window.kernel, attrs.strides,
            attrs.dilations, attrs.padsBegin, attrs.padsEnd, rounding, isUnsigned);
    }]>
  ];
}

def NN_AveragePoolOp : NN_PoolOp<"average_pool", NN_FloatTensor,
    (ins DefaultValuedAttr<NN_Rounding, "Rounding::Floor">:$rounding,
         DefaultValuedAttr<NN_Divisor, "Divisor::Real">:$divisor),
    "| `rounding` `=` $rounding | `divisor` `=` $divisor"> {
  let summary = "The average of each window";
  let description = [{
    Windows are those of `nn.max_pool`. Their sum is divided by the number of
    cells in the input (`divisor = real`, the default), in the padded input
    (`padded`), or in the kernel (`window`).

    ```mlir
    %y = nn.average_pool %x order = NCW kernel = [2] strides = [2] rounding = ceil divisor = padded
        : (tensor<?x3x5xf32>) -> tensor<?x3x3xf32>
    ```
  }];
  let builders = [
    OpBuilder<(ins "Value":$input, "OrderAttr":$order, "const Window &":$window,
                   CArg<"Rounding", "Rounding::Floor">:$rounding,
                   CArg<"Divisor", "Divisor::Real">:$divisor), [{
      detail::WindowAttrs attrs($_builder, window);
      build($_builder, $_state, input, order, window.kernel, attrs.strides,
            attrs.dilations, attrs.padsBegin, attrs.padsEnd, rounding, divisor);
    }]>
  ];
}

def NN_UnpoolOp : NN_PoolOp<"unpool", NN_NumberTensor> {
  let summary = "Copy each value over its window";
  let description = [{
    Adds `x[n, i.., c]` to `y[n, i * stride - pad_begin + k * dilation.., c]` for
    every `k`. A spatial extent of the result is
    `(in - 1) * stride + (kernel - 1) * dilation + 1 - pad_begin - pad_end`.

    ```mlir
    %y = nn.unpool %x order = NHWC kernel = [2, 2] strides = [2, 2]
        : (tensor<?x4x4x3xf32>) -> tensor<?x8x8x3xf32>
    ```
  }];
  let builders = [
    OpBuilder<(ins "Value":$input, "OrderAttr":$order, "const Window &":$window), [{
      detail::WindowAttrs attrs($_builder, window);
      build($_builder, $_state, input, order, window.kernel, attrs.strides,
            attrs.dilations, attrs.padsBegin, attrs.padsEnd);
    }]>
  ];
}

def NN_Im2ColOp : NN_WindowOp<"im2col"> {
  let summary = "Gather each window into a column";
  let description = [{
    `y[n, oh, ow, (kh * KW + kw) * C + c] = x[n, oh * stride - pad_begin +
    kh * dilation, ow * stride - pad_begin + kw * dilation, c]`, and 0 outside.
    One and three spatial axes work alike.

    ```mlir
    %y = nn.im2col %x order = NHWC result_order = CNHW kernel = [3, 3]
        pads_begin = [1, 1] pads_end = [1, 1]
        : (tensor<?x5x5x2xf32>) -> tensor<18x?x5x5xf32>
    ```
  }];
  let arguments = !con(
      (ins NN_Tensor:$input, NN_OrderAttr:$order, NN_OrderAttr:$result_order,
           DenseI64ArrayAttr:$kernel), NN_WindowAttrs);
  let assemblyFormat = "$input" # NN_OrderKey<"order">.text #
      NN_OrderKey<"result_order">.text # NN_Key<"kernel">.text #
      NN_WindowKeys<>.text # NN_Signature<>.text;
  let builders = [
    OpBuilder<(ins "Value":$input, "OrderAttr":$order, "OrderAttr":$resultOrder,
                   "const Window &":$window), [{
      detail::WindowAttrs attrs($_builder, window);
      build($_builder, $_state, input, order, resultOrder, window.kernel,
            attrs.strides, attrs.dilations, attrs.padsBegin, attrs.padsEnd);
    }]>
  ];
}

def NN_Col2ImOp : NN_WindowOp<"col2im"> {
  let summary = "Add columns back into an image";
  let description = [{
    The adjoint of `nn.im2col`: overlapping windows add up, and what falls
    outside is dropped. `size` is the spatial extents of the result. By default
    they are those of `nn.unpool`.

    ```mlir
    %y = nn.col2im %x order = NHWC result_order = NHWC kernel = [3, 3] size = [%n, 5]
        pads_begin = [1, 1] pads_end = [1, 1]
        : (tensor<2x?x5x18xf32>) -> tensor<2x?x5x2xf32>
    ```
  }];
  let arguments = !con(
      (ins NN_NumberTensor:$input, Variadic<Index>:$size, NN_OrderAttr:$order,
           NN_OrderAttr:$result_order, DenseI64ArrayAttr:$kernel,
           OptionalAttr<DenseI64ArrayAttr>:$static_size), NN_WindowAttrs);
  let assemblyFormat = "$input" # NN_OrderKey<"order">.text #
      NN_OrderKey<"result_order">.text # NN_Key<"kernel">.text #
      "(`size` `=` custom<DynamicIndexList>($size, $static_size)^)?" #
      NN_WindowKeys<>.text # NN_Signature<"$input">.text;
  let builders = [
    OpBuilder<(ins "Value":$input, "OrderAttr":$order, "OrderAttr":$resultOrder,
                   "const Window &":$window,
                   CArg<"ArrayRef<OpFoldResult>", "{}">:$size), [{
      detail::WindowAttrs attrs($_builder, window);
      auto [numbers, values] = detail::splitMixed(size);
      build($_builder, $_state, input, values, order, resultOrder, window.kernel,
            size.empty() ? nullptr : $_builder.getDenseI64ArrayAttr(numbers),
            attrs.strides, attrs.dilations, attrs.padsBegin, attrs.padsEnd);
    }]>
  ];
}

#endif // NN_DIALECT_NN_IR_WINDOWOPS_TD
