// The Cook-Toom construction: a phase's taps and elements are polynomials,
// which are multiplied at a few numbers and at infinity.

#include "nn/Dialect/Kernel/IR/Winograd.h"

namespace mlir::nn::kernel {

/// The numbers for `count` points. For floats they are the eighths that amplify
/// rounding errors least: half as much as 1 and 2 do.
static std::vector<double> chooseNumbers(int64_t count, bool whole) {
  static const std::vector<double> magnitudes[] = {{},
                                                   {0.625},
                                                   {1},
                                                   {0.375, 1.25},
                                                   {0.75, 1.375},
                                                   {0.25, 0.875, 1.75},
                                                   {0.5, 1, 2}};
  std::vector<double> numbers(count % 2 == 0, 0);
  for (auto [i, magnitude] : llvm::enumerate(magnitudes[count - 2]))
    for (double sign : {1, -1})
      numbers.push_back(sign * (whole ? i + 1.0 : magnitude));
  return numbers;
}

/// The coefficients, lowest first, of the polynomial with these roots.
static std::vector<double> expandRoots(ArrayRef<double> roots) {
  std::vector<double> coefficients = {1};
  for (double root : roots) {
    coefficients.insert(coefficients.begin(), 0);
    for (size_t i = 0; i + 1 < coefficients.size(); ++i)
      coefficients[i] -= root * coefficients[i + 1];
  }
  return coefficients;
}

WinogradMatrices::WinogradMatrices(WinogradAxisAttr axis, bool whole)
    : output(axis.getOutputs()) {
  int64_t outputs = axis.getOutputs(), stride = axis.getStride();
  for (int64_t phase = 0; phase < stride; ++phase) {
    int64_t taps = llvm::divideCeil(axis.getTaps() - phase, stride);
    auto addPoint = [&](ArrayRef<double> elements,
                        function_ref<double(int64_t)> tapShare,
                        function_ref<double(int64_t)> resultShare) {
      input.emplace_back(axis.getPoints());
      kernel.emplace_back(axis.getTaps());
      for (auto [i, share] : llvm::enumerate(elements))
        input.back()[i * stride + phase] = share;
      for (int64_t i = 0; i < taps; ++i)
        kernel.back()[i * stride + phase] = tapShare(i);
      for (auto [i, row] : llvm::enumerate(output))
        row.push_back(resultShare(i));
    };
    // One tap has nothing to share between its results.
    if (taps == 1) {
      for (int64_t own = 0; own < outputs; ++own)
        addPoint(
            expandRoots(std::vector<double>(own, 0)), [](int64_t) { return 1; },
            [&](int64_t i) { return i == own; });
      continue;
    }
    std::vector<double> numbers = chooseNumbers(outputs + taps - 1, whole);
    for (double number : numbers) {
      std::vector<double> others = numbers;
      llvm::erase(others, number);
      double norm = 1;
      for (double other : others)
        norm *= number - other;
      addPoint(
          expandRoots(others),
          [&](int64_t i) { return std::pow(number, i) / norm; },
          [&](int64_t i) { return std::pow(number, i); });
    }
    addPoint(
        expandRoots(numbers), [&](int64_t i) { return i == taps - 1; },
        [&](int64_t i) { return i == outputs - 1; });
  }
  if (!whole)
    return;
  scale = outputs == 2 ? 2 : 24;
  for (std::vector<double> &row : kernel)
    for (double &share : row)
      share = std::round(share * scale);
  // Otherwise a byte's share of the last point would not fit in 16 bits.
  kernel.back().back() /= 2;
  output.back().back() *= 2;
}

double WinogradMatrices::getAmplification() const {
  auto sumSquares = [](ArrayRef<double> row) {
    return std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
  };
  double worst = 0;
  for (const std::vector<double> &row : output) {
    double variance = 0;
    for (auto [share, elements, taps] : llvm::zip_equal(row, input, kernel))
      variance += share * share * sumSquares(elements) * sumSquares(taps);
    worst = std::max(worst, variance);
  }
  return std::sqrt(worst / kernel[0].size());
}

SmallVector<WinogradAxisAttr> getWinogradAxes(ArrayAttr axes) {
  return llvm::to_vector(axes.getAsRange<WinogradAxisAttr>());
}

int64_t countPoints(ArrayRef<WinogradAxisAttr> axes) {
  int64_t points = 1;
  for (WinogradAxisAttr axis : axes)
    points *= axis.getPoints();
  return points;
}

} // namespace mlir::nn::kernel
