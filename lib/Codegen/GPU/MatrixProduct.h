// A contraction as a matrix product: its row loops are one axis, and its window
// and depth loops another, so a convolution reads its image in place.

#ifndef NN_LIB_CODEGEN_GPU_MATRIXPRODUCT_H
#define NN_LIB_CODEGEN_GPU_MATRIXPRODUCT_H

#include "ShaderBuilder.h"

namespace mlir::nn::kernel {

/// How workgroups share the summed axis: each takes `span` terms.
struct Split {
  Extent parts, span;
  /// [part, sum, batch, row, column]. Null if there is only one part.
  Value buffer;
};

class MatrixProduct {
public:
  static constexpr int64_t kLanes = GpuAttr::kLanes;

  MatrixProduct(ShaderBuilder &shader, ContractOp op);

  /// The indices of the batch and row loops.
  Shape getRowPosition(Extent batch, Extent row);

  /// Four terms from `k` on, as elements of `type`. They are zero in the
  /// padding and past the last.
  Value readLhs(const Shape &row, Extent k, Type type);
  /// For each of `count` terms from `k` on, four columns from `column` on.
  /// `count` is 1 or `getRun()`, and divides `k`. Terms past the last are zero,
  /// and columns past the last unspecified.
  Values readRhs(Extent batch, Extent column, Extent k, Extent sum, Type type,
                 int64_t count = 1);
  /// How many terms of the right operand are best read together.
  int64_t getRun();

  Value multiplyAdd(Value scalar, Value vector, Value sum);
  Value getLane(Value vector, Extent lane);

  /// For `groups` tiles of `points` each, whose spans are multiples of `step`.
  Split split(Extent groups, int64_t points, int64_t fill, int64_t step);
  /// Adds the sums of one part, in blocks if they are long. `body` takes the
  /// distance from the part's start.
  Values emitPart(const Split &split, Extent first, int64_t step,
                  ValueRange initial,
                  function_ref<Values(Extent, Values)> body);
  /// Takes one part of the sums of a point, which may lie outside the result.
  void finish(const Split &split, Extent part, Extent batch, Extent row,
              Extent column, const Values &totals);
  /// Launches what adds the parts, if there are several, and runs the tail.
  void join(Extent parts);

  ShaderBuilder &shader;
  Kit &b;
  ContractOp op;
  Shape sizes, symbols;
  ContractLoops loops;
  Extent batches, rows, columns, depth;
  int64_t sums;
  Type sumType;
  VectorType vectorType;

private:
  Shape extend(Shape position, Extent column, Extent k);
  Value gather(function_ref<Value(int64_t lane)> element);
  Value read(const Access &access, Extent offset, Type type, bool asVector);
  Value readLhs(const Shape &row, Extent k, Type type, bool asVector);
  Value readFourWeights(Extent batch, Extent column, Extent k, Extent sum,
                        Type type);
  Values readBlocks(Extent batch, Extent column, Extent k, Extent sum,
                    int64_t count);
  Value getPartsBuffer(Extent parts);
  Extent locatePart(Extent part, int64_t sum, Extent point);
  void emitTail(Extent batch, Extent row, Extent column, Values arguments);

  Access lhs, rhs;
  int64_t mostPartBytes = 0;
};

/// Launches workgroups that stage tiles of both operands, as `variant`. Returns
/// the number of parts.
Extent emitTiles(MatrixProduct &product, WorkgroupTileAttr tile,
                 StringRef variant);
/// The same for workgroups that each take one row.
Extent emitRows(MatrixProduct &product, WorkgroupTilesAttr schedule);

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_GPU_MATRIXPRODUCT_H
