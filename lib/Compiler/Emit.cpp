// From the LLVM dialect to machine code, with the runtime linked in.

#include "Stages.h"
#include "WasmWorkarounds.h"

#include "nn/Runtime/EmbeddedFile.h"
#include "nn/Support/Halves.h"

#include "mlir/Target/LLVMIR/Dialect/ArmNeon/ArmNeonToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/SplitModule.h"

#include <mutex>

using namespace llvm;
using mlir::nn::Architecture;
using mlir::nn::compiler::EmittedVariant;
using mlir::nn::compiler::Program;
namespace compiler = mlir::nn::compiler;

extern "C" const mlir::nn::runtime::EmbeddedFile nn_runtime_files[];

/// Kernels arrive tiled, unrolled and vectorized, so LLVM only cleans up. Its
/// own -O2 takes several times as long and disturbs the register tiles.
static constexpr StringLiteral cleanUpPasses =
    "always-inline,function(sroa,early-cse,simplifycfg,"
    "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
    "early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,adce)";

StringRef compiler::getRuntimeFile(const Twine &name) {
  return runtime::findEmbeddedFile(nn_runtime_files, name.str());
}

StringRef compiler::getArchitectureName(const Target &target) {
  return StringRef(target.triple).split('-').first;
}

std::string Program::getRuntimeName() const {
  return ((target.vulkan   ? "vulkan-"
           : target.webgpu ? "webgpu-"
           : wasmThreads   ? "threads-"
           : sharesWeights ? "variants-"
                           : "cpu-") +
          getArchitectureName(target))
      .str();
}

static Expected<std::unique_ptr<TargetMachine>>
createMachine(const mlir::nn::Target &described) {
  static std::once_flag once;
  std::call_once(once, [] {
    InitializeAllTargets();
    InitializeAllAsmPrinters();
    InitializeAllAsmParsers();
  });
  Triple triple(described.triple);
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return createStringError(error);
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, described.cpu, described.features, TargetOptions(),
      triple.isWasm() ? Reloc::Static : Reloc::PIC_));
}

/// `unit` is a module or a function.
template <typename Unit>
static void runPasses(Unit &unit, TargetMachine &machine, StringRef passes) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager calls;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  PassManager<Unit> manager;
  cantFail(builder.parsePassPipeline(manager, passes));
  manager.run(unit,
              std::get<AnalysisManager<Unit> &>(std::tie(modules, functions)));
}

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

static void placeWeights(Module &module, const Program &program) {
  GlobalVariable *weights = module.getNamedGlobal(compiler::weightsSymbol);
  if (!weights)
    return;
  if (!program.isWasm()) {
    weights->setName(program.getWeightsSymbol());
    weights->setVisibility(GlobalValue::HiddenVisibility);
    if (program.hasLargeWeights() &&
        program.target.architecture == Architecture::X86)
      weights->setCodeModel(CodeModel::Large);
    return;
  }
  // With a file of weights, the CPU needs room for them and a GPU an address.
  weights->setConstant(!program.hasWeightsFile);
  weights->replaceInitializer(
      program.hasWeightsFile
          ? ConstantAggregateZero::get(ArrayType::get(
                Type::getInt8Ty(module.getContext()),
                program.target.webgpu ? 1 : program.weights.size()))
          : ConstantDataArray::getString(
                module.getContext(),
                {program.weights.data(), program.weights.size()},
                /*AddNull=*/false));
  weights->setAlignment(Align(64));
}

/// Makes every definition local, except those that `keep` accepts.
static void internalize(Module &module, function_ref<bool(StringRef)> keep) {
  for (GlobalValue &value : module.global_values())
    if (!value.isDeclaration() && !value.getName().starts_with("llvm.") &&
        !value.hasLocalLinkage() && !keep(value.getName()))
      value.setLinkage(GlobalValue::InternalLinkage);
}

/// Leaves visible only the program, which the runtime refers to.
static void exposeToRuntime(Module &module) {
  internalize(module, [](StringRef name) { return name == "nnrt_program"; });
  for (GlobalValue &value : module.global_values())
    if (!value.hasLocalLinkage() && value.getName().starts_with("nnrt_"))
      value.setVisibility(GlobalValue::HiddenVisibility);
}

/// Takes in the runtime, and exports its interface under the model's prefix.
static Error mergeRuntime(Module &module, const Program &program) {
  StringRef bitcode =
      compiler::getRuntimeFile(program.getRuntimeName() + ".bc");
  auto runtime = parseBitcodeFile({bitcode, "runtime"}, module.getContext());
  if (!runtime)
    return runtime.takeError();
  if (Linker::linkModules(module, std::move(*runtime)))
    return createStringError("cannot link the runtime");
  internalize(module, [](StringRef name) {
    return name.starts_with(compiler::exportPrefix) ||
           name == compiler::workerSymbol;
  });
  // Calls to builtins appear only during instruction selection.
  for (Function &function : module)
    if (!function.isDeclaration() && function.getName().starts_with("__"))
      appendToCompilerUsed(module, &function);

  for (StringRef suffix : compiler::exportSuffixes) {
    Function *function =
        module.getFunction((compiler::exportPrefix + suffix).str());
    std::string name = program.description.name + suffix.str();
    if (GlobalValue *other = module.getNamedValue(name))
      other->setName(name + ".local");
    function->setName(name);
    function->setVisibility(GlobalValue::DefaultVisibility);
    if (program.isWasm())
      function->addFnAttr("wasm-export-name", name);
  }
  return Error::success();
}

static Expected<std::string> generate(Module &module, const Program &program) {
  auto machine = createMachine(program.target);
  if (!machine)
    return machine.takeError();
  SmallString<0> code;
  raw_svector_ostream stream(code);
  legacy::PassManager passes;
  if ((*machine)->addPassesToEmitFile(passes, stream, nullptr,
                                      program.emit ==
                                              mlir::nn::EmitKind::Assembly
                                          ? CodeGenFileType::AssemblyFile
                                          : CodeGenFileType::ObjectFile))
    return createStringError("cannot emit code for " + program.target.triple);
  passes.run(module);
  return std::string(code);
}

/// Each part moves to a context of its own as bitcode, for a thread to take.
static Expected<std::vector<std::string>>
generateInParts(Module &module, unsigned count, const Program &program,
                const mlir::nn::CompileOptions &options) {
  std::vector<std::string> parts(count), failures(count);
  std::atomic<bool> isStopped = false;
  std::vector<std::shared_future<void>> results;
  DefaultThreadPool threads;
  auto start = [&](std::unique_ptr<Module> part) {
    size_t i = results.size();
    raw_string_ostream stream(parts[i]);
    WriteBitcodeToFile(*part, stream);
    results.push_back(threads.async([&, i] {
      if (isStopped)
        return;
      LLVMContext context;
      auto own = cantFail(
          parseBitcodeFile({parts[i], program.description.name}, context));
      failures[i] = toString(generate(*own, program).moveInto(parts[i]));
    }));
  };
  SplitModule(module, count, start, /*PreserveLocals=*/false,
              /*RoundRobin=*/true);
  for (const std::shared_future<void> &result : results) {
    isStopped = isStopped || (options.isInterrupted && options.isInterrupted());
    result.wait();
  }
  if (isStopped)
    return createStringError("interrupted");
  for (const std::string &failure : failures)
    if (!failure.empty())
      return createStringError(failure);
  return parts;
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
  internalize(*module, [&](StringRef name) {
    return name == emitted.shapes || name == emitted.run;
  });
  return module;
}

/// One module with the code of the variants, and the program that lists them.
static Expected<std::unique_ptr<Module>>
joinVariants(const Program &program, LLVMContext &context,
             const mlir::nn::CompileOptions &options) {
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

Expected<std::vector<std::string>>
compiler::emitCode(const Program &program, const CompileOptions &options) {
  std::unique_ptr<TargetMachine> machine;
  if (Error error = createMachine(program.target).moveInto(machine))
    return std::move(error);
  LLVMContext context;
  std::unique_ptr<Module> module;
  if (Error error = joinVariants(program, context, options).moveInto(module))
    return std::move(error);
  placeWeights(*module, program);
  exposeToRuntime(*module);
  if (!program.linksRuntimeObject())
    if (Error error = mergeRuntime(*module, program))
      return std::move(error);
  runPasses(*module, *machine, "globaldce");

  // The number of parts follows from the model alone, and so the artifact does.
  constexpr unsigned partSize = 3000, mostParts = 32;
  unsigned parts =
      std::min(module->getInstructionCount() / partSize, mostParts);
  if (parts > 1 && program.linksRuntimeObject())
    return generateInParts(*module, parts, program, options);
  std::vector<std::string> code(1);
  if (Error error = generate(*module, program).moveInto(code[0]))
    return std::move(error);
  return code;
}
