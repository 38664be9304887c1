//===- ActivationOps.td - Activations, scales and biases ---*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_ACTIVATIONOPS_TD
#define NN_DIALECT_NN_IR_ACTIVATIONOPS_TD

include "nn/Dialect/NN/IR/NNBase.td"

def NN_SigmoidOp : NN_UnaryOp<"sigmoid", "Logistic function", "`y = 1 / (1 + e^-x)`">;
def NN_SoftsignOp : NN_UnaryOp<"softsign", "Softsign", "`y = x / (1 + |x|)`">;
let hasFolder = 1 in
def NN_ReluOp : NN_UnaryOp<"relu", "Rectifier",
    "`y = x < 0 ? 0 : x`, so NaN stays NaN.", NN_NumberTensor>;

def NN_LeakyReluOp : NN_UnaryOp<"leaky_relu", "Leaky rectifier",
    "`y = x < 0 ? slope * x : x`", NN_FloatTensor,
    (ins NN_Float:$slope), NN_Key<"slope">.text, " slope = 0.25">;
let hasFolder = 1 in {
def NN_ClippedReluOp : NN_UnaryOp<"clipped_relu", "Capped rectifier",
    "`y = min(relu(x), cap)`. NaN stays NaN.", NN_FloatTensor,
    (ins NN_Float:$cap), NN_Key<"cap">.text, " cap = 6.0">;
def NN_ThresholdReluOp : NN_UnaryOp<"threshold_relu", "Thresholded rectifier",
    "`y = x > threshold ? x : 0`", NN_FloatTensor,
    (ins NN_Float:$threshold), NN_Key<"threshold">.text, " threshold = 0.5">;
}
def NN_EluOp : NN_UnaryOp<"elu", "Exponential linear unit",
    "`y = x < 0 ? alpha * (e^x - 1) : x`. `alpha` defaults to 1.", NN_FloatTensor,
    (ins DefaultValuedAttr<NN_Float, "1.0">:$alpha),
    "(`alpha` `=` $alpha^)?", " alpha = 0.5">;
def NN_HardSigmoidOp : NN_UnaryOp<"hard_sigmoid", "Piecewise linear sigmoid",
    "`y = clamp(slope * x + offset, 0, 1)`. NaN stays NaN.", NN_FloatTensor,
    (ins NN_Float:$slope, NN_Float:$offset),
    NN_Key<"slope">.text # NN_Key<"offset">.text, " slope = 0.2 offset = 0.5">;
def NN_SoftplusOp : NN_UnaryOp<"softplus", "Smooth rectifier",
    "`y = ln(1 + e^(beta * x)) / beta`, without overflow. `beta` defaults to 1.",
    NN_FloatTensor, (ins DefaultValuedAttr<NN_Float, "1.0">:$beta),
    "(`beta` `=` $beta^)?", " beta = 2.0">;
def NN_GeluOp : NN_UnaryOp<"gelu", "Gaussian error linear unit",
    "`y = x * (1 + erf(x / sqrt(2))) / 2`. With `approximate`, " #
    "`tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))` replaces the erf.",
    NN_FloatTensor, (ins UnitAttr:$approximate),
    "(`approximate` $approximate^)?", " approximate">;

def NN_ScalarAffineOp : NN_UnaryOp<"scalar_affine", "Scale and shift by numbers",
    "`y = scale * x + bias`. `scale` defaults to 1 and `bias` to 0.",
    NN_FloatTensor,
    (ins DefaultValuedAttr<NN_Float, "1.0">:$scale,
         DefaultValuedAttr<NN_Float, "0.0">:$bias),
    " oilist(`scale` `=` $scale | `bias` `=` $bias)", " scale = 4.0 bias = 5.0"> {
  let hasFolder = 1;
}

def NN_ReluGradOp : NN_ElementwiseOp<"relu_grad"> {
  let summary = "Gradient of the rectifier";
  let description = [{
    `dx = x > 0 ? dy : 0`. This selects and does not multiply: where `x` is 0 or
    NaN the result is 0, whatever `dy` holds.

    ```mlir
    %dx = nn.relu_grad %dy, %x : tensor<3x3xf32>
    ```
  }];
  let arguments = (ins NN_FloatTensor:$gradient, NN_FloatTensor:$input);
  let assemblyFormat = [{
    $gradient `,` $input attr-dict `:`
    custom<SameTypes>(type($gradient), type($input), type($result))
  }];
}

class NN_AxiswiseOp<string mnemonic, string title, string formula>
    : NN_Op<mnemonic> {
  let summary = title;
  let description = formula # ", where `c` runs along the named axis." #
      "\n\n```mlir\n%y = nn." # mnemonic # " %x, %v order = NHWC axis = C\n" #
      "    : (tensor<?x4x5x3xf32>, tensor<3xf32>) -> tensor<?x4x5x3xf32>\n```";
  let arguments = (ins NN_NumberTensor:$input, NN_NumberTensor:$values,
                       NN_OrderAttr:$order, StrAttr:$axis);
  let assemblyFormat = "$input `,` $values" # NN_OrderKey<"order">.text #
                       "`axis` `=` custom<AxisName>($axis)" # NN_Signature<>.text;
  let builders = [
    // Calls the axis at `position` C, and leaves the others anonymous.
    OpBuilder<(ins "Value":$input, "Value":$values, "int64_t":$position), [{
      build($_builder, $_state, input, values,
            detail::getOrderWithChannelsAt(input, position), "C");
    }]>
  ];
  let declarations = [{
    int64_t getAxisPosition() { return getOrder().indexOf(getAxis().front()); }
  }];
  let hasFolder = 1;
}

def NN_AxiswiseScaleOp : NN_AxiswiseOp<"axiswise_scale",
    "Multiply by a vector along one axis", "`y[.., c, ..] = x[.., c, ..] * v[c]`">;
def NN_AxiswiseBiasOp : NN_AxiswiseOp<"axiswise_bias",
    "Add a vector along one axis", "`y[.., c, ..] = x[.., c, ..] + v[c]`">;

#endif // NN_DIALECT_NN_IR_ACTIVATIONOPS_TD
