//===- Shapes.h - Extents, and the language of shape rules ----------------===//
//
// Shape rules, lowerings and kernel generators all compute with `Extent`s. What
// that does depends on the `ShapeContext`: the verifier's knows only static
// numbers, while others emit index arithmetic and run-time checks.
//
//===----------------------------------------------------------------------===//

#ifndef NN_SUPPORT_SHAPES_H
#define NN_SUPPORT_SHAPES_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

namespace mlir::nn {

class ShapeContext;

/// A number, an index value, or (to the verifier) unknown.
class Extent {
public:
  /// `ShapedType::kDynamic` gives the unknown extent.
  Extent(int64_t number = ShapedType::kDynamic) : number(number) {}
  Extent(ShapeContext &context, Value value)
      : context(&context), value(value) {}

  bool isStatic() const { return ShapedType::isStatic(number); }
  bool is(int64_t other) const { return number == other; }
  /// The number, or `ShapedType::kDynamic`.
  int64_t getStatic() const { return number; }
  int64_t getStaticOr(int64_t guess) const {
    return isStatic() ? number : guess;
  }
  /// The extent as an index value, even if it is static.
  template <typename Context>
  Value get(Context &emitter) const {
    return emitter.materialize(*this);
  }
  /// Null if the extent is static or unknown.
  Value getValue() const { return value; }
  /// Whether the two are known to be equal.
  bool isSameAs(Extent other) const {
    return isStatic() ? number == other.number : value && value == other.value;
  }
  /// The extent must not be unknown.
  OpFoldResult getMixed(MLIRContext *mlirContext) const;

  /// Division is for operands that are not negative. To `Div` a divisor of 0
  /// acts as 1. `Quotient` and `Remainder` spare that test, and are for code
  /// that does not run if the divisor is 0.
  enum class Operator : uint8_t {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    Quotient,
    Remainder
  };
  static Extent apply(Operator kind, Extent lhs, Extent rhs);

  friend Extent operator+(Extent a, Extent b) {
    return apply(Operator::Add, a, b);
  }
  friend Extent operator-(Extent a, Extent b) {
    return apply(Operator::Sub, a, b);
  }
  friend Extent operator*(Extent a, Extent b) {
    return apply(Operator::Mul, a, b);
  }
  friend Extent floorDiv(Extent a, Extent b) {
    return apply(Operator::Div, a, b);
  }
  friend Extent operator/(Extent a, Extent b) {
    return apply(Operator::Quotient, a, b);
  }
  friend Extent operator%(Extent a, Extent b) {
    return apply(Operator::Remainder, a, b);
  }
  friend Extent min(Extent a, Extent b) { return apply(Operator::Min, a, b); }
  friend Extent max(Extent a, Extent b) { return apply(Operator::Max, a, b); }
  /// `ifNegative` where `test < 0`, and `otherwise` elsewhere.
  friend Extent selectNegative(Extent test, Extent ifNegative,
                               Extent otherwise);

private:
  int64_t number = ShapedType::kDynamic;
  ShapeContext *context = nullptr;
  Value value;
};

using Shape = SmallVector<Extent, 4>;

Extent product(ArrayRef<Extent> extents);
inline Extent ceilDiv(Extent x, Extent y) { return (x + (y - 1)) / y; }
inline Extent roundUp(Extent x, Extent y) { return ceilDiv(x, y) * y; }
/// `isSameAs`, or two `tensor.dim` of one axis.
bool areKnownEqual(Extent a, Extent b);
/// The position of element `linear` in a row-major array of `sizes`.
Shape delinearize(Extent linear, ArrayRef<Extent> sizes);

/// What an extent is the product of: a number, and index values that are no
/// products. Extents with the same factors are equal, however they were built.
struct Factors {
  /// `extent` must not be unknown.
  explicit Factors(Extent extent);
  bool operator==(const Factors &other) const;

  int64_t coefficient = 1;
  SmallVector<Value> values;
};

/// Gives a shape rule the extents of its operands, and takes its requirements
/// and results. This base class knows only what the types say.
class ShapeContext {
public:
  virtual ~ShapeContext() = default;

  virtual Shape getShape(Value tensor);
  virtual Extent getExtent(Value index);
  /// The extents of a list in which `kDynamic` stands for the next of `values`.
  FailureOr<Shape> getList(ArrayRef<int64_t> numbers, ValueRange values);

  /// Records why the op is invalid, and returns failure.
  template <typename... Args>
  LogicalResult fail(const Args &...args) {
    if (error.empty()) {
      llvm::raw_string_ostream os(error);
      (print(os, args), ...);
    }
    return failure();
  }
  /// Empty unless the rule failed, or broke a requirement with static numbers.
  StringRef getError() const { return error; }

  /// Requires `actual == expected`, and returns the better known of the two.
  /// `what` names `actual`, as in "the input's channels".
  Extent requireEqual(Extent actual, Extent expected, const Twine &what);
  void requireAtLeast(Extent actual, Extent bound, const Twine &what);
  void requireEqualOrOne(Extent actual, Extent expected, const Twine &what);
  /// Requires that `divisor` divides `actual`, and returns the quotient.
  Extent requireMultiple(Extent actual, Extent divisor, const Twine &what);

  struct Result {
    Shape shape;
    Type elementType;
    RankedTensorType getType() const;
  };
  /// Declares the next result.
  void addResult(Shape shape, Type elementType);
  /// Declares the last result. Fails if a requirement was broken.
  LogicalResult finish(Shape shape, Type elementType) {
    addResult(std::move(shape), elementType);
    return success(error.empty());
  }
  SmallVector<Result, 1> takeResults() { return std::exchange(results, {}); }

protected:
  enum class Relation : uint8_t { Equal, AtLeast, EqualOrOne, Multiple };

  // The hooks for what static numbers do not decide.
  virtual Extent emit(Extent::Operator, Extent, Extent) { return {}; }
  virtual Extent emitSelectNegative(Extent, Extent, Extent) { return {}; }
  virtual void emitCheck(Relation, Extent, Extent, const Twine &) {}

  void clearError() { error.clear(); }

private:
  friend class Extent;
  friend Extent selectNegative(Extent, Extent, Extent);

  template <typename T>
  static void print(raw_ostream &os, const T &value) {
    if constexpr (std::is_convertible_v<T, ArrayRef<int64_t>> &&
                  !std::is_arithmetic_v<T>)
      printList(os, value);
    else
      os << value;
  }
  static void printList(raw_ostream &os, ArrayRef<int64_t> list);

  std::string error;
  SmallVector<Result, 1> results;
};

/// Emits plain index arithmetic, and `tensor.dim` of the operands, wherever
/// `builder` points.
class EmittingShapeContext : public ShapeContext {
public:
  EmittingShapeContext(OpBuilder &builder, Location loc)
      : builder(builder), loc(loc) {}

  Shape getShape(Value tensor) override;
  Extent getExtent(Value index) override;
  /// The extent as an index value, even if it is static.
  Value materialize(Extent extent);

protected:
  Extent emit(Extent::Operator kind, Extent lhs, Extent rhs) override;
  Extent emitSelectNegative(Extent test, Extent ifNegative,
                            Extent otherwise) override;
  /// Creates, or finds, the region-free op `name` with one result.
  virtual Value create(StringRef name, ValueRange operands, Type type,
                       ArrayRef<NamedAttribute> attributes = {});

  OpBuilder &builder;
  Location loc;
};

} // namespace mlir::nn

#endif // NN_SUPPORT_SHAPES_H
