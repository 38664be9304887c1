//===- States.h - The states of a stream, as arguments and results --------===//

#ifndef NN_LIB_DIALECT_NN_TRANSFORMS_STATES_H
#define NN_LIB_DIALECT_NN_TRANSFORMS_STATES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::nn {

/// Adds states to a function of one block.
class Signature {
public:
  explicit Signature(func::FuncOp function);

  /// Fails, after an error, unless the function's type may change.
  LogicalResult check();
  /// Appends the argument `initial_<name>`, and the result `final_<name>`,
  /// which is the argument until `setNext`.
  BlockArgument addState(Type type, const Twine &name);
  /// Makes a state of an argument and a result that exist.
  void pair(BlockArgument argument, unsigned result);
  void setNext(BlockArgument state, Value next);
  /// Whether any state was made.
  bool hasNewStates() const { return !results.empty(); }

private:
  func::FuncOp function;
  llvm::StringSet<> names;
  int64_t nextPair = 0;
  DenseMap<Value, unsigned> results;
};

/// Reports, and returns, a failure to stream `function`.
InFlightDiagnostic refuseToStream(func::FuncOp function);

/// Gives the causal convolutions and pools of `function` their states, or
/// without `addsStates` warns of them. It also warns of the other ops that mix
/// time steps, but with `hasCaches` not of attention.
LogicalResult streamWindows(func::FuncOp function, Signature &signature,
                            bool addsStates, bool hasCaches);

} // namespace mlir::nn

#endif // NN_LIB_DIALECT_NN_TRANSFORMS_STATES_H
