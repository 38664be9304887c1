// Where a kernel's loops find the elements of its operands.

#ifndef NN_DIALECT_KERNEL_IR_ACCESS_H
#define NN_DIALECT_KERNEL_IR_ACCESS_H

#include "nn/Support/Kit.h"

namespace mlir::nn::kernel {

class FuncOp;

/// Whether `op` is an `nnk.view`, or takes a subview or a cast of a memref.
bool isView(Operation *op);

/// Whether every memref that `op` or an op within it takes is an `nnk.view`, or
/// a subview of one. All below needs that.
bool hasKnownLayouts(Operation *op);

/// The buffer that such a memref lies in. Null for any other memref.
Value getBuffer(Value memref);
/// The arguments of `kernel` whose views it writes.
SmallVector<BlockArgument> findWrittenArguments(FuncOp kernel);

/// The extents of a memref. This creates no ops.
Shape getSizes(Kit &b, Value memref);

/// Where a memref's elements are. All distances count elements.
struct Layout {
  Value buffer;
  Type elementType;
  Extent offset;
  Shape sizes, strides;

  /// Computes them at `b`, which `memref` must dominate.
  static Layout of(Kit &b, Value memref);
};

/// An affine expression as a coefficient for each dimension, plus a rest that
/// holds only symbols and constants.
struct LinearForm {
  SmallVector<int64_t> coefficients;
  AffineExpr rest;

  /// Fails on a division or a remainder.
  static std::optional<LinearForm> of(AffineExpr expr, unsigned numDims);
  /// Loops beyond `position` count as zero.
  Extent evaluate(ArrayRef<Extent> position, ArrayRef<Extent> symbols) const;
};

/// An operand as a nest of loops sees it: at each point, the element at
/// `offset` plus the sum of each loop's index times its stride.
struct Access {
  Value buffer;
  Type elementType;
  Extent offset;
  Shape strides;

  /// `map` is linear. It may leave out trailing axes, whose index is then zero.
  static Access of(Kit &b, Value memref, AffineMap map,
                   ArrayRef<Extent> symbols = {});

  /// The distance covered by the loops from `firstLoop` on, at `position`.
  Extent distance(ArrayRef<Extent> position, unsigned firstLoop = 0) const;
  Extent at(ArrayRef<Extent> position) const {
    return offset + distance(position);
  }
};

/// Whether every result of `map` has a `LinearForm`.
bool isLinear(AffineMap map);

/// Whether two loops, the inner of `innerSize` steps, walk through all
/// `accesses` as one loop would.
bool areContiguous(ArrayRef<Access> accesses, unsigned outer, unsigned inner,
                   Extent innerSize);

/// The extent of each loop of a linalg op on memrefs.
Shape getLoopSizes(Kit &b, Operation *linalgOp);

} // namespace mlir::nn::kernel

#endif // NN_DIALECT_KERNEL_IR_ACCESS_H
