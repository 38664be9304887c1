//===- MovementOps.td - Ops that rearrange elements --------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_MOVEMENTOPS_TD
#define NN_DIALECT_NN_IR_MOVEMENTOPS_TD

include "nn/Dialect/NN/IR/NNBase.td"

def NN_TransposeOp : NN_Op<"transpose"> {
  let summary = "Permute axes";
  let description = [{
    Axis `i` of the result is axis `permutation[i]` of the input.

    ```mlir
    %y = nn.transpose %x permutation = [0, 3, 1, 2]
        : (tensor<?x4x5x3xf32>) -> tensor<?x3x4x5xf32>
    ```
  }];
  let arguments = (ins NN_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = "$input" # NN_Key<"permutation">.text # NN_Signature<>.text;
  let hasFolder = 1;
}

def NN_ReinterpretOp : NN_Op<"reinterpret"> {
  let summary = "Rename axes";
  let description = [{
    `y = x`. It records that the ops downstream call the axes by other names,
    moves nothing, and folds away.

    ```mlir
    %y = nn.reinterpret %x order = NC result_order = NT : tensor<?x8xf32>
    ```
  }];
  let arguments = (ins NN_Tensor:$input, NN_OrderAttr:$order,
                       NN_OrderAttr:$result_order);
  let assemblyFormat = "$input" # NN_OrderKey<"order">.text #
      NN_OrderKey<"result_order">.text #
      "attr-dict `:` custom<SameTypes>(type($input), type($result))";
  let hasFolder = 1;
}

// An op with an input and one list of numbers and index values.
class NN_MixedListOp<string mnemonic, string key, string accessor>
    : NN_Op<mnemonic> {
  let arguments = !dag(ins, [NN_Tensor, Variadic<Index>, DenseI64ArrayAttr],
                       ["input", key, "static_" # key]);
  let assemblyFormat = "$input" # NN_MixedKey<key>.text # NN_Signature<"$input">.text;
  let builders = [
    OpBuilder<(ins "Value":$input, "ArrayRef<OpFoldResult>":$list), [{
      auto [numbers, values] = detail::splitMixed(list);
      build($_builder, $_state, input, values, numbers);
    }]>,
    OpBuilder<(ins "Value":$input, "ArrayRef<int64_t>":$list), [{
      build($_builder, $_state, input, ValueRange(), list);
    }]>
  ];
  let declarations = "SmallVector<OpFoldResult> getMixed" # accessor #
      "() { return getMixedValues(getStatic" # accessor # "(), get" # accessor #
      "(), getContext()); }";
  let hasFolder = 1;
}

def NN_ReshapeOp : NN_MixedListOp<"reshape", "shape", "Shape"> {
  let summary = "Change the shape, keeping the row-major order of elements";
  let description = [{
    One entry of `shape` may be a literal -1, which stands for whatever keeps
    the number of elements.

    ```mlir
    %y = nn.reshape %x shape = [%n, -1, 4] : (tensor<?x24xf32>) -> tensor<?x?x4xf32>
    ```
  }];
}

def NN_BroadcastOp : NN_MixedListOp<"broadcast", "shape", "Shape"> {
  let summary = "Repeat along new axes and axes of extent 1";
  let description = [{
    The input is aligned with the end of `shape`. Each of its extents equals the
    target or is 1. Unlike in elementwise ops, a dynamic extent may turn out to
    be 1.

    ```mlir
    %y = nn.broadcast %x shape = [%n, 4, 8] : (tensor<4x1xf32>) -> tensor<?x4x8xf32>
    ```
  }];
}

def NN_TileOp : NN_MixedListOp<"tile", "repeats", "Repeats"> {
  let summary = "Repeat the whole tensor along each axis";
  let description = [{
    `y[i, j, ..] = x[i mod extent(0), j mod extent(1), ..]`

    ```mlir
    %y = nn.tile %x repeats = [%n, 2] : (tensor<3x4xf32>) -> tensor<?x8xf32>
    ```
  }];
}

def NN_SliceOp : NN_Op<"slice", [AttrSizedOperandSegments]> {
  let summary = "Take a strided range along some axes";
  let description = [{
    Along `axes[i]`, takes every `steps[i]`-th element from `starts[i]` up to,
    but without, `ends[i]`. A negative bound counts from the end. Bounds are then
    clamped to `[0, extent]`; under a negative step, the start to
    `[0, extent - 1]` and the end to `[-1, extent - 1]`.

    ```mlir
    %y = nn.slice %x axes = [0, 1] starts = [0, -1] ends = [%n, 0] steps = [1, -3]
        : (tensor<?x10xf32>) -> tensor<?x3xf32>
    ```
  }];
  let arguments = (ins NN_Tensor:$input, Variadic<Index>:$starts,
                       Variadic<Index>:$ends, DenseI64ArrayAttr:$axes,
                       DenseI64ArrayAttr:$static_starts,
                       DenseI64ArrayAttr:$static_ends, DenseI64ArrayAttr:$steps);
  let assemblyFormat = "$input" # NN_Key<"axes">.text #
      NN_MixedKey<"starts">.text # NN_MixedKey<"ends">.text #
      NN_Key<"steps">.text # NN_Signature<"$input">.text;
  let builders = [
    OpBuilder<(ins "Value":$input, "ArrayRef<int64_t>":$axes,
                   "ArrayRef<OpFoldResult>":$starts,
                   "ArrayRef<OpFoldResult>":$ends, "ArrayRef<int64_t>":$steps), [{
      auto [staticStarts, dynamicStarts] = detail::splitMixed(starts);
      auto [staticEnds, dynamicEnds] = detail::splitMixed(ends);
      build($_builder, $_state, input, dynamicStarts, dynamicEnds, axes,
            staticStarts, staticEnds, steps);
    }]>,
    OpBuilder<(ins "Value":$input, "int64_t":$axis, "int64_t":$start,
                   "int64_t":$end, CArg<"int64_t", "1">:$step), [{
      build($_builder, $_state, input, ArrayRef(axis),
            {$_builder.getIndexAttr(start)}, {$_builder.getIndexAttr(end)},
            ArrayRef(step));
    }]>
  ];
  let declarations = [{
    SmallVector<OpFoldResult> getMixedStarts() {
      return getMixedValues(getStaticStarts(), getStarts(), getContext());
    }
    SmallVector<OpFoldResult> getMixedEnds() {
      return getMixedValues(getStaticEnds(), getEnds(), getContext());
    }
    /// The first index taken along every axis of the input, after clamping.
    Shape getOffsets(ShapeContext &context);
    /// The step along every axis of the input.
    SmallVector<int64_t> getAllSteps();
  }];
  let hasFolder = 1;
}

def NN_PadOp : NN_Op<"pad", [AttrSizedOperandSegments]> {
  let summary = "Add elements before and after each axis";
  let description = [{
    `y[i] = x[i - low]` where that exists. Elsewhere `mode` decides: `constant`
    (the default) takes the 0-d `value`, or 0; `edge` the nearest element;
    `reflect` mirrors about the first and last element; `wrap` repeats. A
    negative amount drops elements from the result.

    ```mlir
    %y = nn.pad %x value = %v low = [0, 1] high = [%n, 2]
        : (tensor<3x4xf32>, tensor<f32>) -> tensor<?x7xf32>
    ```
  }];
  let arguments = (ins NN_Tensor:$input, Optional<NN_Tensor>:$value,
                       Variadic<Index>:$low, Variadic<Index>:$high,
                       DenseI64ArrayAttr:$static_low,
                       DenseI64ArrayAttr:$static_high,
                       DefaultValuedAttr<NN_PadMode, "PadMode::Constant">:$mode);
  let assemblyFormat = "$input (`value` `=` $value^)?" #
      NN_MixedKey<"low">.text # NN_MixedKey<"high">.text # [{
    (`mode` `=` $mode^)? attr-dict
    `:` `(` type($input) (`,` type($value)^)? `)` `->` type($result)
  }];
  let builders = [
    OpBuilder<(ins "Value":$input, "ArrayRef<OpFoldResult>":$low,
                   "ArrayRef<OpFoldResult>":$high,
                   CArg<"PadMode", "PadMode::Constant">:$mode,
                   CArg<"Value", "{}">:$value), [{
      auto [staticLow, dynamicLow] = detail::splitMixed(low);
      auto [staticHigh, dynamicHigh] = detail::splitMixed(high);
      build($_builder, $_state, input, value, dynamicLow, dynamicHigh,
            staticLow, staticHigh, mode);
    }]>
  ];
  let declarations = [{
    SmallVector<OpFoldResult> getMixedLow() {
      return getMixedValues(getStaticLow(), getLow(), getContext());
    }
    SmallVector<OpFoldResult> getMixedHigh() {
      return getMixedValues(getStaticHigh(), getHigh(), getContext());
    }
  }];
  let hasFolder = 1;
}

def NN_ConcatOp : NN_Op<"concat"> {
  let summary = "Join tensors along an axis";
  let description = [{
    The inputs agree in every other extent.

    ```mlir
    %y = nn.concat %a, %b axis = 1 : (tensor<?x3xf32>, tensor<?x5xf32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins Variadic<NN_Tensor>:$inputs, NN_Int:$axis);
  let assemblyFormat = "$inputs" # NN_Key<"axis">.text # NN_Signature<>.text;
  let hasFolder = 1;
}

def NN_SplitOp : NN_Op<"split"> {
  let summary = "Cut a tensor into consecutive pieces";
  let description = [{
    Result `i` has `sizes[i]` elements along `axis`. The sizes add up to the
    input's extent.

    ```mlir
    %a, %b = nn.split %x axis = 1 sizes = [3, 5]
        : (tensor<?x8xf32>) -> (tensor<?x3xf32>, tensor<?x5xf32>)
    ```
  }];
  let arguments = (ins NN_Tensor:$input, Variadic<Index>:$sizes, NN_Int:$axis,
                       DenseI64ArrayAttr:$static_sizes);
  let results = (outs Variadic<NN_Tensor>:$pieces);
  let assemblyFormat = "$input" # NN_Key<"axis">.text #
      NN_MixedKey<"sizes">.text # NN_Signature<"$input">.text;
  let builders = [
    OpBuilder<(ins "Value":$input, "int64_t":$axis,
                   "ArrayRef<OpFoldResult>":$sizes)>
  ];
  let declarations = [{
    SmallVector<OpFoldResult> getMixedSizes() {
      return getMixedValues(getStaticSizes(), getSizes(), getContext());
    }
  }];
  let hasFolder = 1;
}

class NN_BlockOp<string mnemonic> : NN_Op<mnemonic> {
  let arguments = (ins NN_Tensor:$input, NN_OrderAttr:$order, NN_Int:$block);
  let assemblyFormat = "$input" # NN_OrderKey<"order">.text #
      NN_Key<"block">.text # NN_Signature<>.text;
  let hasFolder = 1;
}

def NN_Space2DepthOp : NN_BlockOp<"space2depth"> {
  let summary = "Move blocks of pixels into channels";
  let description = [{
    With `r = block`:
    `y[n, h / r, w / r, ((h mod r) * r + w mod r) * C + c] = x[n, h, w, c]`

    ```mlir
    %y = nn.space2depth %x order = NHWC block = 2
        : (tensor<?x4x6x3xf32>) -> tensor<?x2x3x12xf32>
    ```
  }];
}

def NN_Depth2SpaceOp : NN_BlockOp<"depth2space"> {
  let summary = "Move channels into blocks of pixels";
  let description = [{
    The inverse of `nn.space2depth`.

    ```mlir
    %y = nn.depth2space %x order = NHWC block = 2
        : (tensor<?x2x3x12xf32>) -> tensor<?x4x6x3xf32>
    ```
  }];
}

#endif // NN_DIALECT_NN_IR_MOVEMENTOPS_TD
