//===- Recurrent.cpp - Lowers the recurrent ops ---------------------------===//
//
// All cells share one plain lowering. For each direction, one product covers
// the input of every step; then a loop over time multiplies h and applies the
// cell.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "nn/Dialect/RecurrentOps.h"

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
class Sweep {
public:
  Sweep(Lowering &l, const RecurrentLayer &layer, unsigned numGates,
        unsigned pass, Projection project);

  /// Writes this pass's part of the sequence, the final h and the final c.
  SmallVector<Value> run(ValueRange results);

private:
  Value multiply(Value data, bool isRecurrent, unsigned firstGate,
                 unsigned count);
  Value getInitialState(Value given);
  SmallVector<Value> step(Scalar time, ValueRange state);

  // These build the body of a generic over batch and unit.
  void enterCell(Scalar time);
  Scalar getUnit(unsigned gate) { return unit + l.index(hidden * gate); }
  Scalar getInput(unsigned gate);
  Scalar getProduct(Value products, unsigned gate) {
    return l.extract(products, {row, getUnit(gate)});
  }
  Scalar getSum(Value products, unsigned gate) {
    Scalar input = getInput(gate);
    return input + getProduct(products, gate);
  }
  Scalar activateGate(unsigned which, Scalar sum);
  Scalars lstmCell(Value products, Scalar c);
  Scalar gruCell(Value products, Value candidateProducts, Scalar h);
  Scalar isUnmasked();

  Lowering &l;
  const RecurrentLayer &layer;
  unsigned numGates, pass;
  Projection project;
  Type real;
  Extent steps, batch, hidden;
  Value inputProducts;
  Scalar now, row, unit;
};
} // namespace

Sweep::Sweep(Lowering &l, const RecurrentLayer &layer, unsigned numGates,
             unsigned pass, Projection project)
    : l(l), layer(layer), numGates(numGates), pass(pass), project(project),
      real(isFloatTensor(layer.input.getType()) ? l.computeType
                                                : l.b.getF32Type()),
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

void Sweep::enterCell(Scalar time) {
  Scalars at = l.getIndices(2);
  now = time;
  row = at[0];
  unit = at[1];
}

Scalar Sweep::getInput(unsigned gate) {
  Scalar column = getUnit(gate);
  Scalar sum =
      l.extract(inputProducts, layer.batchMajor ? Scalars{row, now, column}
                                                : Scalars{now, row, column});
  return layer.bias ? sum + l.extract(layer.bias, {l.index(pass), column})
                    : sum;
}

static Scalar activate(ActivationAttr function, Scalar x) {
  return activate(function.getKind(), x, function.getAlpha(),
                  function.getBeta());
}

Scalar Sweep::activateGate(unsigned which, Scalar sum) {
  return ::activate(layer.getActivations(pass)[which],
                    layer.clip ? sum.clamp(-*layer.clip, *layer.clip) : sum);
}

Scalars Sweep::lstmCell(Value products, Scalar c) {
  auto gate = [&](unsigned index, unsigned peephole) {
    Scalar sum = getSum(products, index);
    if (layer.peephole)
      sum = sum +
            c * l.extract(layer.peephole, {l.index(pass), getUnit(peephole)});
    return activateGate(0, sum);
  };
  Scalar input = gate(0, 0);
  Scalar kept = c * (layer.inputForget ? input.like(1) - input : gate(1, 1));
  c = kept + input * activateGate(1, getSum(products, 2));
  Scalar output = gate(3, 2);
  return {output * ::activate(layer.getActivations(pass)[2], c), c};
}

Scalar Sweep::gruCell(Value products, Value candidateProducts, Scalar h) {
  Scalar update = activateGate(0, getSum(products, 0));
  Scalar recurrent = candidateProducts ? getProduct(candidateProducts, 0)
                                       : getProduct(products, 2);
  if (layer.recurrentBias)
    recurrent =
        recurrent + l.extract(layer.recurrentBias, {l.index(pass), unit});
  if (layer.linearBeforeReset)
    recurrent = recurrent * activateGate(0, getSum(products, 1));
  Scalar candidate = activateGate(1, getInput(2) + recurrent);
  Scalar fresh = (update.like(1) - update) * candidate;
  return fresh + update * h;
}

Scalar Sweep::isUnmasked() {
  if (layer.mask)
    return l.extract(layer.mask, {row, now});
  return now < l.extract(layer.lengths, row).to(l.b.getIndexType());
}

/// The state is h, then an LSTM's c, then with a mask the last output.
SmallVector<Value> Sweep::step(Scalar time, ValueRange state) {
  bool resetsFirst = numGates == GruOp::kNumGates && !layer.linearBeforeReset;
  Value products = multiply(state[0], true, 0, resetsFirst ? 2 : numGates);
  Value candidateProducts;
  if (resetsFirst) {
    Value reset = l.map({batch, hidden}, real, {state[0]}, [&](Elements h) {
      enterCell(time);
      return activateGate(0, getSum(products, 1)) * h[0];
    });
    candidateProducts = multiply(reset, true, 2, 1);
  }

  auto body = [&](Elements old) {
    enterCell(time);
    Scalars next;
    if (numGates == LstmOp::kNumGates)
      next = lstmCell(products, old[1]);
    else if (numGates == GruOp::kNumGates)
      next = {gruCell(products, candidateProducts, old[0])};
    else
      next = {activateGate(0, getSum(products, 0))};
    if (next.size() == old.size())
      return next;

    Scalar unmasked = isUnmasked();
    Scalar output = unmasked.select(
        next[0], layer.repeatMasked ? old.back() : next[0].like(0));
    for (auto [value, before] : llvm::zip(next, old))
      value = unmasked.select(value, before);
    next.push_back(output);
    return next;
  };
  return l.mapMany({batch, hidden}, SmallVector<Type>(state.size(), real),
                   SmallVector<Access>(state.begin(), state.end()), body);
}

SmallVector<Value> Sweep::run(ValueRange results) {
  inputProducts = multiply(layer.input, false, 0, numGates);
  bool isMasked = layer.mask || layer.lengths;
  SmallVector<Value> carried = {results[0], getInitialState(layer.initialH)};
  if (numGates == LstmOp::kNumGates)
    carried.push_back(getInitialState(layer.initialC));
  if (isMasked)
    carried.push_back(getInitialState(nullptr));

  auto iterate = [&](Elements i, ValueRange values) {
    Scalar time = layer.isReversed(pass) ? l.index(steps - 1) - i[0] : i[0];
    SmallVector<Value> next = step(time, values.drop_front());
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

  carried.truncate(results.size());
  for (size_t i = 1; i < results.size(); ++i)
    carried[i] =
        l.insertSlice(carried[i], results[i], {pass, 0, 0}, {1, batch, hidden});
  return carried;
}

/// The results of the layer, with elements of type `real`.
static SmallVector<Value> lowerLayer(Lowering &l, const RecurrentLayer &layer,
                                     unsigned numGates, Type real,
                                     Projection project) {
  SmallVector<Value> results;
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
  Access rows(data);
  rows.loops.back() = rank;
  return contract(l, shape, type, rows, {weights, {rank - 1, rank}},
                  isUnsigned);
}

/// The largest magnitude over the axes of `data` that `initial` does not
/// follow.
static Access getLargest(Lowering &l, Value data, const Access &initial) {
  return {
      l.reduce(getRank(data), {data}, initial,
               [](Elements x) { return x[1].max(x[0].apply<math::AbsFOp>()); }),
      initial.loops};
}

/// As `multiplyRows`, with each row of `data` quantized by its own scale.
/// `scales` has an entry per row of the i8 `weights`.
static Value multiplyQuantizedRows(Lowering &l, Value data, Value weights,
                                   Value scales) {
  Type f32 = l.b.getF32Type();
  Shape shape = l.getShape(data);
  Access largest = getLargest(
      l, data, l.fill(ArrayRef(shape).drop_back(), l.constant(f32, 0)));
  Value quantized =
      l.map(shape, l.b.getI8Type(), {data, largest}, [](Elements x) {
        Scalar inverse = x[1].like(127) / x[1];
        return (x[0] * (x[1] == 0).select(0, inverse))
            .apply<math::RoundEvenOp>();
      });
  Value sums = multiplyRows(l, quantized, weights, l.b.getI32Type());
  return l.map(l.getShape(sums), f32,
               {sums, largest, {scales, getRank(sums) - 1}}, [&](Elements x) {
                 Scalar scale = x[1] / 127 * x[2];
                 return x[0].to(f32) * scale;
               });
}

static SmallVector<Value> lowerRecurrent(Lowering &l, RecurrentOpInterface op) {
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
  SmallVector<Value> results =
      lowerLayer(l, layer, op.getNumGates(), l.computeType, project);
  for (Value &result : results)
    result = l.convert(result, l.elementType);
  return results;
}

static SmallVector<Value> lowerQuantizedLstm(Lowering &l, QuantizedLstmOp op) {
  Type i8 = l.b.getI8Type(), i32 = l.b.getI32Type(), f32 = l.b.getF32Type();
  // Maps h, whose scale and shift follow it in `x`, to Q(h) or to its value.
  auto requantize = [&](Value h, Type type) {
    return l.map(l.getShape(h), type,
                 {h, {op.getHiddenScale()}, {op.getHiddenShift()}},
                 [&](Elements x) {
                   Scalar q = (x[0] * x[1] + x[2]).apply<math::RoundEvenOp>();
                   return type == i8 ? q.to(i8, /*toUnsigned=*/true)
                                     : (q.clamp(0, 255) - x[2]) / x[1];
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
                   Scalar sum = x[0].to(f32);
                   sum = sum - x[1].to(f32) * x[4];
                   return sum / (x[2] * x[3]);
                 });
  };
  SmallVector<Value> results =
      lowerLayer(l, op.getLayer(), LstmOp::kNumGates, f32, project);
  results[0] = requantize(results[0], l.elementType);
  results[1] = requantize(results[1], f32);
  return results;
}

static SmallVector<Value> lowerWeights(Lowering &l, QuantizeLstmWeightsOp op) {
  Access largest(l.fill(l.getResultShape(), l.constant(l.elementType, 0)), 1);
  for (Value weights : op.getWeights())
    largest = getLargest(l, weights, largest);
  Value scales = l.map(Access(largest.tensor), [](Elements x) {
    Scalar scale = x[0].like(127) / x[0];
    return (x[0] == 0).select(1, scale);
  });

  SmallVector<Value> results = {scales};
  for (Value weights : op.getWeights())
    results.push_back(l.map(
        l.getShape(weights), l.b.getI8Type(), {weights, {scales, 1}},
        [](Elements x) { return (x[0] * x[1]).apply<math::RoundEvenOp>(); }));
  return results;
}

void nn::populateRecurrentLowerings(RewritePatternSet &patterns) {
  addLowerings<GruOp, LstmOp, RnnOp>(patterns, lowerRecurrent);
  addLowerings<QuantizedLstmOp>(patterns, lowerQuantizedLstm);
  addLowerings<QuantizeLstmWeightsOp>(patterns, lowerWeights);
}
