//===- RecurrentOps.td - Recurrent layers ------------------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_RECURRENTOPS_TD
#define NN_DIALECT_NN_IR_RECURRENTOPS_TD

include "nn/Dialect/NN/IR/NNBase.td"

// The syntax of optional operands: `key = %value`, in the order of their types.
class NN_OptionalOperands<list<string> keys> {
  string text = !interleave(
      !foreach(key, keys, "(`" # key # "` `=` $" # key # "^)?"), " ");
}

def NN_ActivationsAttr : TypedArrayAttrBase<NN_ActivationAttr, "array of activations">;

class NN_RecurrentOp<string mnemonic, int gates, list<string> extraOperands = [],
                     dag extraAttributes = (ins), string extraKeys = "">
    : NN_Op<mnemonic, [AttrSizedOperandSegments,
                       DeclareOpInterfaceMethods<NN_RecurrentOpInterface>]> {
  let arguments = !con(
      (ins NN_FloatTensor:$input, NN_NumberTensor:$weights,
           NN_NumberTensor:$recurrent_weights,
           Optional<NN_FloatTensor>:$weight_scales,
           Optional<NN_FloatTensor>:$recurrent_scales,
           Optional<NN_FloatTensor>:$bias, Optional<NN_FloatTensor>:$initial_h),
      !dag(ins, !listsplat(Optional<NN_FloatTensor>, !size(extraOperands)),
           extraOperands),
      (ins Optional<NN_IntegerTensor>:$lengths, Optional<NN_BoolTensor>:$mask,
           NN_OrderAttr:$order,
           DefaultValuedAttr<NN_Direction, "Direction::Forward">:$direction,
           OptionalAttr<NN_Float>:$clip,
           OptionalAttr<NN_ActivationsAttr>:$activations,
           UnitAttr:$repeat_masked),
      extraAttributes);
  let results = (outs NN_Tensor:$sequence, NN_Tensor:$final_h);
  let assemblyFormat = "$input `,` $weights `,` $recurrent_weights " #
      NN_OptionalOperands<["weight_scales", "recurrent_scales", "bias",
                           "initial_h"] # extraOperands # ["lengths", "mask"]>.text #
      NN_OrderKey<"order">.text # [{
    oilist(`direction` `=` $direction | `clip` `=` $clip |
           `activations` `=` custom<Activations>($activations) |
           `repeat_masked` $repeat_masked
  }] # extraKeys # ")" # NN_Signature<>.text;
  let builders = [OpBuilder<(ins "const RecurrentLayer &":$layer)>];
  let declarations = "static constexpr unsigned kNumGates = " # gates # ";";
}

def NN_RnnOp : NN_RecurrentOp<"rnn", 1> {
  let summary = "Simple recurrent layer";
  let description = [{
    `h = f(x * W' + h * R' + bias)`, where `f` is `tanh` by default.

    All recurrent layers take the operands below. T is time, N the batch, I the
    input and H the hidden size, G the number of gates, and D is 2 if
    `direction = bidirectional` and 1 otherwise.

    | operand or result | shape | |
    |---|---|---|
    | `input` | `[T, N, I]` | `[N, T, I]` with `order = NTC` |
    | `weights`, `recurrent_weights` | `[D, G*H, I]`, `[D, G*H, H]` | W and R |
    | `weight_scales`, `recurrent_scales` | `[D, G*H]` | with these, W and R are `i8` |
    | `bias` | `[D, G*H]` | default 0 |
    | `initial_h`, `final_h` | `[D, N, H]` | default 0 |
    | `lengths` | `[N]` | in `[0, T]`; later steps are masked |
    | `mask` | `[N, T]` | instead of `lengths`; false steps are masked |
    | `sequence` | `[T, N, D*H]` | in the input's order and time order |

    A masked step keeps the state and outputs 0. With `repeat_masked` it repeats
    the output of the step before it, or 0 if there was none. `clip = C` clamps
    each gate's whole sum to `[-C, C]` before its activation. `activations` lists
    those of the forward pass, then those of the reverse pass.

    With scales, a weight stands for its `i8` value times its row's scale. Each
    row `v` of x and h is then quantized at each step to
    `round(v * (127 / max|v|))`, and the products are summed exactly in `i32`.

    ```mlir
    %y, %h = nn.rnn %x, %w, %r order = TNC clip = 0.5 activations = [sigmoid]
        : (tensor<?x2x3xf32>, tensor<1x4x3xf32>, tensor<1x4x4xf32>)
        -> (tensor<?x2x4xf32>, tensor<1x2x4xf32>)
    ```
  }];
}

def NN_GruOp : NN_RecurrentOp<"gru", 3, ["recurrent_bias"],
    (ins UnitAttr:$linear_before_reset),
    "| `linear_before_reset` $linear_before_reset"> {
  let summary = "Gated recurrent unit layer";
  let description = [{
    The gates are z, r, n, and the activations `[f, g]` default to
    `[sigmoid, tanh]`. `recurrent_bias` (`bRn`) is `[D, H]`. The rest is as in
    `nn.rnn`.

    ```
    z = f(x*Wz' + h*Rz' + bz)
    r = f(x*Wr' + h*Rr' + br)
    n = g(x*Wn' + bn + (r*h)*Rn' + bRn)
    n = g(x*Wn' + bn + r*(h*Rn' + bRn))    with linear_before_reset
    h = (1 - z)*n + z*h
    ```

    ```mlir
    %y, %h = nn.gru %x, %w, %r initial_h = %h0 order = NTC linear_before_reset
        : (tensor<2x?x3xf32>, tensor<1x12x3xf32>, tensor<1x12x4xf32>, tensor<1x2x4xf32>)
        -> (tensor<2x?x4xf32>, tensor<1x2x4xf32>)
    ```
  }];
}

def NN_LstmOp : NN_RecurrentOp<"lstm", 4, ["initial_c", "peephole"],
    (ins UnitAttr:$input_forget), "| `input_forget` $input_forget"> {
  let summary = "Long short-term memory layer";
  let description = [{
    The gates are i, f, g, o, and the activations `[s, a, b]` default to
    `[sigmoid, tanh, tanh]`. `peephole` is `[D, 3*H]`, for i, f and o. `clip` does
    not clamp c. The rest is as in `nn.rnn`.

    ```
    z = x*W' + h*R' + bias
    i = s(zi + Pi*c)
    f = s(zf + Pf*c)                       1 - i with input_forget
    c = f*c + i*a(zg)
    h = s(zo + Po*c) * b(c)
    ```

    ```mlir
    %y, %h, %c = nn.lstm %x, %w, %r bias = %b order = TNC direction = bidirectional
        : (tensor<?x5x3xf32>, tensor<2x16x3xf32>, tensor<2x16x4xf32>, tensor<2x16xf32>)
        -> (tensor<?x5x8xf32>, tensor<2x5x4xf32>, tensor<2x5x4xf32>)
    ```
  }];
  let results = (outs NN_Tensor:$sequence, NN_Tensor:$final_h, NN_Tensor:$final_c);
}

def NN_QuantizedLstmOp : NN_Op<"quantized_lstm", [AttrSizedOperandSegments]> {
  let summary = "LSTM layer on unsigned 8-bit data and signed 8-bit weights";
  let description = [{
    Data is quantized by `Q(v) = clamp(round(v*S + Z), 0, 255)`, ties to even.
    The input arrives quantized with the 0-d `input_scale` and `input_shift`; h,
    the `f32` `initial_h` included, is quantized with `hidden_scale` and
    `hidden_shift`. Weights and `scales` (`[4*H]`) are those of
    `nn.quantize_lstm_weights`. With the sums exact in `i32`, gate `j` receives

    ```
    (sum(xq*Wq) - Zx*sum(Wq)) / (scales[j]*Sx) +
    (sum(hq*Rq) - Zh*sum(Rq)) / (scales[j]*Sh) + bias[j]
    ```

    Activations and c are `f32`, as in `nn.lstm`. The sequence and the final h
    are `(Q(h) - Zh) / Sh`. With `quantized_output` the sequence is `Q(h)`, ready
    for the next layer.

    ```mlir
    %y, %h, %c = nn.quantized_lstm %x, %w, %r scales = %s
        input_scale = %sx input_shift = %zx hidden_scale = %sh hidden_shift = %zh order = TNC
        : (tensor<?x2x3xi8>, tensor<1x16x3xi8>, tensor<1x16x4xi8>, tensor<16xf32>,
           tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>)
        -> (tensor<?x2x4xf32>, tensor<1x2x4xf32>, tensor<1x2x4xf32>)
    ```
  }];
  let arguments = (ins NN_IntegerTensor:$input, NN_IntegerTensor:$weights,
      NN_IntegerTensor:$recurrent_weights, NN_FloatTensor:$scales,
      NN_FloatTensor:$input_scale, NN_FloatTensor:$input_shift,
      NN_FloatTensor:$hidden_scale, NN_FloatTensor:$hidden_shift,
      Optional<NN_FloatTensor>:$bias, Optional<NN_FloatTensor>:$initial_h,
      Optional<NN_FloatTensor>:$initial_c, NN_OrderAttr:$order,
      DefaultValuedAttr<NN_Direction, "Direction::Forward">:$direction,
      UnitAttr:$quantized_output);
  let results = (outs NN_Tensor:$sequence, NN_Tensor:$final_h, NN_Tensor:$final_c);
  let assemblyFormat = "$input `,` $weights `,` $recurrent_weights" #
      NN_Key<"scales">.text # NN_Key<"input_scale">.text #
      NN_Key<"input_shift">.text # NN_Key<"hidden_scale">.text #
      NN_Key<"hidden_shift">.text #
      NN_OptionalOperands<["bias", "initial_h", "initial_c"]>.text #
      NN_OrderKey<"order">.text # [{
    oilist(`direction` `=` $direction | `quantized_output` $quantized_output)
  }] # NN_Signature<>.text;
  let declarations = [{
    /// The operands and attributes that this op shares with `nn.lstm`.
    RecurrentLayer getLayer();
  }];
}

def NN_QuantizeLstmWeightsOp : NN_Op<"quantize_lstm_weights"> {
  let summary = "Derive the weights and scales of `nn.quantized_lstm`";
  let description = [{
    Takes the `[D, 4*H, K]` weights and recurrent weights of every layer in a
    stack. `scales[j] = 127 / max|w[:, j, :]|` over all of them, or 1 if that
    maximum is 0. Each quantized weight is `round(w * scales[j])`, ties to even.

    ```mlir
    %s, %wq, %rq = nn.quantize_lstm_weights %w, %r
        : (tensor<1x16x3xf32>, tensor<1x16x4xf32>)
        -> (tensor<16xf32>, tensor<1x16x3xi8>, tensor<1x16x4xi8>)
    ```
  }];
  let arguments = (ins Variadic<NN_FloatTensor>:$weights);
  let results = (outs NN_Tensor:$scales, Variadic<NN_Tensor>:$quantized);
  let assemblyFormat = "$weights" # NN_Signature<>.text;
  let declarations = [{
    /// Builds the same results from simpler nn ops.
    SmallVector<Value> decompose(OpBuilder &builder);
  }];
}

#endif // NN_DIALECT_NN_IR_RECURRENTOPS_TD
