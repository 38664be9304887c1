// The passes that take outlined kernels to SPIR-V or WGSL, and make their host
// program drive the device.

#ifndef NN_CODEGEN_GPU_PASSES_H
#define NN_CODEGEN_GPU_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::nn::kernel {

/// On a module: for each shader, a dictionary of its `name`, its numbers of
/// `bindings`, `push_words` and `shared_bytes`, and in the end its SPIR-V
/// `code` or its `wgsl`. It may also have `scratch_bytes`, and the other fields
/// of the runtime's Shader.
constexpr StringLiteral shadersAttrName = "nn.shaders";

/// The functions of lib/Runtime/Embedded/Vulkan/Trace.c, and of
/// lib/Runtime/Templates/WebGpu/Trace.mjs.
namespace vulkan {
constexpr StringLiteral dispatchFunction = "nnrt_dispatch";
constexpr StringLiteral fitsFunction = "nnrt_fits";
constexpr StringLiteral scratchFunction = "nnrt_scratch";
constexpr StringLiteral pushFunction = "nnrt_push";
constexpr StringLiteral bindFunction = "nnrt_bind";
constexpr StringLiteral bindLoopFlagFunction = "nnrt_bind_loop_flag";
constexpr StringLiteral checkFunction = "nnrt_check";
constexpr StringLiteral readFunction = "nnrt_read";
constexpr StringLiteral isHealthyFunction = "nnrt_is_healthy";
} // namespace vulkan

#define GEN_PASS_DECL
#include "nn/Codegen/GPU/Passes.h.inc"
#define GEN_PASS_REGISTRATION
#include "nn/Codegen/GPU/Passes.h.inc"

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_GPU_PASSES_H
