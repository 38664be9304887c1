//===- NNBase.td - Base classes of the nn ops --------------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_NNBASE_TD
#define NN_DIALECT_NN_IR_NNBASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "nn/Dialect/NN/IR/NNAttrs.td"
include "nn/Dialect/NN/IR/NNInterfaces.td"

class NN_TensorOf<string predicate, string summary>
    : Type<CPred<"::mlir::nn::" # predicate # "($_self)">, summary,
           "::mlir::RankedTensorType">;

def NN_Tensor : NN_TensorOf<"isTensor", "ranked tensor of floats, integers or i1">;
def NN_NumberTensor : NN_TensorOf<"isNumberTensor", "ranked tensor of floats or integers">;
def NN_FloatTensor : NN_TensorOf<"isFloatTensor", "ranked tensor of floats">;
def NN_IntegerTensor : NN_TensorOf<"isIntegerTensor", "ranked tensor of integers">;
def NN_BitsTensor : NN_TensorOf<"isBitsTensor", "ranked tensor of integers or i1">;
def NN_BoolTensor : NN_TensorOf<"isBoolTensor", "ranked tensor of i1">;

// Accessors and builders see a plain `double` and a signed `int64_t`.
def NN_Float : FloatAttrBase<F64, "64-bit float attribute"> {
  let returnType = "double";
  let convertFromStorage = "$_self.getValueAsDouble()";
}
def NN_Int : TypedSignlessIntegerAttrBase<I64, "int64_t", "64-bit integer attribute"> {
  let convertFromStorage = "$_self.getInt()";
}

def NN_Elementwise : NativeOpTrait<"Elementwise"> {
  let cppNamespace = "::mlir::nn";
}

// Verified before the type constraints, which cannot say what to write instead.
def NN_ExplainsTypes : NativeOpTrait<"ExplainsTypes">, StructuralOpTrait {
  let cppNamespace = "::mlir::nn";
}

// The syntax ` key = value`.
class NN_Key<string key> { string text = " `" # key # "` `=` $" # key # " "; }
class NN_OrderKey<string key> {
  string text = " `" # key # "` `=` custom<Order>($" # key # ") ";
}
// A list of numbers (`static_<key>`) and index values (`<key>`).
class NN_MixedKey<string key> {
  string text = " `" # key # "` `=` custom<DynamicIndexList>($" # key #
                ", $static_" # key # ") ";
}
class NN_Signature<string typed = "operands"> {
  string text = " attr-dict `:` functional-type(" # typed # ", results)";
}

// A pure op. Its one hand-written method, `shapeRule`, serves the verifier,
// type inference, reification and the run-time checks.
class NN_Op<string mnemonic, list<Trait> traits = []>
    : Op<NN_Dialect, mnemonic, traits # [
        Pure, NN_ExplainsTypes, NN_ShapeRuleOpInterface,
        DeclareOpInterfaceMethods<InferTypeOpInterface, ["refineReturnTypes"]>,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]> {
  let results = (outs NN_Tensor:$result);

  code declarations = "";
  code definitions = "";
  code shapeRuleDeclaration = [{
    static LogicalResult shapeRule(ShapeContext &context, Adaptor op);
  }];
  let extraClassDeclaration = shapeRuleDeclaration # declarations;
  let extraClassDefinition = definitions # [{
    LogicalResult $cppClass::inferReturnTypes(
        MLIRContext *context, std::optional<Location>, ValueRange operands,
        DictionaryAttr attributes, OpaqueProperties properties, RegionRange,
        SmallVectorImpl<Type> &types) {
      detail::inferTypes(context, operands, }] # !size(results) # [{, types,
                         [&](ShapeContext &shapes) {
        return shapeRule(shapes, Adaptor(operands, attributes, properties));
      });
      return success();
    }
    LogicalResult $cppClass::refineReturnTypes(
        MLIRContext *, std::optional<Location> location, ValueRange operands,
        DictionaryAttr attributes, OpaqueProperties properties, RegionRange,
        SmallVectorImpl<Type> &types) {
      return detail::refineTypes(getOperationName(), location, operands, types,
                                 [&](ShapeContext &shapes) {
        return shapeRule(shapes, Adaptor(operands, attributes, properties));
      });
    }
    LogicalResult $cppClass::reifyResultShapes(
        OpBuilder &builder, ReifiedRankedShapedTypeDims &shapes) {
      return detail::reifyShapes(*this, builder, shapes);
    }
  }];
}

// Broadcasts its operands, and keeps their element type.
class NN_ElementwiseOp<string mnemonic, list<Trait> traits = []>
    : NN_Op<mnemonic, traits # [NN_Elementwise]> {
  let shapeRuleDeclaration = [{
    static LogicalResult shapeRule(ShapeContext &context, Adaptor op) {
      return detail::elementwiseRule(context, op.getOperands());
    }
  }];
}

// `keys` is the syntax of `attributes`, and `sample` shows it in the example.
class NN_UnaryOp<string mnemonic, string title, string formula,
                 Type type = NN_FloatTensor, dag attributes = (ins),
                 string keys = "", string sample = "", string element = "f32">
    : NN_ElementwiseOp<mnemonic> {
  let summary = title;
  let description = formula # "\n\n```mlir\n%y = nn." # mnemonic # " %x" #
                    sample # " : tensor<?x8x" # element # ">\n```";
  let arguments = !con((ins type:$input), attributes);
  let assemblyFormat = "$input" # keys # [{
    attr-dict `:` custom<SameTypes>(type($input), type($result))
  }];
}

#endif // NN_DIALECT_NN_IR_NNBASE_TD
