//===- Evaluator.h - The elements of small tensors --------------*- C++ -*-===//
//
// Shapes, axes and scales reach an ONNX node as tensors, often computed from
// other shapes. The evaluator follows such computations through the nn ops that
// the handlers build, so that no handler needs a second, symbolic version.
//
//===----------------------------------------------------------------------===//

#ifndef NN_LIB_IMPORT_ONNX_EVALUATOR_H
#define NN_LIB_IMPORT_ONNX_EVALUATOR_H

#include "Dim.h"

#include "llvm/ADT/DenseMap.h"

#include <memory>

namespace mlir::nn::importer {

/// An integer, a constant float, or a float that is a ratio of extents.
struct Element {
  Element(Dim numerator = 0, Dim denominator = 1)
      : numerator(std::move(numerator)), denominator(std::move(denominator)) {}
  static Element getReal(double number) {
    Element element;
    element.real = number;
    return element;
  }

  Dim numerator, denominator;
  /// If set, this is the value.
  std::optional<double> real;
};

/// In row-major order.
using Elements = std::vector<Element>;

/// A tensor of static shape, and a position in its row-major order.
using Place = std::pair<Value, int64_t>;

/// Whether `value` is a tensor whose elements are few enough to follow.
bool isFollowed(Value value);

/// The index along each axis.
SmallVector<int64_t> getPosition(Place place);

/// What an elementwise op reads for one element of its result.
SmallVector<Place, 3> getOperandPlaces(Place result);

/// An elementwise op on one element of each operand, if that is expressible.
std::optional<Element> applyElementwise(Operation *op,
                                        ArrayRef<Element> operands);

class Evaluator {
public:
  /// Returns the elements of a constant, or of a tensor that was defined or
  /// evaluated. Returns null for any other.
  const Elements *lookup(Value tensor);

  void define(Value tensor, ArrayRef<Dim> elements);

  /// Computes and remembers a result of an nn op, if it is small and its
  /// operands are known.
  const Elements *evaluate(OpResult result);

  /// The element that `place` is a copy of, if its op only moves data.
  std::optional<Place> findSource(Place place);

private:
  std::optional<Element> evaluate(Place place);
  const Elements *remember(Value tensor, Elements elements);

  DenseMap<Value, std::unique_ptr<Elements>> known;
};

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_EVALUATOR_H
