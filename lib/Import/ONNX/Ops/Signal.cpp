//===- Signal.cpp - Fourier transforms and window functions ---------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/UnaryOps.h"

#include <cmath>

namespace mlir::nn::importer {

/// A transform is a product with its matrix, whose size is this squared.
constexpr int64_t kMaxTransformLength = 4096;

namespace {
struct Transform {
  int64_t length;
  bool inverse, oneSided;
};
} // namespace

/// Transforms `x`, which is [..., samples, 1 or 2], along its samples.
static Tensor transform(Node &node, const Tensor &x, Transform kind) {
  int64_t length = kind.length;
  int64_t parts = node.staticDim(x, -1, "the last extent");
  node.check(parts == 1 || parts == 2,
             "the last extent must be 1 (real) or 2 (complex)");
  node.check(x.isFloat(), "the input must be a float");
  if (!node.check(length >= 1 && length <= kMaxTransformLength,
                  "its length is {0}, and 1 to {1} are supported", length,
                  kMaxTransformLength))
    return {};
  // A one-sided inverse takes half of a symmetric spectrum to a real signal.
  bool toReal = kind.inverse && kind.oneSided;
  int64_t inputs = toReal ? length / 2 + 1 : length;
  int64_t outputs = kind.oneSided && !toReal ? length / 2 + 1 : length;
  int64_t outputParts = toReal ? 1 : 2;

  std::vector<double> cosines, sines, matrix;
  for (int64_t step = 0; step < length; ++step) {
    double angle = (kind.inverse ? 2 : -2) * llvm::numbers::pi * step / length;
    // The zeros are exact, so that a real bin stays real.
    cosines.push_back(4 * step % length == 0 ? std::round(std::cos(angle))
                                             : std::cos(angle));
    sines.push_back(4 * step % length == 0 ? std::round(std::sin(angle))
                                           : std::sin(angle));
  }
  for (int64_t input = 0; input < inputs; ++input) {
    bool isMirrored = toReal && input != 0 && 2 * input != length;
    double scale = isMirrored ? 2 : 1;
    for (int64_t part = 0; part < parts; ++part) {
      for (int64_t output = 0; output < outputs; ++output) {
        double cos = cosines[input * output % length],
               sin = sines[input * output % length];
        matrix.push_back(scale * (part == 0 ? cos : -sin));
        if (outputParts == 2)
          matrix.push_back(scale * (part == 0 ? sin : cos));
      }
    }
  }
  int64_t axis = x.rank() - 2;
  Tensor samples = widen(padAxis(x, axis, 0, inputs - x.dim(axis)));
  Tensor y = matmul(
      mergeAxes(samples, axis, axis + 2),
      node.emitter.constant(matrix, {inputs * parts, outputs * outputParts},
                            samples.type()));
  if (kind.inverse)
    y = y / Dim(length);
  return convert(reshapeAxes(y, axis, axis + 1, {outputs, outputParts}),
                 x.type());
}

static void importDFT(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.opset < 20    ? node.intAttr("axis", 1)
                 : node.hasInput(2) ? node.intInput(2, "axis")
                                    : -2;
  axis = node.resolveAxis(axis, x.rank());
  node.check(axis < x.rank() - 1, "the last axis is not a signal's");
  Transform kind{0, node.boolAttr("inverse"), node.boolAttr("onesided")};
  if (node.hasInput(1)) {
    kind.length = node.intInput(1, "dft_length");
  } else {
    kind.length =
        node.staticDim(x, axis, "without 'dft_length', the signal's length");
    if (kind.inverse && kind.oneSided)
      kind.length = 2 * (kind.length - 1);
  }
  node.setOutput(
      moveAxis(transform(node, moveAxis(x, axis, -2), kind), -2, axis));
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
  node.setOutput(transform(node, frames,
                           {length, false, node.boolAttr("onesided", true)}));
}

/// The window a0 - a1 cos(t) + a2 cos(2t).
static void importWindow(Node &node, double a0, double a1, double a2) {
  Dim size = node.dimInput(0, "size");
  Dim period = node.boolAttr("periodic", true) ? size : size - 1;
  Tensor angles = arange(node.emitter, size, DataType::Double) *
                  (2 * llvm::numbers::pi) / period;
  Tensor y = a0 - a1 * emit<CosOp>(angles) + a2 * emit<CosOp>(2 * angles);
  node.setOutput(
      roundTo(y, node.typeAttr("output_datatype",
                               node.emitter.getType(DataType::Float))));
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
            "Constant `axis` and length, of at most 4,096; a matrix product");
  table.add("STFT", importSTFT,
            "Constant `frame_step` and frame length, of at most 4,096; a "
            "matrix product");
}

} // namespace mlir::nn::importer
