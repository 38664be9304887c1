//===- ExtentProver.h - Proves extents equal ------------------------------===//

#ifndef NN_LIB_DIALECT_NN_TRANSFORMS_EXTENTPROVER_H
#define NN_LIB_DIALECT_NN_TRANSFORMS_EXTENTPROVER_H

#include "nn/Dialect/NN/IR/ExtentResolver.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::nn {

/// A resolver that also compares sums of extents, given the equalities between
/// the arguments' extents that the function asserts.
class ExtentProver : public ExtentResolver {
public:
  ExtentProver(OpBuilder &builder, Block &entry);

  bool areEqual(Extent a, Extent b);
  bool areEqual(ArrayRef<Extent> a, ArrayRef<Extent> b);
  /// Whether two tensors agree in their last `count` extents.
  bool endAlike(Value a, Value b, size_t count);

private:
  struct Sum {
    llvm::SmallMapVector<Value, int64_t, 4> terms;
    int64_t number = 0;

    void add(const Sum &other, int64_t factor);
  };

  Sum expand(Value value);
  Sum subtract(Extent a, Extent b);

  /// What an argument's extent is in terms of the others.
  DenseMap<Value, Sum> substitutes;
  DenseMap<Value, Sum> expanded;
};

} // namespace mlir::nn

#endif // NN_LIB_DIALECT_NN_TRANSFORMS_EXTENTPROVER_H
