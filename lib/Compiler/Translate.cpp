// From the LLVM dialect to one optimized module of LLVM IR.

#include "LLVMHelpers.h"
#include "Stages.h"
#include "WasmWorkarounds.h"

#include "nn/Support/Halves.h"

#include "mlir/Target/LLVMIR/Dialect/ArmNeon/ArmNeonToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;
using mlir::nn::Architecture;
namespace compiler = mlir::nn::compiler;
using compiler::createMachine;
using compiler::EmittedVariant;
using compiler::Program;
using compiler::runPasses;

/// Kernels arrive tiled, unrolled and vectorized, so LLVM only cleans up. Its
/// own -O2 takes several times as long and disturbs the register tiles.
static constexpr StringLiteral cleanUpPasses =
    "always-inline,function(sroa,early-cse,simplifycfg,"
    "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
    "early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,adce)";

/// The runtime's functions keep the baseline that they were compiled for.
static void targetGeneratedCode(Module &module,
                                const mlir::nn::Target &target) {
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    if (target.architecture == Architecture::X86)
      function.addFnAttr("prefer-vector-width",
                         std::to_string(target.vectorBytes * 8));
  }
}

/// A serial algorithm, such as a scatter, arrives as scalar loops. LLVM may
/// still find vectors in the innermost.
static void vectorizeSerialLoops(Module &module, TargetMachine &machine) {
  auto rulesOut = [](const Instruction &instruction) {
    Type *type = instruction.getType();
    return type->isVectorTy() || type->is16bitFPTy() ||
           (isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction));
  };
  for (Function &function : module)
    if (function.size() > 1 && none_of(instructions(function), rulesOut))
      runPasses(function, machine,
                "loop-vectorize,instcombine<no-verify-fixpoint>,simplifycfg");
}

/// Gives a module in which only the two functions that `emitted` names are
/// visible, and finds the features that they need.
static Expected<std::unique_ptr<Module>>
translate(EmittedVariant &emitted, const Program &program, LLVMContext &context,
          const mlir::nn::CompileOptions &options) {
  const compiler::Variant &variant = *emitted.source;
  std::unique_ptr<TargetMachine> machine;
  if (Error error = createMachine(variant.target).moveInto(machine))
    return std::move(error);

  mlir::ModuleOp source = variant.module;
  mlir::MLIRContext &sourceContext = *source.getContext();
  mlir::registerBuiltinDialectTranslation(sourceContext);
  mlir::registerLLVMDialectTranslation(sourceContext);
  mlir::registerArmNeonDialectTranslation(sourceContext);
  source->setAttr("llvm.data_layout",
                  mlir::StringAttr::get(
                      &sourceContext,
                      machine->createDataLayout().getStringRepresentation()));
  // LLVM cannot select even a load of a bf16 for WebAssembly.
  if (program.isWasm())
    mlir::nn::retypeBFloats(source);
  std::unique_ptr<Module> module =
      mlir::translateModuleToLLVMIR(source, context, program.description.name);
  if (!module)
    return createStringError("cannot translate the model to LLVM IR");
  module->setTargetTriple(machine->getTargetTriple());
  StripDebugInfo(*module);
  targetGeneratedCode(*module, variant.target);
  if (program.isWasm())
    compiler::fenceHalves(*module);
  runPasses(*module, *machine, cleanUpPasses);
  emitted.features = restrictFeatures(*module, variant, *machine);
  if (!options.pipeline.reference && !program.target.isGpu())
    vectorizeSerialLoops(*module, *machine);
  for (Function &function : *module)
    if (program.isWasm() && compiler::hasWideMasks(function)) {
      // Code generation would run this, which casts masks to integers.
      runPasses(function, *machine, "scalarize-masked-mem-intrin");
      compiler::splitWideMaskCasts(function);
    }

  for (const auto &[old, name] : {std::pair("nn_model_shapes", emitted.shapes),
                                  std::pair("nn_model_run", emitted.run)}) {
    Function *function = module->getFunction(old);
    if (!function)
      return createStringError("the lowered module lacks " + Twine(old));
    function->setName(name);
  }
  internalizeModule(*module, [&](const GlobalValue &value) {
    return value.getName() == emitted.shapes || value.getName() == emitted.run;
  });
  return module;
}

Expected<std::unique_ptr<Module>>
compiler::translateVariants(const Program &program, LLVMContext &context,
                            const CompileOptions &options) {
  std::unique_ptr<Module> joined;
  std::vector<EmittedVariant> kept;
  for (const compiler::Variant &variant : reverse(program.variants)) {
    std::string suffix = joined ? "_" + std::to_string(kept.size()) : "";
    EmittedVariant emitted{
        &variant, "nnrt_model_shapes" + suffix, "nnrt_model_run" + suffix, {}};
    std::unique_ptr<Module> module;
    if (Error error =
            translate(emitted, program, context, options).moveInto(module))
      return std::move(error);
    // It has found no use for what sets it apart from a plainer one.
    if (any_of(kept, [&](const EmittedVariant &plainer) {
          return plainer.features == emitted.features;
        }))
      continue;
    kept.insert(kept.begin(), emitted);
    if (!joined)
      joined = std::move(module);
    else if (Linker::linkModules(*joined, std::move(module)))
      return createStringError("cannot link the variants");
  }
  defineProgram(*joined, program, kept);
  return joined;
}
