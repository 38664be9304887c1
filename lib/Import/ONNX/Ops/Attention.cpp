//===- Attention.cpp - Attention and rotary embedding ---------------------===//

#include "Attention.h"

#include "nn/Dialect/NN/IR/ReductionOps.h"
#include "nn/Dialect/NN/IR/UnaryOps.h"

namespace mlir::nn::importer {

Tensor splitHeads(Node &node, const Tensor &x, StringRef attribute) {
  int64_t heads = node.intAttr(attribute);
  node.check(heads > 0, "'{0}' must be positive", attribute);
  return reshapeAxes(x, 2, 3, {heads, floorDiv(x.dim(2), heads)});
}

Attention::Attention(Node &node, Tensor q, Tensor k, Tensor v,
                     bool zeroIsDefault)
    : query(widen(q)), key(convert(k, query.type())),
      value(convert(v, query.type())) {
  scoring.scale = node.floatAttr("scale", 0);
  if (node.hasAttr("scale") && (scoring.scale != 0 || !zeroIsDefault))
    return;
  std::optional<int64_t> size = query.dim(3).getConstant();
  scoring.scale = size > 0 ? 1 / std::sqrt(double(*size)) : 1;
  if (!size)
    query = query / sqrt(Operand(query.dim(3)).resolve(query));
}

Tensor Attention::build() const {
  if (!query)
    return {};
  Dims scores = {query.dim(0), query.dim(1), query.dim(2), key.dim(2)};
  auto get = [&](const std::optional<Dim> &bound) {
    return bound ? query.getEmitter().materialize(*bound) : Value();
  };
  Tensor shown = stretch(mask, scores), added = stretch(bias, scores);
  Value low = get(lowest), high = get(highest);
  return emit<AttentionOp>(query, key, value, shown, added, low, high, scoring);
}

Tensor rotate(const Tensor &x, const Tensor &cos, const Tensor &sin,
              bool interleaved) {
  Dim size = 2 * cos.dim(-1);
  Tensor part = size == x.dim(-1) ? x : slice(x, -1, 0, size);
  auto widenPairs = [&](const Tensor &half) {
    Tensor both = interleaved ? mergeAxes(stack({half, half}, half.rank()),
                                          half.rank() - 1, half.rank() + 1)
                              : concat({half, half}, half.rank() - 1);
    return stretch(convert(both, x.type()), part.shape());
  };
  Tensor wideCos = widenPairs(cos), wideSin = widenPairs(sin);
  Tensor y = emit<RotaryOp>(part, wideCos, wideSin, interleaved);
  return size == x.dim(-1)
             ? y
             : concat({y, slice(x, -1, size, kToEnd)}, x.rank() - 1);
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

static void readMasks(Node &node, Attention &attention, const Dim &pastLength) {
  Dim count = attention.query.dim(2), total = attention.key.dim(2);
  if (Tensor mask = node.optionalInput(3)) {
    // Before opset 24 a short mask broadcasts instead.
    if (node.opset >= 24 && mask.rank() > 0)
      mask = padAxis(mask, -1, 0, maxOf(total - mask.dim(-1), 0),
                     mask.isBool() ? 0 : -kInfinity);
    if (mask.isBool())
      attention.restrictTo(mask);
    else
      attention.add(convert(mask, attention.query.type()));
  }

  // The queries are the last of the keys that are in use.
  Tensor keys = arange(node.emitter, total);
  Tensor queries = unsqueeze(arange(node.emitter, count), 1);
  Tensor lengths = alongAxis(node.optionalInput(6), 0, 4);
  if (lengths)
    attention.restrictTo(less(keys, lengths));
  queries = lengths && !node.hasInput(4) ? queries + (lengths - count)
                                         : queries + pastLength;
  int64_t left = node.intAttr("left_window_size", -1);
  int64_t right = node.intAttr("right_window_size", -1);
  node.check(left >= -1 && right >= -1, "a window's size must be at least -1");
  if (node.boolAttr("is_causal"))
    right = 0;
  if (left >= 0)
    attention.restrictTo(lessEqual(queries - keys, Dim(left)));
  if (right >= 0)
    attention.restrictTo(lessEqual(keys - queries, Dim(right)));
  attention.scoring.zeroBlind = attention.mask || attention.bias;
}

/// The scores after each of their stages, up to the softmax.
static Tensor computeScores(const Attention &attention, int64_t stage) {
  Tensor scores =
      multiplyHeads(attention.query, moveAxis(attention.key, 3, 2)) *
      attention.scoring.scale;
  if (double cap = attention.scoring.softCap; stage >= 1 && cap > 0)
    scores = tanh(scores / cap) * cap;
  if (stage >= 2 && attention.bias)
    scores = scores + convert(attention.bias, scores.type());
  if (stage >= 2 && attention.mask)
    scores = where(attention.mask, scores, -kInfinity);
  if (stage < 3)
    return scores;
  Tensor isBlind = equal(max(scores, 3, /*keepDims=*/true), -kInfinity);
  return where(isBlind, 0, emit<SoftmaxOp>(scores, int64_t{3}));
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

  // A precision below that of the scores could only overflow.
  Type precision = node.typeAttr("softmax_precision", q.type());
  Attention attention(
      node, precision && precision.isF64() ? convert(q, precision) : q, k, v,
      /*zeroIsDefault=*/false);
  attention.scoring.softCap = std::max(node.floatAttr("softcap", 0), 0.0);
  readMasks(node, attention, pastLength);
  Tensor y = convert(attention.build(), q.type());
  node.setOutput(node.input(0).rank() == 3 ? mergeAxes(moveAxis(y, 1, 2), 2, 4)
                                           : y);
  int64_t stage = node.intAttr("qk_matmul_output_mode", 0);
  if (node.check(stage >= 0 && stage <= 3,
                 "'qk_matmul_output_mode' must be from 0 to 3") &&
      node.hasOutput(3))
    node.setOutput(3, convert(computeScores(attention, stage), q.type()));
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
  node.emitter.requireEqual(given ? Dim(given) : x.dim(3), 2 * cos.dim(3),
                            "at twice the caches' width, the rotated width");
  Tensor y = rotate(x, cos, sin, node.boolAttr("interleaved"));
  node.setOutput(convert(reshape(y, input.shape()), input.type()));
}

static void importLinearAttention(Node &node) {
  Tensor input = node.input(0);
  auto read = [&](size_t index, StringRef heads) {
    node.checkRank(node.input(index), "each input but 'past_state'", 3);
    return splitHeads(node, widen(node.input(index)), heads);
  };
  Tensor q = read(0, "q_num_heads"), k = read(1, "kv_num_heads"),
         v = read(2, "kv_num_heads");
  StringRef rule = node.choiceAttr("update_rule",
                                   {"gated_delta", "linear", "gated", "delta"});
  Tensor decay, rate, past = node.optionalInput(3);
  if (rule.starts_with("gated"))
    decay = stretch(read(4, "kv_num_heads"), k.shape());
  if (rule.ends_with("delta"))
    rate = stretch(unsqueeze(widen(node.input(5)), 3), v.shape());
  node.ignoreAttr("chunk_size");
  double scale = node.floatAttr("scale", 0);
  if (scale == 0)
    scale = 1 / std::sqrt(double(
                    node.staticDim(q, 3, "without 'scale', a head's size")));
  Tensors results = node.emitter.createAll<LinearAttentionOp>(
      q, k, v, convert(past, q.type()), decay, rate, scale);
  node.setOutput(convert(mergeAxes(results[0], 2, 4), input.type()));
  node.setOutput(1, convert(results[1], past ? past.type() : input.type()));
}

void addAttentionOps(OpTable &table) {
  table.add("Attention", importAttention);
  table.add("LinearAttention", importLinearAttention);
  table.add("RotaryEmbedding", importRotaryEmbedding);
}

} // namespace mlir::nn::importer
