//===- ExposeStates.cpp - Prepares recurrent layers for streaming ---------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Support/Constants.h"
#include "llvm/ADT/StringSet.h"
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

static void setInitialState(const State &state, Value value) {
  TypeSwitch<Operation *>(state.op)
      .Case<LstmOp, QuantizedLstmOp>([&](auto op) {
        (state.result == 1 ? op.getInitialHMutable() : op.getInitialCMutable())
            .assign(value);
      })
      .Case<GruOp, RnnOp>(
          [&](auto op) { op.getInitialHMutable().assign(value); });
}

static void expose(func::FuncOp function, ArrayRef<State> states) {
  llvm::StringSet<> names;
  int64_t pair = 0;
  for (ArrayAttr all :
       {function.getAllArgAttrs(), function.getAllResultAttrs()})
    for (Attribute each : all ? all.getValue() : ArrayRef<Attribute>()) {
      auto attributes = cast<DictionaryAttr>(each);
      if (auto name = attributes.getAs<StringAttr>(NNDialect::kNameAttr))
        names.insert(name);
      if (auto number = attributes.getAs<IntegerAttr>(NNDialect::kStateAttr))
        pair = std::max(pair, number.getValue().getSExtValue() + 1);
    }

  Builder b(function);
  auto getAttributes = [&](std::string name) {
    while (!names.insert(name).second)
      name += '_';
    return b.getDictionaryAttr(
        {b.getNamedAttr(NNDialect::kNameAttr, b.getStringAttr(name)),
         b.getNamedAttr(NNDialect::kStateAttr, b.getI64IntegerAttr(pair))});
  };
  for (const State &state : states) {
    Value last = state.op->getResult(state.result);
    std::string name =
        (state.result == 1 ? "h" : "c") + std::to_string(state.layerNumber);
    (void)function.insertArgument(function.getNumArguments(), last.getType(),
                                  getAttributes("initial_" + name),
                                  last.getLoc());
    setInitialState(state, function.getArguments().back());
    unsigned end = function.getNumResults();
    (void)function.insertResult(end, last.getType(),
                                getAttributes("final_" + name));
    function.front().getTerminator()->insertOperands(end, last);
    ++pair;
  }
}

static LogicalResult exposeStates(func::FuncOp function) {
  SmallVector<State> states;
  unsigned layers = 0;
  bool isValid = true;
  function.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op).Case<RecurrentOpInterface, QuantizedLstmOp>(
        [&](auto layer) {
          isValid &=
              succeeded(collectStates(op, layer.getLayer(), layers++, states));
        });
  });
  if (!isValid)
    return failure();
  if (layers == 0)
    return emitError(function.getLoc())
           << "cannot stream '" << function.getSymName()
           << "': it has no recurrent layer";
  if (!function.getBody().hasOneBlock() ||
      !function.symbolKnownUseEmpty(function->getParentOp()))
    return emitError(function.getLoc())
           << "cannot stream '" << function.getSymName()
           << "': it has callers or several blocks";
  expose(function, states);
  return success();
}

namespace {
struct ExposeStates : nn::impl::ExposeStatesPassBase<ExposeStates> {
  void runOnOperation() override {
    getOperation()->walk([&](func::FuncOp function) {
      if (!function.isExternal() && failed(exposeStates(function)))
        signalPassFailure();
    });
  }
};
} // namespace
