// Parses arbitrary bytes as a .npy file.

#include "nn/Runtime/Npy.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace mlir::nn::runtime;
  Array array, again;
  if (parseNpy({reinterpret_cast<const char *>(data), size}, array).failed())
    return 0;
  // What was accepted must survive being written and read.
  if (parseNpy(formatNpyHeader(array.view()) + array.bytes, again).failed() ||
      again.shape != array.shape || again.bytes != array.bytes)
    std::abort();
  for (int32_t type : {NN_FLOAT32, NN_INT8, NN_INT64, NN_UINT32}) {
    Array copy = array;
    (void)convertArray(copy, type);
  }
  return 0;
}
