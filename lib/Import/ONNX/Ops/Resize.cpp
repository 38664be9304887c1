//===- Resize.cpp - Resize and Upsample, one axis at a time ---------------===//

#include "Node.h"
#include "Ops/Interpolation.h"

#include "nn/Dialect/NN/IR/UnaryOps.h"

#include <cmath>

namespace mlir::nn::importer {

namespace {
struct Axis {
  int64_t position;
  Dim from, to;
  /// Absent if sizes are given, or if it is `computedScale`.
  std::optional<double> scale;
  /// If sizes are given, the scale as a fraction.
  Dim numerator, denominator;
  /// The region of interest, as fractions of the extent.
  Tensor start, end;
  /// A scale that is known only at run time.
  Tensor computedScale = {};
};

/// For each output index, the input cell at or before its coordinate, and how
/// far past that cell the coordinate lies, in [0, 1).
struct Sources {
  Tensor cell, fraction;
  /// Whether the fraction is above 0, above 1/2 and at least 1/2. A rounded
  /// fraction could not tell.
  Tensor isPast, isPastHalf, reachesHalf;
};

/// Computes coordinates and weights as tensors, so that static and dynamic
/// extents take the same path; the static ones fold.
class Resizer {
public:
  Resizer(Node &node, bool isLegacy);
  Tensor run(const Tensor &input, ArrayRef<Axis> axes);

  bool crops() const { return transformation == "tf_crop_and_resize"; }

private:
  Tensor toFloat(const Operand &value) const { return value.resolve(zero); }
  Tensor getCoordinates(const Axis &axis);
  Sources getExactSources(const Axis &axis);
  Tensor pickNearest(const Tensor &x, const Axis &axis, const Sources &sources);
  Tensor interpolate(const Tensor &x, const Axis &axis, const Sources &sources);

  Node &node;
  Tensor zero;
  bool isLegacy;
  StringRef mode, transformation = "asymmetric", rounding;
  double cubicCoefficient = 0, extrapolation = 0;
  bool excludeOutside = false, antialias = false;
};
} // namespace

Resizer::Resizer(Node &node, bool isLegacy)
    : node(node),
      zero(node.emitter.constant(0, {}, node.emitter.getType(DataType::Float))),
      isLegacy(isLegacy) {
  if (isLegacy) {
    mode = node.choiceAttr("mode", {"nearest", "linear"});
    return;
  }
  mode = node.choiceAttr("mode", {"nearest", "linear", "cubic"});
  transformation =
      node.choiceAttr("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric",
                       "pytorch_half_pixel", "align_corners", "asymmetric",
                       "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  rounding =
      node.choiceAttr("nearest_mode", {"round_prefer_floor",
                                       "round_prefer_ceil", "floor", "ceil"});
  cubicCoefficient = node.floatAttr("cubic_coeff_a", -0.75F);
  extrapolation = node.floatAttr("extrapolation_value", 0);
  excludeOutside = node.boolAttr("exclude_outside");
  antialias = node.boolAttr("antialias");
}

/// The input coordinate of each output index, in f32. A scale is an f32 that
/// stands for some fraction, and the same steps as ONNX Runtime's round alike.
Tensor Resizer::getCoordinates(const Axis &axis) {
  Tensor index = arange(node.emitter, axis.to, DataType::Float);
  Tensor last = toFloat(axis.from - 1), length = toFloat(axis.to);
  if (crops())
    return where(less(1, length),
                 axis.start * last +
                     index * (axis.end - axis.start) * last / (length - 1),
                 0.5 * (axis.start + axis.end) * last);
  Tensor scale =
      axis.computedScale ? axis.computedScale : toFloat(axis.scale.value_or(1));
  if (transformation == "asymmetric")
    return index / scale;
  if (transformation == "tf_half_pixel_for_nn")
    return (index + 0.5) / scale;
  Tensor centers = (index + 0.5) / scale - 0.5;
  if (transformation == "pytorch_half_pixel")
    return where(less(1, length), centers, 0);
  if (transformation == "half_pixel_symmetric")
    return toFloat(axis.from) / 2 * (1.0 - length / (scale * axis.from)) +
           centers;
  return centers;
}

static Sources splitCoordinates(const Tensor &coordinates) {
  Tensor cell = floor(coordinates), fraction = coordinates - cell;
  return {convert(cell, DataType::Int32), fraction, less(0, fraction),
          less(0.5, fraction), lessEqual(0.5, fraction)};
}

/// Where only extents decide, a coordinate is a ratio of integers:
/// (index * step + offset) / divisor.
Sources Resizer::getExactSources(const Axis &axis) {
  Dim step = 2 * axis.denominator, divisor = 2 * axis.numerator, offset = 0;
  if (transformation == "align_corners") {
    step = axis.from - 1;
    divisor = axis.to - 1;
  } else if (transformation == "tf_half_pixel_for_nn") {
    offset = axis.denominator;
  } else if (transformation != "asymmetric") {
    offset = axis.denominator - axis.numerator;
  }
  if (transformation == "pytorch_half_pixel")
    offset = offset * isLess(1, axis.to);
  if (transformation == "half_pixel_symmetric")
    offset = offset + axis.from * axis.numerator - axis.to * axis.denominator;
  divisor = maxOf(divisor, 1);
  Tensor scaled = arange(node.emitter, axis.to) * step + offset;
  Tensor rest = modulo(scaled, divisor);
  return {convert((scaled - rest) / divisor, DataType::Int32),
          convert(rest, DataType::Float) / divisor, less(0, rest),
          less(divisor, rest * 2), lessEqual(divisor, rest * 2)};
}

static Tensor keepInside(const Tensor &cell, const Axis &axis) {
  return clamp(cell, 0, axis.from - 1);
}

Tensor Resizer::pickNearest(const Tensor &x, const Axis &axis,
                            const Sources &sources) {
  // The oldest form rounds down when it enlarges, and up when it shrinks.
  StringRef rule = !isLegacy ? rounding : axis.scale < 1.0 ? "ceil" : "floor";
  Tensor nearest = sources.cell;
  if (isLegacy && axis.computedScale)
    nearest = nearest + convert(sources.isPast & less(axis.computedScale, 1),
                                DataType::Int32);
  else if (rule != "floor")
    nearest =
        nearest + convert(rule == "ceil"                ? sources.isPast
                          : rule == "round_prefer_ceil" ? sources.reachesHalf
                                                        : sources.isPastHalf,
                          DataType::Int32);
  return gather(x, keepInside(nearest, axis), axis.position);
}

Tensor Resizer::interpolate(const Tensor &x, const Axis &axis,
                            const Sources &sources) {
  // Antialiasing stretches the kernel over the cells that an output covers.
  double shrink = 1;
  if (antialias) {
    node.check(axis.scale || (axis.numerator.getConstant() &&
                              axis.denominator.getConstant()),
               "'antialias' needs constant scales or static shapes");
    shrink = std::min(1.0, axis.scale.value_or(
                               static_cast<double>(axis.numerator.getOffset()) /
                               axis.denominator.getOffset()));
  }
  constexpr double kMaxReach = 256;
  double reach = std::ceil((mode == "cubic" ? 2 : 1) / shrink);
  if (!node.check(reach <= kMaxReach,
                  "'antialias' shrinks an axis by too much"))
    return {};

  Tensors indices, weights;
  Tensor total;
  for (auto tap = static_cast<int64_t>(1 - reach); tap <= reach; ++tap) {
    Tensor cell = sources.cell + tap;
    Tensor distance = (tap - sources.fraction) * shrink;
    Tensor weight = mode == "cubic" ? getCubicWeight(distance, cubicCoefficient)
                                    : getLinearWeight(distance);
    if (excludeOutside)
      weight = where(lessEqual(0, cell) & less(cell, axis.from), weight, 0);
    indices.push_back(keepInside(cell, axis));
    weights.push_back(weight);
    total = total ? total + weight : weight;
  }
  Tensor y;
  for (auto [index, weight] : llvm::zip(indices, weights)) {
    Tensor share = antialias || excludeOutside ? weight / total : weight;
    Tensor term = gather(x, index, axis.position) *
                  alongAxis(convert(share, x.type()), axis.position, x.rank());
    y = y ? y + term : term;
  }
  return y;
}

Tensor Resizer::run(const Tensor &input, ArrayRef<Axis> axes) {
  node.check(mode == "nearest" || !input.isBool(),
             "the mode '{0}' is not supported for bools", mode);
  bool isRounded = mode != "nearest" && input && !input.isFloat();
  Tensor x = mode == "nearest" ? input : widen(input), outside;
  if (isRounded)
    x = convert(x, x.type().getIntOrFloatBitWidth() <= 16 ? DataType::Float
                                                          : DataType::Double);
  // The innermost axis has the slow gather, so it goes when the image is
  // smallest.
  std::vector<Axis> ordered(axes);
  auto enlarged = std::stable_partition(
      ordered.begin(), ordered.end(),
      [](const Axis &axis) { return isLess(axis.to, axis.from) == 1; });
  std::reverse(enlarged, ordered.end());
  for (const Axis &axis : ordered) {
    bool keepsScale =
        axis.scale ? axis.scale == 1.0 : axis.numerator == axis.denominator;
    if (axis.from == axis.to && keepsScale && !axis.computedScale && !crops())
      continue;
    bool isExact = !crops() && ((!axis.scale && !axis.computedScale) ||
                                transformation == "align_corners");
    Tensor coordinates = isExact ? Tensor() : getCoordinates(axis);
    Sources sources =
        isExact ? getExactSources(axis) : splitCoordinates(coordinates);
    x = mode == "nearest" ? pickNearest(x, axis, sources)
                          : interpolate(x, axis, sources);
    if (crops()) {
      Tensor beyond =
          alongAxis(less(coordinates, 0) | less(axis.from - 1, coordinates),
                    axis.position, input.rank());
      outside = outside ? outside | beyond : beyond;
    }
  }
  x = outside ? where(outside, extrapolation, x) : x;
  return convert(isRounded ? round(x) : x, input.type());
}

/// floor(extent * scale), for an f32 scale.
static Dim scaleExtent(Node &node, const Dim &extent, double scale) {
  constexpr double kLimit = 1 << 20;
  if (!node.check(scale >= 1 / kLimit && scale <= kLimit,
                  "the scale {0} is out of range", scale))
    return 1;
  // Rounding the product to f32 is what exporters count on: 10 * 0.7f is 7.
  if (std::optional<int64_t> size = extent.getConstant())
    return static_cast<int64_t>(static_cast<float>(*size) *
                                static_cast<float>(scale));
  // For a dynamic extent, the simple fraction that the scale rounds does that.
  constexpr int64_t kMaxDenominator = 1000;
  for (int64_t denominator = 1; denominator <= kMaxDenominator; ++denominator) {
    double numerator = std::round(scale * denominator);
    if (static_cast<float>(numerator / denominator) == scale)
      return floorDiv(extent * static_cast<int64_t>(numerator), denominator);
  }
  int shift = 23 - std::ilogb(scale);
  return floorDiv(extent * static_cast<int64_t>(std::ldexp(scale, shift)),
                  int64_t{1} << shift);
}

static std::vector<Axis> fromScales(Node &node, const Tensor &x,
                                    ArrayRef<int64_t> positions,
                                    ArrayRef<double> scales) {
  node.check(scales.size() == positions.size(),
             "'scales' has {0} entries for {1} axes", scales.size(),
             positions.size());
  std::vector<Axis> axes;
  for (auto [position, scale] : llvm::zip(positions, scales))
    axes.push_back({position,
                    x.dim(position),
                    scaleExtent(node, x.dim(position), scale),
                    scale,
                    1,
                    1,
                    {},
                    {}});
  return axes;
}

/// The same for input `index`, whose scales need not be constants.
static std::vector<Axis> fromScaleInput(Node &node, const Tensor &x,
                                        ArrayRef<int64_t> positions,
                                        size_t index) {
  Tensor scales = node.input(index);
  if (node.hasFailed() || (node.opset >= 11 && node.intAttr("antialias", 0)) ||
      !scales.type().isF32() || scales.shape() != Dims{Dim(positions.size())})
    return fromScales(node, x, positions, node.numbersInput(index, "scales"));
  std::vector<Axis> axes;
  for (auto [i, position] : llvm::enumerate(positions)) {
    if (std::optional<double> known =
            node.emitter.findNumber({scales.getValue(), i})) {
      axes.push_back(fromScales(node, x, position, *known)[0]);
      continue;
    }
    Tensor scale = take(scales, 0, i);
    node.emitter.require(node.readScalar(less(0, scale), "scales"),
                         "a scale is not positive");
    Dim size = node.readScalar(
        convert(scale * x.dim(position), DataType::Int64), "scales");
    axes.push_back({position,
                    x.dim(position),
                    maxOf(size, 0),
                    std::nullopt,
                    1,
                    1,
                    {},
                    {},
                    scale});
  }
  return axes;
}

static std::vector<Axis> fromSizes(Node &node, const Tensor &x,
                                   ArrayRef<int64_t> positions,
                                   StringRef policy) {
  Dims sizes = node.dimsInput(3, "sizes");
  if (node.intAttr("antialias", 0))
    node.intsInput(3, "sizes");
  node.check(sizes.size() == positions.size(),
             "'sizes' has {0} entries for {1} axes", sizes.size(),
             positions.size());
  std::vector<Axis> axes;
  for (auto [position, size] : llvm::zip(positions, sizes))
    axes.push_back({position,
                    x.dim(position),
                    size,
                    std::nullopt,
                    size,
                    x.dim(position),
                    {},
                    {}});
  if (policy == "stretch")
    return axes;

  // One scale serves all axes. This bound keeps its products in range.
  constexpr int64_t kLargest = int64_t{1} << 30;
  int64_t numerator = policy == "not_larger", denominator = 1 - numerator;
  for (auto [axis, size] : llvm::zip(axes, node.intsInput(3, "sizes"))) {
    int64_t from =
        node.staticDim(x, axis.position, "to keep its aspect ratio, a shape");
    if (!node.check(from > 0 && size > 0 && std::max(from, size) <= kLargest,
                    "the extents {0} and {1} have no aspect ratio", from, size))
      break;
    if ((size * denominator < numerator * from) == (policy == "not_larger")) {
      numerator = size;
      denominator = from;
    }
  }
  if (node.hasFailed())
    return {};
  for (Axis &axis : axes) {
    axis.numerator = numerator;
    axis.denominator = denominator;
    axis.to =
        floorDiv(2 * axis.from * numerator + denominator, 2 * denominator);
  }
  return axes;
}

static void importUpsample(Node &node) {
  Tensor x = node.input(0);
  Ints positions = axisRange(0, x.rank());
  std::vector<Axis> axes =
      node.opset < 9 ? fromScales(node, x, positions, node.floatsAttr("scales"))
                     : fromScaleInput(node, x, positions, 1);
  node.setOutput(Resizer(node, /*isLegacy=*/true).run(x, axes));
}

static void importResize(Node &node) {
  if (node.opset < 11)
    return importUpsample(node);
  Tensor x = node.input(0),
         region = convert(node.optionalInput(1), DataType::Float);
  Resizer resizer(node, /*isLegacy=*/false);
  Ints positions = node.hasAttr("axes")
                       ? node.resolveAxes(node.intsAttr("axes"), x.rank())
                       : axisRange(0, x.rank());
  StringRef policy = node.choiceAttr("keep_aspect_ratio_policy",
                                     {"stretch", "not_larger", "not_smaller"});
  // An empty tensor stands for an input that is left out.
  auto isGiven = [&](size_t index) {
    return node.hasInput(index) && product(node.input(index).shape()) != 0;
  };
  bool hasScales = isGiven(2);
  node.check(hasScales != isGiven(3), "it needs either 'scales' or 'sizes'");
  std::vector<Axis> axes = hasScales ? fromScaleInput(node, x, positions, 2)
                                     : fromSizes(node, x, positions, policy);
  if (resizer.crops()) {
    node.check(region.shape() == Dims{2 * static_cast<int64_t>(axes.size())},
               "'roi' needs a start and an end for each axis");
    for (auto [index, axis] : llvm::enumerate(axes)) {
      axis.start = take(region, 0, index);
      axis.end = take(region, 0, index + axes.size());
    }
  }
  node.setOutput(resizer.run(x, axes));
}

void addResizeOps(OpTable &table) {
  table.add("Resize", importResize,
            "`antialias` and `keep_aspect_ratio_policy` need constant `scales` "
            "or static sizes");
  table.add("Upsample", importUpsample);
}

} // namespace mlir::nn::importer
