//===- Constants.h - The bytes of tensor constants ------------------------===//
//
// Small constants and splats are `dense` attributes. Large ones are resource
// blobs, which the context neither hashes nor copies. This hides the
// difference.
//
//===----------------------------------------------------------------------===//

#ifndef NN_SUPPORT_CONSTANTS_H
#define NN_SUPPORT_CONSTANTS_H

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

#include <memory>

namespace mlir::nn {

/// Folding evaluates ops with results up to this many elements, and splats.
constexpr int64_t kSmallConstantElements = 1024;

/// The bytes that one element takes. An i1 takes one, which is 0 or 1.
size_t getElementBytes(Type elementType);

/// A view of a constant's elements in row-major order.
class ConstantData {
public:
  /// Nothing unless `attribute` holds the elements of an nn tensor.
  static std::optional<ConstantData> get(Attribute attribute);
  /// Nothing unless `value` is a constant.
  static std::optional<ConstantData> get(Value value);

  RankedTensorType getType() const { return type; }
  int64_t getNumElements() const { return type.getNumElements(); }
  /// Whether one stored element stands for all.
  bool isSplat() const { return splat; }

  /// The stored bytes: those of one element if this is a splat.
  ArrayRef<char> getBytes() const { return bytes; }
  template <typename T>
  ArrayRef<T> getValues() const {
    return {reinterpret_cast<const T *>(bytes.data()),
            bytes.size() / sizeof(T)};
  }
  /// The same constant with every element stored. Only a splat is copied.
  ConstantData expand() const;

  /// The element at a row-major position, converted. Integers are signed.
  double getDouble(int64_t position) const;
  /// As `getDouble`, for integers and i1 only.
  int64_t getInteger(int64_t position) const;
  /// Whether every element equals `number`.
  bool isAll(double number) const;

private:
  RankedTensorType type;
  ArrayRef<char> bytes;
  bool splat = false;
  /// Owns `bytes` when the attribute does not store them in this form.
  std::shared_ptr<AsmResourceBlob> storage;
};

/// Uninitialized, 64-byte aligned storage for every element of `type`. Fill it
/// through `getMutableData()`.
AsmResourceBlob allocateBlob(RankedTensorType type);

/// An attribute for the elements in `blob`, which it takes without copying
/// unless it is small.
TypedAttr getConstantAttr(RankedTensorType type, AsmResourceBlob blob);
/// An attribute for a copy of `bytes`, which hold every element.
TypedAttr getConstantAttr(RankedTensorType type, ArrayRef<char> bytes);

/// An `arith.constant` of `getConstantAttr`.
Value createConstant(OpBuilder &builder, Location loc, RankedTensorType type,
                     AsmResourceBlob blob);
Value createConstant(OpBuilder &builder, Location loc, RankedTensorType type,
                     ArrayRef<char> bytes);
/// A constant whose every element is `number`, converted to `elementType`.
Value createSplat(OpBuilder &builder, Location loc, Type elementType,
                  double number, ArrayRef<int64_t> shape = {});

/// On a module: nothing else in its context uses a blob, so passes may free
/// those that it no longer needs. A context otherwise keeps every blob for
/// good.
constexpr StringLiteral kOwnsBlobsAttr = "nn.owns_blobs";

/// If `module` has that attribute, frees the blobs that none of its ops holds.
void releaseUnusedBlobs(Operation *module);
/// Likewise for the blob of one constant, which the caller knows to be dead.
void releaseBlob(Operation *module, Attribute constant);

} // namespace mlir::nn

#endif // NN_SUPPORT_CONSTANTS_H
