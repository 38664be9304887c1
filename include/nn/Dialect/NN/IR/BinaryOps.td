//===- BinaryOps.td - Elementwise ops that broadcast -------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_BINARYOPS_TD
#define NN_DIALECT_NN_IR_BINARYOPS_TD

include "nn/Dialect/NN/IR/NNBase.td"

class NN_BinaryOp<string mnemonic, string title, string formula,
                  Type type = NN_NumberTensor, list<Trait> traits = [],
                  bit hasSign = 0, string element = "f32",
                  string resultElement = element>
    : NN_ElementwiseOp<mnemonic, traits> {
  let summary = title;
  let description = formula # "\n\n```mlir\n%y = nn." # mnemonic #
      " %a, %b : (tensor<?x8x" # element # ">, tensor<8x" # element #
      ">) -> tensor<?x8x" # resultElement # ">\n```";
  let arguments = !con((ins type:$lhs, type:$rhs),
                       !if(hasSign, (ins UnitAttr:$is_unsigned), (ins)));
  let assemblyFormat = "$lhs `,` $rhs" #
      !if(hasSign, " (`unsigned` $is_unsigned^)?", "") # [{
    attr-dict `:` custom<SameTypes>(type($lhs), type($rhs), type($result))
  }];
}

let hasFolder = 1 in {
def NN_AddOp : NN_BinaryOp<"add", "Addition", "`y = a + b`", traits = [Commutative]>;
def NN_SubOp : NN_BinaryOp<"sub", "Subtraction", "`y = a - b`">;
def NN_MulOp : NN_BinaryOp<"mul", "Multiplication", "`y = a * b`", traits = [Commutative]>;
def NN_DivOp : NN_BinaryOp<"div", "Division",
    "`y = a / b`. Integers round toward zero, and their divisor must not be 0.",
    hasSign = 1>;
def NN_PowOp : NN_BinaryOp<"pow", "Power",
    "`y = a^b`. A negative base takes an integral exponent. Integers are " #
    "signed, and a negative exponent rounds toward zero.">;
}
def NN_RemOp : NN_BinaryOp<"rem", "Remainder with the sign of the dividend",
    "`y = a - b * trunc(a / b)`. An integer divisor must not be 0.", hasSign = 1>;
def NN_ModOp : NN_BinaryOp<"mod", "Remainder with the sign of the divisor",
    "`y = a - b * floor(a / b)`. An integer divisor must not be 0.", hasSign = 1>;
let hasFolder = 1 in {
def NN_MaximumOp : NN_BinaryOp<"maximum", "The larger of two",
    "`y = max(a, b)`, and NaN if either is.", traits = [Commutative], hasSign = 1>;
def NN_MinimumOp : NN_BinaryOp<"minimum", "The smaller of two",
    "`y = min(a, b)`, and NaN if either is.", traits = [Commutative], hasSign = 1>;
}

let hasFolder = 1 in
class NN_LogicOp<string mnemonic, string formula>
    : NN_BinaryOp<mnemonic, "Logical or bitwise " # mnemonic, formula,
                  NN_BitsTensor, [Commutative], element = "i1">;
def NN_AndOp : NN_LogicOp<"and", "`y = a & b`">;
def NN_OrOp : NN_LogicOp<"or", "`y = a | b`">;
def NN_XorOp : NN_LogicOp<"xor", "`y = a ^ b`">;

def NN_ShiftLeftOp : NN_BinaryOp<"shift_left", "Shift bits left",
    "`y = a << b`. `b` is unsigned, and may shift every bit out.",
    NN_IntegerTensor, element = "i32">;
def NN_ShiftRightOp : NN_BinaryOp<"shift_right", "Shift bits right",
    "`y = a >> b`, filling with the sign, or with 0 if `unsigned`. `b` is " #
    "unsigned, and may shift every bit out.",
    NN_IntegerTensor, hasSign = 1, element = "i32">;

class NN_CompareOp<string mnemonic, string title, string formula, bit ordered = 1>
    : NN_BinaryOp<mnemonic, title, formula, !if(ordered, NN_NumberTensor, NN_Tensor),
                  hasSign = ordered, resultElement = "i1"> {
  let shapeRuleDeclaration = [{
    static LogicalResult shapeRule(ShapeContext &context, Adaptor op) {
      return detail::comparisonRule(context, op.getOperands());
    }
  }];
}
def NN_EqualOp : NN_CompareOp<"equal", "Equality", "`y = a == b`", 0>;
def NN_NotEqualOp : NN_CompareOp<"not_equal", "Inequality",
    "`y = a != b`. This is the one comparison that NaN makes true.", 0>;
def NN_GreaterOp : NN_CompareOp<"greater", "Greater than", "`y = a > b`">;
def NN_GreaterEqualOp : NN_CompareOp<"greater_equal", "At least", "`y = a >= b`">;
def NN_LessOp : NN_CompareOp<"less", "Less than", "`y = a < b`">;
def NN_LessEqualOp : NN_CompareOp<"less_equal", "At most", "`y = a <= b`">;

def NN_SelectOp : NN_Op<"select", [NN_Elementwise]> {
  let summary = "Choose elementwise";
  let description = [{
    `y = condition ? a : b`

    ```mlir
    %y = nn.select %condition, %a, %b
        : (tensor<?x1xi1>, tensor<?x8xf32>, tensor<f32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins NN_BoolTensor:$condition, NN_Tensor:$on_true,
                       NN_Tensor:$on_false);
  let assemblyFormat = "$condition `,` $on_true `,` $on_false" # NN_Signature<>.text;
  let hasFolder = 1;
}

#endif // NN_DIALECT_NN_IR_BINARYOPS_TD
