//===- Generator.cpp - Ops that make tensors ------------------------------===//

#include "Node.h"

#include <cmath>

namespace mlir::nn::importer {

static void importConstant(Node &node) {
  Emitter &emitter = node.emitter;
  Type f32 = emitter.getType(DataType::Float),
       i64 = emitter.getType(DataType::Int64);
  if (node.hasAttr("value")) {
    node.setOutput(node.tensorAttr("value"));
  } else if (node.hasAttr("value_float")) {
    node.setOutput(emitter.constant(node.floatAttr("value_float"), {}, f32));
  } else if (node.hasAttr("value_floats")) {
    SmallVector<double> values = node.floatsAttr("value_floats");
    node.setOutput(emitter.constant(values, values.size(), f32));
  } else if (node.hasAttr("value_int")) {
    node.setOutput(emitter.fromDims(Dim(node.intAttr("value_int")), {}, i64));
  } else if (node.hasAttr("value_ints")) {
    Ints values = node.intsAttr("value_ints");
    node.setOutput(emitter.fromDims(Dims(values.begin(), values.end()),
                                    values.size(), i64));
  }
}

static void importConstantOfShape(Node &node) {
  Tensor value = node.tensorAttr("value");
  if (!value)
    value = node.emitter.constant(0, {}, node.emitter.getType(DataType::Float));
  node.setOutput(broadcastTo(reshape(value, {}), node.dimsInput(0, "input")));
}

static void importRange(Node &node) {
  Tensor start = reshape(node.input(0), {}), limit = reshape(node.input(1), {});
  Tensor delta = reshape(node.input(2), {});
  Type type = start.type();
  Type stash =
      node.typeAttr("stash_type", node.emitter.getType(DataType::Float));
  node.check(!isAll(delta, 0), "'delta' is 0");
  if (start.isFloat() && widen(start).type() != type) {
    start = convert(start, stash);
    limit = convert(limit, stash);
    delta = convert(delta, stash);
  }

  Dim count = 0;
  if (start.isFloat()) {
    // The length is found in f64, as ONNX Runtime and NumPy find it.
    auto wide = [](const Tensor &x) { return convert(x, DataType::Double); };
    Tensor steps = 0.0 - floor((wide(start) - wide(limit)) / wide(delta));
    count = node.readScalar(convert(steps, DataType::Int64), "the length");
    if (count.dependsOnData())
      checkData(less(abs(steps), kInfinity),
                "node '" + node.getName() + "': its length is not finite");
  } else {
    Dim first = node.dimInput(0, "start"), end = node.dimInput(1, "limit");
    Dim step = node.dimInput(2, "delta");
    node.emitter.require(1 - isEqual(step, 0), "'delta' is 0");
    // The difference must not wrap around.
    if ((end - first).dependsOnData())
      node.emitter.require(isEqual(isLess(end, first), isLess(end - first, 0)),
                           "its length is too large");
    count = ceilDiv(end - first, step);
  }
  Tensor positions =
      convert(arange(node.emitter, maxOf(count, 0)), start.type());
  Tensor offsets = isAll(delta, 1) ? positions : positions * delta;
  node.setOutput(convert(isAll(start, 0) ? offsets : start + offsets, type));
}

/// Each element's column minus its row, in a matrix like the last two axes of
/// x.
static Tensor getDiagonals(Node &node, const Tensor &x) {
  return arange(node.emitter, x.dim(-1)) -
         unsqueeze(arange(node.emitter, x.dim(-2)), 1);
}

static void importEyeLike(Node &node) {
  Tensor x = node.input(0);
  node.checkRank(x, "the input", 2);
  node.setOutput(
      convert(equal(getDiagonals(node, x), Dim(node.intAttr("k", 0))),
              node.typeAttr("dtype", x.type())));
}

static void importTrilu(Node &node) {
  Tensor x = node.input(0), diagonals = getDiagonals(node, x);
  Operand k = node.hasInput(1) ? Operand(node.scalarInput(1)) : Operand(0);
  Tensor kept = node.boolAttr("upper", true) ? lessEqual(k, diagonals)
                                             : lessEqual(diagonals, k);
  node.setOutput(where(kept, x, 0));
}

static void importOneHot(Node &node) {
  Tensor indices = convert(node.input(0), DataType::Int64),
         values = node.input(2);
  Dim depth = node.readScalar(convert(node.input(1), DataType::Int64), "depth");
  int64_t rank = indices.rank() + 1, axis = node.axisAttr(rank, -1);
  node.check(values.shape() == Dims{2}, "'values' must have two elements");
  if (node.opset >= 11)
    indices = where(less(indices, 0), indices + depth, indices);
  Tensor hot = equal(unsqueeze(indices, axis),
                     alongAxis(arange(node.emitter, depth), axis, rank));
  node.setOutput(where(hot, take(values, 0, 1), take(values, 0, 0)));
}

void addGeneratorOps(OpTable &table) {
  table.add("Constant", importConstant, "Not sparse");
  table.add("ConstantOfShape", importConstantOfShape);
  table.add("EyeLike", importEyeLike);
  table.add("OneHot", importOneHot);
  table.add("Range", importRange);
  table.add("Trilu", importTrilu);
}

} // namespace mlir::nn::importer
