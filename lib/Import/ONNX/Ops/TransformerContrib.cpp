//===- TransformerContrib.cpp - ONNX Runtime's fused transformer ops ------===//

#include "Attention.h"

#include "nn/Dialect/NN/IR/ActivationOps.h"
#include "nn/Dialect/NN/IR/ReductionOps.h"

namespace mlir::nn::importer {

//===----------------------------------------------------------------------===//
// Attention
//===----------------------------------------------------------------------===//

/// [B, S, heads * size] to [B, heads, S, size], and back.
static Tensor toHeadsFirst(Node &node, const Tensor &x,
                           StringRef attribute = "num_heads") {
  node.checkRank(x, "each of the query, the key and the value", 3);
  return moveAxis(splitHeads(node, x, attribute), 2, 1);
}
static Tensor joinHeads(const Tensor &y, Type type) {
  return convert(mergeAxes(moveAxis(y, 1, 2), 2, 4), type);
}

/// Adds the filter value where a key is padding, and hides the future.
static void readPaddingAndFuture(Node &node, Attention &attention, size_t index,
                                 const Dim &past) {
  Dim batch = attention.query.dim(0), total = attention.key.dim(2);
  double filter = node.floatAttr("mask_filter_value", -10000);
  // ONNX Runtime lets a single query see every key.
  if (node.boolAttr("unidirectional"))
    attention.highest =
        total == past + attention.query.dim(2)
            ? past
            : selectOf(isEqual(attention.query.dim(2), 1), total, past);
  Tensor mask = convert(node.optionalInput(index), DataType::Int64), isKept;
  if (!mask || !node.checkRank(mask, "the mask", 1, 3))
    return;
  if (mask.rank() == 1) {
    // The ends of the rows, and perhaps then their starts.
    node.emitter.require(
        maxOf(isEqual(mask.dim(0), batch), isEqual(mask.dim(0), 2 * batch)),
        "a mask of rank 1 must have one or two numbers for each row");
    Tensor bounds = padAxis(mask, 0, 0, 2 * batch - mask.dim(0)),
           keys = arange(node.emitter, total);
    auto readBounds = [&](const Dim &first) {
      return reshape(slice(bounds, 0, first, first + batch), {batch, 1, 1, 1});
    };
    isKept = less(keys, readBounds(0)) & lessEqual(readBounds(batch), keys);
  } else {
    isKept =
        unsqueeze(less(0, mask.rank() == 2 ? unsqueeze(mask, 1) : mask), 1);
  }
  attention.add(where(isKept, fullLike(attention.query, {}, 0), filter));
}

static void importPackedAttention(Node &node) {
  node.check(!node.boolAttr("do_rotary") &&
                 !node.boolAttr("past_present_share_buffer"),
             "'do_rotary' and 'past_present_share_buffer' are not supported");
  node.ignoreAttr("rotary_embedding_dim");
  Tensor input = node.input(0), weights = node.input(1),
         bias = node.optionalInput(2);
  Ints sizes = node.intsAttr("qkv_hidden_sizes");
  if (sizes.empty())
    sizes.assign(3, node.staticDim(weights, 1, "the weights' width") / 3);
  if (!node.check(sizes.size() == 3,
                  "'qkv_hidden_sizes' must have three numbers"))
    return;
  // Three products write their heads in place, where one would need a copy.
  Tensors heads;
  Dim start = 0;
  for (int64_t size : sizes) {
    Tensor y = matmul(input, slice(weights, 1, start, start + size));
    heads.push_back(
        toHeadsFirst(node, addBias(y, slice(bias, 0, start, start + size), 2)));
    start = start + size;
  }
  node.emitter.requireEqual(weights.dim(1), start, "the weights' width");
  Tensor past = node.optionalInput(4);
  if (past || node.hasOutput(1)) {
    Tensor present = stack({heads[1], heads[2]}, 0);
    present = past ? concat({past, present}, 3) : present;
    node.setOutput(1, present);
    heads = {heads[0], take(present, 0, 0), take(present, 0, 1)};
  }
  Attention attention(node, heads[0], heads[1], heads[2],
                      /*zeroIsDefault=*/true);
  readPaddingAndFuture(node, attention, 3, past ? past.dim(3) : 0);
  if (node.hasInput(5))
    attention.add(node.input(5));
  node.setOutput(joinHeads(attention.build(), input.type()));
}

/// Appends `key` and `value` to the inputs from `index` on, and makes them
/// outputs. Returns how many came before.
static Dim appendToPast(Node &node, size_t index, Tensor &key, Tensor &value) {
  node.check(node.hasInput(index) == node.hasInput(index + 1),
             "'past_key' and 'past_value' go together");
  Dim past = 0;
  if (node.hasInput(index)) {
    past = node.input(index).dim(2);
    key = concat({node.input(index), key}, 2);
    value = concat({node.input(index + 1), value}, 2);
  }
  node.setOutput(1, key);
  node.setOutput(2, value);
  return past;
}

static void importMultiHeadAttention(Node &node) {
  Tensor input = node.input(0), bias = node.optionalInput(3);
  Tensors parts = {input, node.optionalInput(1), node.optionalInput(2)};
  // Packed forms are [B, S, heads, parts, size].
  for (int64_t first : {0, 1})
    if (Tensor packed = parts[first]; packed.rank() == 5)
      for (int64_t i = first; i < 3; ++i)
        parts[i] = mergeAxes(take(packed, 3, i - first), 2, 4);
  if (!node.check(parts[1] && parts[2],
                  "the key and the value must be given, or packed"))
    return;
  Dim start = 0;
  for (Tensor &part : parts) {
    // Keys and values that are heads already have had their bias.
    if (&part != parts.begin() && part.rank() == 4)
      continue;
    Dim end = start + part.dim(-1);
    part = toHeadsFirst(node, addBias(part, slice(bias, 0, start, end), 2));
    start = end;
  }
  Dim past = appendToPast(node, 6, parts[1], parts[2]);
  Attention attention(node, parts[0], parts[1], parts[2],
                      /*zeroIsDefault=*/true);
  readPaddingAndFuture(node, attention, 4, past);
  if (node.hasInput(5))
    attention.add(node.input(5));
  node.setOutput(joinHeads(attention.build(), input.type()));
}

/// Rotates [B, heads, S, size] by the rows `positions` of two tables.
static Tensor rotateAt(Node &node, const Tensor &x, const Tensor &positions,
                       size_t index, int64_t headAxis, bool interleaved) {
  checkData(lessEqual(0, positions), "a position is negative");
  auto lookUp = [&](size_t input) {
    node.checkRank(node.input(input), "each cache of a rotation", 2);
    return unsqueeze(gather(node.input(input), positions, 0), headAxis);
  };
  Tensor cos = lookUp(index), sin = lookUp(index + 1);
  return convert(rotate(widen(x), cos, sin, interleaved), x.type());
}

static void importGroupQueryAttention(Node &node) {
  for (StringRef name :
       {"qk_output", "sliding_window_cache", "kv_cache_bit_width"})
    node.check(node.intAttr(name, 0) == 0, "'{0}' is not supported", name);
  node.check(node.intAttr("smooth_softmax", 0) != 1,
             "'smooth_softmax' is not supported");
  for (StringRef name : {"k_quant_type", "v_quant_type"})
    node.choiceAttr(name, {"NONE"});
  Tensor input = node.input(0), q = input, k = node.optionalInput(1),
         v = node.optionalInput(2);
  if (!k) {
    int64_t heads = node.intAttr("num_heads"),
            shared = node.intAttr("kv_num_heads");
    if (!node.check(std::min(heads, shared) > 0 &&
                        std::max(heads, shared) < INT32_MAX,
                    "the numbers of heads must be positive"))
      return;
    Dim size = floorDiv(input.dim(-1), heads + 2 * shared);
    q = slice(input, 2, 0, size * heads);
    k = slice(input, 2, size * heads, size * (heads + shared));
    v = slice(input, 2, size * (heads + shared), kToEnd);
  }
  q = toHeadsFirst(node, q);
  k = toHeadsFirst(node, k, "kv_num_heads");
  v = toHeadsFirst(node, v, "kv_num_heads");
  if (node.hasInput(14)) {
    double epsilon = node.floatAttr("qk_norm_epsilon", 1e-6F);
    auto normalize = [&](const Tensor &x, size_t index, StringRef attribute) {
      Tensor y = emit<RmsNormOp>(widen(x), int64_t{3},
                                 node.floatAttr(attribute, epsilon));
      return convert(y * widen(node.input(index)), x.type());
    };
    q = normalize(q, 14, "q_norm_epsilon");
    k = normalize(k, 15, "k_norm_epsilon");
  }

  Dim past = node.hasInput(3) ? node.input(3).dim(2) : 0,
      total = past + q.dim(2);
  node.emitter.requireEqual(
      node.readScalar(node.input(6), "'total_sequence_length'"), total,
      "as the past must be no larger than its tokens, 'total_sequence_length'");
  Tensor last =
      reshape(convert(node.input(5), DataType::Int64), {q.dim(0), 1, 1, 1});
  checkData(equal(last + 1, total) | less(toTensor(node.emitter, past), 1),
            "after a prompt, the rows of a batch must be equally long");
  bool interleaved = node.boolAttr("rotary_interleaved");
  if (node.boolAttr("do_rotary")) {
    Tensor positions = unsqueeze(arange(node.emitter, q.dim(2)) + past, 0);
    if (Tensor given = node.optionalInput(9))
      positions =
          where(less(toTensor(node.emitter, past), 1),
                positions + slice(slice(given, 0, 0, 1), 1, 0, 1), given);
    q = rotateAt(node, q, positions, 7, 1, interleaved);
    k = rotateAt(node, k, positions, 7, 1, interleaved);
  } else {
    for (size_t unused : {7, 8, 9})
      node.optionalInput(unused);
  }
  appendToPast(node, 3, k, v);

  Attention attention(node, q, k, v, /*zeroIsDefault=*/true);
  attention.restrictTo(lessEqual(arange(node.emitter, total), last));
  attention.scoring.softCap = std::max(node.floatAttr("softcap", 0), 0.0);
  attention.scoring.zeroBlind = true;
  if (node.boolAttr("causal", true))
    attention.highest = past;
  if (int64_t window = node.intAttr("local_window_size", -1); window > 0)
    attention.lowest = past - (window - 1);
  if (node.hasInput(10))
    attention.add(node.input(10));
  node.setOutput(joinHeads(attention.build(), input.type()));
}

static void importPositionedRotation(Node &node) {
  node.check(!node.boolAttr("is_packed_batching") &&
                 node.floatAttr("scale", 1) == 1,
             "'is_packed_batching' and 'scale' are not supported");
  Tensor input = node.input(0), x = input,
         positions = convert(node.input(1), DataType::Int64);
  node.checkRank(x, "the input", 3, 4);
  Dim size = 2 * node.input(2).dim(-1);
  if (int64_t given = node.intAttr("rotary_embedding_dim", 0))
    node.emitter.requireEqual(given, size,
                              "at twice the caches' width, the rotated width");
  int64_t heads = node.intAttr("num_heads", 0),
          headAxis = x.rank() == 3 ? 2 : 1;
  if (x.rank() == 3)
    x = heads ? splitHeads(node, x, "num_heads")
              : reshapeAxes(x, 2, 3, {floorDiv(x.dim(2), size), size});
  if (positions.rank() < 2)
    positions = unsqueeze(
        arange(node.emitter, x.dim(3 - headAxis)) + reshape(positions, {}), 0);
  node.setOutput(reshape(
      rotateAt(node, x, positions, 2, headAxis, node.boolAttr("interleaved")),
      input.shape()));
}

//===----------------------------------------------------------------------===//
// Normalizations and activations
//===----------------------------------------------------------------------===//

/// `x` plus an optional input.
static Tensor plusInput(Node &node, const Tensor &x, size_t index) {
  return node.hasInput(index) ? x + widen(node.input(index)) : x;
}

template <typename NormOp>
static Tensor normalizeRows(Node &node, const Tensor &x, size_t gamma) {
  Tensor y = emit<NormOp>(x, x.rank() - 1, node.floatAttr("epsilon", 1e-12F));
  return y * widen(node.input(gamma));
}

template <typename NormOp>
static void importSkipNormalization(Node &node) {
  constexpr bool hasBeta = std::is_same_v<NormOp, LayerNormOp>;
  Tensor input = node.input(0);
  Tensor sum =
      plusInput(node, widen(input), hasBeta ? 4 : 3) + widen(node.input(1));
  Tensor y = normalizeRows<NormOp>(node, sum, 2);
  node.setOutput(convert(hasBeta ? plusInput(node, y, 3) : y, input.type()));
  node.setOutput(3, convert(sum, input.type()));
}

static void importEmbedLayerNormalization(Node &node) {
  Tensor ids = node.input(0), positions = node.optionalInput(8);
  auto lookUp = [&](size_t table, const Tensor &rows) {
    checkData(lessEqual(0, rows), "an id is negative");
    return widen(gather(node.input(table), rows, 0));
  };
  Tensor sum = lookUp(2, ids);
  sum =
      sum + lookUp(3, positions ? positions : arange(node.emitter, ids.dim(1)));
  if (node.hasInput(1))
    sum = sum + lookUp(4, node.input(1));
  Type type = node.input(2).type();
  node.setOutput(convert(
      plusInput(node, normalizeRows<LayerNormOp>(node, sum, 5), 6), type));
  node.ignoreAttr("mask_index_type");
  Tensor mask = node.optionalInput(7);
  node.setOutput(1,
                 mask ? importer::sum(convert(equal(mask, 1), DataType::Int32),
                                      1, /*keepDims=*/false)
                      : fullLike(ids, {ids.dim(0)}, 0));
  node.setOutput(2, convert(sum, type));
}

static OpTable::Handler biasedGelu(bool approximate) {
  return [approximate](Node &node) {
    Tensor x = node.input(0);
    node.setOutput(convert(
        emit<GeluOp>(plusInput(node, widen(x), 1), approximate), x.type()));
  };
}

static void importQuickGelu(Node &node) {
  Tensor input = node.input(0), x = widen(input);
  node.setOutput(
      convert(x * sigmoid(x * node.floatAttr("alpha", 1.702F)), input.type()));
}

static void importFusedMatMul(Node &node) {
  auto read = [&](size_t index, StringRef batchFlag, StringRef flag) {
    Tensor x = node.input(index);
    if (node.boolAttr(batchFlag))
      x = moveAxis(x, 0, x.rank() - 2);
    return node.boolAttr(flag) && x.rank() > 1
               ? moveAxis(x, x.rank() - 1, x.rank() - 2)
               : x;
  };
  Tensor a = read(0, "transBatchA", "transA"),
         b = read(1, "transBatchB", "transB");
  node.setOutput(matmul(a, b) * node.floatAttr("alpha", 1));
}

void addTransformerContribOps(OpTable &table) {
  auto add = [&](StringRef name, OpTable::Handler handler,
                 StringRef limits = {}) {
    table.add(name, std::move(handler), limits, "com.microsoft");
  };
  add("Attention", importPackedAttention,
      "No rotation, shared buffer, or mask of rank 4");
  add("BiasGelu", biasedGelu(false));
  add("EmbedLayerNormalization", importEmbedLayerNormalization);
  add("FastGelu", biasedGelu(true));
  add("FusedMatMul", importFusedMatMul);
  add("Gelu", biasedGelu(false));
  add("GroupQueryAttention", importGroupQueryAttention,
      "The past is as long as its tokens, and only a prompt may be padded. No "
      "sinks, quantized cache or `qk_output`");
  add("MultiHeadAttention", importMultiHeadAttention,
      "No shared buffer, beams or `qk`");
  add("QuickGelu", importQuickGelu);
  add("RotaryEmbedding", importPositionedRotation,
      "No `scale` or packed batch");
  add("SkipLayerNormalization", importSkipNormalization<LayerNormOp>,
      "No statistics");
  add("SkipSimplifiedLayerNormalization", importSkipNormalization<RmsNormOp>,
      "No statistics");
}

} // namespace mlir::nn::importer
