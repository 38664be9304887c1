//===- KeepLastToken.cpp - Computes outputs for the last token alone ------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "nn/Dialect/NN/IR/OpKit.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn {
#define GEN_PASS_DEF_KEEPLASTTOKENPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

static ArrayRef<int64_t> getRowShape(Value tensor) {
  ArrayRef<int64_t> shape = getTensorType(tensor).getShape();
  return shape.drop_back(!shape.empty());
}

static bool isOneRow(Value tensor) {
  return llvm::all_of(getRowShape(tensor),
                      [](int64_t size) { return size == 1; });
}

/// The operands from whose rows `op` computes each of its own, one for one.
/// Empty if it does anything else. A row is the last axis.
static SmallVector<OpOperand *> getRowOperands(Operation *op) {
  if (op->getNumResults() != 1 ||
      !isa<ShapeRuleOpInterface, tensor::CastOp>(op) ||
      op->getNumOperands() == 0 || !isTensor(op->getOperand(0).getType()) ||
      getRank(op->getResult(0)) < 2)
    return {};
  Value result = op->getResult(0);
  int64_t last = getRank(op->getOperand(0)) - 1;
  if (op->hasTrait<nn::Elementwise>()) {
    SmallVector<OpOperand *> operands;
    for (OpOperand &operand : op->getOpOperands()) {
      if (getRowShape(operand.get()) == getRowShape(result))
        operands.push_back(&operand);
      else if (!isOneRow(operand.get()))
        return {};
    }
    return operands;
  }
  bool isByRow =
      last > 0 &&
      TypeSwitch<Operation *, bool>(op)
          .Case<LayerNormOp, LogSoftmaxOp, RmsNormOp, SoftmaxOp>(
              [&](auto each) { return each.getAxis() == last; })
          .Case([](MatmulOp product) { return getRank(product.getRhs()) == 2; })
          .Case([&](TensordotOp product) {
            return getRank(product.getRhs()) == 2 &&
                   product.getLhsAxes() == ArrayRef(last);
          })
          .Case([](LinearOp product) {
            return product.getOrder().getAxes() == "NC";
          })
          .Case<AxiswiseBiasOp, AxiswiseScaleOp>(
              [&](auto each) { return each.getAxisPosition() == last; })
          .Case<ReshapeOp, tensor::CastOp>([&](Operation *) {
            int64_t width = getTensorType(result).getShape().back();
            return ShapedType::isStatic(width) &&
                   width == getTensorType(op->getOperand(0)).getDimSize(last);
          })
          .Default(false);
  return isByRow ? SmallVector<OpOperand *>{&op->getOpOperand(0)}
                 : SmallVector<OpOperand *>();
}

/// Has `use` read the last token of its [batch, tokens, features].
static void keepLastToken(OpOperand &use) {
  Value whole = use.get();
  Operation *user = use.getOwner();
  OpKit b(whole.getLoc(), user);
  // Both branches of a merged decoder compute the logits.
  if (auto branch = whole.getDefiningOp<scf::IfOp>();
      branch && whole.hasOneUse()) {
    SmallVector<int64_t> shape(getTensorType(whole).getShape());
    shape[1] = ShapedType::isStatic(shape[1]) ? std::min<int64_t>(shape[1], 1)
                                              : shape[1];
    whole.setType(getTensorType(whole).clone(shape));
    for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()}) {
      OpOperand &side =
          yield->getOpOperand(cast<OpResult>(whole).getResultNumber());
      keepLastToken(side);
      b.setInsertionPoint(yield);
      side.set(b.castTo(side.get(), whole.getType()));
    }
    return;
  }

  // An op is left with the last rows if nothing needs the others.
  DenseSet<OpOperand *> lastOnly = {&use};
  SmallVector<Operation *> ops;
  for (Operation *op = user->getPrevNode(); op; op = op->getPrevNode()) {
    SmallVector<OpOperand *> operands = getRowOperands(op);
    if (operands.empty() || op->use_empty() ||
        !llvm::all_of(op->getUses(), [&](OpOperand &each) {
          return lastOnly.contains(&each);
        }))
      continue;
    lastOnly.insert_range(operands);
    ops.push_back(op);
  }

  Shape shape = b.getShape(whole);
  Extent batch = shape[0], tokens = shape[1], kept = min(tokens, 1);
  auto toRank = [&](Value rows, int64_t rank) {
    Shape own(rank, 1);
    own.front() = batch * kept;
    own.back() = b.getShape(rows).back();
    return b.reshape(rows, own);
  };
  DenseMap<Value, Value> lastRows;
  auto getLast = [&](Value x) {
    Value &rows = lastRows[x];
    if (!rows)
      rows = toRank(
          b.build<SliceOp>(b.reshape(x, {batch, tokens, b.getShape(x).back()}),
                           1, -1, INT64_MAX),
          getRank(x));
    return rows;
  };
  for (Operation *op : llvm::reverse(ops)) {
    Value result = op->getResult(0), rows;
    if (isa<ReshapeOp, tensor::CastOp>(op)) {
      rows = toRank(getLast(op->getOperand(0)), getRank(result));
    } else {
      IRMapping mapping;
      SmallVector<int64_t> sizes;
      for (OpOperand *operand : getRowOperands(op)) {
        mapping.map(operand->get(), getLast(operand->get()));
        sizes.assign(getRowShape(getLast(operand->get())));
      }
      sizes.push_back(getTensorType(result).getShape().back());
      rows = b.clone(*op, mapping)->getResult(0);
      rows.setType(getTensorType(result).clone(sizes));
    }
    lastRows[result] = rows;
  }
  use.set(b.reshape(getLast(whole), {batch, kept, shape[2]}));
}

namespace {
struct KeepLastToken : nn::impl::KeepLastTokenPassBase<KeepLastToken> {
  LogicalResult run(func::FuncOp function) {
    Operation *end = function.front().getTerminator();
    bool hasAny = false;
    for (OpOperand &use : end->getOpOperands()) {
      unsigned number = use.getOperandNumber();
      if (!isTensor(use.get().getType()) || getRank(use.get()) != 3 ||
          function.getResultAttr(number, NNDialect::kStateAttr))
        continue;
      keepLastToken(use);
      function.removeResultAttr(number, NNDialect::kDimNamesAttr);
      hasAny = true;
    }
    if (!hasAny)
      return emitError(
          function.getLoc(),
          "--last-token needs an output of [batch, tokens, features]");
    function.setType(FunctionType::get(
        &getContext(), function.getArgumentTypes(), end->getOperandTypes()));
    return success();
  }

  void runOnOperation() override {
    getOperation()->walk([&](func::FuncOp function) {
      if (function.getBody().hasOneBlock() &&
          function.symbolKnownUseEmpty(function->getParentOp()) &&
          failed(run(function)))
        signalPassFailure();
    });
  }
};
} // namespace
