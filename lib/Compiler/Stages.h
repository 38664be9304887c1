// The steps of compilation, in the order that Compiler.cpp takes them.

#ifndef NN_COMPILER_STAGES_H
#define NN_COMPILER_STAGES_H

#include "nn/Compiler/Compiler.h"
#include "nn/Runtime/Description.h"
#include "nn/Target/Target.h"

#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/SmallString.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir::nn::compiler {

class Report;

/// The symbol of the weights in generated code.
inline constexpr StringLiteral weightsSymbol = "nn_weights";

/// The runtime's name for an exported function is this, and then its suffix.
inline constexpr StringLiteral exportPrefix = "nnrt_export";
inline constexpr StringLiteral exportSuffixes[] = {
    "_describe",    "_create",        "_query",        "_run",     "_destroy",
    "_reset_state", "_advance_state", "_profile",      "_devices", "_explain",
    "_invoke",      "_role",          "_rewind_state", "_recover", "_allocate",
    "_release",     "_copy"};

/// What a wasm32 module with threads exports for its workers to run.
inline constexpr StringLiteral workerSymbol = "nnrt_work";

/// A SPIR-V binary, and what its pipeline needs.
struct Shader {
  StringRef code, label;
  int64_t bindings, pushWords, sharedBytes, invocations, fallback;
  bool isRequired, isPooled;
  /// As the runtime's MatrixShape.
  SmallVector<int32_t, 5> matrix;
};

/// Where the weights lie in an ELF file.
struct WeightsSection {
  StringRef name;
  uint64_t flags;
};

/// The model's code for one kind of processor.
struct Variant {
  Target target;
  /// As for --cpu.
  std::string cpu;
  ModuleOp module = nullptr;
  /// Holds that, if it is a copy.
  OwningOpRef<ModuleOp> copy = {};
  std::vector<std::string> messages = {}, kernelNames = {};
  /// What it packs as it loads. The MLIR context owns the words.
  ArrayRef<int64_t> recipes = {};
  int64_t packedBytes = 0;
};

/// A CPU feature that the runtime must find. Mirrors the runtime's CpuFeature.
struct RequiredFeature {
  int32_t word, bit;
  std::string name, message;

  bool operator==(const RequiredFeature &other) const {
    return word == other.word && bit == other.bit;
  }
};

/// A variant whose code is in an LLVM module, with the names of its functions.
struct EmittedVariant {
  const Variant *source;
  std::string shapes, run;
  std::vector<RequiredFeature> features;
};

/// What goes into an artifact.
struct Program {
  /// With several variants, what they all have.
  Target target;
  /// The fastest first.
  std::vector<Variant> variants;
  /// Whether they pack their weights from one copy.
  bool sharesWeights = false;
  std::string soname;
  runtime::Description description;
  /// Of the heap, for tensors whose size has no bound.
  int64_t slots = 0;
  /// What a GPU's kernels need for the parts of their sums.
  int64_t scratchBytes = 0;
  EmitKind emit = EmitKind::Shared;
  bool wasmThreads = false;
  /// The bytes of both are owned by the MLIR context.
  std::vector<Shader> shaders;
  ArrayRef<char> weights;

  /// For WebGPU: the weights are a file of their own, and the module has these
  /// custom sections.
  bool hasWeightsFile = false;
  std::vector<std::pair<std::string, std::string>> sections;

  bool isWasm() const { return target.architecture == Architecture::Wasm32; }
  /// A native library links the runtime as ready machine code, which halves the
  /// time to compile a small model. Other outputs take it in as bitcode, so
  /// that its symbols can be renamed or made local.
  bool linksRuntimeObject() const {
    return emit == EmitKind::Shared && !isWasm();
  }
  /// The embedded file that holds the runtime, without its extension.
  std::string getRuntimeName() const;
  /// Unique to the model, so that two objects link into one program.
  std::string getWeightsSymbol() const { return description.name + "_weights"; }
  /// Whether the user's linker must keep the weights from coming between code
  /// and its data, which 32-bit offsets join. The limit is far below 2 GB,
  /// since a program may hold many models.
  bool hasLargeWeights() const {
    return emit != EmitKind::Shared && weights.size() >= 128 << 20;
  }
  WeightsSection getWeightsSection() const;
};

/// Files that appear together, or not at all.
class OutputFiles {
public:
  /// Fails early if `output` cannot be written.
  static llvm::Error check(StringRef output);

  explicit OutputFiles(StringRef output) : output(output) {}
  OutputFiles(const OutputFiles &) = delete;
  OutputFiles &operator=(const OutputFiles &) = delete;
  ~OutputFiles();

  /// The output's file name, or with `extension` that of a companion.
  std::string getName(StringRef extension = {}) const;

  /// Returns the path at which to write the file that will be named `name`.
  llvm::Expected<std::string> add(StringRef name);
  llvm::Error add(StringRef name, StringRef contents) {
    return add(name, ArrayRef(contents));
  }
  llvm::Error add(StringRef name, ArrayRef<StringRef> pieces);

  /// Writes a file that lasts only as long as this object, and returns its
  /// path.
  llvm::Expected<std::string> addScratch(StringRef name,
                                         ArrayRef<StringRef> pieces);

  /// Moves the added files into place.
  llvm::Error commit();

private:
  llvm::Expected<std::string> getStagingPath(const Twine &name);

  std::string output;
  SmallString<128> staging;
  /// An open descriptor of that folder, if its path is unfit for lld.
  int stagingDescriptor = -1;
  std::vector<std::string> names;
};

/// Emits `error`, if it is one, as a diagnostic.
LogicalResult report(MLIRContext *context, llvm::Error error);

/// One of the files that lib/Runtime embeds in the compiler.
StringRef getRuntimeFile(const Twine &name);

/// Such a file, with each @KEY@ replaced in one pass.
std::string fillTemplate(StringRef file,
                         const llvm::StringMap<std::string> &values);

/// "x86_64", "aarch64" or "wasm32", as in the names of those files.
StringRef getArchitectureName(const Target &target);

/// The NN_FLOAT32, ... for an element type, or 0 if there is none.
int32_t getTypeCode(Type type, bool isUnsigned);

/// Whether `contents` start with bytes that no text holds.
bool isBinary(StringRef contents);

/// What a file that is neither ONNX nor MLIR bytecode is, and how to convert
/// it. Returns "" if it is of no known kind.
StringRef explainForeignFile(StringRef path, StringRef contents);
StringRef explainFolder(StringRef path);
/// The same, for MLIR that holds a dialect which upstream does not have.
StringRef explainForeignDialect(StringRef contents);

/// Applies pinned shapes and values to the entry function of an MLIR model.
LogicalResult pinInputs(ModuleOp module, const CompileOptions &options);

/// Runs the passes that `build` adds. `page`, if there is one, gets the
/// kernels.
LogicalResult runPipeline(ModuleOp module, const CompileOptions &options,
                          function_ref<void(OpPassManager &)> build,
                          Report *page = nullptr);

/// Whether the target and the flags let `module` have several variants.
bool allowsVariants(ModuleOp module, const CompileOptions &options);

/// Lowers `module`, which is in `nn`, for each processor that it has a use for.
/// The last variant is `module` itself.
LogicalResult lowerVariants(ModuleOp module, const CompileOptions &options,
                            Program &program, Report *page);

/// Moves the signature, messages and weights out of the lowered variants.
LogicalResult extractProgram(Program &program);

/// If there is a calibration set, runs `module` on it here, and gives the
/// pipeline the ranges that it saw.
LogicalResult calibrate(ModuleOp module, CompileOptions &options);

/// Gives the contractions of `module`, which is in kernels, their measured
/// schedules.
LogicalResult tune(ModuleOp module, const CompileOptions &options);

/// Fails, with an error, if the caller wants the compile to end.
LogicalResult checkInterruption(MLIRContext *context,
                                const CompileOptions &options);

/// Limits the functions of `module` to those features of `machine` that they
/// have a use for, and returns what a CPU must then have.
std::vector<RequiredFeature>
restrictFeatures(llvm::Module &module, const Variant &variant,
                 const llvm::TargetMachine &machine);

/// Defines what the runtime and the loader read about `program`.
void defineProgram(llvm::Module &module, const Program &program,
                   ArrayRef<EmittedVariant> variants);

/// One module with the optimized code of the variants, and the program that
/// lists them.
llvm::Expected<std::unique_ptr<llvm::Module>>
translateVariants(const Program &program, llvm::LLVMContext &context,
                  const CompileOptions &options);

/// Translates the variants, adds the runtime, and returns object
/// files, or one of assembly. Only for wasm32 do they hold the weights.
llvm::Expected<std::vector<std::string>>
emitCode(const Program &program, const CompileOptions &options);

/// Links emitted code and the weights into a library or one relocatable object.
llvm::Error link(ArrayRef<std::string> code, const Program &program,
                 OutputFiles &files, const std::string &output);

/// For WebGPU: adds the file of weights, and gives `program` the sections that
/// hold the shaders and any `fallback`, which is a module lowered for wasm32.
llvm::Error packageForWeb(ModuleOp module, ModuleOp fallback, Program &program,
                          OutputFiles &files, const CompileOptions &options);

/// Adds the C header, and for a wasm32 module the ES module and its types.
llvm::Error writeBindings(const Program &program, OutputFiles &files);

/// Writes the shaders, the weights, and the dispatches of the host program in
/// `module`, which is not yet in the LLVM dialect.
LogicalResult writeDispatchPlan(ModuleOp module, const Program &program,
                                OutputFiles &files);

} // namespace mlir::nn::compiler

#endif // NN_COMPILER_STAGES_H
