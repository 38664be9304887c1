// The pipelines that compile a model for a target.

#ifndef NN_PIPELINES_PIPELINES_H
#define NN_PIPELINES_PIPELINES_H

#include <cstdint>
#include <string>
#include <vector>

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace mlir::nn {

/// Everything that decides what the pipelines generate.
struct PipelineOptions {
  /// The model's function; empty for the only public one.
  std::string entry;
  /// A name that `lookupTarget` knows, or empty for the module's own target.
  std::string target = "native";
  /// An LLVM processor name that refines the target.
  std::string cpu;
  /// Empty, or "int8".
  std::string quantize;
  /// Plain loops in place of the tuned path.
  bool reference = false;
  /// Allows Winograd convolution, which enlarges weights.
  bool winograd = true;
  /// Turns the states of recurrent layers into inputs and outputs.
  bool streaming = false;
  /// Returns logits in place of a final softmax's probabilities.
  bool removeLastSoftmax = false;
  /// The module is what `buildToKernelsPipeline` gives, so the pipelines of all
  /// stages start after that one.
  bool fromKernels = false;
  /// How constant weights are stored: empty, "f16", "bf16", "int8" or "int4".
  std::string weights = {};
  /// The narrowest operands of a product: empty, "f32", "bf16" or "f16".
  std::string precision = {};
  /// The layers that `quantize`, `weights` and `precision` leave out.
  std::vector<std::string> keepFloat = {};
  /// Computes every other layer both ways, and adds an input that chooses.
  bool switchLayers = false;
  /// Makes the model return the ranges of its layers' data, and nothing else.
  bool observeRanges = false;
  /// What that model gave. With them, `quantize` uses static scales.
  std::vector<double> ranges = {};
  /// With `streaming`: causal windows get states even beside recurrent layers.
  bool streamWindows = false;
  /// With `streaming`: if not 0, attention caches are states of so many tokens.
  int64_t context = 0;
  /// How those are stored: empty, "f32" or "f16".
  std::string cache = {};
  /// With `context`: outputs have only the last token.
  bool lastToken = false;
  /// With `winograd`: each call transforms the weights, which keep their size.
  bool compactWinograd = false;
};

/// nn to nn: selects the entry function, optimizes it and adds run-time checks.
void buildPreparePipeline(OpPassManager &pm, const PipelineOptions &options);

/// Prepared nn to kernels on tensors, with the target's algorithms, packed
/// weights and schedules. It sets the module's target.
void buildToKernelsPipeline(OpPassManager &pm, const PipelineOptions &options);

/// Kernels on tensors to outlined kernels and a host program over one arena.
void buildToHostPipeline(OpPassManager &pm, const PipelineOptions &options);

/// Outlined kernels to loops over vectors.
void buildToVectorPipeline(OpPassManager &pm, const PipelineOptions &options);

/// Loops and the host program to the LLVM dialect.
void buildFinalizePipeline(OpPassManager &pm);

/// All stages for Vulkan, whatever `options.target` says: nn to SPIR-V modules
/// and a host program that dispatches them.
void buildToSPIRVPipeline(OpPassManager &pm, const PipelineOptions &options);

/// All stages: nn to the LLVM dialect, with the artifact's calling convention.
/// For a GPU that is the host program, with the shaders in an attribute.
void buildToLLVMPipeline(OpPassManager &pm, const PipelineOptions &options);

/// Kernels on tensors for "webgpu,wasm32" to the LLVM dialect for wasm32. The
/// weights come out as the GPU's do.
void buildFallbackPipeline(OpPassManager &pm, const PipelineOptions &options);

/// Adds the dialects and interfaces that a model or a pipeline may use.
void registerAllDialects(DialectRegistry &registry);

/// Makes every pass and pipeline known to command lines and textual pipelines.
void registerAllPassesAndPipelines();

} // namespace mlir::nn

#endif // NN_PIPELINES_PIPELINES_H
