//===- Resize.cpp - Resize and Upsample, one axis at a time ---------------===//

#include "Node.h"
#include "Ops/Interpolation.h"

#include "nn/Dialect/UnaryOps.h"

#include <cmath>

namespace mlir::nn::importer {

namespace {
struct Axis {
  int64_t position;
  Dim from, to;
  /// Absent if it is `to / from`.
  std::optional<double> scale;
  /// The region of interest, as fractions of the extent.
  Tensor start, end;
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
  Tensor getScale(const Axis &axis) const {
    return axis.scale ? toFloat(*axis.scale) : toFloat(axis.to) / axis.from;
  }
  Tensor getSources(const Axis &axis);
  Tensor pickNearest(const Tensor &x, const Axis &axis, const Tensor &sources);
  Tensor interpolate(const Tensor &x, const Axis &axis, const Tensor &sources);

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

/// The input coordinate of each output index.
Tensor Resizer::getSources(const Axis &axis) {
  Tensor index = arange(node.emitter, axis.to, DataType::Float),
         scale = getScale(axis);
  Tensor last = toFloat(axis.from - 1);
  // The specification does not round this length down; ONNX Runtime does.
  Tensor length = axis.scale ? scale * axis.from : toFloat(axis.to);
  if (transformation == "asymmetric")
    return index / scale;
  if (transformation == "tf_half_pixel_for_nn")
    return (index + 0.5) / scale;
  if (transformation == "align_corners")
    return where(less(1, length), index * last / (length - 1), 0);
  if (crops())
    return where(less(1, length),
                 axis.start * last +
                     index * (axis.end - axis.start) * last / (length - 1),
                 0.5 * (axis.start + axis.end) * last);
  Tensor centers = (index + 0.5) / scale - 0.5;
  if (transformation == "pytorch_half_pixel")
    return where(less(1, toFloat(axis.to)), centers, 0);
  if (transformation == "half_pixel_symmetric")
    return toFloat(axis.from) / 2 * (1.0 - axis.to / length) + centers;
  return centers;
}

static Tensor toIndices(const Tensor &coordinates, const Axis &axis) {
  return clamp(convert(coordinates, DataType::Int32), 0, axis.from - 1);
}

Tensor Resizer::pickNearest(const Tensor &x, const Axis &axis,
                            const Tensor &sources) {
  // The oldest form rounds down when it enlarges, and up when it shrinks.
  StringRef rule = !isLegacy ? rounding : axis.scale < 1.0 ? "ceil" : "floor";
  Tensor nearest = rule == "floor"               ? floor(sources)
                   : rule == "ceil"              ? emit<CeilOp>(sources)
                   : rule == "round_prefer_ceil" ? floor(sources + 0.5)
                                                 : emit<CeilOp>(sources - 0.5);
  return gather(x, toIndices(nearest, axis), axis.position);
}

Tensor Resizer::interpolate(const Tensor &x, const Axis &axis,
                            const Tensor &sources) {
  // Antialiasing stretches the kernel over the cells that an output covers.
  double shrink = 1;
  if (antialias) {
    node.check(axis.scale || (axis.from.getConstant() && axis.to.getConstant()),
               "'antialias' needs constant scales or static shapes");
    shrink = std::min(
        1.0, axis.scale.value_or(static_cast<double>(axis.to.getOffset()) /
                                 axis.from.getOffset()));
  }
  constexpr double kMaxReach = 256;
  double reach = std::ceil((mode == "cubic" ? 2 : 1) / shrink);
  if (!node.check(reach <= kMaxReach,
                  "'antialias' shrinks an axis by too much"))
    return {};

  Tensors indices, weights;
  Tensor total, base = floor(sources);
  for (auto tap = static_cast<int64_t>(1 - reach); tap <= reach; ++tap) {
    Tensor cell = base + tap, distance = (cell - sources) * shrink;
    Tensor weight = mode == "cubic" ? getCubicWeight(distance, cubicCoefficient)
                                    : getLinearWeight(distance);
    if (excludeOutside)
      weight = where(lessEqual(0, cell) & less(cell, axis.from), weight, 0);
    indices.push_back(toIndices(cell, axis));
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
  node.check(mode == "nearest" || input.isFloat(),
             "the mode '{0}' is supported only for floats", mode);
  Tensor x = mode == "nearest" ? input : widen(input), outside;
  // The innermost axis goes first: its gather is the slow one, and enlarging is
  // the usual case.
  for (const Axis &axis : llvm::reverse(axes)) {
    if (axis.from == axis.to && axis.scale.value_or(1) == 1 && !crops())
      continue;
    Tensor sources = getSources(axis);
    x = mode == "nearest" ? pickNearest(x, axis, sources)
                          : interpolate(x, axis, sources);
    if (crops()) {
      Tensor beyond = alongAxis(less(sources, 0) | less(axis.from - 1, sources),
                                axis.position, input.rank());
      outside = outside ? outside | beyond : beyond;
    }
  }
  return convert(outside ? where(outside, extrapolation, x) : x, input.type());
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
                    {},
                    {}});
  return axes;
}

static std::vector<Axis> fromSizes(Node &node, const Tensor &x,
                                   ArrayRef<int64_t> positions,
                                   StringRef policy) {
  Dims sizes = node.dimsInput(3, "sizes");
  node.check(sizes.size() == positions.size(),
             "'sizes' has {0} entries for {1} axes", sizes.size(),
             positions.size());
  std::vector<Axis> axes;
  for (auto [position, size] : llvm::zip(positions, sizes))
    axes.push_back({position, x.dim(position), size, std::nullopt, {}, {}});
  if (policy == "stretch")
    return axes;

  double scale = policy == "not_larger" ? kInfinity : 0;
  for (auto [axis, size] : llvm::zip(axes, node.intsInput(3, "sizes"))) {
    int64_t from =
        node.staticDim(x, axis.position, "to keep its aspect ratio, a shape");
    node.check(from > 0 && size > 0 && size <= kMaxElements,
               "an extent has no aspect ratio");
    double ratio = static_cast<double>(size) / from;
    scale = policy == "not_larger" ? std::min(scale, ratio)
                                   : std::max(scale, ratio);
  }
  if (node.hasFailed())
    return {};
  for (Axis &axis : axes) {
    axis.scale = scale;
    axis.to = std::llround(
        std::min<double>(scale * axis.from.getOffset(), 2 * kMaxElements));
  }
  return axes;
}

static void importUpsample(Node &node) {
  Tensor x = node.input(0);
  SmallVector<double> scales = node.opset < 9 ? node.floatsAttr("scales")
                                              : node.numbersInput(1, "scales");
  node.setOutput(
      Resizer(node, /*isLegacy=*/true)
          .run(x, fromScales(node, x, axisRange(0, x.rank()), scales)));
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
  std::vector<Axis> axes =
      hasScales ? fromScales(node, x, positions, node.numbersInput(2, "scales"))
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
  table.add(
      "Resize", importResize,
      "Constant `scales`, or `sizes` that follow from shapes; integers only in "
      "mode `nearest`; `antialias` and `keep_aspect_ratio_policy` need static "
      "sizes");
  table.add("Upsample", importUpsample,
            "Constant `scales`; integers only in mode `nearest`");
}

} // namespace mlir::nn::importer
