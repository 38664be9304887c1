// The innermost loops of every contraction: sums that stay in registers.

#ifndef NN_LIB_CODEGEN_CPU_REGISTERTILE_H
#define NN_LIB_CODEGEN_CPU_REGISTERTILE_H

#include "Kernels.h"

namespace mlir::nn::kernel {

/// An nnk.contract in the terms that its tiles need.
struct ContractShape {
  ContractShape(ImplicitLocOpBuilder &b, const Target &target, ContractOp op);

  /// The position of row number `row` in the row loops. If `accesses` allow it,
  /// all of it is put into one loop, which saves the divisions.
  SmallVector<Index> locateRow(Index row, ArrayRef<Access> accesses) const;
  /// The outermost summed loop that repeats, counted from the first window
  /// loop.
  size_t getSplitLoop() const {
    return llvm::find_if(window, [](Index size) { return !size.is(1); }) -
           window.begin();
  }
  /// Its extent; for the depth, in groups.
  Index getSplitSize() const {
    return getSplitLoop() < window.size() ? window[getSplitLoop()]
                                          : depth / group;
  }
  /// Vectors of sums for one row of one panel.
  int64_t getVectors() const { return sums * panel / lanes; }
  /// The most rows whose sums stay in registers.
  int64_t chooseTileRows() const;

  const Target &target;
  ContractOp op;
  SmallVector<Index> batch, rowSizes, window;
  Index rows, columns, depth, panels;
  int64_t lanes, panel, group, sums;
  Access lhs, rhs;
  /// The elements of `rhs` from one panel to the next, if it is packed.
  Index panelElements;

private:
  SmallVector<Monomial> rowMonomials;
};

struct Tile {
  SmallVector<Index> batch;
  /// Repeats are harmless: they stand in for rows and panels past the end.
  SmallVector<Index> rows, panels;
  /// The part of `ContractShape::getSplitSize` to add, and whether there are
  /// others.
  Index begin, end;
  bool isPart = false;
  /// If set, weights to prefetch as the tile goes, `prefetchStep` elements
  /// further for each step of depth.
  std::optional<Pointer> prefetch;
  Index prefetchStep;
};

/// The tile's sums, by row, then panel, then sum, then vector.
Values emitRegisterTile(ImplicitLocOpBuilder &b, const ContractShape &shape,
                        const Tile &tile);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_REGISTERTILE_H
