//===- QuantizationOps.td - Integers as real numbers -------*- tablegen -*-===//
//
// Constants are not folded through the dequantizing ops, so that weights keep
// their size and products can find their integers.
//
//===----------------------------------------------------------------------===//

#ifndef NN_DIALECT_NN_IR_QUANTIZATIONOPS_TD
#define NN_DIALECT_NN_IR_QUANTIZATIONOPS_TD

include "nn/Dialect/NN/IR/NNBase.td"

class NN_QuantizationOp<string mnemonic, Type inputType, list<Trait> traits,
                        dag extra = (ins), string keys = "">
    : NN_Op<mnemonic, traits> {
  let arguments = !con(
      (ins inputType:$input, NN_FloatTensor:$scale, NN_IntegerTensor:$zero_point),
      extra, (ins UnitAttr:$is_unsigned));
  let assemblyFormat = "$input `,` $scale `,` $zero_point" # keys #
      " (`unsigned` $is_unsigned^)?" # NN_Signature<>.text;
  let declarations = [{
    /// Builds the same result from simpler nn ops.
    Value decompose(OpBuilder &builder);
  }];
}

def NN_QuantizeOp : NN_QuantizationOp<"quantize", NN_FloatTensor, [NN_Elementwise]> {
  let summary = "Round real numbers to integers";
  let description = [{
    `q = round(x / scale) + zero_point`, with ties to even, saturated to the
    type of `zero_point`, which is `i8` or `i16`. NaN gives the lowest value.
    The operands broadcast.

    ```mlir
    %q = nn.quantize %x, %scale, %zero unsigned
        : (tensor<?x8xf32>, tensor<f32>, tensor<i8>) -> tensor<?x8xi8>
    ```
  }];
}

def NN_DequantizeOp
    : NN_QuantizationOp<"dequantize", NN_IntegerTensor, [NN_Elementwise]> {
  let summary = "The real numbers that integers stand for";
  let description = [{
    `y = (q - zero_point) * scale`. The integers have up to 32 bits, and are
    subtracted in 32. The operands broadcast.

    ```mlir
    %y = nn.dequantize %q, %scale, %zero
        : (tensor<4x8xi8>, tensor<8xf32>, tensor<i8>) -> tensor<4x8xf32>
    ```
  }];
}

def NN_DequantizeBlocksOp
    : NN_QuantizationOp<"dequantize_blocks", NN_IntegerTensor, [],
                        (ins NN_Int:$axis, NN_Int:$block),
                        NN_Key<"axis">.text # NN_Key<"block">.text> {
  let summary = "`nn.dequantize`, with a scale for each block along an axis";
  let description = [{
    `y[.., i, ..] = (q[.., i, ..] - zero_point[.., i / block, ..]) *
    scale[.., i / block, ..]`. The last block may be short. Integers of 2 or 4
    bits are `i8` here, and an artifact stores them in the bits that their
    values need.

    ```mlir
    %w = nn.dequantize_blocks %q, %scales, %zeros axis = 1 block = 32
        : (tensor<4x80xi8>, tensor<4x3xf32>, tensor<4x3xi8>) -> tensor<4x80xf32>
    ```
  }];
}

#endif // NN_DIALECT_NN_IR_QUANTIZATIONOPS_TD
