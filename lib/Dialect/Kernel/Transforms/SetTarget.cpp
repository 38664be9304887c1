// The one place where a target's name becomes its description.

#include "nn/Dialect/Kernel/IR/PassDialects.h"
#include "nn/Dialect/Kernel/Transforms/Passes.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_SETTARGETPASS
#include "nn/Dialect/Kernel/Transforms/Passes.h.inc"

static std::string quote(StringRef name, StringRef cpu) {
  return ("'" + name + (cpu.empty() ? "" : "' with cpu '") + cpu + "'").str();
}

/// The rest of a description only tunes, and may be changed by hand.
static bool haveSameInstructions(CpuAttr x, CpuAttr y) {
  return x.getArchitecture() == y.getArchitecture() &&
         x.getVectorBytes() == y.getVectorBytes() &&
         x.getIntegerDot() == y.getIntegerDot() &&
         x.getMultipliesBfloats() <= y.getMultipliesBfloats() &&
         x.getMultipliesHalves() <= y.getMultipliesHalves() &&
         x.getMatrixUnit() <= y.getMatrixUnit();
}

namespace {
struct SetTargetPass : impl::SetTargetPassBase<SetTargetPass> {
  using Base::Base;

  LogicalResult run(ModuleOp module) {
    auto present = module->getAttrOfType<TargetAttr>(TargetAttr::kName);
    StringRef name = targetName, processor = cpu;
    if (name.empty())
      name = present ? present.getName() : "native";
    if (present && processor.empty())
      processor = present.getProcessor();
    if (present &&
        (name != present.getName() || processor != present.getProcessor()))
      return emitError(module.getLoc(), "the module's target is ")
             << quote(present.getName(), present.getProcessor())
             << ", so it cannot be compiled for " << quote(name, cpu);

    llvm::Expected<Target> target = lookupTarget(name, processor);
    if (!target)
      return emitError(module.getLoc(), llvm::toString(target.takeError()));
    auto described = TargetAttr::get(&getContext(), *target, processor);
    if (!present)
      module->setAttr(TargetAttr::kName, described);
    else if (present.getCpu() &&
             !haveSameInstructions(present.getCpu(), described.getCpu()))
      return emitError(module.getLoc(),
                       "the module describes other instructions than ")
             << quote(name, processor) << " has: " << described.getUnit();
    if (precision.empty())
      return success();
    if (precision != "f32" && precision != "bf16" && precision != "f16")
      return emitError(module.getLoc(),
                       "the precision must be f32, bf16 or f16, not '")
             << precision << "'";
    module->setAttr(
        TargetAttr::kName,
        (present ? present : described)
            .withPrecision(precision == "f32" ? "" : StringRef(precision)));
    return success();
  }

  void runOnOperation() override {
    if (failed(run(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::nn::kernel
