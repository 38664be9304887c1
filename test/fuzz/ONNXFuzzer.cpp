// Imports arbitrary bytes as an ONNX model.

#include "nn/Import/ONNX/Import.h"

#include "mlir/IR/Diagnostics.h"

#include <cstdlib>

/// Loading dialects costs more than a run, but a context keeps every attribute
/// that it has seen, so each one serves a few runs.
static mlir::MLIRContext &getContext() {
  constexpr unsigned kRunsPerContext = 200;
  static std::optional<mlir::MLIRContext> context;
  static unsigned runs = 0;
  if (runs++ % kRunsPerContext == 0)
    context.emplace(mlir::MLIRContext::Threading::DISABLED);
  return *context;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  mlir::MLIRContext &context = getContext();
  bool explained = false;
  mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &error) {
    // A refusal names its subject. Anything else is the verifier, on bad IR.
    std::string text = error.str();
    for (const char *subject : {"cannot import ", "model ", "node ", "input ",
                                "output ", "initializer "})
      if (llvm::StringRef(text).starts_with(subject))
        return void(explained = true);
    llvm::errs() << text << "\n";
    std::abort();
  });
  llvm::StringRef bytes(reinterpret_cast<const char *>(data), size);
  bool imported = mlir::nn::importONNXBuffer({bytes, "fuzz"}, &context).get();
  if (imported == explained)
    std::abort();
  return 0;
}
