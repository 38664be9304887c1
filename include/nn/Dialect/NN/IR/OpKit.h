//===- OpKit.h - A kit that builds nn ops ---------------------------------===//

#ifndef NN_DIALECT_NN_IR_OPKIT_H
#define NN_DIALECT_NN_IR_OPKIT_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Support/Constants.h"
#include "nn/Support/Kit.h"

namespace mlir::nn {

/// A `Kit` that moves data with nn ops, for passes whose result is nn.
class OpKit : public Kit {
public:
  using Kit::Kit;

  template <typename OpT, typename... Args>
  Value build(Args &&...args) {
    return OpT::create(*this, std::forward<Args>(args)...);
  }

  Value reshape(Value tensor, ArrayRef<Extent> shape) override {
    return createOrFold<ReshapeOp>(tensor, getMixed(shape));
  }
  Value transpose(Value tensor, ArrayRef<int64_t> permutation) override {
    return build<TransposeOp>(tensor, permutation);
  }
  Value broadcast(Value tensor, ArrayRef<Extent> shape) {
    return build<BroadcastOp>(tensor, getMixed(shape));
  }
  Value castElements(Value tensor, Type elementType) {
    return createOrFold<CastOp>(tensor, elementType);
  }

  /// A constant of rank 0, with the element type of `like`.
  Value number(Value like, double value) {
    return createSplat(*this, getLoc(), nn::getElementType(like), value);
  }
  /// A number of any origin as a tensor of rank 0.
  Value toTensor(Value element) {
    return createOrFold<tensor::FromElementsOp>(
        RankedTensorType::get({}, element.getType()), element);
  }
};

} // namespace mlir::nn

#endif // NN_DIALECT_NN_IR_OPKIT_H
