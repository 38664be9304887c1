#include "Compare.h"

#include "nn/Runtime/Description.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>

namespace mlir::nn::runtime {

template <typename T>
static T readElement(const nn_tensor &tensor, size_t i) {
  T value;
  std::memcpy(&value, static_cast<const char *>(tensor.data) + i * sizeof value,
              sizeof value);
  return value;
}

static double readFloat(const nn_tensor &tensor, size_t i) {
  if (tensor.type == NN_FLOAT32)
    return readElement<float>(tensor, i);
  if (tensor.type == NN_FLOAT64)
    return readElement<double>(tensor, i);
  int bits = readElement<uint16_t>(tensor, i);
  int digits = tensor.type == NN_FLOAT16 ? 10 : 7, highest = 0x7fff >> digits;
  int exponent = bits >> digits & highest,
      fraction = bits & ((1 << digits) - 1);
  double magnitude = std::ldexp(fraction | (exponent != 0) << digits,
                                std::max(exponent, 1) - highest / 2 - digits);
  if (exponent == highest)
    magnitude = fraction ? NAN : INFINITY;
  return bits >> 15 ? -magnitude : magnitude;
}

Status compare(const nn_tensor &actual, const nn_tensor &expected,
               double tolerance) {
  if (formatTensorType(actual) != formatTensorType(expected))
    return Status::failure("it is " + formatTensorType(actual) + ", and not " +
                           formatTensorType(expected));
  size_t bytes = nn_tensor_bytes(&actual),
         count = bytes / nn_type_bytes(actual.type);
  if (actual.type > NN_BFLOAT16)
    return bytes && std::memcmp(actual.data, expected.data, bytes) != 0
               ? Status::failure("its values differ")
               : Status();
  double largest = 0;
  for (size_t i = 0; i < count; ++i)
    if (double y = readFloat(expected, i); std::isfinite(y))
      largest = std::max(largest, std::abs(y));
  for (size_t i = 0; i < count; ++i) {
    double x = readFloat(actual, i), y = readFloat(expected, i);
    if (x == y || (std::isnan(x) && std::isnan(y)) ||
        std::abs(x - y) <= tolerance * largest)
      continue;
    std::ostringstream text;
    text << "element " << i << " is " << x << ", and not " << y;
    return Status::failure(text.str());
  }
  return {};
}

} // namespace mlir::nn::runtime
