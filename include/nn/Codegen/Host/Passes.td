#ifndef NN_CODEGEN_HOST_PASSES_TD
#define NN_CODEGEN_HOST_PASSES_TD

include "nn/Dialect/Kernel/IR/KernelPass.td"

def BufferizePass : Kernel_Pass<"bufferize"> {
  let summary = "Turn the model into a host program on buffers";
  let description = [{
    Replaces the module's one function by an `nnk.host run`, and records the
    signature in the attributes `nn.inputs` and `nn.outputs`. A temporary is an
    `nnk.alloc` if the input shapes decide or bound its size, and else an
    `nnk.reserve`. Within a tile it is an `nnk.scratch`.
  }];
  let options = [Option<"inPlace", "in-place", "bool", "true",
                        "Let elementwise ops overwrite a dead operand">];
}

def OutlinePass : Kernel_Pass<"outline"> {
  let summary = "Turn kernels into functions, one for each distinct body";
}

def PlanMemoryPass : Kernel_Pass<"plan-memory"> {
  let summary = "Place temporaries in one arena and constants in one blob";
  let description = [{
    A module with `nn.shared_weights` gets no blob. Its constants, and the sources of
    each `nnk.packed`, join that list. `nn.recipes` then says how to fill the
    `nn.packed_bytes` of `nnk.base packed`.
  }];
}

def SplitShapesPass : Kernel_Pass<"split-shapes"> {
  let summary = "Move the checks and reports on extents to an nnk.host shapes";
}

def SplitHostPass : Kernel_Pass<"split-host"> {
  let summary = "Cut long host functions into parts that compile quickly";
  let options = [Option<"partSize", "part-size", "unsigned", "48",
                        "The kernel calls and checks in one part">];
}

def LowerHostPass : Kernel_Pass<"lower-host", ["::mlir::LLVM::LLVMDialect"]> {
  let summary = "Give the host program the artifact's calling convention";
  let description = [{
    Runs on unstructured control flow, and leaves `func.func` ops. A failed
    check returns one more than its message's position in `nn.messages`.
    `nn.kernels` names each dispatch, `nn.slots` counts those of the heap, and
    `nn.target` the target.
  }];
}

#endif // NN_CODEGEN_HOST_PASSES_TD
