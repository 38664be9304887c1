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
