//===- Signal.cpp - Fourier transforms and window functions ---------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/ContractionOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

namespace mlir::nn::importer {

/// A transform is products with matrices, of at most this many rows of complex
/// numbers.
constexpr int64_t kMaxFactor = 4096, kMaxTransformLength = 1 << 20;

namespace {
/// How a transform of `length` is computed.
class Transform {
public:
  Transform(Node &node, int64_t length, bool inverse, bool oneSided)
      : node(node), length(length), inverse(inverse),
        // A one-sided inverse takes half of a symmetric spectrum to a real
        // signal.
        toReal(inverse && oneSided), inputs(toReal ? length / 2 + 1 : length),
        outputs(oneSided && !toReal ? length / 2 + 1 : length),
        outputParts(toReal ? 1 : 2) {}

  /// Transforms `x`, which is [..., samples, 1 or 2], along its samples.
  Tensor run(const Tensor &x) {
    parts = node.staticDim(x, -1, "the last extent");
    node.check(parts == 1 || parts == 2,
               "the last extent must be 1 (real) or 2 (complex)");
    node.check(x.isFloat(), "the input must be a float");
    node.check(length >= 1 && length <= kMaxTransformLength,
               "its length is {0}, and 1 to {1} are supported", length,
               kMaxTransformLength);
    int64_t radix = node.hasFailed() ? 1 : chooseRadix();
    if (!node.check(length / radix <= kMaxFactor,
                    "its length, {0}, is no product of two numbers up to {1}",
                    length, kMaxFactor) ||
        node.hasFailed())
      return {};
    int64_t axis = x.rank() - 2;
    Tensor samples = widen(padAxis(x, axis, 0, inputs - x.dim(axis)));
    type = samples.type();
    Dims batch(ArrayRef(x.shape()).take_front(axis));
    samples = reshape(samples, {product(batch), inputs, parts});
    if (toReal)
      samples = samples * tabulate({inputs, 1}, [&](ArrayRef<int64_t> i) {
                  return i[0] != 0 && 2 * i[0] != length ? 2 : 1;
                });
    Tensor y =
        radix == 1 ? multiplyOnce(samples) : multiplyTwice(samples, radix);
    batch.append({outputs, outputParts});
    y = reshape(y, batch);
    return convert(inverse ? y / Dim(length) : y, x.type());
  }

private:
  /// The length of the first step's transforms, or 1 for a single step.
  int64_t chooseRadix() const {
    // The passes between the products cost about this many multiplications.
    constexpr double passes = 96;
    double least = length <= kMaxFactor
                       ? double(inputs * parts * outputs) / length
                       : HUGE_VAL;
    int64_t best = 1;
    for (int64_t radix = 2; radix <= std::min(length / 2, kMaxFactor);
         ++radix) {
      int64_t rest = length / radix;
      double cost =
          2.0 * radix * parts + 2.0 * rest * outputs / length + passes;
      // With an even rest, the middle bin of a real signal is exactly real.
      if (length % radix == 0 && rest % 2 == length % 2 && rest <= kMaxFactor &&
          cost < least) {
        least = cost;
        best = radix;
      }
    }
    return best;
  }

  /// The real part of the root of unity to the power `step`, turned by
  /// `quarters` of a circle.
  double getRoot(int64_t step, int64_t quarters) const {
    step %= length;
    double angle = llvm::numbers::pi *
                   ((inverse ? 2.0 : -2.0) * step / length + quarters / 2.0);
    // The zeros are exact, so that a real bin stays real.
    return 4 * step % length == 0 ? std::round(std::cos(angle))
                                  : std::cos(angle);
  }

  Tensor tabulate(const Ints &shape,
                  function_ref<double(ArrayRef<int64_t>)> entry) {
    std::vector<double> entries(computeProduct(shape));
    Ints at(shape.size());
    for (double &value : entries) {
      value = entry(at);
      for (size_t i : llvm::reverse(llvm::seq(at.size()))) {
        if (++at[i] < shape[i])
          break;
        at[i] = 0;
      }
    }
    return node.emitter.constant(entries, shape, type);
  }

  Tensor multiplyOnce(const Tensor &x) {
    Tensor matrix = tabulate(
        {inputs, parts, outputs, outputParts},
        [&](ArrayRef<int64_t> i) { return getRoot(i[0] * i[2], i[1] - i[3]); });
    return matmul(mergeAxes(x, 1, 3),
                  reshape(matrix, {inputs * parts, outputs * outputParts}));
  }

  /// Cooley and Tukey's step, for sample n1 * rest + n2 and bin k2 * radix +
  /// k1. Each number is kept beside i times itself, so that no step has to take
  /// their parts apart.
  Tensor multiplyTwice(const Tensor &x, int64_t radix) {
    int64_t rest = length / radix, width = radix * outputParts;
    Tensor first = tabulate(
        {radix, parts, 2, radix, outputParts}, [&](ArrayRef<int64_t> i) {
          return getRoot(i[0] * i[3] * rest, i[1] + i[2] - i[4]);
        });
    Tensor grid =
        reshapeAxes(padAxis(x, 1, 0, length - inputs), 1, 2, {radix, rest});
    Tensor sums =
        emit<TensordotOp>(grid, mergeAxes(first, 2, 5), ArrayRef<int64_t>{1, 3},
                          ArrayRef<int64_t>{0, 1});
    // These are [batch, n2, times i or not, k1 and part].
    Tensor turned;
    for (int64_t half : {0, 1}) {
      Tensor twiddles = tabulate({rest, 2, width}, [&](ArrayRef<int64_t> i) {
        return getRoot(i[0] * (i[2] / outputParts), i[1] - half);
      });
      Tensor term =
          unsqueeze(slice(sums, 2, half * width, (half + 1) * width), 2) *
          twiddles;
      turned = turned ? turned + term : term;
    }
    int64_t rows = llvm::divideCeil(outputs, radix);
    Tensor second = tabulate({rows, rest, 2}, [&](ArrayRef<int64_t> i) {
      return getRoot(i[0] * i[1] * radix, -i[2]);
    });
    Tensor y = matmul(mergeAxes(second, 1, 3), mergeAxes(turned, 1, 3));
    return slice(mergeAxes(y, 1, 3), 1, 0, outputs * outputParts);
  }

  Node &node;
  int64_t length;
  bool inverse, toReal;
  int64_t inputs, outputs, outputParts, parts = 1;
  Type type;
};
} // namespace

static void importDFT(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.opset < 20    ? node.intAttr("axis", 1)
                 : node.hasInput(2) ? node.intInput(2, "axis")
                                    : -2;
  axis = node.resolveAxis(axis, x.rank());
  node.check(axis < x.rank() - 1, "the last axis is not a signal's");
  bool inverse = node.boolAttr("inverse"), oneSided = node.boolAttr("onesided");
  int64_t length;
  if (node.hasInput(1)) {
    length = node.intInput(1, "dft_length");
  } else {
    length =
        node.staticDim(x, axis, "without 'dft_length', the signal's length");
    if (inverse && oneSided)
      length = 2 * (length - 1);
  }
  node.setOutput(moveAxis(
      Transform(node, length, inverse, oneSided).run(moveAxis(x, axis, -2)), -2,
      axis));
}

static void importSTFT(Node &node) {
  Tensor x = node.input(0), window = node.optionalInput(2);
  // PyTorch leaves out the axis of a real signal's one part.
  if (x.rank() == 2)
    x = unsqueeze(x, 2);
  node.checkRank(x, "'signal'", 3);
  int64_t step = node.intInput(1, "frame_step");
  node.check(step > 0, "'frame_step' must be positive");
  int64_t length =
      node.hasInput(3) ? node.intInput(3, "frame_length")
      : window ? node.staticDim(window, 0, "the window's length")
               : node.staticDim(x, 1, "as a frame, the signal's length");
  node.emitter.requireAtLeast(x.dim(1), length, "the signal's length");
  Tensor starts =
      arange(node.emitter, floorDiv(x.dim(1) - length, step) + 1) * Dim(step);
  Tensor frames =
      gather(x, unsqueeze(starts, 1) + arange(node.emitter, length), 1);
  if (window)
    frames = frames * reshape(window, {length, 1});
  node.setOutput(Transform(node, length, false, node.boolAttr("onesided", true))
                     .run(frames));
}

/// The window a0 - a1 cos(t) + a2 cos(2t).
static void importWindow(Node &node, double a0, double a1, double a2) {
  Dim size = node.dimInput(0, "size");
  Dim period = node.boolAttr("periodic", true) ? size : size - 1;
  Type type =
      node.typeAttr("output_datatype", node.emitter.getType(DataType::Float));
  // A GPU has no sine of doubles. In f32 this form keeps the small values at
  // both ends accurate.
  bool isNarrow = !size.getConstant() && isa<FloatType>(type) && !type.isF64();
  Tensor steps =
      arange(node.emitter, size, isNarrow ? DataType::Float : DataType::Double);
  Tensor sine = emit<SinOp>(minimum(steps, -1 * (steps - period)) *
                            llvm::numbers::pi / period);
  Tensor square = sine * sine;
  node.setOutput(roundTo(
      (a0 - a1 + a2) + square * (2 * a1 - 8 * a2 * (1 - square)), type));
}

static void importHammingWindow(Node &node) {
  if (node.opset < 29)
    return importWindow(node, 25.0 / 46, 21.0 / 46, 0);
  double alpha = node.floatAttr("alpha", 0.54F);
  importWindow(node, alpha, node.floatAttr("beta", 0.46F), 0);
}

static void importMelWeightMatrix(Node &node) {
  Emitter &emitter = node.emitter;
  Dim bands = node.dimInput(0, "num_mel_bins");
  Dim length = node.dimInput(1, "dft_length"), bins = floorDiv(length, 2) + 1;
  auto read = [&](size_t index) {
    return convert(reshape(node.input(index), {}), DataType::Float);
  };
  // The mel scale is a multiple of this logarithm, and the multiple cancels.
  Tensor low = log(read(3) / 700 + 1), high = log(read(4) / 700 + 1);
  Tensor mels = low + arange(emitter, bands + 2, DataType::Float) *
                          ((high - low) / (bands + 2));
  Tensor edges = floor((exp(mels) - 1) * 700 * (length + 1) / read(2));
  checkData(lessEqual(0, edges) & less(edges, bins),
            "node '" + node.getName() + "': a band lies outside the spectrum");
  Tensor left = slice(edges, 0, 0, bands),
         centre = slice(edges, 0, 1, bands + 1);
  Tensor right = slice(edges, 0, 2, bands + 2);
  Tensor bin = unsqueeze(arange(emitter, bins, DataType::Float), 1);
  Tensor slope = where(less(bin, centre), (bin - left) / (centre - left),
                       (right - bin) / (right - centre));
  node.setOutput(roundTo(
      where(equal(bin, centre), 1, maximum(slope, 0)),
      node.typeAttr("output_datatype", emitter.getType(DataType::Float))));
}

void addSignalOps(OpTable &table) {
  table.add("MelWeightMatrix", importMelWeightMatrix);
  table.add("BlackmanWindow",
            [](Node &node) { importWindow(node, 0.42, 0.5, 0.08); });
  table.add("HammingWindow", importHammingWindow);
  table.add("HannWindow", [](Node &node) { importWindow(node, 0.5, 0.5, 0); });
  table.add("DFT", importDFT,
            "Constant `axis` and length: up to 2^20, and a product of two "
            "numbers up to 4,096");
  table.add(
      "STFT", importSTFT,
      "Constant `frame_step` and frame length, which is limited as `DFT`'s is");
}

} // namespace mlir::nn::importer
