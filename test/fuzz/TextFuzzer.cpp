// Reads arbitrary bytes as a profile, and as a file that is no model.

#include "../../lib/Compiler/Report.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace mlir::nn::compiler;
  llvm::StringRef text(reinterpret_cast<const char *>(data), size);
  llvm::consumeError(Report().parseProfile(text));
  explainForeignFile("model", text);
  explainForeignDialect(text);
  return 0;
}
