#ifndef NN_CODEGEN_CPU_PASSES_TD
#define NN_CODEGEN_CPU_PASSES_TD

include "nn/Codegen/Common/TargetOptions.td"

defvar cpuDialects = ["::mlir::nn::kernel::KernelDialect",
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"];

def VectorizePass : Pass<"nnk-vectorize", "::mlir::ModuleOp"> {
  let summary = "Turn kernels into tiled loops over vectors";
  let description = [{
    Each kernel becomes one `nnk.parallel`. A `linalg.generic` that cannot be
    vectorized is left for `--convert-linalg-to-loops`.
  }];
  let dependentDialects = cpuDialects;
  let options = targetOptions;
}

def ApproximateMathPass : Pass<"nnk-approximate-math", "::mlir::ModuleOp"> {
  let summary = "Replace f32 functions by polynomials, and form multiply-adds";
  let dependentDialects = cpuDialects;
}

def SplitTasksPass : Pass<"nnk-split-tasks", "::mlir::ModuleOp"> {
  let summary = "Lower nnk.parallel to the runtime's parallel-for";
  let dependentDialects = cpuDialects;
}

def SplitHostPass : Pass<"nnk-split-host", "::mlir::ModuleOp"> {
  let summary = "Cut long host functions into parts that compile quickly";
  let dependentDialects = cpuDialects;
  let options = [Option<"partSize", "part-size", "unsigned", "48",
                        "The kernel calls and checks in one part">];
}

def LowerHostPass : Pass<"nnk-lower-host", "::mlir::ModuleOp"> {
  let summary = "Give the host program the artifact's calling convention";
  let description = [{
    Runs on unstructured control flow. A failed check returns one more than its
    message's position in `nn.messages`, and `nn.kernels` names each dispatch.
  }];
  let dependentDialects = cpuDialects;
}

def ConvertToLLVMPass : Pass<"nnk-convert-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Convert kernels and host program to the LLVM dialect";
  let dependentDialects = cpuDialects;
}

#endif // NN_CODEGEN_CPU_PASSES_TD
