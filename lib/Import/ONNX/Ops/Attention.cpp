//===- Attention.cpp - Attention and rotary embedding ---------------------===//

#include "Node.h"

#include "nn/Dialect/ReductionOps.h"
#include "nn/Dialect/UnaryOps.h"

namespace mlir::nn::importer {

/// [B, S, heads * size] to [B, S, heads, size].
static Tensor splitHeads(Node &node, const Tensor &x, StringRef attribute) {
  int64_t heads = node.intAttr(attribute);
  node.check(heads > 0, "'{0}' must be positive", attribute);
  return reshapeAxes(x, 2, 3, {heads, floorDiv(x.dim(2), heads)});
}

/// Returns an input as [B, heads, S, size].
static Tensor readHeads(Node &node, size_t index, StringRef attribute) {
  Tensor x = node.input(index);
  node.checkRank(x, "each of 'Q', 'K' and 'V'",
                 node.input(0).rank() == 3 ? 3 : 4);
  if (x.rank() == 3)
    return moveAxis(splitHeads(node, x, attribute), 2, 1);
  if (node.hasAttr(attribute))
    node.emitter.require(isEqual(x.dim(1), node.intAttr(attribute)),
                         "'" + attribute +
                             "' disagrees with the input's shape");
  return x;
}

/// Multiplies each head of `a` by the head of `b` that its group shares.
static Tensor multiplyHeads(const Tensor &a, const Tensor &b) {
  if (a.dim(1) == b.dim(1))
    return matmul(a, b);
  Tensor groups =
      reshapeAxes(a, 1, 2, {b.dim(1), floorDiv(a.dim(1), b.dim(1))});
  return reshapeAxes(matmul(groups, unsqueeze(b, 2)), 1, 3, a.dim(1));
}

/// Sets the scores of the keys that a query may not see to minus infinity.
static Tensor applyMasks(Node &node, Tensor scores, const Dim &pastLength) {
  Tensor keys = arange(node.emitter, scores.dim(3));
  if (Tensor mask = node.optionalInput(3)) {
    Dim missing = maxOf(scores.dim(3) - mask.dim(-1), 0);
    // Before opset 24 a short mask broadcasts instead.
    if (node.opset >= 24)
      mask = padAxis(mask, -1, 0, missing, mask.isBool() ? 0 : -kInfinity);
    scores = mask.isBool() ? where(mask, scores, -kInfinity)
                           : scores + convert(mask, scores.type());
  }
  if (node.boolAttr("is_causal")) {
    Tensor queries = unsqueeze(arange(node.emitter, scores.dim(2)), 1);
    scores = where(lessEqual(keys, queries + pastLength), scores, -kInfinity);
  }
  if (Tensor lengths = node.optionalInput(6))
    scores = where(less(keys, alongAxis(lengths, 0, 4)), scores, -kInfinity);
  return scores;
}

static void importAttention(Node &node) {
  Tensor q = readHeads(node, 0, "q_num_heads");
  Tensor k = readHeads(node, 1, "kv_num_heads"),
         v = readHeads(node, 2, "kv_num_heads");
  node.check(node.hasInput(4) == node.hasInput(5),
             "'past_key' and 'past_value' go together");
  Dim pastLength = 0;
  if (node.hasInput(4)) {
    pastLength = node.input(4).dim(2);
    k = concat({node.input(4), k}, 2);
    v = concat({node.input(5), v}, 2);
  }
  node.setOutput(1, k);
  node.setOutput(2, v);

  // The scores after each stage, of which the last output takes one.
  Tensor stages[4];
  Tensor scores = multiplyHeads(widen(q), moveAxis(widen(k), 3, 2));
  if (node.hasAttr("scale"))
    stages[0] = scores * node.floatAttr("scale");
  else
    stages[0] = scores * (1.0 / sqrt(Operand(q.dim(3)).resolve(scores)));
  double cap = node.floatAttr("softcap", 0);
  stages[1] = cap > 0 ? tanh(stages[0] / cap) * cap : stages[0];
  stages[2] = applyMasks(node, stages[1], pastLength);
  Type precision = node.typeAttr("softmax_precision", scores.type());
  stages[3] =
      convert(emit<SoftmaxOp>(convert(stages[2], precision), int64_t{3}),
              scores.type());

  Tensor y =
      convert(multiplyHeads(stages[3], convert(v, scores.type())), q.type());
  node.setOutput(node.input(0).rank() == 3 ? mergeAxes(moveAxis(y, 1, 2), 2, 4)
                                           : y);
  int64_t stage = node.intAttr("qk_matmul_output_mode", 0);
  if (node.check(stage >= 0 && stage <= 3,
                 "'qk_matmul_output_mode' must be from 0 to 3"))
    node.setOutput(3, convert(stages[stage], q.type()));
}

static void importRotaryEmbedding(Node &node) {
  Tensor input = node.input(0), x = widen(input);
  node.checkRank(x, "'X'", 3, 4);
  int64_t headAxis = x.rank() == 3 ? 2 : 1;
  if (x.rank() == 3)
    x = splitHeads(node, x, "num_heads");
  else
    node.ignoreAttr("num_heads");
  auto readCache = [&](size_t index) {
    Tensor cache = convert(node.input(index), x.type());
    if (Tensor positions = node.optionalInput(3))
      cache = gather(cache, positions, 0);
    node.checkRank(cache, "a cache, after any lookup,", 3);
    return unsqueeze(cache, headAxis);
  };
  Tensor cos = readCache(1), sin = readCache(2);

  int64_t given = node.intAttr("rotary_embedding_dim", 0);
  Dim size = given ? Dim(given) : x.dim(3), half = floorDiv(size, 2);
  node.emitter.require(isEqual(2 * cos.dim(3), size),
                       "the caches must be half as wide as what is rotated");
  bool interleaved = node.boolAttr("interleaved");
  Tensor first = interleaved ? slice(x, 3, 0, size, 2) : slice(x, 3, 0, half);
  Tensor second =
      interleaved ? slice(x, 3, 1, size, 2) : slice(x, 3, half, size);
  Tensors rotated{cos * first - sin * second, sin * first + cos * second};
  Tensor y =
      interleaved ? mergeAxes(stack(rotated, 4), 3, 5) : concat(rotated, 3);
  if (size != x.dim(3))
    y = concat({y, slice(x, 3, size, kToEnd)}, 3);
  node.setOutput(convert(reshape(y, input.shape()), input.type()));
}

void addAttentionOps(OpTable &table) {
  table.add("Attention", importAttention);
  table.add("RotaryEmbedding", importRotaryEmbedding);
}

} // namespace mlir::nn::importer
