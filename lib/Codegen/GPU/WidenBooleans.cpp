// To arith, i1 is a number: 0 or 1 without a sign, and 0 or -1 with one. To a
// shader it is only a truth value, which an extension turns into a number.

#include "IntegerBits.h"
#include "PassDetail.h"

namespace mlir::nn::kernel {
#define GEN_PASS_DEF_WIDENBOOLEANSPASS
#include "nn/Codegen/GPU/Passes.h.inc"

static bool isBoolean(Value value) {
  return getElementTypeOrSelf(value).isInteger(1);
}

/// i32, in the shape of `value`.
static Type getWordsLike(Value value) {
  Type word = IntegerType::get(value.getContext(), 32);
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.clone(word) : word;
}

static void widenOperands(Operation *op, bool isSigned) {
  Kit b(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands()) {
    Value x = operand.get();
    if (!isBoolean(x))
      continue;
    if (isSigned)
      operand.set(arith::ExtSIOp::create(b, getWordsLike(x), x));
    else
      operand.set(arith::ExtUIOp::create(b, getWordsLike(x), x));
  }
}

static void widenResult(Operation *op) {
  Value result = op->getResult(0);
  if (!isBoolean(result))
    return;
  Kit b(op->getLoc(), op);
  b.setInsertionPointAfter(op);
  Type boolean = result.getType();
  result.setType(getWordsLike(result));
  auto lowest = arith::TruncIOp::create(b, boolean, result);
  result.replaceAllUsesExcept(lowest, lowest);
}

static void widenBooleans(Operation *op) {
  auto comparison = dyn_cast<arith::CmpIOp>(op);
  if (isa<arith::ExtSIOp, arith::ExtUIOp>(op) ||
      (comparison && comparison.getPredicate() <= arith::CmpIPredicate::ne))
    return;
  std::optional<bool> isSigned = readsSigned(op);
  if (isSigned)
    widenOperands(op, *isSigned);
  if ((isSigned && !comparison) || isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    widenResult(op);
}

namespace {
struct WidenBooleansPass : impl::WidenBooleansPassBase<WidenBooleansPass> {
  void runOnOperation() override { getOperation().walk(widenBooleans); }
};
} // namespace

} // namespace mlir::nn::kernel
