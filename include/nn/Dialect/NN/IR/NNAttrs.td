//===- NNAttrs.td - Attributes of the nn dialect -----------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_NNATTRS_TD
#define NN_DIALECT_NN_IR_NNATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "nn/Dialect/NN/IR/NNDialect.td"

// The numbers of the cases are part of the bytecode: only append.
class NN_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::nn";
}

def NN_PadMode : NN_Enum<"PadMode", "what fills the padding", [
  I32EnumAttrCase<"Constant", 0, "constant">,
  I32EnumAttrCase<"Edge", 1, "edge">,
  I32EnumAttrCase<"Reflect", 2, "reflect">,
  I32EnumAttrCase<"Wrap", 3, "wrap">]>;

def NN_ScatterReduction : NN_Enum<"ScatterReduction", "how updates combine", [
  I32EnumAttrCase<"None", 0, "none">,
  I32EnumAttrCase<"Add", 1, "add">,
  I32EnumAttrCase<"Mul", 2, "mul">,
  I32EnumAttrCase<"Max", 3, "max">,
  I32EnumAttrCase<"Min", 4, "min">]>;

def NN_Rounding : NN_Enum<"Rounding", "whether a partial window counts", [
  I32EnumAttrCase<"Floor", 0, "floor">,
  I32EnumAttrCase<"Ceil", 1, "ceil">,
  I32EnumAttrCase<"CoverAll", 2, "cover_all">]>;

def NN_Divisor : NN_Enum<"Divisor", "the cells that an average counts", [
  I32EnumAttrCase<"Real", 0, "real">,
  I32EnumAttrCase<"Padded", 1, "padded">,
  I32EnumAttrCase<"Window", 2, "window">]>;

def NN_Direction : NN_Enum<"Direction", "the way a layer walks time", [
  I32EnumAttrCase<"Forward", 0, "forward">,
  I32EnumAttrCase<"Reverse", 1, "reverse">,
  I32EnumAttrCase<"Bidirectional", 2, "bidirectional">]>;

def NN_ActivationKind : NN_Enum<"ActivationKind", "a gate's function", [
  I32EnumAttrCase<"Sigmoid", 0, "sigmoid">,
  I32EnumAttrCase<"Tanh", 1, "tanh">,
  I32EnumAttrCase<"Relu", 2, "relu">,
  I32EnumAttrCase<"Affine", 3, "affine">,
  I32EnumAttrCase<"LeakyRelu", 4, "leaky_relu">,
  I32EnumAttrCase<"ThresholdRelu", 5, "threshold_relu">,
  I32EnumAttrCase<"ScaledTanh", 6, "scaled_tanh">,
  I32EnumAttrCase<"HardSigmoid", 7, "hard_sigmoid">,
  I32EnumAttrCase<"Elu", 8, "elu">,
  I32EnumAttrCase<"Softsign", 9, "softsign">,
  I32EnumAttrCase<"Softplus", 10, "softplus">]> {
  let genSpecializedAttr = 0;
}

def NN_OrderAttr : AttrDef<NN_Dialect, "Order"> {
  let mnemonic = "order";
  let summary = "The names of a tensor's axes, outermost first";
  let description = [{
    A name is a capital letter, and `_` is an anonymous axis. N is the batch and
    C the channels; on weights, N is the output and C the input features. The
    other axes are spatial. Lists with an entry per spatial axis, such as
    strides, follow the alphabet (D, H, W), so that changing an order changes
    storage and never meaning. Inside an op, an order is written bare.

    ```mlir
    #nn.order<NHWC>
    ```
  }];
  let parameters = (ins StringRefParameter<"one character per axis">:$axes);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let constBuilderCall = "::mlir::nn::OrderAttr::get($_builder.getContext(), $0)";
  let extraClassDeclaration = [{
    /// NCW, NCHW or NCDHW.
    static OrderAttr getChannelsFirst(MLIRContext *context, unsigned spatialRank);
    /// NWC, NHWC or NDHWC.
    static OrderAttr getChannelsLast(MLIRContext *context, unsigned spatialRank);

    int64_t getRank() const { return getAxes().size(); }
    bool contains(char name) const { return getAxes().contains(name); }
    /// The position of the axis `name`, which must be present.
    int64_t indexOf(char name) const { return getAxes().find(name); }
    /// The positions of the axes other than N and C, in alphabetical order.
    SmallVector<int64_t> getSpatialAxes() const;
    /// Whether both orders name every axis, and use the same names.
    bool isPermutationOf(OrderAttr other) const;
    /// The permutation with which `nn.transpose` turns this order into `other`.
    SmallVector<int64_t> getPermutationTo(OrderAttr other) const;
    /// The order of the result of `nn.transpose`.
    OrderAttr permute(ArrayRef<int64_t> permutation) const;
  }];
}

def NN_ActivationAttr : AttrDef<NN_Dialect, "Activation"> {
  let mnemonic = "activation";
  let summary = "The activation of a recurrent layer's gate";
  let description = [{
    One of `sigmoid`, `tanh`, `relu`, `softsign`, `softplus`, `elu(alpha)`,
    `leaky_relu(slope)`, `threshold_relu(threshold)`,
    `hard_sigmoid(slope, offset)`, `affine(scale, bias)` and
    `scaled_tanh(alpha, beta)`, which is `alpha * tanh(beta * x)`. Inside an op,
    an activation is written bare.

    ```mlir
    #nn.activation<hard_sigmoid(0.2, 0.5)>
    ```
  }];
  let parameters = (ins "ActivationKind":$kind, "FloatAttr":$alphaAttr,
                        "FloatAttr":$betaAttr);
  let skipDefaultBuilders = 1;
  let builders = [AttrBuilder<(ins "ActivationKind":$kind,
      CArg<"double", "0">:$alpha, CArg<"double", "0">:$beta)>];
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// How many of alpha and beta `kind` takes. The others are stored as 0.
    static unsigned getNumParameters(ActivationKind kind);
    double getAlpha() const { return getAlphaAttr().getValueAsDouble(); }
    double getBeta() const { return getBetaAttr().getValueAsDouble(); }
  }];
}

#endif // NN_DIALECT_NN_IR_NNATTRS_TD
