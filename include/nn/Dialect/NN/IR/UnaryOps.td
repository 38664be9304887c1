//===- UnaryOps.td - Elementwise math on one operand -------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_UNARYOPS_TD
#define NN_DIALECT_NN_IR_UNARYOPS_TD

include "nn/Dialect/NN/IR/NNBase.td"

let hasFolder = 1 in {
def NN_AbsOp : NN_UnaryOp<"abs", "Absolute value", "`y = |x|`", NN_NumberTensor>;
def NN_NegOp : NN_UnaryOp<"neg", "Negation", "`y = -x`", NN_NumberTensor>;
def NN_SignOp : NN_UnaryOp<"sign", "Sign",
    "`y` is -1, 0 or 1. NaN stays NaN.", NN_NumberTensor>;
def NN_NotOp : NN_UnaryOp<"not", "Logical or bitwise complement", "`y = ~x`",
    NN_BitsTensor, element = "i1">;

def NN_FloorOp : NN_UnaryOp<"floor", "Round down", "`y = floor(x)`">;
def NN_CeilOp : NN_UnaryOp<"ceil", "Round up", "`y = ceil(x)`">;
def NN_RoundOp : NN_UnaryOp<"round", "Round to nearest",
    "`y` is the nearest integer, and the even one of two.">;
}

def NN_ExpOp : NN_UnaryOp<"exp", "Exponential", "`y = e^x`">;
def NN_LogOp : NN_UnaryOp<"log", "Natural logarithm", "`y = ln(x)`">;
def NN_SqrtOp : NN_UnaryOp<"sqrt", "Square root", "`y = sqrt(x)`">;
def NN_RsqrtOp : NN_UnaryOp<"rsqrt", "Reciprocal square root", "`y = 1 / sqrt(x)`">;
def NN_ErfOp : NN_UnaryOp<"erf", "Error function", "`y = erf(x)`">;

def NN_SinOp : NN_UnaryOp<"sin", "Sine", "`y = sin(x)`">;
def NN_CosOp : NN_UnaryOp<"cos", "Cosine", "`y = cos(x)`">;
def NN_TanOp : NN_UnaryOp<"tan", "Tangent", "`y = tan(x)`">;
def NN_AsinOp : NN_UnaryOp<"asin", "Inverse sine", "`y = asin(x)`">;
def NN_AcosOp : NN_UnaryOp<"acos", "Inverse cosine", "`y = acos(x)`">;
def NN_AtanOp : NN_UnaryOp<"atan", "Inverse tangent", "`y = atan(x)`">;
def NN_SinhOp : NN_UnaryOp<"sinh", "Hyperbolic sine", "`y = sinh(x)`">;
def NN_CoshOp : NN_UnaryOp<"cosh", "Hyperbolic cosine", "`y = cosh(x)`">;
def NN_TanhOp : NN_UnaryOp<"tanh", "Hyperbolic tangent", "`y = tanh(x)`">;
def NN_AsinhOp : NN_UnaryOp<"asinh", "Inverse hyperbolic sine", "`y = asinh(x)`">;
def NN_AcoshOp : NN_UnaryOp<"acosh", "Inverse hyperbolic cosine", "`y = acosh(x)`">;
def NN_AtanhOp : NN_UnaryOp<"atanh", "Inverse hyperbolic tangent", "`y = atanh(x)`">;

def NN_CastOp : NN_Op<"cast", [NN_Elementwise]> {
  let summary = "Change the element type";
  let description = [{
    A float becomes an integer by rounding toward zero and saturating; NaN gives
    0. An integer narrows by dropping its high bits. Anything but 0 becomes
    true, and true becomes 1. `from_unsigned` and `to_unsigned` mark an integer
    side as unsigned.

    ```mlir
    %y = nn.cast %x from_unsigned : (tensor<?x8xi8>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins NN_Tensor:$input, TypeAttr:$element_type,
                       UnitAttr:$from_unsigned, UnitAttr:$to_unsigned);
  let assemblyFormat = [{
    $input oilist(`from_unsigned` $from_unsigned | `to_unsigned` $to_unsigned)
    attr-dict `:` `(` type($input) `)` `->`
    custom<TypeAndElement>(type($result), $element_type)
  }];
  let hasFolder = 1;
}

#endif // NN_DIALECT_NN_IR_UNARYOPS_TD
