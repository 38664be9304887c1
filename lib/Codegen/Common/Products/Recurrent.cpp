// A recurrent layer as one product for the input of all time steps, then a loop
// of one contraction per step, whose tail is the cell.

#include "GateProduct.h"
#include "Products.h"

#include "nn/Codegen/Common/Generics.h"
#include "nn/Conversion/NNToLinalg.h"

namespace mlir::nn::kernel {

namespace {
enum class Cell : uint8_t { Rnn, Gru, Lstm };

/// What the passes over time share.
struct Layer : RecurrentLayer {
  Cell cell = Cell::Rnn;
  int64_t gates = 1;
  Quantization inputQuantization, hiddenQuantization;
  Type realType;
  bool quantizedOutput = false;
  Index steps, batch, units;

  /// Whether h is kept as u8 between steps.
  bool hasQuantizedState() const { return bool(hiddenQuantization.dataScale); }
};

/// One walk over time, in one direction.
class TimeWalk {
public:
  TimeWalk(ImplicitLocOpBuilder &b, const Target &target, const Layer &layer,
           int64_t direction)
      : b(b), target(target), layer(layer), direction(direction),
        activations(layer.getActivations(direction)) {}

  /// Writes this direction's part of `sequence`. Returns it, then the final h
  /// and, for an LSTM, the final c.
  Values run(Value sequence) {
    projected = projectInput();
    bool resetsFirst = layer.cell == Cell::Gru && !layer.linearBeforeReset;
    main.emplace(makeProduct(0, resetsFirst ? 2 : layer.gates));
    if (resetsFirst)
      candidate.emplace(makeProduct(2, 1));

    // Each state has two buffers that trade places after every step.
    Values carried = {sequence};
    llvm::append_range(carried, emitInitialStates());
    size_t count = carried.size() - 1;
    for (size_t i = 1; i <= count; ++i)
      carried.push_back(createEmpty(b, {layer.batch, layer.units},
                                    getElementType(carried[i])));
    carried = emitFor(b, 0, layer.steps, 1, carried, [&](Index i, Values now) {
      states.assign(now.begin() + 1, now.begin() + 1 + count);
      now.erase(now.begin() + 1, now.begin() + 1 + count);
      Values next = emitStep(i, now);
      llvm::append_range(next, states);
      return next;
    });
    carried.truncate(layer.cell == Cell::Lstm ? 3 : 2);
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
    SmallVector<Index> dims = getDims(b, layer.input);
    dims.back() = layer.units * layer.gates;
    GateProduct product(b, target, layer.weights,
                        {direction, 0, dims.back(), 1}, layer.inputQuantization,
                        layer.realType);
    auto prepare = [&](Contraction &op) {
      op.addOutput(createEmpty(b, dims, layer.realType),
                   {op.rowLoop(0), op.rowLoop(1), op.columnLoop()});
    };
    return product.emit(
        layer.input, prepare, [&](Contraction &op, ValueRange sums) -> Values {
          if (!layer.bias)
            return sums;
          return {add(sums[0], read(op, layer.bias,
                                    {directionIndex(), op.columnLoop()}))};
        })[0];
  }

  /// h, then c for an LSTM, then the last output if masked steps repeat it.
  Values emitInitialStates() {
    auto emit = [&](Value given, bool quantized) {
      Type element = quantized ? b.getI8Type() : layer.realType;
      return emitTensor(b, {layer.batch, layer.units}, element, [&](auto at) {
        Value value = emitNumber(b, layer.realType, 0);
        if (given)
          value = tensor::ExtractOp::create(
              b, given, toValues(b, {direction, at[0], at[1]}));
        if (quantized) {
          const Quantization &q = layer.hiddenQuantization;
          value = quantizeUnsigned(
              b, value, tensor::ExtractOp::create(b, q.dataScale, ValueRange()),
              tensor::ExtractOp::create(b, q.dataShift, ValueRange()));
        }
        return convertScalar(b, value, element, /*isUnsigned=*/true);
      });
    };
    Values initial = {emit(layer.initialH, layer.hasQuantizedState())};
    if (layer.cell == Cell::Lstm)
      initial.push_back(emit(layer.initialC, false));
    if (layer.mask && layer.repeatMasked)
      initial.push_back(emit({}, false));
    return initial;
  }

  /// `outputs` are the sequence and the spare buffer of each state.
  Values emitStep(Index iteration, ValueRange outputs) {
    Index time =
        layer.isReversed(direction) ? layer.steps - 1 - iteration : iteration;
    Value backwards = isEqual(b, iteration % 2, 1);
    auto begin = [&](Contraction &op) {
      op.setBackwards(backwards);
      timeIndex = op.symbol(time);
      unitsIndex = op.symbol(layer.units);
    };
    auto prepare = [&](Contraction &op) {
      begin(op);
      op.addOutput(outputs[0], inSequence(op, direction));
      for (Value spare : outputs.drop_front())
        op.addOutput(spare, inState(op));
    };
    if (!candidate)
      return main->emit(
          states[0], prepare, [&](Contraction &op, ValueRange sums) {
            return finish(op, layer.cell == Cell::Lstm  ? emitLstm(op, sums)
                              : layer.cell == Cell::Gru ? emitGru(op, sums)
                                                        : emitRnn(op, sums));
          });

    // The reset gate is needed in full before the candidate's product.
    auto prepareGates = [&](Contraction &op) {
      begin(op);
      for (int i = 0; i < 2; ++i)
        op.addOutput(createEmpty(b, {layer.batch, layer.units}, layer.realType),
                     inState(op));
    };
    Values gates = main->emit(
        states[0], prepareGates, [&](Contraction &op, ValueRange sums) {
          return Values{gate(op, 0, sums[0], 0),
                        multiply(gate(op, 1, sums[1], 0), readState(op, 0))};
        });
    return candidate->emit(
        gates[1], prepare, [&](Contraction &op, ValueRange sums) {
          Value n = gate(op, 2, addRecurrentBias(op, sums[0]), 1);
          return finish(op, {blend(op, op.read(gates[0], inState(op)), n)});
        });
  }

  Values emitRnn(Contraction &op, ValueRange sums) {
    return {gate(op, 0, sums[0], 0)};
  }

  Values emitGru(Contraction &op, ValueRange sums) {
    Value z = gate(op, 0, sums[0], 0), r = gate(op, 1, sums[1], 0);
    Value n = gate(op, 2, multiply(r, addRecurrentBias(op, sums[2])), 1);
    return {blend(op, z, n)};
  }

  Values emitLstm(Contraction &op, ValueRange sums) {
    Value c = readState(op, 1);
    auto peep = [&](Value sum, int64_t index) {
      if (!layer.peephole)
        return sum;
      AffineExpr column = unitsIndex * index + op.columnLoop();
      return add(
          sum,
          multiply(read(op, layer.peephole, {directionIndex(), column}), c));
    };
    Value i = gate(op, 0, peep(sums[0], 0), 0);
    Value f =
        layer.inputForget ? oneMinus(i) : gate(op, 1, peep(sums[1], 1), 0);
    Value added = multiply(i, gate(op, 2, sums[2], 1));
    c = add(multiply(f, c), added);
    Value o = gate(op, 3, peep(sums[3], 2), 0);
    return {multiply(o, buildActivation(b, b.getLoc(), activations[2], c)), c};
  }

  /// Takes the cell's new states to the values of the step's outputs.
  Values finish(Contraction &op, Values next) {
    Value output = next[0];
    if (layer.hasQuantizedState()) {
      Value scale = op.read(layer.hiddenQuantization.dataScale, {});
      Value shift = op.read(layer.hiddenQuantization.dataShift, {});
      Value level = quantizeUnsigned(b, next[0], scale, shift);
      next[0] = convertScalar(b, level, b.getI8Type(), /*isUnsigned=*/true);
      output = layer.quantizedOutput
                   ? next[0]
                   : arith::DivFOp::create(
                         b, arith::SubFOp::create(b, level, shift), scale);
    }
    if (layer.mask) {
      Value active = op.read(layer.mask, {op.rowLoop(0), timeIndex});
      for (auto [i, state] : llvm::enumerate(next))
        state = arith::SelectOp::create(b, active, state, readState(op, i));
      Value idle = layer.repeatMasked ? readState(op, next.size())
                                      : emitNumber(b, layer.realType, 0);
      output = arith::SelectOp::create(b, active, output, idle);
      if (layer.repeatMasked)
        next.push_back(output);
    }
    next.insert(next.begin(), output);
    return next;
  }

  /// Adds the input's share to a gate's sum, clips it and activates it.
  Value gate(Contraction &op, int64_t index, Value sum, size_t activation) {
    sum = add(op.read(projected, inSequence(op, index)), sum);
    if (layer.clip) {
      sum = emitLimit(b, sum, arith::CmpFPredicate::OLT, -*layer.clip);
      sum = emitLimit(b, sum, arith::CmpFPredicate::OGT, *layer.clip);
    }
    return buildActivation(b, b.getLoc(), activations[activation], sum);
  }

  Value addRecurrentBias(Contraction &op, Value sum) {
    if (!layer.recurrentBias)
      return sum;
    return add(sum, read(op, layer.recurrentBias,
                         {directionIndex(), op.columnLoop()}));
  }

  /// (1 - z) * n + z * h
  Value blend(Contraction &op, Value z, Value n) {
    Value fresh = multiply(oneMinus(z), n);
    return add(fresh, multiply(z, readState(op, 0)));
  }

  /// This step's element in a tensor whose last axis has blocks of H.
  SmallVector<AffineExpr> inSequence(Contraction &op, int64_t block) {
    AffineExpr column = unitsIndex * block + op.columnLoop();
    if (layer.batchMajor)
      return {op.rowLoop(0), timeIndex, column};
    return {timeIndex, op.rowLoop(0), column};
  }
  static SmallVector<AffineExpr> inState(Contraction &op) {
    return {op.rowLoop(0), op.columnLoop()};
  }
  Value readState(Contraction &op, size_t i) {
    return op.read(states[i], inState(op));
  }
  Value read(Contraction &op, Value tensor, ArrayRef<AffineExpr> indices) {
    return convertScalar(b, op.read(tensor, indices), layer.realType);
  }
  Value add(Value x, Value y) { return arith::AddFOp::create(b, x, y); }
  Value multiply(Value x, Value y) { return arith::MulFOp::create(b, x, y); }
  Value oneMinus(Value x) {
    return arith::SubFOp::create(b, emitNumber(b, layer.realType, 1), x);
  }

  ImplicitLocOpBuilder &b;
  const Target &target;
  const Layer &layer;
  int64_t direction;
  ArrayRef<ActivationAttr> activations;
  Value projected;
  std::optional<GateProduct> main, candidate;
  // Of the step being built.
  Values states;
  AffineExpr timeIndex, unitsIndex;
};
} // namespace

static Layer describeLayer(ImplicitLocOpBuilder &b, Operation *op) {
  Layer layer;
  RecurrentLayer &common = layer;
  if (auto lstm = dyn_cast<QuantizedLstmOp>(op)) {
    common = lstm.getLayer();
    layer.gates = 4;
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
  layer.cell = layer.gates == 4   ? Cell::Lstm
               : layer.gates == 3 ? Cell::Gru
                                  : Cell::Rnn;
  layer.realType = getSumType(getElementType(op->getResult(1)));
  SmallVector<Index> dims = getDims(b, layer.input);
  layer.steps = dims[layer.batchMajor];
  layer.batch = dims[!layer.batchMajor];
  layer.units = getDims(b, layer.recurrentWeights)[2];
  if (Index rows = getDims(b, layer.recurrentWeights)[1]; rows.isStatic())
    layer.units = rows / layer.gates;

  // Walking backwards over masked steps starts a row at its last valid one.
  if (layer.lengths)
    layer.mask =
        emitTensor(b, {layer.batch, layer.steps}, b.getI1Type(), [&](auto at) {
          Value length =
              tensor::ExtractOp::create(b, layer.lengths, at[0].get(b));
          length = arith::IndexCastOp::create(b, b.getIndexType(), length);
          return isLess(b, at[1], Index(b, length));
        });
  return layer;
}

/// Stacks the final state of each direction.
static Value stackStates(ImplicitLocOpBuilder &b, const Layer &layer,
                         ValueRange states, Type element) {
  SmallVector<Index> dims = {int64_t(states.size()), layer.batch, layer.units};
  return emitTensor(b, dims, element, [&](ArrayRef<Index> at) {
    auto extract = [&](Value tensor, ArrayRef<Index> position) -> Value {
      return tensor::ExtractOp::create(b, tensor, toValues(b, position));
    };
    Value value = extract(states[0], at.drop_front());
    if (states.size() == 2)
      value = arith::SelectOp::create(b, isEqual(b, at[0], 0), value,
                                      extract(states[1], at.drop_front()));
    bool isLevel = value.getType().isInteger();
    value = convertScalar(b, value, element, /*isUnsigned=*/true);
    if (!isLevel)
      return value;
    const Quantization &q = layer.hiddenQuantization;
    value = arith::SubFOp::create(b, value, extract(q.dataShift, {}));
    return Value(arith::DivFOp::create(b, value, extract(q.dataScale, {})));
  });
}

Values lowerRecurrent(ImplicitLocOpBuilder &b, const Target &target,
                      Operation *op) {
  Layer layer = describeLayer(b, op);
  SmallVector<Index> dims = getDims(b, layer.input);
  dims.back() = layer.units * layer.getNumDirections();
  Values results = {createEmpty(b, dims, getElementType(op->getResult(0)))};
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
