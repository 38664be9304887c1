// The functions that LLVM calls for conversions that a CPU lacks. They usually
// come from libgcc, which an artifact does without.

#include "nn/Runtime/Narrow.h"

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

Half __truncsfhf2(float value) {
  return BIT_CAST(Half, narrowFloat(value, 10));
}
Half __truncdfhf2(double value) {
  return BIT_CAST(Half, narrowFloat(value, 10));
}
BFloat __truncsfbf2(float value) {
  return BIT_CAST(BFloat, narrowFloat(value, 7));
}
BFloat __truncdfbf2(double value) {
  return BIT_CAST(BFloat, narrowFloat(value, 7));
}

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
