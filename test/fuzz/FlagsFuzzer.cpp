// Parses arbitrary text as the value of --input-shape.

#include "nn/Compiler/Flags.h"

#include <cstdlib>
#include <string>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto assignment =
      mlir::nn::splitAssignment({reinterpret_cast<const char *>(data), size});
  auto shape =
      assignment ? mlir::nn::parseShape(assignment->second) : std::nullopt;
  if (!shape)
    return 0;
  // What was accepted must mean the same when it is written plainly.
  std::string text;
  for (int64_t extent : *shape)
    text += (text.empty() ? "" : "x") + std::to_string(extent);
  if (mlir::nn::parseShape(text) != shape)
    std::abort();
  return 0;
}
