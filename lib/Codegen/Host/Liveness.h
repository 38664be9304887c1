// When a tensor's memory may be overwritten.

#ifndef NN_LIB_CODEGEN_HOST_LIVENESS_H
#define NN_LIB_CODEGEN_HOST_LIVENESS_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseMap.h"

namespace mlir::nn::kernel {

/// The tensor whose memory `op`'s result shares, or null.
Value getAliasedTensor(Operation *op);

class TensorLiveness {
public:
  explicit TensorLiveness(Operation *function);

  /// Whether nothing reads the tensor of `use`, or a reshape of it, after or
  /// during its owner, other than through `use` itself.
  bool isLastUse(OpOperand &use) const;

private:
  /// An op's place in program order, and that of the last op inside it.
  struct Span {
    unsigned begin = 0, end = 0;
  };
  /// A use that no other follows. Each branch of an `scf.if` may have one.
  struct Latest {
    OpOperand *use;
    /// Whether no other use comes at the same time or later.
    bool isAlone;
    /// When it has run for the last time.
    unsigned end;
  };

  void number(Operation *op, unsigned &time);
  void record(OpOperand &use);

  DenseMap<Operation *, Span> spans;
  DenseMap<Value, SmallVector<Latest, 1>> uses;
  DenseMap<Value, Value> roots;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_HOST_LIVENESS_H
