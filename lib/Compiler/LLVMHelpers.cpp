#include "LLVMHelpers.h"

#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace llvm;
namespace compiler = mlir::nn::compiler;

Expected<std::unique_ptr<TargetMachine>>
compiler::createMachine(const Target &described) {
  static std::once_flag once;
  std::call_once(once, [] {
    InitializeAllTargets();
    InitializeAllAsmPrinters();
    InitializeAllAsmParsers();
  });
  Triple triple(described.triple);
  std::string error;
  const llvm::Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return createStringError(error);
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, described.cpu, described.features, TargetOptions(),
      triple.isWasm() ? Reloc::Static : Reloc::PIC_));
}

template <typename Unit>
static void runOn(Unit &unit, TargetMachine &machine, StringRef passes) {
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

void compiler::runPasses(Module &module, TargetMachine &machine,
                         StringRef passes) {
  runOn(module, machine, passes);
}

void compiler::runPasses(Function &function, TargetMachine &machine,
                         StringRef passes) {
  runOn(function, machine, passes);
}
