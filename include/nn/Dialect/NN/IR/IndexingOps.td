//===- IndexingOps.td - Ops that make, use or check indices *- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_INDEXINGOPS_TD
#define NN_DIALECT_NN_IR_INDEXINGOPS_TD

include "nn/Dialect/NN/IR/NNBase.td"

def NN_IotaOp : NN_Op<"iota"> {
  let summary = "Each element's index along an axis";
  let description = [{
    `y[.., i, ..] = i`

    ```mlir
    %y = nn.iota shape = [%n, 4] axis = 0 : tensor<?x4xi64>
    ```
  }];
  let arguments = (ins Variadic<Index>:$shape, DenseI64ArrayAttr:$static_shape,
                       NN_Int:$axis, TypeAttr:$element_type);
  let results = (outs NN_NumberTensor:$result);
  let assemblyFormat = NN_MixedKey<"shape">.text # NN_Key<"axis">.text #
      "attr-dict `:` custom<TypeAndElement>(type($result), $element_type)";
  let builders = [
    OpBuilder<(ins "ArrayRef<OpFoldResult>":$shape, "int64_t":$axis,
                   "Type":$elementType), [{
      auto [numbers, values] = detail::splitMixed(shape);
      build($_builder, $_state, values, numbers, axis, elementType);
    }]>
  ];
  let declarations = [{
    SmallVector<OpFoldResult> getMixedShape() {
      return getMixedValues(getStaticShape(), getShape(), getContext());
    }
  }];
}

class NN_GatherBase<string mnemonic> : NN_Op<mnemonic> {
  let arguments = (ins NN_Tensor:$input, NN_IntegerTensor:$indices, NN_Int:$axis);
  let assemblyFormat = "$input `,` $indices" # NN_Key<"axis">.text # NN_Signature<>.text;
}

def NN_GatherOp : NN_GatherBase<"gather"> {
  let summary = "Take slices along an axis";
  let description = [{
    `y[a.., i.., b..] = x[a.., indices[i..], b..]`. Indices lie in
    `[-extent, extent)`, and negative ones count from the end.

    ```mlir
    %y = nn.gather %x, %indices axis = 1
        : (tensor<?x9x4xf32>, tensor<2x3xi64>) -> tensor<?x2x3x4xf32>
    ```
  }];
}

def NN_GatherElementsOp : NN_GatherBase<"gather_elements"> {
  let summary = "Take single elements along an axis";
  let description = [{
    `y[a.., i, b..] = x[a.., indices[a.., i, b..], b..]`. Along the other axes
    `indices` is no larger than `x`. Indices lie in `[-extent, extent)`.

    ```mlir
    %y = nn.gather_elements %x, %indices axis = 1
        : (tensor<4x9xf32>, tensor<4x2xi64>) -> tensor<4x2xf32>
    ```
  }];
}

def NN_EmbeddingOp : NN_Op<"embedding"> {
  let summary = "Look ids up in a table";
  let description = [{
    `y[i.., n] = table[C = ids[i..], N = n]`. A table in order CN is
    `[vocabulary, features]`. Ids lie in `[0, vocabulary)`.

    ```mlir
    %y = nn.embedding %ids, %table order = CN
        : (tensor<?x?xi32>, tensor<5x3xf32>) -> tensor<?x?x3xf32>
    ```
  }];
  let arguments = (ins NN_IntegerTensor:$ids, NN_Tensor:$table,
                       NN_OrderAttr:$order);
  let assemblyFormat = "$ids `,` $table" # NN_OrderKey<"order">.text # NN_Signature<>.text;
}

def NN_ScatterOp : NN_Op<"scatter"> {
  let summary = "Replace or update rows";
  let description = [{
    Starts from `y = x`, then for each `k` in turn sets
    `y[indices[k], ..] = reduction(y[indices[k], ..], updates[k, ..])`. With
    `none`, the default, the update replaces the row. Indices lie in
    `[-rows, rows)`.

    ```mlir
    %y = nn.scatter %x, %indices, %updates reduction = add
        : (tensor<9x4xf32>, tensor<?xi64>, tensor<?x4xf32>) -> tensor<9x4xf32>
    ```
  }];
  let arguments = (ins NN_Tensor:$input, NN_IntegerTensor:$indices,
      NN_Tensor:$updates,
      DefaultValuedAttr<NN_ScatterReduction, "ScatterReduction::None">:$reduction,
      UnitAttr:$is_unsigned);
  let assemblyFormat = [{
    $input `,` $indices `,` $updates
    oilist(`reduction` `=` $reduction | `unsigned` $is_unsigned)
  }] # NN_Signature<>.text;
}

def NN_RoiAlignOp : NN_Op<"roi_align"> {
  let summary = "Resample regions of images to one size";
  let description = [{
    `input` is NHWC. Row `r` of `boxes` is the top, left, height and width of a
    part of image `images[r]`, with pixel centres at whole numbers. Each region
    is cut into `size` cells, and a cell is the average of `samples` by `samples`
    bilinear samples. With `samples = 0`, there is one for each pixel of the
    cell's extent, up to 4,096. A sample over a pixel outside the image is 0.
    With `max`, a cell is the largest of all the samples' weighted corners.

    ```mlir
    %y = nn.roi_align %x, %boxes, %images size = [7, 7] samples = 2
        : (tensor<1x?x?x8xf32>, tensor<?x4xf32>, tensor<?xi64>) -> tensor<?x7x7x8xf32>
    ```
  }];
  let arguments = (ins NN_FloatTensor:$input, NN_FloatTensor:$boxes,
                       NN_IntegerTensor:$images, DenseI64ArrayAttr:$size,
                       NN_Int:$samples, UnitAttr:$max);
  let assemblyFormat = "$input `,` $boxes `,` $images" # NN_Key<"size">.text #
      NN_Key<"samples">.text # "(`max` $max^)?" # NN_Signature<>.text;
  let declarations = "static constexpr int64_t kMaxSamples = 4096;";
}

def NN_RandomBitsOp : NN_Op<"random_bits"> {
  let summary = "64 random bits for each counter";
  let description = [{
    Threefry-2x32 with 20 rounds. The low half of each `i64` is its first word.
    A result depends on its key and counter alone, so it is the same on every
    target and thread count, and may serve as a key in turn. A compiled model
    takes each call's seed through an argument marked `nn.seed`.

    ```mlir
    %y = nn.random_bits %key, %counters : (tensor<i64>, tensor<?xi64>) -> tensor<?xi64>
    ```
  }];
  let arguments = (ins NN_IntegerTensor:$key, NN_IntegerTensor:$counters);
  let assemblyFormat = "$key `,` $counters" # NN_Signature<>.text;
}

def NN_ResizableOp : Op<NN_Dialect, "resizable", [MemoryEffects<[MemWrite]>]> {
  let summary = "Let a loop change some extents of a tensor that it carries";
  let description = [{
    Stands in the first region of an `scf.while`, on one of its arguments. A
    compiled model checks that a loop keeps all other extents, and so plans their
    memory ahead.

    ```mlir
    nn.resizable %x axes = [0] : tensor<?x8xf32>
    ```
  }];
  let arguments = (ins NN_Tensor:$input, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "$input" # NN_Key<"axes">.text # "attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def NN_CheckOp : Op<NN_Dialect, "check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fail the call unless every element is true";
  let description = [{
    The other ops clamp their indices and guard their divisors, which keeps them
    pure. This one reports the bad data. `--nn-insert-checks` adds it wherever an
    op requires something of its data.

    ```mlir
    nn.check %valid, "an id is out of range" : tensor<?xi1>
    ```
  }];
  let arguments = (ins NN_BoolTensor:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

#endif // NN_DIALECT_NN_IR_INDEXINGOPS_TD
