//===- NNDialect.td - The nn dialect -----------------------*- tablegen -*-===//

#ifndef NN_DIALECT_NN_IR_NNDIALECT_TD
#define NN_DIALECT_NN_IR_NNDIALECT_TD

include "mlir/IR/DialectBase.td"

def NN_Dialect : Dialect {
  let name = "nn";
  let cppNamespace = "::mlir::nn";
  let summary = "Neural-network inference on builtin tensors";
  let description = [{
    Ops take and return ranked builtin tensors of `f16`, `bf16`, `f32`, `f64`,
    `i1`, `i8`, `i16`, `i32` or `i64`. Integers are signless: where it matters,
    an op reads them as signed unless it says `unsigned`. Constants are
    `arith.constant`, and extents are `index` values.

    Any extent may be dynamic. A result type may be more or less static than
    its operands imply, as long as the two agree. `--nn-insert-checks` turns
    whatever the verifier cannot decide into run-time checks.

    Elementwise ops broadcast as NumPy does, except that only a static 1
    broadcasts. `f16` and `bf16` are computed and accumulated in `f32`.
  }];

  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::tensor::TensorDialect"
  ];
  let hasCanonicalizer = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;

  let extraClassDeclaration = [{
    /// On a function argument or result: its name, a string.
    static constexpr ::llvm::StringLiteral kNameAttr = "nn.name";
    /// On a function argument or result: its integers are unsigned.
    static constexpr ::llvm::StringLiteral kUnsignedAttr = "nn.unsigned";
    /// On a function argument or result: a string per extent, "" if unnamed.
    static constexpr ::llvm::StringLiteral kDimNamesAttr = "nn.dim_names";
    /// On a function argument and on the result that is fed back to it in the
    /// next call: the number of the pair.
    static constexpr ::llvm::StringLiteral kStateAttr = "nn.state";
    /// On a function argument: what a stream with a context does with it.
    static constexpr ::llvm::StringLiteral kRoleAttr = "nn.role";
    /// A state whose result may take the memory of its argument.
    static constexpr ::llvm::StringLiteral kCacheRole = "cache";
    /// The state that counts the tokens in the caches.
    static constexpr ::llvm::StringLiteral kLengthRole = "length";
    /// An input whose elements are read only while that count is 0.
    static constexpr ::llvm::StringLiteral kOnceRole = "once";
    /// On a function argument of type `tensor<i64>`: it is the seed of the call,
    /// and no input of the compiled model.
    static constexpr ::llvm::StringLiteral kSeedAttr = "nn.seed";
    /// On a layer: no option narrows its weights or its arithmetic.
    static constexpr ::llvm::StringLiteral kKeepFloatAttr = "nn.keep_float";

  private:
    void registerAttributes();
    void registerBytecodeInterface();
    void registerFoldInterface();
    void registerActivationOps();
    void registerAttentionOps();
    void registerBinaryOps();
    void registerContractionOps();
    void registerIndexingOps();
    void registerMovementOps();
    void registerQuantizationOps();
    void registerRecurrentOps();
    void registerReductionOps();
    void registerSelectionOps();
    void registerUnaryOps();
    void registerWindowOps();

  public:
  }];
}

#endif // NN_DIALECT_NN_IR_NNDIALECT_TD
