//===- Products.h - Products as loops -------------------------------------===//

#ifndef NN_DIALECT_NN_IR_PRODUCTS_H
#define NN_DIALECT_NN_IR_PRODUCTS_H

#include "nn/Support/Kit.h"

namespace mlir::nn {

/// The loops that the two operands of an `nn.matmul`, `nn.tensordot` or
/// `nn.linear` follow. The result's axes come first, and the others are summed.
std::pair<Indexed, Indexed> indexProduct(Operation *op);

} // namespace mlir::nn

#endif // NN_DIALECT_NN_IR_PRODUCTS_H
