//===- Numbers.h - Moves elements between tensors and wide scalars --------===//

#ifndef NN_LIB_DIALECT_NN_IR_EVALUATOR_NUMBERS_H
#define NN_LIB_DIALECT_NN_IR_EVALUATOR_NUMBERS_H

#include "nn/Support/Constants.h"

namespace mlir::nn {

/// An element of any type: floats are `real`, integers and i1 are `integer`.
union Number {
  double real;
  int64_t integer;
};

/// Reads elements `offset`, `offset + stride`, ... of `data`. Integers are
/// extended with their sign unless `isUnsigned`.
void loadNumbers(const ConstantData &data, int64_t offset, int64_t stride,
                 bool isUnsigned, MutableArrayRef<Number> numbers);

/// Writes consecutive elements of `type` from element `offset` on. Floats round
/// through f32 as computed values do, and integers wrap.
void storeNumbers(ArrayRef<Number> numbers, Type type, char *bytes,
                  int64_t offset);

} // namespace mlir::nn

#endif // NN_LIB_DIALECT_NN_IR_EVALUATOR_NUMBERS_H
