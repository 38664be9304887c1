// The internal dialect that the code generators share. It is never frozen.

#ifndef NN_DIALECT_KERNEL_IR_KERNELBASE_TD
#define NN_DIALECT_KERNEL_IR_KERNELBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/IR/OpBase.td"

def Kernel_Dialect : Dialect {
  let name = "nnk";
  let summary = "What the back end carries between its passes";
  let description = [{
    This dialect, its passes and the C++ namespace `mlir::nn::kernel` are
    internal, and may change in any release.

    It verifies three attributes on other ops: `nnk.target` on the module,
    `nnk.schedule` on the ops of a kernel, and `nnk.written` on the arguments of
    an `nnk.func`.
  }];
  let cppNamespace = "::mlir::nn::kernel";
  // It verifies the attributes that describe the artifact.
  let dependentDialects = ["::mlir::nn::NNDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let extraClassDeclaration = [{
    void registerAttributes();
  }];
}

def Kernel_Buffer : TypeDef<Kernel_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "an address in an input, an output, the arena or the weights";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits>;

#endif // NN_DIALECT_KERNEL_IR_KERNELBASE_TD
