//===- Raiser.h - Reads a structured op by its maps and its body ----------===//

#ifndef NN_LIB_CONVERSION_LINALGTONN_RAISER_H
#define NN_LIB_CONVERSION_LINALGTONN_RAISER_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "nn/Dialect/NN/IR/OpKit.h"

namespace mlir::nn {

/// For a tensor that repeats along some axes: the same with extent 1 there.
using Unbroadcast = DenseMap<Value, Value>;

/// Builds the nn ops for one result of a structured op. Whatever declines
/// returns null, and leaves only dead ops behind.
class Raiser : public OpKit {
public:
  Raiser(linalg::LinalgOp op, OpResult result, const Unbroadcast &unbroadcast);

  /// Whether the maps and types are such as the functions below take.
  bool isOrdinary();

  /// The loop along each axis of `operand`. An axis whose index is anything
  /// else gets a number past the loops.
  Indexed getAccess(OpOperand &operand);
  /// The same, but without the axes along which the operand only repeats.
  Indexed getCompactAccess(OpOperand &operand);
  /// Whether each axis of `access` follows a loop of its own, or has extent 1.
  bool isPlain(const Indexed &access);
  bool isUnit(int64_t loop) const { return ranges[loop] == 1; }

  /// Computes `scalar`, a value of the body, on tensors whose axes follow
  /// `loops`. `read` gives an operand's access, or nothing to decline.
  Value raiseScalar(Value scalar, ArrayRef<int64_t> loops,
                    function_ref<std::optional<Indexed>(OpOperand &)> read);
  /// Computes `scalar` on the axes of the one input, `main`, that has all the
  /// loops that it varies along.
  std::optional<Indexed> raiseTerm(Value scalar, OpOperand *&main,
                                   bool compact = false);

  /// Gives `reduced`, whose axes run over `groups`, the result's axes, and
  /// combines it with the value that the op starts from.
  Value finish(Value reduced, ArrayRef<LoopGroup> groups);

  linalg::LinalgOp op;
  OpOperand &init;
  Indexed output;
  SmallVector<int64_t> ranges;
  /// The loops that the result does not follow.
  LoopGroup summed;
  /// What the body yields. If that is the old value and a `term`, combined,
  /// also the op that does so.
  Value yielded, term;
  Operation *combiner = nullptr;

private:
  OpOperand *getOperandOf(Value scalar);

  const Unbroadcast &unbroadcast;
};

/// The nn form of an `arith` or `math` op, applied to `tensors`.
Value raiseScalarOp(OpKit &b, Operation *op, ValueRange tensors);

/// The element that fills `tensor`, if a `linalg.fill` made it.
Value getFillValue(Value tensor);

// These give the op's result. The first may leave it to be broadcast.
Value raiseElementwise(Raiser &r);
Value raiseProduct(Raiser &r);
Value raiseReduction(Raiser &r);
Value raiseWindow(Raiser &r);

/// Raises an op that moves data and is not structured, or a softmax.
Value raiseTensorOp(OpKit &b, Operation *op);

} // namespace mlir::nn

#endif // NN_LIB_CONVERSION_LINALGTONN_RAISER_H
