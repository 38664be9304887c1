//===- Decoder.h - Finds the parts of a transformer's decoder -------------===//

#ifndef NN_LIB_DIALECT_NN_TRANSFORMS_DECODER_H
#define NN_LIB_DIALECT_NN_TRANSFORMS_DECODER_H

#include "ExtentProver.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nn/Dialect/NN/IR/OpKit.h"

namespace mlir::nn {

/// A function that takes the past keys and values, and returns the present.
struct Decoder {
  /// An argument whose concatenation with new rows is a result.
  struct Cache {
    BlockArgument past;
    unsigned result;
    ConcatOp concat;
  };

  /// An encoder's keys or values.
  struct Memo {
    Value computed;
    /// For each axis, the name of the arguments' extent that it has.
    SmallVector<Attribute> dimNames;
    /// In a merged decoder, which has them in its signature.
    BlockArgument argument = {};
    unsigned result = 0;
  };

  Operation *getReturn() { return function.front().getTerminator(); }
  StringRef getName(BlockArgument argument);
  SmallVector<Attribute> getDimNames(BlockArgument argument);
  /// What the branch with or without a past yields for a result of the
  /// function.
  OpOperand &getYield(unsigned result, bool hasPast);

  func::FuncOp function;
  SmallVector<Cache> caches;
  SmallVector<Memo, 0> memos;
  /// What a merged decoder chooses by, if this is one.
  scf::IfOp merged;
  bool hasPastIfTrue = true;
  /// The inputs that the stream supplies, and the one with the new tokens.
  BlockArgument mask, choice, tokens;
  SmallVector<BlockArgument> positions;
  /// The inputs that feed the memos, and not the tokens.
  SmallVector<BlockArgument> readOnce;
  /// The tokens in a call.
  Extent count;
};

/// Fails, after an error, if `function` is none. It names the arguments'
/// extents that memos have.
FailureOr<Decoder> findDecoder(func::FuncOp function, ExtentProver &prover);

Value skipCasts(Value value);

/// All that `roots` are computed from, and themselves. With `elementsOnly`, it
/// leaves out the tensors of which only extents are read.
SetVector<Value> findAncestors(ValueRange roots, bool elementsOnly);

} // namespace mlir::nn

#endif // NN_LIB_DIALECT_NN_TRANSFORMS_DECODER_H
