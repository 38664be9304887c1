// The functions that LLVM calls for conversions that a CPU lacks. They usually
// come from libgcc, which an artifact does without.

#include <stdint.h>

#ifdef __wasm__
typedef uint16_t Half;
typedef uint16_t BFloat;
#else
typedef _Float16 Half;
typedef __bf16 BFloat;
#endif

#define BIT_CAST(To, value)                                                    \
  ((union {                                                                    \
    __typeof__(value) from;                                                    \
    To to;                                                                     \
  }){value})                                                                   \
      .to

/// Rounds to nearest, ties to even, into a 16-bit format with `fractionBits`.
__attribute__((noinline)) static uint16_t narrow(double value,
                                                 int fractionBits) {
  uint64_t bits = BIT_CAST(uint64_t, value);
  uint16_t sign = bits >> 48 & 0x8000;
  uint64_t infinity = 0x7fff >> fractionBits << fractionBits;
  if (value != value)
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

Half __truncsfhf2(float value) { return BIT_CAST(Half, narrow(value, 10)); }
Half __truncdfhf2(double value) { return BIT_CAST(Half, narrow(value, 10)); }
BFloat __truncsfbf2(float value) { return BIT_CAST(BFloat, narrow(value, 7)); }
BFloat __truncdfbf2(double value) { return BIT_CAST(BFloat, narrow(value, 7)); }

float __extendhfsf2(Half value) {
  uint32_t bits = BIT_CAST(uint16_t, value);
  uint32_t magnitude = bits & 0x7fff, result;
  if (magnitude < 0x400)
    result = BIT_CAST(uint32_t, (float)magnitude * 0x1p-24f);
  else if (magnitude < 0x7c00)
    result = (magnitude << 13) + ((127 - 15) << 23);
  else
    result = magnitude << 13 | 0x7f800000;
  return BIT_CAST(float, result | (bits & 0x8000) << 16);
}

double __extendhfdf2(Half value) { return __extendhfsf2(value); }

double __powidf2(double base, int exponent) {
  double result = 1;
  for (int rest = exponent; rest; rest /= 2, base *= base)
    if (rest & 1)
      result *= base;
  return exponent < 0 ? 1 / result : result;
}

float __powisf2(float base, int exponent) { return __powidf2(base, exponent); }
