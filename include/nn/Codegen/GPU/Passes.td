#ifndef NN_CODEGEN_GPU_PASSES_TD
#define NN_CODEGEN_GPU_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar gpuDialects = ["::mlir::nn::kernel::KernelDialect",
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::func::FuncDialect", "::mlir::gpu::GPUDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::spirv::SPIRVDialect",
    "::mlir::vector::VectorDialect"];

def DistributePass : Pass<"nnk-distribute", "::mlir::ModuleOp"> {
  let summary = "Spread kernels over workgroups and invocations";
  let description = [{
    Each kernel becomes a `gpu.launch` on flat views of its buffers, or a choice
    between two by its run-time extents.
  }];
  let dependentDialects = gpuDialects;
}

def OutlineShadersPass : Pass<"nnk-outline-shaders", "::mlir::ModuleOp"> {
  let summary = "Move each launch into a module, and call the Vulkan runtime";
  let description = [{
    Views become bindings and a kernel's scalar arguments push constants. The
    module's `nn.shaders` lists the shaders, which the calls refer to by
    position.
  }];
  let dependentDialects = gpuDialects;
}

def LowerDeviceReadsPass : Pass<"nnk-lower-device-reads", "::mlir::ModuleOp"> {
  let summary = "Turn the host program's loads into calls to the Vulkan runtime";
  let description = [{
    Checks on data are looked at after the run, which stays one submission. If a
    branch or a loop depends on data, each load waits for the device instead.
  }];
  let dependentDialects = gpuDialects;
}

def LegalizeShaderMathPass
    : Pass<"nnk-legalize-shader-math", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Rewrite arithmetic that SPIR-V lacks, or leaves imprecise";
  let dependentDialects = gpuDialects;
}

def ConvertToSPIRVPass : Pass<"nnk-convert-to-spirv", "::mlir::ModuleOp"> {
  let summary = "Convert each gpu.module to a spirv.module for Vulkan 1.1";
  let dependentDialects = gpuDialects;
}

def SerializeShadersPass : Pass<"nnk-serialize-shaders", "::mlir::ModuleOp"> {
  let summary = "Replace each spirv.module by its binary in `nn.shaders`";
}

#endif // NN_CODEGEN_GPU_PASSES_TD
