// The innermost loops of every contraction: sums that stay in registers.
//
// A tile of 2 rows by 2 vectors takes this step for each element of the depth:
//
//   r0, r1 = load and widen the panel's two vectors
//   l = broadcast lhs[row 0];  sum00 += l * r0;  sum01 += l * r1
//   l = broadcast lhs[row 1];  sum10 += l * r0;  sum11 += l * r1

#ifndef NN_LIB_CODEGEN_CPU_REGISTERTILE_H
#define NN_LIB_CODEGEN_CPU_REGISTERTILE_H

#include "Kernels.h"

namespace mlir::nn::kernel {

/// An nnk.contract in the terms that its tiles need.
struct ContractShape : ContractLoops {
  ContractShape(Kit &b, CpuAttr cpu, ContractOp op, int64_t panel);

  /// The position of row number `row` in the row loops. If `accesses` allow it,
  /// all of it is put into one loop, which saves the divisions.
  Shape locateRow(Extent row, ArrayRef<Access> accesses) const;
  /// Vectors of sums for one row of one panel.
  int64_t getVectors() const { return sums * panel / lanes; }

  CpuAttr cpu;
  ContractOp op;
  int64_t lanes, panel, sums;
  Extent panels;
  Access lhs, rhs;
  /// Those of a `scaled` contraction.
  SmallVector<Access, 2> lhsBlocks;
  /// If `rhs` is packed, the elements of one step and of one panel. A step is a
  /// group, or a whole block.
  int64_t stepElements;
  Extent panelElements;
};

struct Tile {
  Shape batch;
  /// Repeats are harmless: they stand in for rows and panels past the end.
  Shape rows, panels;
  /// The part of `ContractShape::getSplitSize` to add, and whether there are
  /// others.
  Extent begin = 0, end;
  bool isPart = false;
  /// Whether it runs too seldom to be worth unrolling.
  bool isRare = false;
  /// If set, weights to prefetch as the tile goes, `prefetchStep` elements
  /// further for each step of depth.
  std::optional<Pointer> prefetch;
  Extent prefetchStep;
  /// If not 0, how many bytes ahead each panel is fetched.
  int64_t lookahead = 0;
  /// If set, where `emitUnpack` put the panel, as if it had begun at tap 0.
  std::optional<Pointer> unpacked;
};

/// The tile's sums, by row, then panel, then sum, then vector.
Values emitRegisterTile(Kit &b, const ContractShape &shape, const Tile &tile);

/// A matrix whose rows lie `stride` elements apart, or else its columns.
struct Strided {
  Pointer start;
  int64_t stride;
  bool isTransposed = false;
};

/// The register tile of f32 for `rows` x `depth` of `lhs`, and `depth` x
/// `columns` of `rhs`, which is not transposed. The depth must be short enough
/// to add in one run.
Values emitPlainTile(Kit &b, CpuAttr cpu, const Strided &lhs,
                     const Strided &rhs, int64_t rows, int64_t columns,
                     Extent depth);

/// Where one tap of a tile finds its block of weights, and the data for it.
struct BlockOperands {
  /// For each row, and for each panel.
  ArrayRef<Pointer> lhs, rhs;
  /// For each row of a `scaled` contraction.
  SmallVector<Pointer> scales, totals;
};

/// Adds one block of `#nnk.blocks` to a tile's sums.
Values emitBlockProducts(Kit &b, const ContractShape &shape,
                         const BlockOperands &operands, Values sums);

/// Widens `count` blocks to packed f32.
void emitUnpack(Kit &b, const ContractShape &shape, const Pointer &from,
                Extent count, const Pointer &to);

/// Repeats a group of the left operand in every lane.
Value loadRepeated(Kit &b, const ContractShape &shape, const Pointer &lhs);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_CPU_REGISTERTILE_H
