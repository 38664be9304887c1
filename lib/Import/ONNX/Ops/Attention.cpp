//===- Attention.cpp - Attention and rotary embedding ---------------------===//

#include "Node.h"

#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"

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
    node.emitter.requireEqual(x.dim(1), node.intAttr(attribute),
                              "for this '" + attribute + "', extent 1");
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

namespace {
/// Which keys each query may see, in shapes that broadcast against the scores.
struct Masks {
  Masks(Node &node, const Tensor &scores, const Dim &pastLength);

  Tensor apply(Tensor scores) const {
    scores = bias ? scores + bias : scores;
    return visible ? where(visible, scores, -kInfinity) : scores;
  }
  /// Gives 0 in the rows of queries that see nothing, where a softmax is NaN.
  Tensor clearBlindRows(const Tensor &x) const {
    return blind ? where(blind, 0, x) : x;
  }

private:
  void restrictTo(const Tensor &allowed) {
    visible = visible ? visible & allowed : allowed;
  }

  /// Each is null where it would change nothing.
  Tensor bias, visible, blind;
};
} // namespace

Masks::Masks(Node &node, const Tensor &scores, const Dim &pastLength) {
  Tensor keys = arange(node.emitter, scores.dim(3));
  if (Tensor mask = node.optionalInput(3)) {
    // Before opset 24 a short mask broadcasts instead.
    if (node.opset >= 24 && mask.rank() > 0)
      mask = padAxis(mask, -1, 0, maxOf(scores.dim(3) - mask.dim(-1), 0),
                     mask.isBool() ? 0 : -kInfinity);
    if (mask.isBool())
      restrictTo(mask);
    else
      bias = convert(mask, scores.type());
  }

  // The queries are the last of the keys that are in use.
  Tensor queries = unsqueeze(arange(node.emitter, scores.dim(2)), 1);
  Tensor lengths = alongAxis(node.optionalInput(6), 0, 4);
  if (lengths)
    restrictTo(less(keys, lengths));
  queries = lengths && !node.hasInput(4) ? queries + (lengths - scores.dim(2))
                                         : queries + pastLength;
  int64_t left = node.intAttr("left_window_size", -1);
  int64_t right = node.intAttr("right_window_size", -1);
  node.check(left >= -1 && right >= -1, "a window's size must be at least -1");
  if (node.boolAttr("is_causal"))
    right = 0;
  if (left >= 0)
    restrictTo(lessEqual(queries - keys, Dim(left)));
  if (right >= 0)
    restrictTo(lessEqual(keys - queries, Dim(right)));

  // With only a bound on the right, every query sees the first key.
  if (!node.hasInput(3) && !lengths && left < 0)
    return;
  Tensor none = fullLike(scores, {scores.dim(3)}, 0), masked = apply(none);
  blind = equal(max(masked, masked.rank() - 1, /*keepDims=*/true), -kInfinity);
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
  Masks masks(node, scores, pastLength);
  stages[2] = masks.apply(stages[1]);
  // A precision below that of the scores could only overflow.
  Type precision = node.typeAttr("softmax_precision", scores.type());
  Tensor shares = convert(emit<SoftmaxOp>(precision && precision.isF64()
                                              ? convert(stages[2], precision)
                                              : stages[2],
                                          int64_t{3}),
                          scores.type());
  stages[3] = masks.clearBlindRows(shares);

  // Rows are cleared after the product, which is smaller and takes a tail.
  Tensor y = convert(
      masks.clearBlindRows(multiplyHeads(shares, convert(v, scores.type()))),
      q.type());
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
  node.emitter.requireEqual(size, 2 * cos.dim(3),
                            "at twice the caches' width, the rotated width");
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
