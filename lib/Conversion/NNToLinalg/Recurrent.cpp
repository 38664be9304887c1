//===- Recurrent.cpp - Lowers the recurrent ops ---------------------------===//
//
// All cells share one plain lowering. For each direction, one product covers
// the input of every step; then a loop over time multiplies h and applies the
// cell.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "nn/Conversion/NNToLinalg/RecurrentCell.h"
#include "nn/Dialect/NN/IR/RecurrentOps.h"
#include "nn/Dialect/NN/Transforms/Quantization.h"

using namespace mlir;
using namespace mlir::nn;

using Elements = ArrayRef<Scalar>;

namespace {
/// Multiplies rows of data by `weights`, a `[rows, features]` matrix that
/// starts at row `firstRow` of the pass's input or recurrent weights.
using Projection =
    function_ref<Value(Value data, Value weights, bool isRecurrent,
                       unsigned pass, Extent firstRow)>;

/// Lowers one direction of a layer.
class Sweep : RecurrentCell {
public:
  Sweep(Lowering &l, const RecurrentLayer &layer, unsigned numGates,
        unsigned pass, Projection project);

  /// Writes this pass's part of the sequence, the final h and the final c.
  Values run(ValueRange results);

private:
  Value multiply(Value data, bool isRecurrent, unsigned firstGate,
                 unsigned count);
  Value getInitialState(Value given);
  Values step(Scalar time, ValueRange state);

  // These build the body of a generic over batch and unit.
  void enterCell(Scalar time, Elements old);
  Scalar getUnit(unsigned gate) { return unit + l.index(hidden * gate); }
  Scalar getProduct(Value products, unsigned gate) {
    return l.extract(products, {row, getUnit(gate)});
  }
  Scalar isUnmasked();
  Scalar readInput(unsigned gate) override;
  Scalar readState(unsigned index) override { return states[index]; }
  Scalar readParameter(Value tensor, unsigned block) override {
    return l.extract(tensor, {l.index(pass), getUnit(block)});
  }

  Lowering &l;
  const RecurrentLayer &layer;
  unsigned numGates, pass;
  Projection project;
  Type real;
  Extent steps, batch, hidden;
  Value inputProducts;
  Scalar now, row, unit;
  Elements states;
};
} // namespace

Sweep::Sweep(Lowering &l, const RecurrentLayer &layer, unsigned numGates,
             unsigned pass, Projection project)
    : RecurrentCell(layer, pass), l(l), layer(layer), numGates(numGates),
      pass(pass), project(project),
      real(isFloatTensor(layer.input.getType()) ? l.computeType
                                                : l.getF32Type()),
      steps(l.getResultShape(0)[layer.batchMajor]),
      batch(l.getResultShape(1)[1]), hidden(l.getResultShape(1)[2]) {}

Value Sweep::multiply(Value data, bool isRecurrent, unsigned firstGate,
                      unsigned count) {
  Value all = isRecurrent ? layer.recurrentWeights : layer.weights;
  Extent firstRow = hidden * firstGate;
  Value weights = l.slice(all, {pass, firstRow, 0},
                          {1, hidden * count, l.getShape(all)[2]}, 0);
  return project(data, weights, isRecurrent, pass, firstRow);
}

Value Sweep::getInitialState(Value given) {
  if (!given)
    return l.fill({batch, hidden}, l.constant(real, 0));
  return l.map({batch, hidden}, real, {}, [&](Elements) {
    Scalars at = l.getIndices(2);
    return l.extract(given, {l.index(pass), at[0], at[1]});
  });
}

void Sweep::enterCell(Scalar time, Elements old) {
  Scalars at = l.getIndices(2);
  now = time;
  states = old;
  row = at[0];
  unit = at[1];
}

Scalar Sweep::readInput(unsigned gate) {
  Scalar column = getUnit(gate);
  Scalar sum =
      l.extract(inputProducts, layer.batchMajor ? Scalars{row, now, column}
                                                : Scalars{now, row, column});
  return layer.bias ? sum + readParameter(layer.bias, gate) : sum;
}

Scalar Sweep::isUnmasked() {
  if (layer.mask)
    return l.extract(layer.mask, {row, now});
  return now < l.extract(layer.lengths, row).to(l.getIndexType());
}

/// The state is h, then an LSTM's c, then with a mask the last output.
Values Sweep::step(Scalar time, ValueRange state) {
  bool resetsFirst = numGates == GruOp::kNumGates && !layer.linearBeforeReset;
  Value products = multiply(state[0], true, 0, resetsFirst ? 2 : numGates);
  Value candidateProducts;
  if (resetsFirst) {
    Value reset = l.map({batch, hidden}, real, {state[0]}, [&](Elements h) {
      enterCell(time, h);
      return resetState(getProduct(products, 1));
    });
    candidateProducts = multiply(reset, true, 2, 1);
  }

  auto body = [&](Elements old) {
    enterCell(time, old);
    Scalars next;
    if (resetsFirst) {
      Scalar update = updateGate(getProduct(products, 0));
      next = {finishGru(update, getProduct(candidateProducts, 0))};
    } else {
      Scalars sums;
      for (unsigned gate = 0; gate < numGates; ++gate)
        sums.push_back(getProduct(products, gate));
      next = RecurrentCell::step(sums);
    }
    if (next.size() != old.size())
      next.push_back(applyMask(isUnmasked(), next, next[0]));
    return next;
  };
  Values next =
      l.mapMany({batch, hidden}, SmallVector<Type>(state.size(), real),
                SmallVector<Indexed>(state.begin(), state.end()), body);
  // Each element is read just before it is written.
  if (l.named)
    next[0].getDefiningOp<linalg::GenericOp>().getOutputsMutable().assign(
        state);
  return next;
}

Values Sweep::run(ValueRange results) {
  inputProducts = multiply(layer.input, false, 0, numGates);
  bool isMasked = layer.mask || layer.lengths;
  Values carried = {results[0], getInitialState(layer.initialH)};
  if (numGates == LstmOp::kNumGates)
    carried.push_back(getInitialState(layer.initialC));
  if (isMasked)
    carried.push_back(getInitialState(nullptr));

  auto iterate = [&](Elements i, ValueRange values) {
    Scalar time = layer.isReversed(pass) ? l.index(steps - 1) - i[0] : i[0];
    Values next = step(time, values.drop_front());
    Shape offsets = {l.getExtent(time), 0, hidden * pass};
    Shape sizes = {1, batch, hidden};
    if (layer.batchMajor) {
      std::swap(offsets[0], offsets[1]);
      std::swap(sizes[0], sizes[1]);
    }
    Value output = isMasked ? next.back() : next.front();
    next.insert(next.begin(), l.insertSlice(output, values[0], offsets, sizes));
    return next;
  };
  if (!steps.is(0))
    carried = l.loop(steps, carried, iterate);
  if (auto loop = carried[0].getDefiningOp<scf::ForOp>())
    l.mainOp = loop;

  carried.truncate(results.size());
  for (size_t i = 1; i < results.size(); ++i)
    carried[i] =
        l.insertSlice(carried[i], results[i], {pass, 0, 0}, {1, batch, hidden});
  return carried;
}

/// The results of the layer, with elements of type `real`.
static Values lowerLayer(Lowering &l, const RecurrentLayer &layer,
                         unsigned numGates, Type real, Projection project) {
  Values results;
  for (unsigned i = 0; i < (numGates == LstmOp::kNumGates ? 3 : 2); ++i)
    results.push_back(l.empty(l.getResultShape(i), real));
  for (unsigned pass = 0; pass < layer.getNumDirections(); ++pass)
    results = Sweep(l, layer, numGates, pass, project).run(results);
  return results;
}

//===----------------------------------------------------------------------===//
// Projections
//===----------------------------------------------------------------------===//

/// `data` times the transpose of `weights`.
static Value multiplyRows(Lowering &l, Value data, Value weights, Type type,
                          bool isUnsigned = false) {
  Shape shape = l.getShape(data);
  int64_t rank = shape.size();
  shape.back() = l.getShape(weights)[0];
  Indexed rows(data);
  rows.loops.back() = rank;
  return contract(l, shape, type, rows, {weights, {rank - 1, rank}},
                  isUnsigned);
}

/// `quantizeLines`, with the nn ops that it makes lowered at once.
static QuantizedLines quantizeRows(Lowering &l, Value data) {
  Block *block = l.getInsertionBlock();
  Block::iterator end = l.getInsertionPoint();
  Operation *before = end == block->begin() ? nullptr : &*std::prev(end);
  QuantizedLines lines = quantizeLines(l, data, getRank(data) - 1);
  // This op follows the two results through their replacement.
  auto holder = UnrealizedConversionCastOp::create(
      l, TypeRange(), ValueRange{lines.values, lines.scales});

  RewritePatternSet patterns(l.getContext());
  populateElementwiseLowerings({patterns, l.named});
  populateReductionLowerings({patterns, l.named});
  FrozenRewritePatternSet frozen(std::move(patterns));
  PatternApplicator applicator(frozen);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(l.getContext());
  rewriter.setListener(l.getListener());
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           before ? std::next(before->getIterator()) : block->begin(), end)))
    (void)applicator.matchAndRewrite(&op, rewriter);
  lines = {holder.getOperand(0), holder.getOperand(1)};
  rewriter.eraseOp(holder);
  return lines;
}

/// As `multiplyRows`, with each row of `data` quantized by its own scale.
/// `scales` has an entry per row of the i8 `weights`.
static Value multiplyQuantizedRows(Lowering &l, Value data, Value weights,
                                   Value scales) {
  Type f32 = l.getF32Type();
  QuantizedLines rows = quantizeRows(l, data);
  Value sums = multiplyRows(l, rows.values, weights, l.getI32Type());
  int64_t rank = getRank(sums);
  return l.map(
      l.getShape(sums), f32,
      {sums, Indexed::broadcast(rows.scales, rank), {scales, rank - 1}},
      [&](Elements x) {
        Scalar scale = x[1] * x[2];
        return x[0].to(f32) * scale;
      });
}

static Values lowerRecurrent(Lowering &l, RecurrentOpInterface op) {
  RecurrentLayer layer = op.getLayer();
  auto project = [&](Value data, Value weights, bool isRecurrent, unsigned pass,
                     Extent firstRow) {
    if (!layer.weightScales)
      return multiplyRows(l, data, weights, l.computeType);
    Value scales =
        l.slice(isRecurrent ? layer.recurrentScales : layer.weightScales,
                {pass, firstRow}, {1, l.getShape(weights)[0]}, 0);
    return multiplyQuantizedRows(l, data, weights, scales);
  };
  Values results =
      lowerLayer(l, layer, op.getNumGates(), l.computeType, project);
  for (Value &result : results)
    result = l.convert(result, l.elementType);
  return results;
}

static Values lowerQuantizedLstm(Lowering &l, QuantizedLstmOp op) {
  Type i8 = l.getI8Type(), i32 = l.getI32Type(), f32 = l.getF32Type();
  // Maps h, whose scale and shift follow it in `x`, to Q(h) or to its value.
  auto requantize = [&](Value h, Type type) {
    return l.map(l.getShape(h), type,
                 {h, {op.getHiddenScale()}, {op.getHiddenShift()}},
                 [&](Elements x) {
                   Scalar q = quantizeUnsigned(x[0], x[1], x[2]);
                   return type == i8 ? q : dequantizeUnsigned(q, x[1], x[2]);
                 });
  };
  auto project = [&](Value data, Value weights, bool isRecurrent, unsigned,
                     Extent) {
    Value sums = multiplyRows(l, isRecurrent ? requantize(data, i8) : data,
                              weights, i32, /*isUnsigned=*/true);
    Value totals = l.reduce(2, {weights},
                            l.fill(l.getShape(weights)[0], l.constant(i32, 0)),
                            [&](Elements x) { return x[1] + x[0].to(i32); });
    int64_t last = getRank(sums) - 1;
    Value scale = isRecurrent ? op.getHiddenScale() : op.getInputScale();
    Value shift = isRecurrent ? op.getHiddenShift() : op.getInputShift();
    return l.map(l.getShape(sums), f32,
                 {sums, {totals, last}, {op.getScales(), last}, scale, shift},
                 [&](Elements x) {
                   return dequantizeProduct(x[0], x[1], x[2], x[3], x[4]);
                 });
  };
  Values results =
      lowerLayer(l, op.getLayer(), LstmOp::kNumGates, f32, project);
  results[0] = requantize(results[0], l.elementType);
  results[1] = requantize(results[1], f32);
  return results;
}

static Values lowerWeights(Lowering &l, QuantizeLstmWeightsOp op) {
  Indexed largest(l.fill(l.getResultShape(), l.constant(l.elementType, 0)), 1);
  for (Value weights : op.getWeights())
    largest.tensor =
        l.reduce(getRank(weights), {weights}, largest, [](Elements x) {
          return x[1].max(x[0].apply<math::AbsFOp>());
        });
  Value scales = l.map(Indexed(largest.tensor), [](Elements x) {
    Scalar scale = x[0].like(127) / x[0];
    return (x[0] == 0).select(1, scale);
  });

  Values results = {scales};
  for (Value weights : op.getWeights())
    results.push_back(l.map(
        l.getShape(weights), l.getI8Type(), {weights, {scales, 1}},
        [](Elements x) { return (x[0] * x[1]).apply<math::RoundEvenOp>(); }));
  return results;
}

void nn::populateRecurrentLowerings(LoweringSet patterns) {
  addLowerings<GruOp, LstmOp, RnnOp>(patterns, lowerRecurrent);
  addLowerings<QuantizedLstmOp>(patterns, lowerQuantizedLstm);
  addLowerings<QuantizeLstmWeightsOp>(patterns, lowerWeights);
}
