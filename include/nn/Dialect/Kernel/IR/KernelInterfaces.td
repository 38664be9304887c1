// What the ops with a tail have in common.

#ifndef NN_DIALECT_KERNEL_IR_KERNELINTERFACES_TD
#define NN_DIALECT_KERNEL_IR_KERNELINTERFACES_TD

include "mlir/IR/OpBase.td"

def Kernel_TailOpInterface : OpInterface<"TailOpInterface"> {
  let cppNamespace = "::mlir::nn::kernel";
  let description = [{
    An op that finishes each point of its result in a scalar region, as
    `linalg.generic` does. The region takes the op's own sums, then one element
    of each tail input, and yields one element of each output. The tail maps
    lead from the result's loops and the symbols to the inputs, then to the
    outputs. Elements that no point reaches keep their value.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::OperandRange", "getTailInputs">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getTailInputsMutable">,
    InterfaceMethod<"", "::mlir::OperandRange", "getOutputs">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getOutputsMutable">,
    InterfaceMethod<"", "::mlir::OperandRange", "getSymbols">,
    InterfaceMethod<"", "::mlir::ArrayAttr", "getTailMaps">,
    InterfaceMethod<"", "void", "setTailMapsAttr",
                    (ins "::mlir::ArrayAttr":$maps)>,
    InterfaceMethod<"", "::mlir::Region &", "getTail">,
  ];
  let extraSharedClassDeclaration = [{
    ::llvm::SmallVector<::mlir::AffineMap> getTailMapsArray() {
      return ::llvm::to_vector($_op.getTailMaps()
          .template getAsValueRange<::mlir::AffineMapAttr>());
    }
    /// How many leading arguments of the tail the op itself provides.
    unsigned getNumSums() {
      return $_op.getTail().getNumArguments() - $_op.getTailInputs().size();
    }
  }];
  let verify = [{ return ::mlir::nn::kernel::verifyTail($_op); }];
}

#endif // NN_DIALECT_KERNEL_IR_KERNELINTERFACES_TD
