//===- Numbers.cpp - Moves elements between tensors and wide scalars ------===//

#include "Evaluator/Numbers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nn;
using llvm::bit_cast;

// `APFloat` would take seconds for a model's worth of 16-bit weights.

static float widenHalf(uint16_t bits) {
  uint32_t magnitude = uint32_t(bits & 0x7fff) << 13;
  float value = magnitude >= 0x0f800000
                    ? bit_cast<float>(magnitude | 0x7f800000)
                    : bit_cast<float>(magnitude) * 0x1p112f;
  return bits & 0x8000 ? -value : value;
}

static uint16_t narrowToHalf(float value) {
  uint16_t sign = std::signbit(value) ? 0x8000 : 0;
  value = std::fabs(value);
  if (!(value < 65520.0f))
    return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
  if (value < 0x1p-14f)
    return sign | static_cast<uint16_t>(std::nearbyint(value * 0x1p24f));
  uint32_t bits = bit_cast<uint32_t>(value) - (112u << 23);
  return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
}

static uint16_t narrowToBFloat(float value) {
  uint32_t bits = bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

void nn::loadNumbers(const ConstantData &data, int64_t offset, int64_t stride,
                     bool isUnsigned, MutableArrayRef<Number> numbers) {
  const char *bytes = data.getBytes().data();
  auto load = [&](auto stored, auto assign) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      std::memcpy(&stored, bytes + (offset + i * stride) * sizeof(stored),
                  sizeof(stored));
      assign(numbers[i], stored);
    }
  };
  auto real = [](Number &n, double value) { n.real = value; };
  auto integer = [&](Number &n, auto value) {
    n.integer = isUnsigned
                    ? int64_t(std::make_unsigned_t<decltype(value)>(value))
                    : int64_t(value);
  };

  Type type = data.getType().getElementType();
  if (type.isF32())
    load(float(), real);
  else if (type.isF64())
    load(double(), real);
  else if (type.isF16())
    load(uint16_t(), [](Number &n, uint16_t v) { n.real = widenHalf(v); });
  else if (type.isBF16())
    load(uint16_t(),
         [](Number &n, uint32_t v) { n.real = bit_cast<float>(v << 16); });
  else if (type.isInteger(64))
    load(int64_t(), integer);
  else if (type.isInteger(32))
    load(int32_t(), integer);
  else if (type.isInteger(16))
    load(int16_t(), integer);
  else
    load(int8_t(), integer);
}

void nn::storeNumbers(ArrayRef<Number> numbers, Type type, char *bytes,
                      int64_t offset) {
  auto store = [&](auto convert) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      auto stored = convert(numbers[i]);
      std::memcpy(bytes + (offset + i) * sizeof(stored), &stored,
                  sizeof(stored));
    }
  };
  if (type.isF32())
    store([](Number n) { return float(n.real); });
  else if (type.isF64())
    store([](Number n) { return n.real; });
  else if (type.isF16())
    store([](Number n) { return narrowToHalf(float(n.real)); });
  else if (type.isBF16())
    store([](Number n) { return narrowToBFloat(float(n.real)); });
  else if (type.isInteger(64))
    store([](Number n) { return n.integer; });
  else if (type.isInteger(32))
    store([](Number n) { return uint32_t(n.integer); });
  else if (type.isInteger(16))
    store([](Number n) { return uint16_t(n.integer); });
  else if (type.isInteger(8))
    store([](Number n) { return uint8_t(n.integer); });
  else
    store([](Number n) { return uint8_t(n.integer & 1); });
}
