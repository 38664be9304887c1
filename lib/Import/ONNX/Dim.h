//===- Dim.h - Symbolic extents ---------------------------------*- C++ -*-===//
//
// ONNX computes shapes with tensors, and lets any dynamic extent broadcast. To
// turn the first into index arithmetic, and to leave out the broadcasts that
// cannot happen, the importer holds integers in a normal form in which equal
// values usually look equal.
//
//===----------------------------------------------------------------------===//

#ifndef NN_LIB_IMPORT_ONNX_DIM_H
#define NN_LIB_IMPORT_ONNX_DIM_H

#include "mlir/IR/Value.h"

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <vector>

namespace mlir::nn::importer {

struct Atom;
class DimContext;

/// Inclusive bounds. The limits of `int64_t` stand for the infinities.
struct Interval {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();
};

/// A 64-bit integer, as a polynomial over atoms. Conditions are 0 or 1.
class Dim {
public:
  /// A coefficient times a product of atoms, which are sorted by age.
  struct Term {
    std::vector<const Atom *> factors;
    int64_t coefficient;
  };

  Dim(int64_t value = 0) : offset(value) {}
  explicit Dim(const Atom &atom) : terms{{{&atom}, 1}} {}

  std::optional<int64_t> getConstant() const {
    return terms.empty() ? std::optional(offset) : std::nullopt;
  }
  ArrayRef<Term> getTerms() const { return terms; }
  int64_t getOffset() const { return offset; }
  /// Returns the atom that is the whole polynomial, or null.
  const Atom *getAtom() const;
  /// Returns null for a constant.
  DimContext *getContext() const;
  Interval getBounds() const;
  /// Whether it follows the counter of a loop whose tensors keep their shapes.
  bool dependsOnLoop() const;
  /// Whether it holds an element of a tensor.
  bool dependsOnData() const;
  /// Whether it holds a value that exists only within `region`.
  bool isLocalTo(Region &region) const;

  /// Equal forms are equal values; different forms may be equal too.
  friend bool operator==(const Dim &a, const Dim &b);
  friend bool operator!=(const Dim &a, const Dim &b) { return !(a == b); }

  friend Dim operator+(const Dim &a, const Dim &b);
  friend Dim operator*(const Dim &a, const Dim &b);
  friend Dim operator-(const Dim &a) { return a * -1; }
  friend Dim operator-(const Dim &a, const Dim &b) { return a + -b; }
  /// Rounds down. A divisor of 0 gives an unspecified value, and never traps.
  friend Dim floorDiv(const Dim &a, const Dim &b);

  /// An arbitrary total order of forms, for sorting.
  struct Order {
    bool operator()(const Dim &a, const Dim &b) const;
  };

private:
  /// Sorts and merges `terms`.
  Dim(std::vector<Term> terms, int64_t offset);

  std::vector<Term> terms;
  int64_t offset = 0;
};

using Dims = SmallVector<Dim, 4>;

Dim floorDiv(const Dim &a, const Dim &b);
Dim ceilDiv(const Dim &a, const Dim &b);
/// Rounds toward zero.
Dim truncDiv(const Dim &a, const Dim &b);
Dim minOf(const Dim &a, const Dim &b);
Dim maxOf(const Dim &a, const Dim &b);
Dim isLess(const Dim &a, const Dim &b);
Dim isEqual(const Dim &a, const Dim &b);
Dim selectOf(const Dim &condition, const Dim &ifTrue, const Dim &ifFalse);
Dim product(ArrayRef<Dim> dims);

/// The extent that `a` and `b` broadcast to, if they are compatible.
Dim broadcastOf(const Dim &a, const Dim &b);
/// Whether `from` may be 1 at run time while `to` is not.
bool mayStretch(const Dim &from, const Dim &to);

/// What a polynomial cannot express. Atoms are unique within their context.
struct Atom {
  enum class Kind : uint8_t {
    /// The extent `axis` of the tensor `value`.
    Extent,
    /// The counter `value` of a loop.
    Counter,
    /// The element number `axis` of the tensor `value`.
    Element,
    /// A sum or product that was too large to expand.
    Sum,
    Product,
    FloorDiv,
    Min,
    Max,
    Less,
    Equal,
    Select,
    /// The operand that is not 1, or 1.
    Broadcast,
  };

  Kind kind;
  std::vector<Dim> operands;
  Interval bounds;
  Value value;
  int64_t axis;
  DimContext *context;
  size_t age;
  bool dependsOnLoop, dependsOnData;
};

/// Owns atoms, and what is known about the polynomials over them.
class DimContext {
public:
  /// Returns a new unknown.
  Dim makeExtent(Value tensor, int64_t axis);
  Dim makeCounter(Value index, bool loopKeepsShapes);
  Dim makeElement(Value tensor, int64_t position);

  Dim get(Atom::Kind kind, std::vector<Dim> operands, Interval bounds);

  /// Records a fact that run-time checks guarantee.
  void assumeNonNegative(const Dim &dim);
  /// Tightens `bounds` with the facts about `dim`.
  Interval refine(const Dim &dim, Interval bounds) const;

private:
  Dim makeUnknown(Atom::Kind kind, Interval bounds, Value value, int64_t axis,
                  bool dependsOnLoop = false);

  using Key = std::pair<Atom::Kind, std::vector<Dim>>;
  struct KeyOrder {
    bool operator()(const Key &a, const Key &b) const;
  };

  std::deque<Atom> atoms;
  std::map<Key, const Atom *, KeyOrder> unique;
  /// Keyed by polynomials without their offset.
  std::map<Dim, int64_t, Dim::Order> lowerBounds;
};

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_DIM_H
