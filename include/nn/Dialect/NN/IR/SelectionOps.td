//===- SelectionOps.td - Ops that choose by value ----------*- tablegen -*-===//
//
// How much these choose depends on data, and their shapes do not: a result has
// room for the most that there can be, and a slice cuts it to size.
//
//===----------------------------------------------------------------------===//

#ifndef NN_DIALECT_NN_IR_SELECTIONOPS_TD
#define NN_DIALECT_NN_IR_SELECTIONOPS_TD

include "nn/Dialect/NN/IR/NNBase.td"

def NN_CompactOp : NN_Op<"compact"> {
  let summary = "The positions of the true elements, and how many there are";
  let description = [{
    The first `count` of `positions` are in ascending order, and the rest are 0.
    A slice up to `count` has an extent that depends on data, with a bound that
    does not.

    ```mlir
    %positions, %count = nn.compact %mask
        : (tensor<?xi1>) -> (tensor<?xi64>, tensor<i64>)
    ```
  }];
  let arguments = (ins NN_BoolTensor:$mask);
  let results = (outs NN_Tensor:$positions, NN_Tensor:$count);
  let assemblyFormat = "$mask" # NN_Signature<>.text;
}

def NN_PartialSortOp : NN_Op<"partial_sort"> {
  let summary = "`nn.top_k`, with a k that is chosen at run time";
  let description = [{
    With the axis's own extent as `k`, it is a stable sort.

    ```mlir
    %values, %indices = nn.partial_sort %x axis = 1 k = %n smallest
        : (tensor<?x10xf32>) -> (tensor<?x?xf32>, tensor<?x?xi64>)
    ```
  }];
  let arguments = (ins NN_NumberTensor:$input, NN_Int:$axis, Index:$k,
                       UnitAttr:$smallest, UnitAttr:$is_unsigned);
  let results = (outs NN_Tensor:$values, NN_Tensor:$indices);
  let assemblyFormat = "$input" # NN_Key<"axis">.text # NN_Key<"k">.text #
      "oilist(`smallest` $smallest | `unsigned` $is_unsigned)" #
      NN_Signature<"$input">.text;
}

def NN_SuppressOp : NN_Op<"suppress"> {
  let summary = "Non-maximum suppression of boxes";
  let description = [{
    `boxes` is `[batch, n, 4]`, each the lower and then the upper corner, and
    `scores` is `[batch, classes, n]`. For each batch and class, the boxes are
    taken by falling score, equal ones in their order. One is kept unless its
    intersection with a kept box, over their union, is above `overlap`. With
    `above`, only higher scores than that count.

    The result is `[batch, classes, limit]`: the numbers of the kept boxes, and
    then -1.

    ```mlir
    %kept = nn.suppress %boxes, %scores, %overlap above %least limit = %n
        : (tensor<1x?x4xf32>, tensor<1x3x?xf32>, tensor<f32>, tensor<f32>, index)
        -> tensor<1x3x?xi64>
    ```
  }];
  let arguments = (ins NN_FloatTensor:$boxes, NN_FloatTensor:$scores,
                       NN_FloatTensor:$overlap, Optional<NN_FloatTensor>:$above,
                       Index:$limit);
  let assemblyFormat = "$boxes `,` $scores `,` $overlap (`above` $above^)?" #
      NN_Key<"limit">.text # NN_Signature<>.text;
}

#endif // NN_DIALECT_NN_IR_SELECTIONOPS_TD
