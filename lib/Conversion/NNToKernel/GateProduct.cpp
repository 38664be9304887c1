// On integers, the tail first takes each sum to the real number that it stands
// for, so that the cell is the same in every case.

#include "GateProduct.h"

#include "nn/Conversion/NNToLinalg/RecurrentCell.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

namespace mlir::nn::kernel {

static Weights describeGates(Kit &b, Value source,
                             const GateProduct::Rows &rows) {
  Weights weights;
  weights.sums = rows.gates;
  weights.columns = rows.units;
  weights.depth = b.getShape(source)[2];
  if (!rows.units.isStatic()) {
    // No affine map multiplies the gate by a run-time extent.
    weights.source =
        b.tabulate({rows.gates, rows.units, weights.depth},
                   getElementTypeOrSelf(source), [&](ArrayRef<Extent> at) {
                     Extent row = rows.firstRow + at[0] * rows.units + at[1];
                     return b.read(source, {rows.direction, row, at[2]});
                   });
    weights.indices = {weights.sumAxis(), weights.columnAxis(),
                       weights.depthAxis()};
    return weights;
  }
  weights.source = source;
  weights.indices = {b.getAffineConstantExpr(rows.direction),
                     weights.sumAxis() * rows.units.getStatic() +
                         weights.columnAxis() + rows.firstRow.getStatic(),
                     weights.depthAxis()};
  weights.source = findStored(source, weights.indices);
  return weights;
}

GateProduct::GateProduct(Kit &b, TargetAttr target, Value weights, Rows rows,
                         Quantization quantization, Type realType)
    : b(b), rows(rows), quantization(quantization), realType(realType),
      packed(b, target, describeGates(b, weights, rows),
             getElementTypeOrSelf(weights).isInteger() ? b.getI32Type()
                                                       : realType) {
  if (quantization.weightDivisors || packed.getLhsOffset(false))
    columnSums = packed.weights.sumColumns(b);
}

Values
GateProduct::emit(Value data, function_ref<void(Contraction &)> prepare,
                  function_ref<Scalars(Contraction &, ArrayRef<Scalar>)> tail) {
  Shape dims = b.getShape(data);
  dims.pop_back();
  Value dataScales;
  if (quantization.weightScales) {
    QuantizedLines lines =
        quantizeLines(b, b.convert(data, realType), dims.size());
    data = lines.values;
    dataScales = lines.scales;
  }
  bool isUnsigned = bool(quantization.weightDivisors);
  Contraction op(b, {}, dims, packed.weights);
  SmallVector<AffineExpr> indices;
  for (size_t i = 0; i < dims.size(); ++i)
    indices.push_back(op.rowLoop(i));
  indices.push_back(op.depthLoop());
  op.setLhs(packed.prepareLhs(b, data, isUnsigned), indices);
  op.setRhs(packed);
  indices.back() = b.getAffineConstantExpr(0);
  prepare(op);
  AffineExpr firstRow = op.symbol(rows.firstRow), units = op.symbol(rows.units);

  auto read = [&](Value tensor, ArrayRef<AffineExpr> at) {
    return op.read(tensor, at).to(realType);
  };
  auto toReal = [&](int64_t gate, Scalar sum) {
    AffineExpr row = firstRow + units * gate + op.columnLoop();
    Scalar columnSum;
    if (columnSums)
      columnSum =
          op.read(columnSums, {b.getAffineConstantExpr(gate), op.columnLoop()});
    if (int64_t offset = packed.getLhsOffset(isUnsigned))
      sum = sum - columnSum * offset;
    if (isUnsigned) {
      Scalar divisor = read(quantization.weightDivisors, row);
      Scalar scale = read(quantization.dataScale, {});
      return dequantizeProduct(sum, columnSum, divisor, scale,
                               read(quantization.dataShift, {}));
    }
    if (!dataScales)
      return sum;
    Scalar scale = read(dataScales, indices);
    scale = scale * read(quantization.weightScales,
                         {b.getAffineConstantExpr(rows.direction), row});
    return sum.to(realType) * scale;
  };
  return op.create(packed.sumType, [&](ArrayRef<Scalar> sums) {
    Scalars reals;
    for (auto [gate, sum] : llvm::enumerate(sums))
      reals.push_back(toReal(gate, sum));
    return tail(op, reals);
  });
}

} // namespace mlir::nn::kernel
