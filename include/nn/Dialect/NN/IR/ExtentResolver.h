//===- ExtentResolver.h - Extents in terms of the arguments ---------------===//

#ifndef NN_DIALECT_NN_IR_EXTENTRESOLVER_H
#define NN_DIALECT_NN_IR_EXTENTRESOLVER_H

#include "nn/Support/Shapes.h"

#include <map>

namespace mlir::nn {

/// Expresses extents as index arithmetic on the arguments of one function, by
/// following shape rules back through nn ops. Each op is visited once, so any
/// number of queries takes linear time in all.
///
/// The arithmetic goes to the top of the function and is shared: extents that
/// are computed alike are the same `Value`, and common factors cancel, so that
/// `(n * 384) / (n * 12)` is the number 32. The function may grow while a
/// resolver is in use, but nothing that it has seen or made may be erased.
class ExtentResolver : public EmittingShapeContext {
public:
  /// `entry` is the function's entry block. The insertion point of `builder`
  /// is left as it is.
  ExtentResolver(OpBuilder &builder, Block &entry);

  Shape getShape(Value tensor) override;
  Extent getExtent(Value index) override;

  /// `getShape`, as index attributes and values.
  SmallVector<OpFoldResult> getMixedShape(Value tensor);
  /// `getExtent`, as an index attribute or value.
  OpFoldResult getMixedExtent(Value index);

  /// Whether `extent` is known not to be negative.
  bool isNonNegative(Extent extent) const;

  /// Erases the arithmetic that found no user. Call it last.
  void eraseUnused();

protected:
  Extent emit(Extent::Operator kind, Extent lhs, Extent rhs) override;
  Extent emitSelectNegative(Extent test, Extent ifNegative,
                            Extent otherwise) override;
  Value create(StringRef name, ValueRange operands, Type type,
               ArrayRef<NamedAttribute> attributes = {}) override;

private:
  Extent multiply(Factors factors);

  Extent simplify(Extent::Operator kind, Extent lhs, Extent rhs);
  Extent toExtent(Value resolved);

  void resolve(Value root);
  void resolveTensor(Value tensor);
  void resolveScalar(Value scalar);

  Block &entry;
  /// The last op of the shared arithmetic at the top of `entry`.
  Operation *prologueEnd = nullptr;
  SmallVector<Operation *> created;
  DenseMap<Value, Shape> shapes;
  DenseMap<Value, Value> scalars;
  /// Numbers values as they are first met, to order the factors of a product.
  DenseMap<Value, unsigned> numbering;
  /// The values that are available throughout the function.
  DenseSet<Value> early;
  DenseSet<Value> nonNegative;
  std::map<SmallVector<const void *>, Value> existing;
};

} // namespace mlir::nn

#endif // NN_DIALECT_NN_IR_EXTENTRESOLVER_H
