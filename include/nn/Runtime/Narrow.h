// Rounding to f16 and bf16, without the instructions for it.

#ifndef NN_RUNTIME_NARROW_H
#define NN_RUNTIME_NARROW_H

#include <stdint.h>

/// Rounds to nearest, ties to even, into a 16-bit format with `fractionBits`.
__attribute__((noinline, unused)) static uint16_t
narrowFloat(double value, int fractionBits) {
  uint64_t bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  uint16_t sign = bits >> 48 & 0x8000;
  uint64_t infinity = 0x7fff >> fractionBits << fractionBits;
  if (__builtin_isnan(value))
    return sign | infinity | 1 << (fractionBits - 1);

  int bias = (1 << (14 - fractionBits)) - 1;
  int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + bias;
  int shift = 52 - fractionBits;
  if (exponent < 1) {
    shift += 1 - exponent;
    exponent = 1;
  }
  if (shift > 53)
    return sign;
  uint64_t significand = (bits & ((1ull << 52) - 1)) | 1ull << 52;
  significand += (1ull << (shift - 1)) - 1 + (significand >> shift & 1);
  // The leading bit, and any carry from rounding, add to the exponent.
  uint64_t result =
      ((uint64_t)(exponent - 1) << fractionBits) + (significand >> shift);
  return sign | (result < infinity ? result : infinity);
}

#endif // NN_RUNTIME_NARROW_H
