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
  /// The two latest uses of a tensor's memory.
  struct Uses {
    OpOperand *last = nullptr;
    unsigned lastTime = 0, otherTime = 0;
  };

  void number(Operation *op, unsigned &time);
  void record(OpOperand &use);

  DenseMap<Operation *, Span> spans;
  DenseMap<Value, Uses> uses;
  DenseMap<Value, Value> roots;
};

} // namespace mlir::nn::kernel

#endif // NN_LIB_CODEGEN_HOST_LIVENESS_H
