// Registration of the dialects, passes and pipelines.

#include "nn/Pipelines/Pipelines.h"

#include "nn/Codegen/CPU/Passes.h"
#include "nn/Codegen/GPU/Passes.h"
#include "nn/Conversion/Interchange/Interchange.h"
#include "nn/Conversion/NNToKernel/Passes.h"
#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Dialect/Kernel/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

namespace mlir::nn {

void registerAllDialects(DialectRegistry &registry) {
  registerDialectWithModels(registry);
  registry.insert<kernel::KernelDialect, affine::AffineDialect,
                  arith::ArithDialect, cf::ControlFlowDialect,
                  func::FuncDialect, linalg::LinalgDialect, LLVM::LLVMDialect,
                  math::MathDialect, memref::MemRefDialect, quant::QuantDialect,
                  scf::SCFDialect, tensor::TensorDialect, tosa::TosaDialect>();
  func::registerInlinerExtension(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);
}

namespace {
/// `PipelineOptions` as a textual pipeline spells them.
struct TextualOptions : PassPipelineOptions<TextualOptions> {
  using Help = llvm::cl::desc;
  Option<std::string> entry{*this, "entry", Help("The model's function")};
  Option<std::string> target{
      *this, "target",
      Help("As for nn-compile; by default the module's, or else native")};
  Option<std::string> cpu{*this, "cpu", Help("An LLVM processor name")};
  Option<bool> int8{*this, "int8", Help("Quantize weights")};
  Option<std::string> weights{*this, "weights",
                              Help("Store weights as f16, bf16, int8 or int4")};
  Option<std::string> precision{*this, "precision",
                                Help("Let products use bf16 or f16")};
  Option<bool> reference{*this, "reference", Help("Lower to plain loops")};
  Option<bool> winograd{*this, "winograd", Help("Allow Winograd convolution"),
                        llvm::cl::init(true)};
  Option<bool> compactWinograd{*this, "compact-winograd",
                               Help("As --winograd=compact")};
  Option<bool> streaming{*this, "streaming", Help("Expose recurrent states")};
  Option<bool> streamWindows{*this, "stream-windows",
                             Help("As --streaming=all")};
  Option<int64_t> context{*this, "context",
                          Help("Expose attention caches of so many tokens")};
  Option<std::string> cache{*this, "cache", Help("Store them as f32 or f16")};
  Option<bool> lastToken{*this, "last-token",
                         Help("Return only the last token")};
  Option<bool> removeLastSoftmax{*this, "remove-last-softmax",
                                 Help("Return logits")};

  PipelineOptions get() const {
    PipelineOptions options = {
        entry,     target,   cpu,       int8 ? "int8" : "",
        reference, winograd, streaming, removeLastSoftmax};
    options.weights = weights;
    options.precision = precision;
    options.streaming |= streamWindows;
    options.streamWindows = streamWindows;
    options.context = context;
    options.cache = cache;
    options.lastToken = lastToken;
    options.compactWinograd = compactWinograd;
    return options;
  }
};
} // namespace

static void registerPipeline(StringRef name, StringRef description,
                             void (*build)(OpPassManager &,
                                           const PipelineOptions &)) {
  PassPipelineRegistration<TextualOptions>(
      name, description,
      [build](OpPassManager &pm, const TextualOptions &options) {
        build(pm, options.get());
      });
}

void registerAllPassesAndPipelines() {
  registerTargetFreePasses();
  kernel::registerKernelTransformPasses();
  kernel::registerNNToKernelPasses();
  kernel::registerHostPasses();
  kernel::registerCPUPasses();
  kernel::registerGPUPasses();
  registerPipeline("nn-prepare", "Select, optimize and check the model",
                   buildPreparePipeline);
  registerPipeline("nn-to-kernels",
                   "Lower prepared nn to scheduled kernels on tensors",
                   buildToKernelsPipeline);
  registerPipeline("nn-to-host",
                   "Outline kernels and plan the host program's memory",
                   buildToHostPipeline);
  registerPipeline("nn-to-vector", "Tile and vectorize kernels for a CPU",
                   buildToVectorPipeline);
  registerPipeline("nn-finalize", "Lower loops and the host program to LLVM",
                   [](OpPassManager &pm, const PipelineOptions &) {
                     buildFinalizePipeline(pm);
                   });
  registerPipeline("nn-to-spirv",
                   "Compile nn for Vulkan, to SPIR-V and a host program",
                   buildToSPIRVPipeline);
  registerPipeline("nn-to-llvm", "Compile nn to the LLVM dialect",
                   buildToLLVMPipeline);
}

} // namespace mlir::nn
