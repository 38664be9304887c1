#include "GateProduct.h"

#include "nn/Codegen/Common/Generics.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::nn::kernel {

/// Rounds to an integer in [low, high]; NaN gives `low`.
static Value roundInto(ImplicitLocOpBuilder &b, Value real, double low,
                       double high) {
  real = emitLimit(b, real, arith::CmpFPredicate::ULE, low);
  real = emitLimit(b, real, arith::CmpFPredicate::OGT, high);
  return math::RoundEvenOp::create(b, real);
}

Value quantizeUnsigned(ImplicitLocOpBuilder &b, Value real, Value scale,
                       Value shift) {
  Value scaled = arith::MulFOp::create(b, real, scale);
  return roundInto(b, arith::AddFOp::create(b, scaled, shift), 0, 255);
}

/// The largest magnitude along the last axis.
static Value emitRowMaxima(ImplicitLocOpBuilder &b, Value data) {
  Type element = getElementTypeOrSelf(data);
  SmallVector<Index> dims = getDims(b, data);
  size_t rank = dims.size();
  Value zeros = linalg::FillOp::create(
                    b, emitNumber(b, element, 0),
                    createEmpty(b, ArrayRef(dims).drop_back(), element))
                    .getResult(0);
  SmallVector<utils::IteratorType> loops(rank, utils::IteratorType::parallel);
  loops.back() = utils::IteratorType::reduction;
  AffineMap all = b.getMultiDimIdentityMap(rank);
  return linalg::GenericOp::create(
             b, zeros.getType(), data, zeros,
             ArrayRef<AffineMap>{all, all.getSliceMap(0, rank - 1)}, loops,
             [](OpBuilder &inner, Location loc, ValueRange elements) {
               Value magnitude = math::AbsFOp::create(inner, loc, elements[0]);
               Value larger = arith::MaximumFOp::create(inner, loc, elements[1],
                                                        magnitude);
               linalg::YieldOp::create(inner, loc, larger);
             })
      .getResult(0);
}

static Value quantizeRows(ImplicitLocOpBuilder &b, Value data, Value maxima) {
  return emitElementwise(b, {data, maxima}, b.getI8Type(), [&](ValueRange in) {
    // A row of zeros gives NaN here, and its sums are multiplied by 0.
    Value factor =
        arith::DivFOp::create(b, emitNumber(b, in[1].getType(), 127), in[1]);
    Value rounded =
        roundInto(b, arith::MulFOp::create(b, in[0], factor), -127, 127);
    return convertScalar(b, rounded, b.getI8Type());
  });
}

static Weights describeGates(ImplicitLocOpBuilder &b, Value source,
                             const GateProduct::Rows &rows) {
  Weights weights;
  weights.sums = rows.gates;
  weights.columns = rows.units;
  weights.depth = getDims(b, source)[2];
  if (!rows.units.isStatic()) {
    // No affine map multiplies the gate by a run-time extent.
    weights.source = emitTensor(
        b, {rows.gates, rows.units, weights.depth},
        getElementTypeOrSelf(source), [&](ArrayRef<Index> at) -> Value {
          Index row = rows.firstRow + at[0] * rows.units + at[1];
          return tensor::ExtractOp::create(
              b, source, toValues(b, {rows.direction, row, at[2]}));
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
  weights.source = skipTransposes(source, weights.indices);
  return weights;
}

GateProduct::GateProduct(ImplicitLocOpBuilder &b, const Target &target,
                         Value weights, Rows rows, Quantization quantization,
                         Type realType)
    : b(b), rows(rows), quantization(quantization), realType(realType),
      packed(b, target, describeGates(b, weights, rows),
             getElementTypeOrSelf(weights).isInteger() ? b.getI32Type()
                                                       : realType) {
  if (quantization.weightDivisors || packed.getLhsOffset(false))
    columnSums = packed.weights.sumColumns(b);
}

Values GateProduct::emit(Value data, function_ref<void(Contraction &)> prepare,
                         function_ref<Values(Contraction &, ValueRange)> tail) {
  SmallVector<Index> dims = getDims(b, data);
  dims.pop_back();
  Value maxima;
  if (quantization.weightScales) {
    data = convertTensor(b, data, realType);
    maxima = emitRowMaxima(b, data);
    data = quantizeRows(b, data, maxima);
  }
  bool isUnsigned = bool(quantization.weightDivisors);
  Contraction op(b, {}, dims, packed.weights);
  SmallVector<AffineExpr> indices;
  for (size_t i = 0; i < dims.size(); ++i)
    indices.push_back(op.rowLoop(i));
  indices.push_back(op.depthLoop());
  op.setLhs(packed.prepareLhs(b, data, isUnsigned), indices);
  op.setRhs(packed);
  indices.pop_back();
  prepare(op);
  AffineExpr firstRow = op.symbol(rows.firstRow), units = op.symbol(rows.units);

  auto read = [&](Value tensor, ArrayRef<AffineExpr> at) {
    return convertScalar(b, op.read(tensor, at), realType);
  };
  auto toReal = [&](int64_t gate, Value sum) -> Value {
    AffineExpr row = firstRow + units * gate + op.columnLoop();
    Value columnSum;
    if (columnSums)
      columnSum =
          op.read(columnSums, {b.getAffineConstantExpr(gate), op.columnLoop()});
    if (int64_t offset = packed.getLhsOffset(isUnsigned))
      sum = removeOffset(b, sum, columnSum, offset);
    sum = convertScalar(b, sum, realType);
    if (maxima) {
      Value step = arith::DivFOp::create(b, read(maxima, indices),
                                         emitNumber(b, realType, 127));
      Value scale = read(quantization.weightScales,
                         {b.getAffineConstantExpr(rows.direction), row});
      return arith::MulFOp::create(b, sum,
                                   arith::MulFOp::create(b, step, scale));
    }
    if (!isUnsigned)
      return sum;
    Value shift = arith::MulFOp::create(b, read(quantization.dataShift, {}),
                                        convertScalar(b, columnSum, realType));
    Value scale =
        arith::MulFOp::create(b, read(quantization.weightDivisors, row),
                              read(quantization.dataScale, {}));
    return arith::DivFOp::create(b, arith::SubFOp::create(b, sum, shift),
                                 scale);
  };
  return op.create(packed.sumType, [&](ValueRange sums) {
    Values reals;
    for (auto [gate, sum] : llvm::enumerate(sums))
      reals.push_back(toReal(gate, sum));
    return tail(op, reals);
  });
}

} // namespace mlir::nn::kernel
