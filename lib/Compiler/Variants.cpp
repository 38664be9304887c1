// One artifact for a whole architecture. The model is lowered once for each
// processor, as `native` would lower it there, so that none runs a compromise.
// Only packing waits until the artifact loads.

#include "Report.h"
#include "Stages.h"

#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"
#include "nn/Support/Constants.h"

using namespace mlir;
using namespace mlir::nn;
using namespace mlir::nn::compiler;

bool compiler::allowsVariants(ModuleOp module, const CompileOptions &options) {
  const PipelineOptions &pipeline = options.pipeline;
  // An assembler for AArch64 refuses the extensions that it was not told of.
  bool isArmAssembly =
      pipeline.target == "aarch64" && options.emit == EmitKind::Assembly;
  return !listVariants(pipeline.target, {}).empty() && pipeline.cpu.empty() &&
         !pipeline.reference && !pipeline.fromKernels && !options.tune &&
         options.schedules.empty() && !isArmAssembly &&
         !module->hasAttr(kernel::TargetAttr::kName) &&
         !module->hasAttr("nn.messages");
}

static bool multipliesIntegers(Operation *op) {
  if (auto blocks = dyn_cast<DequantizeBlocksOp>(op))
    return !getConstantBlocks(blocks);
  return isa<ConvOp, LinearOp, MatmulOp, TensordotOp, QuantizedLstmOp,
             RecurrentOpInterface>(op) &&
         (getElementType(op->getResult(0)).isInteger() ||
          llvm::any_of(op->getOperandTypes(), [](Type type) {
            return getElementTypeOrSelf(type).isInteger(8);
          }));
}

static ProductKinds findProductKinds(ModuleOp module, StringRef precision) {
  ProductKinds kinds{false, precision == "bf16", precision == "f16"};
  module.walk([&](Operation *op) { kinds.integers |= multipliesIntegers(op); });
  return kinds;
}

/// The variant that a profile from this machine is of, or else the fastest.
static const Variant &findReported(ArrayRef<Variant> variants) {
  std::optional<Target> host = llvm::expectedToOptional(lookupTarget("native"));
  const Variant *found = llvm::find_if(variants, [&](const Variant &variant) {
    const Target &own = variant.target;
    return host && own.architecture == host->architecture &&
           own.vectorBytes <= host->vectorBytes &&
           own.integerDot <= host->integerDot &&
           own.multipliesBFloats <= host->multipliesBFloats &&
           own.multipliesHalves <= host->multipliesHalves &&
           own.hasMatrixUnit <= host->hasMatrixUnit;
  });
  return found == variants.end() ? variants.front() : *found;
}

static LogicalResult lowerPrepared(const Variant &variant,
                                   const CompileOptions &options,
                                   Report *page) {
  PipelineOptions pipeline = options.pipeline;
  pipeline.cpu = variant.cpu;
  return runPipeline(
      variant.module, options,
      [&](OpPassManager &passes) {
        buildToKernelsPipeline(passes, pipeline);
        pipeline.fromKernels = true;
        buildToLLVMPipeline(passes, pipeline);
      },
      page);
}

LogicalResult compiler::lowerVariants(ModuleOp module,
                                      const CompileOptions &options,
                                      Program &program, Report *page) {
  const PipelineOptions &pipeline = options.pipeline;
  if (failed(runPipeline(module, options, [&](OpPassManager &passes) {
        buildPreparePipeline(passes, pipeline);
      })))
    return failure();
  for (const std::string &cpu : listVariants(
           pipeline.target, findProductKinds(module, pipeline.precision))) {
    Variant &variant = program.variants.emplace_back(Variant{{}, cpu, module});
    if (failed(report(
            module.getContext(),
            lookupTarget(pipeline.target, cpu).moveInto(variant.target))))
      return failure();
  }
  const Variant *reported = page ? &findReported(program.variants) : nullptr;
  if (reported)
    page->setProcessor(reported->cpu);
  // With one variant, weights are stored packed, and need no copy in memory.
  if (program.variants.size() > 1)
    module->setAttr(kernel::sharedWeightsAttrName,
                    ArrayAttr::get(module.getContext(), {}));
  for (Variant &variant : program.variants) {
    if (&variant != &program.variants.back()) {
      variant.copy = module.clone();
      variant.module = *variant.copy;
      variant.module->removeAttr(kOwnsBlobsAttr);
    }
    if (failed(lowerPrepared(variant, options,
                             &variant == reported ? page : nullptr)))
      return failure();
    if (variant.copy) {
      module->setAttr(
          kernel::sharedWeightsAttrName,
          variant.module->removeAttr(kernel::sharedWeightsAttrName));
      releaseUnusedBlobs(module);
    }
  }
  return success();
}
