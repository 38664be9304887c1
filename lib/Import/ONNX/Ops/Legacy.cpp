//===- Legacy.cpp - Ops as they were before opset 7 -----------------------===//
//
// Each function restates an old node in the terms of opset 7, and leaves the
// rest to the op's handler.
//
//===----------------------------------------------------------------------===//

#include "Node.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::nn::importer {

/// `axis` is where the second operand's axes begin within the first's.
static void upgradeBroadcast(Node &node) {
  Tensor a = node.input(0), b = node.input(1);
  if (node.boolAttr("broadcast") && node.hasAttr("axis"))
    node.replaceInput(1, alongAxis(b, node.intAttr("axis"), a.rank()));
  else
    node.ignoreAttr("axis");
}

/// A vector of slopes has one for each channel.
static void upgradePRelu(Node &node) {
  Tensor x = node.input(0), slope = node.input(1);
  if (slope.rank() == 1 && x.rank() > 2)
    node.replaceInput(1, alongAxis(slope, 1, x.rank()));
}

static void upgradeDropout(Node &node) {
  node.check(node.intAttr("is_test", 1) != 0 ||
                 node.floatAttr("ratio", 0.5F) == 0,
             "training is not supported");
}

static void upgradeCast(Node &node) {
  // TensorProto.DataType, from 1.
  constexpr StringLiteral kNames[] = {
      "FLOAT",  "UINT8", "INT8",    "UINT16", "INT16",  "INT32", "INT64",
      "STRING", "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64"};
  StringRef name = node.stringAttr("to");
  const StringLiteral *found = llvm::find(kNames, name.upper());
  if (node.check(found != std::end(kNames), "'{0}' is no element type", name))
    node.replaceAttr("to", int64_t{found - kNames + 1});
}

static Tensor toTensor(Node &node, ArrayRef<Dim> values) {
  return node.emitter.fromDims(values, values.size(),
                               node.emitter.getType(DataType::Int64));
}

static void upgradeReshape(Node &node) {
  Ints shape = node.intsAttr("shape");
  node.replaceInput(1, toTensor(node, Dims(shape.begin(), shape.end())));
}

/// Reads an input that holds integers in the element type of the data.
static Ints readWholeNumbers(Node &node, size_t index, StringRef what) {
  node.replaceInput(index, convert(node.input(index), DataType::Int64));
  return node.intsInput(index, what);
}

static void upgradeSplit(Node &node) {
  if (!node.hasInput(1))
    return;
  Ints sizes = readWholeNumbers(node, 1, "split");
  node.replaceAttr("split", std::vector<int64_t>(sizes.begin(), sizes.end()));
}

static void upgradeTile(Node &node) {
  Ints tiles = readWholeNumbers(node, 1, "tiles");
  Ints axis = readWholeNumbers(node, 2, "axis");
  Dims repeats(node.input(0).rank(), 1);
  if (!node.check(tiles.size() == 1 && axis.size() == 1 && !repeats.empty(),
                  "it needs one count, and one axis of its input"))
    return;
  repeats[node.resolveAxis(axis[0], repeats.size())] = tiles[0];
  node.replaceInput(1, toTensor(node, repeats));
}

static void upgradePad(Node &node) {
  Ints pads = node.intsAttr("paddings");
  node.replaceAttr("pads", std::vector<int64_t>(pads.begin(), pads.end()));
}

static void upgradeUpsample(Node &node) {
  if (!node.hasAttr("scales"))
    node.replaceAttr(
        "scales", std::vector<float>{
                      1, 1, static_cast<float>(node.floatAttr("height_scale")),
                      static_cast<float>(node.floatAttr("width_scale"))});
  if (node.stringAttr("mode", "") == "bilinear")
    node.replaceAttr("mode", std::string("linear"));
}

static void upgradeLpPool(Node &node) {
  double p = node.floatAttr("p", 2);
  if (node.check(p == std::floor(p) && std::abs(p) <= kMaxElements,
                 "'p' must be whole"))
    node.replaceAttr("p", static_cast<int64_t>(p));
}

static void upgradeSelu(Node &node) {
  node.replaceAttr("alpha",
                   static_cast<float>(node.floatAttr("alpha", 1.6732F)));
  node.replaceAttr("gamma",
                   static_cast<float>(node.floatAttr("gamma", 1.0507F)));
}

void addLegacyForms(OpTable &table) {
  auto before = [&](int64_t opset, StringRef names,
                    const OpTable::Handler &upgrade) {
    for (StringRef name : llvm::split(names, ' '))
      table.wrap(name, [=](Node &node, const OpTable::Handler &handler) {
        if (node.opset < opset)
          upgrade(node);
        if (!node.hasFailed())
          handler(node);
      });
  };
  // For attributes that cannot change the result.
  auto ignore = [](StringRef name) {
    return [name](Node &node) { node.ignoreAttr(name); };
  };
  before(7, "Add And Div Equal Greater Less Mul Or Pow Sub Xor",
         upgradeBroadcast);
  before(7, "PRelu", upgradePRelu);
  before(7, "Dropout", upgradeDropout);
  before(7, "Upsample", upgradeUpsample);
  before(7, "Gemm", ignore("broadcast"));
  // The number of outputs tells training, and whether the sequence is wanted.
  before(7, "BatchNormalization", ignore("is_test"));
  before(7, "GRU LSTM RNN", ignore("output_sequence"));
  before(6, "Cast", upgradeCast);
  before(6, "Selu", upgradeSelu);
  before(6, "Tile", upgradeTile);
  before(6,
         "Abs Add BatchNormalization Ceil Clip Div Dropout Elu Exp Floor "
         "HardSigmoid InstanceNormalization LeakyRelu Log Max Mean Min Mul Neg "
         "PRelu Reciprocal Relu Reshape Selu Sigmoid Sqrt Sub Sum Tanh",
         ignore("consumed_inputs"));
  before(5, "Reshape", upgradeReshape);
  before(4, "Concat",
         [](Node &node) { node.replaceAttr("axis", node.intAttr("axis", 1)); });
  before(2, "GlobalLpPool LpPool", upgradeLpPool);
  before(2, "Pad", upgradePad);
  before(2, "Split", upgradeSplit);
}

} // namespace mlir::nn::importer
