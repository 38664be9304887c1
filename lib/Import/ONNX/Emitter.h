//===- Emitter.h - Builds IR and tracks what is known of it -----*- C++ -*-===//
//
// Failure is sticky: after the first error in a node, nothing more is built and
// every result is a null `Tensor`, which all operations pass along. A handler
// therefore reads as a formula, and tests for failure only before it indexes
// with something that it has not checked.
//
//===----------------------------------------------------------------------===//

#ifndef NN_LIB_IMPORT_ONNX_EMITTER_H
#define NN_LIB_IMPORT_ONNX_EMITTER_H

#include "Dim.h"
#include "Evaluator.h"
#include "Model.h"
#include "Problems.h"

#include "nn/Support/Elements.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::nn::importer {

class Emitter;
struct Sequence;

/// A tensor value with what its type leaves out: its sign, and its dynamic
/// extents as formulas. Between nodes it may stand for a sequence instead.
class Tensor {
public:
  Tensor() = default;
  Tensor(Emitter &emitter, Value value, Dims shape, bool isUnsigned)
      : emitter(&emitter), value(value), dims(std::move(shape)),
        hasNoSign(isUnsigned) {}

  Tensor(Emitter &emitter, std::shared_ptr<const Sequence> sequence)
      : emitter(&emitter), sequence(std::move(sequence)) {}

  explicit operator bool() const { return emitter; }
  /// Null for a tensor.
  const Sequence *getSequence() const { return sequence.get(); }
  /// The tensor must not be null.
  Emitter &getEmitter() const { return *emitter; }
  Value getValue() const { return value; }

  const Dims &shape() const { return dims; }
  int64_t rank() const { return dims.size(); }
  /// A negative axis counts from the end. Fails if there is no such axis.
  Dim dim(int64_t axis) const;

  /// The element type, in which an unsigned integer is `ui8` and so on.
  Type type() const;
  bool isFloat() const { return value && isa<FloatType>(type()); }
  /// Whether it is f16 or bf16.
  bool isHalf() const {
    return isFloat() && type().getIntOrFloatBitWidth() < 32;
  }
  bool isBool() const { return value && type().isInteger(1); }
  bool isUnsigned() const { return hasNoSign; }
  /// The same bits, with the given sign.
  Tensor withUnsigned(bool isUnsigned) const;
  /// The type that the model declares, if `type` only holds it. Else null.
  const StorageType *getStorage() const { return storage; }
  Tensor withStorage(const StorageType *declared) const {
    Tensor copy = *this;
    copy.storage = value ? declared : nullptr;
    return copy;
  }

private:
  Emitter *emitter = nullptr;
  std::shared_ptr<const Sequence> sequence;
  Value value;
  Dims dims;
  bool hasNoSign = false;
  const StorageType *storage = nullptr;
};

using Tensors = SmallVector<Tensor, 2>;

Type getSignless(Type elementType);
inline std::string getName(Type elementType) {
  return getNumpyName(elementType);
}
RankedTensorType getTensorType(ArrayRef<Dim> shape, Type elementType);
/// Prints a shape as "2x?x3".
std::string toString(ArrayRef<Dim> shape);

/// Of an `If` whose branches differ in rank only one is kept: that of the lower
/// rank, unless the `If` is flipped. Each is known by its first branch.
struct BranchChoices {
  DenseSet<const Graph *> flipped;
  llvm::SetVector<const Graph *> met;
};

class Emitter {
public:
  explicit Emitter(MLIRContext *context)
      : builder(context), loc(builder.getUnknownLoc()) {}

  OpBuilder &getBuilder() { return builder; }
  Location getLoc() const { return loc; }
  DimContext &getDimContext() { return dimContext; }
  Evaluator &getEvaluator() { return evaluator; }
  BranchChoices &getBranchChoices() { return branchChoices; }

  //===--------------------------------------------------------------------===//
  // Errors
  //===--------------------------------------------------------------------===//

  /// While it lives, ops get its location, and errors name its subject and
  /// stop only what is built within it.
  class Subject {
  public:
    Subject(Emitter &emitter, Location loc, Culprit culprit);
    ~Subject();
    Subject(const Subject &) = delete;
    Subject &operator=(const Subject &) = delete;

  private:
    Emitter &emitter;
    Location outerLoc;
    Culprit outerCulprit;
    bool outerFailed;
  };

  /// Reports an error, unless the subject already has one.
  template <typename... Args>
  Tensor fail(const char *format, const Args &...args) {
    if (!failed)
      report(llvm::formatv(format, args...).str());
    return {};
  }
  /// Fails because of an error that is already reported.
  void abandon() { failed = true; }
  bool hasFailed() const { return failed; }
  const Problems &getProblems() const { return problems; }

  /// Requires a condition on extents: now if it is decidable, else at run time.
  void require(const Dim &condition, const Twine &message);
  /// The same, with the extents in the message. `what` names `actual`.
  void requireEqual(const Dim &actual, const Dim &expected, const Twine &what);
  void requireAtLeast(const Dim &actual, const Dim &bound, const Twine &what);

  /// Says which inputs to pin so that `tensor` becomes a constant.
  std::string explainHowToPin(const Tensor &tensor);

  //===--------------------------------------------------------------------===//
  // Building
  //===--------------------------------------------------------------------===//

  /// Builds and verifies an nn op. Among `args`, a `Tensor` becomes its value
  /// and `Dims` a mixed list. A result has the sign of the first `Tensor` if it
  /// has its element type.
  template <typename OpT, typename... Args>
  Tensors createAll(const Args &...args) {
    if (failed)
      return Tensors(kMaxResults);
    Type firstType;
    (noteType(firstType, args), ...);
    // Braces fix the order in which extents are materialized.
    std::tuple<decltype(lower(args))...> lowered{lower(args)...};
    if (failed)
      return Tensors(kMaxResults);
    Operation *op = std::apply(
        [&](const auto &...all) { return OpT::create(builder, loc, all...); },
        lowered);
    return finish(op, firstType);
  }
  template <typename OpT, typename... Args>
  Tensor create(const Args &...args) {
    return createAll<OpT>(args...).front();
  }

  /// Fails if the type is not supported.
  Type getType(DataType type);
  Tensor constant(const TensorData &data);
  /// A constant of `values`, converted to `elementType`.
  Tensor constant(ArrayRef<double> values, ArrayRef<int64_t> shape,
                  Type elementType);
  /// A tensor of extents, of an integer type.
  Tensor fromDims(ArrayRef<Dim> values, ArrayRef<int64_t> shape,
                  Type elementType);

  /// Wraps a value that no nn op made, or overrides the extents of one.
  Tensor define(Value value, Dims shape, bool isUnsigned);
  /// Notes that `rounded` stands for an f32 tensor. See Precision.cpp.
  void setUnrounded(const Tensor &rounded, Tensor exact) {
    unrounded[rounded.getValue()] = std::move(exact);
  }
  /// Null if there is no such note.
  Tensor getUnrounded(const Tensor &rounded) const {
    return unrounded.lookup(rounded.getValue());
  }
  /// Notes that the model itself asked for the rounding of `x`.
  void markCastResult(const Tensor &x) { castResults.insert(x.getValue()); }
  bool isCastResult(const Tensor &x) const {
    return castResults.contains(x.getValue());
  }
  /// An element of a tensor of integers, whose shape is static. What no formula
  /// gives is read at run time.
  Dim readInteger(Place place);
  /// The same for floats, if the element is a constant.
  std::optional<double> findNumber(Place place);

  /// The argument that takes the call's seed, which is added on first use.
  Tensor getSeed();
  /// How many random nodes came before.
  int64_t countRandomNode() { return randomNodes++; }
  /// Those of the enclosing loops.
  Dims &getCounters() { return counters; }

  /// Takes out an op that was built on trial. Its values stay allocated, since
  /// they are keys of maps.
  void discard(Operation *op);

  /// Returns `dim` as an index value.
  Value materialize(const Dim &dim);
  /// Returns `condition` as an i1.
  Value materializeCondition(const Dim &condition);

  /// While it lives, ops go to the end of `block`.
  class Scope {
  public:
    Scope(Emitter &emitter, Block &block);
    ~Scope() { emitter.scopes.pop_back(); }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

  private:
    Emitter &emitter;
    OpBuilder::InsertionGuard guard;
  };

private:
  class SymbolicShapes;
  class ElementComputer;

  /// So many null results come back from a failure.
  static constexpr unsigned kMaxResults = 3;

  template <typename T>
  static const T &lower(const T &argument) {
    // The result is used within the caller's expression.
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter)
    return argument;
  }
  static Value lower(const Tensor &tensor) { return tensor.getValue(); }
  static SmallVector<Value> lower(const Tensors &tensors);
  SmallVector<OpFoldResult> lower(const Dims &dims);

  template <typename T>
  static void noteType(Type &, const T &) {}
  static void noteType(Type &first, const Tensor &tensor) {
    first = first ? first : tensor.type();
  }
  static void noteType(Type &first, const Tensors &tensors) {
    for (const Tensor &tensor : tensors)
      noteType(first, tensor);
  }

  void report(StringRef message);
  void requireRelation(const Dim &condition, const Dim &actual,
                       const Twine &rule, const Dim &bound);
  Tensors finish(Operation *op, Type firstType);
  Tensor finishResult(Value result, Dims shape, bool isUnsigned);
  Value materialize(const Atom &atom);
  Value materializeElement(Place place);
  std::optional<Dim> followInteger(Place place);

  OpBuilder builder;
  Location loc;
  Culprit culprit;
  Problems problems;
  bool failed = false;

  DimContext dimContext;
  Evaluator evaluator;
  DenseMap<Value, Dims> shapes;
  DenseMap<Value, Tensor> unrounded;
  DenseSet<Value> castResults;
  /// What each materialized index value stands for.
  DenseMap<Value, Dim> indices;
  /// The index values of each enclosing block, innermost last.
  std::vector<std::map<Dim, Value, Dim::Order>> scopes;
  DenseMap<Place, Dim> integersRead;
  std::vector<OwningOpRef<Operation *>> discarded;
  BranchChoices branchChoices;
  Tensor seed;
  Dims counters;
  int64_t randomNodes = 0;
  unsigned materializeDepth = 0, readDepth = 0;
};

/// `Emitter::create`, with the emitter of `input`.
template <typename OpT, typename... Args>
Tensor emit(const Tensor &input, const Args &...args) {
  return input ? input.getEmitter().create<OpT>(input, args...) : Tensor();
}

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_EMITTER_H
