//===- Lowering.h - What the lowering of every op builds with -------------===//

#ifndef NN_LIB_CONVERSION_LOWERING_H
#define NN_LIB_CONVERSION_LOWERING_H

#include "Scalar.h"
#include "mlir/IR/PatternMatch.h"
#include "nn/Dialect/OpSupport.h"

namespace mlir::nn {

using Scalars = SmallVector<Scalar>;

/// A tensor that a generic reads, and the loop that runs along each axis.
struct Access {
  /// In `loops`, an axis that is always read at 0.
  static constexpr int64_t kBroadcast = -1;
  /// Axis `i` follows loop `i`.
  Access(Value tensor);
  Access(Value tensor, ArrayRef<int64_t> loops)
      : tensor(tensor), loops(loops) {}
  /// Aligns `tensor` with the loops before `end`, as NumPy broadcasts.
  static Access broadcast(Value tensor, int64_t end);

  Value tensor;
  SmallVector<int64_t> loops;
};

/// Builds the replacement of one op. Bodies see f16 and bf16 elements as f32,
/// and what they return is converted to the element type of the result.
class Lowering : public EmittingShapeContext {
public:
  Lowering(ImplicitLocOpBuilder &b, Operation *op);

  /// Takes the extents from the op that made `tensor`, where it states them.
  Shape getShape(Value tensor) override;
  const Shape &getResultShape(unsigned index = 0) const {
    return resultShapes[index];
  }
  SmallVector<OpFoldResult> getMixed(ArrayRef<Extent> extents);

  Scalar scalar(Value value) { return {b, value}; }
  Scalar index(Extent extent) { return {b, materialize(extent)}; }
  Scalar constant(Type type, double number);
  /// Within a generic, the indices of its first `count` loops.
  Scalars getIndices(size_t count);
  Scalar extract(Value tensor, ArrayRef<Scalar> indices);
  Value insert(Scalar element, Value tensor, ArrayRef<Scalar> indices);

  Value empty(ArrayRef<Extent> shape, Type elementType);
  Value fill(ArrayRef<Extent> shape, Scalar element);
  /// A slice with unit steps, without the axes in `dropped`.
  Value slice(Value tensor, ArrayRef<Extent> offsets, ArrayRef<Extent> sizes,
              ArrayRef<int64_t> dropped = {});
  Value insertSlice(Value part, Value tensor, ArrayRef<Extent> offsets,
                    ArrayRef<Extent> sizes);
  Value reshape(Value tensor, ArrayRef<Extent> shape);

  using Body = function_ref<Scalar(ArrayRef<Scalar>)>;
  using MultiBody = function_ref<Scalars(ArrayRef<Scalar>)>;

  /// A parallel generic over `shape`. `body` takes an element of each input.
  Value map(ArrayRef<Extent> shape, Type elementType, ArrayRef<Access> inputs,
            Body body);
  SmallVector<Value> mapMany(ArrayRef<Extent> shape,
                             ArrayRef<Type> elementTypes,
                             ArrayRef<Access> inputs, MultiBody body);
  /// `map` for the op's first result.
  Value map(ArrayRef<Access> inputs, Body body);
  /// The op's first result, from a `body` that takes the element's indices.
  Value generate(Body body);
  /// Converts the elements, if their type differs.
  Value convert(Value tensor, Type elementType);
  /// A generic that reduces over the loops that `output` does not follow.
  /// `body` takes an element of each input, then the accumulator.
  Value reduce(size_t numLoops, ArrayRef<Access> inputs, const Access &output,
               Body body);

  /// A nest of `scf.for` over `counts`, which carries `initial`. `body` takes
  /// the indices and the carried values.
  SmallVector<Value>
  loop(ArrayRef<Extent> counts, ValueRange initial,
       function_ref<SmallVector<Value>(ArrayRef<Scalar>, ValueRange)> body);
  /// `loop`, carrying one scalar.
  Scalar accumulate(ArrayRef<Extent> counts, Scalar initial,
                    function_ref<Scalar(ArrayRef<Scalar>, Scalar)> body);

  ImplicitLocOpBuilder &b;
  /// The element type of the op's first result, and the type it is computed in.
  Type elementType, computeType;

private:
  SmallVector<Value> generic(size_t numLoops, ArrayRef<Access> inputs,
                             ArrayRef<Access> outputs, MultiBody body);

  SmallVector<Shape, 1> resultShapes;
};

/// Whether adding `count` values of `type` in a row could lose too many digits.
inline bool mayRoundTooOften(Type type, Extent count) {
  return isa<FloatType>(type) &&
         (!count.isStatic() || count.getStatic() > 2048);
}

/// `tensor` as a value of the compatible `type`.
Value castTo(ImplicitLocOpBuilder &b, Value tensor, Type type);

/// Sums the products of `lhs` and `rhs`, converted to `type`, into `shape`. The
/// loops past its rank are the contracted ones.
Value contract(Lowering &l, ArrayRef<Extent> shape, Type type,
               const Access &lhs, const Access &rhs, bool lhsUnsigned = false,
               bool rhsUnsigned = false);

using LoweringFunction =
    std::function<SmallVector<Value>(Lowering &, Operation *)>;
void addLoweringPattern(RewritePatternSet &patterns, StringRef opName,
                        LoweringFunction lower);

/// Adds a pattern for each of `OpTs` that calls `lower(Lowering &, OpT)`, which
/// returns the replacement value or values.
template <typename... OpTs, typename Function>
void addLowerings(RewritePatternSet &patterns, Function lower) {
  (addLoweringPattern(patterns, OpTs::getOperationName(),
                      [=](Lowering &l, Operation *op) {
                        return SmallVector<Value>{lower(l, cast<OpTs>(op))};
                      }),
   ...);
}

void populateContractionLowerings(RewritePatternSet &patterns);
void populateElementwiseLowerings(RewritePatternSet &patterns);
void populateIndexingLowerings(RewritePatternSet &patterns);
void populateMovementLowerings(RewritePatternSet &patterns);
void populateRecurrentLowerings(RewritePatternSet &patterns);
void populateReductionLowerings(RewritePatternSet &patterns);
void populateWindowLowerings(RewritePatternSet &patterns);

} // namespace mlir::nn

#endif // NN_LIB_CONVERSION_LOWERING_H
