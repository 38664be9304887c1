// Where a kernel's loops find the elements of its operands.

#ifndef NN_CODEGEN_COMMON_ACCESS_H
#define NN_CODEGEN_COMMON_ACCESS_H

#include "nn/Codegen/Common/Index.h"

namespace mlir::nn::kernel {

/// A number times some run-time extents. Strides and sizes are kept in this
/// form so that two of them can be proven equal.
struct Monomial {
  int64_t coefficient = 0;
  SmallVector<Value, 2> factors;

  Monomial(int64_t number = 0) : coefficient(number) {}
  static Monomial of(OpFoldResult value);

  bool is(int64_t number) const {
    return coefficient == number && factors.empty();
  }
  Index get(ImplicitLocOpBuilder &b) const;
  Monomial operator*(const Monomial &other) const;
  bool operator==(const Monomial &other) const;
};

/// The axes of a memref that is an `nnk.view`, or a subview of one. All
/// distances count elements. Finding them creates no ops, so analyses may.
struct Axes {
  SmallVector<Monomial> sizes, strides;

  static Axes of(Value memref);
};

/// The axes of a memref, and where it starts.
struct Layout : Axes {
  Value buffer;
  Type elementType;
  Index offset;

  /// Computes the offset at `b`, which `memref` must dominate.
  static Layout of(ImplicitLocOpBuilder &b, Value memref);
};

/// An affine expression as a coefficient for each dimension, plus a rest that
/// holds only symbols and constants.
struct LinearForm {
  SmallVector<int64_t> coefficients;
  AffineExpr rest;

  /// Fails on a division or a remainder.
  static std::optional<LinearForm> of(AffineExpr expr, unsigned numDims);
  /// Loops beyond `position` count as zero.
  Index evaluate(ArrayRef<Index> position, ArrayRef<Index> symbols) const;
};

/// An operand as a nest of loops sees it: at each point, the element at
/// `offset` plus the sum of each loop's index times its stride.
struct Access {
  Value buffer;
  Type elementType;
  Index offset;
  SmallVector<Monomial> strides;

  /// `map` is linear. It may leave out trailing axes, whose index is then zero.
  static Access of(ImplicitLocOpBuilder &b, Value memref, AffineMap map,
                   ArrayRef<Index> symbols = {});

  /// The distance covered by the loops from `firstLoop` on, at `position`.
  Index distance(ImplicitLocOpBuilder &b, ArrayRef<Index> position,
                 unsigned firstLoop = 0) const;
  Index at(ImplicitLocOpBuilder &b, ArrayRef<Index> position) const {
    return offset + distance(b, position);
  }
};

/// Whether every result of `map` has a `LinearForm`.
bool isLinear(AffineMap map);

/// Whether two loops, the inner of `innerSize` steps, walk through all
/// `accesses` as one loop would.
bool areContiguous(ArrayRef<Access> accesses, unsigned outer, unsigned inner,
                   const Monomial &innerSize);

/// The extent of each loop of a linalg op on memrefs.
SmallVector<Monomial> getLoopSizes(Operation *linalgOp);

} // namespace mlir::nn::kernel

#endif // NN_CODEGEN_COMMON_ACCESS_H
