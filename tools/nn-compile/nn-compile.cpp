// Compiles a model to a native library.

#include "nn/Compiler/Compiler.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <unistd.h>

using namespace llvm;

/// Even a fault of the compiler's own ends with a message and status 1.
static void exitAfterCrash(void *) {
  errs()
      << "error: internal compiler error; please report it, with the model\n";
  _exit(1);
}

static volatile sig_atomic_t isInterrupted = 0;

/// The first Ctrl-C lets the compiler remove its files, and a second ends it at
/// once.
static void catchInterrupt() {
  struct sigaction action = {};
  action.sa_handler = [](int) { isInterrupted = 1; };
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
}

int main(int argc, char **argv) {
  InitLLVM init(argc, argv);
  sys::AddSignalHandler(exitAfterCrash, nullptr);

  // libLLVM registers hundreds of flags of its own, which --help leaves out.
  for (auto &entry : cl::getRegisteredOptions())
    if (entry.second->ArgStr != "help" && entry.second->ArgStr != "version")
      entry.second->setHiddenFlag(cl::ReallyHidden);
  using Text = cl::opt<std::string>;
  using cl::desc, cl::value_desc;
  // No flag can be cl::Required, since lld parses a command line of its own.
  Text model(cl::Positional, desc("<.onnx, .mlir or bytecode>"));
  Text output("o", value_desc("file"),
              desc("The artifact; its C header is written beside it"));
  Text target(
      "target", value_desc("name"), cl::init("native"),
      desc("native (default), x86-64, x86-64-v2, x86-64-v3, x86-64-v4, "
           "aarch64, wasm32, vulkan, webgpu, or webgpu,wasm32 for both"));
  Text cpu("cpu", value_desc("name"),
           desc("An LLVM processor name, then any +feature"));
  Text emit("emit", value_desc("kind"), cl::init("shared"),
            desc("shared (default), object, asm, or for vulkan spirv"));
  Text name(
      "name", value_desc("prefix"),
      desc("The prefix of exported symbols (default: the output's stem)"));
  Text soname("soname", value_desc("name"),
              desc("The name under which programs look for the library "
                   "(default: the path that they were linked with)"));
  Text entry("entry", value_desc("function"),
             desc("The function to compile, in an MLIR module of several"));
  Text quantize("quantize", value_desc("int8"),
                desc("Quantize recurrent layers and matrix products"));
  Text calibration(
      "calibration", value_desc("path"),
      desc("An .npz of sample inputs, or a folder of them: --quantize then "
           "uses static scales, and covers convolutions"));
  Text weights("weights", value_desc("type"),
               desc("Store weights as f16, bf16, int8 or int4"));
  Text precision("precision", value_desc("type"),
                 desc("Let products use bf16 or f16, where the CPU has units "
                      "for it (default: f32)"));
  cl::list<std::string> keptLayers(
      "keep-float", value_desc("layer"),
      desc("Leave a layer out of --quantize, --weights and --precision"));
  cl::opt<bool> switchLayers(
      "switch-layers",
      desc("Add an input for each layer that turns its low precision on"));
  cl::list<std::string> shapes("input-shape", value_desc("name=1x3x224x224"),
                               desc("Pin an input's extents"));
  cl::list<std::string> values("input-value", value_desc("name=16000"),
                               desc("Turn an input into a constant"));
  cl::opt<bool> reference("reference",
                          desc("Use plain loops, to check the tuned path"));
  Text winograd("winograd", cl::ValueOptional, cl::init("true"),
                value_desc("false|compact"),
                desc("Allow Winograd convolution (default), whose weights are "
                     "larger; =compact transforms them in each call"));
  cl::opt<bool> tune("tune", desc("Time other schedules on this machine, and "
                                  "keep the best in the file of --schedules"));
  Text schedules("schedules", value_desc("file"),
                 desc("Use the schedules that --tune wrote (with it, by "
                      "default ~/.cache/nn-mlir/schedules.json)"));
  Text report("report", cl::ValueOptional, value_desc("file"),
              desc("Write a page about each layer (default: the output's stem, "
                   "and .html)"));
  Text profile(
      "profile", value_desc("file"),
      desc("What nn-run --profile printed, for the times in --report"));
  cl::opt<bool> wasmThreads(
      "wasm-threads",
      desc(
          "For wasm32: share calls among workers, where the page is isolated"));
  Text streaming("streaming", cl::ValueOptional, cl::init("false"),
                 cl::value_desc("all"),
                 desc("Make the states of recurrent layers caller-owned; =all "
                      "adds causal convolutions and pools"));
  Text context(
      "context", cl::value_desc("tokens"),
      desc("With --streaming: make attention caches states of this size"));
  Text cache("cache", cl::value_desc("f32|f16"),
             desc("How those caches are stored"));
  cl::opt<bool> lastToken(
      "last-token",
      desc("With --context: compute only the last token's outputs"));
  cl::opt<bool> removeSoftmax("remove-last-softmax",
                              desc("Return logits in place of probabilities"));
  cl::SetVersionPrinter(
      [](raw_ostream &os) { os << "nn-mlir " NN_VERSION "\n"; });
  cl::ParseCommandLineOptions(argc, argv,
                              "Compiles a model to a native library\n");

  if (model.empty() || output.empty()) {
    errs()
        << "error: usage: nn-compile MODEL -o OUTPUT; --help lists options\n";
    return 1;
  }
  mlir::nn::CompileOptions options;
  bool valid = true;
  auto set = [&](const cl::Option &flag, StringRef value) {
    if (Error error = options.set(flag.ArgStr, value)) {
      errs() << "error: " << toString(std::move(error)) << "\n";
      valid = false;
    }
  };
  for (Text *flag :
       {&target, &cpu, &emit, &name, &soname, &entry, &quantize, &calibration,
        &weights, &precision, &context, &cache, &schedules, &profile})
    set(*flag, *flag);
  SmallString<128> beside(output);
  sys::path::replace_extension(beside, "html");
  if (report.getNumOccurrences())
    set(report, report.empty() ? beside.str() : report.getValue());
  // These are the spellings of a switch.
  for (Text *flag : {&streaming, &winograd})
    set(*flag, StringSwitch<StringRef>(*flag)
                   .Cases({"", "1", "True", "TRUE"}, "true")
                   .Cases({"0", "False", "FALSE"}, "false")
                   .Default(*flag));
  for (auto *flag : {&reference, &tune, &wasmThreads, &lastToken,
                     &removeSoftmax, &switchLayers})
    set(*flag, *flag ? "true" : "false");
  for (const cl::list<std::string> &list :
       {std::cref(shapes), std::cref(values), std::cref(keptLayers)})
    for (const std::string &value : list)
      set(list, value);
  if (!valid)
    return 1;

  // Linking resets the flags.
  mlir::nn::ModelSource source;
  source.path = model;
  std::string outputPath = std::move(output.getValue());
  constexpr StringRef clearLine = "\r\033[K";
  if (sys::Process::StandardErrIsDisplayed())
    options.progress = [&](StringRef stage) {
      errs() << clearLine << stage << "...";
    };
  catchInterrupt();
  options.isInterrupted = [] { return isInterrupted != 0; };
  std::string diagnostics;
  raw_string_ostream stream(diagnostics);
  bool compiled = succeeded(compile(source, outputPath, options, stream));
  errs() << (options.progress ? clearLine : StringRef()) << diagnostics;
  if (isInterrupted)
    raise(SIGINT);
  return compiled ? 0 : 1;
}
