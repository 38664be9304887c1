"""ONNX Runtime's fused transformer ops, against ONNX Runtime."""

from functools import partial

import nn_mlir
import numpy as np
import pytest
from nn_testing import models, real_models
from nn_testing.onnx_graphs import GraphBuilder, assert_outputs_match, check_graph, run_onnxruntime

BATCH, TOKENS, PAST, HEADS, SIZE = 2, 5, 3, 4, 16
WIDTH = HEADS * SIZE


class Graph(GraphBuilder):
    def fused(self, op, *inputs, outputs=1, **attributes):
        results = self.node(op, *inputs, outputs=outputs, domain="com.microsoft", **attributes)
        self.output(*filter(None, [results] if outputs == 1 else results))

    def rows(self, width=WIDTH, tokens=TOKENS):
        return self.input(self.random(BATCH, tokens, width), ["batch", f"tokens{tokens}", width])

    def past(self, heads=HEADS):
        return self.input(self.random(BATCH, heads, PAST, SIZE), ["batch", heads, "past", SIZE])

    def masks(self, keys):
        some = self.rng.integers(0, 2, (BATCH, TOKENS, keys), np.int32)
        return [self.input(x) for x in (np.int32([keys, 2]), some[:, 0], some)]


def test_attention(target):
    g = Graph()
    layer = partial(
        g.fused,
        "Attention",
        g.rows(7),
        g.weight(7, 3 * WIDTH, scale=0.3),
        g.weight(3 * WIDTH),
        num_heads=HEADS,
    )
    for mask in (None, *g.masks(TOKENS), g.input(np.int32([5, 4, 1, 2]))):
        layer(mask)
    layer(
        g.masks(TOKENS)[1],
        None,
        g.weight(1, HEADS, TOKENS, TOKENS),
        scale=0.1,
        mask_filter_value=-2.0,
    )
    past = g.input(g.random(2, BATCH, HEADS, PAST, SIZE))
    layer(g.masks(PAST + TOKENS)[0], past, outputs=2, unidirectional=1)
    g.fused(
        "Attention",
        g.rows(7),
        g.weight(7, 28, scale=0.3),
        g.weight(28),
        num_heads=2,
        qkv_hidden_sizes=[8, 8, 12],
    )
    check_graph(target, g)


def test_multi_head_attention(target):
    g = Graph()
    layer = partial(g.fused, "MultiHeadAttention", g.rows(), num_heads=HEADS)
    key, value = g.rows(tokens=7), g.rows(8, tokens=7)
    for mask in g.masks(7):
        layer(key, value, g.weight(2 * WIDTH + 8), mask)
    layer(g.past(), g.past(), scale=0.5)
    bias = g.weight(BATCH, 1, TOKENS, PAST + TOKENS)
    layer(g.rows(), g.rows(), None, None, bias, g.past(), g.past(), outputs=3, unidirectional=1)
    check_graph(target, g)


@pytest.mark.parametrize("past", [0, PAST])
def test_group_query_attention(target, past):
    g, tokens = Graph(), 1 if past else TOKENS
    total = past + tokens
    given = [g.past(2), g.past(2)] if past else [None, None]
    lengths = [g.input(np.int32([total - 1] * BATCH)), g.input(np.int32(total))]
    layer = partial(g.fused, "GroupQueryAttention", outputs=3, num_heads=HEADS, kv_num_heads=2)
    rows = [g.rows(heads * SIZE, tokens) for heads in (HEADS, 2, 2)]
    tables = [g.weight(9, SIZE // 2), g.weight(9, SIZE // 2)]
    layer(*rows, *given, *lengths, local_window_size=2, softcap=1.5, scale=0.3)
    layer(g.rows(8 * SIZE, tokens), None, None, *given, *lengths, *tables, do_rotary=1)
    positions = g.input(np.arange(1, 1 + tokens) + np.int64([[0], [2 * bool(past)]]))
    bias = g.weight(1, HEADS, tokens, total)
    layer(*rows, *given, *lengths, *tables, positions, bias, do_rotary=1, rotary_interleaved=1)
    model = check_graph(target, g)
    for name, wrong, message in (
        (lengths[1], np.int32(2), "total_sequence_length"),
        (lengths[0], np.int32([3, 1]), "equally long"),
    )[: 1 + bool(past)]:
        with pytest.raises(nn_mlir.Error, match=message):
            model.run(g.feeds | {name: wrong})


def test_rotations_norms_and_activations(target):
    g = Graph()
    x, positions = g.rows(), g.input(g.rng.integers(0, 9, (BATCH, TOKENS)))
    whole, half = ([g.weight(9, n), g.weight(9, n)] for n in (SIZE // 2, SIZE // 4))
    g.fused("RotaryEmbedding", x, positions, *whole)
    g.fused("RotaryEmbedding", g.past(), g.input(np.int64([4])), *whole, interleaved=1)
    g.fused("RotaryEmbedding", x, positions, *half, num_heads=HEADS, rotary_embedding_dim=SIZE // 2)

    vectors = [g.weight(WIDTH) for _ in range(3)]
    g.fused("SkipLayerNormalization", x, g.rows(), *vectors, outputs=["y", "", "", "sum"])
    g.fused("SkipLayerNormalization", x, g.weight(TOKENS, WIDTH), vectors[0], epsilon=0.5)
    g.fused(
        "SkipSimplifiedLayerNormalization",
        x,
        g.rows(),
        *vectors[:2],
        outputs=["z", "", "", "total"],
    )
    g.output(g.SimplifiedLayerNormalization(x, vectors[0], epsilon=0.1, axis=-1))
    ids, segments = (g.input(g.rng.integers(0, n, (BATCH, TOKENS), np.int32)) for n in (11, 2))
    tables = [g.weight(n, WIDTH) for n in (11, 8, 2)]
    mask = g.input(np.int32([[1] * 5, [1, 1, 0, 0, 0]]))
    g.fused("EmbedLayerNormalization", ids, segments, *tables, *vectors[:2], mask, outputs=3)
    g.fused(
        "EmbedLayerNormalization",
        ids,
        None,
        *tables[:2],
        None,
        *vectors[:2],
        None,
        segments,
        outputs=2,
    )

    for op, bias in (
        ("Gelu", ()),
        ("BiasGelu", vectors[:1]),
        ("FastGelu", vectors[:1]),
        ("QuickGelu", ()),
    ):
        g.fused(op, x, *bias)
    g.fused("FusedMatMul", x, g.rows(), transB=1, alpha=0.25)
    g.fused("FusedMatMul", g.weight(6, BATCH, 3), g.weight(BATCH, 6, 4), transBatchA=1, transA=1)
    check_graph(target, g)


@pytest.mark.full
def test_what_onnx_runtimes_optimizer_writes():
    from onnxruntime.transformers import optimizer

    path, inputs = models.get("minilm").path, real_models.minilm_inputs(2, 19)
    model = optimizer.optimize_model(str(path), "bert", 12, 384, opt_level=0).model
    assert {"Attention", "SkipLayerNormalization"} <= {node.op_type for node in model.graph.node}
    assert_outputs_match(nn_mlir.compile(model).run(inputs), run_onnxruntime(model, inputs))
