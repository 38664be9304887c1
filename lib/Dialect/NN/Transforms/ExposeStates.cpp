//===- ExposeStates.cpp - Prepares a model over time for streaming --------===//

#include "States.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Support/Constants.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn {
#define GEN_PASS_DEF_EXPOSESTATESPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

/// Whether every element of `value` comes from a tensor that `isSource`
/// accepts.
static bool comesFrom(Value value, function_ref<bool(Value)> isSource) {
  SetVector<Value> pending;
  pending.insert(value);
  for (size_t i = 0; i < pending.size(); ++i) {
    Operation *op = pending[i].getDefiningOp();
    if (isSource(pending[i]))
      continue;
    if (isa_and_present<ConcatOp>(op))
      pending.insert_range(op->getOperands());
    else if (isa_and_present<BroadcastOp, CastOp, GatherOp, ReshapeOp, SliceOp,
                             SplitOp, TileOp, TransposeOp, tensor::CastOp>(op))
      pending.insert(op->getOperand(0));
    else
      return false;
  }
  return true;
}

static bool isZero(Value value) {
  std::optional<ConstantData> data = ConstantData::get(value);
  return data && data->isAll(0);
}

namespace {
/// An h or c that starts at zero.
struct State {
  Operation *op;
  /// 1 for h and 2 for c, as among the op's results.
  unsigned result;
  unsigned layerNumber;
};
} // namespace

/// Adds the states of the layer `op` that the caller does not own yet.
static LogicalResult collectStates(Operation *op, const RecurrentLayer &layer,
                                   unsigned number,
                                   SmallVectorImpl<State> &states) {
  auto refuse = [&](const Twine &cause) -> LogicalResult {
    return emitError(op->getLoc())
           << "cannot stream '" << op->getName() << "': " << cause;
  };
  if (layer.direction != Direction::Forward)
    return refuse("its direction is " + stringifyDirection(layer.direction) +
                  ", and a backward pass needs the whole sequence");
  if (!isa<func::FuncOp>(op->getParentOp()))
    return refuse("it is inside control flow");
  if (layer.repeatMasked)
    return refuse("repeat_masked reads the output of the previous chunk");
  if (getTensorType(op->getResult(1)).isDynamicDim(2))
    return refuse("its hidden size is dynamic");

  for (unsigned result = 1; result < op->getNumResults(); ++result) {
    Value initial = result == 1 ? layer.initialH : layer.initialC;
    if (!initial || comesFrom(initial, isZero))
      states.push_back({op, result, number});
    else if (!comesFrom(initial, llvm::IsaPred<BlockArgument>))
      return refuse(Twine("its initial ") + (result == 1 ? "h" : "c") +
                    " is neither zero nor an input");
  }
  return success();
}

static LogicalResult collectState(LinearAttentionOp op, unsigned number,
                                  SmallVectorImpl<State> &states) {
  Value initial = op.getInitial();
  bool isZeros = !initial || comesFrom(initial, isZero);
  if (!isa<func::FuncOp>(op->getParentOp()) ||
      !ShapedType::isStaticShape(
          op.getState().getType().getShape().drop_front()) ||
      !(isZeros || comesFrom(initial, llvm::IsaPred<BlockArgument>)))
    return emitError(op.getLoc(),
                     "cannot stream 'nn.linear_attention': it must be "
                     "outside control flow, with static heads, and start from "
                     "zero or an input");
  if (isZeros)
    states.push_back({op, 1, number});
  return success();
}

static void setInitialState(const State &state, Value value) {
  TypeSwitch<Operation *>(state.op)
      .Case<LstmOp, QuantizedLstmOp>([&](auto op) {
        (state.result == 1 ? op.getInitialHMutable() : op.getInitialCMutable())
            .assign(value);
      })
      .Case([&](LinearAttentionOp op) { op.getInitialMutable().assign(value); })
      .Case<GruOp, RnnOp>(
          [&](auto op) { op.getInitialHMutable().assign(value); });
}

namespace {
struct ExposeStates : nn::impl::ExposeStatesPassBase<ExposeStates> {
  using Base::Base;

  LogicalResult expose(func::FuncOp function) {
    SmallVector<State> states;
    unsigned layers = 0;
    bool isValid = true;
    function.walk([&](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<RecurrentOpInterface, QuantizedLstmOp>([&](auto layer) {
            isValid &= succeeded(
                collectStates(op, layer.getLayer(), layers++, states));
          })
          .Case([&](LinearAttentionOp layer) {
            isValid &= succeeded(collectState(layer, layers++, states));
          });
    });
    Signature signature(function);
    if (!isValid || failed(signature.check()))
      return failure();
    for (const State &state : states) {
      Value last = state.op->getResult(state.result);
      BlockArgument initial =
          signature.addState(last.getType(), (state.result == 1 ? "h" : "c") +
                                                 Twine(state.layerNumber));
      setInitialState(state, initial);
      signature.setNext(initial, last);
    }
    if (failed(streamWindows(function, signature,
                             windows || caches || layers == 0, caches)))
      return failure();
    if (layers == 0 && !caches && !signature.hasNewStates())
      return refuseToStream(function)
             << "it has no recurrent layer, and no causal convolution or pool; "
                "an attention cache needs --context";
    return success();
  }

  void runOnOperation() override {
    getOperation()->walk([&](func::FuncOp function) {
      if (!function.isExternal() && failed(expose(function)))
        signalPassFailure();
    });
  }
};
} // namespace
