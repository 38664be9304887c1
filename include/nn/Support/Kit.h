//===- Kit.h - What every lowering builds IR with -------------------------===//
//
// A builder whose extents (`Extent`) and numbers (`Scalar`) compute like C++
// values, with the tensors, generics and loops that are made from them. What is
// static folds, so one generator serves static and dynamic shapes.
//
//===----------------------------------------------------------------------===//

#ifndef NN_SUPPORT_KIT_H
#define NN_SUPPORT_KIT_H

#include "nn/Support/Scalar.h"
#include "nn/Support/Shapes.h"
#include "nn/Support/Tensors.h"

namespace mlir::nn {

using Values = SmallVector<Value>;
using Scalars = SmallVector<Scalar>;

/// A tensor that a generic reads, and the loop that runs along each axis.
struct Indexed {
  /// In `loops`, an axis that is always read at 0.
  static constexpr int64_t kBroadcast = -1;
  /// Axis `i` follows loop `i`.
  Indexed(Value tensor);
  Indexed(Value tensor, ArrayRef<int64_t> loops)
      : tensor(tensor), loops(loops) {}
  /// Aligns `tensor` with the loops before `end`, as NumPy broadcasts.
  static Indexed broadcast(Value tensor, int64_t end);

  Value tensor;
  SmallVector<int64_t> loops;
};

/// The loops that one axis runs over, the slowest first.
using LoopGroup = SmallVector<int64_t, 4>;

/// The loops of a product, by the tensors that follow them.
struct ProductLoops {
  /// `result` is the loops of the result's axes.
  ProductLoops(const Indexed &lhs, const Indexed &rhs,
               ArrayRef<int64_t> result);

  LoopGroup batch, rows, columns, summed;
};

/// Extents and scalars emit wherever the kit that made them points, so it must
/// outlive them.
class Kit : public ImplicitLocOpBuilder, public EmittingShapeContext {
public:
  /// `place` is what an `OpBuilder` is made from.
  template <typename Place>
  Kit(Location location, Place &&place)
      : ImplicitLocOpBuilder(location, std::forward<Place>(place)),
        EmittingShapeContext(*this, location) {}
  Kit(const Kit &) = delete;
  Kit &operator=(const Kit &) = delete;
  ~Kit() override = default;

  using OpBuilder::create;

  //===--------------------------------------------------------------------===//
  // Extents
  //===--------------------------------------------------------------------===//

  /// Static if `value` is a constant.
  Extent extent(OpFoldResult value);
  Shape extents(ValueRange values);
  Value materialize(Extent extent);
  Values materialize(ArrayRef<Extent> extents);
  SmallVector<OpFoldResult> getMixed(ArrayRef<Extent> extents);
  /// Takes the extents from the op that made `tensor`, where it states them.
  Shape getShape(Value tensor) override;

  /// Comparisons, giving an i1.
  Value isLess(Extent x, Extent y);
  Value isEqual(Extent x, Extent y);
  /// Whether 0 <= x < size.
  Value isInside(Extent x, Extent size);
  /// x and y, where null is true.
  Value both(Value x, Value y);
  Extent select(Value condition, Extent x, Extent y);

  //===--------------------------------------------------------------------===//
  // Elements
  //===--------------------------------------------------------------------===//

  Scalar scalar(Value value) { return {*this, value}; }
  Scalar index(Extent extent) { return scalar(materialize(extent)); }
  /// A number, or a vector that repeats it.
  Scalar constant(Type type, double number);
  /// A negative exponent rounds toward zero.
  Scalar integerPower(Scalar base, Scalar exponent);
  /// Within a generic, the indices of its first `count` loops.
  Scalars getIndices(size_t count);
  /// Gives a 16-bit float as an f32.
  Scalar extract(Value tensor, ArrayRef<Scalar> indices);
  /// Gives the element as it is stored.
  Scalar read(Value tensor, ArrayRef<Extent> position);
  Value insert(Scalar element, Value tensor, ArrayRef<Scalar> indices);

  //===--------------------------------------------------------------------===//
  // Whole tensors
  //===--------------------------------------------------------------------===//

  Value empty(ArrayRef<Extent> shape, Type elementType);
  Value fill(ArrayRef<Extent> shape, Scalar element);
  /// A slice with unit steps, without the axes in `dropped`.
  Value slice(Value tensor, ArrayRef<Extent> offsets, ArrayRef<Extent> sizes,
              ArrayRef<int64_t> dropped = {});
  Value insertSlice(Value part, Value tensor, ArrayRef<Extent> offsets,
                    ArrayRef<Extent> sizes);
  virtual Value reshape(Value tensor, ArrayRef<Extent> shape);
  /// Axis `i` of the result is axis `permutation[i]` of `tensor`.
  virtual Value transpose(Value tensor, ArrayRef<int64_t> permutation);
  /// Transposes and reshapes `source`, so that axis `i` runs over `groups[i]`.
  /// A loop that only one of the two has must have extent 1 there.
  Value arrange(const Indexed &source, ArrayRef<LoopGroup> groups);
  /// The inverse of `arrange`. The result's axes follow `loops`, and have the
  /// extents `shape`.
  Value unarrange(Value tensor, ArrayRef<LoopGroup> groups,
                  ArrayRef<int64_t> loops, ArrayRef<Extent> shape);
  /// `tensor` as a value of the compatible `type`.
  Value castTo(Value tensor, Type type);

  /// A body sees 16-bit floats as f32, and what it returns is converted to the
  /// element type of the result.
  using Body = function_ref<Scalar(ArrayRef<Scalar>)>;
  using MultiBody = function_ref<Scalars(ArrayRef<Scalar>)>;

  /// A parallel generic over `shape`. `body` takes an element of each input.
  Value map(ArrayRef<Extent> shape, Type elementType, ArrayRef<Indexed> inputs,
            Body body);
  Values mapMany(ArrayRef<Extent> shape, ArrayRef<Type> elementTypes,
                 ArrayRef<Indexed> inputs, MultiBody body);
  /// A parallel generic whose `body` takes the position of the element.
  Value tabulate(ArrayRef<Extent> shape, Type elementType,
                 function_ref<Scalar(ArrayRef<Extent>)> body);
  /// Converts the elements, if their type differs.
  Value convert(Value tensor, Type elementType, bool isUnsigned = false);
  /// A generic that reduces over the loops that `output` does not follow.
  /// `body` takes an element of each input, then the accumulator.
  Value reduce(size_t numLoops, ArrayRef<Indexed> inputs, const Indexed &output,
               Body body);

  //===--------------------------------------------------------------------===//
  // Loops and branches
  //===--------------------------------------------------------------------===//

  /// A loop that carries values. One that runs at most once leaves no op.
  Values emitFor(Extent begin, Extent end, int64_t step, ValueRange initial,
                 function_ref<Values(Extent, Values)> body);
  void emitFor(Extent begin, Extent end, int64_t step,
               function_ref<void(Extent)> body);
  /// A nest of `emitFor` over `counts`. `body` takes the indices and the
  /// carried values.
  Values loop(ArrayRef<Extent> counts, ValueRange initial,
              function_ref<Values(ArrayRef<Scalar>, ValueRange)> body);
  /// `loop`, carrying one scalar.
  Scalar accumulate(ArrayRef<Extent> counts, Scalar initial,
                    function_ref<Scalar(ArrayRef<Scalar>, Scalar)> body);

  /// Runs `body` for as long as `goesOn` holds of the carried values.
  Values emitWhile(ValueRange initial, function_ref<Value(Values)> goesOn,
                   function_ref<Values(Values)> body);
  /// Keeps code that updates tensors element by element together, so that it
  /// becomes one kernel. The tensors that it writes must start out `empty`.
  Values emitSerial(function_ref<Values()> body);
  /// A branch. A constant condition emits only the side that it takes.
  void emitIf(Value condition, function_ref<void()> whenTrue,
              function_ref<void()> whenFalse = {});
  Value emitIfValue(Value condition, function_ref<Value()> whenTrue,
                    function_ref<Value()> whenFalse);

protected:
  Extent emit(Extent::Operator kind, Extent lhs, Extent rhs) override;
  Value create(StringRef name, ValueRange operands, Type type,
               ArrayRef<NamedAttribute> attributes) override;

private:
  Value compare(arith::CmpIPredicate predicate, Extent x, Extent y);
  Values generic(size_t numLoops, ArrayRef<Indexed> inputs,
                 ArrayRef<Indexed> outputs, MultiBody body);
};

} // namespace mlir::nn

#endif // NN_SUPPORT_KIT_H
