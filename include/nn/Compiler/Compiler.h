// From a model to the files of an artifact.

#ifndef NN_COMPILER_COMPILER_H
#define NN_COMPILER_COMPILER_H

#include "nn/Import/ONNX/Import.h"
#include "nn/Pipelines/Pipelines.h"

#include "llvm/Support/Error.h"

#include <functional>

namespace mlir::nn {

enum class EmitKind : uint8_t {
  /// A shared library, or for wasm32 a module.
  Shared,
  Object,
  Assembly,
  /// For Vulkan: the kernels, the weights and a dispatch plan.
  SPIRV,
};

struct CompileOptions {
  PipelineOptions pipeline;
  /// Pinned shapes and values, for models of any format.
  ONNXImportOptions inputs;
  EmitKind emit = EmitKind::Shared;
  /// The prefix of exported symbols; by default, from the output's name.
  std::string name;
  /// Called as each stage starts.
  std::function<void(StringRef stage)> progress;
  /// The name under which programs look for a shared library. Without one, they
  /// use the path that they were linked with.
  std::string soname;
  /// An .npz file of sample inputs, or a folder of them, from which
  /// `pipeline.quantize` takes static scales.
  std::string calibration;
  /// Times other schedules on this machine, for the kernels that `schedules`
  /// lacks, and adds the best to it.
  bool tune = false;
  /// A file of measured schedules. With `tune`, by default one in the user's
  /// cache.
  std::string schedules;
  /// For wasm32: the module imports a shared memory, and can run on workers.
  bool wasmThreads = false;
  /// Asked now and then, on the calling thread. True fails the compile.
  std::function<bool()> isInterrupted;
  /// Where to write a page about each layer, and a file with the output of
  /// `nn-run --profile` that adds their times.
  std::string report, profile;

  /// Sets what the nn-compile flag `--key=value` sets.
  llvm::Error set(StringRef key, StringRef value);
};

/// A model that is in a file, or in memory.
struct ModelSource {
  enum class Format : uint8_t { ONNX, MLIR };

  /// For a model in memory, only names it in messages.
  std::string path;
  std::optional<StringRef> contents;
  /// By default, chosen by the contents and the path's extension.
  std::optional<Format> format;
};

/// Writes the artifact to `output`, and its companions beside it under the same
/// stem: a C header, and for wasm32 an ES module with its types. On failure,
/// emits diagnostics and leaves existing files as they were. Consumes the
/// contents of `module`.
LogicalResult compileModule(ModuleOp module, StringRef output,
                            const CompileOptions &options);

/// Loads `source` in a context of its own and compiles it, printing diagnostics
/// to `diagnostics`. Threads may call this at once.
LogicalResult compile(const ModelSource &source, StringRef output,
                      const CompileOptions &options,
                      llvm::raw_ostream &diagnostics);

} // namespace mlir::nn

#endif // NN_COMPILER_COMPILER_H
