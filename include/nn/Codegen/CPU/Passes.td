#ifndef NN_CODEGEN_CPU_PASSES_TD
#define NN_CODEGEN_CPU_PASSES_TD

include "nn/Dialect/Kernel/IR/KernelPass.td"

class CPU_Pass<string name> : Kernel_Pass<name,
    ["::mlir::LLVM::LLVMDialect", "::mlir::vector::VectorDialect"]>;

def ScheduleCpuPass : Kernel_Pass<"schedule-cpu"> {
  let summary = "Choose how each op of a kernel runs on a CPU";
  let description = [{
    Sets `nnk.schedule` where an op has none, and a tiling on the kernels where one
    pays. Does nothing if the target is a GPU.
  }];
}

def VectorizePass : CPU_Pass<"vectorize"> {
  let summary = "Turn scheduled ops into loops over vectors";
  let description = [{
    Each kernel becomes one `nnk.parallel`. A `linalg.generic` that has no
    schedule, or whose body cannot run on vectors, is left for
    `--convert-linalg-to-loops`.
  }];
}

def ApproximateMathPass : CPU_Pass<"approximate-math"> {
  let summary = "Replace f32 functions by polynomials, and form multiply-adds";
}

def SplitTasksPass : CPU_Pass<"split-tasks"> {
  let summary = "Lower nnk.parallel to the runtime's parallel-for";
}

def ConvertToLLVMPass : CPU_Pass<"convert-to-llvm"> {
  let summary = "Convert kernels and host program to the LLVM dialect";
}

#endif // NN_CODEGEN_CPU_PASSES_TD
