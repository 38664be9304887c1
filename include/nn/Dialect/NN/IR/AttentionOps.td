//===- AttentionOps.td - Attention and its companions ------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_ATTENTIONOPS_TD
#define NN_DIALECT_NN_IR_ATTENTIONOPS_TD

include "nn/Dialect/NN/IR/NNBase.td"

class NN_Optional<string key> {
  string text = " (`" # key # "` `=` $" # key # "^)? ";
}

def NN_AttentionOp : NN_Op<"attention", [AttrSizedOperandSegments]> {
  let summary = "Scaled dot-product attention";
  let description = [{
    `y = softmax(scores) * value`, with `scores = scale * query * key^T`. The
    operands are [batch, heads, tokens, features]. `key` and `value` may have
    fewer heads, each of which serves that many consecutive heads of `query`.

    The scores then change in this order:

    1. With `soft_cap`, to `soft_cap * tanh(scores / soft_cap)`.
    2. `bias` is added.
    3. `fill`, by default minus infinity, is added where a key is hidden. With
       `replace` it takes the score's place.

    Query `i` sees key `j` if `lowest <= j - i <= highest` and `mask` is true.
    So a `highest` of 0 is causal attention, aligned with the first key, and one
    of keys less queries aligns it with the last. `lowest` makes a sliding
    window. `mask` and `bias` broadcast to [batch, heads, queries, keys].

    A row whose scores are all minus infinity gives NaN, or with `zero_blind` 0.
    With `zero_nan`, so does any row whose softmax is NaN. If `fill` is -1e9 or
    less, a query that sees some key may ignore those that it does not see, even
    their NaN.

    ```mlir
    %y = nn.attention %q, %k, %v mask = %m highest = %n scale = 0.125 zero_blind
        : (tensor<?x8x?x64xf32>, tensor<?x2x?x64xf32>, tensor<?x2x?x32xf32>,
           tensor<?x1x1x?xi1>, index) -> tensor<?x8x?x32xf32>
    ```
  }];
  let arguments = (ins NN_FloatTensor:$query, NN_FloatTensor:$key,
      NN_FloatTensor:$value, Optional<NN_BoolTensor>:$mask,
      Optional<NN_FloatTensor>:$bias, Optional<Index>:$lowest,
      Optional<Index>:$highest, NN_Float:$scale,
      OptionalAttr<NN_Float>:$soft_cap, OptionalAttr<NN_Float>:$fill,
      UnitAttr:$replace, UnitAttr:$zero_blind, UnitAttr:$zero_nan);
  let assemblyFormat = "$query `,` $key `,` $value" # NN_Optional<"mask">.text #
      NN_Optional<"bias">.text # NN_Optional<"lowest">.text #
      NN_Optional<"highest">.text # NN_Key<"scale">.text # [{
    oilist(`soft_cap` `=` $soft_cap | `fill` `=` $fill | `replace` $replace |
           `zero_blind` $zero_blind | `zero_nan` $zero_nan)
  }] # NN_Signature<>.text;
  let builders = [
    OpBuilder<(ins "Value":$query, "Value":$key, "Value":$value, "Value":$mask,
                   "Value":$bias, "Value":$lowest, "Value":$highest,
                   "const Scoring &":$scoring), [{
      auto optional = [&](double number, double usual) {
        return number == usual ? nullptr : $_builder.getF64FloatAttr(number);
      };
      build($_builder, $_state, query, key, value, mask, bias, lowest, highest,
            scoring.scale, optional(scoring.softCap, 0),
            optional(scoring.fill, Scoring().fill), scoring.replace,
            scoring.zeroBlind, scoring.zeroNaN);
    }]>
  ];
  let declarations = [{
    Scoring getScoring() {
      return {getScale(), getSoftCap().value_or(0),
              getFill().value_or(Scoring().fill), getReplace(), getZeroBlind(),
              getZeroNan()};
    }
    /// Builds the same result from simpler nn ops.
    Value decompose(OpBuilder &builder);
  }];
}

def NN_RotaryOp : NN_Op<"rotary"> {
  let summary = "Rotary position embedding";
  let description = [{
    Turns pairs of features. Along the last axis, whose extent is even, a pair
    `(a, b)` becomes `(a * cos - b * sin, b * cos + a * sin)`. Pairs are half the
    axis apart, or with `interleaved` neighbours. `cos` and `sin` broadcast to
    the input, so each element has its own.

    ```mlir
    %y = nn.rotary %x, %cos, %sin
        : (tensor<?x8x?x64xf32>, tensor<?x64xf32>, tensor<?x64xf32>) -> tensor<?x8x?x64xf32>
    ```
  }];
  let arguments = (ins NN_FloatTensor:$input, NN_FloatTensor:$cos,
                       NN_FloatTensor:$sin, UnitAttr:$interleaved);
  let assemblyFormat = "$input `,` $cos `,` $sin (`interleaved` $interleaved^)?" #
      NN_Signature<>.text;
  let declarations = [{
    /// Builds the same result from simpler nn ops.
    Value decompose(OpBuilder &builder);
  }];
}

def NN_LinearAttentionOp : NN_Op<"linear_attention", [AttrSizedOperandSegments]> {
  let summary = "A recurrent layer whose state is a matrix for each head";
  let description = [{
    `query`, `key` and `value` are [batch, tokens, heads, features], with heads
    grouped as in `nn.attention`. The state `S` is [batch, heads of `key`, features
    of `key`, features of `value`], and starts at `initial`, or at zero. Each
    token does this:

    1. With `decay`, which broadcasts to `key`: `S = exp(decay) * S`.
    2. With `rate`, which broadcasts to `value`: `v = rate * (v - S^T * k)`.
    3. `S = S + k * v^T`, and `y = scale * S^T * q`.

    ```mlir
    %y, %last = nn.linear_attention %q, %k, %v decay = %g scale = 0.25
        : (tensor<?x?x4x16xf32>, tensor<?x?x2x16xf32>, tensor<?x?x2x8xf32>,
           tensor<?x?x2x1xf32>) -> (tensor<?x?x4x8xf32>, tensor<?x2x16x8xf32>)
    ```
  }];
  let arguments = (ins NN_FloatTensor:$query, NN_FloatTensor:$key,
      NN_FloatTensor:$value, Optional<NN_FloatTensor>:$initial,
      Optional<NN_FloatTensor>:$decay, Optional<NN_FloatTensor>:$rate,
      NN_Float:$scale);
  let results = (outs NN_Tensor:$output, NN_Tensor:$state);
  let assemblyFormat = "$query `,` $key `,` $value" #
      NN_Optional<"initial">.text # NN_Optional<"decay">.text #
      NN_Optional<"rate">.text # NN_Key<"scale">.text # NN_Signature<>.text;
}

def NN_OverwriteOp : NN_Op<"overwrite"> {
  let summary = "Replace a range along an axis";
  let description = [{
    The input, with `part` in it from `offset` on. They agree in every other
    extent. It takes the time of `part` if nothing else reads the input
    afterwards, and that is a temporary or a cache.

    ```mlir
    %y = nn.overwrite %cache, %rows axis = 1 offset = %n
        : (tensor<?x512x8xf32>, tensor<?x?x8xf32>, index) -> tensor<?x512x8xf32>
    ```
  }];
  let arguments = (ins NN_Tensor:$input, NN_Tensor:$part, NN_Int:$axis,
                       Index:$offset);
  let assemblyFormat = "$input `,` $part" # NN_Key<"axis">.text #
      NN_Key<"offset">.text # NN_Signature<>.text;
}

#endif // NN_DIALECT_NN_IR_ATTENTIONOPS_TD
