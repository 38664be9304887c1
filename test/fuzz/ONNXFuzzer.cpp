// Imports arbitrary bytes as an ONNX model.

#include "nn/Import/ONNX/Import.h"

#include "mlir/IR/Diagnostics.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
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
