// The driver: load, run the pipeline, emit, link, write.

#include "Report.h"
#include "Stages.h"

#include "nn/Codegen/GPU/Passes.h"
#include "nn/Compiler/Load.h"
#include "nn/Dialect/Kernel/IR/KernelOps.h"
#include "nn/Dialect/NN/IR/NNDialect.h"
#include "nn/Support/Constants.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::nn;
using namespace mlir::nn::compiler;
using llvm::Error;

static void announce(const CompileOptions &options, StringRef stage) {
  if (options.progress)
    options.progress(stage);
}

LogicalResult compiler::report(MLIRContext *context, Error error) {
  if (!error)
    return success();
  return emitError(UnknownLoc::get(context), toString(std::move(error)));
}

LogicalResult compiler::checkInterruption(MLIRContext *context,
                                          const CompileOptions &options) {
  if (options.isInterrupted && options.isInterrupted())
    return emitError(UnknownLoc::get(context), "interrupted");
  return success();
}

/// The given prefix, or the output's stem made into a C identifier.
static llvm::Expected<std::string> choosePrefix(StringRef given,
                                                StringRef output) {
  constexpr size_t maxLength = 200;
  std::string name(given.empty() ? llvm::sys::path::stem(output) : given);
  for (char &c : name)
    c = llvm::isAlnum(c) ? c : '_';
  // These would give the names of the runtime's own symbols.
  bool reserved = StringRef(name).starts_with("nnrt") || name == "pthread";
  if (reserved && !given.empty())
    return llvm::createStringError("--name cannot be '" + given +
                                   "', which is reserved");
  if (reserved || name.empty() || !llvm::isAlpha(name.front()))
    name = "model_" + name;
  name.resize(std::min(name.size(), maxLength));
  if (!given.empty() && name != given)
    return llvm::createStringError(
        "--name takes a letter and then up to 199 letters, digits or "
        "underscores, not '" +
        given + "'");
  return name;
}

/// Checks everything that can be checked before the slow work starts.
static Error startProgram(StringRef output, const CompileOptions &options,
                          Program &program) {
  if (Error error = lookupTarget(options.pipeline.target, options.pipeline.cpu)
                        .moveInto(program.target))
    return error;
  if (options.emit == EmitKind::SPIRV && !program.target.vulkan)
    return llvm::createStringError("--emit=spirv needs --target=vulkan");
  if (!options.soname.empty() &&
      (options.emit != EmitKind::Shared || program.isWasm()))
    return llvm::createStringError(
        "--soname needs --emit=shared, and a target other than wasm32");
  const PipelineOptions &pipeline = options.pipeline;
  if (!options.calibration.empty() && pipeline.quantize.empty())
    return llvm::createStringError("--calibration needs --quantize=int8");
  if (pipeline.context != 0 && !pipeline.streaming)
    return llvm::createStringError("--context needs --streaming");
  if (pipeline.context == 0 && (pipeline.lastToken || !pipeline.cache.empty()))
    return llvm::createStringError("--cache and --last-token need --context");
  if (pipeline.context != 0 && !options.calibration.empty())
    return llvm::createStringError(
        "--calibration cannot be combined with --context");
  if ((options.tune || !options.schedules.empty()) &&
      (program.target.isGpu() || pipeline.reference))
    return llvm::createStringError(
        "--tune and --schedules are for a CPU, and not for --reference");
  if ((options.tune || !options.schedules.empty()) &&
      pipeline.target == "x86-64" && pipeline.cpu.empty())
    return llvm::createStringError(
        "--tune and --schedules are for one processor, and --target=x86-64 "
        "has several; choose one with --cpu");
  if (program.target.webgpu && options.emit != EmitKind::Shared)
    return llvm::createStringError("--target=webgpu has only --emit=shared");
  if (options.wasmThreads) {
    if (!program.isWasm() || program.target.webgpu ||
        options.emit != EmitKind::Shared)
      return llvm::createStringError(
          "--wasm-threads needs --target=wasm32 and --emit=shared");
    program.target.features += ",+atomics,+bulk-memory,+mutable-globals";
    program.wasmThreads = true;
  }
  if (options.tune && program.isWasm())
    return llvm::createStringError(
        "--tune needs a target that runs on this machine, not wasm32");
  if (!options.profile.empty() && options.report.empty())
    return llvm::createStringError("--profile needs --report");
  if (!options.report.empty()) {
    if (!StringRef(options.report).ends_with_insensitive(".html") ||
        output.ends_with_insensitive(".html"))
      return llvm::createStringError("the name of the report, and not that of "
                                     "the output, must end in .html");
    if (Error error = OutputFiles::check(options.report))
      return error;
  }
  program.emit = options.emit;
  program.soname = options.soname;
  program.description.target = program.target.name;
  if (Error error =
          choosePrefix(options.name, output).moveInto(program.description.name))
    return error;
  return OutputFiles::check(output);
}

/// Assembly refers to a file of weights, which would be huge as text.
static Error writeAssembly(std::string code, const Program &program,
                           OutputFiles &files) {
  if (program.isWasm() || program.weights.empty())
    return files.add(files.getName(), code);
  std::string weights = files.getName(".weights");
  std::string symbol = program.getWeightsSymbol();
  llvm::raw_string_ostream os(code);
  WeightsSection section = program.getWeightsSection();
  // Only newer assemblers can spell "large"; GNU's tools go by the name.
  os << "\t.section " << section.name
     << (section.flags & llvm::ELF::SHF_WRITE ? ",\"aw\"" : ",\"a\"")
     << "\n\t.balign 64\n\t.globl " << symbol << "\n"
     << symbol << ":\n\t.incbin \"";
  os.write_escaped(weights) << "\"\n";
  if (Error error = files.add(files.getName(), code))
    return error;
  return files.add(weights,
                   StringRef(program.weights.data(), program.weights.size()));
}

static Error writeArtifact(ModuleOp module, ModuleOp fallback, Program &program,
                           OutputFiles &files, const CompileOptions &options) {
  announce(options, "generating code");
  bool links = program.emit != EmitKind::Assembly;
  std::string output;
  if (links)
    if (Error error = files.add(files.getName()).moveInto(output))
      return error;
  if (program.target.webgpu)
    if (Error error = packageForWeb(module, fallback, program, files, options))
      return error;
  auto code = emitCode(program, options);
  if (!code)
    return code.takeError();

  announce(options, "linking");
  if (Error error =
          links ? link(*code, program, files, output)
                : writeAssembly(std::move(code->front()), program, files))
    return error;
  if (Error error = writeBindings(program, files))
    return error;
  return files.commit();
}

/// Takes the target from a module that has been through some stages, and says
/// which are left.
static Error resume(ModuleOp module, PipelineOptions &options) {
  StringRef name, cpu;
  if (auto target = module->getAttrOfType<kernel::TargetAttr>(
          kernel::TargetAttr::kName)) {
    name = target.getName();
    cpu = target.getProcessor();
  } else if (auto lowered =
                 module->getAttrOfType<DictionaryAttr>("nn.target")) {
    name = lowered.getAs<StringAttr>("name");
    cpu = lowered.getAs<StringAttr>("cpu");
  } else {
    return Error::success();
  }
  if ((options.target != "native" && options.target != name) ||
      (!options.cpu.empty() && options.cpu != cpu))
    return llvm::createStringError("the module was lowered for --target=" +
                                   name + (cpu.empty() ? "" : " --cpu=") + cpu +
                                   ", and cannot be compiled for another");
  options.target = name;
  options.cpu = cpu;
  options.fromKernels =
      module.walk([](kernel::KernelOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
  if (options.fromKernels &&
      (options.streaming || options.removeLastSoftmax || options.switchLayers ||
       !options.keepFloat.empty() ||
       !(options.quantize + options.weights + options.precision).empty()))
    return llvm::createStringError(
        "--streaming, --remove-last-softmax and --quantize rewrite nn ops, as "
        "do the other flags for low precision, and this module's are kernels "
        "already");
  return Error::success();
}

namespace {
/// What happens between the passes on the whole module.
struct Supervisor : PassInstrumentation {
  Supervisor(const CompileOptions &options, Report *page)
      : options(options), page(page) {}

  void runBeforePass(Pass *pass, Operation *op) override {
    if (isa<ModuleOp>(op) &&
        failed(checkInterruption(op->getContext(), options)))
      signalPassFailure(pass);
    // The first of these that a pipeline has takes the kernels apart.
    if (page && llvm::is_contained(
                    {"nnk-vectorize", "nnk-distribute", "nnk-split-tasks"},
                    pass->getArgument()))
      std::exchange(page, nullptr)->addKernels(cast<ModuleOp>(op));
  }
  void runAfterPass(Pass *, Operation *op) override { releaseUnusedBlobs(op); }

  const CompileOptions &options;
  Report *page;
};
} // namespace

LogicalResult compiler::runPipeline(ModuleOp module,
                                    const CompileOptions &options,
                                    function_ref<void(OpPassManager &)> build,
                                    Report *page) {
  announce(options, "optimizing");
  PassManager passes(module.getContext());
  passes.addInstrumentation(std::make_unique<Supervisor>(options, page));
  build(passes);
  return passes.run(module);
}

/// For "webgpu,wasm32", a copy of the kernels is lowered into `fallback`.
static LogicalResult lower(ModuleOp module, const CompileOptions &options,
                           Program &program, OwningOpRef<ModuleOp> &fallback,
                           Report *page) {
  if (allowsVariants(module, options))
    return lowerVariants(module, options, program, page);
  program.variants.push_back({program.target, options.pipeline.cpu, module});
  bool forks = program.target.wasmFallback;
  bool tunes = options.tune || !options.schedules.empty();
  // What `nn-opt --nn-to-llvm` prints has been through the pipeline already.
  if (module->hasAttr("nn.messages") && options.emit != EmitKind::SPIRV)
    return tunes || forks
               ? emitError(module.getLoc(),
                           "this module is lowered too far for ")
                     << (forks ? "two targets" : "--tune or --schedules")
               : success();
  PipelineOptions pipeline = options.pipeline;
  if ((tunes || forks) && !std::exchange(pipeline.fromKernels, true) &&
      failed(runPipeline(module, options, [&](OpPassManager &passes) {
        buildPreparePipeline(passes, pipeline);
        buildToKernelsPipeline(passes, pipeline);
      })))
    return failure();
  if (tunes && failed(tune(module, options)))
    return failure();
  if (forks) {
    // Neither may free the constants that both hold.
    module->removeAttr(kOwnsBlobsAttr);
    fallback = module.clone();
    if (failed(runPipeline(*fallback, options, [&](OpPassManager &passes) {
          buildFallbackPipeline(passes, pipeline);
        })))
      return failure();
  }
  return runPipeline(
      module, options,
      [&](OpPassManager &passes) {
        if (options.emit != EmitKind::SPIRV)
          return buildToLLVMPipeline(passes, pipeline);
        buildToSPIRVPipeline(passes, pipeline);
        passes.addPass(kernel::createSerializeShadersPass());
      },
      page);
}

LogicalResult nn::compileModule(ModuleOp module, StringRef output,
                                const CompileOptions &given) {
  MLIRContext *context = module.getContext();
  DialectRegistry registry;
  nn::registerAllDialects(registry);
  context->appendDialectRegistry(registry);
  // Only a loaded dialect verifies the attributes under its prefix.
  context->loadDialect<NNDialect>();
  for (NamedAttribute attribute : module->getDiscardableAttrs())
    if (Dialect *owner = attribute.getNameDialect();
        owner && failed(owner->verifyOperationAttribute(module, attribute)))
      return failure();
  CompileOptions options = given;
  Program program;
  OwningOpRef<ModuleOp> fallback;
  Report page;
  bool reports = !options.report.empty();
  if (failed(report(context, resume(module, options.pipeline))) ||
      failed(report(context, startProgram(output, options, program))) ||
      (!options.profile.empty() &&
       failed(report(context, page.readProfile(options.profile)))) ||
      failed(pinInputs(module, options)) ||
      failed(calibrate(module, options)) ||
      failed(lower(module, options, program, fallback,
                   reports ? &page : nullptr)) ||
      failed(extractProgram(program)))
    return failure();
  OutputFiles files(output), pageFile(options.report);
  if (std::string html;
      reports &&
      (failed(report(context, page.print(program).moveInto(html))) ||
       failed(report(context, pageFile.add(pageFile.getName(), html)))))
    return failure();
  if (failed(options.emit == EmitKind::SPIRV
                 ? writeDispatchPlan(module, program, files)
                 : report(context, writeArtifact(module, *fallback, program,
                                                 files, options))))
    return failure();
  return reports ? report(context, pageFile.commit()) : success();
}

/// Prints a diagnostic that has no place in a text file, under its node's name.
static void printDiagnostic(const Diagnostic &diagnostic, raw_ostream &os) {
  static constexpr const char *severities[] = {"note", "warning", "error",
                                               "remark"};
  os << severities[static_cast<int>(diagnostic.getSeverity())] << ": ";
  std::string message = diagnostic.str();
  if (auto node = diagnostic.getLocation()->findInstanceOf<NameLoc>())
    if (!StringRef(message).contains("'" + node.getName().str() + "'"))
      os << "node '" << node.getName().getValue() << "': ";
  os << message << "\n";
  for (const Diagnostic &note : diagnostic.getNotes())
    printDiagnostic(note, os);
}

LogicalResult nn::compile(const ModelSource &source, StringRef output,
                          const CompileOptions &options,
                          raw_ostream &diagnostics) {
  DialectRegistry registry;
  nn::registerAllDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler textHandler(sources, &context, diagnostics);
  ScopedDiagnosticHandler nodeHandler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
      return failure();
    printDiagnostic(diagnostic, diagnostics);
    return success();
  });
  if (!source.contents && llvm::sys::fs::equivalent(source.path, output))
    return emitError(UnknownLoc::get(&context),
                     "the output would overwrite the model");

  announce(options, "reading");
  OwningOpRef<ModuleOp> module =
      loadModel(source, context, sources, options.inputs);
  if (!module)
    return failure();
  CompileOptions remaining = options;
  // Without MLIR source, the importer ran, and has pinned the inputs.
  if (sources.getNumBuffers() == 0)
    remaining.inputs = {};
  // For a small model, looking for garbage would cost more than it saves.
  constexpr int64_t manyBytes = 32 << 20;
  int64_t bytes = 0;
  module->walk([&](arith::ConstantOp op) {
    if (auto blob = dyn_cast<DenseResourceElementsAttr>(op.getValue()))
      bytes += blob.getData().size();
  });
  if (bytes > manyBytes)
    (*module)->setAttr(kOwnsBlobsAttr, UnitAttr::get(&context));
  return compileModule(*module, output, remaining);
}
