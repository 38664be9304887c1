//===- FoldAffine.cpp - Merges scales and biases into weights -------------===//

#include "nn/Dialect/NN/IR/Evaluator.h"
#include "nn/Dialect/NN/IR/NNOps.h"
#include "nn/Dialect/NN/IR/Rewriting.h"
#include "nn/Dialect/NN/Transforms/Passes.h"
#include "nn/Support/Constants.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::nn {
#define GEN_PASS_DEF_FOLDAFFINEPASS
#include "nn/Dialect/NN/Transforms/Passes.h.inc"
} // namespace mlir::nn

using namespace mlir;
using namespace mlir::nn;

namespace {
/// One number, or one per position along an axis.
using Coefficients = SmallVector<double, 1>;

/// `scale * input + bias`.
struct Affine {
  Value input;
  /// Nothing if both lists have one entry.
  std::optional<int64_t> axis;
  Coefficients scale = {1}, bias = {0};
};
} // namespace

static double at(const Coefficients &list, size_t i) {
  return list[list.size() == 1 ? 0 : i];
}

static bool isAll(const Coefficients &list, double number) {
  return llvm::all_of(list, [&](double entry) { return entry == number; });
}

/// Reads `constant` as coefficients for `input`. Its last axis lines up with
/// `lastAxis`.
static std::optional<Affine> readBias(Value input, Value constant,
                                      int64_t lastAxis) {
  std::optional<ConstantData> data = ConstantData::get(constant);
  if (!data || getRank(constant) > lastAxis + 1)
    return std::nullopt;
  Affine affine{input, std::nullopt};
  for (auto [i, extent] : llvm::enumerate(data->getType().getShape())) {
    if (extent == 1)
      continue;
    int64_t axis = lastAxis + 1 - getRank(constant) + i;
    if (extent == 0 || extent != getTensorType(input).getDimSize(axis) ||
        affine.axis)
      return std::nullopt;
    if (!data->isSplat())
      affine.axis = axis;
  }
  affine.bias.resize(affine.axis ? data->getNumElements() : 1);
  for (auto [i, entry] : llvm::enumerate(affine.bias))
    entry = data->getDouble(i);
  return affine;
}

static std::optional<Affine> matchAffine(Operation *op) {
  if (!isa<AddOp, AxiswiseBiasOp, AxiswiseScaleOp, DivOp, MulOp, NegOp,
           ScalarAffineOp, SubOp>(op) ||
      !isFloatTensor(op->getResult(0).getType()))
    return std::nullopt;
  // Merged coefficients would be rounded to 16 bits, or overflow them.
  if (getElementType(op->getResult(0)).getIntOrFloatBitWidth() < 32)
    return std::nullopt;
  Value x = op->getOperand(0);
  if (auto scalar = dyn_cast<ScalarAffineOp>(op))
    return Affine{x, std::nullopt, {scalar.getScale()}, {scalar.getBias()}};
  if (isa<NegOp>(op))
    return Affine{x, std::nullopt, {-1}, {0}};

  Value constant = op->getOperand(1);
  bool isSwapped = isa<AddOp, MulOp, SubOp>(op) && !ConstantData::get(constant);
  if (isSwapped)
    std::swap(x, constant);
  int64_t lastAxis = TypeSwitch<Operation *, int64_t>(op)
                         .Case<AxiswiseBiasOp, AxiswiseScaleOp>(
                             [](auto op) { return op.getAxisPosition(); })
                         .Default(getRank(x) - 1);
  std::optional<Affine> affine = readBias(x, constant, lastAxis);
  if (!affine)
    return std::nullopt;
  for (double &entry : affine->bias)
    entry = isa<DivOp>(op)                 ? 1 / entry
            : isa<SubOp>(op) && !isSwapped ? -entry
                                           : entry;
  if (isa<SubOp>(op) && isSwapped)
    affine->scale = {-1};
  if (isa<AxiswiseScaleOp, DivOp, MulOp>(op))
    affine->scale = std::exchange(affine->bias, {0});
  return affine;
}

/// `second` after `first`, if that varies along at most one axis.
static std::optional<Affine> compose(const Affine &first,
                                     const Affine &second) {
  if (first.axis && second.axis && first.axis != second.axis)
    return std::nullopt;
  Affine both{first.input, first.axis ? first.axis : second.axis};
  both.scale.resize(std::max(first.scale.size(), second.scale.size()));
  both.bias.resize(
      std::max({first.bias.size(), second.scale.size(), second.bias.size()}));
  for (auto [i, entry] : llvm::enumerate(both.scale))
    entry = at(first.scale, i) * at(second.scale, i);
  for (auto [i, entry] : llvm::enumerate(both.bias))
    entry = at(first.bias, i) * at(second.scale, i) + at(second.bias, i);
  return both;
}

/// Whether every coefficient is 0 or a normal number of the element type.
static bool isRepresentable(const Affine &affine) {
  const llvm::fltSemantics &semantics =
      cast<FloatType>(getElementType(affine.input)).getFloatSemantics();
  double least = APFloat::getSmallestNormalized(semantics).convertToDouble();
  double most = APFloat::getLargest(semantics).convertToDouble();
  return llvm::all_of(affine.scale,
                      [&](double x) {
                        return x == 0 ||
                               (std::abs(x) >= least && std::abs(x) <= most);
                      }) &&
         llvm::all_of(affine.bias,
                      [&](double x) { return std::abs(x) <= most; });
}

static bool isProduct(Value value) {
  return isa_and_present<ConvOp, DeconvOp, LinearOp, MatmulOp, TensordotOp>(
      value.getDefiningOp());
}

namespace {
/// How a merged chain rounds, compared with its steps.
enum class Accuracy : uint8_t {
  Alike,
  /// It loses digits that the steps keep, as for (x - 1.7e9) / 3600.
  Lower,
  /// It keeps digits that the steps may drop on purpose, as x + 2^23 - 2^23.
  Higher,
};
} // namespace

static bool isPowerOfTwo(double number) {
  int exponent = 0;
  return std::abs(std::frexp(number, &exponent)) == 0.5;
}

/// The error of `merged` is a few units in the last place of its result or of
/// its bias. The bias matters where the two nearly cancel, so the steps are
/// followed from the input that gives 0, and what they round on the way is
/// compared with it.
static Accuracy compareRounding(ArrayRef<Affine> steps, const Affine &merged) {
  Accuracy accuracy = Accuracy::Alike;
  constexpr double slack = 4, moderate = 16;
  for (size_t i = 0; i < std::max(merged.scale.size(), merged.bias.size());
       ++i) {
    double scale = at(merged.scale, i), bias = std::abs(at(merged.bias, i));
    if (scale == 0)
      continue;
    // The sum of what is rounded, in the units of the current step's result.
    double rounded = 0, value = -at(merged.bias, i) / scale;
    for (const Affine &step : steps) {
      double factor = at(step.scale, i);
      value *= factor;
      rounded *= std::abs(factor);
      if (!isPowerOfTwo(factor))
        rounded += std::abs(value);
      value += at(step.bias, i);
      if (at(step.bias, i) != 0)
        rounded += std::abs(value);
    }
    // A product is rounded too, though a large one may be an exact copy.
    if (isProduct(merged.input))
      rounded += std::min(bias, moderate);
    // An exact step loses nothing near its zero, however large its bias is.
    bool isExact = isPowerOfTwo(scale) && static_cast<float>(bias) == bias;
    if (rounded > slack * std::max(isExact ? 0 : bias, moderate))
      return Accuracy::Higher;
    if (!isExact && bias > slack * rounded)
      accuracy = Accuracy::Lower;
  }
  return accuracy;
}

/// Whether the scaled weights stay far from the limits of f32.
static bool staysInRange(const ConstantData &weights, ArrayRef<double> scale) {
  constexpr double limit = 1e20;
  auto getLargest = [](auto values) {
    double largest = 0;
    for (auto value : values)
      largest = std::max<double>(largest, std::abs(value));
    return largest;
  };
  double largest =
      getLargest(scale) * (weights.getType().getElementType().isF32()
                               ? getLargest(weights.getValues<float>())
                               : getLargest(weights.getValues<double>()));
  return largest == 0 || (largest > 1 / limit && largest < limit);
}

/// Index and quantization arithmetic, where a last bit can move a whole step.
static bool needsExactRounding(Value input, Value result) {
  auto cast = input.getDefiningOp<CastOp>();
  if (input.getDefiningOp<IotaOp>() ||
      (cast && !isFloatTensor(cast.getInput().getType())))
    return true;
  return llvm::any_of(result.getUsers(), [](Operation *user) {
    return isa<CeilOp, FloorOp, RoundOp>(user) ||
           (user->hasTrait<Elementwise>() &&
            !isFloatTensor(user->getResult(0).getType()));
  });
}

static Value createCoefficients(ImplicitLocOpBuilder &b, ArrayRef<double> list,
                                ArrayRef<int64_t> shape, Type elementType) {
  Value wide = createConstant(b, b.getLoc(),
                              RankedTensorType::get(shape, b.getF64Type()),
                              {reinterpret_cast<const char *>(list.data()),
                               list.size() * sizeof(double)});
  return CastOp::create(b, wide, elementType);
}

/// The axis of the weights (operand 1) that becomes `axis` of the result.
static std::optional<int64_t> getWeightAxis(Operation *op, int64_t axis) {
  using Result = std::optional<int64_t>;
  int64_t fromEnd = getRank(op->getResult(0)) - 1 - axis;
  return TypeSwitch<Operation *, Result>(op)
      .Case<ConvOp, DeconvOp>([&](auto conv) {
        return axis == conv.getOrder().indexOf('C')
                   ? Result(conv.getWeightOrder().indexOf('N'))
                   : std::nullopt;
      })
      .Case([&](LinearOp linear) {
        return fromEnd ? std::nullopt
                       : Result(linear.getWeightOrder().indexOf('N'));
      })
      .Case([&](MatmulOp matmul) {
        return fromEnd ? std::nullopt : Result(getRank(matmul.getRhs()) - 1);
      })
      .Case([&](TensordotOp dot) -> Result {
        for (int64_t i = getRank(dot.getRhs()); i-- > 0;)
          if (!llvm::is_contained(dot.getRhsAxes(), i) && fromEnd-- == 0)
            return i;
        return std::nullopt;
      });
}

/// Moves the scale into the weights of the op that computes the input.
static bool foldIntoWeights(Affine &affine) {
  Operation *op = affine.input.getDefiningOp();
  if (!isProduct(affine.input) || !affine.input.hasOneUse() ||
      isAll(affine.scale, 1))
    return false;
  // Scaling shared weights would store them twice.
  Value weights = op->getOperand(1);
  std::optional<ConstantData> data = ConstantData::get(weights);
  if (!data || (!weights.hasOneUse() && data->getBytes().size() > 8192) ||
      !staysInRange(*data, affine.scale))
    return false;

  ArrayRef<int64_t> extents = data->getType().getShape();
  SmallVector<int64_t> shape(extents.size(), 1);
  Coefficients factors = affine.scale;
  if (factors.size() > 1) {
    std::optional<int64_t> axis = getWeightAxis(op, *affine.axis);
    // A large splat would stay a product, computed on every call.
    if (!axis ||
        (data->isSplat() && data->getNumElements() > kSmallConstantElements))
      return false;
    int64_t features = shape[*axis] = extents[*axis];
    // In a grouped deconvolution, the input channel decides the group.
    if (auto deconv = dyn_cast<DeconvOp>(op);
        deconv && deconv.getGroups() > 1) {
      int64_t channelAxis = deconv.getWeightOrder().indexOf('C');
      int64_t channels = shape[channelAxis] = extents[channelAxis];
      factors.resize(channels * features);
      for (int64_t c = 0; c < channels; ++c)
        for (int64_t f = 0; f < features; ++f)
          factors[channelAxis < *axis ? c * features + f : f * channels + c] =
              affine.scale[c / (channels / deconv.getGroups()) * features + f];
    }
  }

  ImplicitLocOpBuilder b(op->getLoc(), op);
  op->setOperand(1, MulOp::create(b, weights,
                                  createCoefficients(b, factors, shape,
                                                     getElementType(weights))));
  affine.scale = {1};
  return true;
}

static Value buildAffine(ImplicitLocOpBuilder &b, const Affine &affine) {
  Value x = affine.input;
  auto getVector = [&](const Coefficients &list) {
    return createCoefficients(b, list, list.size(), getElementType(x));
  };
  double scale = affine.scale.size() == 1 ? affine.scale[0] : 1;
  double bias = affine.bias.size() == 1 ? affine.bias[0] : 0;
  if (affine.scale.size() > 1)
    x = AxiswiseScaleOp::create(b, x, getVector(affine.scale), *affine.axis);
  if (scale != 1 || bias != 0)
    x = ScalarAffineOp::create(b, x, scale, bias);
  if (affine.bias.size() > 1 && !isAll(affine.bias, 0))
    x = AxiswiseBiasOp::create(b, x, getVector(affine.bias), *affine.axis);
  return x;
}

/// Rewrites the longest chain that starts at `head`, and adds it to `chain`.
static void foldChain(Operation *head, SmallVectorImpl<Operation *> &chain) {
  std::optional<Affine> affine = matchAffine(head);
  if (!affine || !isRepresentable(*affine))
    return;
  // Bounds the work on a long chain, which is merged piece by piece.
  constexpr size_t longest = 64;
  SmallVector<Affine, 4> steps = {*affine};
  Affine merged = *affine;
  size_t length = 1;
  chain.push_back(head);
  while (chain.back()->hasOneUse() && chain.size() < longest) {
    Operation *user = *chain.back()->user_begin();
    std::optional<Affine> next = matchAffine(user);
    if (!next || next->input != chain.back()->getResult(0) ||
        user->getBlock() != head->getBlock())
      break;
    steps.push_back(*next);
    next = compose(merged, *next);
    if (!next || !isRepresentable(*next))
      break;
    merged = *next;
    Accuracy accuracy = compareRounding(steps, merged);
    if (accuracy == Accuracy::Higher)
      break;
    chain.push_back(user);
    // A later step may still make a large bias small.
    if (accuracy == Accuracy::Alike) {
      affine = merged;
      length = chain.size();
    }
  }
  chain.truncate(length);

  Operation *tail = chain.back();
  if (needsExactRounding(affine->input, tail->getResult(0)) ||
      (!foldIntoWeights(*affine) && chain.size() == 1))
    return;
  ImplicitLocOpBuilder b(tail->getLoc(), tail);
  IRRewriter rewriter(b);
  replaceWithCasts(rewriter, tail, buildAffine(b, *affine));
  for (Operation *op : llvm::reverse(llvm::drop_end(chain)))
    op->erase();
}

namespace {
struct FoldAffine : nn::impl::FoldAffinePassBase<FoldAffine> {
  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation()->walk([&](ShapeRuleOpInterface op) { ops.push_back(op); });
    DenseSet<Operation *> visited;
    for (Operation *op : ops) {
      SmallVector<Operation *> chain;
      if (!visited.contains(op))
        foldChain(op, chain);
      visited.insert_range(chain);
    }
    foldConstants(getOperation());
  }
};
} // namespace
