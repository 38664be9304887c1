//===- Elementwise.cpp - Evaluates arithmetic on constants ----------------===//
//
// Floats are computed as doubles and rounded when stored, which for a single
// +, -, *, / or square root gives what f32 arithmetic gives.
//
//===----------------------------------------------------------------------===//

#include "Evaluator/Kernels.h"
#include "Evaluator/Numbers.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nn;

namespace {
constexpr int64_t kChunk = 256;
using Chunk = std::array<Number, kChunk>;
/// Computes `count` elements from a chunk per operand, into the first chunk.
using Kernel = std::function<void(Chunk *operands, int64_t count)>;
} // namespace

static void assign(Number &number, double value) { number.real = value; }
static void assign(Number &number, int64_t value) { number.integer = value; }
static void assign(Number &number, uint64_t value) { number.integer = value; }
static void assign(Number &number, bool value) { number.integer = value; }

template <typename T>
static T read(Number number) {
  if constexpr (std::is_same_v<T, double>)
    return number.real;
  else
    return number.integer;
}

/// A kernel that calls `function` on one or two values of type `T`.
template <typename T = double, typename Function>
static Kernel map(Function function) {
  return [=](Chunk *in, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (std::is_invocable_v<Function, T>)
        assign(in[0][i], function(read<T>(in[0][i])));
      else
        assign(in[0][i], function(read<T>(in[0][i]), read<T>(in[1][i])));
    }
  };
}

static Kernel call(double (*function)(double)) { return map(function); }

/// The ops that mean the same for floats and for integers of either sign.
template <typename T>
static Kernel getOrderingKernel(Operation *op) {
  // NOLINTBEGIN(misc-redundant-expression): `a != a` tests for NaN.
  auto larger = [](T a, T b) { return a > b || a != a ? a : b; };
  auto smaller = [](T a, T b) { return a < b || a != a ? a : b; };
  // NOLINTEND(misc-redundant-expression)
  return TypeSwitch<Operation *, Kernel>(op)
      .Case([](EqualOp) { return map<T>(std::equal_to<T>()); })
      .Case([](NotEqualOp) { return map<T>(std::not_equal_to<T>()); })
      .Case([](GreaterOp) { return map<T>(std::greater<T>()); })
      .Case([](GreaterEqualOp) { return map<T>(std::greater_equal<T>()); })
      .Case([](LessOp) { return map<T>(std::less<T>()); })
      .Case([](LessEqualOp) { return map<T>(std::less_equal<T>()); })
      .template Case<MaximumOp, MaxOp>([&](auto) { return map<T>(larger); })
      .template Case<MinimumOp, MinOp>([&](auto) { return map<T>(smaller); })
      .Case([](ReluOp) { return map<T>([](T x) { return std::max(x, T()); }); })
      .Default(Kernel());
}

static Kernel getActivationKernel(Operation *op, bool isDouble) {
  // Attributes and intermediate results have the precision of the computation.
  auto round = [=](double x) { return isDouble ? x : double(float(x)); };
  return TypeSwitch<Operation *, Kernel>(op)
      .Case([](SigmoidOp) {
        return map([](double x) { return 1 / (1 + std::exp(-x)); });
      })
      .Case([&](SoftsignOp) {
        return map([=](double x) { return x / round(1 + std::fabs(x)); });
      })
      .Case([&](LeakyReluOp op) {
        return map([slope = round(op.getSlope())](double x) {
          return x < 0 ? slope * x : x;
        });
      })
      .Case([&](ClippedReluOp op) {
        return map([cap = round(op.getCap())](double x) {
          return std::min(std::max(x, 0.0), cap);
        });
      })
      .Case([&](ThresholdReluOp op) {
        return map([threshold = round(op.getThreshold())](double x) {
          return x > threshold ? x : 0;
        });
      })
      .Case([&](EluOp op) {
        return map([alpha = round(op.getAlpha())](double x) {
          return x < 0 ? alpha * std::expm1(x) : x;
        });
      })
      .Case([&](HardSigmoidOp op) {
        return map([=, slope = round(op.getSlope()),
                    offset = round(op.getOffset())](double x) {
          return std::min(std::max(round(slope * x) + offset, 0.0), 1.0);
        });
      })
      .Case([&](SoftplusOp op) {
        return map([beta = round(op.getBeta())](double x) {
          x *= beta;
          return (std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x)))) /
                 beta;
        });
      })
      .Case([](GeluOp op) {
        return map([approximate = op.getApproximate()](double x) {
          double cubic = 0.7978845608028654 * (x + 0.044715 * x * x * x);
          return x / 2 *
                 (1 + (approximate ? std::tanh(cubic)
                                   : std::erf(x / llvm::numbers::sqrt2)));
        });
      })
      .Case([&](ScalarAffineOp op) {
        return map([=, scale = round(op.getScale()),
                    bias = round(op.getBias())](double x) {
          return round(scale * x) + bias;
        });
      })
      .Case([](ReluGradOp) {
        return map([](double dy, double x) { return x > 0 ? dy : 0; });
      })
      .Default(getOrderingKernel<double>);
}

static Kernel getFloatKernel(Operation *op, bool isDouble) {
  return TypeSwitch<Operation *, Kernel>(op)
      .Case<AddOp, AxiswiseBiasOp, SumOp>(
          [](auto) { return map(std::plus<double>()); })
      .Case<MulOp, AxiswiseScaleOp, ProdOp>(
          [](auto) { return map(std::multiplies<double>()); })
      .Case([](SubOp) { return map(std::minus<double>()); })
      .Case([](DivOp) { return map(std::divides<double>()); })
      .Case([](NegOp) { return map(std::negate<double>()); })
      .Case([](PowOp) {
        return map([](double a, double b) { return std::pow(a, b); });
      })
      .Case([](RemOp) {
        return map([](double a, double b) { return std::fmod(a, b); });
      })
      .Case([](ModOp) {
        return map([](double a, double b) {
          double rest = std::fmod(a, b);
          return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
        });
      })
      .Case([](SignOp) {
        return map([](double x) { return x > 0 ? 1 : x < 0 ? -1 : x; });
      })
      .Case([](RsqrtOp) {
        return map([](double x) { return 1 / std::sqrt(x); });
      })
      .Case([](AbsOp) { return call(std::fabs); })
      .Case([](FloorOp) { return call(std::floor); })
      .Case([](CeilOp) { return call(std::ceil); })
      .Case([](RoundOp) { return call(std::nearbyint); })
      .Case([](ExpOp) { return call(std::exp); })
      .Case([](LogOp) { return call(std::log); })
      .Case([](SqrtOp) { return call(std::sqrt); })
      .Case([](ErfOp) { return call(std::erf); })
      .Case([](SinOp) { return call(std::sin); })
      .Case([](CosOp) { return call(std::cos); })
      .Case([](TanOp) { return call(std::tan); })
      .Case([](AsinOp) { return call(std::asin); })
      .Case([](AcosOp) { return call(std::acos); })
      .Case([](AtanOp) { return call(std::atan); })
      .Case([](SinhOp) { return call(std::sinh); })
      .Case([](CoshOp) { return call(std::cosh); })
      .Case([](TanhOp) { return call(std::tanh); })
      .Case([](AsinhOp) { return call(std::asinh); })
      .Case([](AcoshOp) { return call(std::acosh); })
      .Case([](AtanhOp) { return call(std::atanh); })
      .Default([&](Operation *) { return getActivationKernel(op, isDouble); });
}

static uint64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  uint64_t result = 1, square = base;
  for (uint64_t bits = exponent; bits; bits >>= 1, square *= square)
    result *= bits & 1 ? square : 1;
  return result;
}

/// Unsigned arithmetic wraps, as the ops do. Divisors are not 0.
static Kernel getIntegerKernel(Operation *op, unsigned width, bool isUnsigned) {
  using U = uint64_t;
  using S = int64_t;
  U mask = llvm::maskTrailingOnes<U>(width);
  if (isUnsigned && isa<DivOp, RemOp, ModOp>(op))
    return isa<DivOp>(op) ? map<U>(std::divides<U>())
                          : map<U>(std::modulus<U>());
  return TypeSwitch<Operation *, Kernel>(op)
      .Case<AddOp, AxiswiseBiasOp, SumOp>(
          [](auto) { return map<U>(std::plus<U>()); })
      .Case<MulOp, AxiswiseScaleOp, ProdOp>(
          [](auto) { return map<U>(std::multiplies<U>()); })
      .Case([](SubOp) { return map<U>(std::minus<U>()); })
      .Case([](NegOp) { return map<U>(std::negate<U>()); })
      .Case([](AndOp) { return map<U>(std::bit_and<U>()); })
      .Case([](OrOp) { return map<U>(std::bit_or<U>()); })
      .Case([](XorOp) { return map<U>(std::bit_xor<U>()); })
      .Case([](NotOp) { return map<U>(std::bit_not<U>()); })
      .Case([](PowOp) { return map<S>(power); })
      .Case([](AbsOp) { return map<U>([](U x) { return S(x) < 0 ? -x : x; }); })
      .Case(
          [](SignOp) { return map<S>([](S x) { return S(x > 0) - (x < 0); }); })
      .Case([](DivOp) {
        return map<S>([](S a, S b) { return b == -1 ? S(-U(a)) : a / b; });
      })
      .Case<RemOp, ModOp>([&](auto) {
        return map<S>([floors = isa<ModOp>(op)](S a, S b) {
          S rest = b == -1 ? 0 : a % b;
          return floors && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
        });
      })
      .Case([&](ShiftLeftOp) {
        return map<U>(
            [=](U a, U b) { return (b & mask) < width ? a << b : 0; });
      })
      .Case([&](ShiftRightOp) {
        if (isUnsigned)
          return map<U>([=](U a, U b) { return b < width ? a >> b : 0; });
        return map<S>([=](S a, S b) { return a >> std::min<U>(b & mask, 63); });
      })
      .Default(isUnsigned ? getOrderingKernel<U> : getOrderingKernel<S>);
}

static Kernel getCastKernel(CastOp op) {
  Type to = op.getElementType();
  bool isDouble = to.isF64();
  if (!isFloatTensor(op.getInput().getType())) {
    // One rounding, rather than one to double and another to float.
    auto toReal = [=](auto x) -> double {
      return isDouble ? double(x) : double(float(x));
    };
    if (isa<FloatType>(to))
      return op.getFromUnsigned() ? map<uint64_t>(toReal)
                                  : map<int64_t>(toReal);
    return map<int64_t>(
        [isBool = to.isInteger(1)](int64_t x) { return isBool ? x != 0 : x; });
  }
  if (isa<FloatType>(to))
    return [](Chunk *, int64_t) {};
  if (to.isInteger(1))
    return map([](double x) { return x != 0; });

  bool isUnsigned = op.getToUnsigned();
  unsigned bits = to.getIntOrFloatBitWidth() - !isUnsigned;
  double limit = std::ldexp(1.0, bits);
  return map([=](double x) -> uint64_t {
    if (x >= limit)
      return llvm::maskTrailingOnes<uint64_t>(bits);
    if (x >= 0)
      return static_cast<uint64_t>(x);
    return x < 0 && !isUnsigned ? static_cast<int64_t>(std::max(x, -limit)) : 0;
  });
}

static bool readsUnsigned(Operation *op) {
  return op->hasAttr("is_unsigned") || op->hasAttr("from_unsigned");
}

static Kernel getKernel(Operation *op) {
  if (auto cast = dyn_cast<CastOp>(op))
    return getCastKernel(cast);
  if (isa<SelectOp>(op))
    return [](Chunk *in, int64_t count) {
      for (int64_t i = 0; i < count; ++i)
        in[0][i] = in[0][i].integer ? in[1][i] : in[2][i];
    };
  Type type = getElementType(op->getOperand(0));
  if (isa<FloatType>(type))
    return getFloatKernel(op, type.isF64());
  return getIntegerKernel(op, type.getIntOrFloatBitWidth(), readsUnsigned(op));
}

static bool dividesByZero(Operation *op, ArrayRef<ConstantData> operands) {
  if (!isa<DivOp, RemOp, ModOp>(op) || !isIntegerTensor(operands[1].getType()))
    return false;
  int64_t count = operands[1].isSplat() ? 1 : operands[1].getNumElements();
  return llvm::any_of(llvm::seq(count), [&](int64_t i) {
    return operands[1].getInteger(i) == 0;
  });
}

LogicalResult nn::evaluateElementwise(Operation *op,
                                      ArrayRef<ConstantData> operands,
                                      ArrayRef<int64_t> shape, char *result) {
  Kernel kernel = getKernel(op);
  if (!kernel || dividesByZero(op, operands))
    return failure();

  SmallVector<SmallVector<int64_t>> strides;
  for (const ConstantData &operand : operands)
    strides.push_back(getBroadcastStrides(operand, shape.size()));
  if (!shape.empty())
    TypeSwitch<Operation *>(op).Case<AxiswiseScaleOp, AxiswiseBiasOp>(
        [&](auto axiswise) {
          std::swap(strides[1].back(), strides[1][axiswise.getAxisPosition()]);
        });

  RowWalker walker(shape, strides);
  Type resultType = getElementType(op->getResult(0));
  bool isUnsigned = readsUnsigned(op);
  Chunk chunks[3];
  int64_t written = 0;
  walker.forEachRow([&](ArrayRef<int64_t> offsets) {
    for (int64_t done = 0; done < walker.getRowLength(); done += kChunk) {
      size_t count = std::min(kChunk, walker.getRowLength() - done);
      for (auto [i, operand] : llvm::enumerate(operands)) {
        int64_t stride = walker.getRowStride(i);
        loadNumbers(operand, offsets[i] + done * stride, stride, isUnsigned,
                    {chunks[i].data(), count});
      }
      kernel(chunks, count);
      storeNumbers({chunks[0].data(), count}, resultType, result, written);
      written += count;
    }
  });
  return success();
}

LogicalResult nn::evaluateReduction(Operation *op, const ConstantData &input,
                                    char *result) {
  if (input.getNumElements() == 0)
    return failure();
  // Walk with the reduced axes innermost, folding each chunk onto itself.
  ArrayRef<int64_t> axes = op->getAttrOfType<DenseI64ArrayAttr>("axes");
  ArrayRef<int64_t> shape = input.getType().getShape();
  SmallVector<int64_t> order;
  for (int64_t axis : llvm::seq<int64_t>(shape.size()))
    if (!llvm::is_contained(axes, axis))
      order.push_back(axis);
  llvm::append_range(order, axes);
  RowWalker walker(
      applyPermutation(shape, order),
      {applyPermutation(getBroadcastStrides(input, shape.size()), order)});

  Kernel kernel = getKernel(op);
  RankedTensorType type = getTensorType(op->getResult(0));
  int64_t perResult = input.getNumElements() / type.getNumElements();
  int64_t stride = walker.getRowStride(0), seen = 0;
  bool isUnsigned = readsUnsigned(op);
  Chunk chunks[2];
  Number total;
  walker.forEachRow([&](ArrayRef<int64_t> offsets) {
    for (int64_t done = 0; done < walker.getRowLength();) {
      bool isFirst = seen % perResult == 0;
      size_t count = std::min({kChunk - 1, walker.getRowLength() - done,
                               perResult - seen % perResult});
      loadNumbers(input, offsets[0] + done * stride, stride, isUnsigned,
                  {chunks[0].data(), count});
      done += count;
      seen += count;
      if (!isFirst)
        chunks[0][count++] = total;
      for (; count > 1; count -= count / 2) {
        std::copy_n(&chunks[0][count - count / 2], count / 2,
                    chunks[1].begin());
        kernel(chunks, count / 2);
      }
      total = chunks[0][0];
      if (seen % perResult == 0)
        storeNumbers(total, type.getElementType(), result,
                     seen / perResult - 1);
    }
  });
  return success();
}

LogicalResult nn::evaluateIota(Operation *op, char *result) {
  auto iota = cast<IotaOp>(op);
  ArrayRef<int64_t> shape = iota.getType().getShape();
  int64_t count = iota.getType().getNumElements();
  int64_t period = count ? computeStrides(shape)[iota.getAxis()] : 1;
  for (int64_t i = 0; i < count; ++i) {
    Number number;
    int64_t index = i / period % shape[iota.getAxis()];
    if (isFloatTensor(iota.getType()))
      number.real = index;
    else
      number.integer = index;
    storeNumbers(number, iota.getElementType(), result, i);
  }
  return success();
}
