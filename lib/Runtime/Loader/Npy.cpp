#include "nn/Runtime/Npy.h"

#include "nn/Runtime/Description.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <iterator>

using namespace mlir::nn;
using namespace mlir::nn::runtime;
using std::string_view;

static constexpr string_view magic = "\x93NUMPY";

/// By element type, NumPy's code without the byte order.
static constexpr string_view typeCodes[] = {"",   "f4", "f8", "f2", "V2",
                                            "i1", "i2", "i4", "i8", "u1",
                                            "u2", "u4", "u8", "b1"};

nn_tensor Array::view() {
  nn_tensor tensor = {
      bytes.data(), type, static_cast<int32_t>(shape.size()), {}};
  std::copy(shape.begin(), shape.end(), tensor.shape);
  return tensor;
}

static bool consume(string_view &text, string_view token) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  if (text.substr(0, token.size()) != token)
    return false;
  text.remove_prefix(token.size());
  return true;
}

static bool consumeString(string_view &text, string_view &value) {
  for (string_view quote : {"'", "\""}) {
    if (!consume(text, quote))
      continue;
    size_t end = text.find(quote);
    if (end == string_view::npos)
      return false;
    value = text.substr(0, end);
    text.remove_prefix(end + 1);
    return true;
  }
  return false;
}

static bool consumeShape(string_view &text, std::vector<int64_t> &shape) {
  if (!consume(text, "("))
    return false;
  while (!consume(text, ")")) {
    int64_t extent = 0;
    auto result =
        std::from_chars(text.data(), text.data() + text.size(), extent);
    if (result.ec != std::errc() || extent < 0)
      return false;
    shape.push_back(extent);
    text.remove_prefix(result.ptr - text.data());
    // Python 2 marks long integers.
    consume(text, "L");
    consume(text, ",");
  }
  return true;
}

namespace {
struct Header {
  string_view type;
  std::optional<bool> fortranOrder;
  std::optional<std::vector<int64_t>> shape;
};
} // namespace

/// Reads the Python dictionary that describes the array.
static bool parseHeader(string_view text, Header &header) {
  if (!consume(text, "{"))
    return false;
  while (!consume(text, "}")) {
    string_view key;
    if (!consumeString(text, key) || !consume(text, ":"))
      return false;
    bool valid = false;
    if (key == "descr") {
      valid = consumeString(text, header.type);
    } else if (key == "shape") {
      valid = consumeShape(text, header.shape.emplace());
    } else if (key == "fortran_order") {
      header.fortranOrder = consume(text, "True");
      valid = *header.fortranOrder || consume(text, "False");
    }
    if (!valid)
      return false;
    consume(text, ",");
  }
  return !header.type.empty() && header.fortranOrder && header.shape;
}

/// Copies column-major `data` to row-major order.
static std::string toRowMajor(string_view data, size_t elementBytes,
                              const std::vector<int64_t> &shape) {
  std::vector<size_t> strides, index(shape.size());
  size_t stride = elementBytes;
  for (int64_t extent : shape) {
    strides.push_back(stride);
    stride *= extent;
  }
  std::string result;
  result.reserve(data.size());
  for (size_t offset = 0; result.size() < data.size();) {
    result += data.substr(offset, elementBytes);
    for (size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < static_cast<size_t>(shape[axis]))
        break;
      offset -= strides[axis] * index[axis];
      index[axis] = 0;
    }
  }
  return result;
}

Status runtime::parseNpy(string_view contents, Array &array) {
  if (contents.substr(0, 2) == "PK")
    return Status::failure(
        "it is an .npz archive; save one array with np.save");
  if (contents.substr(0, magic.size()) != magic)
    return Status::failure("it is not an .npy file");
  contents.remove_prefix(magic.size());
  Status truncated = Status::failure("the file is truncated");
  if (contents.size() < 6)
    return truncated;
  int version = static_cast<unsigned char>(contents[0]);
  if (version < 1 || version > 3)
    return Status::failure("it has .npy version " + std::to_string(version) +
                           ", and only 1 to 3 are known");
  size_t lengthBytes = version == 1 ? 2 : 4, headerBytes = 0;
  std::memcpy(&headerBytes, contents.data() + 2, lengthBytes);
  contents.remove_prefix(2 + lengthBytes);
  if (headerBytes > contents.size())
    return truncated;
  Header header;
  if (!parseHeader(contents.substr(0, headerBytes), header))
    return Status::failure("its header does not describe a plain array");
  contents.remove_prefix(headerBytes);

  const auto *code = std::find(std::begin(typeCodes) + 1, std::end(typeCodes),
                               header.type.substr(1));
  if (code == std::end(typeCodes) ||
      string_view("<>|=").find(header.type[0]) == string_view::npos)
    return Status::failure("its element type '" + std::string(header.type) +
                           "' is not a real number or a boolean");
  array.type = code - typeCodes;
  array.shape = *header.shape;
  if (array.shape.size() > NN_MAX_RANK)
    return Status::failure("its rank is above " + std::to_string(NN_MAX_RANK));
  size_t elementBytes = nn_type_bytes(array.type), bytes = elementBytes;
  for (int64_t extent : array.shape)
    if (__builtin_mul_overflow(bytes, extent, &bytes))
      return truncated;
  if (bytes > contents.size())
    return truncated;
  if (bytes < contents.size())
    return Status::failure("it has more data than its shape holds");

  array.bytes = *header.fortranOrder
                    ? toRowMajor(contents, elementBytes, array.shape)
                    : std::string(contents);
  if (header.type[0] == '>')
    for (size_t i = 0; i < bytes; i += elementBytes)
      std::reverse(&array.bytes[i], &array.bytes[i] + elementBytes);
  if (array.type == NN_BOOL)
    for (char &byte : array.bytes)
      byte = byte != 0;
  return {};
}

std::string runtime::formatNpyHeader(const nn_tensor &tensor) {
  std::string text = "{'descr': '";
  text += nn_type_bytes(tensor.type) == 1 ? '|' : '<';
  text += typeCodes[tensor.type];
  text += "', 'fortran_order': False, 'shape': (";
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    text += std::to_string(tensor.shape[axis]) + ", ";
  text += "), }";
  // The data starts at a multiple of 64 bytes, after a newline.
  size_t prefixBytes = magic.size() + 4;
  text.append(63 - (prefixBytes + text.size()) % 64, ' ') += '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

static bool isInteger(int32_t type) {
  return type >= NN_INT8 && type <= NN_UINT64;
}

static __int128 readInteger(const char *data, int32_t type) {
  uint64_t bits = 0;
  std::memcpy(&bits, data, nn_type_bytes(type));
  if (type >= NN_UINT8)
    return bits;
  int unused = 64 - 8 * nn_type_bytes(type);
  return static_cast<int64_t>(bits << unused) >> unused;
}

Status runtime::convertArray(Array &array, int32_t type) {
  std::string name = getTypeName(type);
  bool rounds = array.type == NN_FLOAT64 && type == NN_FLOAT32;
  if (!rounds && !(isInteger(array.type) && isInteger(type)))
    return Status::failure("it holds " + std::string(getTypeName(array.type)) +
                           " where the model takes " + name +
                           "; save it with .astype(\"" + name + "\")");
  size_t fromBytes = nn_type_bytes(array.type), toBytes = nn_type_bytes(type);
  size_t count = array.bytes.size() / fromBytes;
  std::string result(count * toBytes, '\0');
  for (size_t i = 0; i < count; ++i) {
    const char *from = &array.bytes[i * fromBytes];
    char *to = &result[i * toBytes];
    if (rounds) {
      double wide;
      std::memcpy(&wide, from, sizeof wide);
      auto narrow = static_cast<float>(wide);
      std::memcpy(to, &narrow, sizeof narrow);
      continue;
    }
    __int128 value = readInteger(from, array.type);
    std::memcpy(to, &value, toBytes);
    if (readInteger(to, type) != value)
      return Status::failure("element " + std::to_string(i) +
                             " does not fit in the model's " + name);
  }
  array.type = type;
  array.bytes = std::move(result);
  return {};
}
