// NumPy's .npy files, versions 1 to 3.

#ifndef NN_RUNTIME_NPY_H
#define NN_RUNTIME_NPY_H

#include "nn-c/Artifact.h"
#include "nn/Runtime/Status.h"

#include <string>
#include <string_view>
#include <vector>

namespace mlir::nn::runtime {

/// A dense, row-major, little-endian tensor that owns its data.
struct Array {
  int32_t type = 0;
  std::vector<int64_t> shape;
  std::string bytes;

  /// A view that lasts as long as the array is unchanged.
  nn_tensor view();
};

/// Reads a file's contents, in either memory order and byte order. Two-byte
/// void elements are bfloat16, which is how NumPy saves that type.
Status parseNpy(std::string_view contents, Array &array);

/// The bytes that precede `tensor`'s data in a file.
std::string formatNpyHeader(const nn_tensor &tensor);

/// Converts float64 to float32, by rounding, or one integer type to another, if
/// every value fits. Refuses all else, and says what to do instead.
Status convertArray(Array &array, int32_t type);

} // namespace mlir::nn::runtime

#endif // NN_RUNTIME_NPY_H
