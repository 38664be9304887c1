// A recurrent layer as one product for the input of all time steps, then a loop
// of one contraction per step, whose tail is the cell.

#include "GateProduct.h"
#include "Products.h"

#include "nn/Conversion/NNToLinalg/RecurrentCell.h"

namespace mlir::nn::kernel {

namespace {
/// What the passes over time share.
struct Layer : RecurrentLayer {
  int64_t gates = 1;
  Quantization inputQuantization, hiddenQuantization;
  Type realType;
  bool quantizedOutput = false;
  Extent steps, batch, units;

  /// Whether h is kept as u8 between steps.
  bool hasQuantizedState() const { return bool(hiddenQuantization.dataScale); }
};

/// One walk over time, in one direction.
class TimeWalk : RecurrentCell {
public:
  TimeWalk(Kit &b, TargetAttr target, const Layer &layer, int64_t direction)
      : RecurrentCell(layer, direction), b(b), target(target), layer(layer),
        direction(direction) {}

  /// Writes this direction's part of `sequence`. Returns it, then the final h
  /// and, for an LSTM, the final c.
  Values run(Value sequence) {
    projected = projectInput();
    bool resetsFirst =
        layer.gates == GruOp::kNumGates && !layer.linearBeforeReset;
    main.emplace(makeProduct(0, resetsFirst ? 2 : layer.gates));
    if (resetsFirst)
      candidate.emplace(makeProduct(2, 1));

    // Each state has two buffers that trade places after every step.
    Values carried = {sequence};
    llvm::append_range(carried, emitInitialStates());
    size_t count = carried.size() - 1;
    for (size_t i = 1; i <= count; ++i)
      carried.push_back(
          b.empty({layer.batch, layer.units}, getElementType(carried[i])));
    carried = b.emitFor(0, layer.steps, 1, carried, [&](Extent i, Values now) {
      states.assign(now.begin() + 1, now.begin() + 1 + count);
      now.erase(now.begin() + 1, now.begin() + 1 + count);
      Values next = emitStep(i, now);
      llvm::append_range(next, states);
      return next;
    });
    carried.truncate(layer.gates == LstmOp::kNumGates ? 3 : 2);
    return carried;
  }

private:
  GateProduct makeProduct(int64_t firstGate, int64_t gates) {
    return GateProduct(b, target, layer.recurrentWeights,
                       {direction, layer.units * firstGate, layer.units, gates},
                       layer.hiddenQuantization, layer.realType);
  }

  AffineExpr directionIndex() { return b.getAffineConstantExpr(direction); }

  /// x * W' + bias, with time and batch in the input's order.
  Value projectInput() {
    Shape dims = b.getShape(layer.input);
    dims.back() = layer.units * layer.gates;
    GateProduct input(b, target, layer.weights, {direction, 0, dims.back(), 1},
                      layer.inputQuantization, layer.realType);
    auto prepare = [&](Contraction &op) {
      op.addOutput(b.empty(dims, layer.realType),
                   {op.rowLoop(0), op.rowLoop(1), op.columnLoop()});
    };
    return input.emit(
        layer.input, prepare, [&](Contraction &op, ArrayRef<Scalar> sums) {
          if (!layer.bias)
            return Scalars(sums);
          return Scalars{
              sums[0] + op.read(layer.bias, {directionIndex(), op.columnLoop()})
                            .to(layer.realType)};
        })[0];
  }

  /// h, then c for an LSTM, then the last output if masked steps repeat it.
  Values emitInitialStates() {
    auto emit = [&](Value given, bool quantized) {
      Type element = quantized ? b.getI8Type() : layer.realType;
      return b.tabulate({layer.batch, layer.units}, element, [&](auto at) {
        Scalar value = given ? b.read(given, {direction, at[0], at[1]})
                             : b.constant(layer.realType, 0);
        if (!quantized)
          return value;
        const Quantization &q = layer.hiddenQuantization;
        Scalar scale = b.read(q.dataScale, {});
        return quantizeUnsigned(value, scale, b.read(q.dataShift, {}));
      });
    };
    Values initial = {emit(layer.initialH, layer.hasQuantizedState())};
    if (layer.gates == LstmOp::kNumGates)
      initial.push_back(emit(layer.initialC, false));
    if (layer.mask && layer.repeatMasked)
      initial.push_back(emit({}, false));
    return initial;
  }

  /// `outputs` are the sequence and the spare buffer of each state.
  Values emitStep(Extent iteration, ValueRange outputs) {
    Extent time =
        layer.isReversed(direction) ? layer.steps - 1 - iteration : iteration;
    Value backwards = b.isEqual(iteration % 2, 1);
    auto begin = [&](Contraction &op) {
      product = &op;
      op.setBackwards(backwards);
      timeIndex = op.symbol(time);
      unitsIndex = op.symbol(layer.units);
    };
    auto prepare = [&](Contraction &op) {
      begin(op);
      op.addOutput(outputs[0], inSequence(direction));
      for (Value spare : outputs.drop_front())
        op.addOutput(spare, inState());
    };
    if (!candidate)
      return main->emit(states[0], prepare,
                        [&](Contraction &, ArrayRef<Scalar> sums) {
                          return finish(step(sums));
                        });

    // The reset gate is needed in full before the candidate's product.
    auto prepareGates = [&](Contraction &op) {
      begin(op);
      for (int i = 0; i < 2; ++i)
        op.addOutput(b.empty({layer.batch, layer.units}, layer.realType),
                     inState());
    };
    Values gates = main->emit(
        states[0], prepareGates, [&](Contraction &, ArrayRef<Scalar> sums) {
          return Scalars{updateGate(sums[0]), resetState(sums[1])};
        });
    return candidate->emit(
        gates[1], prepare, [&](Contraction &op, ArrayRef<Scalar> sums) {
          return finish({finishGru(op.read(gates[0], inState()), sums[0])});
        });
  }

  /// Takes the cell's new states to the values of the step's outputs.
  Scalars finish(Scalars next) {
    Scalar output = next[0];
    if (layer.hasQuantizedState()) {
      Scalar scale = product->read(layer.hiddenQuantization.dataScale, {});
      Scalar shift = product->read(layer.hiddenQuantization.dataShift, {});
      next[0] = quantizeUnsigned(next[0], scale, shift);
      output = layer.quantizedOutput
                   ? next[0]
                   : dequantizeUnsigned(next[0], scale, shift);
    }
    if (layer.mask) {
      output =
          applyMask(product->read(layer.mask, {product->rowLoop(0), timeIndex}),
                    next, output);
      if (layer.repeatMasked)
        next.push_back(output);
    }
    next.insert(next.begin(), output);
    return next;
  }

  Scalar readInput(unsigned gate) override {
    return product->read(projected, inSequence(gate));
  }
  Scalar readState(unsigned index) override {
    return product->read(states[index], inState());
  }
  Scalar readParameter(Value tensor, unsigned block) override {
    return product
        ->read(tensor,
               {directionIndex(), unitsIndex * block + product->columnLoop()})
        .to(layer.realType);
  }

  /// This step's element in a tensor whose last axis has blocks of H.
  SmallVector<AffineExpr> inSequence(int64_t block) {
    AffineExpr row = product->rowLoop(0),
               column = unitsIndex * block + product->columnLoop();
    if (layer.batchMajor)
      return {row, timeIndex, column};
    return {timeIndex, row, column};
  }
  SmallVector<AffineExpr> inState() {
    return {product->rowLoop(0), product->columnLoop()};
  }

  Kit &b;
  TargetAttr target;
  const Layer &layer;
  int64_t direction;
  Value projected;
  std::optional<GateProduct> main, candidate;
  // Of the step being built.
  Contraction *product = nullptr;
  Values states;
  AffineExpr timeIndex, unitsIndex;
};
} // namespace

static Layer describeLayer(Kit &b, Operation *op) {
  Layer layer;
  RecurrentLayer &common = layer;
  if (auto lstm = dyn_cast<QuantizedLstmOp>(op)) {
    common = lstm.getLayer();
    layer.gates = LstmOp::kNumGates;
    layer.quantizedOutput = lstm.getQuantizedOutput();
    layer.inputQuantization = {
        {}, lstm.getScales(), lstm.getInputScale(), lstm.getInputShift()};
    layer.hiddenQuantization = {
        {}, lstm.getScales(), lstm.getHiddenScale(), lstm.getHiddenShift()};
  } else {
    auto recurrent = cast<RecurrentOpInterface>(op);
    common = recurrent.getLayer();
    layer.gates = recurrent.getNumGates();
    layer.inputQuantization.weightScales = layer.weightScales;
    layer.hiddenQuantization.weightScales = layer.recurrentScales;
  }
  layer.realType = Scalar::getComputeType(getElementType(op->getResult(1)));
  Shape dims = b.getShape(layer.input);
  layer.steps = dims[layer.batchMajor];
  layer.batch = dims[!layer.batchMajor];
  layer.units = b.getShape(layer.recurrentWeights)[2];
  if (Extent rows = b.getShape(layer.recurrentWeights)[1]; rows.isStatic())
    layer.units = rows / layer.gates;

  // Walking backwards over masked steps starts a row at its last valid one.
  if (layer.lengths)
    layer.mask =
        b.tabulate({layer.batch, layer.steps}, b.getI1Type(), [&](auto at) {
          Scalar length = b.read(layer.lengths, at[0]).to(b.getIndexType());
          return b.index(at[1]) < length;
        });
  return layer;
}

/// Stacks the final state of each direction.
static Value stackStates(Kit &b, const Layer &layer, ValueRange states,
                         Type element) {
  Shape dims = {int64_t(states.size()), layer.batch, layer.units};
  return b.tabulate(dims, element, [&](ArrayRef<Extent> at) {
    Scalar value = b.read(states[0], at.drop_front());
    if (states.size() == 2) {
      Scalar reverse = b.read(states[1], at.drop_front());
      value = (b.index(at[0]) == 0).select(value, reverse);
    }
    if (value.isFloat())
      return value;
    const Quantization &q = layer.hiddenQuantization;
    Scalar scale = b.read(q.dataScale, {});
    return dequantizeUnsigned(value, scale, b.read(q.dataShift, {}));
  });
}

Values lowerRecurrent(Kit &b, TargetAttr target, Operation *op) {
  Layer layer = describeLayer(b, op);
  Shape dims = b.getShape(layer.input);
  dims.back() = layer.units * layer.getNumDirections();
  Values results = {b.empty(dims, getElementType(op->getResult(0)))};
  SmallVector<Values> finals(op->getNumResults() - 1);
  for (unsigned direction = 0; direction < layer.getNumDirections();
       ++direction) {
    Values walked = TimeWalk(b, target, layer, direction).run(results[0]);
    results[0] = walked[0];
    for (auto [list, state] : llvm::zip_equal(finals, llvm::drop_begin(walked)))
      list.push_back(state);
  }
  for (const Values &states : finals)
    results.push_back(
        stackStates(b, layer, states, getElementType(op->getResult(1))));
  return results;
}

} // namespace mlir::nn::kernel
