#ifndef NN_CODEGEN_GPU_PASSES_TD
#define NN_CODEGEN_GPU_PASSES_TD

include "nn/Dialect/Kernel/IR/KernelPass.td"

class GPU_Pass<string name> : Kernel_Pass<name, ["::mlir::gpu::GPUDialect",
    "::mlir::spirv::SPIRVDialect", "::mlir::vector::VectorDialect"]>;

def ScheduleGpuPass : Kernel_Pass<"schedule-gpu"> {
  let summary = "Choose how each op of a kernel runs on a GPU";
  let description = [{
    Sets `nnk.schedule` where an op has none. Does nothing if the target is a
    CPU.
  }];
}

def JoinStepsPass : Kernel_Pass<"join-steps"> {
  let summary = "Make one GPU kernel of a small recurrent layer's loop";
  let description = [{
    The loop's states are then updated in place. Does nothing if the target is a
    CPU.
  }];
}

def FallBackPass : Kernel_Pass<"fall-back"> {
  let summary = "Hand the kernels of a module for `webgpu,wasm32` to wasm32";
  let description = [{
    They lose their schedules, and the module its target. Does nothing for any
    other target.
  }];
}

def DistributePass : GPU_Pass<"distribute"> {
  let summary = "Spread scheduled ops over workgroups and invocations";
  let description = [{
    Each kernel becomes a `gpu.launch` on flat views of its buffers, or a choice
    among several by its run-time extents and by the device.
  }];
}

def OutlineShadersPass : GPU_Pass<"outline-shaders"> {
  let summary = "Move each launch into a module, and call the Vulkan runtime";
  let description = [{
    Views become bindings and a kernel's scalar arguments push constants. The
    module's `nn.shaders` lists the shaders, which the calls refer to by
    position.
  }];
}

def LowerDeviceReadsPass : GPU_Pass<"lower-device-reads"> {
  let summary = "Turn the host program's loads into calls to the Vulkan runtime";
  let description = [{
    Checks on data are looked at after the run, which stays one submission. If a
    branch or a loop depends on data, each load waits for the device instead.
  }];
}

def LegalizeShaderMathPass
    : Pass<"nnk-legalize-shader-math", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Rewrite arithmetic that SPIR-V lacks, or leaves imprecise";
  let dependentDialects = ["::mlir::arith::ArithDialect",
      "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
      "::mlir::vector::VectorDialect"];
}

def AddShaderFormsPass : GPU_Pass<"add-shader-forms"> {
  let summary = "Give shaders fallbacks that need less of a device";
  let description = [{
    One computes on 32-bit words alone. Another also has at most four bindings.
    Only shaders that a model cannot do without get them. For WebGPU, each
    shader instead becomes the form that its default limits allow, and keeps
    f16 as a variant.
  }];
}

def WidenBooleansPass
    : Pass<"nnk-widen-booleans", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Make ops that take a boolean for a number work on 32 bits";
  let description = [{
    Neither SPIR-V nor WGSL orders, divides or shifts booleans, or gives them a
    sign. Canonicalization makes such ops, so none may follow this pass.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def ConvertToSPIRVPass : GPU_Pass<"convert-to-spirv"> {
  let summary = "Convert each gpu.module to a spirv.module for Vulkan 1.1";
}

def SerializeShadersPass : GPU_Pass<"serialize-shaders"> {
  let summary = "Replace each spirv.module by its binary in `nn.shaders`";
}

def EmitWGSLPass : Pass<"nnk-emit-wgsl", "::mlir::ModuleOp"> {
  let summary = "Replace each gpu.module by its WGSL text in `nn.shaders`";
}

#endif // NN_CODEGEN_GPU_PASSES_TD
