//===- Formulas.h - NumPy-like operations on tensors ------------*- C++ -*-===//
//
// What handlers compose ONNX ops from. Operands broadcast as in ONNX, where any
// extent may turn out to be 1. A null tensor gives a null result, and an axis
// out of range is an error, so none of these needs a guard.
//
//===----------------------------------------------------------------------===//

#ifndef NN_LIB_IMPORT_ONNX_FORMULAS_H
#define NN_LIB_IMPORT_ONNX_FORMULAS_H

#include "Emitter.h"

namespace mlir::nn::importer {

using Ints = SmallVector<int64_t>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// The end of a slice that runs to the last element.
constexpr int64_t kToEnd = std::numeric_limits<int64_t>::max();

/// A tensor, or a number or extent that takes the type of the other operand.
class Operand {
public:
  Operand(Tensor tensor) : value(std::move(tensor)) {}
  Operand(Dim dim) : value(std::move(dim)) {}
  Operand(double number) : value(number) {}

  /// Returns a tensor; `other` must be one if this is not.
  Tensor resolve(const Operand &other) const;

private:
  std::variant<Tensor, Dim, double> value;
};

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

/// Returns the shape that `a` and `b` broadcast to.
Dims broadcastShapes(Emitter &emitter, ArrayRef<Dim> a, ArrayRef<Dim> b);
/// Broadcasts only those dynamic extents of `x` that may be 1 where `shape`'s
/// are not. nn ops do the rest themselves.
Tensor stretch(const Tensor &x, ArrayRef<Dim> shape);
Tensor broadcastTo(const Tensor &x, const Dims &shape);

/// Checks that `a` and `b` have the same type, and stretches both. Returns the
/// shape of their result, or nothing after a failure.
std::optional<Dims> prepareBinary(Tensor &a, Tensor &b);
/// Records the extents of `x`, when they are known better than its op tells.
Tensor withShape(const Tensor &x, Dims shape);

/// Builds a binary nn op, with `unsigned` if it has that and it applies.
template <typename OpT, bool HasSign = false>
Tensor binary(const Operand &lhs, const Operand &rhs) {
  Tensor a = lhs.resolve(rhs), b = rhs.resolve(lhs);
  std::optional<Dims> shape = prepareBinary(a, b);
  if (!shape)
    return {};
  if constexpr (HasSign)
    return withShape(emit<OpT>(a, b, a.isUnsigned()), *shape);
  else
    return withShape(emit<OpT>(a, b), *shape);
}

Tensor operator+(const Operand &a, const Operand &b);
Tensor operator-(const Operand &a, const Operand &b);
Tensor operator*(const Operand &a, const Operand &b);
Tensor operator/(const Operand &a, const Operand &b);
Tensor operator&(const Operand &a, const Operand &b);
Tensor operator|(const Operand &a, const Operand &b);
Tensor operator~(const Tensor &x);
Tensor equal(const Operand &a, const Operand &b);
Tensor less(const Operand &a, const Operand &b);
Tensor lessEqual(const Operand &a, const Operand &b);
Tensor minimum(const Operand &a, const Operand &b);
Tensor maximum(const Operand &a, const Operand &b);
Tensor power(const Operand &a, const Operand &b);
/// The remainder with the sign of the divisor.
Tensor modulo(const Operand &a, const Operand &b);
Tensor clamp(const Tensor &x, const Operand &low, const Operand &high);
Tensor where(const Tensor &condition, const Operand &a, const Operand &b);

Tensor abs(const Tensor &x);
Tensor floor(const Tensor &x);
Tensor round(const Tensor &x);
Tensor sqrt(const Tensor &x);
Tensor exp(const Tensor &x);
Tensor log(const Tensor &x);
Tensor tanh(const Tensor &x);
Tensor sigmoid(const Tensor &x);

/// To and from 16-bit floats, this keeps the f32 values where it can. See
/// Precision.cpp.
Tensor convert(const Tensor &x, Type type);
Tensor convert(const Tensor &x, DataType type);
/// A conversion that does round, even if its result is widened again.
Tensor roundTo(const Tensor &x, Type type);
/// Converts 16-bit floats to f32, so that a formula rounds only at its end.
Tensor widen(const Tensor &x);

//===----------------------------------------------------------------------===//
// Making and moving
//===----------------------------------------------------------------------===//

/// A tensor of `shape`, with the type of `like`.
Tensor fullLike(const Tensor &like, const Dims &shape, const Operand &value);
/// An i64 of rank 0.
Tensor toTensor(Emitter &emitter, const Dim &value);
/// 0, 1, ..., `count` - 1.
Tensor arange(Emitter &emitter, const Dim &count,
              DataType type = DataType::Int64);

Tensor reshape(const Tensor &x, const Dims &shape);
Tensor transpose(const Tensor &x, ArrayRef<int64_t> permutation);
Tensor moveAxis(const Tensor &x, int64_t from, int64_t to);
/// Inserts an axis of extent 1, which becomes axis `axis` of the result.
Tensor unsqueeze(const Tensor &x, int64_t axis);
/// Puts the axes of `x` at `axis` onwards, in a tensor of rank `rank`.
Tensor alongAxis(const Tensor &x, int64_t axis, int64_t rank);
/// Replaces the axes from `begin` up to `end` with `extents`.
Tensor reshapeAxes(const Tensor &x, int64_t begin, int64_t end,
                   ArrayRef<Dim> extents);
/// Merges the axes from `begin` up to `end` into one.
Tensor mergeAxes(const Tensor &x, int64_t begin, int64_t end);
Tensor slice(const Tensor &x, int64_t axis, const Dim &start, const Dim &end,
             int64_t step = 1);
/// Takes one index of `axis`, and drops the axis.
Tensor take(const Tensor &x, int64_t axis, int64_t index);
Tensor concat(const Tensors &inputs, int64_t axis);
/// Joins along a new axis.
Tensor stack(const Tensors &inputs, int64_t axis);
Tensor gather(const Tensor &x, const Tensor &indices, int64_t axis);
/// The positions of the true elements of `mask`, in its row-major order.
Tensor findTrue(const Tensor &mask);
/// The indices that sort a vector in ascending order, and keep ties in theirs.
Tensor argsort(const Tensor &x);
/// Pads one axis with `value`. A negative amount crops.
Tensor padAxis(const Tensor &x, int64_t axis, const Dim &low, const Dim &high,
               double value = 0);

//===----------------------------------------------------------------------===//
// Contracting
//===----------------------------------------------------------------------===//

Ints axisRange(int64_t begin, int64_t end);
/// These return `x` itself for no axes.
Tensor sum(const Tensor &x, ArrayRef<int64_t> axes, bool keepDims);
Tensor mean(const Tensor &x, ArrayRef<int64_t> axes, bool keepDims);
Tensor max(const Tensor &x, ArrayRef<int64_t> axes, bool keepDims);
/// NumPy's matmul. 8-bit operands give an i32 result.
Tensor matmul(const Tensor &a, const Tensor &b);
/// Adds a vector along `axis`, unless it is null.
Tensor addBias(const Tensor &x, const Tensor &bias, int64_t axis);

/// Fails the call unless every element of `condition` is true.
void checkData(const Tensor &condition, const Twine &message);
/// Whether `x` is a constant whose every element is `number`.
bool isAll(const Tensor &x, double number);

} // namespace mlir::nn::importer

#endif // NN_LIB_IMPORT_ONNX_FORMULAS_H
