// Index arithmetic that reads like arithmetic and folds what is static.

#ifndef NN_CODEGEN_COMMON_INDEX_H
#define NN_CODEGEN_COMMON_INDEX_H

#include "mlir/IR/Builders.h"

namespace mlir::nn::kernel {

/// A number or a value of type index. Operators emit at the insertion point of
/// the builder that the value was wrapped with.
class Index {
public:
  Index(int64_t number = 0) : number(number) {}
  Index(ImplicitLocOpBuilder &b, OpFoldResult value);

  bool isStatic() const { return !dynamic; }
  bool is(int64_t expected) const { return isStatic() && number == expected; }
  int64_t getStatic() const { return number; }
  int64_t getStaticOr(int64_t guess) const { return dynamic ? guess : number; }
  /// Whether both are known to be equal.
  bool isSame(const Index &other) const {
    return dynamic == other.dynamic && number == other.number;
  }

  Value get(ImplicitLocOpBuilder &b) const;
  OpFoldResult getFolded(Builder &b) const;

  friend Index operator+(Index x, Index y);
  friend Index operator-(Index x, Index y);
  friend Index operator*(Index x, Index y);
  /// Division takes operands that are not negative.
  friend Index operator/(Index x, Index y);
  friend Index operator%(Index x, Index y);
  friend Index min(Index x, Index y);
  friend Index max(Index x, Index y);

private:
  template <typename Op>
  static Index emit(Index x, Index y);

  ImplicitLocOpBuilder *builder = nullptr;
  Value dynamic;
  int64_t number = 0;
};

inline Index ceilDiv(Index x, Index y) { return (x + (y - 1)) / y; }
inline Index roundUp(Index x, Index y) { return ceilDiv(x, y) * y; }
Index product(ArrayRef<Index> factors);

SmallVector<Index> toIndices(ImplicitLocOpBuilder &b, ValueRange values);
SmallVector<Value> toValues(ImplicitLocOpBuilder &b, ArrayRef<Index> indices);

/// The position of element `linear` in a row-major array of `sizes`.
SmallVector<Index> delinearize(Index linear, ArrayRef<Index> sizes);

/// Comparisons, giving an i1.
Value isLess(ImplicitLocOpBuilder &b, Index x, Index y);
Value isEqual(ImplicitLocOpBuilder &b, Index x, Index y);
/// Whether 0 <= x < size.
Value isInside(ImplicitLocOpBuilder &b, Index x, Index size);
Index select(ImplicitLocOpBuilder &b, Value condition, Index x, Index y);

/// The extents of a tensor, and a tensor of given extents.
SmallVector<Index> getDims(ImplicitLocOpBuilder &b, Value tensor);
Value createEmpty(ImplicitLocOpBuilder &b, ArrayRef<Index> dims, Type element);

using Values = SmallVector<Value>;

/// Emits a loop that carries values; one that runs at most once leaves no op.
Values emitFor(ImplicitLocOpBuilder &b, Index begin, Index end, int64_t step,
               ValueRange initial, function_ref<Values(Index, Values)> body);
void emitFor(ImplicitLocOpBuilder &b, Index begin, Index end, int64_t step,
             function_ref<void(Index)> body);

/// Emits a branch; a constant condition emits only the side that it takes.
void emitIf(ImplicitLocOpBuilder &b, Value condition,
            function_ref<void()> whenTrue, function_ref<void()> whenFalse = {});
Value emitIfValue(ImplicitLocOpBuilder &b, Value condition,
                  function_ref<Value()> whenTrue,
                  function_ref<Value()> whenFalse);

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_COMMON_INDEX_H
