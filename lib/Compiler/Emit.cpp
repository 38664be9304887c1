// From LLVM IR to machine code, with the runtime linked in.

#include "LLVMHelpers.h"
#include "Stages.h"

#include "nn/Runtime/EmbeddedFile.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Transforms/IPO/Internalize.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/SplitModule.h"

using namespace llvm;
using mlir::nn::Architecture;
namespace compiler = mlir::nn::compiler;
using compiler::createMachine;
using compiler::Program;

extern "C" const mlir::nn::runtime::EmbeddedFile nn_runtime_files[];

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

/// Leaves visible only the program, which the runtime refers to.
static void exposeToRuntime(Module &module) {
  internalizeModule(module, [](const GlobalValue &value) {
    return value.getName() == "nnrt_program";
  });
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
  internalizeModule(module, [](const GlobalValue &value) {
    return value.getName().starts_with(compiler::exportPrefix) ||
           value.getName() == compiler::workerSymbol;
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

Expected<std::vector<std::string>>
compiler::emitCode(const Program &program, const CompileOptions &options) {
  std::unique_ptr<TargetMachine> machine;
  if (Error error = createMachine(program.target).moveInto(machine))
    return std::move(error);
  LLVMContext context;
  std::unique_ptr<Module> module;
  if (Error error =
          translateVariants(program, context, options).moveInto(module))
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
