//===- ReductionOps.td - Reductions and normalizations -----*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_REDUCTIONOPS_TD
#define NN_DIALECT_NN_IR_REDUCTIONOPS_TD

include "nn/Dialect/NN/IR/NNBase.td"

class NN_ReduceOp<string mnemonic, string title, string formula, Type type,
                  bit hasSign = 0> : NN_Op<mnemonic> {
  let summary = title;
  let description = formula #
      " The axes are dropped, or with `keep_dims` left with extent 1." #
      "\n\n```mlir\n%y = nn." # mnemonic #
      " %x axes = [1, 2] : (tensor<?x4x5x3xf32>) -> tensor<?x3xf32>\n```";
  let arguments = !con(
      (ins type:$input, DenseI64ArrayAttr:$axes, UnitAttr:$keep_dims),
      !if(hasSign, (ins UnitAttr:$is_unsigned), (ins)));
  let assemblyFormat = "$input" # NN_Key<"axes">.text #
      "oilist(`keep_dims` $keep_dims" #
      !if(hasSign, " | `unsigned` $is_unsigned", "") # ")" # NN_Signature<>.text;
  let shapeRuleDeclaration = [{
    static LogicalResult shapeRule(ShapeContext &context, Adaptor op) {
      return detail::reductionRule(context, op.getInput(), op.getAxes(),
                                   op.getKeepDims());
    }
  }];
  let hasFolder = 1;
}

def NN_SumOp : NN_ReduceOp<"sum", "Sum over axes",
    "The sum of no elements is 0.", NN_NumberTensor>;
def NN_ProdOp : NN_ReduceOp<"prod", "Product over axes",
    "The product of no elements is 1.", NN_NumberTensor>;
def NN_MeanOp : NN_ReduceOp<"mean", "Average over axes",
    "The sum divided by the number of elements.", NN_FloatTensor>;
def NN_MaxOp : NN_ReduceOp<"max", "Maximum over axes",
    "Starts from the lowest value, propagates NaN, and on `i1` is \"any\".",
    NN_Tensor, 1>;
def NN_MinOp : NN_ReduceOp<"min", "Minimum over axes",
    "Starts from the highest value, propagates NaN, and on `i1` is \"all\".",
    NN_Tensor, 1>;

class NN_ArgOp<string mnemonic, string what> : NN_Op<mnemonic> {
  let summary = "The index of the " # what # " along an axis";
  let description = "Takes the first winner, or with `last` the last. NaN " #
      "beats every number. The axis must not be empty." #
      "\n\n```mlir\n%y = nn." # mnemonic #
      " %x axis = 1 keep_dims : (tensor<?x10xf32>) -> tensor<?x1xi64>\n```";
  let arguments = (ins NN_NumberTensor:$input, NN_Int:$axis, UnitAttr:$keep_dims,
                       UnitAttr:$last, UnitAttr:$is_unsigned);
  let assemblyFormat = "$input" # NN_Key<"axis">.text # [{
    oilist(`keep_dims` $keep_dims | `last` $last | `unsigned` $is_unsigned)
  }] # NN_Signature<>.text;
}
def NN_ArgmaxOp : NN_ArgOp<"argmax", "maximum">;
def NN_ArgminOp : NN_ArgOp<"argmin", "minimum">;

def NN_TopKOp : NN_Op<"top_k"> {
  let summary = "The k largest elements along an axis, and their indices";
  let description = [{
    Sorted, largest first; with `smallest`, the other way. Equal elements keep
    their order, and NaN is larger than every number.

    ```mlir
    %values, %indices = nn.top_k %x axis = 1 k = 3
        : (tensor<?x10xf32>) -> (tensor<?x3xf32>, tensor<?x3xi64>)
    ```
  }];
  let arguments = (ins NN_NumberTensor:$input, NN_Int:$axis, NN_Int:$k,
                       UnitAttr:$smallest, UnitAttr:$is_unsigned);
  let results = (outs NN_Tensor:$values, NN_Tensor:$indices);
  let assemblyFormat = "$input" # NN_Key<"axis">.text # NN_Key<"k">.text #
      "oilist(`smallest` $smallest | `unsigned` $is_unsigned)" # NN_Signature<>.text;
}

// Works along `axis`, and keeps the input's type.
class NN_AlongAxisOp<string mnemonic, string title, string formula,
                     dag attributes = (ins), string keys = "",
                     string sample = "", Type type = NN_FloatTensor>
    : NN_Op<mnemonic> {
  let summary = title;
  let description = formula # "\n\n```mlir\n%y = nn." # mnemonic #
                    " %x axis = 1" # sample # " : tensor<?x10xf32>\n```";
  let arguments = !con((ins type:$input, NN_Int:$axis), attributes);
  let assemblyFormat = "$input" # NN_Key<"axis">.text # keys #
      " attr-dict `:` custom<SameTypes>(type($input), type($result))";
}

def NN_SoftmaxOp : NN_AlongAxisOp<"softmax", "Softmax along an axis",
    "`y = e^(x - max(x)) / sum(e^(x - max(x)))`">;
def NN_LogSoftmaxOp : NN_AlongAxisOp<"log_softmax", "Logarithm of the softmax",
    "`y = x - max(x) - ln(sum(e^(x - max(x))))`">;
def NN_LayerNormOp : NN_AlongAxisOp<"layer_norm", "Standardize the trailing axes",
    "`y = (x - mean(x)) / sqrt(variance(x) + epsilon)`, over `axis` and every " #
    "axis after it.", (ins NN_Float:$epsilon), NN_Key<"epsilon">.text,
    " epsilon = 1.0e-5">;
def NN_RmsNormOp : NN_AlongAxisOp<"rms_norm", "Scale the trailing axes to a mean square of 1",
    "`y = x / sqrt(mean(x^2) + epsilon)`, over `axis` and every axis after it.",
    (ins NN_Float:$epsilon), NN_Key<"epsilon">.text, " epsilon = 1.0e-5">;
def NN_NormalizeOp : NN_AlongAxisOp<"normalize", "Scale to unit length along an axis",
    "`y = x / (sqrt(sum(x^2)) + epsilon)`", (ins NN_Float:$epsilon),
    NN_Key<"epsilon">.text, " epsilon = 1.0e-5">;
def NN_LrnOp : NN_AlongAxisOp<"lrn", "Local response normalization",
    "`y[c] = x[c] * (bias + alpha * sum(x[i]^2))^-beta`, for `i` from " #
    "`c - (size - 1) / 2` to `c + size / 2`. `alpha` is not divided by `size`.",
    (ins NN_Int:$size, NN_Float:$bias, NN_Float:$alpha, NN_Float:$beta),
    NN_Key<"size">.text # NN_Key<"bias">.text # NN_Key<"alpha">.text #
    NN_Key<"beta">.text, " size = 5 bias = 2.0 alpha = 1.0e-4 beta = 0.75">;
def NN_CumsumOp : NN_AlongAxisOp<"cumsum", "Running sum along an axis",
    "`y[i] = x[0] + .. + x[i]`. `exclusive` leaves `x[i]` out, and `reverse` " #
    "sums from the end.", (ins UnitAttr:$exclusive, UnitAttr:$reverse),
    "oilist(`exclusive` $exclusive | `reverse` $reverse)", " exclusive",
    NN_NumberTensor>;

#endif // NN_DIALECT_NN_IR_REDUCTIONOPS_TD
