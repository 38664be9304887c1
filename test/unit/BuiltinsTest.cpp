// The runtime's 16-bit float conversions, against LLVM's APFloat.

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

#include <cmath>

extern "C" {
uint16_t nnNarrowToHalf(double value);
uint16_t nnNarrowToBFloat(double value);
float nnWidenHalf(uint16_t bits);
}

using llvm::APFloat;

static APFloat convert(APFloat value, const llvm::fltSemantics &to) {
  bool inexact;
  value.convert(to, APFloat::rmNearestTiesToEven, &inexact);
  return value;
}

static double widen(const llvm::fltSemantics &from, uint32_t bits) {
  return APFloat(from, llvm::APInt(16, bits)).convertToDouble();
}

/// Tries every value of the format, and both sides of each tie between two.
static void checkNarrowing(const llvm::fltSemantics &format,
                           uint16_t (*narrow)(double)) {
  for (uint32_t bits = 0; bits < 0xffff; ++bits) {
    double value = widen(format, bits), next = widen(format, bits + 1);
    if (std::isnan(value)) {
      ASSERT_TRUE(std::isnan(widen(format, narrow(value))));
      continue;
    }
    if (!std::isfinite(next))
      next = std::isinf(value) ? value : 2 * value - widen(format, bits - 1);
    double tie = value / 2 + next / 2;
    for (double x :
         {value, tie, std::nextafter(tie, 0.0), std::nextafter(tie, 2 * tie),
          value * 1e100, value * 1e-100})
      ASSERT_EQ(narrow(x),
                convert(APFloat(x), format).bitcastToAPInt().getZExtValue())
          << x;
  }
}

TEST(Builtins, NarrowsToHalf) {
  checkNarrowing(APFloat::IEEEhalf(), nnNarrowToHalf);
}

TEST(Builtins, NarrowsToBFloat) {
  checkNarrowing(APFloat::BFloat(), nnNarrowToBFloat);
}

TEST(Builtins, WidensHalf) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    double expected = widen(APFloat::IEEEhalf(), bits),
           actual = nnWidenHalf(bits);
    ASSERT_TRUE(std::isnan(expected) ? std::isnan(actual) : actual == expected)
        << bits;
    ASSERT_EQ(std::signbit(actual), std::signbit(expected)) << bits;
  }
}
